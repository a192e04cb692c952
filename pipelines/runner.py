"""Reading, inference and writing at the same time, joined by bounded queues.

The model runs on the caller's thread, where signals arrive. A thread before it reads, and a thread after
it writes, on its own clock, so that finished rows are saved while the model is busy.
"""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any, Protocol

from unmask.pipelines.documents import Document
from unmask.pipelines.report import Tally
from unmask.pipelines.results import Results, content_of
from unmask.pipelines.rows import Layout, Result, Row
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank

_POLL_SECONDS = 0.1
_CHUNKS_AHEAD = 8
_ROWS_PER_WRITE = 2500
# The model finishes what it holds, without new documents, when input has stalled for this long...
_STALL_SECONDS = 1.0
# ...or when this many have come after its oldest one, since their rows may be waiting for it in memory.
_OVERTAKERS = 10_000
_LASTING_FAILURES = ("text_too_long",)


class Stream(Protocol):
    """Turns texts into records, in order of completion: the model, or a script that stands in for it."""

    @property
    def model_name(self) -> str: ...
    @property
    def tokens(self) -> int: ...
    @property
    def load_seconds(self) -> float: ...
    def __call__(self, texts: Iterable[tuple[Any, str]]) -> Iterator[tuple[Any, Record]]: ...


class Runner:
    def __init__(self, plan: Plan, stream: Stream, layout: Layout, results: Results, tally: Tally) -> None:
        self._plan = plan
        self._stream = stream
        self._layout = layout
        self._results = results
        self._tally = tally
        # By content: when it went to the model, and every document that waits for it.
        self._in_flight: OrderedDict[str, tuple[int, list[Document]]] = OrderedDict()
        self._admitted = 0

    def run(
        self, chunks: Iterable[list[Document]], write: Callable[[list[Row]], None], seconds: float
    ) -> None:
        """Finished rows reach `write` within `seconds`, and also when the run is cut short."""
        self._writer = _Writer(write, seconds)
        self._feeder = _Feeder(chunks)
        try:
            while not self._feeder.exhausted:
                for content, record in self._stream(self._texts()):
                    self._finish(content, record)
            assert not self._in_flight, "the model gave no record for some documents"
        finally:
            self._feeder.stop()
            try:
                self._writer.close()
            finally:
                self._feeder.join()
        self._feeder.check()

    def _texts(self) -> Iterator[tuple[str, str]]:
        waiting_since = None
        while not self._feeder.exhausted:
            if self._in_flight and self._admitted - next(iter(self._in_flight.values()))[0] > _OVERTAKERS:
                return
            document = self._feeder.take()
            if document is None:
                self._writer.check()
                waiting_since = waiting_since or time.monotonic()
                if self._in_flight and time.monotonic() - waiting_since > _STALL_SECONDS:
                    return
                continue
            waiting_since = None
            self._admitted += 1
            if (content := self._admit(document)) is not None:
                yield content, document.text

    def _admit(self, document: Document) -> str | None:
        """Returns the content's key if the model has to see it."""
        if document.error is not None:
            record = blank(self._plan, Status.ERROR, str(document.error), document.error.code)
            self._emit(document, self._layout.result(record, document, self._stream.model_name))
            return None
        content = content_of(document)
        if content in self._in_flight:
            document.text = ""
            self._in_flight[content][1].append(document)
        elif (result := self._results.get(content)) is not None:
            self._emit(document, result, duplicate=True)
        else:
            self._in_flight[content] = (self._admitted, [document])
            return content
        return None

    def _finish(self, content: str, record: Record) -> None:
        _, documents = self._in_flight.pop(content)
        result = self._layout.result(record, documents[0], self._stream.model_name)
        if record.usage:
            self._tally.spend(record.usage)
        if record.status is not Status.ERROR:
            self._results.put(content, result)
        for document in documents:
            if record.status is Status.ERROR and record.error_code not in _LASTING_FAILURES:
                document.hash = None  # the model's failure is no verdict on the document
            self._emit(document, result, duplicate=document is not documents[0])

    def _emit(self, document: Document, result: Result, duplicate: bool = False) -> None:
        document.text = ""
        self._writer.put(Row(document, result))
        self._tally.count(document, result["_status"], result["_error"], result["_error_code"], duplicate)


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


class _Feeder(_Helper):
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


class _Writer(_Helper):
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


class InOrder:
    """Holds rows back until all those before them in the input have come."""

    def __init__(self, write: Callable[[list[Row]], None]) -> None:
        self._write = write
        self._early: dict[int, Row] = {}
        self._next = 0

    def __call__(self, rows: list[Row]) -> None:
        self._early.update((row.document.position, row) for row in rows)
        ready = []
        while self._next in self._early:
            ready.append(self._early.pop(self._next))
            self._next += 1
        if ready:
            self._write(ready)
