"""A span hole's vocabulary: which stretches of a document are values of a slot."""

from __future__ import annotations

import re
from time import thread_time
from weakref import WeakKeyDictionary

from unmask.schemas.formats import FORMATS
from unmask.schemas.patterns import MATCH_SECONDS, TOO_SLOW, unmatched_pattern
from unmask.schemas.plan import Kind, Slot
from unmask.schemas.values import Reading, ValueReader

_WHITESPACE = re.compile(r"\s+")
_LINE_BREAK = re.compile("[\n\r\v\f\x85\u2028\u2029]")

# A document has thousands of spans, so a limit on each match is not enough: slow matches add up per document.
_SLOW_MATCH_SECONDS = 0.001
_slow_seconds: WeakKeyDictionary[ValueReader, dict[str, float]] = WeakKeyDictionary()


def read_span(slot: Slot, reader: ValueReader, text: str, start: int, end: int) -> Reading | None:
    """The value that `text[start:end]` gives the slot, or None. Bounds are left to validation."""
    if slot.kind in (Kind.CHOICE, Kind.CONST):
        return None
    if slot.kind is not Kind.STRING:
        return reader.read(slot.kind, start, end)
    printed = text[start:end]
    value = printed.strip()
    if not value:
        return None
    start += len(printed) - len(printed.lstrip())
    end = start + len(value)
    if _LINE_BREAK.search(value):
        value = _WHITESPACE.sub(lambda gap: " " if _LINE_BREAK.search(gap[0]) else gap[0], value)
    is_valid = FORMATS.get(slot.rules.get("format", ""))
    if is_valid and not is_valid(value):
        return None
    if "pattern" in slot.rules:
        try:
            if not _matches(slot, reader, value):
                return None
        except TimeoutError:
            return Reading(None, start, end, f"{value!r:.60} {TOO_SLOW}", "pattern_timeout")
    return Reading(value, start, end)


def _matches(slot: Slot, reader: ValueReader, value: str) -> bool:
    pattern = slot.rules["pattern"]
    spent = _slow_seconds.get(reader, {}).get(pattern, 0.0)
    if spent > 2 * MATCH_SECONDS:
        raise TimeoutError
    began = thread_time()
    try:
        return unmatched_pattern(slot.rules, value) is None
    finally:
        if (seconds := thread_time() - began) > _SLOW_MATCH_SECONDS:
            _slow_seconds.setdefault(reader, {})[pattern] = spent + seconds
