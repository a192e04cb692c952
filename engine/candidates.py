"""From a hole's span scores to its best legal fillings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unmask.engine.holes import Hole
from unmask.engine.span_search import CANDIDATES, IMPOSSIBLE, Shortlist
from unmask.engine.tokens import Tokens
from unmask.engine.windows import Stretch
from unmask.schemas.record import Found
from unmask.schemas.spans import read_span
from unmask.schemas.values import Reading, ValueReader

NEGLIGIBLE = 1e-3  # of the best legal span's probability
RUNNER_UP = 0.05  # the least probability of a value that replaces a rejected one
LIST_THRESHOLD = 0.35
LIST_FLOOR = 0.15
# The model is not told which fields the schema insists on. A quarter of its training's fields are absent, and
# perhaps a twentieth of such fields are: these are the log-odds between the two.
EXPECTED = 1.8
SPREAD = 2  # legal spans that together are this much likelier than null beat it, though none does alone
CLAIM = 0.9  # the share of a span's odds that it loses to a field that is sure of it

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Passage:
    """A window with the document that its offsets point into."""

    text: str
    reader: ValueReader
    tokens: Tokens
    stretch: Stretch


@dataclass(frozen=True)
class Pick:
    found: Found
    first: int  # tokens, within the window
    last: int
    margin: int

    def overlaps(self, other: Pick) -> bool:
        return self.first <= other.last and other.first <= self.last


class Candidates:
    """A hole's likeliest spans. Only those that are looked at get parsed."""

    def __init__(self, hole: Hole, scores: Shortlist, passage: Passage) -> None:
        self.hole, self.scores, self._passage = hole, scores, passage
        count = int((scores.logits.numpy() > IMPOSSIBLE / 2).sum())
        self._logits: Floats = scores.logits.numpy()[:count].astype(np.float64)
        self._first, self._last = (
            edge.numpy()[:count].astype(np.int64) for edge in (scores.first, scores.last)
        )
        self._by_start: Floats = scores.by_start.numpy().astype(np.float64)
        self._readings: dict[int, Reading | None] = {}

    def discount(self, claimed: Sequence[Pick]) -> None:
        """Lowers the odds of spans that other fields hold with more confidence."""
        for pick in claimed:
            same = (self._first == pick.first) & (self._last == pick.last)
            kept = 1 - CLAIM * pick.found.confidence
            lost = np.exp(self._logits[same] - self._by_start[pick.first]).sum() * (1 - kept)
            self._by_start[pick.first] += np.log(max(1 - lost, 1 - CLAIM))
            self._logits[same] += np.log(kept)

    def best(
        self, rejected: Collection[Any] = (), link: Floats | None = None, taken: Sequence[Pick] = ()
    ) -> tuple[Pick | None, float]:
        """The likeliest legal value, or None, with its probability. `link` is a row's, by first token."""
        by_start, logits = self._by_start, self._logits
        if link is not None:
            by_start, logits = by_start + link, logits + link[self._first]
        absent = -EXPECTED if self.hole.expected and self._passage.stretch.is_whole else 0
        total = np.logaddexp(absent, np.logaddexp.reduce(by_start))
        chances, null = np.exp(logits - total), float(np.exp(absent - total))
        for pick in taken:
            chances[(self._first <= pick.last) & (pick.first <= self._last)] = 0

        values: dict[Any, list[int]] = defaultdict(list)
        illegal = np.zeros(len(chances), dtype=bool)
        floor = 1e-9
        for index in np.argsort(-chances, kind="stable")[:CANDIDATES].tolist():
            if chances[index] < floor:
                break
            if (reading := self._read(index)) is None:
                illegal[index] = True
            else:
                floor = max(floor, chances[index] * NEGLIGIBLE)
                values[(reading.start, reading.end) if reading.problem else reading.value].append(index)

        def own(indexes: list[int]) -> float:
            # A span that is a value with some words around it speaks for that value.
            return float(chances[indexes].sum() + chances[illegal & self._around(indexes[0])].sum())

        ranked = sorted(values, key=lambda value: -chances[values[value]].sum())
        unfit = float(chances[illegal].sum())
        if ranked:
            allowed = [value for value in ranked if value not in rejected and own(values[value]) >= RUNNER_UP]
            replaced = bool(allowed) and ranked[0] in rejected
            indexes = values[allowed[0] if replaced else ranked[0]]
            near = self._overlapping(indexes[0])
            near[indexes] = True
            support = float(chances[near].sum())
            is_spread = 1 - unfit - null > SPREAD * max(null, unfit)
            if replaced or support > max(null, unfit * RUNNER_UP) or is_spread:
                return self._pick(indexes[0], own(indexes)), own(indexes)
        if unfit > 0.5:
            index = int(np.where(illegal, chances, 0).argmax())
            return self._pick(index, float(chances[index])), float(chances[index])
        return None, null

    def all(self) -> list[Pick]:
        """The legal spans whose places pass the threshold, without overlaps, in reading order."""
        chances = np.exp(-np.logaddexp(0, -self._logits))
        picks: list[Pick] = []
        ranked = np.argsort(-chances, kind="stable")
        for index in ranked[chances[ranked] > LIST_FLOOR].tolist():
            if not chances[index]:
                continue
            # Doubt about a value's edges is no doubt that it is there.
            near = self._overlapping(index)
            if chances[near].sum() < LIST_THRESHOLD:
                continue
            rivals = np.flatnonzero(near & (chances > 0))[:CANDIDATES].tolist()
            legal = next((rival for rival in rivals if self._read(rival)), index)
            pick = self._pick(legal, float(chances[index]))
            if self._read(legal) or chances[index] > LIST_THRESHOLD:
                if not any(_same_place(pick, other) for other in picks[::-1]):
                    picks.append(pick)
                chances[self._overlapping(legal)] = 0
        return sorted(picks, key=lambda pick: pick.first)

    def presence(self, pick: Pick) -> float:
        """For a list or a column: the probability that one of its values stands at this place."""
        near = (self._first <= pick.last) & (pick.first <= self._last)
        return min(float(np.exp(-np.logaddexp(0, -self._logits[near])).sum()), 1)

    def _overlapping(self, index: int) -> NDArray[np.bool_]:
        return (self._first <= self._last[index]) & (self._first[index] <= self._last)

    def _around(self, index: int) -> NDArray[np.bool_]:
        return (self._first <= self._first[index]) & (self._last[index] <= self._last)

    def _offsets(self, index: int) -> tuple[int, int]:
        tokens = self._passage.tokens
        return int(tokens.starts[self._first[index]]), int(tokens.ends[self._last[index]])

    def _read(self, index: int) -> Reading | None:
        if index not in self._readings:
            reader, text = self._passage.reader, self._passage.text
            self._readings[index] = read_span(self.hole.slot, reader, text, *self._offsets(index))
        return self._readings[index]

    def _pick(self, index: int, confidence: float) -> Pick:
        first, last = int(self._first[index]), int(self._last[index])
        reading = self._read(index) or Reading(None, *self._offsets(index), *self._misfit())
        if self._runs_on(first, last):
            problem = f"is longer than {len(self.scores.length)} tokens, the most that can be copied"
            reading = Reading(None, reading.start, reading.end, problem, "value_too_long")
        value, start, end, *problem_and_code = reading
        found = Found(value, self._passage.text[start:end], start, end, min(confidence, 1), *problem_and_code)
        return Pick(found, first, last, self._passage.stretch.margin(first, last))

    def _runs_on(self, first: int, last: int) -> bool:
        """Whether the span would have gone on, had the length limit let it."""
        end, length = self.scores.end, self.scores.length
        beyond = end[first + len(length) :]
        if not len(beyond):
            return False
        return bool(torch.gt(beyond.max() + length[-1], end[last] + length[last - first]))

    def _misfit(self) -> tuple[str, str]:
        slot = self.hole.slot
        if "pattern" in slot.rules:
            return f"does not match the pattern {slot.rules['pattern']}", "pattern"
        wanted = slot.rules.get("format", slot.kind.value)
        return f"does not read as {wanted}; make the field a plain string to keep it as printed", "wrong_type"


def _same_place(one: Pick, other: Pick) -> bool:
    """Two fragments of one printed number both read as the whole of it."""
    return (one.found.start, one.found.end) == (other.found.start, other.found.end)
