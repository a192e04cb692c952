"""Reading, inference and writing at the same time, joined by bounded queues.

The model runs on the caller's thread, where signals arrive. A thread before it reads, and a thread after
it writes, on its own clock, so that finished rows are saved while the model is busy.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from unmask.pipelines.delivery import Delivery
from unmask.pipelines.documents import Document
from unmask.pipelines.report import Tally
from unmask.pipelines.results import Results, content_of
from unmask.pipelines.rows import Layout, Row
from unmask.pipelines.threads import Feeder, Writer
from unmask.pipelines.verdicts import Verdicts
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record

# The model finishes what it holds, without new documents, when input has stalled for this long...
_STALL_SECONDS = 1.0
# ...or when this many have come after its oldest one, since their rows may be waiting for it in memory.
_OVERTAKERS = 10_000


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
        self._verdicts = Verdicts(plan, layout)
        self._stream = stream
        self._results = results
        self._tally = tally
        # By content: when it went to the model, and every document that waits for it.
        self._in_flight: OrderedDict[str, tuple[int, list[Document]]] = OrderedDict()
        self._admitted = 0

    def run(
        self, chunks: Iterable[list[Document]], write: Callable[[list[Row]], None], seconds: float
    ) -> None:
        """Finished rows reach `write` within `seconds`, and also when the run is cut short."""
        self._writer = Writer(write, seconds)
        self._delivery = Delivery(self._results, self._tally, self._writer)
        self._feeder = Feeder(chunks)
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
        if self._delivery.reuse(document):
            return None
        if (result := self._verdicts.without_model(document, self._stream.model_name)) is not None:
            self._delivery.deliver([document], result)
            return None
        content = content_of(document)
        if content in self._in_flight:
            document.text = ""
            self._in_flight[content][1].append(document)
            return None
        self._in_flight[content] = (self._admitted, [document])
        return content

    def _finish(self, content: str, record: Record) -> None:
        _, documents = self._in_flight.pop(content)
        if record.usage:
            self._tally.spend(record.usage)
        result = self._verdicts.with_model(documents[0], self._stream.model_name, record)
        self._delivery.deliver(documents, result)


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
