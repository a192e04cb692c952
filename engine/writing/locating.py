"""Finds where the values that a model wrote are printed, and lets the document overrule a misreading."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time
from itertools import islice
from typing import Any

from unmask.engine.writing.grammar import NUMBER_KINDS
from unmask.engine.writing.reading import OVERRULED
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct
from unmask.schemas.record import Found
from unmask.schemas.values import Reading, ValueReader
from unmask.schemas.values.zones import load_timezone

MAX_PLACES = 1000  # of one value
MAX_LOOSE_LENGTH = 200  # a longer string is only looked for as it was written

_DIGITS = re.compile(r"\d+")
_WORDS = re.compile(r"[^\W\d]+|[^\w\s]")
_LETTER = re.compile(r"[^\W_]")
# Scripts from Thai on, which includes CJK, may put no space between words.
_SPACED = r"[^\W_\u0e00-\U0010ffff]"


class Locator:
    """Looks in `text[start:end]`. `reader` reads the whole text, whose conventions hold in any part of it."""

    def __init__(self, text: str, start: int, end: int, reader: ValueReader, timezone: str | None) -> None:
        self._text, self._start, self._end = text, start, end
        self._reader, self._timezone = reader, timezone
        self._printed: dict[Kind, list[Reading]] = {}
        self._known: dict[tuple[Kind, str], list[Reading]] = {}

    def place(self, node: Node, draft: Any, near: int | None = None) -> Any:
        """The draft with offsets. A value that is printed twice takes the place nearest to its row."""
        if isinstance(node, Struct):
            return {
                child.name: self.place(child, (draft or {}).get(child.name), near) for child in node.fields
            }
        if isinstance(node, Array):
            items, after = [], near or 0
            for item in draft or ():
                anchor = self._anchor(node.item, item, after)
                items.append(self.place(node.item, item, anchor.start if anchor else after))
                after = anchor.end if anchor else after
            return items
        if draft is None:
            return None
        places = self._places(node, draft)
        if not places:
            return self._zoned(draft)
        place = self._nearest(places, near) if near else places[0]
        printed = self._text[place.start : place.end]
        # A pattern that picks printed text out of a longer passage does its job; a length only cuts.
        is_picked = node.kind in (Kind.DATE, Kind.DATETIME) or node.rules.keys() & {"pattern", "format"}
        if draft.problem_code == OVERRULED and not is_picked:
            return replace(draft, text=printed, start=place.start, end=place.end)
        return Found(place.value, printed, place.start, place.end, draft.confidence, *place[3:])

    def _nearest(self, places: list[Reading], near: int) -> Reading:
        """By lines, and then by characters."""

        def distance(place: Reading) -> tuple[int, int]:
            first, second = sorted((place.start, near))
            return self._text.count("\n", first, second), second - first

        after = bisect_left(places, near, key=lambda place: place.start)
        return min(places[max(after - 1, 0) : after + 1], key=distance)

    def _anchor(self, node: Node, draft: Any, after: int) -> Reading | None:
        """The next place of the item's rarest value."""
        options = [self._places(slot, found) for slot, found in cells(node, draft)]
        rarest = min(filter(None, options), key=len, default=None)
        return next((place for place in rarest if place.start >= after), rarest[0]) if rarest else None

    def _places(self, slot: Slot, found: Found) -> list[Reading]:
        if slot.kind is Kind.CHOICE or found.problem_code == "value_too_long":
            return []
        if (key := (slot.kind, found.text)) not in self._known:
            self._known[key] = list(islice(self._search(slot.kind, found), MAX_PLACES))
        return self._known[key]

    def _search(self, kind: Kind, found: Found) -> Iterator[Reading]:
        value = found.value
        if kind is Kind.STRING:
            return self._strings(value)
        readings = self._readings(kind)
        places = [reading for reading in readings if reading.value == value and value is not None]
        if kind is Kind.DATETIME:
            places = [reading for reading in readings if self._shows(reading, value)] or places
        elif kind is Kind.TIME:
            places = [reading for reading in readings if _is_clock(reading, value)]
        elif kind is Kind.DATE and not places:
            places = [reading for reading in readings if self._has_digits_of(reading, value)]
        elif kind in NUMBER_KINDS and not places and re.search("[.,]", found.text):
            # Copied with its separators, such as `1.250` from `1.250,00`.
            copied = re.compile(rf"(?<![\d.,]){re.escape(found.text)}(?!\d)")
            places = [each for each in readings if copied.search(self._text, each.start, each.end)]
        return iter(places)

    def _strings(self, value: str) -> Iterator[Reading]:
        """As written; or else in any case and with any punctuation."""
        spellings = [re.escape(value)]
        if len(value) <= MAX_LOOSE_LENGTH and (letters := _LETTER.findall(value)):
            spellings += [f"(?i:{spellings[0]})", "(?i:{})".format(r"[\W_]{0,4}".join(letters))]
        elif words := value.split():
            spellings.append(r"\s+".join(map(re.escape, words)))
        edge = f"(?:(?<!{_SPACED})|(?!{_SPACED}))"
        for spelling in spellings:
            pattern = re.compile(edge + spelling + edge)
            if pattern.search(self._text, self._start, self._end):
                matches = pattern.finditer(self._text, self._start, self._end)
                return (Reading(value, *match.span()) for match in matches)
        return iter(())

    def _readings(self, kind: Kind) -> list[Reading]:
        if kind not in self._printed:
            seeds = (_WORDS if kind is Kind.CURRENCY else _DIGITS).finditer(
                self._text, self._start, self._end
            )
            readings = (self._reader.read(kind, *seed.span()) for seed in seeds)
            self._printed[kind] = list(dict.fromkeys(filter(None, readings)))
        return self._printed[kind]

    def _has_digits_of(self, reading: Reading, day: date) -> bool:
        """Whether the model took a printed date's day for its month, or guessed which is which."""
        numbers = [int(digits) % 100 for digits in _DIGITS.findall(self._text, reading.start, reading.end)]
        return sorted(numbers) == sorted((day.year % 100, day.month, day.day))

    def _shows(self, reading: Reading, moment: datetime) -> bool:
        """Whether it is that day and time on the clock. The zone is then the document's, not the model's."""
        day, clock = (
            [each for each in self._readings(kind) if each.start < reading.end and reading.start < each.end]
            for kind in (Kind.DATE, Kind.TIME)
        )
        return any(_is_clock(each, moment.time()) for each in clock) and any(
            each.value == moment.date() or self._has_digits_of(each, moment) for each in day
        )

    def _zoned(self, found: Found) -> Found:
        if isinstance(found.value, datetime) and not found.value.tzinfo and self._timezone:
            return replace(found, value=found.value.replace(tzinfo=load_timezone(self._timezone)))
        return found


def _is_clock(reading: Reading, clock: time) -> bool:
    return reading.value is not None and reading.value.replace(tzinfo=None) == clock.replace(tzinfo=None)


def cells(node: Node, draft: Any) -> Iterator[tuple[Slot, Found]]:
    """The single values of a list's item."""
    if isinstance(node, Slot) and draft:
        yield node, draft
    elif isinstance(node, Struct) and draft:
        for child in node.fields:
            yield from cells(child, draft.get(child.name))
