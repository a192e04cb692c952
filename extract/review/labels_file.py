"""The labels file. A save changes one line, and leaves all others as they are, whoever wrote them."""

import gzip
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from unmask.pipelines.formats import to_json
from unmask.pipelines.jsonl import content_of_line
from unmask.pipelines.lines import read_lines
from unmask.pipelines.locations import Location
from unmask.pipelines.readers import ReadError
from unmask.schemas.errors import UnfinishedError, UsageError

VERSION = 1
_LOCK_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Line:
    text: str
    row: dict[str, Any]  # empty for a blank line or a comment


class LabelsFile:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path.expanduser()))
        self.folder = os.path.realpath(path.expanduser().parent)  # where the rows' `file` paths start
        self.lines: list[Line] = []
        self._stamp: tuple[int, ...] | None = None
        self._compressed = self.path.suffix == ".gz"
        if not os.access(self.path.parent, os.W_OK) or not self.path.parent.is_dir():
            raise UsageError(f"cannot write to {self.path.parent}; choose another place with --labels")

    def refresh(self) -> bool:
        """Read the file again if something else has changed it, and say whether it had."""
        stamp = self._current_stamp()
        if stamp == self._stamp:
            return False
        self.lines = list(self._read()) if stamp else []
        self._stamp = stamp
        return True

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps another review of the same file from saving between a `refresh` and a `replace`."""
        try:
            with FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=_LOCK_SECONDS):
                yield
        except Timeout:
            raise UnfinishedError(f"another program holds {self.path}; try again") from None

    def replace(self, old: list[Line], row: dict[str, Any] | None) -> Line | None:
        """Put `row` in the place of the old lines, or at the end. Without a row, they are only removed."""
        new = None
        if row is not None:
            text = to_json(row)
            new = Line(f"{text}\n", _decode(text))
        lines = [line for line in self.lines if line not in old]
        if new:
            lines.insert(self.lines.index(old[0]) if old else len(lines), new)
        data = "".join(line.text for line in lines).encode(errors="surrogateescape")
        Location.parse(self.path).write(gzip.compress(data, 6) if self._compressed else data)
        self.lines, self._stamp = lines, self._current_stamp()
        return new

    def _current_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read(self) -> Iterator[Line]:
        with self.path.open("rb") as file:
            self._compressed = self._compressed or file.read(2) == b"\x1f\x8b"
            file.seek(0)
            try:
                for number, text in enumerate(read_lines(file), 1):
                    ended = text if text.endswith(("\n", "\r")) else f"{text}\n"
                    yield Line(ended, self._row(number, content_of_line(text)))
            except ReadError as error:
                raise UsageError(f"{self.path}: {error}") from error

    def _row(self, number: int, text: str) -> dict[str, Any]:
        if not text:
            return {}
        try:
            row = _decode(text.removesuffix(","))
        except (ValueError, RecursionError):
            row = None
        where = f"{self.path}, line {number}"
        if not isinstance(row, dict) or not isinstance(row.get("record"), dict):
            raise UsageError(
                f"{where} is not a label (a JSON object with `record`, on one line); "
                "mend it, or choose another file with --labels"
            )
        if isinstance(row.get("version"), int) and row["version"] > VERSION:
            raise UsageError(f"{where} was written by a newer unmask; upgrade unmask")
        return row


def _decode(text: str) -> Any:
    return json.loads(text, parse_float=_number, strict=False)


def _number(text: str) -> float | Decimal:
    """A float, unless that would lose digits."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)
