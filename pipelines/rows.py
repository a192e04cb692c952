"""The output's columns, and finished documents as Arrow batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa

from unmask.pipelines.documents import Document, valid_unicode
from unmask.pipelines.readers import DocumentText
from unmask.schemas.arrow import arrow_fields
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record

# The columns that follow from a document's content alone, by name. Identical documents share one.
Result = dict[str, Any]

_EVIDENCE = pa.struct(
    [
        ("field", pa.string()),
        ("text", pa.string()),
        ("start", pa.int64()),
        ("end", pa.int64()),
        ("page", pa.int32()),
        ("confidence", pa.float64()),
        ("problem", pa.string()),
    ]
)
VERDICT = (
    pa.field("_status", pa.string()),
    pa.field("_error", pa.string()),
    pa.field("_error_code", pa.string()),
    pa.field("_evidence", pa.list_(_EVIDENCE)),
)
_EXTRACTED_AT = pa.field("_extracted_at", pa.timestamp("us", tz="UTC"))
_MODEL = pa.field("_model", pa.string())
_TEXT = pa.field("_text", pa.string())


class Row(NamedTuple):
    document: Document
    result: Result


@dataclass(frozen=True, kw_only=True)
class Columns:
    """What the user chose to read from the input and to carry into the output."""

    text: str | None = None
    id: str | None = None
    keep: tuple[str, ...] = ()
    keep_text: bool = False

    @property
    def copied(self) -> dict[str, str]:
        """The input's name for each copied column, by its name in the output."""
        return ({"_id": self.id} if self.id is not None else {}) | {name: name for name in self.keep}

    def check(self, plan: Plan) -> None:
        if self.text is None and self.copied:
            raise UsageError("--id-column and --keep copy columns of a table, so they need --text-column")
        # DuckDB and spreadsheets do not tell `Name` from `name`.
        taken = {
            name.casefold() for name in Layout(plan, Columns(keep_text=True), numbered=True).schema.names
        }
        for name in self.keep:
            if name.casefold() in taken or (name == "_id" and self.id is not None):
                raise UsageError(f"--keep {name}: the output already has such a column; rename one of them")
            taken.add(name.casefold())


class Layout:
    """The columns of one job's output."""

    def __init__(
        self, plan: Plan, columns: Columns, types: dict[str, pa.DataType] | None = None, *, numbered: bool
    ) -> None:
        self.columns = columns
        self.copied = pa.schema([(name, (types or {})[name]) for name in columns.copied])
        fields = arrow_fields(plan)
        text = [_TEXT] if columns.keep_text else []
        self.result_type = pa.struct([*fields, *VERDICT, _MODEL, *text])
        identity = [pa.field("_source", pa.string())]
        identity += [pa.field("_row", pa.int64())] if numbered else []
        identity += [self.copied.field("_id")] if columns.id is not None else []
        kept = [self.copied.field(name) for name in columns.keep]
        origin = [pa.field("_hash", pa.string()), _MODEL, _EXTRACTED_AT]
        self.schema = pa.schema([*fields, *identity, *VERDICT, *origin, *kept, *text])

    def result(self, record: Record, document: Document, model: str) -> Result:
        pages = DocumentText("", document.page_starts)
        result = dict(record.values)
        result["_status"] = record.status.value
        result["_error"] = record.error and valid_unicode(record.error)
        result["_error_code"] = record.error_code
        result["_evidence"] = [
            {
                "field": found.field,
                "text": found.text,
                "start": found.start,
                "end": found.end,
                "page": None if found.start is None else pages.page_at(found.start),
                "confidence": found.confidence,
                "problem": found.problem,
            }
            for found in record.evidence
        ]
        result["_model"] = record.model or model
        if self.columns.keep_text:
            result["_text"] = None if document.error else document.text
        return result

    def table(self, rows: Sequence[Row]) -> pa.Table:
        documents = [row.document for row in rows]
        results = pa.array([row.result for row in rows], self.result_type)
        chunks = results.chunks if isinstance(results, pa.ChunkedArray) else [results]
        found = pa.Table.from_batches(map(pa.RecordBatch.from_struct_array, chunks))
        copied = self._copied(documents)
        columns = {name: table[name] for table in (found, copied) for name in table.column_names}
        columns["_source"] = pa.array([document.source for document in documents], pa.string())
        columns["_row"] = pa.array([document.row for document in documents], pa.int64())
        columns["_hash"] = pa.array([document.hash for document in documents], pa.string())
        columns["_extracted_at"] = pa.repeat(pa.scalar(datetime.now(UTC), _EXTRACTED_AT.type), len(rows))
        return pa.Table.from_arrays([columns[name] for name in self.schema.names], schema=self.schema)

    def _copied(self, documents: list[Document]) -> pa.Table:
        batches = []
        for _, group in groupby(documents if self.copied else [], lambda document: id(document.copied)):
            run = list(group)
            if run[0].copied is None:
                nulls = [pa.nulls(len(run), type_) for type_ in self.copied.types]
                batches.append(pa.RecordBatch.from_arrays(nulls, schema=self.copied))
            else:
                batches.append(run[0].copied.take([document.index for document in run]))
        return pa.Table.from_batches(batches, self.copied)
