"""The schemas that a request brings, compiled under limits, since anyone may have written them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from unmask.pipelines.documents import valid_unicode
from unmask.schemas.errors import SchemaError
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.patterns import TOO_SLOW, Allowance, Metered
from unmask.schemas.plan import Plan
from unmask.server.errors import ApiError
from unmask.server.request import ChatRequest, Function

MAX_SCHEMA_BYTES = 256 * 2**10  # all the schemas of one request, as compact JSON
PATTERN_SECONDS = 0.5  # all its patterns, from compiling to the last match

_MOST_OBJECTS_TRIED = 32
_OBJECT_START = re.compile(r'\{\s*["}]')


@dataclass(frozen=True)
class Format:
    """A schema for the reply."""

    plan: Plan
    strict: bool
    param: str  # where the request holds it


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    arguments: Format | None  # None if it takes none


@dataclass(frozen=True)
class Formats:
    content: Format | None
    tools: list[OfferedTool]  # those that `tool_choice` allows


def compile_formats(request: ChatRequest) -> Formats:
    compiler = _Compiler()
    tools = [compiler.tool(function, f"tools[{index}].function") for index, function in _allowed(request)]
    return Formats(_content_format(request, compiler), tools)


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """The first JSON objects in prose."""
    decoder, end = json.JSONDecoder(), 0
    for _ in range(_MOST_OBJECTS_TRIED):
        if (start := _OBJECT_START.search(text, end)) is None:
            return
        try:
            found, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            end = error.pos  # a whole object inside a broken one is not what was meant
        except (ValueError, RecursionError):
            return
        else:
            yield found


def _content_format(request: ChatRequest, compiler: _Compiler) -> Format | None:
    wanted, param = request.response_format, "response_format.json_schema"
    if wanted.type == "json_schema":
        if (named := wanted.json_schema) is None:
            advice = 'send {"type": "json_schema", "json_schema": {"name": ..., "schema": ...}}'
            raise ApiError(f"`{param}` is required; {advice}.", "missing_required_parameter", param)
        return compiler.format(named.body, named.description, named.strict, f"{param}.schema")
    if (
        wanted.type == "json_object"
    ):  # its callers, such as Instructor, put their schema in the system message
        for found in objects_in("\n".join(item.content for item in request.messages if item.is_instruction)):
            if found.get("type") == "object" and isinstance(found.get("properties"), dict):
                return compiler.format(found, "", False, "messages")
    return None


def _allowed(request: ChatRequest) -> list[tuple[int, Function]]:
    choice, functions = request.tool_choice, [tool.function for tool in request.tools]
    names = [function.name for function in functions]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise ApiError(f"Two tools are named {name!r}.", "invalid_value", f"tools[{index}].function.name")
    for name in choice.names:
        if name not in names:
            raise ApiError(
                f"`tool_choice` names {name!r:.80}, which is not in `tools`.", "invalid_value", "tool_choice"
            )
    if choice.mode == "required" and not names:
        raise ApiError(
            "`tool_choice` asks for a call, but there are no `tools`.", "invalid_value", "tool_choice"
        )
    allowed = () if choice.mode == "none" else set(choice.names or names)
    return [(index, function) for index, function in enumerate(functions) if function.name in allowed]


class _Compiler:
    def __init__(self) -> None:
        self._allowance = Allowance(PATTERN_SECONDS)
        self._bytes = 0

    def tool(self, function: Function, param: str) -> OfferedTool:
        schema, arguments = function.parameters, None
        if (
            schema.get("properties")
            or schema.get("required")
            or schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}
        ):
            arguments = self.format(schema, function.description, function.strict, f"{param}.parameters")
        else:
            self._spell(function.description, param)
        return OfferedTool(function.name, valid_unicode(function.description), arguments)

    def format(self, schema: dict[str, Any], description: str, strict: bool, param: str) -> Format:
        described = {"description": description, **schema} if description else schema
        try:
            # Never `load_plan`, for which a string may name a file to read or a module to run.
            plan = compile_json_schema(json.loads(self._spell(described, param), object_hook=self._metered))
        except RecursionError:
            raise ApiError(f"`{param}` nests too deeply.", "invalid_schema", param) from None
        except SchemaError as error:
            raise ApiError(f"In `{param}`, {error}.", "invalid_schema", param) from None
        if (pattern := self._allowance.too_slow) is not None:
            raise ApiError(
                f"In `{param}`, the options under {pattern!r:.80} {TOO_SLOW}.", "invalid_schema", param
            )
        return Format(plan, strict, param)

    def _spell(self, schema: Any, param: str) -> str:
        """As JSON, which counts towards the limit."""
        text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        self._bytes += len(text.encode(errors="replace"))
        if self._bytes > MAX_SCHEMA_BYTES:
            message = (
                f"The request's schemas take more than {MAX_SCHEMA_BYTES // 2**10} KiB, which is the limit."
            )
            raise ApiError(message, "schema_too_large", param)
        return text

    def _metered(self, schema: dict[str, Any]) -> dict[str, Any]:
        if isinstance(schema.get("pattern"), str):
            schema["pattern"] = Metered.of(schema["pattern"], self._allowance)
        return schema
