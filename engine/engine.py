"""The engine's front door: texts in, records out."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

import torch

from unmask.engine.adapter import AdapterCard, adapter_folder
from unmask.engine.devices import pick_device, pick_precision, token_budget
from unmask.engine.document import Document
from unmask.engine.holes import compile_form
from unmask.engine.scheduler import Scheduler
from unmask.engine.settings import Settings
from unmask.engine.span_model import SpanModel
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank

K = TypeVar("K")

MAX_CHARACTERS = 20_000_000

_loading = threading.Lock()


class Engine:
    def __init__(self, model: SpanModel, settings: Settings, budget: int | None = None) -> None:
        self._model, self._settings = model, settings
        self.budget = budget or token_budget(model.device)
        self.tokens = 0  # of the documents finished so far

    @classmethod
    def load(cls, settings: Settings) -> Engine:
        folder = adapter_folder(settings.model).resolve()
        with _loading:
            model = _shared_model(folder, AdapterCard.read(folder).digest, pick_device(settings.device))
        return cls(model, settings)

    def extract(self, plan: Plan, texts: Iterable[tuple[K, str]]) -> Iterator[tuple[K, Record]]:
        """Pulls texts as there is room for them, and yields records in the order that they finish."""
        form = compile_form(plan.root)
        documents = (
            (key, _refusal(plan, text) or partial(Document, text, plan, form, self._model, self._settings))
            for key, text in texts
        )
        scheduler = Scheduler(self._model, documents, self.budget, self._count)
        for key, outcome in scheduler:
            self.budget = scheduler.budget
            yield key, outcome if isinstance(outcome, Record) else _failure(plan, outcome)

    def _count(self, tokens: int) -> None:
        self.tokens += tokens


@lru_cache(maxsize=1)
def _shared_model(folder: Path, digest: str, device: torch.device) -> SpanModel:
    """The last model stays loaded for the next call. `digest` notices an adapter that was replaced."""
    return SpanModel.load(folder).place(device, pick_precision(device), merge=True)


def _refusal(plan: Plan, text: str) -> Record | None:
    if not text or text.isspace():
        return blank(plan, Status.EMPTY)
    if len(text) > MAX_CHARACTERS:
        cause = f"the text has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}; split it"
        return blank(plan, Status.ERROR, cause, "text_too_long")
    return None


def _failure(plan: Plan, error: Exception) -> Record:
    if isinstance(error, MemoryError):
        return blank(
            plan, Status.ERROR, "the model ran out of memory; free some, or use --device cpu", "out_of_memory"
        )
    return blank(plan, Status.ERROR, f"the model failed on this text: {error!r}", "model_failed")
