"""What Pydantic returns -> a row's values. Validators may return anything, so all is checked again."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import is_dataclass, replace
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from unmask.schemas.findings import Findings, child_path, explain, identity, may_be_absent
from unmask.schemas.plan import Array, Node, Slot, Struct
from unmask.schemas.pydantic_schema import input_names
from unmask.schemas.rules import Rejected, accept


@lru_cache(maxsize=256)
def attribute_names(model: Any) -> dict[str, str]:
    """Alias -> attribute, for the fields that have an alias."""
    fields = model.model_fields if issubclass(model, BaseModel) else getattr(model, "__pydantic_fields__", {})
    return {alias: name for name, field in fields.items() for alias in input_names(field)}


def read_back(node: Node, result: Any, given: Any, path: str, findings: Findings) -> Any:
    """The value to output, where Pydantic made `result` of `given`."""
    if isinstance(node, Slot) and (
        result is given or (type(result) is float is type(given) and result == given)
    ):
        return given
    while isinstance(result, RootModel):
        result = result.root
    if result is None:
        if given is not None and not findings.has_fault(path):
            findings.forget(path)
        if not may_be_absent(node) and not findings.has_fault(path):
            findings.missing.append(path)
        return None
    if path in findings.missing and result != []:  # a validator worked it out from other fields
        findings.missing.remove(path)
    if given is None and findings.has_fault(path):
        return None
    try:
        if isinstance(node, Slot):
            return accept(node, _plain(result))
        if isinstance(node, Struct):
            return _read_fields(node, result, given or {}, path, findings)
        return _read_items(node, result, given or [], path, findings)
    except Rejected as rejection:
        findings.reject(path, rejection.code, f"after the validators, {explain(result, rejection)}")
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        value = value.value
    if hasattr(value, "get_secret_value"):
        value = value.get_secret_value()
    if isinstance(value, str | int | float | Decimal | date | time):
        return value
    try:
        return to_jsonable_python(value)  # URLs, UUIDs, addresses and paths are strings in a column
    except Exception:
        return value


def _read_fields(
    struct: Struct, result: Any, given: dict[str, Any], path: str, findings: Findings
) -> dict[str, Any]:
    if not _has_fields(result):
        raise Rejected("wrong_type", "is not an object; make the validator return one")
    model: Any = type(result)
    attributes = attribute_names(model)
    is_mapping = isinstance(result, dict)
    values = {}
    for node in struct.fields:
        attribute, before = attributes.get(node.name, node.name), given.get(node.name)
        if is_mapping:
            after = result.get(attribute, before)
        elif before is None and _is_default(result, attribute, given):
            after = None  # a default was not found in the document
        else:
            after = getattr(result, attribute, before)
        values[node.name] = read_back(node, after, before, child_path(path, node.name), findings)
    return values


def _has_fields(result: Any) -> bool:
    return isinstance(result, BaseModel | dict) or is_dataclass(result)


def _is_default(result: Any, attribute: str, given: dict[str, Any]) -> bool:
    if isinstance(result, BaseModel):
        return attribute not in result.model_fields_set
    return bool(given)  # a dataclass does not say, but what it was not given must be one


def _read_items(
    array: Array, result: Any, given: list[Any], path: str, findings: Findings
) -> list[Any] | None:
    if not isinstance(result, list | tuple | set | frozenset | deque):
        raise Rejected("wrong_type", "is not a list; make the validator return one")
    results = list(result)
    origins = _origins(array.item, results, given, ordered=not isinstance(result, set | frozenset))
    if isinstance(result, set | frozenset):  # back into the document's order
        pairs = sorted(zip(origins, results, strict=True), key=lambda p: (p[0] is None, p[0] or 0, str(p[1])))
        origins, results = [origin for origin, _ in pairs], [item for _, item in pairs]
    if origins != list(range(len(given))):
        _move_evidence(findings, path, origins)
    items = [
        read_back(array.item, item, None if origin is None else given[origin], f"{path}[{index}]", findings)
        for index, (item, origin) in enumerate(zip(results, origins, strict=True))
    ]
    if findings.has_fault(path):
        return items
    if array.rules.get("uniqueItems") and len(set(map(identity, items))) < len(items):
        raise Rejected("duplicate_items", "repeats an item; remove repeats in the validator")
    return findings.check_count(array, items, path)


def _origins(item: Slot | Struct, results: list[Any], given: list[Any], *, ordered: bool) -> list[int | None]:
    """Which given item each result came from, since a validator may sort or filter a list."""
    places: defaultdict[Any, deque[int]] = defaultdict(deque)
    for index, value in enumerate(given):
        places[_likeness(identity(value))].append(index)
    origins: list[int | None] = []
    for result in results:
        waiting = places[_likeness(identity(read_back(item, result, None, "item", Findings())))]
        origins.append(waiting.popleft() if waiting else None)
    if ordered and None in origins and len(results) == len(given):  # changed in place
        return list(range(len(given)))
    unused = sorted(index for waiting in places.values() for index in waiting)
    if len(unused) == origins.count(None):  # changed, but still one for one
        changed = iter(unused)
        return [next(changed) if origin is None else origin for origin in origins]
    return origins


def _likeness(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_likeness, value))
    return "".join(filter(str.isalnum, value.casefold())) if isinstance(value, str) else value


def _move_evidence(findings: Findings, path: str, origins: list[int | None]) -> None:
    moved = {origin: index for index, origin in enumerate(origins)}
    kept = []
    for evidence in findings.evidence:
        if evidence.field.startswith(f"{path}["):
            index, _, rest = evidence.field[len(path) + 1 :].partition("]")
            if int(index) in moved:
                evidence = replace(evidence, field=f"{path}[{moved[int(index)]}]{rest}")
            elif evidence.problem is None:
                continue
        kept.append(evidence)
    findings.evidence[:] = kept
