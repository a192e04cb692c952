"""Texts, frames and Arrow streams that the caller holds: the same rows out, in the same order."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import count, islice
from typing import Any

import pyarrow as pa

from unmask.pipelines.batches import in_batches
from unmask.pipelines.failures import failures_explained
from unmask.pipelines.report import Observer, Report, Tally
from unmask.pipelines.results import Results
from unmask.pipelines.rows import Columns, Layout
from unmask.pipelines.runner import Runner, Stream
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.table_documents import documents_of, output_type, wanted_columns
from unmask.pipelines.tables import CHUNK_ROWS, Chunk, ColumnError, arrow_chunks, arrow_columns, find_column
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Plan

BATCH_ROWS = 10_000


def is_table(given: object) -> bool:
    """By its class, since a frame takes the name of a column for an attribute."""
    return hasattr(type(given), "__arrow_c_stream__") or _is_a(given, "polars", "LazyFrame")


def table_batches(
    plan: Plan, stream: Stream, table: Any, columns: Columns, size: int = BATCH_ROWS
) -> Iterator[pa.Table]:
    """Checks the columns at once, and reads the rows only as the batches are taken."""
    columns.check(plan)
    wanted = wanted_columns(columns)
    try:
        reader = _reader_of(table, wanted)
        indices = arrow_columns(reader.schema, wanted)
    except ColumnError as error:
        raise UsageError(str(error)) from None
    copied = zip(columns.copied, indices[1:], strict=True)
    types = {name: output_type([reader.schema.field(index).type]) for name, index in copied}
    layout = Layout(plan, columns, types, numbered=True)
    return _batches(plan, stream, layout, arrow_chunks(reader.schema, reader, wanted), size)


def text_batches(
    plan: Plan, stream: Stream, texts: Iterable[str | None], keep_text: bool = False, size: int = BATCH_ROWS
) -> Iterator[pa.Table]:
    if isinstance(texts, str | bytes):
        raise UsageError("texts is a list of strings; for one, write texts=[text]")
    # A frame or a dict would give the names of its columns.
    is_frame = isinstance(texts, Mapping | pa.RecordBatchReader) or hasattr(type(texts), "columns")
    if is_frame or not isinstance(texts, Iterable):
        advice = "give a table as the source, with text_column"
        raise UsageError(f"texts is a list of strings, not a {type(texts).__name__}; {advice}")
    cells = map(_cell, count(), texts)

    def chunks() -> Iterator[Chunk]:
        start = 0
        while piece := list(islice(cells, min(size, CHUNK_ROWS))):
            yield Chunk(range(start, start + len(piece)), [piece])
            start += len(piece)

    return _batches(plan, stream, Layout(plan, Columns(keep_text=keep_text), numbered=True), chunks(), size)


def _cell(index: int, text: Any) -> str | None:
    if isinstance(text, pa.Scalar):
        text = text.as_py()
    if text is None or isinstance(text, str):
        return text
    if (isinstance(text, float) and text != text) or text is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    raise UsageError(f"texts[{index}] is of type {type(text).__name__}, not a string")


def _is_a(given: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(given, getattr(sys.modules[module], name, ()))


def _reader_of(table: Any, wanted: list[str]) -> pa.RecordBatchReader:
    """A frame is first cut down to the wanted columns: its others may hold what Arrow cannot."""
    try:
        if _is_a(table, "pandas", "DataFrame"):
            indices = _indices(wanted, [str(name) for name in table.columns])
            table = pa.Table.from_pandas(table.iloc[:, indices].rename(columns=str), preserve_index=False)
        elif _is_a(table, "polars", "DataFrame") or _is_a(table, "polars", "LazyFrame"):
            names = table.collect_schema().names()
            table = table.lazy().select(sys.modules["polars"].nth(_indices(wanted, names))).collect()
        elif isinstance(table, Mapping):  # a batch, as Ray Data hands it over
            names = list(table)
            table = pa.table({names[index]: table[names[index]] for index in _indices(wanted, names)})
        return pa.RecordBatchReader.from_stream(table)
    except (pa.ArrowException, TypeError) as error:
        advice = "for a column of strings, use texts=[...]"
        raise UsageError(
            f"this {type(table).__name__} cannot be read as a table ({error}); {advice}"
        ) from error


def _indices(wanted: list[str], names: list[str]) -> list[int]:
    return list(dict.fromkeys(find_column(name, names) for name in wanted))


def _batches(
    plan: Plan, stream: Stream, layout: Layout, chunks: Iterable[Chunk], size: int
) -> Iterator[pa.Table]:
    positions = count()
    with failures_explained(), closing(Scratch()) as scratch:
        runner = Runner(plan, stream, layout, Results(scratch, layout), Tally(Report(), Observer()))
        documents = (documents_of(chunk, None, layout, positions) for chunk in chunks)
        # A database cursor, for one, may not be used from another thread.
        yield from in_batches(runner, layout, documents, size, on_this_thread=True)
