"""Turns a written page into a labelled row: chooses fields, words them and reads their answers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from unmask.engine.training.generators.lexicon import Section
from unmask.engine.training.generators.page import Page


@dataclass(frozen=True)
class Question:
    """A field that may be asked for. With `columns` it is a list of objects, keyed `key[row].column`."""

    key: str
    names: Sequence[str]
    descriptions: Sequence[str] = ()
    weight: float = 1.0
    options: Sequence[Any] = ()
    nullable: bool = True
    many: bool = False
    columns: Sequence[Question] = ()
    rows: int = 0


@dataclass
class _Object:
    properties: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)

    def schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": self.properties}


def question(key: str, wordings: Sequence[str], **details: Any) -> Question:
    """Among the wordings, `> text` is a description and `*3` a weight; the others are names."""
    return Question(
        key,
        [entry for entry in wordings if entry[0] not in ">*"],
        [entry[2:] for entry in wordings if entry[0] == ">"],
        next((float(entry[1:]) for entry in wordings if entry[0] == "*"), 1.0),
        **details,
    )


def questions(section: Section) -> list[Question]:
    return [question(key, wordings) for key, wordings in section.items()]


class Labeller:
    def __init__(
        self,
        page: Page,
        lines: Sequence[str],
        *,
        upper: bool = False,
        noise: float = 0.0,
        absent_share: float = 0.2,
    ) -> None:
        self.absent_share = absent_share
        self.page = page
        self.text, self.places = page.render(lines, upper=upper, noise=noise)
        self.spans: dict[str, list[int]] = {}
        self.case = page.rng.choices(["snake", "camel", "title", "words", "pascal"], [60, 17, 12, 6, 5])[0]
        self.described = page.pick(0.0, 0.3, 0.6, 1.0)

    def row(self, asked: Sequence[Question], groups: Section | None = None) -> dict[str, Any]:
        """`groups` names the objects in which keys such as `seller.name` may be nested."""
        page, root = self.page, _Object()
        # Reading the text is most of a lesson's cost, so a longer one is asked more.
        chosen = self._choose(asked, page.rng.randint(4, 10) + len(self.text) // 130)
        nest = page.chance(0.3)
        for prefix, names in (groups or {}).items():
            members = [q for q in chosen if q.key.startswith(f"{prefix}.") and q.key in (groups or {})]
            if nest and len(members) > 1 and groups:
                inner = _Object()
                for member in members:
                    self._add(inner, Question(member.key, groups[member.key]))
                    chosen.remove(member)
                name = self._name(names, root)
                root.properties[name], root.record[name] = inner.schema(), inner.record
        for item in chosen:
            self._add(root, item)
        order = page.shuffled(list(root.properties))
        root = _Object({k: root.properties[k] for k in order}, {k: root.record[k] for k in order})
        return {"text": self.text, "schema": root.schema(), "record": root.record, "spans": self.spans}

    def _present(self, key: str) -> bool:
        return key in self.places or self.page.judged.get(key) is not None

    def _choose(self, asked: Sequence[Question], count: int, table: Question | None = None) -> list[Question]:
        rng = self.page.rng
        present: list[Question] = []
        absent: list[Question] = []
        for item in sorted(asked, key=lambda q: rng.expovariate(q.weight)):
            if table:
                name = f"{table.key}.{item.key}"
                found = any(self._present(f"{table.key}[{i}].{item.key}") for i in range(table.rows))
            else:
                name, found = item.key, bool(item.rows) or self._present(item.key)
            if name not in self.page.unclear:
                (present if found else absent).append(item)
        count = min(count, len(present) + 1)
        share = self.absent_share / 2 if table else self.absent_share
        absent = absent[: sum(self.page.chance(share) for _ in range(count))]
        chosen = present[: max(count - len(absent), 2)] + absent
        return chosen if table and self.page.chance(0.5) else self.page.shuffled(chosen)

    def _name(self, names: Sequence[str], parent: _Object) -> str:
        for name in self.page.shuffled(names):
            words = re.findall(r"\w+", name.lower())
            titled = [word.capitalize() for word in words]
            styled = {
                "snake": "_".join(words),
                "camel": words[0] + "".join(titled[1:]),
                "title": " ".join(titled),
                "words": " ".join(words),
                "pascal": "".join(titled),
            }[self.case]
            if styled not in parent.properties:
                return styled
        return f"{styled}2"

    def _add(self, parent: _Object, item: Question) -> None:
        name = self._name(item.names, parent)
        if item.columns:
            schema, parent.record[name] = self._table(name, item)
        else:
            schema, parent.record[name] = self._schema(item), self._answer(item, item.key)
        parent.properties[name] = self._describe(schema, item)

    def _describe(self, schema: dict[str, Any], item: Question) -> dict[str, Any]:
        if item.descriptions and self.page.chance(self.described):
            schema["description"] = self.page.pick(*item.descriptions)
        return schema

    def _schema(self, item: Question) -> dict[str, Any]:
        if item.many:
            return {"type": "array", "items": {"type": "string"}}
        if not item.options:
            return {"type": ["string", "null"]}
        kind = {bool: "boolean", int: "integer", str: "string"}[type(item.options[0])]
        schema: dict[str, Any] = {"type": [kind, "null"] if item.nullable else kind}
        if kind != "boolean":
            schema["enum"] = [*item.options, None] if item.nullable else list(item.options)
        return schema

    def _answer(self, item: Question, key: str) -> Any:
        if item.options:
            return self.page.judged.get(key)
        values = [self.text[start:end] for start, end in self.places.get(key, [])]
        return list(dict.fromkeys(values)) if item.many else next(iter(values), None)

    def _table(self, name: str, table: Question) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        columns = self._choose(table.columns, self.page.pick(2, 3, 3, 4, 4, 4, 5, 6), table)
        # The first column names the row, and people always ask for it.
        if table.columns[0] not in columns:
            columns.insert(0, table.columns[0])
        shape = _Object()
        rows: list[dict[str, Any]] = [{} for _ in range(table.rows)]
        for column in columns:
            heading = self._name(column.names, shape)
            shape.properties[heading] = self._describe(self._schema(column), column)
            for index, row in enumerate(rows):
                key = f"{table.key}[{index}].{column.key}"
                row[heading] = self._answer(column, key)
                if not column.options and key in self.places:
                    self.spans[f"{name}[{index}].{heading}"] = list(self.places[key][0])
        return {"type": "array", "items": shape.schema()}, rows
