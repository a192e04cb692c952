"""A record as the page edits it: shaped like the plan, with a cell for each value.

A cell has `value` (text or null) and `span`. The model's also have `confidence`, `problem` and `printed`.
"""

import re
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from unmask.review.fields import shown
from unmask.review.reading import Misfit, Reader, Span
from unmask.schemas.errors import UsageError
from unmask.schemas.findings import child_path, identity, may_be_absent
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct
from unmask.schemas.rules import as_text

Cell = dict[str, Any]


def model_form(root: Struct, row: Mapping[str, Any], text: str | None) -> tuple[Any, bool]:
    """Also says whether some value no longer stands where the run saw it. Such a one gets no span."""
    evidence = {item["field"]: item for item in row["_evidence"] or []}
    placed = {
        path: (item["start"], item["end"]) for path, item in evidence.items() if item["start"] is not None
    }
    spans = {
        path: span for path, span in placed.items() if text and text[slice(*span)] == evidence[path]["text"]
    }

    def cell(slot: Slot, value: Any, path: str) -> Cell:
        item = evidence.get(path, {})
        if value is None and not item.get("problem"):  # emptied since, in an edited output
            return {"value": None, "span": None}
        return {
            "value": shown(slot, value),
            "span": spans.get(path),
            "confidence": item.get("confidence"),
            "problem": item.get("problem"),
            "printed": item.get("text"),
        }

    rows = {path[: found.end()] for path in evidence for found in re.finditer(r"\[\d+\]", path)}
    return _form(root, row, "", cell, rows), text is not None and len(spans) < len(placed)


def label_form(root: Struct, label: Mapping[str, Any], reader: Reader | None) -> dict[str, Any]:
    """Only the fields that the label has: it leaves the others to the model."""
    spans = label["spans"] if isinstance(label.get("spans"), dict) else {}

    def cell(slot: Slot, value: Any, path: str) -> Cell:
        text, span = shown(slot, value), None
        if text is not None and reader:
            with suppress(Misfit):
                span = _verified(reader, slot, reader.typed(slot, text), spans.get(path))
        return {"value": text, "span": span}

    form = _form(root, label["record"], "", cell, ())
    return {name: form[name] for name in form if name in label["record"]}


def as_span(given: Any) -> Span | None:
    is_pair = isinstance(given, list | tuple) and len(given) == 2
    return (given[0], given[1]) if is_pair and all(type(end) is int and end >= 0 for end in given) else None


def _verified(reader: Reader, slot: Slot, value: Any, given: Any) -> Span | None:
    span = as_span(given)
    return span if span and reader.stands_at(slot, value, span) else None


def _form(
    node: Node, value: Any, path: str, cell: Callable[[Slot, Any, str], Cell], rows: Container[str]
) -> Any:
    """`rows` are shown even if their list is null, as it is when it was rejected whole."""
    if isinstance(node, Struct):
        values = value if isinstance(value, Mapping) else {}
        return {
            child.name: _form(child, values.get(child.name), child_path(path, child.name), cell, rows)
            for child in node.fields
        }
    if isinstance(node, Array):
        items = list(value) if isinstance(value, list) else [] if value is None else [value]
        while f"{path}[{len(items)}]" in rows:
            items.append(None)
        return [_form(node.item, item, f"{path}[{index}]", cell, rows) for index, item in enumerate(items)]
    return cell(node, value, path)


@dataclass
class Check:
    """Turns a form back into a record, and notes all that is wrong with it."""

    reader: Reader
    spans: dict[str, Span] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # by path
    missing: list[str] = field(default_factory=list)  # may not be null, but is

    def record(self, root: Struct, form: Any) -> dict[str, Any]:
        return self._fields(root, form, "")

    def _value(self, node: Node, form: Any, path: str) -> Any:
        if isinstance(node, Slot):
            return self._slot(node, _shaped(form, dict, path), path)
        if isinstance(node, Array):
            return self._list(node, _shaped(form, list, path), path)
        return None if may_be_absent(node) and _is_blank(node, form) else self._fields(node, form, path)

    def _fields(self, struct: Struct, form: Any, path: str) -> dict[str, Any]:
        # Null is written out: a key that a label lacks would not be scored.
        cells = _shaped(form, dict, path)
        return {
            node.name: self._value(node, cells.get(node.name), child_path(path, node.name))
            for node in struct.fields
        }

    def _slot(self, slot: Slot, cell: Cell, path: str) -> Any:
        if slot.kind is Kind.CONST:
            return slot.options[0]
        if cell.get("value") is None:
            self.missing += [] if may_be_absent(slot) else [path]
            return None
        try:
            value = self.reader.typed(slot, _shaped(cell["value"], str, path))
        except Misfit as misfit:
            self.problems[path] = str(misfit)
            return None
        if span := _verified(self.reader, slot, value, cell.get("span")):
            self.spans[path] = span
        return as_text(value) if isinstance(value, Decimal) and slot.quoted else value

    def _list(self, array: Array, forms: list[Any], path: str) -> list[Any] | None:
        items = [self._value(array.item, form, f"{path}[{index}]") for index, form in enumerate(forms)]
        least, most = array.rules.get("minItems", 0), array.rules.get("maxItems", len(items))
        if not items and least:
            if may_be_absent(array):
                return None
            self.missing.append(path)
        elif not least <= len(items) <= most:
            bound = f"at least {least}" if len(items) < least else f"at most {most}"
            self.problems[path] = f"The schema asks for {bound}, and there are {len(items)}."
        elif array.rules.get("uniqueItems") and len(set(map(identity, items))) < len(items):
            self.problems[path] = "The schema allows each entry only once."
        return items


def _is_blank(node: Node, form: Any) -> bool:
    if isinstance(node, Struct):
        return all(_is_blank(child, _shaped(form, dict, node.name).get(child.name)) for child in node.fields)
    if isinstance(node, Array):
        return not form
    return node.kind is Kind.CONST or _shaped(form, dict, node.name).get("value") is None


def _shaped(form: Any, kind: type, path: str) -> Any:
    if not isinstance(form, kind):
        raise UsageError(f"the form does not have the schema's shape at {path or 'its top'}")
    return form
