"""Whole jobs from Python."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from unmask.extractor import PathLike, Schema, columns_of, plan_of, settings_of
from unmask.pipelines import extraction
from unmask.pipelines.frames import extract_texts
from unmask.pipelines.job import Job
from unmask.pipelines.report import Observer, Report
from unmask.pipelines.workers import DEFAULT_READ_TIMEOUT
from unmask.schemas.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


def extract(
    source: PathLike | Iterable[PathLike] | None = None,
    schema: Schema | None = None,
    *,
    texts: Iterable[str | None] | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    keep: str | Sequence[str] = (),
    keep_text: bool = False,
    model: PathLike | None = None,
    effort: str = "medium",
    device: str = "auto",
    locale: str | None = None,
    timezone: str | None = None,
    workers: int | None = None,
    read_timeout: float = DEFAULT_READ_TIMEOUT,
) -> pl.DataFrame:
    """One row for each document, in input order. A string is always a path; give text as `texts`."""
    import polars as pl

    if schema is None:
        raise UsageError("extract() needs a schema")
    if (source is None) == (texts is None):
        raise UsageError("extract() needs either a source (paths) or texts=[...], and not both")
    plan = plan_of(schema)
    settings = settings_of(model, effort, device, locale, timezone)
    columns = columns_of(text_column, id_column, keep, keep_text)
    stream = extraction.RecordStream(plan, settings)
    if texts is not None:
        if isinstance(texts, str | bytes):
            raise UsageError("texts is a list of strings; for one, write texts=[text]")
        if columns.text is not None or columns.copied:
            raise UsageError("text_column, id_column and keep apply to tables, not to texts")
        return pl.DataFrame(extract_texts(plan, stream, texts, keep_text))
    tables: list[pa.Table] = []
    job = Job(plan=plan, stream=stream, columns=columns, workers=workers, read_timeout=read_timeout)
    job.stream_to(_paths(source), tables.append)
    return pl.DataFrame(pa.concat_tables(tables)).rechunk()


def run(
    source: PathLike | Iterable[PathLike],
    schema: Schema,
    output: PathLike,
    *,
    text_column: str | None = None,
    id_column: str | None = None,
    keep: str | Sequence[str] = (),
    keep_text: bool = False,
    model: PathLike | None = None,
    effort: str = "medium",
    device: str = "auto",
    locale: str | None = None,
    timezone: str | None = None,
    overwrite: bool = False,
    retry_errors: bool = False,
    prune: bool = False,
    keep_replaced: bool = False,
    max_errors: int = 0,
    workers: int | None = None,
    read_timeout: float = DEFAULT_READ_TIMEOUT,
) -> Report:
    """The resumable job of `unmask extract -o`. Unreadable documents are in the report; they do not raise."""
    plan = plan_of(schema)
    settings = settings_of(model, effort, device, locale, timezone)
    job = Job(
        plan=plan,
        stream=extraction.RecordStream(plan, settings),
        settings=settings,
        columns=columns_of(text_column, id_column, keep, keep_text),
        overwrite=overwrite,
        retry_errors=retry_errors,
        prune=prune,
        keep_replaced=keep_replaced,
        max_errors=max_errors,
        workers=workers,
        read_timeout=read_timeout,
        observer=_WarnOfLoss(),
    )
    return job.save_to(_paths(source), output)


class _WarnOfLoss(Observer):
    def overwriting(self, output: str, rows: int, lost: int) -> None:
        if lost:
            message = f"{lost:,} of the {rows:,} rows in {output} cannot be rebuilt from these sources"
            warnings.warn(message, stacklevel=6)


def _paths(source: Any) -> list[PathLike]:
    is_table = hasattr(source, "__arrow_c_stream__")
    several = isinstance(source, Iterable) and not isinstance(source, str) and not is_table
    paths = list(source) if several else [source]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            advice = "for data in memory, use texts=[...], unmask.Extractor or unmask.expr"
            raise UsageError(f"a source is a path or a URI, not {type(path).__name__}; {advice}")
    return paths
