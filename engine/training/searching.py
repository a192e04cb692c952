"""Looks for a user's labelled values in their document, however they are printed there."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmask.engine.training.alignment import Offsets, is_whole, printed_at
from unmask.schemas.matching import Comparable, comparable, letters_of
from unmask.schemas.plan import Kind, Slot
from unmask.schemas.values import Reading, ValueReader

NEAR_SHARE = 0.1  # of a string's letters may differ from the document's, as after OCR

_PIECE = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+|[^\w\s]")
_AMOUNTS = re.compile(r"\d+(?:[.,']\d+)*"), re.compile(r"\d{1,3}(?:[ \xa0\u202f]\d{3})+(?:[.,]\d+)?")
_MOST_COMPARISONS = 200_000_000
# Between them, these read an ambiguous date or number in both ways.
_GUESSES = (("en_US", "UTC"), ("de_DE", "UTC"))

Verdict = Literal["found", "near", "ambiguous", "too_long", "missing"]


class Result(NamedTuple):
    verdict: Verdict
    places: list[Offsets]


class Searcher:
    """`can_point` says whether the model could give these offsets as a value."""

    def __init__(
        self, text: str, can_point: Callable[[int, int], bool], locale: str | None, timezone: str | None
    ) -> None:
        self._text, self._can_point = text, can_point
        self._readers = [
            ValueReader(text, locale=place, timezone=timezone or zone)
            for place, zone in ((locale, None), *_GUESSES)
        ]
        self._indexes: dict[Kind, dict[tuple[Verdict, Any], list[Offsets]]] = {}

    def search(self, slot: Slot, value: Any) -> Result:
        wanted = comparable(slot, value)
        if wanted is None:
            return Result("missing", [])
        tries = (
            self._strings(slot, str(value), wanted) if slot.kind is Kind.STRING else self._typed(slot, wanted)
        )
        for verdict, places in tries:
            if usable := [place for place in dict.fromkeys(places) if self._can_point(*place)]:
                return Result(verdict, usable)
            if any(self._is_words(*place) and place[1] - place[0] > 100 for place in places):
                return Result("too_long", [])
        return Result("missing", [])

    def _strings(self, slot: Slot, value: str, wanted: Comparable) -> Iterator[Result]:
        """From the strictest match to the loosest."""

        def matching(places: Iterator[Offsets]) -> list[Offsets]:
            forms = ((place, comparable(slot, self._text[slice(*place)])) for place in places)
            return [
                place
                for place, form in forms
                if form and form.matches(wanted) and is_whole(self._text, place)
            ]

        exact = printed_at(self._text, value)
        yield Result("found", [place for place in exact if is_whole(self._text, place)])
        yield Result("found", matching(self._same_letters(wanted.key)))
        if wanted.amount is not None:
            yield Result("found", matching(self._amounts(signed=wanted.amount < 0)))
        else:
            yield Result("found", exact)
            yield Result("near", self._nearest(wanted.key))

    def _same_letters(self, wanted: str) -> Iterator[Offsets]:
        letters, origins = self._letters
        for match in re.finditer(f"(?={re.escape(wanted)})", letters) if wanted else ():
            yield origins[match.start()], origins[match.start() + len(wanted) - 1] + 1

    def _amounts(self, *, signed: bool) -> Iterator[Offsets]:
        for pattern in _AMOUNTS:
            for start, end in (match.span() for match in pattern.finditer(self._text)):
                wider = [(max(start - 1, 0), end), (start, end + 1), (max(start - 1, 0), end + 1)]
                yield from wider if signed else [(start, end)]

    def _nearest(self, wanted: str) -> list[Offsets]:
        """Another digit makes another number or address, so only letters may differ."""
        letters, origins = self._letters
        allowed = int(NEAR_SHARE * len(wanted))
        if not allowed or not letters or len(wanted) * len(letters) > _MOST_COMPARISONS:
            return []
        edits = _edits_ending_at(wanted, letters)
        stop = int(edits.argmin())
        if edits[stop] > allowed:
            return []
        before = letters[max(stop - len(wanted) - allowed, 0) : stop]
        first = stop - int(_edits_ending_at(wanted[::-1], before[::-1]).argmin())
        start, end = origins[first], origins[stop - 1] + 1
        while self._is_inside_word(start):
            start -= 1
        while self._is_inside_word(end):
            end += 1
        found = letters_of(self._text[start:end])
        is_close = abs(len(found) - len(wanted)) <= allowed
        return [(start, end)] if is_close and re.sub(r"\D", "", found) == re.sub(r"\D", "", wanted) else []

    def _is_inside_word(self, at: int) -> bool:
        pair = self._text[at - 1 : at + 1] if at else ""
        return len(pair) == 2 and (pair.isalpha() or pair.isdigit()) and unicodedata.category(pair[0]) != "Lo"

    def _is_words(self, start: int, end: int) -> bool:
        return not self._is_inside_word(start) and not self._is_inside_word(end)

    @cached_property
    def _letters(self) -> tuple[str, list[int]]:
        """The text as the score sees it, and where each of its letters came from."""
        reduced = {character: letters_of(character) for character in set(self._text)}
        origins = [at for at, character in enumerate(self._text) for _ in reduced[character]]
        return "".join(map(reduced.__getitem__, self._text)), origins

    def _typed(self, slot: Slot, wanted: Comparable) -> Iterator[Result]:
        if slot.kind not in self._indexes:
            self._indexes[slot.kind] = self._index(slot)
        verdicts: tuple[Verdict, ...] = "found", "ambiguous"
        for verdict in verdicts:
            yield Result(verdict, self._indexes[slot.kind].get((verdict, wanted.key), []))

    def _index(self, slot: Slot) -> dict[tuple[Verdict, Any], list[Offsets]]:
        """Every value of this kind that the document prints."""
        index: dict[tuple[Verdict, Any], list[Offsets]] = defaultdict(list)

        def add(verdict: Verdict, reading: Reading | None) -> None:
            if reading and (form := comparable(slot, reading.value)):
                index[verdict, form.key].append((reading.start, reading.end))

        for piece in _PIECE.finditer(self._text):
            reading = self._readers[0].read(slot.kind, *piece.span())
            add("found", reading)
            if reading and reading.problem:
                for guesser in self._readers[1:]:
                    add("ambiguous", guesser.read(slot.kind, *piece.span()))
        return index


def _edits_ending_at(wanted: str, text: str) -> NDArray[np.int64]:
    """For each offset, the fewest edits that turn `wanted` into a stretch of `text` that ends there."""
    points = np.fromiter(map(ord, text), np.int64, len(text))
    offsets = np.arange(len(text) + 1)
    edits = np.zeros(len(text) + 1, np.int64)
    for done, letter in enumerate(wanted, 1):
        edits = np.append(done, np.minimum(edits[:-1] + (points != ord(letter)), edits[1:] + 1))
        edits = np.minimum.accumulate(edits - offsets) + offsets
    return edits
