"""`unmask extract`."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from unmask import exits
from unmask.engine.settings import Settings
from unmask.options import model_options
from unmask.run_record import RunRecord
from unmask.schemas.errors import UsageError
from unmask.terminal import say

if TYPE_CHECKING:
    from unmask.display import JobDisplay
    from unmask.pipelines.job import Job
    from unmask.pipelines.locations import Location

_NEED_OUTPUT = ("overwrite", "retry_errors", "prune", "keep_replaced", "ray")
_NOT_FOR_WATCHING = (
    *_NEED_OUTPUT,
    "output",
    "id_column",
    "keep",
    "keep_text",
    "labels",
    "max_errors",
    "workers",
    "read_timeout",
    "report",
    "quiet",
)


@click.command("extract")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "-s",
    "--schema",
    required=True,
    metavar="SCHEMA",
    help='A JSON Schema file, models.py:Class, or a line such as "name, total: number".',
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="A .parquet, .jsonl or .csv file, or a dataset folder ending in /. Without it, rows are printed.",
)
@click.option("--text-column", metavar="NAME", help="Read tables: this column of each row is a document.")
@click.option("--id-column", metavar="NAME", help="The column that identifies a row, copied to _id.")
@click.option("--keep", metavar="COLUMNS", multiple=True, help="Columns to copy, separated by commas.")
@click.option("--keep-text", is_flag=True, help="Add each document's text as _text.")
@model_options
@click.option(
    "--labels",
    metavar="FILE",
    multiple=True,
    help="Accepted records, as `unmask review` saves them, to use in place of the model's.",
)
@click.option("--watch-steps", is_flag=True, help="Show the canvas being unmasked, step by step.")
@click.option(
    "--ray",
    is_flag=False,
    flag_value="",
    metavar="[ADDRESS]",
    help="Run on a Ray cluster. Without an address: the one at hand, or a new one on this machine.",
)
@click.option("--overwrite", is_flag=True, help="Extract everything again, and replace OUT on success.")
@click.option("--retry-errors", is_flag=True, help="Try unreadable files again, though they are unchanged.")
@click.option("--prune", is_flag=True, help="Remove the rows of documents that have gone.")
@click.option("--keep-replaced", is_flag=True, help="When a document changes, keep its old row too.")
@click.option(
    "--max-errors",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Exit with 0 if no more than N documents have status error.",
)
@click.option("--workers", type=click.IntRange(min=1), metavar="N", help="Processes that read files.")
@click.option(
    "--read-timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Give up on a file that takes longer to read.  [default: 900]",
)
@click.option("--report", metavar="FILE", help="Write counts, timings and errors as JSON.")
@click.option("-q", "--quiet", is_flag=True, help="Print no progress and no summary.")
def extract_command(
    sources: tuple[str, ...],
    schema: str,
    output: str | None,
    text_column: str | None,
    id_column: str | None,
    keep: tuple[str, ...],
    keep_text: bool,
    settings: Settings,
    report: str | None,
    quiet: bool,
    watch_steps: bool,
    ray: str | None,
    **options: Any,
) -> None:
    """Fill a schema from every document in the sources.

    A SOURCE is a file, a folder, a glob, a URI such as s3://bucket/inbox/, or - for standard input. With
    -o, the same command run again goes on where it stopped, and extracts only what is new or changed.
    """
    from unmask.schemas.loading import load_plan

    output = None if output == "-" else output
    with RunRecord(report, output).kept() as record:
        if watch_steps and (flag := _first_given(_NOT_FOR_WATCHING)):
            raise UsageError(f"--watch-steps shows the model at work and writes no rows; leave out {flag}")
        if output is None and (flag := _first_given(_NEED_OUTPUT)):
            raise UsageError(f"{flag} applies to a stored output; name one with -o")
        plan = load_plan(schema)
        for warning in plan.warnings:
            say(f"Warning: {warning}")
        if watch_steps:
            from unmask import watch

            watch.watch_steps(sources, plan, settings, text_column)
            return

        from unmask.display import JobDisplay
        from unmask.pipelines.cluster import job_on
        from unmask.pipelines.extraction import RecordStream
        from unmask.pipelines.rows import Columns

        kept = tuple(name.strip() for names in keep for name in names.split(",") if name.strip())
        display = JobDisplay(quiet)
        job = record.job = job_on(ray)(
            plan=plan,
            stream=RecordStream(plan, settings),
            settings=settings,
            columns=Columns(text=text_column, id=id_column, keep=kept, keep_text=keep_text),
            skip=_own_files(record.file),
            warn=partial(_warn, display, record),
            observer=display,
            **{name: value for name, value in options.items() if value is not None},
        )
        _run(job, sources, output, display)
        if job.report.statuses["error"] > job.max_errors:
            record.status = exits.DOCUMENT_ERRORS
        display.summarise(job.report, failed=bool(record.status))
    raise click.exceptions.Exit(record.status)


def _first_given(names: tuple[str, ...]) -> str | None:
    context = click.get_current_context()
    given = (name for name in names if context.get_parameter_source(name) is not ParameterSource.DEFAULT)
    return next((f"--{name.replace('_', '-')}" for name in given), None)


def _warn(display: JobDisplay, record: RunRecord, message: str) -> None:
    record.warnings.append(message)
    with display.paused():
        say(f"Warning: {message}")


def _run(job: Job, sources: tuple[str, ...], output: str | None, display: JobDisplay) -> None:
    from unmask.display import TerminalTable
    from unmask.pipelines.formats import write_json_lines

    def into_pipe(table: Any) -> None:
        write_json_lines(sys.stdout.buffer, [table])
        sys.stdout.buffer.flush()

    terminal = TerminalTable(display)
    try:
        if output is not None:
            job.save_to(sources, output)
        else:
            job.stream_to(sources, terminal.add if sys.stdout.isatty() else into_pipe)
    except KeyboardInterrupt:
        display.end()
        if output is not None:
            say("Finished rows are saved; run the same command to go on.")
        raise
    finally:
        display.end()
        terminal.flush()


def _own_files(report: Location | None) -> Callable[[Location], bool]:
    """The report, and files that the shell sends this command's output to, are not documents."""
    redirected = []
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            if stat.S_ISREG((found := os.fstat(stream.fileno())).st_mode):
                redirected.append(found)

    def is_own(file: Location) -> bool:
        if report is not None and str(file) == str(report):
            return True
        with suppress(OSError):
            return file.is_local and any(os.path.samestat(os.stat(file.path), own) for own in redirected)
        return False

    return is_own
