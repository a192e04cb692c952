"""What reading a printed value gives, and the index that finds the values under a span."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar


class Reading(NamedTuple):
    """A typed value and where it is printed. With a `problem` it is ambiguous or partial, and None."""

    value: Any
    start: int
    end: int
    problem: str | None = None
    problem_code: str | None = None


class Placed(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


T = TypeVar("T", bound=Placed)


class Index(Generic[T]):
    """Things printed in one text, in order. Of two that overlap, the one that starts first is kept."""

    def __init__(self, found: Iterable[T]) -> None:
        self.items: list[T] = []
        for item in sorted(found, key=lambda item: (item.start, -item.end)):
            if not self.items or item.start >= self.items[-1].end:
                self.items.append(item)
        self._starts = [item.start for item in self.items]
        self._ends = [item.end for item in self.items]

    def touching(self, start: int, end: int) -> list[T]:
        return self.items[bisect_right(self._ends, start) : bisect_left(self._starts, end)]
