"""Joins what a document's windows found into one draft."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from unmask.engine.candidates import Pick
from unmask.engine.holes import Form, Hole, Path
from unmask.engine.judging import judge, pool
from unmask.engine.refinement import Refinement
from unmask.engine.rows import Row, Value, as_list
from unmask.schemas.plan import Kind
from unmask.schemas.record import Draft, Found


def merge(form: Form, windows: Sequence[Refinement], rejected: Mapping[Hole, Collection[Any]]) -> Draft:
    values = {hole: _value(hole, windows, rejected.get(hole, ())) for hole in form.holes}
    rows = {table: _rows(table, windows) for table in form.all_tables()}
    return _draft(form, values, rows)


def _value(hole: Hole, windows: Sequence[Refinement], rejected: Collection[Any]) -> Value:
    windows = [window for window in windows if hole in window.committed]
    if hole.judged:
        chances = [chances for window in windows if (chances := window.committed[hole].chances) is not None]
        return judge(hole, pool(hole, chances), rejected) if chances else None
    picks = [
        pick
        for window in windows
        for pick in window.committed[hole].picks
        if pick.margin >= window.passage.stretch.guard or pick.found.problem_code == "value_too_long"
    ]
    if not hole.many:
        # Beside a cut the model may see only part of a value, so the window with the best view of a place
        # speaks for it, and then the surest place wins.
        return max(
            _apart(picks), key=lambda found: (found.value not in rejected, found.confidence), default=None
        )
    return _distinct(hole, _apart(picks))


def _range(found: Found) -> range:
    return range(found.start or 0, found.end or 0)


def _apart(picks: Iterable[Pick]) -> list[Found]:
    """Of picks that overlap in the document, the one furthest from a cut; in reading order."""
    covered: set[int] = set()
    kept = []
    for pick in sorted(picks, key=lambda pick: -pick.margin):
        if covered.isdisjoint(_range(pick.found)):
            covered.update(_range(pick.found))
            kept.append(pick.found)
    return sorted(kept, key=lambda found: found.start or 0)


def _distinct(hole: Hole, found: list[Found]) -> list[Found]:
    """A name that is mentioned twice is one item; a number that is printed twice is two."""
    if hole.slot.kind is not Kind.STRING:
        return found
    mentions: dict[str, list[Found]] = {}
    for item in found:
        mentions.setdefault(" ".join(item.text.casefold().split()), []).append(item)
    return [max(same, key=lambda item: item.confidence) for same in mentions.values()]


def _rows(table: Form, windows: Sequence[Refinement]) -> list[Row]:
    if not table.columns:
        by_option = {
            as_list(row.values[table.holes[0]])[0].text: row
            for window in windows
            for row in window.rows.get(table, ())
        }
        return list(by_option.values())
    seen = [
        (min(pick.margin for pick in row.picks.values()), index, row.anchor, row)
        for index, window in enumerate(windows)
        for row in window.rows.get(table, ())
        if row.anchor and row.anchor.margin >= window.passage.stretch.guard
    ]
    # Two windows may anchor one row by different columns: it is the same row if either's anchor is a cell
    # of the other. Other cells, such as a date above several rows, can be shared by different rows.
    cells: dict[int, int] = {}
    anchors: dict[int, int] = {}
    kept = []
    for _, index, anchor, row in sorted(seen, key=lambda item: -item[0]):
        own = [offset for pick in row.picks.values() for offset in _range(pick.found)]
        clashes = [cells.get(offset, index) for offset in _range(anchor.found)]
        clashes += [anchors.get(offset, index) for offset in own]
        if all(other == index for other in clashes):
            cells.update(dict.fromkeys(own, index))
            anchors.update(dict.fromkeys(_range(anchor.found), index))
            kept.append(row)
    return sorted(kept, key=_start)


def _start(row: Row) -> int:
    return row.anchor.found.start or 0 if row.anchor else 0


def _draft(form: Form, values: Mapping[Hole, Value], rows: Mapping[Form, list[Row]]) -> Draft:
    draft: Draft = {}
    for hole in form.holes:
        _put(draft, hole.path, values.get(hole, [] if hole.many else None))
    for table in form.tables:
        inner = list(table.all_tables())
        own = rows[table]
        if not own and any(rows[child] for child in inner):
            own = [Row(None)]  # inner rows are kept even if nothing else of their outer row was found
        shares: list[dict[Form, list[Row]]] = [{child: [] for child in inner} for _ in own]
        starts = [_start(row) for row in own]
        for child in inner:
            for row in rows[child]:  # an inner row belongs to the last outer row that starts before it
                shares[max(bisect_right(starts, _start(row)) - 1, 0)][child].append(row)
        _put(
            draft,
            table.path,
            [_draft(table, row.values, share) for row, share in zip(own, shares, strict=True)],
        )
    return draft


def _put(draft: Draft, path: Path, value: Any) -> None:
    for name in path[:-1]:
        draft = draft.setdefault(name, {})
    draft[path[-1]] = value
