"""Packs the windows of many documents into passes. A finished document leaves, and a new one joins."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import torch

from unmask.engine.canvas import Line
from unmask.engine.devices import is_out_of_memory, release_memory
from unmask.engine.document import Document
from unmask.engine.refinement import Canvas, Refinement, Steps
from unmask.engine.span_model import Request, Scores, SpanModel
from unmask.engine.task import Task
from unmask.schemas.record import Record

Outcome = Record | Exception

CACHED_BUDGETS = 2  # cached document tokens, as a multiple of the pass budget


class Cancelled(Exception):
    pass


@dataclass(eq=False)
class _Work:
    """A window in flight. A step's canvases may be spread over several passes."""

    task: Task
    document: Document
    refinement: Refinement
    steps: Steps
    canvases: list[Canvas] = field(default_factory=list)
    scores: dict[Line, Scores] | None = None

    def request(self, room: int) -> Request:
        """As many canvases as fit, and at least one."""
        count = 1
        while (
            count < len(self.canvases)
            and Request(self.refinement.window, self.canvases[: count + 1]).size <= room
        ):
            count += 1
        return Request(self.refinement.window, self.canvases[:count])


class Scheduler:
    """`open_task` makes a task's document, or gives its record at once."""

    def __init__(
        self,
        model: SpanModel,
        tasks: Iterable[Task | None],
        open_task: Callable[[Task], Document | Record],
        budget: int,
    ) -> None:
        self._model, self._tasks, self._open_task = model, iter(tasks), open_task
        self.budget = budget
        self._open: deque[tuple[Task, Document]] = deque()  # those with windows waiting to start
        self._active: list[_Work] = []
        self._finished: deque[tuple[Task, Outcome]] = deque()
        self._exhausted = False

    def __iter__(self) -> Iterator[tuple[Task, Outcome]]:
        while self._active or self._open or not self._exhausted:
            while cancelled := next((work for work in self._active if work.task.cancelled), None):
                self._fail(cancelled, Cancelled())
            if batch := self._pack():
                self._run(batch)
            while self._finished:
                yield self._finished.popleft()

    def _pack(self) -> list[tuple[_Work, Request]]:
        """Windows in flight go first, oldest first; then new ones join while there is room."""
        batch: list[tuple[_Work, Request]] = []
        room = self.budget
        while len(batch) < len(self._active) or self._admit():
            work = self._active[len(batch)]
            request = work.request(room)
            if batch and request.size > room:
                break
            batch.append((work, request))
            room -= request.size
        return [(work, request) for work, request in batch if work in self._active]

    def _admit(self) -> bool:
        """Starts one more window, if there is one and the caches have room."""
        count = len(self._active)
        held = sum(len(work.refinement.window.tokens) for work in self._active)
        while len(self._active) == count and held < CACHED_BUDGETS * self.budget:
            if self._open:
                task, document = self._open[0]
                if document.waiting:
                    self._active.append(_Work(task, document, *document.waiting.popleft()))
                    self._advance(self._active[-1])
                else:
                    self._open.popleft()
            elif len(self._finished) > self.budget or not self._open_next():
                break
        return len(self._active) > count

    def _open_next(self) -> bool:
        try:
            task = next(self._tasks)
        except StopIteration:
            task, self._exhausted = None, True
        if task is None:
            return False
        try:
            opened = Cancelled() if task.cancelled else self._open_task(task)
        except Exception as error:  # one bad document never stops a job
            self._finished.append((task, error))
        else:
            if isinstance(opened, Record | Exception):
                self._finished.append((task, opened))
            else:
                self._open.append((task, opened))
        return True

    def _run(self, batch: list[tuple[_Work, Request]]) -> None:
        results = self._score([request for _, request in batch])
        if results is None:
            self._shrink(batch)
            return
        for (work, request), scores in zip(batch, results, strict=True):
            if work in self._active:  # unless another window of its document has failed
                work.scores = (work.scores or {}) | scores
                del work.canvases[: len(request.canvases)]
                self._advance(work)

    def _score(self, requests: list[Request]) -> list[dict[Line, Scores]] | None:
        try:
            with torch.inference_mode():
                return self._model(requests)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return None

    def _shrink(self, batch: list[tuple[_Work, Request]]) -> None:
        work, request = batch[0]
        was_least = len(batch) == 1 and len(request.canvases) == 1
        others_cached = any(other.refinement.window.cache for other in self._active if other is not work)
        if was_least and not others_cached:
            self._fail(work, MemoryError("not enough memory for one window of it"))
        else:
            self.budget = max(1, min(self.budget, sum(request.size for _, request in batch)) // 2)
        for other in self._active:
            # A pass that failed halfway leaves half a cache; the last resort is to read the others again.
            if other.refinement.window.keys is None or (was_least and other is not work):
                other.refinement.window.forget()
        release_memory(self._model.device)

    def _advance(self, work: _Work) -> None:
        """Hands a complete step's scores to the window, until it asks for another pass or ends."""
        try:
            with torch.inference_mode():
                while not work.canvases:
                    work.canvases = next(work.steps) if work.scores is None else work.steps.send(work.scores)
                    work.scores = {}
        except StopIteration:
            self._end(work)
        except Exception as error:
            self._fail(work, error)

    def _end(self, work: _Work) -> None:
        self._active.remove(work)
        try:
            record = work.document.window_finished()
        except Exception as error:
            self._fail(work, error)
            return
        if record or len(work.document.windows) > 1:
            work.refinement.window.forget()
        if record:
            work.task.tokens = work.document.length
            self._finished.append((work.task, record))
        elif work.document.waiting and all(document is not work.document for _, document in self._open):
            self._open.appendleft((work.task, work.document))

    def _fail(self, work: _Work, error: Exception) -> None:
        work.document.waiting.clear()
        self._active = [other for other in self._active if other.document is not work.document]
        self._finished.append((work.task, error))
