"""Which tool to call, put to the model as a judged field."""

from __future__ import annotations

from collections.abc import Sequence

from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record
from unmask.server.formats import OfferedTool

_NO_TOOL = "something else"


class ToolQuestion:
    def __init__(self, tools: Sequence[OfferedTool], *, optional: bool, can_write: bool) -> None:
        self._can_write = can_write
        # A model that writes reads the descriptions in its prompt; the other kind reads only its options.
        self._options: dict[str, OfferedTool | None] = {
            tool.name if can_write else _described(tool): tool for tool in tools
        }
        if optional:
            self._options.setdefault(_NO_TOOL, None)

    def plan(self) -> Plan:
        field = {"enum": list(self._options), "description": "What the message asks for"}
        name = "tool" if self._can_write else "intent"
        return compile_json_schema({"properties": {name: field}, "required": [name]})

    def instruction(self) -> str:
        lines = [
            f"- {_described(tool)}" if tool else f"- {_NO_TOOL}: no tool fits"
            for tool in self._options.values()
        ]
        return "\n".join(["Choose the tool to call next:", *lines])

    def answer(self, record: Record) -> OfferedTool | None:
        [option] = record.values.values()
        return self._options.get(option)


def _described(tool: OfferedTool) -> str:
    return f"{tool.name}: {tool.description}" if tool.description else tool.name
