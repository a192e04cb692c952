"""Each row of a table is a document."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa

from unmask.pipelines.columns import (
    as_texts,
    common_json_type,
    common_type,
    fit,
    json_text,
    marks_of,
    type_of_json,
)
from unmask.pipelines.documents import Document, content_hash, unreadable
from unmask.pipelines.ledger import Ledger
from unmask.pipelines.readers import ReadError
from unmask.pipelines.rows import Columns, Layout
from unmask.pipelines.sources import SourceFile
from unmask.pipelines.tables import AbsentKey, Chunk, ColumnError, read_chunks
from unmask.schemas.errors import UsageError


@dataclass
class Survey:
    """What one pass over the tables shows, before any work."""

    types: dict[str, pa.DataType] = field(default_factory=dict)  # of the copied columns
    rows: dict[str, int] = field(default_factory=dict)  # by source
    refused: dict[str, ReadError] = field(default_factory=dict)  # tables that lack a column


def wanted_columns(columns: Columns) -> list[str]:
    assert columns.text is not None
    return [columns.text, *columns.copied.values()]


@dataclass
class Inspection:
    """One table's part of a survey."""

    source: str
    types: dict[str, set[pa.DataType]]
    json_types: dict[str, set[pa.DataType]]
    rows: int = 0
    usable: bool = False
    complaint: ReadError | None = None
    refused: bool = False


def inspect(file: SourceFile, columns: Columns) -> Inspection:
    found = Inspection(file.source, defaultdict(set), defaultdict(set))
    try:
        for chunk in () if file.problem else read_chunks(file, wanted_columns(columns)):
            found.rows += len(chunk.rows)
            for name, values in zip(columns.copied, chunk.columns[1:], strict=True):
                if isinstance(values, pa.Array):
                    found.types[name].add(values.type)
                else:
                    found.json_types[name].update(map(type_of_json, values))
            if chunk.total is not None:
                found.rows = chunk.total
                break
        found.usable = found.rows > 0
    except ColumnError as error:
        found.complaint, found.refused, found.rows = error.about(file.source), True, 1
    except AbsentKey as error:
        found.complaint = error.about(file.source)
    except (ReadError, OSError):
        found.rows += 1  # the row that will say so
    return found


def survey(tables: Iterable[Inspection], columns: Columns) -> Survey:
    """A column that no table has is a wrong call; one table without it only costs that table."""
    found = Survey()
    types: dict[str, set[pa.DataType]] = {name: set() for name in columns.copied}
    json_types: dict[str, set[pa.DataType]] = {name: set() for name in columns.copied}
    usable = False
    complaints = []
    for table in tables:
        found.rows[table.source] = table.rows
        usable = usable or table.usable
        for name in columns.copied:
            types[name] |= table.types[name]
            json_types[name] |= table.json_types[name]
        if table.complaint is not None:
            complaints.append(table.complaint)
            if table.refused:
                found.refused[table.source] = table.complaint
    if complaints and not usable:
        raise UsageError(str(min(complaints, key=lambda error: error.code != "missing_column")))
    for name in columns.copied:
        found.types[name] = output_type([*types[name], common_json_type(json_types[name])])
    return found


def output_type(types: Iterable[pa.DataType]) -> pa.DataType:
    type_ = common_type(types)
    return pa.string() if type_ == pa.null() else type_


class Piece(NamedTuple):
    """Consecutive rows of a table."""

    source: str
    documents: list[Document]
    completes: bool = False  # the table has been read to its end

    def needing_work(self, ledger: Ledger) -> list[Document]:
        if self.completes:
            ledger.finish_table(self.source)
        return list(filter(ledger.needs_work, self.documents))


def table_documents(
    files: Iterable[SourceFile], surveyed: Survey, layout: Layout, ledger: Ledger
) -> Generator[list[Document], None, None]:
    """The rows that need work, a chunk at a time."""
    positions = count()
    for file in files:
        for piece in pieces_of(file, surveyed.refused.get(file.source), layout, positions):
            yield piece.needing_work(ledger)


def pieces_of(
    file: SourceFile, refusal: ReadError | None, layout: Layout, positions: Iterator[int]
) -> Iterator[Piece]:
    """A table that cannot be read to its end has one more document, which says why."""
    error = refusal or file.error
    if error is None:
        try:
            for chunk in read_chunks(file, wanted_columns(layout.columns)):
                yield Piece(file.source, documents_of(chunk, file.source, layout, positions))
        except AbsentKey:
            pass
        except ReadError as failure:
            error = failure.about(file.source)
        except OSError as failure:
            error = unreadable(file.source, failure)
    if error is None:
        yield Piece(file.source, [], completes=True)
    else:
        whole = Document(file.source, next(positions), hash=content_hash(f"{file.size} {error!r}".encode()))
        whole.fail(error)
        yield Piece(file.source, [whole])


def documents_of(
    chunk: Chunk, source: str | None, layout: Layout, positions: Iterator[int]
) -> list[Document]:
    problems = dict(chunk.problems)
    texts, unfit = _texts(chunk.columns[0])
    problems |= dict.fromkeys(unfit, "its text is not valid UTF-8")
    arrays = []
    for column, values in zip(layout.copied, chunk.columns[1:], strict=True):
        array, unfit = fit(values, column.type)
        arrays.append(array)
        name = layout.columns.copied[column.name]
        advice = f"the output holds {name!r} as {column.type}, and this value does not fit; use --overwrite"
        problems = dict.fromkeys(unfit, advice) | problems
    copied = pa.RecordBatch.from_arrays(arrays, schema=layout.copied) if arrays else None
    ids = as_texts(arrays[0]) if layout.columns.id is not None else [None] * len(texts)
    marks = marks_of(chunk.rows, arrays)
    documents = []
    for index, (row, text) in enumerate(zip(chunk.rows, texts, strict=True)):
        document = Document(source, next(positions), row, copied, index, ids[index], marks[index])
        if index in problems:
            document.hash = content_hash(f"{problems[index]!a} {text}".encode())
            document.error = ReadError("bad_row", problems[index]).about(source or f"row {row}")
        else:
            document.hash, document.text = content_hash(text.encode()), text
        documents.append(document)
    return documents


def _texts(values: Any) -> tuple[list[str], list[int]]:
    if not isinstance(values, pa.Array):
        return ["" if value is None else json_text(value) for value in values], []
    array, unfit = fit(values, pa.string())
    return [text or "" for text in array.to_pylist()], unfit
