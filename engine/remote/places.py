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
from unmask.schemas.values import ValueReader

Span = tuple[int, int]

_PIECE = re.compile(r"\d+|[^\W\d]+|[^\w\s]")
_EDGE_CHARACTER = "[0-9A-Za-zÀ-ɏͰ-ӿ]"  # scripts without spaces have an edge at every character
# Without a locale, 03/04/2025 is the place of either date, and 1.234 of either number.
_RIVAL_LOCALES = ("en_US", "de_DE")
_MOST_MENTIONS = 1000


class Places:
    def __init__(self, text: str, settings: Settings) -> None:
        self.text, self._settings = text, settings
        self._printed: dict[Kind, dict[Any, list[Span]]] = {}
        self._taken: set[Span] = set()
        self._latest = 0

    def find(self, kind: Kind, value: Any, *, in_list: bool) -> Span | None:
        """The first mention that no other value has. A list's items are looked for in reading order."""
        spans = list(islice(self._mentions(kind, value), _MOST_MENTIONS))
        after = self._latest if in_list else 0
        span = min(spans, key=lambda span: (span in self._taken, span[0] < after, span), default=None)
        if span:
            self._taken.add(span)
            self._latest = span[0]
        return span

    def _mentions(self, kind: Kind, value: Any) -> Iterator[Span]:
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
            yield from (found.span() for found in re.finditer(pattern, self.text, flags))

    def _index(self, kind: Kind) -> dict[Any, list[Span]]:
        locale, timezone = self._settings.locale, self._settings.timezone
        reader = ValueReader(self.text, locale=locale, timezone=timezone)
        rivals = [ValueReader(self.text, locale=rival, timezone=timezone) for rival in _RIVAL_LOCALES]
        index, position = defaultdict(list), 0
        for piece in _PIECE.finditer(self.text):
            if piece.start() >= position and (reading := reader.read(kind, *piece.span())):
                position = reading.end
                is_open = reading.problem and not locale
                for each in [rival.read(kind, *piece.span()) for rival in rivals] if is_open else [reading]:
                    if each and each.value is not None:
                        index[each.value].append((each.start, each.end))
        return index
