"""A job's working memory, kept on disk so that it may grow with the number of documents."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_CACHE_KIB = 4096
_ROWS_PER_FETCH = 1000


class Scratch:
    """A nameless SQLite database, gone when the process ends in any way. Threads may share it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -{_CACHE_KIB}; BEGIN"
        )

    def run(self, statement: str, *values: Any) -> int:
        """Returns the number of rows changed."""
        with self.lock:
            return self._database.execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.lock:
            self._database.executemany(statement, rows)

    def first(self, query: str, *values: Any) -> Any:
        with self.lock:
            return self._database.execute(query, values).fetchone()

    def all(self, query: str, *values: Any) -> Iterator[Any]:
        with self.lock:
            cursor = self._database.execute(query, values)
        while True:
            with self.lock:
                rows = cursor.fetchmany(_ROWS_PER_FETCH)
            if not rows:
                return
            yield from rows

    def close(self) -> None:
        with self.lock:
            self._database.close()
