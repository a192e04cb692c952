"""From answers' logits to a judged value, for one window or pooled over several."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from unmask.engine.candidates import RUNNER_UP, Floats
from unmask.engine.holes import Hole
from unmask.schemas.record import Found


def answer_chances(hole: Hole, logits: Floats) -> Floats:
    """A probability for each of `hole.answers`."""
    return np.exp(-np.logaddexp(0, -logits) if hole.many else logits - np.logaddexp.reduce(logits))


def pool(hole: Hole, windows: Sequence[Floats]) -> Floats:
    """What one window shows holds for the document, however many others are silent."""
    chances = np.stack(windows)
    if hole.many or len(windows) == 1:
        return chances.max(0)
    count = len(hole.slot.options)
    stated = chances[:, :count].sum(1)
    if hole.slot.options[0] is True and chances[:, 0].max() > 0.5:
        return chances[chances[:, 0].argmax()]
    # Cubed, so that a sure window outweighs many unsure ones.
    votes = (chances[:, :count] ** 3).sum(0) + 1e-12
    return np.append(votes / votes.sum() * stated.max(), chances[stated.argmax(), count:])


def judge(hole: Hole, chances: Floats, rejected: Collection[Any] = ()) -> Found | list[Found] | None:
    def found(index: int) -> Found:
        answer = hole.answers[index]
        text = str(answer).lower() if isinstance(answer, bool) else str(answer)
        return Found(answer, text, None, None, min(float(chances[index]), 1))

    if hole.many:
        return [found(index) for index in np.flatnonzero(chances > 0.5).tolist()]
    ranked: list[int] = np.argsort(-chances, kind="stable").tolist()
    best = ranked[0]
    if hole.answers[best] in rejected:
        others = (index for index in ranked if hole.answers[index] not in (*rejected, None))
        best = next((index for index in others if chances[index] >= RUNNER_UP), best)
    return None if hole.answers[best] is None else found(best)
