"""A schema and a model, kept ready for texts that are already in memory."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack, overload

import pyarrow as pa

from unmask.arguments import Schema, columns_of, plan_of, settings_of
from unmask.engine.settings import ModelOptions, Settings
from unmask.pipelines import extraction
from unmask.pipelines.documents import Document, content_hash, valid_unicode
from unmask.pipelines.frames import is_table, table_batches, text_batches
from unmask.pipelines.rows import VERDICT, Columns, Layout, Row
from unmask.schemas.arrow import arrow_fields
from unmask.schemas.errors import UnmaskError, UsageError
from unmask.schemas.plan import Plan
from unmask.schemas.record import Status
from unmask.schemas.validation import instance

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")


class ExtractionError(UnmaskError):
    """A text did not give an `ok` record. `row` has what was found, with `_status` and `_evidence`."""

    def __init__(self, row: dict[str, Any]) -> None:
        super().__init__(row)
        self.row = row

    def __str__(self) -> str:
        return f"{self.row['_status']}: {self.row['_error'] or 'there is no text'}"


class Extractor(Generic[T]):
    """Loads the model at the first text, and keeps it. It can be pickled, and shared by threads."""

    @overload
    def __init__(self: Extractor[T], schema: type[T], **options: Unpack[ModelOptions]) -> None: ...
    @overload
    def __init__(
        self: Extractor[dict[str, Any]], schema: Schema | Plan, **options: Unpack[ModelOptions]
    ) -> None: ...
    def __init__(self, schema: Schema | Plan, **options: Unpack[ModelOptions]) -> None:
        self.__setstate__((plan_of(schema), settings_of(options)))

    def __getstate__(self) -> tuple[Plan, Settings]:
        return self._plan, self._settings

    def __setstate__(self, state: tuple[Plan, Settings]) -> None:
        self._plan, self._settings = state
        self._stream = extraction.RecordStream(*state)
        self._lock = threading.Lock()

    def one(self, text: str) -> T:
        """An instance of the Pydantic class, or else a dict. Raises `ExtractionError` unless `ok`."""
        if not isinstance(text, str):
            raise UsageError(f"one() takes a string, not {type(text).__name__}")
        text = valid_unicode(text)
        with self._lock:
            [(_, record)] = self._stream([(0, text)])
        if record.status is Status.OK:
            return instance(self._plan, record)
        layout = Layout(self._plan, Columns(), numbered=False)
        document = Document(None, hash=content_hash(text.encode()))
        row = Row(document, layout.result(record, document, self._stream.model_name))
        raise ExtractionError(layout.table([row]).to_pylist()[0])

    def __call__(
        self,
        table: Any,
        text_column: str = "text",
        *,
        id_column: str | None = None,
        keep: str | Sequence[str] = (),
        keep_text: bool = False,
    ) -> pa.Table:
        """One row out for each row in, in the same order. `table` is a frame, Arrow data or a dict."""
        if not is_table(table) and not isinstance(table, Mapping):
            raise UsageError("an Extractor is called with a table; for one text, use .one(text)")
        columns = columns_of(text_column, id_column, keep, keep_text)
        with self._lock:
            return pa.concat_tables(table_batches(self._plan, self._stream, table, columns))

    def _texts(self, texts: Iterable[str | None]) -> pa.Table:
        with self._lock:
            return pa.concat_tables(text_batches(self._plan, self._stream, texts))


def expr(column: str | pl.Expr, schema: Schema, **options: Unpack[ModelOptions]) -> pl.Expr:
    """A polars expression: a struct of the schema's fields, `_status`, `_error`, `_error_code`, `_evidence`.

    The column is called `extracted`, so that `with_columns` does not put it in the text's place.
    """
    import polars as pl

    plan = plan_of(schema)
    extractor = Extractor(plan, **options)
    fields = pa.schema([*arrow_fields(plan), *VERDICT])

    def extract_series(texts: pl.Series) -> pl.Series:
        return pl.DataFrame(extractor._texts(texts.cast(pl.String)).select(fields.names)).to_struct()

    struct = pl.Struct(pl.DataFrame(fields.empty_table()).schema)
    texts = pl.col(column) if isinstance(column, str) else column
    return texts.map_batches(extract_series, return_dtype=struct, is_elementwise=True).alias("extracted")
