"""Finds labelled values in their document."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from unmask.engine.tokens import Tokens
from unmask.schemas.plan import Kind
from unmask.schemas.values import ValueReader

Span = tuple[int, int]  # first and last token
Offsets = tuple[int, int]  # start and end, in code points
Places = Sequence[Sequence[Sequence[Span]]]

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,:/-]\d|(?<=\d[.,:/-])\d")


class Placed(str):
    """A value as it is printed, whose places are already known."""

    places: Sequence[Offsets]

    def __new__(cls, printed: str, places: Sequence[Offsets]) -> Placed:
        value = super().__new__(cls, printed)
        value.places = places
        return value


def printed_at(text: str, value: str) -> list[Offsets]:
    pattern = r"\s+".join(map(re.escape, value.split()))
    return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)] if pattern else []


def is_whole(text: str, place: Offsets) -> bool:
    """False for a part of a longer number or date."""
    return not any(_INSIDE_NUMBER.match(text, end) for end in place)


class Aligner:
    def __init__(self, text: str, tokens: Tokens, longest: int) -> None:
        self._text, self._tokens, self._longest = text, tokens, longest
        self._opening = {int(tokens.starts[index]): int(index) for index in np.flatnonzero(tokens.opens)}
        self._closing = {int(tokens.ends[index]): int(index) for index in np.flatnonzero(tokens.closes)}
        self._reader = ValueReader(text)

    def span(self, start: int, end: int) -> Span | None:
        first, last = self._opening.get(start), self._closing.get(end)
        return None if first is None or last is None or last - first >= self._longest else (first, last)

    def places(self, value: Any) -> list[Span]:
        """Everywhere the value is printed; inside a longer number or date only if nowhere else."""
        if isinstance(value, Placed):
            return [span for start, end in value.places if (span := self.span(start, end))]
        found = (
            printed_at(self._text, value) if isinstance(value, str) else self._numbers(Decimal(str(value)))
        )
        whole = [place for place in found if is_whole(self._text, place)]
        for candidates in (whole, found):
            if spans := [span for start, end in candidates if (span := self.span(start, end))]:
                return spans
        return []

    def _numbers(self, value: Decimal) -> list[Offsets]:
        readings = (self._reader.read(Kind.NUMBER, *match.span()) for match in _NUMBER.finditer(self._text))
        return [(reading.start, reading.end) for reading in readings if reading and reading.value == value]

    def rows(self, places: Places) -> list[list[Span | None]]:
        """One place for each cell, from `places[row][column]`: rows stay compact and do not share cells."""
        return self._rows(places, _column_order(places, self._rows(places, Counter())))

    def _rows(self, places: Places, order: Counter[tuple[int, int]]) -> list[list[Span | None]]:
        taken: set[Span] = set()
        chosen: list[list[Span | None]] = []
        previous = -1
        for row in places:
            seeds = min((cell for cell in row if cell), key=len, default=[])
            tries = [self._around(seed, row, order, taken) for seed in seeds]
            costs = [
                cost + 50 * (seed[0] <= previous) + seed[0] / len(self._tokens)
                for seed, (cost, _) in zip(seeds, tries, strict=True)
            ]
            cells: list[Span | None] = tries[int(np.argmin(costs))][1] if tries else [None] * len(row)
            fresh = [cell for cell in cells if cell and cell not in taken]
            previous = min(fresh, default=(previous,))[0]
            taken.update(fresh)
            chosen.append(cells)
        return chosen

    def _around(
        self, seed: Span, row: Sequence[Sequence[Span]], order: Counter[tuple[int, int]], taken: set[Span]
    ) -> tuple[float, list[Span | None]]:
        lines = self._tokens.lines
        cells: list[Span | None] = [None] * len(row)
        total = 0.0

        def cost(column: int, span: Span) -> float:
            clashes = sum(other[0] <= span[1] and span[0] <= other[1] for other in cells if other)
            away = 4 * abs(lines[span[0]] - lines[seed[0]]) + 0.02 * abs(span[0] - seed[0])
            misplaced = sum(
                order[(column, index) if span > other else (index, column)] > 0
                for index, other in enumerate(cells)
                if other
            )
            return float(away + 30 * clashes + 20 * (span in taken) + 1.5 * misplaced)

        for column in sorted(range(len(row)), key=lambda column: len(row[column]) or 10**9):
            if row[column]:
                least, cells[column] = min((cost(column, span), span) for span in row[column])
                total += least
        # Equal values, such as the price and the amount of one unit, take their places in column order.
        for left, right in combinations(range(len(row)), 2):
            one, other = cells[left], cells[right]
            if one and other and row[left] == row[right] and (one < other) != (order[left, right] >= 0):
                cells[left], cells[right] = other, one
        return total, cells


def _column_order(places: Places, chosen: list[list[Span | None]]) -> Counter[tuple[int, int]]:
    """Positive for (a, b) if column a stands before column b where their values differ."""
    order: Counter[tuple[int, int]] = Counter()
    for row, cells in zip(places, chosen, strict=True):
        placed = sorted((cell, column) for column, cell in enumerate(cells) if cell)
        for (_, left), (_, right) in combinations(placed, 2):
            if row[left] != row[right]:
                order[left, right] += 1
                order[right, left] -= 1
    return order


def are_distinct(spans: Sequence[Span]) -> bool:
    return all(one[1] < other[0] for one, other in pairwise(sorted(spans)))
