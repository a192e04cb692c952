"""The plan: the one form that every kind of schema compiles to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Kind(StrEnum):
    """How a slot is filled. CHOICE is judged, CONST is given, the others are copied from the text."""

    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    DECIMAL = "decimal"
    DATE = "date"
    DATETIME = "date-time"
    TIME = "time"
    CURRENCY = "currency"
    CHOICE = "choice"
    CONST = "const"


@dataclass(frozen=True, kw_only=True)
class Field:
    name: str
    description: str = ""
    nullable: bool = False
    required: bool = True
    # JSON Schema keywords that a value must obey, such as `pattern`, `maximum` or `minItems`.
    rules: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Slot(Field):
    """One value."""

    kind: Kind
    # For CHOICE and CONST, without null. A boolean is (True, False); a small range is its integers.
    options: tuple[Any, ...] = ()
    # For DECIMAL: the places that its column keeps, and whether its JSON form is a string.
    scale: int = 9
    quoted: bool = False


@dataclass(frozen=True, kw_only=True)
class Struct(Field):
    """An object."""

    fields: tuple[Node, ...]


@dataclass(frozen=True, kw_only=True)
class Array(Field):
    """A list of values or of objects. The item has the list's name."""

    item: Slot | Struct


Node = Slot | Struct | Array


@dataclass(frozen=True, kw_only=True)
class Plan:
    root: Struct
    # The schema as plain JSON Schema: what outputs record, and what `ok` rows validate against.
    json_schema: Mapping[str, Any]
    # The user's Pydantic class, if the schema came from one.
    model: Callable[..., Any] | None = None
    # Advice on fields that copying from the text cannot fill.
    warnings: tuple[str, ...] = ()
    # `/path/models.py:Invoice`, if the class came from a file that another process cannot import by name.
    model_source: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "model": None} if self.model_source else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.model_source:
            from unmask.schemas.importing import import_class

            vars(self)["model"] = import_class(self.model_source)[0]
