"""Texts and Arrow tables that are already in memory: the same rows out, in the same order."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count, islice

import pyarrow as pa

from unmask.pipelines.report import Observer, Report, Tally
from unmask.pipelines.results import Results
from unmask.pipelines.rows import Columns, Layout
from unmask.pipelines.runner import InOrder, Runner, Stream
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.table_documents import documents_of, output_type, wanted_columns
from unmask.pipelines.tables import CHUNK_ROWS, Chunk, ColumnError, arrow_chunks, arrow_columns
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Plan

_WRITE_SECONDS = 60.0


def extract_table(plan: Plan, stream: Stream, table: pa.Table, columns: Columns) -> pa.Table:
    columns.check(plan)
    wanted = wanted_columns(columns)
    try:
        indices = arrow_columns(table.schema, wanted)
    except ColumnError as error:
        raise UsageError(str(error)) from None
    copied = zip(columns.copied, indices[1:], strict=True)
    types = {name: output_type([table.field(index).type]) for name, index in copied}
    chunks = arrow_chunks(table.schema, table.to_batches(), wanted)
    return _extract(plan, stream, Layout(plan, columns, types, numbered=True), chunks)


def extract_texts(
    plan: Plan, stream: Stream, texts: Iterable[str | None], keep_text: bool = False
) -> pa.Table:
    # Taken here, on the caller's thread: a database cursor, for one, may not be used from another.
    listed = list(texts)
    for index, text in enumerate(listed):
        if not (text is None or isinstance(text, str) or (isinstance(text, float) and text != text)):
            raise UsageError(f"texts[{index}] is of type {type(text).__name__}, not a string")
    cells = (text if isinstance(text, str) else None for text in listed)  # pandas spells null as NaN

    def chunks() -> Iterator[Chunk]:
        for start in range(0, len(listed), CHUNK_ROWS):
            piece = list(islice(cells, CHUNK_ROWS))
            yield Chunk(range(start, start + len(piece)), [piece])

    return _extract(plan, stream, Layout(plan, Columns(keep_text=keep_text), numbered=True), chunks())


def _extract(plan: Plan, stream: Stream, layout: Layout, chunks: Iterable[Chunk]) -> pa.Table:
    tables = [layout.schema.empty_table()]
    positions = count()
    with closing(Scratch()) as scratch:
        runner = Runner(plan, stream, layout, Results(scratch, layout), Tally(Report(), Observer()))
        documents = (documents_of(chunk, None, layout, positions) for chunk in chunks)
        runner.run(documents, InOrder(lambda rows: tables.append(layout.table(rows))), _WRITE_SECONDS)
    return pa.concat_tables(tables[1:] or tables)
