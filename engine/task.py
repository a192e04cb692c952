"""One text to extract, and what can be seen of it on the way. Importing this does not import torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from unmask.engine.settings import Settings
from unmask.schemas.plan import Plan
from unmask.schemas.record import Draft, Found, Record
from unmask.schemas.validation import finish

HoleState = Literal["masked", "committed", "remasked"]


@dataclass(frozen=True)
class HoleView:
    """`text` is the hole's value, or its best proposal while it is masked; None stands for null."""

    field: str
    text: str | None
    confidence: float
    state: HoleState


@dataclass(frozen=True)
class Step:
    """A canvas after one step."""

    number: int  # from 1, within its window
    holes: list[HoleView]
    draft: Draft  # everything in the document that is committed so far
    window: int = 1
    windows: int = 1


@dataclass(eq=False)
class Task:
    """Tasks with different schemas and efforts share a pass. The model and device are the engine's."""

    plan: Plan
    text: str
    settings: Settings
    key: Any = None
    on_step: Callable[[Step], None] | None = None  # called on the engine's thread
    cancelled: bool = False  # any thread may set it; the task then ends with the code `cancelled`
    tokens: int = 0  # of the text, once it is finished

    def finish(self, draft: Draft) -> Record:
        least = self.settings.min_confidence
        return finish(self.plan, _doubted(draft, least) if least else draft)


def _doubted(draft: Any, least: float) -> Any:
    if isinstance(draft, dict):
        return {name: _doubted(value, least) for name, value in draft.items()}
    if isinstance(draft, list):
        return [_doubted(item, least) for item in draft]
    if (
        isinstance(draft, Found)
        and draft.value is not None
        and not draft.problem
        and draft.confidence < least
    ):
        problem = f"its confidence, {draft.confidence:.3g}, is below --min-confidence {least:g}"
        return replace(draft, problem=problem, problem_code="low_confidence")
    return draft
