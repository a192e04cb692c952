"""Where a value that a model wrote is printed in the document."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from unmask.engine.settings import Settings
from unmask.schemas.plan import Kind
from unmask.schemas.values import Reading, ValueReader

_PIECE = re.compile(r"\d+|[^\W\d]+|[^\w\s]")
_EDGE_CHARACTER = "[0-9A-Za-zÀ-ɏͰ-ӿ]"  # scripts without spaces have an edge at every character
# Between them, these read 03/04/2025 as either date, and 1.234 as either number.
_RIVAL_LOCALES = ("en_US", "de_DE")
_MOST_MENTIONS = 1000


class Places:
    def __init__(self, text: str, settings: Settings) -> None:
        self.text, self._settings = text, settings
        self._printed: dict[Kind, dict[Any, list[Reading]]] = {}
        self._taken: set[int] = set()
        self._latest = 0

    def find(self, kind: Kind, value: Any, *, in_list: bool) -> Reading | None:
        """The first mention that no other value has. A list's items are looked for in reading order.

        If the model guessed at an ambiguous form, or swapped day and month, it is the document's own reading.
        """
        after = self._latest if in_list else 0
        place = min(
            islice(self._mentions(kind, value), _MOST_MENTIONS),
            key=lambda each: (each.value != value, each.start in self._taken, each.start < after, each.start),
            default=None,
        )
        if place:
            self._taken.add(place.start)
            self._latest = place.start
        return place

    def _mentions(self, kind: Kind, value: Any) -> Iterator[Reading]:
        if kind is not Kind.STRING:
            kind = Kind.NUMBER if isinstance(value, Decimal | int) else kind
            if kind not in self._printed:
                self._printed[kind] = self._index(kind)
            yield from self._printed[kind].get(value, ())
        elif 0 < len(value) <= 2 * len(self.text):
            pattern = r"\s+".join(map(re.escape, value.split()))
            for character, guard in ((value[0], "(?<!{0}){1}"), (value[-1], "{1}(?!{0})")):
                if re.match(_EDGE_CHARACTER, character):
                    pattern = guard.format(r"\d" if character.isdigit() else _EDGE_CHARACTER, pattern)
            flags = 0 if re.search(pattern, self.text) else re.IGNORECASE
            yield from (Reading(value, *found.span()) for found in re.finditer(pattern, self.text, flags))

    def _index(self, kind: Kind) -> dict[Any, list[Reading]]:
        """Each printed value, under what it is and under what it could be mistaken for."""
        reader = ValueReader(self.text, locale=self._settings.locale, timezone=self._settings.timezone)
        index, position = defaultdict(list), 0
        for piece in _PIECE.finditer(self.text):
            if piece.start() >= position and (reading := reader.read(kind, *piece.span())):
                position, values = reading.end, {reading.value}
                if reading.problem or kind is Kind.DATE:
                    values |= self._meanings(kind, self.text[reading.start : reading.end])
                for value in values - {None}:
                    index[value].append(reading)
        return index

    def _meanings(self, kind: Kind, printed: str) -> set[Any]:
        readers = (
            ValueReader(printed, locale=rival, timezone=self._settings.timezone) for rival in _RIVAL_LOCALES
        )
        return {reading.value for reader in readers if (reading := reader.read(kind, 0, len(printed)))}
