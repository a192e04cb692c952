"""A flat row of a table, as a record in the shape of its schema."""

from __future__ import annotations

import ast
import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from unmask.schemas.matching import letters_of
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct

# From the record down to one column. An index follows a list of objects; None stands for any row.
Route = tuple[tuple[Node, int | None], ...]

_STEP = re.compile(r"([^.\[]+)(?:\[(\d{0,9})\]|\.(\d{1,9})(?![^.]))?")
_NULL_MARKS = frozenset({"null", "nan", "n/a", "#n/a", "<na>", "nat", "\\n", "none"})
_NULL_MARKS_OF_TYPED = frozenset({"na", "-", "--", "–", "—"})
_AS_TEXT = re.compile(r"""'(?P<guarded>\s*[-+=@＝＋－＠\t\r\n].*|\d+)|="(?P<quoted>[^"]*)\"""", re.DOTALL)
_PADDING = " \t\r\n\xa0\u200b\ufeff"


class BadCell(Exception):
    """The message names the column and the fix, but not the file."""


def route_to(root: Struct, column: str) -> Route | None:
    """Reads `Total`, `ship_to.town`, `items.amount` and `items[0].amount`; None if it is no field."""
    if column.startswith("_"):
        return None
    whole = _child(root, column)
    if whole and whole.name == column:
        return ((whole, None),)
    route: list[tuple[Node, int | None]] = []
    parent: Node = root
    for name, bracketed, dotted in _STEP.findall(column):
        node = _child(parent, name) if isinstance(parent, Struct) else None
        index = int(bracketed or dotted) if bracketed or dotted else None
        if node is None or (index is not None and not isinstance(node, Array)):
            return ((whole, None),) if whole else None
        route.append((node, index))
        parent = node.item if isinstance(node, Array) else node
    return tuple(route) or None


def _child(struct: Struct, name: str) -> Node | None:
    alike = [node for node in struct.fields if letters_of(node.name) == letters_of(name)]
    return alike[0] if len(alike) == 1 else next((node for node in alike if node.name == name), None)


def is_row_column(route: Route) -> bool:
    """Whether the table gives each row of a list a line of its own."""
    return any(isinstance(node, Array) and index is None for node, index in route[:-1])


def nest(
    lines: list[Mapping[str, Any]], routes: Mapping[str, Route], *, typed_by_hand: bool
) -> dict[str, Any]:
    """One document's record. It has several `lines` if they hold the rows of a list."""
    record: dict[str, Any] = {}
    for number, cells in enumerate(lines):
        for column in (column for column in routes if column in cells):
            try:
                _put(record, routes[column], cells[column], number, typed_by_hand)
            except BadCell as error:
                raise BadCell(f"`{column}` {error}") from None
    return _closed(record)


class _Items(dict[int, Any]):
    """A list whose items arrive one cell at a time, by index."""


def _put(record: dict[str, Any], route: Route, cell: Any, line: int, typed_by_hand: bool) -> None:
    holder: Any = record
    for node, index in route[:-1]:
        holder = holder.setdefault(node.name, _Items() if isinstance(node, Array) else {})
        if isinstance(holder, _Items):
            holder = holder.setdefault(line if index is None else index, {})
        if not isinstance(holder, dict):
            raise BadCell(f"and `{node.name}` label the same values; keep one of them")
    node, index = route[-1]
    key: str | int = node.name
    if isinstance(node, Array) and index is not None:
        holder, key, node = holder.setdefault(node.name, _Items()), index, node.item
    value, before = read_cell(node, cell, typed_by_hand=typed_by_hand), holder.get(key)
    if before not in (None, []) and value not in (None, [], before):
        raise BadCell(f"is both {before!r:.60} and {value!r:.60} for one document")
    if before in (None, []):
        holder[key] = value


def _closed(value: Any) -> Any:
    if isinstance(value, _Items):
        return [_closed(value[index]) for index in sorted(value) if not _is_blank(value[index])]
    return {name: _closed(item) for name, item in value.items()} if isinstance(value, dict) else value


def _is_blank(value: Any) -> bool:
    return all(map(_is_blank, value.values())) if isinstance(value, dict) else value in (None, [])


def plain_text(cell: str) -> str:
    """Without padding, and without what keeps a spreadsheet from changing it: `'+44`, `="007"`."""
    cell = cell.strip(_PADDING)
    marked = _AS_TEXT.fullmatch(cell)
    return marked["guarded"] or marked["quoted"] if marked else cell


def read_cell(node: Node, cell: Any, *, typed_by_hand: bool) -> Any:
    if isinstance(cell, str):
        cell = plain_text(cell)
        if not cell or (typed_by_hand and _means_null(node, cell)):
            cell = None
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return [] if isinstance(node, Array) else None
    if isinstance(node, Slot) or not isinstance(cell, str):
        return cell
    if cell.startswith(("[", "{")):
        return parse_nested(cell)
    if isinstance(node, Struct) or isinstance(node.item, Struct):
        raise BadCell(f"must be JSON, or be split into columns such as `{node.name}.<field>`")
    return _split(node.item, cell)


def _means_null(node: Node, cell: str) -> bool:
    slot = node.item if isinstance(node, Array) else node
    word = cell.casefold()
    if isinstance(slot, Slot) and any(str(option).casefold() == word for option in slot.options):
        return False
    is_string = isinstance(slot, Slot) and slot.kind is Kind.STRING
    return word in _NULL_MARKS or (word in _NULL_MARKS_OF_TYPED and not (is_string and word == "na"))


def parse_nested(cell: str) -> Any:
    """JSON, or a list or a dict as Python prints it, which is what pandas saves."""
    try:
        return json.loads(cell, parse_float=Decimal, strict=False)
    except (ValueError, RecursionError) as error:
        try:
            return ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise BadCell(f"is not valid JSON ({error})") from None


def _split(slot: Slot, cell: str) -> list[str]:
    if cell in slot.options:
        return [cell]
    separators = r"[;|\n,]" if slot.options else r"[;|\n]"
    if not slot.options and "," in cell and not re.search(separators, cell):
        raise BadCell(
            f"may be one item or several: {cell!r:.60}; end each item with `;`, or write a JSON list"
        )
    return [item.strip() for item in re.split(separators, cell) if item.strip()]
