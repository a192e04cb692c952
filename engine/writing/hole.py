"""A row of masks: it proposes its best legal filling, commits what is sure, and grows if it must."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from unmask.engine.writing.automaton import DEAD, Rule
from unmask.engine.writing.odds import Odds
from unmask.engine.writing.search import best_row

WIDEST_GROWTH = 64


class Pick(NamedTuple):
    token: int
    chance: float
    overruled: int | None = None  # the token that the model wanted instead, if it was more likely than not


class Hole:
    """A `judged` hole has to answer, so its chances are shares among the legal tokens."""

    def __init__(self, rule: Rule, width: int, limit: int, *, judged: bool = False) -> None:
        self._rule, self._width, self.limit, self._judged = rule, width, limit, judged
        self.picks: list[Pick | None] = [None] * min(width, limit)
        self.settled: list[Pick] = []  # the picks before the first mask
        self.proposal: list[Pick] = []  # the latest best row, from the start
        self.ended = False
        self.stuck = limit < 1  # it reached its limit, or nothing legal can follow, before it ended
        self._state = rule.start
        self._open: dict[int, tuple[Odds, int]] = {}  # the proposal's masks, each with the state before it
        self._ending: int | None = None

    @property
    def done(self) -> bool:
        return self.ended or self.stuck

    @property
    def confidence(self) -> float:
        return min((pick.chance for pick in self.proposal), default=0.0)

    def masks(self, visible: int) -> list[int]:
        return [at for at in range(len(self.settled), min(visible, len(self.picks))) if not self.picks[at]]

    def propose(self, odds: Mapping[int, Odds], visible: int) -> None:
        """`odds` has each of `masks(visible)`."""
        if not all(math.isfinite(each.scores[0]) for each in odds.values()):
            raise FloatingPointError("its logits are not finite")
        first = len(self.settled)
        # Growth before it may have pushed committed tokens out of view, where no search can vouch for them.
        self.picks[visible:] = [None] * len(self.picks[visible:])
        positions = [
            pick.token if pick else odds[at] for at, pick in enumerate(self.picks[first:visible], first)
        ]
        self._open, self.proposal = {}, list(self.settled)
        if (row := best_row(self._rule, self._state, positions)) is None:
            self.stuck = True
            return
        ends = self._rule.has_ended(row.states[-1])
        self._ending = first + len(row.tokens) - 1 if ends else None
        for at, (token, state) in enumerate(zip(row.tokens, row.states, strict=False), first):
            if not (pick := self.picks[at]):
                self._open[at] = odds[at], state
                pick = self._pick(token, odds[at], state, at == self._ending)
            self.proposal.append(pick)

    def _pick(self, token: int, odds: Odds, state: int, ends: bool) -> Pick:
        alike = {token}
        if ends:  # the ways to end a value differ mostly in punctuation
            alike |= {other for other in odds.tokens if self._rule.has_ended(self._rule.step(state, other))}
        chance = sum(map(odds.chance, alike))
        if self._judged:
            chance = max(chance, self._share(token, odds, state))
        is_overruled = odds.chances[0] > 0.5 and odds.tokens[0] not in alike
        return Pick(token, min(chance, 1.0), odds.tokens[0] if is_overruled else None)

    def _share(self, token: int, odds: Odds, state: int) -> float:
        """The token's probability, given that it has to be legal."""
        legal = [self._rule.step(state, other) != DEAD for other in odds.tokens]
        illegal = sum(chance for chance, fine in zip(odds.chances, legal, strict=True) if not fine)
        if illegal < 0.5:  # close enough, and it spares a look at the whole vocabulary
            return odds.chance(token) / (1 - illegal)
        return odds.share(token, self._rule.moves(state).tokens)

    @property
    def surest(self) -> float:
        """The chance of the token that `commit` takes first."""
        inner = [at for at in self._open if at != self._ending] or self._open
        return max((self.proposal[at].chance for at in inner), default=0.0)

    def commit(self, sure: float, least: int) -> int:
        """Commits the tokens that are `sure`, and at least the `least` surest. Returns how many.

        All come from one legal row, so they are legal together. The end waits for everything before it:
        models are sure of ends early, and one that was committed could not move to make room.
        """
        inner = sorted(
            (at for at in self._open if at != self._ending), key=lambda at: -self.proposal[at].chance
        )
        chosen = set(inner[:least] if len(inner) >= least else self._open)
        count, is_next = 0, True
        for at, (odds, state) in self._open.items():
            pick = self.proposal[at]
            is_sure = pick.chance >= sure and (is_next or at != self._ending)
            if at in chosen or is_sure or (is_next and self._share(pick.token, odds, state) >= sure):
                self.picks[at] = pick
                count += 1
            else:
                is_next = False
        if count:
            self._open = {}
            self._settle()
        return count

    def _settle(self) -> None:
        for pick in self.picks[len(self.settled) :]:
            if pick is None or self.ended:
                break
            self.settled.append(pick)
            self._state = self._rule.step(self._state, pick.token)
            self.ended = self._rule.has_ended(self._state)
        if self.ended:
            self.picks = list(self.settled)
        elif len(self.settled) >= self.limit:
            self.stuck = True
        elif self._ending is None and 2 * (len(self.picks) - len(self.settled)) < self._width:
            self._width = max(self._width, min(2 * self._width, WIDEST_GROWTH))
            self.picks += [None] * (min(len(self.settled) + self._width, self.limit) - len(self.picks))
