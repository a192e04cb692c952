"""Which line of the labels file belongs to which document of the output."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unmask.pipelines.documents import content_hash, valid_unicode
from unmask.pipelines.formats import to_text
from unmask.pipelines.sources import STANDARD_INPUT
from unmask.review.fields import slots_of
from unmask.review.labels_file import VERSION, LabelsFile, Line
from unmask.review.reading import Span
from unmask.review.sources import Source
from unmask.review.stored import Results
from unmask.schemas.errors import SchemaError
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.plan import Kind, Struct

_IDENTITY = ("_source", "_row", "_id", "_hash")


class Accepted:
    """Not for several threads at once."""

    def __init__(self, results: Results, file: LabelsFile) -> None:
        self._results, self._file = results, file
        self._identities = results.table.select(
            [name for name in _IDENTITY if name in results.table.column_names]
        )
        self._same_schema: dict[str, bool] = {}
        self._lines: dict[int, list[Line]] = {}  # by document, with those for its earlier versions
        self.mask = np.zeros(len(results.table), bool)
        file.refresh()
        self._match()

    def refresh(self) -> None:
        if self._file.refresh():
            self._match()

    def label(self, index: int) -> dict[str, Any] | None:
        """The accepted record's row, unless it is for another version of the document."""
        digest = self._identities["_hash"][index].as_py()
        current = [line.row for line in self._lines.get(index, []) if _hash_of(line.row) in (None, digest)]
        return current[-1] if current else None

    def is_outdated(self, index: int) -> bool:
        return bool(self._lines.get(index)) and not self.mask[index]

    def save(self, index: int, source: Source, record: dict[str, Any], spans: dict[str, Span]) -> None:
        row = self._results.row(index)
        label = {"version": VERSION, "record": record, "schema": self._results.plan.json_schema}
        label |= self._content(source)
        label |= {name[1:]: row[name] for name in _IDENTITY} | {"spans": spans}
        with self._file.locked():
            self.refresh()
            old = self._lines.get(index, [])
            # A person may have added keys of their own.
            own = {key: value for line in old for key, value in line.row.items() if key not in label}
            label |= {key: value for key, value in own.items() if key not in ("file", "text")}
            new = self._file.replace(old, label)
        self._lines[index], self.mask[index] = [new] if new else [], True

    def withdraw(self, index: int) -> None:
        with self._file.locked():
            self.refresh()
            if old := self._lines.get(index):
                self._file.replace(old, None)
        self._lines[index], self.mask[index] = [], False

    def _content(self, source: Source) -> dict[str, str]:
        """The text itself where no path from the labels file leads to the document."""
        assert source.document is not None
        if source.file and source.file.is_local and str(source.file) == source.file.path:
            with suppress(ValueError):  # on another drive
                return {"file": os.path.relpath(source.file.path, self._file.folder).replace(os.sep, "/")}
        return {"text": source.document.text}

    def _match(self) -> None:
        lines = [line for line in self._file.lines if line.row and self._has_our_schema(line.row)]
        self._lines = defaultdict(list)
        keys = {line: list(self._keys_of(line.row)) for line in lines}
        documents = self._documents({key for own in keys.values() for key in own}) if lines else {}
        # The closest kind of match is settled first, so a looser one never takes a labelled document.
        for rank in range(3):
            taken = set(self._lines)
            for line, own in list(keys.items()):
                found = [index for key in own if key[0] == rank for index in documents.get(key, [])]
                if free := [index for index in found if index not in taken]:
                    self._lines[free[0]].append(line)
                    del keys[line]
                    taken.update(free[:1] if rank else ())
        self.mask = np.zeros_like(self.mask)
        self.mask[[index for index in self._lines if self.label(index)]] = True

    def _keys_of(self, label: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
        """Each starts with its rank, and mirrors one of `_documents`."""
        source, row, digest = label.get("source"), label.get("row"), _hash_of(label)
        source = source if isinstance(source, str) and source != STANDARD_INPUT else None
        if isinstance(label.get("file"), str) and not isinstance(label.get("text"), str):
            path = os.path.join(self._file.folder, label["file"].replace("\\", "/"))
            yield 0, os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        if source is None:
            yield 2, digest
        elif row is None:
            yield 0, source
        else:
            yield from _row_keys(source, to_text(row), label.get("id"), digest)

    def _documents(self, wanted: set[tuple[Any, ...]]) -> dict[tuple[Any, ...], list[int]]:
        table = self._identities
        words = pa.array(
            {valid_unicode(part) for key in wanted for part in key if isinstance(part, str)}, pa.string()
        )
        named = pc.or_(pc.is_in(table["_source"], words), pc.is_in(table["_hash"], words)).to_numpy()
        documents = defaultdict(list)
        for index, found in zip(np.flatnonzero(named).tolist(), table.filter(named).to_pylist(), strict=True):
            source, row, digest = found["_source"] or "", found.get("_row"), found["_hash"]
            keys = [(0, source)] if row is None else _row_keys(source, str(row), found.get("_id"), digest)
            for key in wanted.intersection([*keys, (2, digest)]):
                documents[key].append(index)
        return documents

    def _has_our_schema(self, label: Mapping[str, Any]) -> bool:
        """A label for other fields is another task's, and is left alone."""
        root = self._results.plan.root
        names = {node.name for node in root.fields}
        schema = label.get("schema")
        if not isinstance(schema, dict):
            return label["record"].keys() == names
        key = json.dumps(schema, default=str)
        if key not in self._same_schema:
            try:
                self._same_schema[key] = _shape(compile_json_schema(schema).root) == _shape(root)
            except SchemaError:
                self._same_schema[key] = False
        return self._same_schema[key]


def _shape(root: Struct) -> set[tuple[str, Kind]]:
    """Descriptions and rules may be reworded between runs."""
    return {(name, slot.kind) for name, slot in slots_of(root)}


def _row_keys(source: str, row: str, id: Any, digest: str | None) -> list[tuple[Any, ...]]:
    """A row keeps its label when it moves in its table, or the table to another folder."""
    exact = (0, source, "row", row, digest) if id is None else (0, source, "id", to_text(id), digest)
    moved = (1, os.path.basename(source), to_text(id), digest)
    return [exact, moved] if id is None else [exact, moved, (2, source, to_text(id))]


def _hash_of(label: Mapping[str, Any]) -> str | None:
    if isinstance(label.get("hash"), str):
        return label["hash"]
    return content_hash(valid_unicode(label["text"]).encode()) if isinstance(label.get("text"), str) else None
