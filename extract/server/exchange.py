"""One chat completion over HTTP, from its body to its last byte or its client's hanging up."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from unmask.server.answering import Answering
from unmask.server.errors import ApiError, json_response
from unmask.server.formats import compile_formats
from unmask.server.model import ServedModel
from unmask.server.replies import Stream, completion
from unmask.server.request import parse_request

MAX_BODY_BYTES = 8 * 2**20

_log = logging.getLogger(__name__)


class Places:
    """Bounds the requests that wait or run. Only the event loop touches it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.taken = 0

    @contextmanager
    def one(self) -> Iterator[None]:
        if self.taken >= self._limit:
            raise ApiError(
                f"The queue is full: the server holds {self._limit} requests at most (--max-queue). "
                "Try again shortly.",
                "rate_limit_exceeded",
                status=429,
                headers={"Retry-After": "1"},
            )
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


async def read_body(request: Request) -> bytes:
    too_large = ApiError(
        f"The body is larger than {MAX_BODY_BYTES // 2**20} MiB, which is the limit; split the document.",
        "request_too_large",
        status=413,
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


class Exchange(Response):
    """A response that is worked out while it is being awaited, so that a hang-up can end the work."""

    def __init__(self, model: ServedModel, places: Places, request_body: bytes) -> None:
        super().__init__()
        self._model, self._places, self._request_body = model, places, request_body
        self._stream: Stream | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = asyncio.create_task(self._respond(scope, receive, send))
        hang_up = asyncio.create_task(_until_hang_up(receive))
        try:
            await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:  # a shutdown has waited long enough
            if not work.done():
                work.cancel()
                stopping = ApiError("The server is stopping; try again.", "shutting_down", status=503)
                await self._fail(stopping, scope, receive, send)
        finally:
            work.cancel()
            hang_up.cancel()

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._places.one():
                request = await asyncio.to_thread(parse_request, self._request_body)
                formats = await asyncio.to_thread(compile_formats, request)
                stream = self._stream = Stream(self._model.label, request, send) if request.stream else None
                reply = await Answering(
                    self._model, request, formats, stream.show if stream else None
                ).reply()
            if stream:
                await stream.finish(reply)
            else:
                await json_response(completion(self._model.label, reply))(scope, receive, send)
        except ApiError as error:
            await self._fail(error, scope, receive, send)
        except Exception:
            _log.exception("A request failed")
            failure = ApiError(
                "The server failed on this request; its log says why.", "internal_error", status=500
            )
            await self._fail(failure, scope, receive, send)

    async def _fail(self, error: ApiError, scope: Scope, receive: Receive, send: Send) -> None:
        if self._stream and self._stream.started:
            await self._stream.fail(error)
        else:
            await error.response()(scope, receive, send)


async def _until_hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
