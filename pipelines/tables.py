"""Parquet, CSV and JSON Lines files, and Arrow tables, read a chunk of rows at a time."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from unmask.pipelines.columns import plain_array, plain_type
from unmask.pipelines.delimited import DelimitedFile, same_name
from unmask.pipelines.jsonl import content_of_line, parse_json_lines
from unmask.pipelines.lines import read_lines
from unmask.pipelines.readers import ReadError
from unmask.pipelines.sources import SourceFile

CHUNK_ROWS = 512
_CHUNK_CHARACTERS = 2_000_000
_COLUMNS_LISTED = 100
_LINES_BEFORE_DATA = 1000
_NOT_TABLES = (b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"\xff\xd8\xff", b"ARROW1")


@dataclass
class Chunk:
    """Consecutive rows. `columns` are the wanted ones, the text first, as Arrow arrays or JSON values."""

    rows: Sequence[int]
    columns: list[Any]
    problems: dict[int, str] = field(default_factory=dict)  # by index in the chunk
    total: int | None = None  # the table's rows, if this chunk shows all its types too


class ColumnError(ReadError):
    """A table lacks a column that was asked for, or it is of no use."""


class AbsentKey(ReadError):
    """After the last row of a JSON Lines file: none had a key to copy. Other files may have it."""


def read_chunks(file: SourceFile, wanted: Sequence[str]) -> Iterator[Chunk]:
    """Raises `ReadError` or `OSError`, perhaps after some chunks."""
    with file.location.open() as opened:
        start = opened.read(8)
        opened.seek(0)
        if start.startswith(b"PAR1"):
            yield from _parquet_chunks(opened, wanted)
        elif start.startswith(_NOT_TABLES):
            advice = "save it as CSV, JSON Lines or Parquet, or leave out --text-column to read it whole"
            raise ColumnError("not_a_table", f"its rows cannot be read; {advice}")
        else:
            with _on_disk(file, opened) as local:
                yield from _text_chunks(read_lines(local), wanted)


def arrow_chunks(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], wanted: Sequence[str]
) -> Iterator[Chunk]:
    indices = arrow_columns(schema, wanted)
    row = 0
    for batch in batches:
        for start in range(0, len(batch), CHUNK_ROWS):
            piece = batch.slice(start, CHUNK_ROWS)
            columns = [piece.column(index) for index in indices]
            yield Chunk(range(row, row + len(piece)), list(map(plain_array, columns)))
            row += len(piece)


def arrow_columns(schema: pa.Schema, wanted: Sequence[str]) -> list[int]:
    indices = [find_column(name, schema.names) for name in wanted]
    if pa.types.is_nested(type_ := schema.field(indices[0]).type):
        raise ColumnError("bad_column", f"the column {wanted[0]!r} holds {type_}, not text")
    return indices


def _parquet_chunks(opened: IO[bytes], wanted: Sequence[str]) -> Iterator[Chunk]:
    try:
        parquet = pq.ParquetFile(opened, buffer_size=2**20, pre_buffer=False)
        whole = parquet.schema_arrow
        indices = list(dict.fromkeys(arrow_columns(whole, wanted)))
        schema = pa.schema([whole.field(index) for index in indices])
        types = [plain_type(schema.field(index).type) for index in arrow_columns(schema, wanted)]
        yield Chunk([], [pa.nulls(0, type_) for type_ in types], total=parquet.metadata.num_rows)
        batches = parquet.iter_batches(CHUNK_ROWS, columns=schema.names, use_threads=False)
        yield from arrow_chunks(schema, (batch.select(schema.names) for batch in batches), wanted)
    except pa.ArrowException as error:
        raise ReadError("damaged", f"the file is damaged or cut short ({error})") from error


@contextmanager
def _on_disk(file: SourceFile, opened: IO[bytes]) -> Iterator[IO[bytes]]:
    """Lines are read in small pieces, each of which would be a request to an object store."""
    with ExitStack() as stack:
        if file.location.is_local:
            yield opened
        else:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(opened, copy, 16 * 2**20)
            copy.seek(0)
            yield copy


# A row's number, its wanted cells, its size and what is wrong with it.
_Cells = tuple[int, list[Any], int, str | None]


def _text_chunks(lines: Iterator[str], wanted: Sequence[str]) -> Iterator[Chunk]:
    head: list[str] = []
    start = ""
    while not start and len(head) < _LINES_BEFORE_DATA and (line := next(lines, "")):
        head.append(line)
        start = "".join(content_of_line(line).split())[:3]
    if not "".join(head).strip() and len(head) < _LINES_BEFORE_DATA:
        return
    is_json = start.startswith(("{", "[{")) or start in ("[", "[]")
    rows = (_json_rows if is_json else _delimited_rows)(chain(head, lines), wanted)
    pending: list[_Cells] = []
    size = 0
    try:
        for cells in rows:
            pending.append(cells)
            size += cells[2]
            if len(pending) == CHUNK_ROWS or size > _CHUNK_CHARACTERS:
                yield _chunk(pending)
                pending, size = [], 0
    except ReadError as error:
        if pending and not isinstance(error, ColumnError):
            yield _chunk(pending)
        raise
    if pending:
        yield _chunk(pending)


def _chunk(rows: list[_Cells]) -> Chunk:
    numbers, cells, _, problems = zip(*rows, strict=True)
    columns = [list(column) for column in zip(*cells, strict=True)]
    return Chunk(numbers, columns, {index: problem for index, problem in enumerate(problems) if problem})


def _delimited_rows(lines: Iterable[str], wanted: Sequence[str]) -> Iterator[_Cells]:
    table = DelimitedFile(lines, wanted[0])
    indices = [find_column(name, table.columns) for name in wanted]
    for row, (line, values, problem) in enumerate(table):
        if not values and not problem:
            continue
        if not problem and indices[0] >= len(values):
            problem = f"it has {len(values)} of the header's {len(table.columns)} cells, and no {wanted[0]!r}"
        cells = [values[index] or None if index < len(values) else None for index in indices]
        if problem:
            # Past the first cell, there is no telling which column a cell of a broken row is in.
            cells = [cell if index == 0 else None for index, cell in zip(indices, cells, strict=True)]
        yield row, cells, sum(map(len, values)), problem and f"line {line}: {problem}"


def _json_rows(lines: Iterable[str], wanted: Sequence[str]) -> Iterator[_Cells]:
    unseen = set(wanted)
    keys: dict[str, None] = {}
    for row, (line, value, problem) in enumerate(parse_json_lines(lines)):
        cells = []
        for name in wanted:
            key = name if name in value else next((key for key in value if same_name(key, name)), None)
            cells.append(None if key is None else value[key])
            if key is not None:
                unseen.discard(name)
        if unseen and len(keys) <= _COLUMNS_LISTED:
            keys |= dict.fromkeys(value)
        if isinstance(cells[0], dict | list):
            problem = f"{wanted[0]!r} holds an object or an array, not text"
        size = sum(len(cell) for cell in cells if isinstance(cell, str))
        yield row, cells, size, problem and f"line {line}: {problem}"
    if unseen and keys:
        error = _missing(min(unseen, key=wanted.index), list(keys))
        raise error if wanted[0] in unseen else AbsentKey(error.code, str(error))


def find_column(name: str, columns: Sequence[str]) -> int:
    matches = [index for index, column in enumerate(columns) if column == name]
    matches = matches or [index for index, column in enumerate(columns) if same_name(column, name)]
    if not matches:
        raise _missing(name, columns)
    if len(matches) > 1:
        raise ColumnError("bad_column", f"{len(matches)} columns are called {name!r}; rename all but one")
    return matches[0]


def _missing(name: str, columns: Sequence[str]) -> ColumnError:
    listed = ", ".join(repr(column[:60]) for column in columns[:_COLUMNS_LISTED])
    more = ", ..." if len(columns) > _COLUMNS_LISTED else ""
    return ColumnError("missing_column", f"there is no column {name!r}; the columns are {listed}{more}")
