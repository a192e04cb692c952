"""`unmask extract --watch-steps`: one document at a time, with its canvas shown after every step."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

import click

from unmask import exits
from unmask.engine.remote.endpoint import is_remote
from unmask.engine.settings import Settings
from unmask.engine.task import Task
from unmask.pipelines.documents import unreadable, valid_unicode
from unmask.pipelines.label_documents import texts_in_column
from unmask.pipelines.readers import MAX_FILE_BYTES, ReadError
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.sources import Listing, SourceFile, locate
from unmask.pipelines.tables import ColumnError
from unmask.pipelines.workers import ReaderPool
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Plan
from unmask.schemas.record import Status
from unmask.schemas.values import check_locale
from unmask.terminal import say
from unmask.watch_display import CanvasView


def watch_steps(sources: Sequence[str], plan: Plan, settings: Settings, text_column: str | None) -> None:
    """Ends the command with status 1 if a document could not be read or extracted."""
    if is_remote(settings) or settings.escalate:
        raise UsageError(
            "--watch-steps shows one local model at work; leave out --escalate and remote models"
        )
    check_locale(settings.locale, settings.timezone)
    engine, failed = None, False
    for name, text in _documents(sources, text_column):
        if isinstance(text, ReadError):
            say(f"error: {text}")
            failed = True
            continue
        if engine is None:
            from unmask.engine.engine import Engine

            engine = Engine.load(settings)
        view = CanvasView(name.removeprefix(os.getcwd() + os.sep), plan)
        [(_, record)] = engine.run([Task(plan, text, settings, on_step=view.show_step)])
        view.show_record(record)
        failed |= record.status is Status.ERROR
    if failed:
        raise click.exceptions.Exit(exits.DOCUMENT_ERRORS)


def _documents(sources: Sequence[str], text_column: str | None) -> Iterator[tuple[str, str | ReadError]]:
    with ExitStack() as cleanup:
        pool = cleanup.enter_context(closing(ReaderPool()))
        files = Listing(cleanup.enter_context(closing(Scratch())), cleanup, skip=lambda _: False)
        for source in locate(sources):
            if not files.add(source):
                say(f"Note: no documents in {source}")
        for file in files:
            try:
                if file.error:
                    yield file.source, file.error
                elif text_column is None:
                    yield file.source, _text_of(file, pool)
                else:
                    yield from _rows_of(file, text_column)
            except ReadError as error:
                yield file.source, error
            except OSError as error:
                yield file.source, unreadable(file.source, error)


def _text_of(file: SourceFile, pool: ReaderPool) -> str:
    with file.location.open() as opened:
        return valid_unicode(pool.read(opened.read(min(file.size, MAX_FILE_BYTES) + 1), file.source).text)


def _rows_of(file: SourceFile, column: str) -> Iterator[tuple[str, str | ReadError]]:
    try:
        for row, text, problem in texts_in_column(file, column):
            yield (
                f"{file.source}, row {row}",
                ReadError("bad_row", problem).about(file.source) if problem else text,
            )
    except ColumnError as error:
        raise UsageError(f"{file.source}: {error}") from error
    except ReadError as error:
        raise error.about(file.source) from error
