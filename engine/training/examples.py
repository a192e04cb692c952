"""A user's labelled document, as rows for `LessonWriter`: one a window, holding only what can be taught."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from unmask.engine.canvas import Sizes
from unmask.engine.holes import compile_form
from unmask.engine.settings import Settings
from unmask.engine.tokens import Tokenizer
from unmask.engine.training.alignment import Aligner, Offsets, Placed, Span
from unmask.engine.training.searching import Searcher
from unmask.engine.windows import cut_windows
from unmask.schemas.findings import child_path
from unmask.schemas.matching import comparable
from unmask.schemas.plan import Array, Kind, Node, Plan, Slot, Struct

_LEFT_OUT = object()  # neither a value nor its absence may be taught
_TYPES = {Kind.STRING: {"type": "string"}, Kind.INTEGER: {"type": "integer"}, Kind.NUMBER: {"type": "number"}}


class Remark(NamedTuple):
    """A labelled value that is not plainly in its document."""

    field: str
    value: Any
    code: str  # a verdict of the search, `not_an_option` or `long_document`
    printed: str | None = None  # what is taught in its place


@dataclass
class Example:
    answered: list[dict[str, Any]]  # the windows that hold an answer
    blank: list[dict[str, Any]]
    remarks: list[Remark]
    values: int  # that can be taught


class ExampleWriter:
    def __init__(self, text: str, tokenizer: Tokenizer, sizes: Sizes, settings: Settings) -> None:
        self._text, self._tokens = text, tokenizer.document(text)
        self._aligner = Aligner(text, self._tokens, sizes.span)
        self._searcher = Searcher(
            text, lambda *ends: self._aligner.span(*ends) is not None, settings.locale, settings.timezone
        )
        self._windows = cut_windows(self._tokens, sizes)
        self._remarks: list[Remark] = []
        self._chosen: Mapping[str, Offsets] = {}

    def write(self, plan: Plan, record: Mapping[str, Any], chosen: Mapping[str, Offsets]) -> Example:
        """`chosen` has the places that a person pointed at, by path."""
        self._chosen = chosen
        placed = self._place(plan.root, record, "")
        example = Example([], [], self._remarks, 0)
        if placed is _LEFT_OUT:
            return example
        example.values = sum(1 for _ in _leaves(placed))
        form = compile_form(plan.root)
        optional = {
            hole.path[-1]
            for part in (form, *form.all_tables())
            for hole in part.holes
            if None in hole.answers
        }
        common = {"schema": _schema(plan.root, [placed]), "needs_descriptions": True, "unanswered": optional}
        for window in self._windows:
            start, end = int(self._tokens.starts[window.first]), int(self._tokens.ends[window.stop - 1])
            values = _within(placed, start, end)
            is_answered = len(self._windows) == 1 or any(isinstance(leaf, Placed) for leaf in _leaves(values))
            (example.answered if is_answered else example.blank).append(
                {**common, "text": self._text[start:end], "record": values}
            )
        return example

    def _place(self, node: Node, value: Any, path: str, *, in_row: bool = False) -> Any:
        if isinstance(node, Struct):
            given = (
                value if isinstance(value, Mapping) else dict.fromkeys(child.name for child in node.fields)
            )
            placed = {
                child.name: self._place(child, given[child.name], child_path(path, child.name), in_row=in_row)
                for child in node.fields
                if child.name in given
            }
            return {name: item for name, item in placed.items() if item is not _LEFT_OUT} or _LEFT_OUT
        if isinstance(node, Slot):
            return self._value(node, value, path, in_row=in_row, pinned=True)
        items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
        if isinstance(node.item, Struct):
            return self._rows(node.item, items, path)
        if node.item.kind is Kind.CHOICE and not items and self._is_pooled(in_row):
            return _LEFT_OUT
        # Every place of a list's item is right, and one that is missing would be taught as wrong.
        found = [
            self._value(node.item, item, f"{path}[{index}]", in_row=in_row, pinned=False)
            for index, item in enumerate(items)
        ]
        return _LEFT_OUT if any(item is _LEFT_OUT for item in found) else found

    def _is_pooled(self, in_row: bool) -> bool:
        """A long document's verdict is pooled from its windows; a label does not say which one gave it."""
        return len(self._windows) > 1 and not in_row

    def _value(self, slot: Slot, value: Any, path: str, *, in_row: bool, pinned: bool) -> Any:
        if slot.kind is Kind.CONST:
            return _LEFT_OUT
        if slot.kind is Kind.CHOICE:
            if self._is_pooled(in_row):
                self._remarks.append(Remark(path, value, "long_document"))
            elif value in slot.options or (value is None and (slot.nullable or not slot.required)):
                return value
            elif value is not None:
                self._remarks.append(Remark(path, value, "not_an_option"))
            return _LEFT_OUT
        if comparable(slot, value) is None:
            return None
        verdict, places = self._searcher.search(slot, value)
        if pinned and (chosen := self._chosen.get(path)):
            places = [place for place in places if place[0] < chosen[1] and chosen[0] < place[1]] or places
        printed = self._text[slice(*places[0])] if places else None
        if verdict != "found":
            self._remarks.append(Remark(path, value, verdict, printed))
        return _LEFT_OUT if printed is None else Placed(printed, places)

    def _rows(self, struct: Struct, items: list[Any], path: str) -> Any:
        if not items:
            return []
        found = [
            self._place(struct, item, f"{path}[{index}]", in_row=True) for index, item in enumerate(items)
        ]
        rows = _common_columns(found)
        if rows is None:
            return _LEFT_OUT
        cells = [list(_cells(row)) for row in rows]
        places = [[self._spans(row[name]) for row, name in line] for line in cells]
        for line, chosen in zip(cells, self._aligner.rows(places), strict=True):
            for (row, name), span in zip(line, chosen, strict=True):
                if span:
                    start, end = int(self._tokens.starts[span[0]]), int(self._tokens.ends[span[1]])
                    row[name] = Placed(self._text[start:end], [(start, end)])
        return rows

    def _spans(self, cell: Any) -> list[Span]:
        return self._aligner.places(cell) if isinstance(cell, Placed) else []


