"""What a model finds in a document (a draft), and what is left once it is checked (a record)."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


@dataclass(frozen=True, slots=True)
class Found:
    """A model's filling of one slot. With a `problem`, the value is rejected and only kept as evidence."""

    value: Any  # str, int, Decimal (also for NUMBER), date, datetime, time, or one of the slot's options
    text: str
    start: int | None
    end: int | None
    confidence: float
    problem: str | None = None
    problem_code: str | None = None


# Shaped like the plan: a dict for a Struct, a list for an Array, Found or None for a Slot.
Draft = dict[str, Any]


class Status(StrEnum):
    ERROR = "error"
    EMPTY = "empty"
    INVALID = "invalid"
    INCOMPLETE = "incomplete"
    OK = "ok"


@dataclass(frozen=True, slots=True)
class Evidence:
    field: str  # a path such as `line_items[2].amount`
    text: str
    start: int | None
    end: int | None
    confidence: float
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """One document's result. `values` has every top-level field, and fits the plan's Arrow types."""

    values: dict[str, Any]
    status: Status
    error: str | None = None
    error_code: str | None = None
    evidence: list[Evidence] = field(default_factory=list)
    # What a Pydantic model was given, so that its instance can be built without transforming values twice.
    model_input: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    model: str | None = None  # who gave the row, if not the model that the job started with
    usage: dict[str, int] | None = field(default=None, compare=False)  # counts that a job adds up
