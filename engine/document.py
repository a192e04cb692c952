"""One document's way through the engine: its windows, then its record."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from unmask.engine.candidates import Passage
from unmask.engine.holes import Form, Hole, Path, compile_form, value_at
from unmask.engine.merging import merge
from unmask.engine.refinement import EFFORTS, Refinement, Steps
from unmask.engine.span_model import SpanModel
from unmask.engine.task import HoleView, Step, Task
from unmask.engine.windows import cut_windows
from unmask.schemas.record import Draft, Found, Record
from unmask.schemas.validation import finish
from unmask.schemas.values import ValueReader


class Document:
    def __init__(self, task: Task, model: SpanModel) -> None:
        text, settings = task.text, task.settings
        self._task, self._form = task, compile_form(task.plan.root)
        effort = EFFORTS[settings.effort]
        self._retries_left = effort.remasks
        self._rejected: dict[Hole, list[Any]] = defaultdict(list)
        reader = ValueReader(text, locale=settings.locale, timezone=settings.timezone)
        tokens = model.tokenizer.document(text)
        self.length = len(tokens)
        self.windows = [
            Refinement(
                model,
                self._form,
                Passage(text, reader, tokens[cut.first : cut.stop], cut),
                effort,
                self._rejected,
                self._show if task.on_step else None,
            )
            for cut in cut_windows(tokens, model.card.sizes)
        ]
        self.waiting: deque[tuple[Refinement, Steps]] = deque(
            (window, window.steps()) for window in self.windows
        )
        self._unfinished = len(self.waiting)

    def window_finished(self) -> Record | None:
        """The record once every window is done, unless rejected values send some back to `waiting`."""
        self._unfinished -= 1
        if self._unfinished:
            return None
        draft = merge(self._form, self.windows, self._rejected)
        if self._retries_left:
            self._retries_left -= 1
            self._queue_retries(draft, finish(self._task.plan, draft))
        return None if self.waiting else self._task.finish(draft)

    def _show(self, window: Refinement, number: int, holes: list[HoleView]) -> None:
        assert self._task.on_step is not None
        draft = merge(self._form, self.windows, self._rejected)
        self._task.on_step(Step(number, holes, draft, self.windows.index(window) + 1, len(self.windows)))

    def _queue_retries(self, draft: Draft, record: Record) -> None:
        broken = {
            (item.start, item.text, _without_indexes(item.field)) for item in record.evidence if item.problem
        }
        holes: dict[Refinement, set[Hole]] = defaultdict(set)
        for hole, path, found in _leaves(self._form, draft, ()):
            # An ambiguous or unreadable value is still the right place: a runner-up would be a misread.
            is_new = not found.problem and found.value not in self._rejected[hole]
            if is_new and (found.start, found.text, ".".join(path)) in broken:
                self._rejected[hole].append(found.value)
                for window in self.windows:
                    tokens = window.passage.tokens
                    if found.start is None or tokens.starts[0] <= found.start < tokens.ends[-1]:
                        holes[window].add(hole)
        self.waiting.extend((window, window.retry(masked)) for window, masked in holes.items())
        self._unfinished = len(self.waiting)


def _without_indexes(field: str) -> str:
    return re.sub(r"\[\d+\]", "", field)


def _leaves(form: Form, draft: Draft, prefix: Path) -> Iterator[tuple[Hole, Path, Found]]:
    """Single values only: a rejected list item has no runner-up."""
    for hole in form.holes:
        if isinstance(found := value_at(draft, hole.path), Found):
            yield hole, (*prefix, *hole.path), found
    for table in form.tables:
        for row in value_at(draft, table.path):
            yield from _leaves(table, row, (*prefix, *table.path))
