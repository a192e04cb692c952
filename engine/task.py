"""One text to extract, and what can be seen of it on the way. Importing this does not import torch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from unmask.engine.settings import Settings
from unmask.schemas.plan import Kind, Plan, Slot, Struct
from unmask.schemas.record import Draft, Found, Record
from unmask.schemas.validation import finish

HoleState = Literal["masked", "committed", "remasked"]
Message = tuple[str, str]  # role ("system", "user" or "assistant") and content

CHAT_PLAN = Plan(
    root=Struct(name="", fields=(Slot(name="text", kind=Kind.STRING),)),
    json_schema={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)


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
    """Tasks with different schemas and efforts share a pass. The model and device are the engine's.

    A model that can write answers `messages`, if there are any, in place of its extraction prompt; `text` is
    then only searched for offsets. Messages that do not fit its context give the code `context_too_long`. If
    `max_tokens` ends the answer early, `truncated` is set, and a structured record is `invalid` with the code
    `max_tokens`. A model that cannot write ignores both, and reads `text`.
    """

    plan: Plan
    text: str
    settings: Settings
    key: Any = None
    on_step: Callable[[Step], None] | None = None  # called on the engine's thread
    cancelled: bool = False  # any thread may set it; the task then ends with the code `cancelled`
    tokens: int = 0  # of the text (of the prompt, for a model that can write), once it is finished
    messages: Sequence[Message] | None = None
    max_tokens: int | None = None
    written: int = 0  # tokens of the answer, once it is finished
    truncated: bool = False

    @property
    def is_chat(self) -> bool:
        return self.plan is CHAT_PLAN

    def finish(self, draft: Draft) -> Record:
        least = self.settings.min_confidence
        return finish(self.plan, _doubted(draft, least) if least else draft)


def chat_task(
    messages: Iterable[Message],
    settings: Settings,
    max_tokens: int | None = None,
    *,
    key: Any = None,
    on_step: Callable[[Step], None] | None = None,
) -> Task:
    """Plain chat. The reply is the record's `values["text"]`, and `truncated` says that it was cut short.

    In each step, `draft["text"].value` is the start of the reply that will no longer change, so it only ever
    grows, and `holes[0].text` is the whole current draft. Without `max_tokens`, the reply may fill the
    context. A model that cannot write gives the code `cannot_write`.
    """
    messages = list(messages)
    text = "\n\n".join(content for _, content in messages)
    return Task(CHAT_PLAN, text, settings, key, on_step, messages=messages, max_tokens=max_tokens)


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
