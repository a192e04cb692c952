"""Cuts a document that exceeds the context into overlapping parts, and joins what they give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from unmask.engine.writing.locating import cells
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct
from unmask.schemas.record import Found

OVERLAP = 0.15
_MOST_CHARACTERS_PER_TOKEN = 8  # only a first guess, which is then cut down to fit


def cut_parts(text: str, room: int, count_tokens: Callable[[str], int]) -> list[tuple[int, int]]:
    """Stretches of at most `room` tokens, cut between lines where there are any, or else between words."""
    parts, start = [], 0
    while True:
        end = min(len(text), start + room * _MOST_CHARACTERS_PER_TOKEN)
        while True:
            end = end if end == len(text) else _break_before(text, (start + end) // 2, end)
            if (count := count_tokens(text[start:end])) <= room:
                break
            end = start + (end - start) * room // count
        parts.append((start, end))
        if end == len(text):
            return parts
        overlap = int(OVERLAP * (end - start))
        start = _break_before(text, end - 2 * overlap, end - overlap)


def _break_before(text: str, earliest: int, latest: int) -> int:
    return text.rfind("\n", earliest, latest) + 1 or text.rfind(" ", earliest, latest) + 1 or latest


def join_drafts(node: Node, drafts: Sequence[Any]) -> Any:
    """`drafts` has one for each part, in order."""
    if len(drafts) == 1:
        return drafts[0]
    if isinstance(node, Struct):
        return {
            child.name: join_drafts(child, [(draft or {}).get(child.name) for draft in drafts])
            for child in node.fields
        }
    if isinstance(node, Array):
        return _join_items(node, drafts)
    best = max(filter(None, drafts), key=_merit, default=None)
    return _of_one_part(node, best, len(drafts)) if best else None


def _merit(found: Found) -> tuple[bool, float]:
    """What holds in one part holds for the document; a part that lacks the answer is apt to invent one."""
    return found.start is not None or found.value is True, found.confidence


def _of_one_part(slot: Slot, found: Found, parts: int) -> Found:
    if slot.kind is Kind.CHOICE or found.start is not None or found.problem:
        return found
    problem = (
        f"is not printed, and was written from one of {parts} parts, as the document exceeds the model's "
        "context; use a model with a longer one"
    )
    return replace(found, problem=problem, problem_code="context_too_long")


def _join_items(array: Array, drafts: Sequence[Any]) -> list[Any]:
    """An item that two parts found is kept once, as the part that saw more of it gave it."""
    items: list[Any] = []
    earlier: dict[Any, int] = {}
    for draft in drafts:
        own = {}
        for item in draft or ():
            key = _identity(array.item, item)
            if (index := earlier.get(key, len(items))) == len(items):
                items.append(item)
            else:
                items[index] = max(items[index], item, key=lambda each: len(list(cells(array.item, each))))
            own[key] = index
        earlier |= own
    return items


def _identity(node: Node, item: Any) -> Any:
    """Where its longest printed value is; or, if none is printed, what it says."""
    values = [found for _, found in cells(node, item)]
    printed = [found for found in values if found.start is not None]
    if not printed:
        return tuple(found.text for found in values)
    return max(printed, key=lambda found: len(found.text)).start
