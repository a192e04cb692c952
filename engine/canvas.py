"""The canvas: one line of tokens for each hole, masked or filled.

An adapter is trained on these exact lines, on the token view in `tokens.py` and on the categories in
`layout.py`. A change to any of them needs a new CANVAS_VERSION, beside the old one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from unmask.engine.holes import Hole, in_words
from unmask.engine.tokens import Tokenizer

CANVAS_VERSION = 1


@dataclass(frozen=True)
class Sizes:
    """Counts of tokens, except `lines` and `options`."""

    window: int = 1024
    overlap: int = 160
    span: int = 128
    canvas: int = 448
    lines: int = 16
    options: int = 24
    description: int = 96
    shown_value: int = 24


@dataclass(frozen=True, eq=False)
class Line:
    """A hole's line. The ranges index `ids`; a filled line has no masks."""

    hole: Hole
    ids: tuple[int, ...]
    name: range = range(0)
    description: range = range(0)
    masks: range = range(0)
    answers: tuple[Any, ...] = ()
    answer_ranges: tuple[range, ...] = ()


def answer_text(answer: Any) -> str:
    if answer is None:
        return "not stated"
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return in_words(str(answer))


class Scribe:
    """Writes lines, and groups them into canvases."""

    def __init__(self, tokenizer: Tokenizer, sizes: Sizes) -> None:
        self._mask = tokenizer.mask
        self._ids = lru_cache(maxsize=4096)(tokenizer.ids)
        self.sizes = sizes

    def masked(self, hole: Hole, row: str = "") -> list[Line]:
        """One line, or several for a long list of options. `row` quotes the row that a cell is in."""
        if not hole.judged:
            return [self._masked(hole, row, ())]
        answers = hole.answers
        count = -(-len(answers) // self.sizes.options)
        size = -(-len(answers) // count)
        return [self._masked(hole, row, answers[at : at + size]) for at in range(0, len(answers), size)]

    def filled(self, hole: Hole, values: Sequence[str]) -> Line:
        shown = self._words(", ".join(values) or "none", self.sizes.shown_value)
        return Line(hole, (*self._words(hole.name), *self._ids(":"), *shown, *self._ids("\n")))

    def group(self, lines: Sequence[Line]) -> Iterator[list[Line]]:
        """As few canvases as the sizes allow, of about equal size, keeping the lines' order."""
        total = sum(len(line.ids) for line in lines)
        count = max(-(-total // self.sizes.canvas), -(-len(lines) // self.sizes.lines), 1)
        most = -(-len(lines) // count)
        canvas: list[Line] = []
        used = 0
        for line in lines:
            if canvas and (len(canvas) == most or used + len(line.ids) > self.sizes.canvas):
                yield canvas
                canvas, used = [], 0
            canvas.append(line)
            used += len(line.ids)
        if canvas:
            yield canvas

    def _words(self, text: str, limit: int | None = None) -> list[int]:
        return self._ids(" " + " ".join(text.split()))[: limit or self.sizes.description]

    def _masked(self, hole: Hole, row: str, answers: tuple[Any, ...]) -> Line:
        ids: list[int] = []

        def write(tokens: list[int]) -> range:
            ids.extend(tokens)
            return range(len(ids) - len(tokens), len(ids))

        if row:
            write([*self._ids(' "'), *self._words(row, self.sizes.shown_value), *self._ids('"')])
        if hole.is_list:
            write(self._ids(" all"))
        name = write(self._words(hole.name))
        description = range(0)
        if hole.description.strip():
            write(self._ids(" ("))
            description = write(self._words(hole.description.strip().removesuffix(".")))
            write(self._ids(")"))
        ranges: list[range] = []
        for answer in answers:
            write(self._ids(" |" if ranges else " ["))
            ranges.append(write(self._words(answer_text(answer), self.sizes.shown_value)))
        write(self._ids(" ]:" if answers else ":"))
        masks = write([self._mask] * (1 if answers else 2))
        write(self._ids("\n"))
        return Line(hole, tuple(ids), name, description, masks, answers, tuple(ranges))
