"""A remote model, as the pipeline uses it: texts in, validated records out, several requests at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from unmask.engine.remote.conversation import Conversation
from unmask.engine.remote.drafts import Drafter
from unmask.engine.remote.pacing import Stopped
from unmask.engine.remote.transport import Call, Failed
from unmask.engine.settings import Settings
from unmask.engine.task import Task
from unmask.schemas.errors import UnfinishedError
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank, finish

K = TypeVar("K")

_FAILURES_BEFORE_CHECK = 8
_CHECK_TEXT, _CHECK_TOKENS = "This document is empty.", 64
_POLL_SECONDS = 0.2


class RemoteModel:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        self.plan, self.settings = plan, settings
        self.conversation = Conversation(plan, settings)
        self.tokens = 0  # of the prompts answered so far
        self._failures_in_a_row = 0

    def extract(self, texts: Iterable[tuple[K, str]]) -> Iterator[tuple[K, Record]]:
        """Pulls texts as there is room for them, and yields records in the order that they finish."""
        with closing(Requests[K](self)) as requests:
            for key, text in texts:
                if text and not text.isspace():
                    requests.put(key, text)
                else:
                    yield key, blank(self.plan, Status.EMPTY)
                yield from requests.take()
            yield from requests.take(everything=True)

    def record(self, text: str, outcome: dict[str, Any] | Failed, call: Call) -> Record:
        """Runs on the caller's thread, as the user's validators expect."""
        self.tokens += call.usage["prompt_tokens"]
        if isinstance(outcome, Failed):
            self._check_server(outcome, call)
            record = blank(self.plan, Status.ERROR, str(outcome), outcome.code)
        else:
            self._failures_in_a_row = 0
            try:
                record = self._validated(text, outcome, call)
            except Exception as error:  # one bad answer never stops a job
                record = blank(self.plan, Status.ERROR, f"the answer cannot be read: {error!r}", "bad_reply")
        return replace(record, usage=dict(+call.usage))

    def _validated(self, text: str, answer: dict[str, Any], call: Call) -> Record:
        drafter = Drafter(text, self.settings)
        draft = drafter.draft(self.plan.root, answer)
        if drafter.unscored:
            call.usage["unscored"] = 1
            return finish(self.plan, draft)
        return Task(self.plan, text, self.settings).finish(draft)

    def _check_server(self, failure: Failed, call: Call) -> None:
        """After a run of failures, a harmless text tells a broken server from a run of bad documents."""
        self._failures_in_a_row += failure.code.startswith("remote_")
        if self._failures_in_a_row >= _FAILURES_BEFORE_CHECK:
            self._failures_in_a_row = 0
            try:
                self.conversation.reply(_CHECK_TEXT, _CHECK_TOKENS, call)
            except Failed:
                cause = f"every request to {self.settings.model} fails, the last so: {failure}"
                raise UnfinishedError(f"{cause}; put that right and run the same command again") from None
            except Stopped:
                pass  # the request that stopped the job reports why


class Requests(Generic[K]):
    """The texts in flight. Each has a daemon thread, so that an interrupt never waits for a slow server."""

    def __init__(self, model: RemoteModel) -> None:
        self._model = model
        self._stopped = threading.Event()
        self._finished: SimpleQueue[tuple[K, str, Any, Call]] = SimpleQueue()
        self._in_flight = 0

    def put(self, key: K, text: str) -> None:
        self._in_flight += 1
        threading.Thread(target=self._ask, args=(key, text), name="unmask-request", daemon=True).start()

    def take(self, everything: bool = False) -> Iterator[tuple[K, Record]]:
        """The records that are ready. It waits until there is room for another text, or for all of them."""
        most = 0 if everything else self._model.settings.concurrency - 1
        failure = None
        while not self._finished.empty() or (self._in_flight > most and not failure):
            try:
                key, text, outcome, call = self._finished.get(timeout=_POLL_SECONDS)
            except Empty:  # on Windows, only a wait that ends can be interrupted
                continue
            if isinstance(outcome, dict | Failed):
                self._in_flight -= 1
                yield key, self._model.record(text, outcome, call)
            elif not isinstance(outcome, Stopped):
                failure = failure or outcome
        if failure:
            raise failure

    def close(self) -> None:
        self._stopped.set()

    def _ask(self, key: K, text: str) -> None:
        call = Call(self._stopped)
        outcome: dict[str, Any] | Exception
        try:
            outcome = self._model.conversation.answer(text, call)
        except Exception as error:
            outcome = error
        self._finished.put((key, text, outcome, call))
