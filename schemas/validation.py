"""Draft -> Record: checks every value, and gives the row its status and evidence."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from unmask.schemas.findings import Findings, child_path, explain, identity, may_be_absent
from unmask.schemas.plan import Array, Kind, Node, Plan, Slot, Struct
from unmask.schemas.record import Draft, Evidence, Found, Record, Status
from unmask.schemas.rules import Rejected, accept, as_text, exact


def finish(plan: Plan, draft: Draft) -> Record:
    """Never raises for a bad value: it becomes null, and its evidence gets a `problem`."""
    findings = Findings()
    values = _fields(plan.root, draft, "", findings)
    if plan.model is None:
        return findings.record(values)
    from unmask.schemas.validators import run_validators  # the engine must import without pydantic

    return findings.record(run_validators(plan.root, plan.model, values, findings), values)


def blank(plan: Plan, status: Status, error: str | None = None, error_code: str | None = None) -> Record:
    """The row of a document that gave no text."""
    return Record({node.name: None for node in plan.root.fields}, Status(status), error, error_code)


def instance(plan: Plan, record: Record) -> Any:
    """An `ok` record as an instance of the plan's Pydantic class; a dict if there is no class."""
    if plan.model is None:
        return dict(record.values)
    if record.status != Status.OK:
        raise ValueError(f"a record with status {record.status} has no instance: {record.error}")
    from unmask.schemas.validators import build_instance

    return build_instance(plan.root, plan.model, record.model_input or record.values)


def to_json(plan: Plan, values: dict[str, Any]) -> dict[str, Any]:
    """The values as JSON, without absent optional fields. For an `ok` record it obeys `plan.json_schema`.

    A decimal of type `number` stays a Decimal if, and only if, a float would lose some of its digits.
    """
    return dict(_json(plan.root, values))


def _json(node: Node, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(node, Struct):
        return {
            child.name: _json(child, value.get(child.name))
            for child in node.fields
            if child.required or value.get(child.name) is not None
        }
    if isinstance(node, Array):
        return [_json(node.item, item) for item in value]
    if isinstance(value, Decimal) and not node.quoted:
        if value == int(value):
            return int(value)
        return float(value) if exact(float(value)) == value else value
    return value if isinstance(value, int | float) else as_text(value)


def _fields(struct: Struct, draft: Draft, path: str, findings: Findings) -> dict[str, Any]:
    values = {}
    for node in struct.fields:
        name = node.name
        where = child_path(path, name)
        if isinstance(node, Slot):
            values[name] = _slot(node, draft.get(name), where, findings)
        elif isinstance(node, Array):
            values[name] = _list(node, draft.get(name) or [], where, findings)
        else:
            values[name] = _struct(node, draft.get(name) or {}, where, findings)
    return values


def _slot(slot: Slot, found: Found | None, path: str, findings: Findings) -> Any:
    if slot.kind is Kind.CONST:
        return slot.options[0]
    if found is None or (found.value is None and found.problem is None):
        if not may_be_absent(slot):
            findings.missing.append(path)
        return None
    value, problem, code = None, found.problem, found.problem_code
    if problem is None:
        try:
            value = accept(slot, found.value)
        except Rejected as rejection:
            problem, code = explain(found.text or found.value, rejection), rejection.code
    if problem is not None:
        findings.rejected.append((path, code or "ambiguous_value", problem))
    findings.evidence.append(Evidence(path, found.text, found.start, found.end, found.confidence, problem))
    return value


def _has_finding(node: Node, draft: Any) -> bool:
    if not draft:
        return False
    if isinstance(node, Slot):
        return node.kind is not Kind.CONST and (draft.value is not None or draft.problem is not None)
    if isinstance(node, Array):
        return any(_has_finding(node.item, item) for item in draft)
    return any(_has_finding(child, draft.get(child.name)) for child in node.fields)


def _must_answer(node: Node) -> bool:
    return isinstance(node, Slot) and node.kind is Kind.CHOICE and not may_be_absent(node)


def _is_present(struct: Struct, draft: Draft) -> bool:
    """A choice that has to answer does not show that its object exists, unless it is all there is to find."""
    found = [child for child in struct.fields if _has_finding(child, draft.get(child.name))]
    if not all(_must_answer(child) and draft[child.name].start is None for child in found):
        return True
    return bool(found) and not any(
        isinstance(child, Slot) and child.kind not in (Kind.CHOICE, Kind.CONST) and not may_be_absent(child)
        for child in struct.fields
    )


def _struct(struct: Struct, draft: Draft, path: str, findings: Findings) -> dict[str, Any] | None:
    if may_be_absent(struct) and not _is_present(struct, draft):
        return None
    return _fields(struct, draft, path, findings)


def _list(array: Array, drafts: list[Any], path: str, findings: Findings) -> list[Any] | None:
    """A rejected item stays as a null, so that its evidence's index points at its place."""
    item = array.item
    items: list[Any] = []
    seen = set()
    for draft in drafts:
        if not _has_finding(item, draft):
            continue
        where = f"{path}[{len(items)}]"
        evidence, rejected, missing = len(findings.evidence), len(findings.rejected), len(findings.missing)
        if isinstance(item, Slot):
            value = _slot(item, draft, where, findings)
        else:
            value = _fields(item, draft, where, findings)
        if array.rules.get("uniqueItems") and len(findings.rejected) == rejected:
            if identity(value) in seen:  # a set has each member once, however often it is printed
                del findings.evidence[evidence:], findings.missing[missing:]
                continue
            seen.add(identity(value))
        items.append(value)
    return findings.check_count(array, items, path)
