"""Turns a labelled document into a lesson: a window, noisy canvases, and what each hole should get."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from unmask.engine.canvas import Line, Scribe, answer_text
from unmask.engine.holes import Form, Hole, compile_form, value_at
from unmask.engine.rows import quote_row
from unmask.engine.span_model import Request, Window
from unmask.engine.tokens import Tokenizer
from unmask.engine.training.alignment import Aligner, Span, are_distinct
from unmask.schemas.json_schema import compile_json_schema

MOST_HOLES = 16
MOST_JUDGED_CELLS = 4


@dataclass
class TableLesson:
    columns: list[Line]
    cells: list[list[Span | None]]  # [row][column]
    anchors: list[int]  # the columns that have their own span in every row


@dataclass
class Lesson:
    request: Request
    spans: dict[Line, list[list[Span]]] = field(default_factory=dict)  # the places of each value
    answers: dict[Line, list[int]] = field(default_factory=dict)
    tables: list[TableLesson] = field(default_factory=list)


class LessonWriter:
    def __init__(
        self, row: Mapping[str, Any], tokenizer: Tokenizer, scribe: Scribe, rng: random.Random
    ) -> None:
        self._row, self._scribe, self._rng = row, scribe, rng
        self._text: str = row["text"]
        tokens = tokenizer.document(self._text)
        self._aligner = Aligner(self._text, tokens, scribe.sizes.span)
        size = min(len(tokens), scribe.sizes.window)
        if size > 120 and rng.random() < 0.06:  # a window that lacks some of the answers
            size = rng.randint(size // 3, size * 3 // 4)
        self._first = rng.choice([0, rng.randint(0, len(tokens) - size)])
        self._whole = size == len(tokens)
        self._tokens = tokens[self._first : self._first + size]
        self._lesson = Lesson(Request(Window(self._tokens), []))
        self._describe = rng.choice([0.0, 0.5, 1.0, 1.0, 1.0])

    def write(self) -> Lesson | None:
        form = compile_form(compile_json_schema(self._row["schema"]).root)
        holes = list(form.holes)
        if self._rng.random() < 0.5 or len(holes) > MOST_HOLES:
            self._rng.shuffle(holes)
        holes = holes[:MOST_HOLES]
        values = [value_at(self._row["record"], hole.path) for hole in holes]
        # The diffusion noise. Most lessons are fully masked, since a revealed value teaches nothing itself.
        revealed = self._rng.uniform(0.2, 0.8) if len(holes) > 2 and self._rng.random() < 0.2 else 0
        lines = []
        for hole, value in zip(holes, values, strict=True):
            if self._whole and self._rng.random() < revealed:
                shown = self._rng.choice(values) if self._rng.random() < 0.08 else value
                lines.append(self._scribe.filled(hole, _shown(shown, hole.judged)))
            elif not hole.judged:
                lines += self._copied(hole, value)
            elif self._whole:
                lines += self._judged(hole, value)
        cells: list[Line] = []
        for table in form.tables:
            lines += self._table(table, cells)
        canvases = [*self._scribe.group(lines), *self._scribe.group(cells)]
        self._lesson.request.canvases = [c for c in canvases if any(line.masks for line in c)]
        return self._lesson if self._lesson.request.canvases else None

    def _noisy(self, hole: Hole) -> Hole:
        # A question's field name is only a few of its words.
        needed = self._row.get("needs_descriptions") or self._rng.random() < self._describe
        return hole if needed else replace(hole, description="")

    def _in_window(self, span: Span | None) -> Span | None:
        if span is None or span[0] < self._first or span[1] >= self._first + len(self._tokens):
            return None
        return span[0] - self._first, span[1] - self._first

    def _copied(self, hole: Hole, value: Any) -> list[Line]:
        items = value if isinstance(value, list) else [value]
        places = [self._aligner.places(item) for item in dict.fromkeys(items) if item is not None]
        if not all(places):
            return []
        (line,) = self._scribe.masked(self._noisy(hole))
        inside = [[span for span in map(self._in_window, spans) if span] for spans in places]
        self._lesson.spans[line] = [spans for spans in inside if spans]
        return [line]

    def _judged(self, hole: Hole, value: Any, row: str = "") -> list[Line]:
        chosen = list(value or []) if hole.many else [] if value is None else [value]
        options = list(hole.slot.options)
        if any(answer not in options for answer in chosen):
            return []
        # Offered only where it is right, "not stated" would give itself away.
        nullable = not chosen or hole.path[-1] in self._row.get("unanswered", ()) or self._rng.random() < 0.25
        nullable |= hole.slot.nullable and options != [True, False]
        if len(options) > 6 and isinstance(options[0], str):
            if nullable and not hole.many and self._rng.random() < 0.2:
                options, chosen = [option for option in options if option not in chosen], []
            others = [option for option in options if option not in chosen]
            room = min(self._rng.choice([6, 10, 24]), self._scribe.sizes.options - 1) - len(chosen)
            options = chosen + self._rng.sample(others, max(0, min(room, len(others))))
            self._rng.shuffle(options)
        elif isinstance(options[0], str) and self._rng.random() < 0.3:
            self._rng.shuffle(options)
        slot = replace(hole.slot, options=tuple(options), nullable=nullable, required=True)
        line = self._scribe.masked(replace(self._noisy(hole), slot=slot), row)[0]
        right = chosen if chosen or hole.many else [None]
        self._lesson.answers[line] = [at for at, answer in enumerate(line.answers) if answer in right]
        return [line] if hole.many or self._lesson.answers[line] else []

    def _table(self, table: Form, judged_cells: list[Line]) -> list[Line]:
        rows = value_at(self._row["record"], table.path) or []
        columns = [hole for hole in table.columns if not hole.many]
        places = [[self._cell(table, index, row, hole) for hole in columns] for index, row in enumerate(rows)]
        if not columns or any(cell == [] for row in places for cell in row):
            return []
        aligned = self._aligner.rows([[cell or [] for cell in row] for row in places])
        kept = [
            (row, [self._in_window(cell) for cell in cells]) for row, cells in zip(rows, aligned, strict=True)
        ]
        kept = [(row, cells) for row, cells in kept if any(cells)]
        lines = [self._scribe.masked(self._noisy(hole))[0] for hole in columns]
        anchors = []
        for column, line in enumerate(lines):
            spans = [span for _, cells in kept if (span := cells[column])]
            self._lesson.spans[line] = [[span] for span in dict.fromkeys(spans)]
            if spans and len(spans) == len(kept) and are_distinct(spans):
                anchors.append(column)
        self._lesson.tables.append(TableLesson(lines, [cells for _, cells in kept], anchors))
        asked = [(hole, *item) for hole in table.holes if hole.judged for item in kept] if anchors else []
        for hole, row, cells in self._rng.sample(asked, min(len(asked), MOST_JUDGED_CELLS)):
            quote = quote_row(self._text, self._tokens, *(cells[anchors[0]] or (0, 0)))
            judged_cells += self._judged(hole, value_at(row, hole.path), quote)
        return lines

    def _cell(self, table: Form, index: int, row: Any, hole: Hole) -> list[Span] | None:
        """None for an empty cell, [] for one that is not in the text."""
        if (value := value_at(row, hole.path)) is None:
            return None
        if known := self._row.get("spans", {}).get(f"{'.'.join(table.path)}[{index}].{'.'.join(hole.path)}"):
            span = self._aligner.span(*known)
            return [span] if span else []
        return self._aligner.places(value)


def _shown(value: Any, judged: bool) -> Sequence[str]:
    items = value if isinstance(value, list) else [] if value is None else [value]
    return [answer_text(item) if judged else str(item) for item in items]
