"""The optional parts of a request, and how to do without those that a server refuses."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from unmask.engine.remote import prompt
from unmask.engine.remote.endpoint import Endpoint
from unmask.engine.settings import Settings
from unmask.schemas.plan import Plan

Omitted = frozenset[str]

_FORMAT = r"response.?format|structured.?output|grammar|guided|json.?mode"
# In the order of giving way. A refusal that has these words is about that part.
_PARTS = {
    "logprobs": r"log.?prob",
    "seed": r"\bseed\b",
    "json_schema": rf"{_FORMAT}|schema",
    "json_object": rf"{_FORMAT}|json_object",
    "old_limit_name": r"max_completion_tokens",
    "limit": r"max_(?:completion_|new_)?tokens|output tokens|in the completion",
    "temperature": r"temperature",
    "reasoning_effort": r"reasoning",
    "system": r"system (?:role|message|prompt|instruction)|roles must alternate",
}
# For a refusal that names no part: ever plainer requests.
_GUESSES = ({"logprobs", "seed"}, {"json_schema"}, {"json_object"}, {"temperature", "limit"})
# One document that happened to pass without a part does not show that the server refuses it.
_GUESSES_TO_BELIEVE = 3


@dataclass(frozen=True)
class Retreat:
    omitted: Omitted
    is_guess: bool


class Dialect:
    """Shared by a job's requests, so that a refusal is paid for once."""

    def __init__(self, plan: Plan, settings: Settings, endpoint: Endpoint) -> None:
        self._settings, self._endpoint = settings, endpoint
        self._instruction, self._schema = prompt.instruction(plan, settings), prompt.answer_schema(plan)
        service = endpoint.service
        unused = {"logprobs", "seed", "reasoning_effort"} - service.takes
        unused |= set() if settings.temperature else {"seed"}
        unused |= set() if service.limit_parameter == "max_tokens" else {"old_limit_name"}
        self.omitted: Omitted = frozenset(unused)
        self._good_guesses = 0

    def request(self, text: str, limit: int, omitted: Omitted) -> dict[str, Any]:
        settings, document = self._settings, prompt.defused(text)
        turns = [("system", self._instruction), ("user", document)]
        if "system" in omitted:
            turns = [("user", f"{self._instruction}\n\nThe document:\n{document}")]
        coldest, hottest = self._endpoint.service.temperatures
        optional = {
            "logprobs": True,
            "seed": settings.seed,
            "temperature": min(max(settings.temperature, coldest), hottest),
            "reasoning_effort": settings.effort,
        }
        body = {
            "model": self._endpoint.model,
            "messages": [{"role": role, "content": content} for role, content in turns],
            **{name: value for name, value in optional.items() if name not in omitted},
        }
        if "limit" not in omitted:
            body["max_completion_tokens" if "old_limit_name" in omitted else "max_tokens"] = limit
        if "json_schema" not in omitted:
            schema = {"name": "record", "strict": True, "schema": self._schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif "json_object" not in omitted:
            body["response_format"] = {"type": "json_object"}
        return body

    def learn(self, retreat: Retreat) -> None:
        """A request without these parts was answered."""
        self._good_guesses += retreat.is_guess
        if not retreat.is_guess or self._good_guesses >= _GUESSES_TO_BELIEVE:
            self.omitted |= retreat.omitted


def blamed_part(refusal: str, omitted: Omitted) -> str | None:
    return next(
        (part for part, words in _PARTS.items() if part not in omitted and re.search(words, refusal, re.I)),
        None,
    )


def plainer(refusal: str, last: Retreat) -> Retreat | None:
    """What to leave out next, or None if there is nothing more."""
    if part := blamed_part(refusal, last.omitted):
        return Retreat(last.omitted | {part}, last.is_guess)
    guess = next((parts for parts in _GUESSES if not parts <= last.omitted), None)
    return Retreat(last.omitted | guess, is_guess=True) if guess else None
