"""A fast model reads every text, and a large one reads again those that it left in doubt."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from unmask.schemas.record import Record, Status

K = TypeVar("K")
Extract = Callable[[Iterable[tuple[Any, str]]], Iterator[tuple[Any, Record]]]

BATCH_TEXTS = 64
_BATCH_CHARACTERS = 4_000_000
_BATCH_SECONDS = 60.0  # so that a lone doubtful row is not kept from the output for long


class Backlog(Protocol):
    """The texts that the large model has yet to answer. `take` keeps their number bounded."""

    def put(self, key: Any, text: str) -> None: ...
    def take(self, everything: bool = False) -> Iterator[tuple[Any, Record]]: ...
    def close(self) -> None: ...


class Batches:
    """A local model's backlog. It shares the device with the fast model, so they take turns."""

    def __init__(self, extract: Extract) -> None:
        self._extract = extract
        self._texts: list[tuple[Any, str]] = []
        self._characters = 0
        self._due_at = 0.0

    def put(self, key: Any, text: str) -> None:
        if not self._texts:
            self._due_at = time.monotonic() + _BATCH_SECONDS
        self._texts.append((key, text))
        self._characters += len(text)

    def take(self, everything: bool = False) -> Iterator[tuple[Any, Record]]:
        is_full = len(self._texts) >= BATCH_TEXTS or self._characters >= _BATCH_CHARACTERS
        if self._texts and (everything or is_full or time.monotonic() >= self._due_at):
            texts, self._texts, self._characters = self._texts, [], 0
            yield from self._extract(texts)

    def close(self) -> None:
        self._texts.clear()


def is_doubtful(record: Record, below: float) -> bool:
    if record.status is not Status.OK:
        return record.status in (Status.INVALID, Status.INCOMPLETE)
    # A null has no evidence, so a text in which nothing at all was found has nothing to vouch for it.
    return min((item.confidence for item in record.evidence), default=0.0) < below


def escalate(
    texts: Iterable[tuple[K, str]], fast: Extract, large: Backlog, large_name: str, below: float
) -> Iterator[tuple[K, Record]]:
    def answered(everything: bool) -> Iterator[tuple[K, Record]]:
        for (key, first), second in large.take(everything):
            yield key, _settled(first, second, large_name)

    with closing(large):
        for (key, text), record in fast(((key, text), text) for key, text in texts):
            if is_doubtful(record, below):
                large.put((key, record), text)
            else:
                yield key, replace(record, usage={"escalated": 0})
            yield from answered(everything=False)
        yield from answered(everything=True)


def _settled(first: Record, second: Record, large_name: str) -> Record:
    """The large model's row, unless it gave none."""
    usage = Counter(second.usage or {}) + Counter(escalated=1)
    if second.status is not Status.ERROR:
        return replace(second, model=large_name, usage=dict(usage))
    error = first.error and f"{first.error} Escalation failed: {second.error}."
    return replace(first, error=error, usage={**usage, "escalations_failed": 1})
