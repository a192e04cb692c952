"""The served model, as the event loop sees it."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from unmask.engine.adapter import AdapterCard, adapter_folder
from unmask.engine.catalog import describe
from unmask.engine.hub import base_folder
from unmask.engine.settings import Settings
from unmask.engine.task import Step, Task
from unmask.schemas.record import Record
from unmask.server.engine_thread import EngineThread

# Each step holds the whole draft, so a slow client can miss some without harm.
_MOST_UNSENT_STEPS = 64


@dataclass(frozen=True)
class ServedModel:
    label: str
    can_write: bool
    settings: Settings  # for requests that do not choose their own
    engine: EngineThread
    # For a model that copies values, and so writes no tokens of its own.
    count_tokens: Callable[[str], int] | None = None

    @classmethod
    def load(cls, settings: Settings) -> ServedModel:
        from unmask.engine.engine import Engine
        from unmask.engine.tokens import Tokenizer

        info = describe(settings.model)
        engine = EngineThread(lambda: Engine.load(settings))
        if info.can_write:
            return cls(info.label, True, settings, engine)
        card = AdapterCard.read(adapter_folder(settings.model))
        tokenizer = Tokenizer(base_folder(card.base, card.revision) / "tokenizer.json")
        return cls(info.label, False, settings, engine, lambda text: len(tokenizer.ids(text)))

    async def run(self, task: Task, watch: Callable[[Step], Awaitable[None]] | None = None) -> Record:
        """Cancelling this takes the task off the engine."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        events: deque[Step | Record] = deque(maxlen=_MOST_UNSENT_STEPS)

        def post(event: Step | Record) -> None:
            events.append(event)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(arrived.set)

        task.on_step = post if watch else None
        self.engine.submit(task, post)
        try:
            while True:
                await arrived.wait()
                arrived.clear()
                while events:
                    if isinstance(event := events.popleft(), Record):
                        return event
                    if watch:
                        await watch(event)
        finally:
            self.engine.withdraw(task)
