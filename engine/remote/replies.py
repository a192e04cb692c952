"""A chat completion, reduced to its JSON object and the probability of each value in it."""

from __future__ import annotations

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any

from unmask.engine.remote.prompt import restored

_SCALAR = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"(?P<key>\s*:)?|[^\s\[\]{},:"]+', re.DOTALL)
_THINKING = re.compile(r"\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_OBJECTS_TRIED = 50
# Numbers keep their digits, and a line break typed inside a string is taken as meant.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal, strict=False)


@dataclass(frozen=True)
class Written:
    """One JSON scalar of the answer."""

    value: str | Decimal | bool | None
    text: str
    probability: float | None


@dataclass(frozen=True)
class Reply:
    content: str
    was_cut: bool
    refusal: str | None
    usage: dict[str, int]
    tokens: list[tuple[bytes, float]]  # with their log-probabilities, if the server gave them

    @classmethod
    def of(cls, completion: dict[str, Any]) -> Reply:
        choice = _mapping(next(iter(completion["choices"]), None))
        message, reason = _mapping(choice.get("message")), choice.get("finish_reason")
        content = message.get("content")
        if isinstance(content, list):
            content = "".join(str(_mapping(part).get("text") or "") for part in content)
        refusal = message.get("refusal") or ("its content filter" if reason == "content_filter" else None)
        return cls(
            content=_valid(content) if isinstance(content, str) else "",
            was_cut=reason == "length",
            refusal=refusal and _valid(str(refusal)),
            usage=_usage(_mapping(completion.get("usage"))),
            tokens=_tokens(_mapping(choice.get("logprobs")).get("content")),
        )

    def answer(self, names: Collection[str]) -> dict[str, Any] | None:
        """The one object with any of these fields, whatever text is around it. Its leaves are `Written`."""
        try:
            spans = {self.content[start:end]: start for start, end in _objects(self.content, names)}
            return self._annotated(*spans.popitem()) if len(spans) == 1 else None
        except (RecursionError, ArithmeticError):
            return None

    def _annotated(self, source: str, start: int) -> dict[str, Any]:
        """Swaps each scalar for its number, so that the JSON parser puts each in its place."""
        chances, leaves = _Chances(self.content, self.tokens), list[Written]()

        def number(found: re.Match[str]) -> str:
            if found["key"]:
                return found[0]
            value, text = _DECODER.decode(found[0]), found[0]
            if isinstance(value, str):
                value = text = restored(_valid(value))
            leaves.append(Written(value, text, chances.of(start + found.start(), start + found.end())))
            return str(len(leaves) - 1)

        skeleton = _SCALAR.sub(number, source)
        return dict(json.loads(skeleton, parse_int=lambda index: leaves[int(index)], strict=False))


class _Chances:
    def __init__(self, content: str, tokens: list[tuple[bytes, float]]) -> None:
        # Reasoning may come before the content, and an end marker after it.
        self._shift = b"".join(piece for piece, _ in tokens).rfind(content.encode())
        if self._shift >= 0:
            self._bytes_before = [0, *accumulate(len(character.encode()) for character in content)]
            self._edges = [0, *accumulate(len(piece) for piece, _ in tokens)]
            self._logs = [log for _, log in tokens]

    def of(self, start: int, end: int) -> float | None:
        """The probability of the tokens that spell these characters."""
        if self._shift < 0:
            return None
        first = bisect_right(self._edges, self._shift + self._bytes_before[start]) - 1
        stop = bisect_left(self._edges, self._shift + self._bytes_before[end])
        return math.exp(sum(self._logs[first:stop]))


def _objects(content: str, names: Collection[str]) -> Iterator[tuple[int, int]]:
    thinking = _THINKING.match(content)
    position = thinking.end() if thinking else 0
    for _ in range(_MOST_OBJECTS_TRIED):
        if (start := content.find("{", position)) < 0:
            return
        try:
            found, position = _DECODER.raw_decode(content, start)
        except json.JSONDecodeError:
            if re.match(r'\{\s*"', content[start : start + 100]):
                return  # a broken answer: an object inside it must not pass for the whole
            position = start + 1
            continue
        repeats_schema = "properties" in found and "properties" not in names
        if content.strip() == "{}" or (not found.keys().isdisjoint(names) and not repeats_schema):
            yield start, position


def _tokens(entries: Any) -> list[tuple[bytes, float]]:
    try:
        return [
            (bytes(list(entry.get("bytes") or entry["token"].encode())), min(0.0, float(entry["logprob"])))
            for entry in entries
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        return []


def _usage(usage: dict[str, Any]) -> dict[str, int]:
    counts = {
        "prompt_tokens": usage.get("prompt_tokens"),
        "completion_tokens": usage.get("completion_tokens"),
        "cached_tokens": _mapping(usage.get("prompt_tokens_details")).get("cached_tokens"),
        "reasoning_tokens": _mapping(usage.get("completion_tokens_details")).get("reasoning_tokens"),
    }
    return {name: count for name, count in counts.items() if isinstance(count, int) and count > 0}


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _valid(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
