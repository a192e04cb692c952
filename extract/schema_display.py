"""A schema's columns, for a person to read."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from unmask.pipelines.formats import to_json, to_text
from unmask.schemas.arrow import arrow_fields
from unmask.schemas.findings import child_path, may_be_absent
from unmask.schemas.plan import Array, Kind, Node, Plan, Slot, Struct
from unmask.terminal_tables import console, print_table

_OPTIONS_LISTED = 12
_TYPE_NAMES = {"double": "float64", "date32[day]": "date32"}


def print_columns(plan: Plan) -> None:
    rows = [
        row
        for node, column in zip(plan.root.fields, arrow_fields(plan), strict=True)
        for row in _rows(node, column.type, node.name)
    ]
    headers = ["column", "type", "may be null", "filled by", "description"]
    width = len(headers) - (not any(row[-1] for row in rows))
    print_table(console(), headers[:width], [row[:width] for row in rows])


def _rows(node: Node, type_: pa.DataType, path: str) -> Iterator[list[str]]:
    item, item_type = (node.item, type_.value_type) if isinstance(node, Array) else (node, type_)
    name = "struct" if isinstance(item, Struct) else _TYPE_NAMES.get(str(item_type), str(item_type))
    rules = {**item.rules, **node.rules}
    notes = [_filling(item)] if isinstance(item, Slot) else []
    if not (isinstance(item, Slot) and item.options and item is node):
        notes += [f"{keyword} {to_text(value)}" for keyword, value in rules.items()]
    yield [
        path,
        f"list<{name}>" if isinstance(node, Array) else name,
        "yes" if may_be_absent(node) else "no",
        ", ".join(notes),
        node.description or item.description,
    ]
    if isinstance(item, Struct):
        for child, column in zip(item.fields, item_type, strict=True):
            yield from _rows(
                child, column.type, child_path(f"{path}[]" if item is not node else path, child.name)
            )


def _filling(slot: Slot) -> str:
    if slot.kind is Kind.CONST:
        return f"the schema: {to_json(slot.options[0])}"
    if slot.kind is not Kind.CHOICE:
        return "copying"
    more = len(slot.options) - _OPTIONS_LISTED
    listed = " | ".join(map(to_text, slot.options[:_OPTIONS_LISTED]))
    return f"judging: {listed}" + (f" and {more:,} more" if more > 0 else "")
