"""The rows of a labels file or of an output, as one typed record for each document."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from unmask.engine.settings import Settings
from unmask.pipelines.columns import json_text
from unmask.pipelines.documents import valid_unicode
from unmask.pipelines.label_cells import (
    BadCell,
    Route,
    is_row_column,
    nest,
    parse_nested,
    plain_text,
    route_to,
)
from unmask.pipelines.label_documents import (
    FILE_COLUMNS,
    TEXT_COLUMNS,
    column_among,
)
from unmask.pipelines.label_tables import LabelTable, TableRow
from unmask.pipelines.label_values import ValueTyper
from unmask.schemas.errors import SchemaError, UsageError
from unmask.schemas.loading import load_plan
from unmask.schemas.plan import Plan

VERSION = 1
_MOST_MISFITS_TOLD = 10


class Entry(NamedTuple):
    """One document's row, or the first of its rows."""

    row: TableRow
    plan: Plan
    record: Mapping[str, Any]
    fields: frozenset[str]  # the columns that hold the record

    @property
    def cells(self) -> dict[str, Any]:
        return self.row.cells

    def identity(self, key: str) -> Any:
        """`source`, `row`, `id` or `hash`, as a label or an output spells it."""
        is_plain = self.fields == {"record"} or (key == "id" and key not in self.fields)
        value = self.cells.get(f"_{key}", self.cells.get(key) if is_plain else None)
        if key == "row" and isinstance(value, str):
            return int(value) if value.isdecimal() else None
        return None if value == "" else value


class EntryReader:
    def __init__(
        self, table: LabelTable, plan: Plan | None, text_column: str | None, note: Callable[[str], None]
    ) -> None:
        self._table, self._plan, self._text_column, self._note = table, plan, text_column, note
        self._plans: dict[str, Plan] = {}
        self._routes: dict[tuple[int, tuple[str, ...]], dict[str, Route]] = {}
        self._ignored: set[str] = set()

    def entries(self, settings: Settings) -> list[Entry]:
        table, misfits, entries = self._table, list[str](), []
        try:
            for rows in self._documents():
                row = rows[0]
                entries.append(self._entry(rows))
            records = [(entry.plan.root, entry.record) for entry in entries]
            typer = ValueTyper(records, settings, is_text=table.is_text, has_semicolons=table.has_semicolons)
            for index, (row, plan, record, fields) in enumerate(entries):
                found: list[str] = []
                entries[index] = Entry(row, plan, typer.record(plan.root, record, found.append), fields)
                misfits += [f"{table.where(row)}: {misfit}" for misfit in found]
        except BadCell as error:
            raise UsageError(f"{table.where(row)}: {error}") from None
        for misfit in misfits[:_MOST_MISFITS_TOLD]:
            self._note(misfit)
        if len(misfits) > _MOST_MISFITS_TOLD:
            self._note(f"{len(misfits) - _MOST_MISFITS_TOLD:,} more values do not fit their fields")
        return entries

    def _documents(self) -> list[list[TableRow]]:
        """The rows of each document: those that share a list, or the last correction of an output row."""
        documents: dict[Any, list[TableRow]] = {}
        key: Any = None
        for row in self._table.rows:
            cells = row.cells
            if self._is_nested(row):
                is_correction = cells.get("source") and cells.get("hash")
                names = ("source", "row", "id", "hash")
                documents[repr([*map(cells.get, names)]) if is_correction else row.place] = [row]
            elif any(map(is_row_column, (routes := self._routes_of(row)).values())):
                # A spreadsheet often names the document on its first line only.
                key = self.document(cells, frozenset(routes)) or key or row.place
                documents.setdefault(key, []).append(row)
            else:
                documents[row.place] = [row]
        return list(documents.values())

    def _is_nested(self, row: TableRow) -> bool:
        if isinstance(row.cells.get("record"), dict) and "_source" not in row.cells:
            return True
        return "record" in row.cells and all(node.name != "record" for node in self._plan_of(row).root.fields)

    def _entry(self, rows: list[TableRow]) -> Entry:
        row, plan = rows[0], self._plan_of(rows[0])
        names = [node.name for node in plan.root.fields]
        if not self._is_nested(row):
            routes = self._routes_of(row)
            if not routes:
                raise BadCell(
                    f"a row needs `record`, or columns for the schema's fields ({', '.join(names)})"
                )
            by_hand = self._table.is_text and "_status" not in row.cells
            return Entry(
                row, plan, nest([row.cells for row in rows], routes, typed_by_hand=by_hand), frozenset(routes)
            )
        version, record = row.cells.get("version"), _unpacked(row.cells["record"])
        if isinstance(version, int) and version > VERSION:
            raise BadCell(f"it was written by a newer unmask (version {version}); upgrade unmask")
        if not isinstance(record, dict):
            raise BadCell("`record` must be an object with the right values")
        if record and record.keys().isdisjoint(names):
            raise BadCell(f"`record` has none of the schema's fields ({', '.join(names)})")
        self._ignore([key for key in record if key not in names])
        return Entry(row, plan, record, frozenset({"record"}))

    def _plan_of(self, row: TableRow) -> Plan:
        if self._plan:
            return self._plan
        manifest = self._table.manifest
        try:
            schema = manifest.schema if manifest else _unpacked(row.cells.get("schema"))
        except BadCell:
            schema = None
        # Only an object: a string could name a Python file, and labels are data, never code to run.
        if not isinstance(schema, dict):
            where = self._table.where(row)
            raise UsageError(f"{where}: `schema` must be a JSON Schema object, unless --schema is given")
        key = json.dumps(schema, default=str)
        if key not in self._plans:
            try:
                self._plans[key] = load_plan(schema)
            except SchemaError as error:
                raise SchemaError(f"{self._table.where(row)}: {error}") from error
        return self._plans[key]

    def _routes_of(self, row: TableRow) -> dict[str, Route]:
        plan = self._plan_of(row)
        key = id(plan), tuple(row.cells)
        if key not in self._routes:
            columns = (column for column in row.cells if column != self._text_column)
            routes = {column: route for column in columns if (route := route_to(plan.root, column))}
            self._routes[key] = routes
            known = {*routes, *self._document_columns(row.cells, frozenset(routes)), "id", "schema"}
            if "_status" not in row.cells:
                self._ignore([name for name in row.cells if name not in known and not name.startswith("_")])
        return self._routes[key]

    def _ignore(self, names: list[str]) -> None:
        if fresh := [name for name in names if name not in self._ignored]:
            self._ignored.update(fresh)
            self._note(f"{self._table.path}: not in the schema, so left out: {', '.join(fresh)}")

    def _document_columns(
        self, cells: dict[str, Any], fields: frozenset[str]
    ) -> tuple[str | None, str | None]:
        """The columns of the text and of the file."""
        if self._text_column:
            return column_among(cells, [self._text_column]), None
        return column_among(cells, TEXT_COLUMNS, fields), column_among(cells, FILE_COLUMNS, fields)

    def document(self, cells: dict[str, Any], fields: frozenset[str]) -> str | Path | None:
        """The text, or the file's path as it is written."""
        text, name = (cells.get(column or "") for column in self._document_columns(cells, fields))
        name = plain_text(json_text(name)) if name is not None else ""
        if isinstance(text, str) and (text.strip() or not name):
            return valid_unicode(text) or (None if self._table.is_text else "")
        return Path(name) if name else None


def _unpacked(cell: Any) -> Any:
    return parse_nested(cell) if isinstance(cell, str) and cell.lstrip().startswith("{") else cell
