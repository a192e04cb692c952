"""Builds a schema's automata before a model that writes needs them, and does without those that are slow.

The engine would build them on its own thread and without a time limit, while every other request waited.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import CO_GENERATOR
from time import monotonic, thread_time
from types import FrameType
from typing import TypeVar

from unmask.engine.task import Task
from unmask.engine.writing.grammar import value_automaton
from unmask.schemas.plan import Array, Slot, Struct
from unmask.schemas.record import Draft, Record

GRAMMAR_SECONDS = 3.0

_LOOK_SECONDS = 0.001  # enough to find an automaton in the cache

N = TypeVar("N", bound=Slot | Struct | Array)


class _OutOfTime(Exception):
    pass


@dataclass(eq=False, kw_only=True)
class _Guided(Task):
    """Written under its own plan, and validated under the whole of the original's."""

    original: Task

    def finish(self, draft: Draft) -> Record:
        return self.original.finish(draft)


def with_grammars(task: Task) -> Task:
    """The task to run in its place. The engine finds the automata in `value_automaton`'s cache."""
    root = _affordable(task.plan.root, thread_time() + GRAMMAR_SECONDS, many=False)
    return _Guided(**{**vars(task), "plan": replace(task.plan, root=root)}, original=task)


def _affordable(node: N, deadline: float, *, many: bool) -> N:
    if isinstance(node, Struct):
        return replace(node, fields=tuple(_affordable(child, deadline, many=False) for child in node.fields))
    if isinstance(node, Array):
        return replace(node, item=_affordable(node.item, deadline, many=True))
    if isinstance(node, Slot) and node.rules and not node.options:
        try:
            with _interrupted_at(deadline):
                value_automaton(node, many=many)
        except _OutOfTime:
            return replace(node, rules={})
    return node


@contextmanager
def _interrupted_at(deadline: float) -> Iterator[None]:
    """A thread cannot be stopped from outside, so this one looks at its clock as it calls functions."""
    next_look = monotonic() + _LOOK_SECONDS

    def look(frame: FrameType, *_: object) -> None:
        nonlocal next_look
        # The thread's own clock takes a system call. A generator that is being closed would drop the error.
        if monotonic() > next_look and not frame.f_code.co_flags & CO_GENERATOR:
            next_look = monotonic() + _LOOK_SECONDS
            if thread_time() > deadline:
                raise _OutOfTime

    previous = sys.gettrace()
    sys.settrace(look)
    try:
        yield
    finally:
        sys.settrace(previous)
