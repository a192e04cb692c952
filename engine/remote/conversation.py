"""Gets one document's answer: plainer requests for a server that refuses, and another try for a bad reply."""

from __future__ import annotations

import re
from typing import Any

from unmask.engine.remote.dialect import Dialect, Retreat, blamed_part, plainer
from unmask.engine.remote.endpoint import Endpoint
from unmask.engine.remote.replies import Reply
from unmask.engine.remote.transport import Call, Failed, Fault, Transport
from unmask.engine.settings import Settings
from unmask.schemas.plan import Plan

MAX_CHARACTERS = 5_000_000
_BAD_REPLIES = 3
_TOO_LONG = re.compile(
    r"context.(?:length|size|window|limit)|maximum model length|(?:prompt|input) is too (?:long|large)", re.I
)
_SHORTEST_CONTEXT = 1000


class Conversation:
    """Threads share it."""

    def __init__(self, plan: Plan, settings: Settings) -> None:
        self.endpoint = Endpoint.of(settings)
        self._names = {node.name for node in plan.root.fields}
        self._dialect = Dialect(plan, settings, self.endpoint)
        self._transport = Transport(self.endpoint, settings)

    def answer(self, text: str, call: Call) -> dict[str, Any]:
        """Raises `Failed` for this document's faults, and unmask's own errors for the whole job's."""
        if len(text) > MAX_CHARACTERS:
            cause = f"the text has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}; split it"
            raise Failed("text_too_long", cause)
        model, limits = self.endpoint.model, list(self.endpoint.service.answer_tokens)
        for _ in range(_BAD_REPLIES):
            reply = self.reply(text, limits[0], call)
            if reply.refusal:
                raise Failed("remote_refused", f"{model} refused this text: {reply.refusal:.200}")
            if _was_shortened(text, reply):
                cause = f"the server read only {reply.usage['prompt_tokens']:,} tokens of this text"
                raise Failed("text_too_long", f"{cause}; give it a longer context, or split the text")
            if (answer := reply.answer(self._names)) is not None:
                return answer
            if reply.was_cut and len(limits) == 1:
                break
            if reply.was_cut:
                del limits[0]
        if reply.was_cut:
            cause = (
                f"{model}'s answer was cut short by the server's context or the limit of {limits[0]:,} tokens"
            )
            raise Failed("reply_truncated", f"{cause}; split the text, or ask for fewer fields")
        if not reply.content.strip():
            raise Failed("reply_empty", f"{model} gave an empty answer {_BAD_REPLIES} times")
        raise Failed("bad_reply", f"{model} did not answer with one JSON record, but: {reply.content!r:.200}")

    def reply(self, text: str, limit: int, call: Call) -> Reply:
        first = retreat = Retreat(self._dialect.omitted, is_guess=False)
        is_general = True  # whether what had to be left out holds for other documents too

        def is_refusal(fault: Fault) -> bool:
            """llama.cpp, for one, refuses with a 500."""
            named = _TOO_LONG.search(str(fault)) or blamed_part(str(fault), retreat.omitted)
            return fault.status == 501 or (fault.status == 500 and bool(named))

        while True:
            try:
                completion = self._transport.post(
                    self._dialect.request(text, limit, retreat.omitted), call, is_refusal
                )
                break
            except Fault as fault:
                is_general = is_general and not _TOO_LONG.search(str(fault))
                retreat = self._after(fault, retreat)
        if is_general and retreat != first:
            self._dialect.learn(retreat)
        reply = Reply.of(completion)
        call.usage.update(reply.usage)
        call.usage["unconstrained"] = int("json_schema" in retreat.omitted)
        return reply

    def _after(self, fault: Fault, retreat: Retreat) -> Retreat:
        if fault.status == 413 or _TOO_LONG.search(str(fault)):
            # vLLM counts the answer's limit against the context, so the text may fit without one.
            if blamed_part(str(fault), retreat.omitted | {"old_limit_name"}) == "limit":
                return Retreat(retreat.omitted | {"limit"}, retreat.is_guess)
            raise Failed("text_too_long", f"too long for {self.endpoint.model} ({fault.summary}); split it")
        if fault.status == 403 or (next_try := plainer(str(fault), retreat)) is None:
            raise Failed("remote_refused", f"{self.endpoint.address} refused this text ({fault.summary})")
        return next_try


def _was_shortened(text: str, reply: Reply) -> bool:
    """Ollama drops what does not fit and says nothing, but no tokenizer makes fewer tokens than words."""
    read = reply.usage.get("prompt_tokens", 0)
    return read >= _SHORTEST_CONTEXT and len(text.split()) > read
