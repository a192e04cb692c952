"""What `unmask extract` shows: progress, the closing summary, and rows on a terminal."""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from rich import box, progress
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from unmask.pipelines.formats import records_in, to_text
from unmask.pipelines.report import Observer, Report
from unmask.terminal import plural, printable, say

_ERRORS_SHOWN = 10
_LOG_SECONDS = 300
_ROWS_PER_TABLE = 1000
_NARROWEST_COLUMN = 14
_NOT_SHOWN = ("_evidence", "_error_code", "_hash", "_extracted_at")


class JobDisplay(Observer):
    """A bar on a terminal; in a log, a line every few minutes."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._bar: progress.Progress | None = None
        self._done = self._total = 0
        self._shown_at = time.monotonic()

    def note(self, message: str) -> None:
        if not self._quiet:
            say(f"Note: {message}")

    def overwriting(self, output: str, rows: int, lost: int) -> None:
        if lost or not self._quiet:
            outcome = f"{lost:,} cannot be rebuilt from these sources"
            say(f"Replacing {output} when this job has finished. Of its {plural(rows, 'row')}, {outcome}.")

    def begin(self, total: int) -> None:
        self._total = total
        if total and not self._quiet and sys.stderr.isatty():
            self._bar = progress.Progress(
                progress.TextColumn("Extracting"),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
                speed_estimate_period=300,
            )
            self._task = self._bar.add_task("", total=total)
            self._bar.start()

    def advance(self) -> None:
        self._done += 1
        waited = time.monotonic() - self._shown_at
        if self._bar is not None:
            if waited > 0.1 or self._total < 10_000:
                self._bar.update(self._task, completed=self._done)
                self._shown_at += waited
        elif waited > _LOG_SECONDS and not self._quiet:
            say(f"{self._done:,} of {plural(self._total, 'document')} done")
            self._shown_at += waited

    @contextmanager
    def paused(self) -> Iterator[None]:
        bar = self._bar
        if bar is not None:
            bar.stop()
        yield
        if bar is not None and self._bar is bar:
            bar.start()

    def end(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def summarise(self, report: Report, failed: bool) -> None:
        if failed or not self._quiet:
            for error in report.errors[:_ERRORS_SHOWN]:
                named = error["source"] in error["error"]
                say(f"error: {error['error']}" if named else f"error: {error['source']}: {error['error']}")
            if (more := report.statuses["error"] - _ERRORS_SHOWN) > 0:
                say(f"... and {more:,} more; see the _error column")
        if not self._quiet:
            say(_summary(report))


def _summary(report: Report) -> str:
    counts = ", ".join(f"{count:,} {status}" for status, count in report.statuses.items() if count)
    lines = [f"{plural(report.documents, 'document')} in {report.seconds:.1f} s" + (counts and f": {counts}")]
    others = {
        "unchanged": report.unchanged,
        "identical to another": report.duplicates,
        "removed": report.removed,
    }
    lines[0] += "".join(f"; {count:,} {what}" for what, count in others.items() if count)
    if report.documents:
        rate = report.documents_per_second
        speed = f"{rate:,.{0 if rate >= 100 else 2}f} documents/s, {report.tokens_per_second:,.0f} tokens/s"
        lines.append(
            speed + (f" (model loaded in {report.load_seconds:.1f} s)" if report.load_seconds else "")
        )
    lines += _usage_lines(report)
    if report.output:
        lines.append(f"Output: {report.output}")
    return "\n".join(lines)


def _usage_lines(report: Report) -> Iterator[str]:
    usage = Counter(report.usage)
    if "escalated" in usage:
        line = f"Escalated: {plural(report.escalated, 'document')} ({report.escalated_share:.1%})"
        if failed := usage["escalations_failed"]:
            line += f"; the second model failed on {failed:,}, where the first model's row stands"
        yield line
    if usage["requests"]:
        cached = f" ({usage['cached_tokens']:,} cached)" if usage["cached_tokens"] else ""
        reasoning = f" ({usage['reasoning_tokens']:,} reasoning)" if usage["reasoning_tokens"] else ""
        tokens = (
            f"{usage['prompt_tokens']:,} prompt tokens{cached}, "
            f"{usage['completion_tokens']:,} completion tokens{reasoning}"
        )
        counted = usage["prompt_tokens"] or usage["completion_tokens"]
        yield f"Remote: {plural(usage['requests'], 'request')}, {tokens if counted else 'no tokens reported'}"
    if count := usage["unconstrained"]:
        yield f"The server refused response_format for {plural(count, 'document')}"
    if count := usage["unscored"]:
        yield (
            f"The server gave no token probabilities for {plural(count, 'document')}: a confidence of 0.5 "
            "there means unknown, and --min-confidence does not apply."
        )


class TerminalTable:
    """Rows for a person to read. If the columns do not fit side by side, each row is a block."""

    def __init__(self, display: JobDisplay) -> None:
        self._display = display
        self._console = Console()
        self._rows: list[dict[str, Any]] = []

    def add(self, table: pa.Table) -> None:
        self._rows += records_in(table.drop_columns(list(_NOT_SHOWN)))
        if len(self._rows) >= _ROWS_PER_TABLE:
            with self._display.paused():
                self.flush()

    def flush(self) -> None:
        rows, self._rows = self._rows, []
        if not rows:
            return
        names = [name for name in rows[0] if name != "_error" or any(row[name] for row in rows)]
        if len({row["_model"] for row in rows}) == 1:
            names.remove("_model")
        names.sort(key=lambda name: name not in ("_source", "_row", "_id"))
        cells = [[_cell(name, row[name]) for name in names] for row in rows]
        widths = [max(map(cell_len, column)) for column in zip(names, *cells, strict=True)]
        needed = sum(min(width, max(_NARROWEST_COLUMN, width // 3)) + 3 for width in widths)
        if needed <= self._console.width:
            table = Table(
                *(Column(Text(printable(name)), overflow="fold") for name in names), box=box.SIMPLE_HEAD
            )
            for row in cells:
                table.add_row(*map(Text, row))
        else:
            table = Table(
                Column(style="bold"), Column(overflow="fold"), box=box.HORIZONTALS, show_header=False
            )
            for row in cells:
                for name, cell in zip(names, row, strict=True):
                    table.add_row(Text(printable(name)), Text(cell))
                table.add_section()
        self._console.print(table)


def _cell(name: str, value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return printable("\n".join(map(to_text, value)))
    text = to_text(value)
    return printable(text.removeprefix(os.getcwd() + os.sep) if name == "_source" else text)
