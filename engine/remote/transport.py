"""One request over HTTP, tried again while the fault may pass."""

from __future__ import annotations

import json
import logging
import random
import re
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2

from unmask.engine.remote.endpoint import Endpoint
from unmask.engine.remote.pacing import Pacer, Stopped
from unmask.engine.settings import Settings
from unmask.schemas.errors import UnfinishedError, UsageError

FIRST_BACKOFF_SECONDS = 0.5
MAX_REPLY_BYTES = 64 * 2**20
_ATTEMPTS = 6
_ATTEMPTS_BEFORE_CONTACT = 4
_ATTEMPTS_WHEN_LIMITED = 10
_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_WAIT_SECONDS = 600
_CONNECT_SECONDS = 10
_QUOTED_CHARACTERS = 300
_BAD_KEY = re.compile(r"(?:invalid|incorrect|valid).api.?key|api.?key.(?:is )?(?:not valid|invalid)", re.I)
_NO_MODEL = re.compile(
    r"model.not.found|(?:unknown|invalid) model|model \S+ (?:not found|does not exist)", re.I
)
_RUN_AGAIN = "run the same command again"
_JITTER = random.SystemRandom()  # the caller's random state is not ours to advance


class Failed(Exception):
    """This document got no answer. The job goes on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Fault(Exception):
    """A request that brought no completion. `status` is None if no whole response came."""

    def __init__(self, status: int | None, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait

    @property
    def summary(self) -> str:
        message = " ".join(str(self).split())[:_QUOTED_CHARACTERS]
        return f"HTTP {self.status}: {message}".rstrip(": ") if self.status else message


class _Unreachable(Fault):
    pass


@dataclass
class Call:
    """One document's dealings with the server."""

    stopped: threading.Event
    usage: Counter[str] = field(default_factory=Counter)


