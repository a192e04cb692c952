"""Scores a finished output against labels, without running a model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from unmask.engine.settings import Settings
from unmask.evaluation import Evaluation
from unmask.pipelines.documents import content_hash
from unmask.pipelines.label_cells import BadCell, parse_nested
from unmask.pipelines.label_documents import FILE_COLUMNS, TEXT_COLUMNS, file_bytes, find_file
from unmask.pipelines.label_entries import Entry, EntryReader
from unmask.pipelines.label_tables import read_label_table
from unmask.pipelines.labels import Label
from unmask.pipelines.readers import ReadError
from unmask.schemas.errors import UsageError
from unmask.schemas.loading import load_plan
from unmask.schemas.plan import Plan
from unmask.schemas.record import Evidence, Record, Status
from unmask.schemas.validation import blank

Key = tuple[str, Any]


class Predictions:
    def __init__(self, path: Path) -> None:
        self._table = read_label_table(path, ["_source", *FILE_COLUMNS, *TEXT_COLUMNS])

    @property
    def plan(self) -> Plan | None:
        """The schema that the output was made with, if it says."""
        return load_plan(self._table.manifest.schema) if self._table.manifest else None

    def evaluate(self, labels: Sequence[Label], settings: Settings) -> Evaluation:
        """A label without a row counts as a document in which nothing was found."""
        path = self._table.path
        reader = EntryReader(self._table, self.plan or labels[0].plan, None, lambda _: None)
        rows: dict[Key, list[Entry]] = defaultdict(list)
        for entry in reader.entries(settings):
            for key in self._keys(entry, reader):
                rows[key].append(entry)
        evaluation, models = Evaluation(), set()
        for label in labels:
            if (found := _row_of(label, rows)) is None:
                evaluation.add(label, blank(label.plan, Status.ERROR, f"{path} has no row for it"))
            else:
                evaluation.add(label, _record(found))
                models.add(str(found.cells.get("_model") or path.name))
        if not models:
            raise UsageError(f"{path} has a row for none of the labelled documents; is it their output?")
        evaluation.model = ", ".join(sorted(models))
        return evaluation

    def _keys(self, entry: Entry, reader: EntryReader) -> Iterator[Key]:
        document = reader.document(entry.cells, entry.fields)
        if digest := entry.identity("hash") or (
            isinstance(document, str) and content_hash(document.encode())
        ):
            yield "hash", digest
        if entry.identity("row") is None:
            name = entry.identity("source") or (document if isinstance(document, Path) else None)
            if name:
                folder = self._table.path.parent
                yield "file", (find_file(folder, str(name)) or folder / str(name)).resolve()
        if (id_ := entry.identity("id")) is not None:
            yield "id", str(id_)


def _row_of(label: Label, rows: dict[Key, list[Entry]]) -> Entry | None:
    """By content first, so that files may move. A name only counts where no content contradicts it."""
    digest, named = label.hash if label.origin else None, list[Entry]()
    if isinstance(label.source, Path):
        named += rows.get(("file", label.source.resolve()), [])
        with suppress(ReadError):
            digest = digest or content_hash(file_bytes(label.source))
    else:
        digest = digest or content_hash(label.source.encode())
    named += rows.get(("id", str(label.id)), []) if label.id is not None else []
    if same := rows.get(("hash", digest)):
        return next((entry for entry in named if entry in same), same[-1])
    # A label's text is seldom its table cell byte for byte, but a file that differs is another version.
    if digest and isinstance(label.source, Path):
        named = [entry for entry in named if entry.identity("hash") is None]
    return named[0] if len(named) == 1 else None


def _record(entry: Entry) -> Record:
    cells = entry.cells
    status = Status.ERROR if cells.get("_status") == "error" else Status.OK
    return Record(dict(entry.record), status, cells.get("_error"), evidence=_evidence(cells.get("_evidence")))


def _evidence(cell: Any) -> list[Evidence]:
    """Another program's output has none, and a spreadsheet may have cut the cell short."""
    try:
        return [
            Evidence(
                item["field"],
                item["text"],
                item["start"],
                item["end"],
                float(item["confidence"]),
                item["problem"],
            )
            for item in (parse_nested(cell) if isinstance(cell, str) else cell)
        ]
    except (BadCell, KeyError, TypeError, ValueError):
        return []
