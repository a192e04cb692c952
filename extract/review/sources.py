"""Finds the text behind a row again. Nothing is shown unless its hash is the one that the run recorded."""

import os
import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from unmask.pipelines.documents import content_hash
from unmask.pipelines.label_documents import texts_in_column
from unmask.pipelines.locations import Location
from unmask.pipelines.readers import MAX_FILE_BYTES, ReadError
from unmask.pipelines.readers.pages import MappedText, page_picture, read_mapped
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.sources import STANDARD_INPUT, SourceFile
from unmask.pipelines.workers import ReaderPool
from unmask.review.stored import Results
from unmask.schemas.errors import UnmaskError
from unmask.schemas.record import Status

_REMEMBERED_FILES = 16
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")
_RERUN = "Run `unmask extract` again to review it."


class SourceError(UnmaskError):
    """The source is not what the run read."""


@dataclass(frozen=True)
class Source:
    document: MappedText | None
    file: Location | None = None  # if the document is a whole file, and is as the run saw it
    notice: str | None = None


class Sources:
    def __init__(self, results: Results) -> None:
        self._column = results.settings.get("text_column")
        self._pool = ReaderPool(read_mapped)
        # Lasting threads, since each has a reader process; two, so that a long scan holds up no other file.
        self._threads = ThreadPoolExecutor(2, "unmask-review")
        self._readings: dict[tuple[str, str], Future[Any]] = {}
        self._lock = threading.Lock()
        self._cells = Scratch()
        self._cells.run("CREATE TABLE cells (source, hash, row, text)")
        self._cells.run("CREATE INDEX by_content ON cells (source, hash)")
        self._table_stamps: dict[str, tuple[int, int]] = {}

    def close(self) -> None:
        self._pool.stop()
        self._threads.shutdown(cancel_futures=True)
        self._pool.close()
        self._cells.close()

    def find(self, row: Mapping[str, Any]) -> Source:
        if row["_status"] == Status.ERROR:
            return Source(None)
        try:
            return self._file(row) if row["_row"] is None else self._cell(row)
        except (UnmaskError, OSError) as error:
            cause = _explain(error, row["_source"])
        if row["_text"] is None:
            return Source(None, notice=f"{cause} {_RERUN}")
        kept = MappedText(row["_text"])
        if row["_source"] in (None, STANDARD_INPUT):
            return Source(kept)
        return Source(kept, notice=f"{cause} This is the text that the run kept.")

    def picture(self, row: Mapping[str, Any], page: int) -> bytes:
        """A page, counted from 0, as JPEG."""
        location = _locate(row["_source"])
        data = _unchanged(location, row)
        turns = self._read(data, row).pages[page].turns
        file = BytesIO()
        page_picture(data, row["_source"], page, turns).save(file, "JPEG", quality=88)
        return file.getvalue()

    def _file(self, row: Mapping[str, Any]) -> Source:
        location = _locate(row["_source"])
        document = self._read(_unchanged(location, row), row)
        if row["_text"] not in (None, document.text):
            raise SourceError(f"{location} now gives another text than it did in the run.")
        return Source(document, location)

    def _read(self, data: bytes, row: Mapping[str, Any]) -> MappedText:
        key = row["_source"], row["_hash"]
        with self._lock:
            reading = self._readings.pop(key, None) or self._threads.submit(self._pool.read, data, key[0])
            self._readings[key] = reading
            if len(self._readings) > _REMEMBERED_FILES:
                del self._readings[next(iter(self._readings))]
        try:
            return reading.result()
        except ReadError:
            with self._lock:
                self._readings.pop(key, None)  # the cause may pass
            raise

    def _cell(self, row: Mapping[str, Any]) -> Source:
        source, location = row["_source"], _locate(row["_source"])
        if self._column is None:
            raise SourceError(f"The text is in a column of {source}; name it with --text-column.")
        with self._cells.lock:
            self._index(source, location, self._column)
            query = "SELECT row, text FROM cells WHERE source = ? AND hash = ? ORDER BY row != ?"
            found = self._cells.first(query, source, row["_hash"], row["_row"])
        if found is None:
            raise SourceError(f"Row {row['_row']} of {source} has changed or gone since the run.")
        moved = f"This text was row {row['_row']} of {source} in the run, and is now row {found[0]}."
        return Source(MappedText(found[1]), notice=None if found[0] == row["_row"] else moved)

    def _index(self, source: str, location: Location, column: str) -> None:
        """A table is read once, to disk, and again when it changes."""
        stamp = _stamp(location)
        if self._table_stamps.get(source) == stamp:
            return
        self._table_stamps.pop(source, None)
        self._cells.run("DELETE FROM cells WHERE source = ?", source)
        rows = texts_in_column(SourceFile(source, location), column)
        cells = (
            (source, content_hash(text.encode()), row, text) for row, text, problem in rows if not problem
        )
        self._cells.run_many("INSERT INTO cells VALUES (?, ?, ?, ?)", cells)
        self._table_stamps[source] = stamp


def _locate(source: str | None) -> Location:
    if source in (None, STANDARD_INPUT):
        raise SourceError("This text came from standard input, and was not kept with --keep-text.")
    assert source is not None
    location = Location.parse(source)
    if location.is_local and not os.path.exists(location.path):  # a name that is not UTF-8 is stored escaped
        location = location.at(_ESCAPED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), location.path))
    if not (os.path.isfile(location.path) if location.is_local else location.exists()):
        raise SourceError(f"{source} has been moved or deleted since the run.")
    return location


def _stamp(location: Location) -> tuple[int, int]:
    if location.is_local:
        status = os.stat(location.path)
        return status.st_size, status.st_mtime_ns
    info = location.filesystem.get_file_info(location.path)
    return info.size, info.mtime_ns


def _unchanged(location: Location, row: Mapping[str, Any]) -> bytes:
    with closing(location.open()) as file:
        data = file.read(MAX_FILE_BYTES + 1) if location.is_local else file.read()
    if content_hash(data) != row["_hash"]:
        raise SourceError(f"{location} has changed since the run.")
    return data


def _explain(error: UnmaskError | OSError, source: str) -> str:
    if isinstance(error, SourceError):
        return str(error)
    cause = str(getattr(error, "strerror", None) or error).removeprefix(f"{source}: ")
    return f"{source} cannot be read now: {cause}."
