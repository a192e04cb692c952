"""The file that `unmask extract --report` writes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from unmask import exits
from unmask.schemas.errors import UsageError

if TYPE_CHECKING:
    from unmask.pipelines.job import Job
    from unmask.pipelines.locations import Location


class RunRecord:
    """`--report`: written however the run ends, so that a scheduler never reads an earlier run's."""

    def __init__(self, path: str | None, output: str | None) -> None:
        self.job: Job | None = None
        self.status = exits.FINISHED
        self.warnings: list[str] = []
        self.file = None if path is None else _report_file(path, output)

    @contextmanager
    def kept(self) -> Iterator[RunRecord]:
        try:
            yield self
        except BaseException as failure:
            self.status = exits.status_of(failure)
            with suppress(OSError):
                self._write(exits.message_of(failure))
            raise
        self._write(None)

    def _write(self, failure: str | None) -> None:
        if self.file is None:
            return
        from unmask.pipelines.report import Report

        report = self.job.report if self.job else Report()
        content = report.to_dict() | {
            "exit_status": self.status,
            "failure": failure,
            "warnings": self.warnings,
        }
        self.file.write(json.dumps(content, indent=2).encode() + b"\n")


def _report_file(path: str, output: str | None) -> Location:
    from unmask.pipelines.locations import Location

    file = Location.parse(path).resolved()
    if output is not None and str(file) == str(Location.parse(output).resolved()):
        raise UsageError("--report and -o name the same file")
    if file.exists() and not _is_report(file):
        raise UsageError(f"{file} exists and is not a report of unmask's; choose another name for --report")
    file.parent.make_folder()
    return file


def _is_report(file: Location) -> bool:
    if file.is_folder() or (file.is_local and not os.path.isfile(file.path)):
        return False
    with file.open() as opened:
        start = opened.read(8192)
    return not start or (start.startswith(b'{\n  "format": ') and b'"statuses": {' in start)
