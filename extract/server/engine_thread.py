"""The one thread that runs the model. Requests hand it tasks, which join the batch in flight."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from unmask.engine.engine import Engine
from unmask.engine.task import Task
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank

Done = Callable[[Record], None]

_log = logging.getLogger(__name__)


class EngineThread:
    def __init__(self, load: Callable[[], Engine]) -> None:
        """Returns once the model is loaded."""
        self._changed = threading.Condition()
        self._waiting: dict[Task, Done] = {}
        self._running: dict[Task, Done] = {}
        self._closed = False
        loaded: Future[Engine] = Future()
        self._thread = threading.Thread(target=self._work, args=(load, loaded), name="engine", daemon=True)
        self._thread.start()
        self.engine = loaded.result()

    def counts(self) -> dict[str, int]:
        with self._changed:
            return {"waiting": len(self._waiting), "running": len(self._running)}

    def submit(self, task: Task, done: Done) -> None:
        """`done` is called on the engine's thread, once, unless the task is withdrawn."""
        with self._changed:
            self._waiting[task] = done
            self._changed.notify()

    def withdraw(self, task: Task) -> None:
        """A task that has started leaves the batch after the current pass."""
        with self._changed:
            task.cancelled = True
            self._waiting.pop(task, None)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for task in [*self._waiting, *self._running]:
                self.withdraw(task)
            self._changed.notify()
        self._thread.join()

    def _work(self, load: Callable[[], Engine], loaded: Future[Engine]) -> None:
        # Loading on another thread would leave PyTorch with a second pool of workers, which slows the first.
        try:
            engine = load()
        except BaseException as error:
            loaded.set_exception(error)
            return
        loaded.set_result(engine)
        while not self._closed:
            try:
                for task, record in engine.run(self._tasks()):
                    self._finish(task, record)
            except Exception as error:  # a failed pass costs the requests in it, not the server
                _log.exception("The model failed")
                for task in list(self._running):
                    self._finish(
                        task, blank(task.plan, Status.ERROR, f"the model failed: {error!r}", "model_failed")
                    )

    def _tasks(self) -> Iterator[Task | None]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._running or self._closed)
                if self._closed:
                    return
                if task := next(iter(self._waiting), None):
                    self._running[task] = self._waiting.pop(task)
            yield task

    def _finish(self, task: Task, record: Record) -> None:
        with self._changed:
            done = self._running.pop(task)
        done(record)
