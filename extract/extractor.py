"""A schema and a model, kept ready for texts that are already in memory."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

import pyarrow as pa

from unmask.engine.settings import Settings
from unmask.pipelines import extraction
from unmask.pipelines.documents import Document, content_hash, valid_unicode
from unmask.pipelines.frames import extract_table, extract_texts
from unmask.pipelines.rows import VERDICT, Columns, Layout, Row
from unmask.schemas.arrow import arrow_fields
from unmask.schemas.errors import SchemaWarning, UnmaskError, UsageError
from unmask.schemas.loading import load_plan
from unmask.schemas.plan import Plan
from unmask.schemas.record import Status
from unmask.schemas.validation import instance

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
PathLike = str | os.PathLike[str]
Schema = type | Mapping[str, Any] | PathLike


class ExtractionError(UnmaskError):
    """A text did not give an `ok` record. `row` has what was found, with `_status` and `_evidence`."""

    def __init__(self, row: dict[str, Any]) -> None:
        super().__init__(row)
        self.row = row

    def __str__(self) -> str:
        return f"{self.row['_status']}: {self.row['_error'] or 'there is no text'}"


def plan_of(schema: Schema | Plan) -> Plan:
    """For a public function to call, so that a warning points at the user's line."""
    if isinstance(schema, Plan):
        return schema
    plan = load_plan(schema)
    for warning in plan.warnings:
        warnings.warn(warning, SchemaWarning, stacklevel=3)
    return plan


def settings_of(
    model: PathLike | None, effort: str, device: str, locale: str | None, timezone: str | None
) -> Settings:
    folder = None if model is None else os.fspath(model)
    return Settings(model=folder, effort=effort, device=device, locale=locale, timezone=timezone)


def columns_of(text: str | None, id: str | None, keep: str | Sequence[str], keep_text: bool) -> Columns:
    return Columns(
        text=text, id=id, keep=(keep,) if isinstance(keep, str) else tuple(keep), keep_text=keep_text
    )


class Extractor(Generic[T]):
    """Loads the model at the first text, and keeps it. It can be pickled, and shared by threads."""

    @overload
    def __init__(self: Extractor[T], schema: type[T], **settings: Any) -> None: ...
    @overload
    def __init__(self: Extractor[dict[str, Any]], schema: Schema | Plan, **settings: Any) -> None: ...
    def __init__(  # type: ignore[misc]
        self,
        schema: Schema | Plan,
        *,
        model: PathLike | None = None,
        effort: str = "medium",
        device: str = "auto",
        locale: str | None = None,
        timezone: str | None = None,
    ) -> None:
        self.__setstate__((plan_of(schema), settings_of(model, effort, device, locale, timezone)))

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
        """One row out for each row in, in the same order. `table` is anything that `pyarrow.table` takes."""
        if isinstance(table, str | list):
            raise UsageError("an Extractor is called with a table; for one text, use .one(text)")
        columns = columns_of(text_column, id_column, keep, keep_text)
        with self._lock:
            return extract_table(self._plan, self._stream, pa.table(table), columns)

    def _texts(self, texts: Iterable[str | None]) -> pa.Table:
        with self._lock:
            return extract_texts(self._plan, self._stream, texts)


def expr(
    column: str | pl.Expr,
    schema: Schema,
    *,
    model: PathLike | None = None,
    effort: str = "medium",
    device: str = "auto",
    locale: str | None = None,
    timezone: str | None = None,
) -> pl.Expr:
    """A polars expression: a struct of the schema's fields, `_status`, `_error`, `_error_code`, `_evidence`.

    The column is called `extracted`, so that `with_columns` does not put it in the text's place.
    """
    import polars as pl

    plan = plan_of(schema)
    extractor = Extractor(plan, model=model, effort=effort, device=device, locale=locale, timezone=timezone)
    fields = pa.schema([*arrow_fields(plan), *VERDICT])

    def extract_series(texts: pl.Series) -> pl.Series:
        return pl.DataFrame(extractor._texts(texts.cast(pl.String)).select(fields.names)).to_struct()

    struct = pl.Struct(pl.DataFrame(fields.empty_table()).schema)
    texts = pl.col(column) if isinstance(column, str) else column
    return texts.map_batches(extract_series, return_dtype=struct, is_elementwise=True).alias("extracted")
