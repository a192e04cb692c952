"""Texts to records, with a model that loads only when there is a text to read."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from unmask.engine import catalog
from unmask.engine.settings import Settings
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank
from unmask.schemas.values import check_locale

if TYPE_CHECKING:
    from unmask.engine.engine import Engine

K = TypeVar("K")


class RecordStream:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        check_locale(settings.locale, settings.timezone)
        self._plan, self._settings = plan, settings
        self._engine: Engine | None = None
        self.model_name = catalog.describe(settings.model).label
        self.load_seconds = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None, "load_seconds": 0.0}

    @property
    def tokens(self) -> int:
        return self._engine.tokens if self._engine else 0

    def __call__(self, texts: Iterable[tuple[K, str]]) -> Iterator[tuple[K, Record]]:
        """Pulls `texts` lazily, and yields in order of completion."""
        remaining = iter(texts)
        for key, text in remaining:
            if text and not text.isspace():
                yield from self._load().extract(self._plan, chain([(key, text)], remaining))
                return
            yield key, blank(self._plan, Status.EMPTY)

    def _load(self) -> Engine:
        if self._engine is None:
            began = time.perf_counter()
            from unmask.engine.engine import Engine

            self._engine = Engine.load(self._settings)
            self.load_seconds = time.perf_counter() - began
        return self._engine
