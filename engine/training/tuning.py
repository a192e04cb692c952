"""Trains an adapter further on a user's examples, within a budget of tokens and of time."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import torch

from unmask.engine.devices import pick_device, pick_precision
from unmask.engine.span_model import SpanModel
from unmask.engine.training.examples import Example
from unmask.engine.training.lessons import Lesson, LessonWriter
from unmask.engine.training.trainer import Trainer
from unmask.schemas.errors import UsageError

PACE = 0.6  # of the rates that the built-in adapter was trained at
PASSES = 16
FEWEST_TOKENS, MOST_TOKENS = 30_000, 150_000
# At these shares of a time limit the run is shortened to what its speed allows, so that its rate can decay.
_REPLAN_AT = (0.2, 0.55)
_ROWS_MEASURED = 200


class _BudgetSpent(Exception):
    """The next lesson would go over the budget."""


def default_budget(examples: Sequence[Example], model: SpanModel) -> int:
    """Many passes over a few documents, and at least one over many."""
    rows = _one_pass(examples, random.Random(0))
    sample = [_lesson(row, model, 0) for row in rows[:_ROWS_MEASURED]]
    one_pass = len(rows) * sum(lesson.request.size for lesson in sample if lesson) // len(sample)
    return max(FEWEST_TOKENS, min(PASSES * one_pass, MOST_TOKENS), one_pass)


class Tuning:
    """`folder` holds the state to resume from. `source` names the examples in the adapter's card."""

    def __init__(self, model: SpanModel, device: str, folder: Path, source: str) -> None:
        place = pick_device(device)
        self._model = model.place(place, pick_precision(place), merge=False)
        self._trainer = Trainer(self._model, folder, pace=PACE)
        self._trainer.resume()
        self._seen = model.card.trained_on.setdefault(source, {"examples": 0, "tokens": 0})
        self._trainer.tokens = self._seen["tokens"]

    @property
    def tokens(self) -> int:
        return self._trainer.tokens

    def run(
        self, examples: Sequence[Example], budget: int, seconds: float | None, on_step: Callable[[int], bool]
    ) -> bool:
        """`on_step` gets the planned length, and may return True to stop. True if `budget` is spent."""
        began, tokens_then, planned = time.monotonic(), self.tokens, budget

        def stop(share: float) -> bool:
            is_late = seconds is not None and time.monotonic() - began > share * seconds
            return on_step(planned) or (is_late and self.tokens > tokens_then)

        lessons = self._lessons(examples, budget)
        # Impossible spans give denormal gradients, which are very slow.
        torch.set_flush_denormal(True)
        try:
            for share in (*_REPLAN_AT, 1.0) if seconds is not None else (1.0,):
                self._trainer.run(lessons, planned, lambda _: None, partial(stop, share))
                if on_step(planned) or self.tokens >= budget:
                    break
                if seconds is not None:
                    speed = (self.tokens - tokens_then) / (time.monotonic() - began)
                    planned = min(budget, tokens_then + int(speed * seconds))
        except _BudgetSpent:
            self._seen["tokens"] = self.tokens
            self._trainer.save()
            return True
        finally:
            torch.set_flush_denormal(False)
        return self.tokens >= budget

    def _lessons(self, examples: Sequence[Example], budget: int) -> Iterator[Lesson]:
        """They follow from the count of those drawn, so a resumed run goes on as if it had never stopped."""
        drawn = failed = 0
        for number in count():
            rows = _one_pass(examples, random.Random(number))
            for row in rows:
                drawn += 1
                if drawn <= self._seen["examples"]:
                    continue
                lesson = _lesson(row, self._model, drawn)
                failed = 0 if lesson else failed + 1
                if failed > 20 * len(rows):
                    raise UsageError(
                        "nothing can be taught: lists inside rows and rows of enums alone never are"
                    )
                if lesson and self.tokens and self._seen["tokens"] + lesson.request.size > budget:
                    raise _BudgetSpent
                self._seen["examples"] = drawn
                if lesson:
                    self._seen["tokens"] += lesson.request.size
                    yield lesson


def _lesson(row: dict[str, Any], model: SpanModel, seed: int) -> Lesson | None:
    return LessonWriter(row, model.tokenizer, model.scribe, random.Random(seed)).write()


def _one_pass(examples: Sequence[Example], rng: random.Random) -> list[dict[str, Any]]:
    """Every window with an answer, and of a long document as many again that have none."""
    rows = []
    for example in examples:
        blanks = min(len(example.blank), max(len(example.answered), 1))
        rows += example.answered + rng.sample(example.blank, blanks)
    rng.shuffle(rows)
    return rows
