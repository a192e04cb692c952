"""Micro F1 over leaf values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from unmask.schemas.findings import child_path
from unmask.schemas.matching import Comparable, comparable
from unmask.schemas.pairing import best_pairs
from unmask.schemas.plan import Array, Node, Plan, Slot, Struct


class Outcome(NamedTuple):
    """One scored value. `wrong` always has a prediction, and `missed` never has one."""

    verdict: Literal["matched", "wrong", "missed"]
    field: str  # with the prediction's indexes, as in evidence; `[]` for an item that was not predicted
    column: str  # the path without indexes
    predicted: Any
    expected: Any


@dataclass(frozen=True)
class Counts:
    """Scores run from 0 to 100, and are 0 where there is nothing to divide by."""

    matched: int = 0
    predicted: int = 0
    expected: int = 0

    @property
    def precision(self) -> float:
        return 100 * self.matched / self.predicted if self.matched else 0.0

    @property
    def recall(self) -> float:
        return 100 * self.matched / self.expected if self.matched else 0.0

    @property
    def f1(self) -> float:
        return 200 * self.matched / (self.predicted + self.expected) if self.matched else 0.0


@dataclass
class Tally:
    """The outcomes of one or more documents. Combine with `+=`, `+` or `sum`."""

    outcomes: list[Outcome] = field(default_factory=list)

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.outcomes + other.outcomes)

    def __radd__(self, zero: int) -> Tally:
        return Tally(list(self.outcomes))

    def __iadd__(self, other: Tally) -> Tally:
        self.outcomes.extend(other.outcomes)
        return self

    @property
    def counts(self) -> Counts:
        return _count(self.outcomes)

    @property
    def precision(self) -> float:
        return self.counts.precision

    @property
    def recall(self) -> float:
        return self.counts.recall

    @property
    def f1(self) -> float:
        return self.counts.f1

    @property
    def fields(self) -> dict[str, Counts]:
        """Counts by path without indexes, such as `line_items.amount`."""
        groups: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            groups.setdefault(outcome.column, []).append(outcome)
        return {column: _count(group) for column, group in groups.items()}


def score_record(
    plan: Plan, predicted_values: Mapping[str, Any] | None, gold_record: Mapping[str, Any]
) -> Tally:
    """Compare one document's values with its label, which may be plain JSON."""
    predicted, gold = _prepare(plan.root, predicted_values), _prepare(plan.root, gold_record)
    return Tally(list(_compare(plan.root, predicted, gold, "", "")))


def absent_fields(
    plan: Plan, predicted_values: Mapping[str, Any] | None, gold_record: Mapping[str, Any]
) -> list[tuple[str, bool]]:
    """Each field labelled as null or as an empty list, and whether it was predicted so. Not those of rows."""
    return list(
        _absent(plan.root, _prepare(plan.root, predicted_values), _prepare(plan.root, gold_record), "")
    )


def _absent(struct: Struct, predicted: Any, gold: Any, path: str) -> Iterator[tuple[str, bool]]:
    for child in (child for child in struct.fields if child.name in gold):
        mine, theirs = (predicted or {}).get(child.name), gold[child.name]
        if isinstance(child, Struct):
            yield from _absent(child, mine, theirs, child_path(path, child.name))
        elif not _has_value(theirs):
            yield child_path(path, child.name), not _has_value(mine)


def _has_value(prepared: Any) -> bool:
    if isinstance(prepared, list | dict):
        return any(map(_has_value, prepared.values() if isinstance(prepared, dict) else prepared))
    return prepared is not None


def _count(outcomes: list[Outcome]) -> Counts:
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    expected = sum(outcome.expected is not None for outcome in outcomes)
    return Counts(verdicts["matched"], verdicts["matched"] + verdicts["wrong"], expected)


class _Leaf(NamedTuple):
    value: Any
    form: Comparable


def _prepare(node: Node, value: Any) -> Any:
    """Reduce each leaf once, since pairing compares every row with every other. Missing keys stay missing."""
    if isinstance(node, Slot):
        form = comparable(node, value)
        return None if form is None else _Leaf(value, form)
    if isinstance(node, Array):
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return [_prepare(node.item, item) for item in items]
    if not isinstance(value, Mapping):
        return {child.name: _prepare(child, None) for child in node.fields}
    return {child.name: _prepare(child, value[child.name]) for child in node.fields if child.name in value}


def _compare(node: Node, predicted: Any, gold: Any, path: str, column: str) -> Iterator[Outcome]:
    if isinstance(node, Slot):
        if predicted and gold:
            same = predicted.form.matches(gold.form)
            yield Outcome("matched" if same else "wrong", path, column, predicted.value, gold.value)
        elif predicted:
            yield Outcome("wrong", path, column, predicted.value, None)
        elif gold:
            yield Outcome("missed", path, column, None, gold.value)
    elif isinstance(node, Struct):
        for child in node.fields:
            if (name := child.name) in gold:
                mine = predicted.get(name) if predicted else None
                yield from _compare(child, mine, gold[name], child_path(path, name), child_path(column, name))
    elif isinstance(node.item, Slot):
        yield from _compare_sets(node.item, predicted or [], gold, path, column)
    else:
        yield from _compare_rows(node.item, predicted or [], gold, path, column)


def _distinct(leaves: list[_Leaf | None]) -> list[tuple[int, _Leaf]]:
    kept: list[tuple[int, _Leaf]] = []
    for index, leaf in enumerate(leaves):
        if leaf and not any(leaf.form.matches(other.form) for _, other in kept):
            kept.append((index, leaf))
    return kept


def _compare_sets(
    slot: Slot, predicted: list[Any], gold: list[Any], path: str, column: str
) -> Iterator[Outcome]:
    mine, theirs = _distinct(predicted), [leaf for _, leaf in _distinct(gold)]
    gains = [[int(leaf.form.matches(other.form)) for other in theirs] for _, leaf in mine]
    pairs = {row: other for row, other in best_pairs(gains).items() if gains[row][other]}
    for row, (index, leaf) in enumerate(mine):
        yield from _compare(
            slot, leaf, theirs[pairs[row]] if row in pairs else None, f"{path}[{index}]", column
        )
    for other in sorted(set(range(len(theirs))) - set(pairs.values())):
        yield from _compare(slot, None, theirs[other], f"{path}[]", column)


def _compare_rows(
    row: Struct, predicted: list[Any], gold: list[Any], path: str, column: str
) -> Iterator[Outcome]:
    # A row with no partner is wrong in every column that the labelled rows have.
    nothing = {
        child.name: _prepare(child, None)
        for child in row.fields
        if not gold or any(child.name in other for other in gold)
    }

    def verdicts(mine: Any, theirs: Any) -> list[str]:
        return [outcome.verdict for outcome in _compare(row, mine, theirs, "", "")]

    # Most matches first. Among equals, fewest wrong values, so that the order of rows never moves the score.
    alone = [len(verdicts(mine, nothing)) for mine in predicted]
    match_gain = 2 * sum(len(verdicts(mine, _prepare(row, None))) for mine in predicted) + 1
    gains = [
        [
            match_gain * found.count("matched") + unpaired - found.count("wrong")
            for found in (verdicts(mine, theirs) for theirs in gold)
        ]
        for mine, unpaired in zip(predicted, alone, strict=True)
    ]
    pairs = best_pairs(gains)
    for index, mine in enumerate(predicted):
        yield from _compare(
            row, mine, gold[pairs[index]] if index in pairs else nothing, f"{path}[{index}]", column
        )
    for other in sorted(set(range(len(gold))) - set(pairs.values())):
        yield from _compare(row, None, gold[other], f"{path}[]", column)