def _without_queries(record: logging.LogRecord) -> bool:
    """The HTTP client logs each address, and some services take their key in its query."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            re.sub(r"(?<=/chat/completions)\?.*", "", str(item)) if isinstance(item, httpx2.URL) else item
            for item in record.args
        )
    return True


logging.getLogger("httpx2").addFilter(_without_queries)


class Transport:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint, self._timeout = endpoint, settings.request_timeout
        self._pacer = Pacer(settings.concurrency, settings.rate_limit or endpoint.service.requests_per_minute)
        self._was_answered = False
        self._client = httpx2.Client(
            headers=endpoint.headers | {"Content-Type": "application/json"},
            timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, _CONNECT_SECONDS)),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=settings.concurrency),
            trust_env=not endpoint.is_loopback,  # a proxy would take the documents off this machine
        )
        weakref.finalize(self, self._client.close)

    def post(self, body: dict[str, Any], call: Call, is_refusal: Callable[[Fault], bool]) -> dict[str, Any]:
        """A chat completion. Raises `Fault` for a request that the server will never take as it is."""
        content = json.dumps(body).encode()
        failures = limits = 0
        while True:
            with self._pacer.turn(call.stopped):
                call.usage["requests"] += 1
                try:
                    return self._send(content)
                except Fault as fault:
                    self._stop_if_hopeless(fault, call)
                    if fault.status == 429:
                        limits += 1
                        self._pacer.slow_down(self._wait_for_quota(fault, limits))
                        continue
                    if not _may_pass(fault) or is_refusal(fault):
                        raise
                    failures += 1
                    self._give_up_after(fault, failures)
                    wait = max(fault.wait or 0, _backoff(failures))
            if call.stopped.wait(wait):
                raise Stopped

    def _send(self, content: bytes) -> dict[str, Any]:
        deadline, received = time.monotonic() + self._timeout, bytearray()
        try:
            with self._client.stream("POST", self._endpoint.url, content=content) as response:
                for piece in response.iter_bytes():
                    received += piece
                    if len(received) > MAX_REPLY_BYTES:
                        raise Failed(
                            "bad_reply", f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB"
                        )
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("too slow")
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise _Unreachable(None, self._endpoint.redact(str(error))) from None
        except httpx2.TimeoutException:
            raise Fault(None, f"no reply within --request-timeout, {self._timeout:g} s") from None
        except httpx2.RequestError as error:
            raise Fault(None, self._endpoint.redact(f"the connection broke: {error}")) from None
        text = self._endpoint.redact(received.decode("utf-8-sig", "replace"), is_answer=True)
        reply = _json_object(text)
        if response.is_success and isinstance(reply.get("choices"), list):
            self._was_answered = True
            self._pacer.answered()
            return reply
        message = self._endpoint.redact(_complaint(reply) or text[:10_000])
        if response.is_success:
            message = f"the reply is not a chat completion: {message}"
        raise Fault(response.status_code, message, retry_after(response.headers))

    def _stop_if_hopeless(self, fault: Fault, call: Call) -> None:
        """Some faults would be the same for every document."""
        endpoint, status = self._endpoint, fault.status or 0
        error: Exception
        # Once the server has answered, such words are more likely a quote from the document.
        early = "" if self._was_answered or status != 400 else str(fault)
        if status == 401 or (status == 403 and not self._was_answered) or _BAD_KEY.search(early):
            # The server's words are left out: they often quote a part of the key.
            what = "refused the key" if endpoint.headers else "wants a key"
            error = UsageError(f"{endpoint.address} {what} (HTTP {status}); set {endpoint.key_variable}")
        elif status == 402 or (status == 429 and "insufficient_quota" in str(fault)):
            error = UnfinishedError(f"{endpoint.address} wants payment ({fault.summary}); {_RUN_AGAIN}")
        elif 300 <= status < 400:
            error = UsageError(
                f"{endpoint.address} redirects elsewhere; give the final address as --base-url"
            )
        elif status in (404, 405) or _NO_MODEL.search(early):
            error = UsageError(
                f"{endpoint.address} does not serve {endpoint.model} ({fault.summary}); check the model's "
                "name, and --base-url, which usually ends in /v1"
            )
        elif (fault.wait or 0) > _LONGEST_WAIT_SECONDS:
            error = UnfinishedError(
                f"{endpoint.address} asks for a wait of {fault.wait:.0f} s; {_RUN_AGAIN} then"
            )
        else:
            return
        call.stopped.set()  # before this request's turn passes to another
        raise error from None

    def _wait_for_quota(self, fault: Fault, count: int) -> float:
        if count >= _ATTEMPTS_WHEN_LIMITED:
            address = self._endpoint.address
            raise UnfinishedError(f"{address} keeps to its rate limit ({fault.summary}); {_RUN_AGAIN} later")
        return max(fault.wait, FIRST_BACKOFF_SECONDS) if fault.wait else _backoff(count)

    def _give_up_after(self, fault: Fault, count: int) -> None:
        address = self._endpoint.address
        if isinstance(fault, _Unreachable):
            if count >= (_ATTEMPTS if self._was_answered else _ATTEMPTS_BEFORE_CONTACT):
                raise UnfinishedError(f"cannot reach {address} ({fault.summary}); {_RUN_AGAIN} once it is up")
        elif count >= _ATTEMPTS:
            raise Failed("remote_failed", f"{address} failed {count} times on this text ({fault.summary})")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds. The header holds seconds or a date; OpenAI's own gives milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        if moment := parsedate_tz(value):
            return max(0.0, mktime_tz(moment) - time.time())
    return None


def _may_pass(fault: Fault) -> bool:
    return fault.status is None or fault.status < 300 or fault.status in (408, 409) or fault.status >= 500


def _backoff(count: int) -> float:
    seconds = min(FIRST_BACKOFF_SECONDS * 2.0 ** (count - 1), _LONGEST_BACKOFF_SECONDS)
    return seconds * _JITTER.uniform(0.75, 1)


def _json_object(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _complaint(reply: dict[str, Any]) -> str:
    error = reply.get("error") or reply.get("detail") or reply
    if not isinstance(error, dict):
        return str(error)
    parts = [error.get(name) for name in ("message", "param", "code", "type")]
    return " ".join(dict.fromkeys(str(part) for part in parts if part and not isinstance(part, int)))
