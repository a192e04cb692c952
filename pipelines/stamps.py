"""The hash that each file had at a given size and time, so that a rerun need not read it again.

This is only a cache. Without it a rerun hashes every file, and comes to the same result.
"""

from contextlib import suppress
from itertools import islice

import pyarrow as pa

from unmask.pipelines.locations import Location
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.sources import SourceFile

_SCHEMA = pa.schema([("source", pa.string()), ("stamp", pa.string()), ("hash", pa.string())])
_FILE = "stamps-1.arrow"
_BATCH_ROWS = 5000


class Stamps:
    def __init__(self, scratch: Scratch, folder: Location | None) -> None:
        self._scratch = scratch
        self._file = folder and folder / _FILE
        self._changed = False
        scratch.run("CREATE TABLE stamps (source TEXT PRIMARY KEY, stamp, hash) WITHOUT ROWID")
        if self._file:
            with suppress(OSError, pa.ArrowException), self._file.open() as file:
                for batch in pa.ipc.open_stream(file):
                    rows = zip(*batch.to_pydict().values(), strict=True)
                    scratch.run_many("INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)", rows)

    def hash_of(self, file: SourceFile) -> str | None:
        query = "SELECT hash FROM stamps WHERE source = ? AND stamp = ?"
        found = self._scratch.first(query, file.source, file.stamp)
        return found and found[0]

    def remember(self, file: SourceFile, hash: str) -> None:
        if self._file and file.stamp:
            self._scratch.run("INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)", file.source, file.stamp, hash)
            self._changed = True

    def forget(self, source: str) -> None:
        if self._scratch.run("DELETE FROM stamps WHERE source = ?", source):
            self._changed = True

    def save(self) -> None:
        if not self._file or not self._changed:
            return
        rows = self._scratch.all("SELECT * FROM stamps")
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with (
            suppress(OSError),
            self._file.writing() as file,
            pa.ipc.new_stream(file, _SCHEMA, options=options) as writer,
        ):
            while batch := list(islice(rows, _BATCH_ROWS)):
                writer.write_batch(pa.record_batch(list(zip(*batch, strict=True)), schema=_SCHEMA))
