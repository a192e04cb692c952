"""What reading a printed value gives."""

from __future__ import annotations

from typing import Any, NamedTuple


class Reading(NamedTuple):
    """A typed value and where it is printed. With a `problem` it is ambiguous or partial, and None."""

    value: Any
    start: int
    end: int
    problem: str | None = None
    problem_code: str | None = None
