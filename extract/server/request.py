"""The body of a chat completion request. Fields that are not named here are ignored."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from unmask.pipelines.documents import valid_unicode
from unmask.server.errors import ApiError

MAX_MESSAGES = 10_000
MAX_TOOLS = 128
MAX_STOPS = 16

_EFFORT_ALIASES = {"none": "instant", "minimal": "instant", "xhigh": "high", "max": "high"}
# Ignoring one of these would give a reply of another shape than the caller expects.
_UNSUPPORTED = {
    "functions": "send them as `tools`",
    "logprobs": "leave it out",
    "audio": "replies are text",
    "web_search_options": "leave it out",
}


class _Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("must be an object")
        return {name: value for name, value in given.items() if value is not None}


class Called(_Part):
    name: str
    arguments: Any = "{}"


class ToolCall(_Part):
    id: str = ""
    function: Called


class Message(_Part):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str = ""
    name: str = ""
    tool_call_id: str = ""
    tool_calls: list[ToolCall] = Field([], fail_fast=True)

    @property
    def is_instruction(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def is_tool_result(self) -> bool:
        return self.role in ("tool", "function")

    @field_validator("content", mode="before")
    @classmethod
    def _as_text(cls, content: Any) -> str:
        if not isinstance(content, str | list):
            raise ValueError("must be a string or a list of text parts")
        return valid_unicode(content if isinstance(content, str) else "\n".join(map(_text_of, content)))


def _text_of(part: Any) -> str:
    if isinstance(part, str):
        return part
    kind = part.get("type", "text") if isinstance(part, dict) else "text"
    if kind not in ("text", "input_text", "output_text", "refusal"):
        raise ValueError(
            f"has a part of type {kind!r:.40}, and the model reads only text; "
            "`unmask text FILE` prints a file's"
        )
    text = part.get("refusal" if kind == "refusal" else "text") if isinstance(part, dict) else None
    if not isinstance(text, str):
        raise ValueError('has a part that is not {"type": "text", "text": "..."}')
    return text


class NamedSchema(_Part):
    description: str = ""
    body: dict[str, Any] = Field(alias="schema")
    strict: bool = False


class ResponseFormat(_Part):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class Function(_Part):
    name: str = Field(min_length=1, max_length=256)
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = False


class Tool(_Part):
    type: Literal["function"] = "function"
    function: Function


class ToolChoice(_Part):
    """All of the forms of `tool_choice`, as one. No names stands for all tools."""

    mode: Literal["auto", "required", "none"] = "auto"
    names: list[str] = Field([], fail_fast=True)


class StreamOptions(_Part):
    include_usage: bool = False


class ChatRequest(_Part):
    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    response_format: ResponseFormat = ResponseFormat(type="text")
    tools: list[Tool] = Field([], max_length=MAX_TOOLS, fail_fast=True)
    tool_choice: ToolChoice = ToolChoice(names=[])
    reasoning_effort: Literal["instant", "low", "medium", "high"] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: list[Annotated[str, Field(max_length=1000)]] = Field([], max_length=MAX_STOPS, fail_fast=True)
    n: int = 1
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    diffusing: bool = False

    @property
    def token_limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    @field_validator("reasoning_effort", mode="before")
    @classmethod
    def _nearest_effort(cls, effort: Any) -> Any:
        return _EFFORT_ALIASES.get(effort, effort) if isinstance(effort, str) else effort

    @field_validator("stop", mode="before")
    @classmethod
    def _as_list(cls, stop: Any) -> Any:
        return [text for text in (stop if isinstance(stop, list) else [stop]) if text != ""]

    @field_validator("tool_choice", mode="before")
    @classmethod
    def _as_one_form(cls, choice: Any) -> Any:
        try:
            match choice:
                case "auto" | "required" | "none":
                    return {"mode": choice}
                case {"function": {"name": str(name)}}:
                    return {"mode": "required", "names": [name]}
                case {"allowed_tools": {"mode": "auto" | "required" as mode, "tools": [_, *_] as tools}}:
                    return {"mode": mode, "names": [tool["function"]["name"] for tool in tools]}
        except (KeyError, TypeError):
            pass
        raise ValueError(
            'must be "auto", "required", "none" or {"type": "function", "function": {"name": ...}}'
        )


def parse_request(body: bytes) -> ChatRequest:
    try:
        given = json.loads(body)
    except RecursionError:
        raise ApiError("The body nests too deeply.", "invalid_json") from None
    except ValueError as error:
        raise ApiError(f"The body is not JSON: {error}.", "invalid_json") from None
    try:
        request = ChatRequest.model_validate(given)
    except ValidationError as error:
        raise _first_fault(error) from None
    for name, advice in _UNSUPPORTED.items():
        if given.get(name):
            raise ApiError(f"`{name}` is not supported; {advice}.", "unsupported_parameter", name)
    if request.n != 1:
        raise ApiError("`n` must be 1; send a request for each reply.", "unsupported_parameter", "n")
    if request.diffusing and not request.stream:
        raise ApiError("`diffusing` needs `stream` to be true.", "invalid_value", "diffusing")
    return request


def _first_fault(error: ValidationError) -> ApiError:
    fault = error.errors(include_input=False)[0]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"]).lstrip(".")
    if fault["type"] == "missing":
        return ApiError(f"`{path}` is required.", "missing_required_parameter", path)
    subject = f"`{path}`" if path else "The body"
    complaint = fault["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
    joint = " " if complaint[0].islower() else ": "
    return ApiError(f"{subject}{joint}{complaint}.", "invalid_value", path or None)
