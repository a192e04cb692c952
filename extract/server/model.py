"""The served model, as the event loop sees it."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from unmask.engine.catalog import describe
from unmask.engine.decoder import ChatTokenizer
from unmask.engine.engine import Engine
from unmask.engine.settings import Settings
from unmask.engine.task import Step, Task
from unmask.schemas.record import Record
from unmask.server.engine_thread import EngineThread

# Each step holds the whole draft, so a slow client can miss some without harm.
_MOST_UNSENT_STEPS = 64


class ServedModel:
    """`settings` are for the requests that do not choose their own."""

    def __init__(self, label: str, settings: Settings, load: Callable[[], Engine]) -> None:
        self.label, self.settings = label, settings
        self.thread = EngineThread(load)
        self.can_write = self.thread.engine.can_write
        self._tokenizer = self.thread.engine._model.tokenizer

    @classmethod
    def load(cls, settings: Settings) -> ServedModel:
        return cls(describe(settings.model).label, settings, lambda: Engine.load(settings))

    def close(self) -> None:
        self.thread.close()

    def count_tokens(self, text: str) -> int:
        tokenizer = self._tokenizer
        return len(tokenizer.encode(text) if isinstance(tokenizer, ChatTokenizer) else tokenizer.ids(text))

    def count_prompt(self, task: Task) -> int:
        """For a chat that was ended early, which the engine does not count."""
        assert isinstance(self._tokenizer, ChatTokenizer) and task.messages is not None
        return len(self._tokenizer.chat(task.messages))

    async def run(self, task: Task, watch: Callable[[Step], Awaitable[None]] | None = None) -> Record:
        """Cancelling this takes the task off the engine."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        events: deque[Step | Record] = deque(maxlen=_MOST_UNSENT_STEPS)

        def post(event: Step | Record) -> None:
            events.append(event)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(arrived.set)

        task.on_step = post if watch else None
        self.thread.submit(task, post)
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
            self.thread.withdraw(task)
