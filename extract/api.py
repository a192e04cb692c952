"""Whole jobs from Python."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, Unpack

import pyarrow as pa

from unmask.arguments import PathLike, Paths, Schema, columns_of, paths_of, plan_of, settings_of, warn
from unmask.engine.settings import ModelOptions
from unmask.pipelines import extraction
from unmask.pipelines.cluster import job_on
from unmask.pipelines.frames import BATCH_ROWS, is_table, table_batches, text_batches
from unmask.pipelines.job import Job
from unmask.pipelines.report import Observer, Report
from unmask.pipelines.rows import Columns
from unmask.pipelines.workers import DEFAULT_READ_TIMEOUT
from unmask.schemas.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


class ArrowStream(Protocol):
    """A polars or pandas frame; an Arrow table, batch or reader; a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def extract(
    source: Paths | ArrowStream | pl.LazyFrame | None = None,
    schema: Schema | None = None,
    *,
    texts: Iterable[str | None] | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    keep: str | Sequence[str] = (),
    keep_text: bool = False,
    labels: Paths = (),
    workers: int | None = None,
    read_timeout: float = DEFAULT_READ_TIMEOUT,
    **options: Unpack[ModelOptions],
) -> pl.DataFrame:
    """One row for each document, in input order. A string is always a path; give text as `texts`."""
    import polars as pl

    columns = columns_of(text_column, id_column, keep, keep_text)
    job = Job(**_common(schema, columns, labels, options), workers=workers, read_timeout=read_timeout)
    return pl.DataFrame(pa.concat_tables(_batches(job, source, texts, BATCH_ROWS))).rechunk()


def extract_batches(
    source: Paths | ArrowStream | pl.LazyFrame | None = None,
    schema: Schema | None = None,
    *,
    texts: Iterable[str | None] | None = None,
    batch_size: int = 1000,
    text_column: str | None = None,
    id_column: str | None = None,
    keep: str | Sequence[str] = (),
    keep_text: bool = False,
    labels: Paths = (),
    workers: int | None = None,
    read_timeout: float = DEFAULT_READ_TIMEOUT,
    **options: Unpack[ModelOptions],
) -> Iterator[pl.DataFrame]:
    """The rows of `extract`, `batch_size` at a time. The input is read only as the batches are taken."""
    import polars as pl

    if not isinstance(batch_size, int) or batch_size < 1:
        raise UsageError(f"batch_size must be a whole number above 0, not {batch_size!r}")
    columns = columns_of(text_column, id_column, keep, keep_text)
    job = Job(**_common(schema, columns, labels, options), workers=workers, read_timeout=read_timeout)
    return (pl.DataFrame(table) for table in _batches(job, source, texts, batch_size) if len(table))


def run(
    source: Paths,
    schema: Schema,
    output: PathLike,
    *,
    text_column: str | None = None,
    id_column: str | None = None,
    keep: str | Sequence[str] = (),
    keep_text: bool = False,
    labels: Paths = (),
    overwrite: bool = False,
    retry_errors: bool = False,
    prune: bool = False,
    keep_replaced: bool = False,
    max_errors: int = 0,
    workers: int | None = None,
    read_timeout: float = DEFAULT_READ_TIMEOUT,
    ray: bool | str | None = None,
    **options: Unpack[ModelOptions],
) -> Report:
    """The resumable job of `unmask extract -o`. Unreadable documents are in the report; they do not raise."""
    job = job_on(ray)(
        **_common(schema, columns_of(text_column, id_column, keep, keep_text), labels, options),
        overwrite=overwrite,
        retry_errors=retry_errors,
        prune=prune,
        keep_replaced=keep_replaced,
        max_errors=max_errors,
        workers=workers,
        read_timeout=read_timeout,
    )
    return job.save_to(paths_of(source, "a source", "for data in memory, use unmask.extract"), output)


def _common(schema: Schema | None, columns: Columns, labels: Paths, options: ModelOptions) -> dict[str, Any]:
    """The arguments that every job has."""
    plan, settings = plan_of(schema), settings_of(options)
    return {
        "plan": plan,
        "stream": extraction.RecordStream(plan, settings),
        "settings": settings,
        "columns": columns,
        "labels": paths_of(labels or (), "labels", "name a labels file"),
        "warn": warn,
        "observer": _WarnOfLoss(),
    }


def _batches(job: Job, source: Any, texts: Iterable[str | None] | None, size: int) -> Iterator[pa.Table]:
    if (source is None) == (texts is None):
        raise UsageError("give either a source (paths or a table) or texts=[...], and not both")
    if texts is None and not is_table(source):
        return job.batches(paths_of(source, "a source", "for strings, use texts=[...]"), size)
    if job.labels:
        raise UsageError("labels apply to files and to tables in files, not to data in memory")
    columns = job.columns
    if texts is None:
        return table_batches(
            job.plan, job.stream, source, replace(columns, text=columns.text or "text"), size
        )
    if columns.text is not None or columns.copied:
        raise UsageError("text_column, id_column and keep apply to tables, not to texts")
    return text_batches(job.plan, job.stream, texts, columns.keep_text, size)


class _WarnOfLoss(Observer):
    def overwriting(self, output: str, rows: int, lost: int) -> None:
        if lost:
            warn(f"{lost:,} of the {rows:,} rows in {output} cannot be rebuilt from these sources")