def _common_columns(rows: list[Any]) -> list[Any] | None:
    """A column is taught for all rows at once, so one cell that is left out takes its column along."""
    if not all(isinstance(row, dict) for row in rows):
        return None
    columns = {}
    for name in (name for name in rows[0] if all(name in row for row in rows)):
        cells = [row[name] for row in rows]
        if column := _common_columns(cells) if isinstance(cells[0], dict) else cells:
            columns[name] = column
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)] or None


def _cells(row: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for name, value in row.items():
        yield from _cells(value) if isinstance(value, dict) else [(row, name)]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _within(value: Any, start: int, end: int) -> Any:
    """What one window shows of the values, with offsets into that window."""
    if isinstance(value, dict):
        return {name: _within(item, start, end) for name, item in value.items()}
    if isinstance(value, list):
        return [inside for item in value if (inside := _within(item, start, end)) is not None]
    if not isinstance(value, Placed):
        return value
    places = [(first - start, stop - start) for first, stop in value.places if start <= first and stop <= end]
    return Placed(value, places) if places else None


def _schema(node: Node, values: list[Any]) -> dict[str, Any]:
    """The node as JSON Schema, with only the fields that all of `values` have."""
    schema: dict[str, Any]
    if isinstance(node, Struct):
        fields = [child for child in node.fields if all(child.name in value for value in values)] or [
            *node.fields
        ]
        schema = {
            "type": "object",
            "properties": {
                child.name: _schema(child, [value[child.name] for value in values if child.name in value])
                for child in fields
            },
            "required": [child.name for child in fields if child.required],
        }
    elif isinstance(node, Array):
        schema = {"type": "array", "items": _schema(node.item, [item for value in values for item in value])}
    elif node.options:
        schema = {"enum": [*node.options, None] if node.nullable else [*node.options]}
    else:
        schema = _TYPES.get(node.kind, {"type": "string", "format": node.kind.value})
    return {**schema, "description": node.description}
