"""One request's way to its reply: a tool call, a filled schema or plain text."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from unmask.engine.task import Message, Step, Task, chat_task
from unmask.pipelines.formats import to_json
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.server import verdicts
from unmask.server.conversation import dialogue, document, field_guide
from unmask.server.drafts import Draft, before_stop, chat_draft, json_draft, json_text
from unmask.server.errors import ApiError
from unmask.server.formats import Format, Formats, OfferedTool, objects_in
from unmask.server.grammars import with_grammars
from unmask.server.model import ServedModel
from unmask.server.request import ChatRequest
from unmask.server.tool_choice import ToolQuestion


@dataclass
class Reply:
    text: str | None = None  # the content, or the arguments of `tool`; None if `max_tokens` left no room
    tool: str | None = None
    truncated: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    warnings: list[str] = field(default_factory=list)


# Is given each draft, and the tool whose arguments it is, if any.
Show = Callable[[Draft, str | None], Awaitable[None]]


class Answering:
    def __init__(self, model: ServedModel, request: ChatRequest, formats: Formats, show: Show | None) -> None:
        self._model, self._request, self._formats, self._show = model, request, formats, show
        chosen = {
            "effort": request.reasoning_effort,
            "temperature": request.temperature,
            "seed": request.seed,
        }
        given: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
        given.setdefault("seed", model.settings.seed or secrets.randbits(63))  # so that samples differ
        self._settings = replace(model.settings, **given)
        self._reply = Reply()

    async def reply(self) -> Reply:
        request, model = self._request, self._model
        if tool := await self._choose_tool():
            await self._call(tool)
        elif self._formats.content:
            await self._fill(self._formats.content)
        elif model.can_write:
            await (self._write_object() if request.response_format.type == "json_object" else self._chat())
        elif self._formats.tools and not request.messages[-1].is_tool_result:
            self._reply.text = ""
            self._reply.warnings.append(
                f"No tool fits, and {model.label} cannot write a reply. "
                "To get a call, set `tool_choice` to `required`."
            )
        else:
            is_json = request.response_format.type == "json_object"
            raise verdicts.cannot_write(
                model.label, "JSON without a schema" if is_json else "a reply of its own"
            )
        if not model.can_write and any(message.is_instruction for message in request.messages):
            self._reply.warnings.append(
                f"{model.label} does not follow system messages; put instructions in field descriptions."
            )
        return self._reply

    async def _choose_tool(self) -> OfferedTool | None:
        tools, optional = self._formats.tools, self._request.tool_choice.mode == "auto"
        if not tools:
            return None
        if len(tools) == 1 and not optional:
            return tools[0]
        if optional and not self._model.can_write and self._request.messages[-1].is_tool_result:
            return None  # the user's messages are as they were, so it would make the same call for ever
        question = ToolQuestion(tools, optional=optional, can_write=self._model.can_write)
        task = self._task(question.plan(), question.instruction(), with_tool_results=False)
        task.settings = replace(task.settings, min_confidence=0.0)
        return question.answer(await self._run(task))

    async def _call(self, tool: OfferedTool) -> None:
        self._reply.tool = tool.name
        if tool.arguments:
            await self._fill(tool.arguments, f"You are calling the tool {tool.name}. ")
        else:
            self._reply.text = "{}"

    async def _fill(self, wanted: Format, preface: str = "") -> None:
        model, reply, show = self._model, self._reply, self._show
        instruction = preface + field_guide(wanted.plan) if model.can_write else ""
        # After a call, a tool's result is more often a complaint about it than a source for the next.
        task = asked = self._task(wanted.plan, instruction, with_tool_results=reply.tool is None)
        task.max_tokens = self._request.token_limit
        if model.can_write:
            task = await asyncio.to_thread(with_grammars, asked)
        else:
            reply.warnings += [f"{warning[0].upper()}{warning[1:]}." for warning in wanted.plan.warnings]
            if wanted.strict:
                verdicts.check_numbers_are_printed(wanted, task.text)

        async def watch(step: Step) -> None:
            draft = await asyncio.to_thread(json_draft, asked, step, model.can_write)  # patterns can be slow
            if show and not self._is_too_long(draft.settled):
                await show(draft, reply.tool)

        record = await self._run(task, watch if show else None)
        text = json_text(wanted.plan, record)
        reply.completion_tokens += 0 if model.can_write else model.count_tokens(text)
        if task.truncated or self._is_too_long(text):
            self._cut_short()
            return
        if record.status is not Status.OK:
            misfit = verdicts.misfit(record, wanted, can_write=model.can_write)
            if wanted.strict:
                raise misfit
            reply.warnings.append(misfit.message)
        reply.text = text

    async def _chat(self) -> None:
        request, reply, show = self._request, self._reply, self._show
        task = self._chat_task("")

        async def watch(step: Step) -> None:
            if reply.text is None:
                draft, stopped = chat_draft(step, request.stop)
                if stopped:
                    reply.text, task.cancelled = draft.settled, True
                elif show:
                    await show(draft, None)

        record = await self._run(task, watch if show or request.stop else None)
        if record.error_code == "cancelled":
            reply.prompt_tokens += self._model.count_prompt(task)
            reply.completion_tokens += self._model.count_tokens(reply.text or "")
        elif reply.text is None:
            written = record.values["text"] or ""
            reply.text = before_stop(written, request.stop)
            reply.truncated = task.truncated and reply.text == written

    async def _write_object(self) -> None:
        """Nothing holds the model to JSON here, so the reply is checked before any of it is sent."""
        task = self._chat_task("Answer with one JSON object and nothing else.")
        written = (await self._run(task)).values["text"] or ""
        if (found := next(objects_in(written), None)) is not None:
            self._reply.text = to_json(found)
        elif task.truncated:
            self._cut_short()
        else:
            raise ApiError(
                "The model did not write a JSON object. "
                "A `response_format` of type `json_schema` holds it to one.",
                "invalid_reply",
                "response_format",
            )

    def _task(self, plan: Plan, instruction: str, *, with_tool_results: bool) -> Task:
        messages = self._request.messages
        task = Task(plan, document(messages, with_tool_results=with_tool_results), self._settings)
        if self._model.can_write:
            task.messages = self._dialogue(instruction)
        elif not task.text.strip():
            raise verdicts.no_document()
        return task

    def _chat_task(self, instruction: str) -> Task:
        return chat_task(self._dialogue(instruction), self._settings, self._request.token_limit)

    def _dialogue(self, instruction: str) -> list[Message]:
        if not any(message.content.strip() for message in self._request.messages):
            raise verdicts.no_document()
        return dialogue(self._request.messages, instruction)

    async def _run(self, task: Task, watch: Callable[[Step], Awaitable[None]] | None = None) -> Record:
        record = await self._model.run(task, watch)
        if record.error_code != "cancelled" or self._reply.text is None:  # unless a stop sequence ended it
            verdicts.check_finished(record)
        self._reply.prompt_tokens += task.tokens
        self._reply.completion_tokens += task.written
        return record

    def _is_too_long(self, text: str) -> bool:
        """A model that writes keeps to the limit itself."""
        limit = self._request.token_limit
        return limit is not None and not self._model.can_write and self._model.count_tokens(text) > limit

    def _cut_short(self) -> None:
        """Half an object is of no use, so there is no content."""
        reply, limit = self._reply, self._request.token_limit
        reply.truncated = True
        reply.completion_tokens = min(reply.completion_tokens, limit or reply.completion_tokens)
        advice = f"raise `max_completion_tokens` from {limit}" if limit else "shorten the messages"
        reply.warnings.append(f"The reply does not fit; {advice}.")
