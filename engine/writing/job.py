"""One task's way through a model that writes: its prompts, then its record."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile
from operator import eq

from unmask.engine.task import Message, Step, Task
from unmask.engine.writing.canvas import Canvas
from unmask.engine.writing.chatting import Chatting
from unmask.engine.writing.filling import Filling
from unmask.engine.writing.locating import Locator
from unmask.engine.writing.parts import cut_parts, join_drafts
from unmask.engine.writing.prompt import extraction_messages
from unmask.engine.writing.writer import Writer
from unmask.schemas.record import Draft, Record, Status
from unmask.schemas.validation import blank, finish
from unmask.schemas.values import ValueReader

ANSWER_SHARE = 0.25  # of the context is kept for the answer, or more if its canvas is larger
SMALLEST_PART = 64  # tokens
_JOINTS = 8  # a text may take a few more tokens within its prompt than alone


def open_job(task: Task, writer: Writer) -> WritingJob | Record:
    context = writer.profile.context
    if task.messages is not None:
        messages = list(task.messages)
        if (length := len(writer.tokenizer.chat(messages))) < context:
            return WritingJob(task, writer, messages, [(0, len(task.text))])
        cause = (
            f"the messages take {length:,} tokens, and the model's context holds {context:,}; shorten them"
        )
        return blank(task.plan, Status.ERROR, cause, "context_too_long")
    messages = extraction_messages(task.plan.root, "")
    answer: list[int] = []
    Canvas(task.plan.root, writer, writer.limits).lay_out(answer)
    schema = len(writer.tokenizer.chat(messages)) + _JOINTS
    room = context - schema - max(len(answer), int(ANSWER_SHARE * context))
    if room < SMALLEST_PART:
        cause = (
            f"the schema and its answer take {context - room:,} tokens of the model's {context:,}, which "
            "leaves no room for the text; split the schema, or use a model with a longer context"
        )
        return blank(task.plan, Status.ERROR, cause, "context_too_long")
    parts = cut_parts(task.text, room, lambda text: len(writer.tokenizer.encode(text)))
    return WritingJob(task, writer, messages, parts)


class WritingJob:
    def __init__(
        self, task: Task, writer: Writer, messages: list[Message], parts: list[tuple[int, int]]
    ) -> None:
        self._task, self._writer, self._messages, self._parts = task, writer, messages, parts
        settings = task.settings
        self._reader = ValueReader(task.text, locale=settings.locale, timezone=settings.timezone)
        self._started = self._finished = self.length = 0
        self._indexes: dict[Filling, int] = {}  # of the parts in flight
        self._drafts: list[Draft] = [{} for _ in parts]
        self._cut: tuple[str, str] | None = None  # the code and cause, if an answer was cut short
        # The system message is all that other tasks are likely to share.
        has_system = bool(messages) and messages[0][0] == "system"
        self._opening = writer.tokenizer.chat([messages[0], ("user", "")]) if has_system else []

    @property
    def is_waiting(self) -> bool:
        return self._started < len(self._parts)

    def start(self) -> Chatting | Filling:
        task, (start, end) = self._task, self._parts[self._started]
        messages = self._messages
        if task.messages is None:
            messages = extraction_messages(task.plan.root, task.text[start:end])
        prompt = self._writer.tokenizer.chat(messages)
        shared = sum(takewhile(bool, map(eq, prompt[:-1], self._opening)))
        self._started += 1
        self.length += len(prompt)
        if task.is_chat:
            return Chatting(self._writer, task, prompt, shared)
        locator = Locator(task.text, start, end, self._reader, task.settings.timezone)
        limits = self._writer.limits
        if task.messages is None:
            limits = limits.for_text(len(prompt) - len(self._opening))
        canvas, watcher = Canvas(task.plan.root, self._writer, limits), self._show if task.on_step else None
        filling = Filling(self._writer, task, prompt, shared, canvas, locator, watcher)
        self._indexes[filling] = self._started - 1
        return filling

    def finish(self, work: Chatting | Filling) -> Record | None:
        task = self._task
        task.written += work.written
        task.truncated |= work.truncated
        work.forget()
        if isinstance(work, Chatting):
            return replace(finish(task.plan, work.draft()), evidence=[])
        self._drafts[self._indexes.pop(work)] = work.draft()
        self._cut = self._cut or self._why_cut(work)
        self._finished += 1
        if self._finished < len(self._parts):
            return None
        record = task.finish(join_drafts(task.plan.root, self._drafts))
        if self._cut is None:
            return record
        return replace(record, status=Status.INVALID, error_code=self._cut[0], error=self._cut[1])

    def _why_cut(self, work: Filling) -> tuple[str, str] | None:
        if work.truncated and work.room == self._task.max_tokens:
            return "max_tokens", f"the answer was not finished after {work.room:,} tokens; raise max_tokens"
        if work.truncated:
            return "context_too_long", (
                f"the answer was not finished after {work.room:,} tokens, where the model's context ends; "
                "split the document, or use a model with a longer context"
            )
        return ("list_too_long", work.canvas.overflow) if work.canvas.overflow else None

    def _show(self, work: Filling) -> None:
        assert self._task.on_step is not None
        index = self._indexes[work]
        self._drafts[index] = work.draft()
        draft = join_drafts(self._task.plan.root, self._drafts)
        self._task.on_step(Step(work.steps, work.views(), draft, index + 1, len(self._parts)))
