"""A plan, flattened into the holes that a model fills."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from unmask.schemas.plan import Array, Kind, Node, Slot, Struct

Path = tuple[str, ...]

_WORD_JOINT = re.compile(r"[_\s]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True, eq=False)
class Hole:
    path: Path  # from the record, or from the row
    slot: Slot
    name: str
    description: str
    many: bool = False  # a list of values
    column: bool = False  # a copied cell: found for all rows at once, then linked to its row
    expected: bool = False  # the schema allows neither it nor an object around it to be missing

    @property
    def judged(self) -> bool:
        return self.slot.kind is Kind.CHOICE

    @property
    def is_list(self) -> bool:
        """Whether it is asked for all its values at once."""
        return self.many or self.column

    @property
    def answers(self) -> tuple[Any, ...]:
        """A judged hole's options, with None if it may go unanswered."""
        optional = not self.many and (self.slot.nullable or not self.slot.required)
        return (*self.slot.options, None) if optional else self.slot.options


@dataclass(frozen=True, eq=False)
class Form:
    """The holes of the record, or of each row of one list of objects, and the lists of objects inside."""

    path: Path  # from the enclosing form
    holes: tuple[Hole, ...]
    tables: tuple[Form, ...]

    def all_tables(self) -> Iterator[Form]:
        for table in self.tables:
            yield table
            yield from table.all_tables()

    @property
    def columns(self) -> list[Hole]:
        return [hole for hole in self.holes if hole.column]


def compile_form(root: Struct) -> Form:
    return _form(root, (), None)


def value_at(record: Any, path: Path) -> Any:
    for name in path:
        record = record.get(name) if isinstance(record, Mapping) else None
    return record


def in_words(name: str) -> str:
    """`totalIncGst`, `total_inc_gst` and `Total Inc GST` all read the same."""
    return " ".join(_WORD_JOINT.sub(" ", name).split()).lower() or name


def _form(struct: Struct, path: Path, table: Array | None) -> Form:
    holes: list[Hole] = []
    tables: list[Form] = []

    def visit(node: Node, path: Path, about: str, expected: bool) -> None:
        expected = expected and node.required and not node.nullable
        item = node.item if isinstance(node, Array) else node
        description = node.description or item.description
        if isinstance(node, Array) and isinstance(item, Struct):
            tables.append(_form(item, path, node))
        elif isinstance(item, Struct):
            for child in item.fields:
                visit(child, (*path, child.name), description, expected)
        elif item.kind is not Kind.CONST:
            name = " ".join(in_words(part) for part in path)
            if table is not None:
                name = f"{in_words(table.name)}, {name}"
            is_column = table is not None and item.kind is not Kind.CHOICE
            many = isinstance(node, Array)
            holes.append(Hole(path, item, name, description or about, many, is_column, expected and not many))

    for node in struct.fields:
        visit(node, (node.name,), table.description if table is not None and not holes else "", True)
    return Form(path, tuple(holes), tuple(tables))
