"""When the next request may start: the rate limit, and the server's own wishes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SCOUT_SECONDS = 2.0
_POLL_SECONDS = 0.1


class Stopped(Exception):
    """The job has ended, so this request is not wanted."""


class Pacer:
    """The first request goes alone, so that a bad key costs one request and sends one document.

    A rate limit that is hit pauses every request and halves how many run at once; answers undo that.
    """

    def __init__(self, concurrency: int, requests_per_minute: float | None) -> None:
        self._concurrency = concurrency
        self._allowed = float(concurrency)
        self._spacing = 60 / requests_per_minute if requests_per_minute else 0.0
        self._running = 0
        self._next_start = 0.0
        self._scouting_until: float | None = None
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, stopped: threading.Event) -> Iterator[None]:
        with self._changed:
            while not stopped.is_set() and (seconds := self._delay()) > 0:
                self._changed.wait(min(seconds, _POLL_SECONDS))
            if stopped.is_set():
                raise Stopped
            now = time.monotonic()
            self._running += 1
            self._next_start = now + self._spacing
            if self._scouting_until is None:
                self._scouting_until = now + _SCOUT_SECONDS
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def answered(self) -> None:
        with self._changed:
            self._scouting_until = 0.0
            self._allowed = min(self._concurrency, self._allowed + 1 / self._allowed)
            self._changed.notify_all()

    def slow_down(self, seconds: float) -> None:
        with self._changed:
            now = time.monotonic()
            if self._next_start <= now + self._spacing:  # requests refused together count once
                self._allowed = max(1.0, self._allowed / 2)
            self._next_start = max(self._next_start, now + seconds)

    def _delay(self) -> float:
        now = time.monotonic()
        allowed = 1 if now < (self._scouting_until or 0) else int(self._allowed)
        return _POLL_SECONDS if self._running >= allowed else self._next_start - now
