"""Texts to records, with models that load only when there is a text for them to read."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from unmask.engine import catalog
from unmask.engine.remote.endpoint import PRESETS, Endpoint, is_remote
from unmask.engine.settings import Settings
from unmask.pipelines.escalation import Backlog, Batches, escalate
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank
from unmask.schemas.values import check_locale

if TYPE_CHECKING:
    from unmask.engine.engine import Engine
    from unmask.engine.remote.model import RemoteModel

K = TypeVar("K")


class RecordStream:
    """It can be pickled: neither a loaded model nor a key from the environment goes with it."""

    def __init__(self, plan: Plan, settings: Settings) -> None:
        check_locale(settings.locale, settings.timezone)
        self._below = settings.below
        self._large: _Local | _Remote | None = None
        if settings.escalate is not None:
            if settings.model in PRESETS:
                raise UsageError(
                    f"with --escalate, the first model runs locally, and {settings.model} is remote"
                )
            self._large = _model(plan, replace(settings, model=settings.escalate, escalate=None))
            settings = replace(settings, escalate=None, base_url=None)
        self._first = _model(plan, settings)
        self.model_name = self._first.name

    @property
    def tokens(self) -> int:
        """Those that the first model has read."""
        return self._first.tokens

    @property
    def load_seconds(self) -> float:
        return self._first.load_seconds + (self._large.load_seconds if self._large else 0.0)

    def __call__(self, texts: Iterable[tuple[K, str]]) -> Iterator[tuple[K, Record]]:
        """Pulls `texts` lazily, and yields in order of completion."""
        if self._large is None:
            return self._first.extract(texts)
        return escalate(texts, self._first.extract, self._large.backlog(), self._large.name, self._below)


def _model(plan: Plan, settings: Settings) -> _Local | _Remote:
    return _Remote(plan, settings) if is_remote(settings) else _Local(plan, settings)


def _local_name(model: str | None) -> str:
    try:
        return catalog.describe(model).label
    except UsageError as error:
        if model is None or Path(model).expanduser().exists():
            raise
        advice = "a model on a server needs --base-url, which belongs to --escalate if that is given"
        raise UsageError(f"{error}; {advice}") from error


class _Local:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        self._plan, self._settings = plan, settings
        self._engine: Engine | None = None
        self.name = _local_name(settings.model)
        self.load_seconds = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None, "load_seconds": 0.0}

    @property
    def tokens(self) -> int:
        return self._engine.tokens if self._engine else 0

    def extract(self, texts: Iterable[tuple[K, str]]) -> Iterator[tuple[K, Record]]:
        remaining = iter(texts)
        for key, text in remaining:
            if text and not text.isspace():
                yield from self._load().extract(self._plan, chain([(key, text)], remaining))
                return
            yield key, blank(self._plan, Status.EMPTY)

    def backlog(self) -> Backlog:
        return Batches(self.extract)

    def _load(self) -> Engine:
        if self._engine is None:
            began = time.perf_counter()
            from unmask.engine.engine import Engine

            self._engine = Engine.load(self._settings)
            self.load_seconds = time.perf_counter() - began
        return self._engine


class _Remote:
    load_seconds = 0.0

    def __init__(self, plan: Plan, settings: Settings) -> None:
        self._plan, self._settings = plan, settings
        self._model: RemoteModel | None = None
        self.name = Endpoint.of(settings).model  # a bad address or a missing key shows before any work

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_model": None}

    @property
    def tokens(self) -> int:
        return self._model.tokens if self._model else 0

    def extract(self, texts: Iterable[tuple[K, str]]) -> Iterator[tuple[K, Record]]:
        return self._connect().extract(texts)

    def backlog(self) -> Backlog:
        from unmask.engine.remote.model import Requests

        return Requests(self._connect())

    def _connect(self) -> RemoteModel:
        if self._model is None:
            from unmask.engine.remote.model import RemoteModel

            self._model = RemoteModel(self._plan, self._settings)
        return self._model
