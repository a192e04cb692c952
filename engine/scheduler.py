"""Packs the work of many documents into passes. A finished document leaves, and a new one joins."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from unmask.engine.devices import is_out_of_memory, release_memory
from unmask.engine.task import Task
from unmask.schemas.record import Record

Outcome = Record | Exception

CACHED_BUDGETS = 2  # cached document tokens, as a multiple of the pass budget


class Cancelled(Exception):
    pass


class Request(Protocol):
    @property
    def size(self) -> int:
        """The tokens that a pass computes for it."""

    @property
    def is_least(self) -> bool:
        """Whether less room would not have made it smaller."""


class Model(Protocol):
    @property
    def device(self) -> torch.device: ...

    def __call__(self, requests: Sequence[Any]) -> Sequence[Any]:
        """One pass, with a result for each request."""


class Work(Protocol):
    """A window of a document, in flight."""

    @property
    def held(self) -> int:
        """The tokens that its cache holds, or will."""

    @property
    def is_cached(self) -> bool: ...

    def advance(self) -> bool:
        """Gets ready for its next pass. False if it needs none."""

    def request(self, room: int) -> Request:
        """As much of its next step as fits, and at least something. The request may never be run."""

    def take(self, request: Any, result: Any) -> None: ...

    def recover(self) -> None:
        """Drops whatever a failed pass left half done."""

    def forget(self) -> None:
        """Drops its cache, to compute it again."""


class Job(Protocol):
    """A document, as windows to start."""

    @property
    def length(self) -> int: ...

    @property
    def is_waiting(self) -> bool:
        """Whether it has a window to start."""

    def start(self) -> Work: ...

    def finish(self, work: Any) -> Record | None:
        """Takes a window that is done. Gives the record after the last."""


class _Flight(NamedTuple):
    task: Task
    job: Job
    work: Work


class Scheduler:
    """`open_task` makes a task's job, or gives its record at once."""

    def __init__(
        self,
        model: Model,
        tasks: Iterable[Task | None],
        open_task: Callable[[Task], Job | Record],
        budget: int,
    ) -> None:
        self._model, self._tasks, self._open_task = model, iter(tasks), open_task
        self.budget = budget
        self._open: dict[Job, Task] = {}  # those with windows waiting to start, first come first
        self._active: list[_Flight] = []
        self._finished: deque[tuple[Task, Outcome]] = deque()
        self._exhausted = False

    def __iter__(self) -> Iterator[tuple[Task, Outcome]]:
        while self._active or self._open or not self._exhausted:
            while cancelled := next((flight for flight in self._active if flight.task.cancelled), None):
                self._fail(cancelled.task, cancelled.job, Cancelled())
            if batch := self._pack():
                self._run(batch)
            while self._finished:
                yield self._finished.popleft()

    def _pack(self) -> list[tuple[_Flight, Request]]:
        """Windows in flight go first, oldest first; then new ones join while there is room."""
        batch: list[tuple[_Flight, Request]] = []
        room = self.budget
        while len(batch) < len(self._active) or self._admit():
            flight = self._active[len(batch)]
            request = flight.work.request(room)
            if batch and request.size > room:
                break
            batch.append((flight, request))
            room -= request.size
        active = set(self._active)
        return [(flight, request) for flight, request in batch if flight in active]

    def _admit(self) -> bool:
        """Starts one more window, if there is one and the caches have room."""
        count = len(self._active)
        held = sum(flight.work.held for flight in self._active)
        while len(self._active) == count and held < CACHED_BUDGETS * self.budget:
            if self._open:
                job, task = next(iter(self._open.items()))
                if job.is_waiting:
                    self._start(task, job)
                else:
                    del self._open[job]
            # With nothing in flight the source may wait, so what is finished must be handed over first.
            elif len(self._finished) > (self.budget if count else 0) or not self._open_next():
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
                self._open[opened] = task
        return True

    def _start(self, task: Task, job: Job) -> None:
        try:
            self._active.append(_Flight(task, job, job.start()))
            self._advance(self._active[-1])
        except Exception as error:
            self._fail(task, job, error)

    def _run(self, batch: list[tuple[_Flight, Request]]) -> None:
        results = self._score([request for _, request in batch])
        if results is None:
            self._shrink(batch)
            return
        failed = set()
        for (flight, request), result in zip(batch, results, strict=True):
            if flight.job in failed:  # in another of its windows
                continue
            try:
                with torch.inference_mode():
                    flight.work.take(request, result)
                self._advance(flight)
            except Exception as error:
                failed.add(flight.job)
                self._fail(flight.task, flight.job, error)

    def _score(self, requests: list[Request]) -> Sequence[Any] | None:
        try:
            with torch.inference_mode():
                return self._model(requests)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return None

    def _shrink(self, batch: list[tuple[_Flight, Request]]) -> None:
        first, request = batch[0]
        was_least = len(batch) == 1 and request.is_least
        if was_least and not any(other.work.is_cached for other in self._active if other is not first):
            self._fail(first.task, first.job, MemoryError("not enough memory for one window of it"))
        else:
            self.budget = max(1, min(self.budget, sum(request.size for _, request in batch)) // 2)
        for other in self._active:
            if was_least and other is not first:  # the last resort is to read the others again
                other.work.forget()
            else:
                other.work.recover()
        release_memory(self._model.device)

    def _advance(self, flight: _Flight) -> None:
        task, job, work = flight
        with torch.inference_mode():
            if work.advance():
                return
        self._active.remove(flight)
        if record := job.finish(work):
            task.tokens = job.length
            self._finished.append((task, record))
        elif job.is_waiting:
            self._open = {job: task} | self._open

    def _fail(self, task: Task, job: Job, error: Exception) -> None:
        self._open.pop(job, None)
        self._active = [other for other in self._active if other.job is not job]
        self._finished.append((task, error))
