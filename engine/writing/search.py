"""Finds the most probable legal row of tokens.

Two tokens that are each legal may be illegal together, so the row is searched as a whole. The positions after
a row's end are free, and count with their likeliest tokens; a short value thus has no edge over a long one.
That makes it a shortest path, where a token costs what it scores below the best at its position. The path
of a model that agrees with the schema costs nothing, and is found without looking at the vocabulary.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from unmask.engine.writing.automaton import DEAD, Rule


class Ranking(Protocol):
    """The scores of one position: its best few tokens, best first, and on demand all of them."""

    tokens: list[int]
    scores: list[float]

    def all_scores(self) -> NDArray[np.float32]: ...


class Row(NamedTuple):
    """It stops at the token that ends it, or else at the last position, where it could still go on."""

    tokens: list[int]
    states: list[int]  # before each token, and after the last


def best_row(rule: Rule, state: int, positions: Sequence[Ranking | int]) -> Row | None:
    """A position is either open, or the token that is committed there. None if no row is legal."""
    came_from: dict[tuple[int, int], tuple[int, int]] = {}  # (position, state) -> state and token before
    queue: list[tuple[float, int, int, int, int, float, int, Any]] = []
    order = count()

    def offer(at: int, source: int, spent: float, options: Iterator[tuple[float, int]]) -> None:
        for cost, token in options:  # only its cheapest waits in the queue
            heapq.heappush(queue, (spent + cost, -at, next(order), source, token, spent, at, options))
            return

    at, cost = 0, 0.0
    while at < len(positions) and not rule.has_ended(state):
        offer(at, state, cost, _options(rule, state, positions[at]))
        while True:
            if not queue:
                return None
            cost, _, _, source, token, spent, at, options = heapq.heappop(queue)
            state = DEAD if token == _LATER else rule.step(source, token)
            offer(at, source, spent, options)
            if state != DEAD and (at + 1, state) not in came_from:
                at += 1
                came_from[at, state] = source, token
                break
    row = Row([], [state])
    for position in range(at, 0, -1):
        state, token = came_from[position, state]
        row.tokens.insert(0, token)
        row.states.insert(0, state)
    return row


_LATER = -1  # holds the place of the tokens beyond a ranking's best few, until the search gets that far


def _options(rule: Rule, state: int, position: Ranking | int) -> Iterator[tuple[float, int]]:
    """Tokens with their costs, cheapest first; of the many, only the best that leads to each state."""
    if isinstance(position, int):
        yield 0.0, position
        return
    best = position.scores[0]
    for token, score in zip(position.tokens, position.scores, strict=True):
        yield best - score, token
    least = best - position.scores[-1]
    yield least, _LATER
    tokens, starts, _ = rule.moves(state)
    if len(tokens):
        scores = position.all_scores()[tokens]
        tops = np.maximum.reduceat(scores, starts)
        winners = np.flatnonzero(scores == np.repeat(tops, np.diff(starts, append=len(tokens))))
        chosen = tokens[winners[np.searchsorted(winners, starts)]]
        for group in np.argsort(-tops, kind="stable"):
            yield max(best - float(tops[group]), least), int(chosen[group])
