"""A request's messages, as each kind of model takes them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from unmask.engine.task import Message as Turn
from unmask.engine.writing.prompt import INSTRUCTION, extraction_messages
from unmask.pipelines.documents import valid_unicode
from unmask.schemas.plan import Plan
from unmask.server.request import Message


def document(messages: Sequence[Message], *, with_tool_results: bool) -> str:
    """The text that values are copied from."""
    return "\n\n".join(
        message.content
        for message in messages
        if message.role == "user" or (with_tool_results and message.is_tool_result)
    )


def dialogue(messages: Sequence[Message], instruction: str = "") -> list[Turn]:
    """One system message and then alternating roles, which is all that many chat templates take."""
    instructions = [*(message.content for message in messages if message.is_instruction), instruction]
    turns = [("system", text) for text in instructions] + list(_turns(messages))
    return [
        (role, valid_unicode("\n\n".join(text for _, text in run)))
        for role, run in groupby((turn for turn in turns if turn[1]), key=lambda turn: turn[0])
    ]


def field_guide(plan: Plan) -> str:
    """The automata enforce a schema's shape; only the prompt can tell the model what its fields mean."""
    (_, system), _ = extraction_messages(plan.root, "")
    return "Answer with one JSON object that has these fields." + system.removeprefix(INSTRUCTION)


def _turns(messages: Sequence[Message]) -> Iterator[Turn]:
    called = {call.id: call.function.name for message in messages for call in message.tool_calls}
    for message in messages:
        if message.is_tool_result:
            name = message.name or called.get(message.tool_call_id, "The tool")
            yield "user", f"{name} returned:\n{message.content}"
        elif not message.is_instruction:
            yield message.role, message.content
            for call in message.tool_calls:
                given = call.function.arguments
                arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
                yield message.role, f"I call {call.function.name} with {arguments}"
