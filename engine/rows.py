"""Rows of a list of objects: one column anchors them, and the other columns' spans are linked to them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from statistics import fmean
from typing import Any

from unmask.engine.candidates import Candidates, Floats, Pick
from unmask.engine.holes import Hole
from unmask.engine.tokens import Tokens
from unmask.schemas.record import Found

_QUOTE_BEFORE, _QUOTE_AFTER = 5, 20
_MOST_ANCHORS = 4
_ROW_THRESHOLD = 0.4
_SURE_ROW = 0.8
_DOUBTFUL_CELL = 0.35
_CELL_OF_ADDED_ROW = 0.7  # the mean confidence that a row needs if it lacks the table's anchor

Value = Found | list[Found] | None
# (anchor column, its picks, another column) -> [row, first token]
Linker = Callable[[Candidates, Sequence[Pick], Candidates], Floats]


@dataclass(eq=False)
class Row:
    anchor: Pick | None  # None in a table that has only judged columns
    presence: float = 1.0  # the probability that it is a row at all
    picks: dict[Hole, Pick] = field(default_factory=dict)
    values: dict[Hole, Value] = field(default_factory=dict)
    links: dict[Hole, Floats] = field(default_factory=dict)  # for the lists inside it, by first token


def as_list(value: Value) -> list[Found]:
    return value if isinstance(value, list) else [] if value is None else [value]


def find_rows(
    columns: Sequence[Candidates], link: Linker, rejected: Mapping[Hole, Collection[Any]]
) -> list[Row]:
    """Which column is printed in every row differs between documents, so the surest few are each tried."""
    picks = {column.hole: column.all() for column in columns}
    singles = [column for column in columns if not column.hole.many] or columns
    anchors = sorted(singles, key=lambda column: -sum(pick.found.confidence for pick in picks[column.hole]))
    tables = [
        _fill(anchor, columns, picks, link, rejected)
        for anchor in anchors[:_MOST_ANCHORS]
        if picks[anchor.hole]
    ]
    tables.sort(key=_merit, reverse=True)
    rows = tables[0] if tables else []
    for table in tables[1:]:  # a row that lacks the best anchor is found by another
        claimed = [pick for row in rows for pick in row.picks.values()]
        rows += [
            row
            for row in table
            if sum(pick.found.confidence for pick in row.picks.values())
            > min(len(singles) - 1, 2) * _CELL_OF_ADDED_ROW
            and not any(pick.overlaps(other) for pick in row.picks.values() for other in claimed)
        ]
    rows = _without_sums(sorted(rows, key=lambda row: row.anchor.first if row.anchor else 0))
    for hole in picks:
        if owners := [row for row in rows if hole in row.links]:
            for pick in picks[hole]:
                owner = max(owners, key=lambda row: row.links[hole][pick.first])
                owner.values[hole] = [*as_list(owner.values.get(hole)), pick.found]
    return rows


def _without_sums(rows: Sequence[Row]) -> list[Row]:
    """A doubtful row in which every number is the sum of those above it is the table's total."""
    kept: list[Row] = []
    sums: dict[Hole, Decimal] = defaultdict(Decimal)
    for row in rows:
        values = {hole: pick.found.value for hole, pick in row.picks.items()}
        numbers = {hole: Decimal(value) for hole, value in values.items() if isinstance(value, Decimal | int)}
        adds_up = any(numbers.values()) and all(sums[hole] == number for hole, number in numbers.items())
        if not (adds_up and len(kept) > 1 and row.presence < _SURE_ROW):
            kept.append(row)
            for hole, number in numbers.items():
                sums[hole] += number
    return kept


def _fill(
    anchor: Candidates,
    columns: Sequence[Candidates],
    picks: Mapping[Hole, list[Pick]],
    link: Linker,
    rejected: Mapping[Hole, Collection[Any]],
) -> list[Row]:
    anchors = picks[anchor.hole]
    rows = [Row(pick, picks={anchor.hole: pick}) for pick in anchors]
    links = {column: link(anchor, anchors, column) for column in columns if column is not anchor}
    singles = [column for column in links if not column.hole.many]
    for index, row in enumerate(rows):
        wishes = {
            column: column.best(rejected.get(column.hole, ()), links[column][index]) for column in singles
        }
        for column in sorted(wishes, key=lambda column: -wishes[column][1]):
            pick, taken = wishes[column][0], list(row.picks.values())
            if pick and any(pick.overlaps(other) for other in taken):
                pick, _ = column.best(rejected.get(column.hole, ()), links[column][index], taken)
            if pick:
                row.picks[column.hole] = pick
        row.presence = fmean(c.presence(row.picks[c.hole]) for c in columns if c.hole in row.picks)
        for hole, pick in row.picks.items():
            # A linked cell's probability takes its row for granted.
            found = pick.found
            if hole is not anchor.hole:
                found = replace(found, confidence=found.confidence * row.presence)
            row.values[hole] = [found] if hole.many else found
        row.links = {column.hole: links[column][index] for column in links if column.hole.many}
    return [row for row in rows if row.presence >= _ROW_THRESHOLD]


def _merit(rows: Sequence[Row]) -> float:
    """Sure cells count for a table; doubtful ones, and one span standing in several rows, against it."""
    uses: Counter[tuple[int, int]] = Counter()
    merit = 0.0
    for row in rows:
        for pick in row.picks.values():
            merit += -0.25 if uses[pick.first, pick.last] else pick.found.confidence - _DOUBTFUL_CELL
            uses[pick.first, pick.last] += 1
    return merit


def quote_row(text: str, tokens: Tokens, first: int, last: int) -> str:
    """The anchor with its neighbours in the same line and clause: what a judged cell is asked about."""

    def beside(index: int, edge: int) -> bool:
        return bool(
            tokens.lines[index] == tokens.lines[edge] and tokens.clauses[index] == tokens.clauses[edge]
        )

    before = range(max(first - _QUOTE_BEFORE, 0), first)
    after = range(min(last + _QUOTE_AFTER, len(tokens) - 1), last, -1)
    left = next((index for index in before if tokens.opens[index] and beside(index, first)), first)
    right = next((index for index in after if tokens.closes[index] and beside(index, last)), last)
    return text[tokens.starts[left] : tokens.ends[right]]
