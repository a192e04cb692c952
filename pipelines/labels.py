"""Labels: documents with their right values. docs/evaluation.md describes the forms that they may take."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from unmask.engine.settings import Settings
from unmask.pipelines.label_documents import (
    FILE_COLUMNS,
    TEXT_COLUMNS,
    file_text,
    find_file,
    texts_by_hash,
)
from unmask.pipelines.label_entries import Entry, EntryReader
from unmask.pipelines.label_tables import LabelTable, read_label_table
from unmask.pipelines.readers import ReadError
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Plan


@dataclass(frozen=True)
class Label:
    name: str  # how reports refer to the document
    plan: Plan
    record: Mapping[str, Any]  # in JSON form; a field that is not labelled has no key
    source: str | Path  # the text itself, or its file
    # The output row that was corrected, if the label names one: its `_source`, `_row`, `_id` and `_hash`.
    origin: str | None = None
    row: int | None = None
    id: Any = None
    hash: str | None = None
    spans: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by path, as in `_evidence`

    def text(self) -> str:
        """Raises ReadError if the file cannot be read, or is no longer the one that was labelled."""
        if isinstance(self.source, str):
            return self.source
        return file_text(self.source, self.hash if self.origin else None)


def read_labels(
    path: Path,
    plan: Plan | None = None,
    *,
    settings: Settings | None = None,
    text_column: str | None = None,
    missing_ok: bool = False,
    note: Callable[[str], None] = lambda _: None,
) -> Iterator[Label]:
    """`plan` is the schema for every row, in place of the rows' own. `settings` settle printed values.

    With `missing_ok`, a file that is not there is left for `Label.text` to report.
    """
    table = read_label_table(path, [text_column] if text_column else [*FILE_COLUMNS, *TEXT_COLUMNS])
    reader = EntryReader(table, plan, text_column, note)
    source_tables = cache(texts_by_hash)
    for entry in reader.entries(settings or Settings()):
        if entry.cells.get("_status") in ("error", "empty"):
            continue
        where, source = table.where(entry.row), reader.document(entry.cells, entry.fields)
        origin, row, id_, digest = map(entry.identity, ("source", "row", "id", "hash"))
        name = entry.row.place
        if source is None:
            usual = "`text`, or `file` with a path from the labels file's folder"
            raise UsageError(f"{where}: a row needs {f'`{text_column}`' if text_column else usual}")
        if isinstance(source, Path) and entry.cells.get("_row") not in (None, ""):
            name, source = f"{source.name}, row {row}", _cell_of_source(table, entry, source_tables)
        elif isinstance(source, Path):
            found = find_file(path.parent, str(source)) or (origin and find_file(path.parent, str(origin)))
            if not found and not missing_ok:
                raise UsageError(f"{where}: there is no file {path.parent / source}")
            name, source = str(source), found or path.parent / source
        spans = _spans(entry.cells.get("spans"))
        name = str(id_ or entry.cells.get("id") or name)
        yield Label(name, entry.plan, entry.record, source, origin, row, id_, digest, spans)


def _cell_of_source(table: LabelTable, entry: Entry, read: Callable[[str, str], dict[str, str]]) -> str:
    """An output's row names a row of a table, which may still have the text."""
    origin = entry.identity("source")
    if table.manifest and (column := table.manifest.settings.get("text_column")):
        with suppress(ReadError, KeyError):
            return read(origin, column)[entry.identity("hash")]
    raise UsageError(
        f"{table.where(entry.row)}: its text cannot be found in {origin}; "
        "extract with --keep-text, so that the output holds the text"
    )


def _spans(given: Any) -> dict[str, tuple[int, int]]:
    """They only tell equal values apart, so one that is malformed is passed over."""
    return {
        path: (ends[0], ends[1])
        for path, ends in (given.items() if isinstance(given, dict) else ())
        if isinstance(ends, list) and [type(end) for end in ends] == [int, int]
    }
