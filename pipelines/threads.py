"""The threads on either side of the model: one that reads, and one that writes on its own clock."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from queue import Empty, Full, Queue

from unmask.pipelines.documents import Document
from unmask.pipelines.rows import Row

_POLL_SECONDS = 0.1
_CHUNKS_AHEAD = 8
_ROWS_PER_WRITE = 2500


class _Helper:
    """A thread whose failure is raised on the caller's."""

    def __init__(self, name: str) -> None:
        self._failure: BaseException | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._guarded, name=name, daemon=True)
        self._thread.start()

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()

    def _guarded(self) -> None:
        try:
            self._work()
        except BaseException as failure:
            self._failure = failure

    def _work(self) -> None:
        raise NotImplementedError


class Feeder(_Helper):
    def __init__(self, chunks: Iterable[list[Document]]) -> None:
        self._chunks = chunks
        self._queue: Queue[list[Document] | None] = Queue(_CHUNKS_AHEAD)
        self._ready: deque[Document] = deque()
        self.exhausted = False
        super().__init__("unmask-feed")

    def take(self) -> Document | None:
        """None after a short wait in vain."""
        if not self._ready:
            with suppress(Empty):
                chunk = self._queue.get(timeout=_POLL_SECONDS)
                self.exhausted = chunk is None
                self._ready.extend(chunk or ())
        return self._ready.popleft() if self._ready else None

    def _work(self) -> None:
        try:
            for chunk in self._chunks:
                if chunk:
                    self._put(chunk)
                if self._stopping.is_set():
                    break
        finally:
            self._put(None)
            if isinstance(self._chunks, Generator):
                self._chunks.close()

    def _put(self, chunk: list[Document] | None) -> None:
        while not self._stopping.is_set():
            with suppress(Full):
                self._queue.put(chunk, timeout=_POLL_SECONDS)
                return


class Writer(_Helper):
    """Wakes once for a batch, not for each row: switching threads would cost more than the row itself."""

    def __init__(self, write: Callable[[list[Row]], None], seconds: float) -> None:
        self._write = write
        self._seconds = seconds
        self._rows: list[Row] = []
        self._weight = 0
        self._changed = threading.Condition()
        super().__init__("unmask-write")

    def put(self, row: Row) -> None:
        with self._changed:
            self._rows.append(row)
            self._weight += _weight(row)
            while self._weight >= _ROWS_PER_WRITE and self._failure is None:
                self._changed.notify_all()
                self._changed.wait(_POLL_SECONDS)
        self.check()

    def close(self) -> None:
        with self._changed:
            self.stop()
            self._changed.notify_all()
        self.join()
        self.check()

    def _is_due(self) -> bool:
        return self._weight >= _ROWS_PER_WRITE or self._stopping.is_set()

    def _work(self) -> None:
        last = False
        while not last:
            with self._changed:
                self._changed.wait_for(self._is_due, self._seconds)
                rows, self._rows, self._weight, last = self._rows, [], 0, self._stopping.is_set()
                self._changed.notify_all()
            if rows:
                self._write(rows)


def _weight(row: Row) -> int:
    """A row's size, in rows of ordinary size."""
    return 1 + len(row.result["_evidence"]) // 20 + len(row.result.get("_text") or "") // 10_000
