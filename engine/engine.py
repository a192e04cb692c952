"""The engine's front door: texts in, records out."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import torch

from unmask.engine.adapter import AdapterCard, adapter_folder
from unmask.engine.catalog import is_checkpoint
from unmask.engine.decoder import load_checkpoint
from unmask.engine.devices import pick_device, pick_precision, token_budget
from unmask.engine.document import Document
from unmask.engine.scheduler import Cancelled, Job, Scheduler
from unmask.engine.settings import Settings
from unmask.engine.span_job import SpanJob
from unmask.engine.span_model import SpanModel
from unmask.engine.task import Task
from unmask.engine.writing.job import open_job
from unmask.engine.writing.writer import Writer
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank

K = TypeVar("K")

MAX_CHARACTERS = 20_000_000

_MODEL_SUFFIXES = (".json", ".safetensors")
_loading = threading.Lock()


class Engine:
    def __init__(self, model: SpanModel | Writer, settings: Settings, budget: int | None = None) -> None:
        self._model, self._settings = model, settings
        self.budget = budget or (
            model.token_budget() if isinstance(model, Writer) else token_budget(model.device)
        )
        self.tokens = 0  # of the documents finished so far

    @property
    def can_write(self) -> bool:
        """Whether the model can chat, and write text that is not in the document."""
        return isinstance(self._model, Writer)

    @classmethod
    def load(cls, settings: Settings) -> Engine:
        name, device = settings.model, pick_device(settings.device)
        with _loading:
            if name is not None and is_checkpoint(name):
                return cls(_shared_writer(name, _stamps(name), device), settings)
            folder = adapter_folder(name).resolve()
            return cls(_shared_model(folder, AdapterCard.read(folder).digest, device), settings)

    def extract(self, plan: Plan, texts: Iterable[tuple[K, str]]) -> Iterator[tuple[K, Record]]:
        """Pulls texts as there is room for them, and yields records in the order that they finish."""
        for task, record in self.run(Task(plan, text, self._settings, key) for key, text in texts):
            yield task.key, record

    def run(self, tasks: Iterable[Task | None]) -> Iterator[tuple[Task, Record]]:
        """A source with no task ready gives None while others are in flight, and waits while none is."""
        scheduler = Scheduler(self._model, tasks, self._open, self.budget)
        for task, outcome in scheduler:
            self.budget = scheduler.budget
            self.tokens += task.tokens
            yield task, outcome if isinstance(outcome, Record) else _failure(task.plan, outcome)

    def _open(self, task: Task) -> Job | Record:
        if isinstance(self._model, Writer):
            text = task.text if task.messages is None else "".join(map("".join, task.messages))
            return _refusal(task.plan, text) or open_job(task, self._model)
        if task.is_chat:
            cause = (
                "this model copies values from a document and cannot write; name one that can with --model"
            )
            return blank(task.plan, Status.ERROR, cause, "cannot_write")
        return _refusal(task.plan, task.text) or SpanJob(Document(task, self._model))


@lru_cache(maxsize=2)
def _shared_model(folder: Path, digest: str, device: torch.device) -> SpanModel:
    """The last two stay loaded, for the next call. `digest` notices an adapter that was replaced."""
    return SpanModel.load(folder).place(device, pick_precision(device), merge=True)


@lru_cache(maxsize=1)
def _shared_writer(name: str, stamps: tuple[tuple[Path, int], ...], device: torch.device) -> Writer:
    """The last one stays loaded. `stamps` notices a folder whose files were replaced."""
    return Writer(load_checkpoint(name, device))


def _stamps(name: str) -> tuple[tuple[Path, int], ...]:
    files = sorted(Path(name).expanduser().resolve().glob("*"))
    return tuple(
        (file, file.stat().st_mtime_ns) for file in files if file.suffix in _MODEL_SUFFIXES and file.is_file()
    )


def _refusal(plan: Plan, text: str) -> Record | None:
    if not text or text.isspace():
        return blank(plan, Status.EMPTY)
    if len(text) > MAX_CHARACTERS:
        cause = f"the text has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}; split it"
        return blank(plan, Status.ERROR, cause, "text_too_long")
    return None


def _failure(plan: Plan, error: Exception) -> Record:
    if isinstance(error, Cancelled):
        return blank(plan, Status.ERROR, "cancelled by the caller", "cancelled")
    if isinstance(error, MemoryError):
        return blank(
            plan, Status.ERROR, "the model ran out of memory; free some, or use --device cpu", "out_of_memory"
        )
    return blank(plan, Status.ERROR, f"the model failed on this text: {error!r}", "model_failed")
