"""Labels: JSON Lines with `record`, `text` or `file`, and `schema`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unmask.pipelines.jsonl import read_json_lines
from unmask.pipelines.readers import MAX_FILE_BYTES, ReadError, read_document
from unmask.schemas.errors import SchemaError, UsageError
from unmask.schemas.loading import load_plan
from unmask.schemas.plan import Plan


@dataclass(frozen=True)
class Label:
    name: str  # how reports refer to the document
    plan: Plan
    record: Mapping[str, Any]
    source: str | Path  # the text itself, or its file
    # The output row that was corrected, if the label names one: its `_source`, `_row`, `_id` and `_hash`.
    origin: str | None = None
    row: int | None = None
    id: Any = None
    hash: str | None = None
    spans: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by path, as in `_evidence`

    def text(self) -> str:
        """Raises ReadError if the file cannot be read."""
        if isinstance(self.source, str):
            return self.source
        try:
            with self.source.open("rb") as file:
                return read_document(file.read(MAX_FILE_BYTES + 1), self.source.name).text
        except OSError as error:
            raise ReadError("unreadable", f"{self.source}: {error.strerror}") from error


def read_labels(path: Path, plan: Plan | None = None) -> Iterator[Label]:
    """`plan` is the schema for every row, in place of the rows' own."""
    plans: dict[str, Plan] = {}
    for number, row in read_json_lines(path):
        where = f"{path}, line {number}"
        record = row.get("record")
        if not isinstance(record, dict):
            raise UsageError(f"{where}: `record` must be an object with the right values")
        own = plan or _own_plan(row.get("schema"), where, plans)
        names = [node.name for node in own.root.fields]
        if record and record.keys().isdisjoint(names):
            raise UsageError(f"{where}: `record` has none of the schema's fields ({', '.join(names)})")
        name = str(row.get("id") or row.get("file") or f"line {number}")
        spans = {key: (ends[0], ends[1]) for key, ends in (row.get("spans") or {}).items()}
        identity = (row.get(key) for key in ("source", "row", "id", "hash"))
        yield Label(name, own, record, _source(row, path.parent, where), *identity, spans=spans)


def _own_plan(schema: Any, where: str, plans: dict[str, Plan]) -> Plan:
    # Only an object: a string could name a Python file, and labels are data, never code to run.
    if not isinstance(schema, dict):
        raise UsageError(f"{where}: `schema` must be a JSON Schema object, unless --schema is given")
    key = json.dumps(schema)
    if key not in plans:
        try:
            plans[key] = load_plan(schema)
        except SchemaError as error:
            raise SchemaError(f"{where}: {error}") from error
    return plans[key]


def _source(row: Mapping[str, Any], folder: Path, where: str) -> str | Path:
    if isinstance(text := row.get("text"), str):
        return text
    if not isinstance(name := row.get("file"), str):
        raise UsageError(f"{where}: a row needs `text`, or `file` with a path from the labels file's folder")
    for spelling in (name, name.replace("\\", "/")):
        if (folder / spelling).is_file():
            return folder / spelling
    raise UsageError(f"{where}: there is no file {folder / name}")
