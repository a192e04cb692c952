"""A document of span holes, in the terms of the scheduler."""

from __future__ import annotations

from dataclasses import dataclass, field

from unmask.engine.canvas import Line
from unmask.engine.document import Document
from unmask.engine.refinement import Canvas, Refinement, Steps
from unmask.engine.span_model import Request, Scores
from unmask.schemas.record import Record


class SpanRequest(Request):
    @property
    def is_least(self) -> bool:
        return len(self.canvases) == 1


@dataclass(eq=False)
class SpanWork:
    """A step's canvases may be spread over several passes."""

    refinement: Refinement
    steps: Steps
    canvases: list[Canvas] = field(default_factory=list)
    scores: dict[Line, Scores] | None = None

    @property
    def held(self) -> int:
        return len(self.refinement.window.tokens)

    @property
    def is_cached(self) -> bool:
        return bool(self.refinement.window.cache)

    def advance(self) -> bool:
        """Hands a complete step's scores to the window, until it asks for another pass or ends."""
        try:
            while not self.canvases:
                self.canvases = next(self.steps) if self.scores is None else self.steps.send(self.scores)
                self.scores = {}
        except StopIteration:
            return False
        return True

    def request(self, room: int) -> SpanRequest:
        window, count = self.refinement.window, 1
        while count < len(self.canvases) and Request(window, self.canvases[: count + 1]).size <= room:
            count += 1
        return SpanRequest(window, self.canvases[:count])

    def take(self, request: SpanRequest, result: dict[Line, Scores]) -> None:
        self.scores = (self.scores or {}) | result
        del self.canvases[: len(request.canvases)]

    def recover(self) -> None:
        if self.refinement.window.keys is None:  # a pass that failed halfway leaves half a cache
            self.forget()

    def forget(self) -> None:
        self.refinement.window.forget()


class SpanJob:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.length = document.length

    @property
    def is_waiting(self) -> bool:
        return bool(self._document.waiting)

    def start(self) -> SpanWork:
        return SpanWork(*self._document.waiting.popleft())

    def finish(self, work: SpanWork) -> Record | None:
        record = self._document.window_finished()
        if record or len(self._document.windows) > 1:
            work.forget()
        return record
