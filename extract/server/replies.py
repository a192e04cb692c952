"""A reply on the wire: one `chat.completion`, or a stream of chunks."""

from __future__ import annotations

import json
import time
import uuid
from typing import Any

from starlette.types import Send

from unmask.server.answering import Reply
from unmask.server.drafts import Draft
from unmask.server.errors import ApiError
from unmask.server.request import ChatRequest

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # nginx would hold the bursts back
]


def completion(label: str, reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": None if reply.tool else reply.text}
    if reply.tool and reply.text is not None:
        message["tool_calls"] = [_tool_call(reply.tool, reply.text)]
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(reply)}
    return {**_head("chat.completion", label), "choices": [choice], "usage": _usage(reply), **_warning(reply)}


class Stream:
    """Nothing is sent before the first text, so that an error until then has its HTTP status."""

    def __init__(self, label: str, request: ChatRequest, send: Send) -> None:
        self._head, self._request, self._send = _head("chat.completion.chunk", label), request, send
        self._sent = ""
        self.started = False

    async def show(self, draft: Draft, tool: str | None) -> None:
        if self._request.diffusing and not tool:
            await self._frame(draft.whole, 0.0)
        elif len(draft.settled) > len(self._sent):
            await self._append(draft.settled, tool)

    async def finish(self, reply: Reply) -> None:
        if self._request.diffusing and not reply.tool:
            await self._frame(reply.text or "", 1.0)
        elif reply.text is not None and (reply.text != self._sent or not self.started):
            await self._append(reply.text, reply.tool)
        await self._chunk({}, _finish_reason(reply), **_warning(reply))
        if self._request.stream_options.include_usage:
            await self._event(json.dumps({**self._head, "choices": [], "usage": _usage(reply)}))
        await self._event("[DONE]", last=True)

    async def fail(self, error: ApiError) -> None:
        await self._event(json.dumps(error.body()), last=True)

    async def _frame(self, text: str, progress: float) -> None:
        meta = {"diffusion_content": True, "diffusion_progress": progress}
        await self._chunk({"content": text}, diffusion_meta=meta)

    async def _append(self, text: str, tool: str | None) -> None:
        if not text.startswith(self._sent):
            message = "The model took back text that was already sent; ask again without `stream`."
            raise ApiError(message, "model_failed", status=500)
        added, self._sent = text[len(self._sent) :], text
        if tool is None:
            await self._chunk({"content": added})
            return
        if not self.started:
            await self._chunk({"tool_calls": [{"index": 0, **_tool_call(tool, "")}]})
        await self._chunk({"tool_calls": [{"index": 0, "function": {"arguments": added}}]})

    async def _chunk(self, delta: dict[str, Any], finish_reason: str | None = None, **more: Any) -> None:
        if not self.started:
            delta = {"role": "assistant", **delta}
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        await self._event(json.dumps({**self._head, "choices": [choice], **more}))

    async def _event(self, data: str, *, last: bool = False) -> None:
        if not self.started:
            self.started = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await self._send(
            {"type": "http.response.body", "body": f"data: {data}\n\n".encode(), "more_body": not last}
        )


def _head(kind: str, label: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": label}


def _tool_call(name: str, arguments: str) -> dict[str, Any]:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.truncated else "tool_calls" if reply.tool else "stop"


def _usage(reply: Reply) -> dict[str, Any]:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
        "total_tokens": reply.prompt_tokens + reply.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0},
    }


def _warning(reply: Reply) -> dict[str, str]:
    return {"warning": " ".join(reply.warnings)} if reply.warnings else {}
