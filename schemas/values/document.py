"""One document's text, and what all kinds of value need to know about it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from unmask.schemas.values import origin
from unmask.schemas.values.folding import WORD, fold
from unmask.schemas.values.locales import Conventions, conventions_of

T = TypeVar("T")

MAX_OTHER_WORDS = 4


def agreed(votes: Iterable[T]) -> T | None:
    """What all the votes say, if they say one thing."""
    distinct = set(votes)
    return distinct.pop() if len(distinct) == 1 else None


class Document:
    def __init__(self, text: str, locale: str | None) -> None:
        self.text = text
        self.folded = fold(text)
        self.locale_name = locale

    @cached_property
    def locale(self) -> Conventions | None:
        return conventions_of(self.locale_name) if self.locale_name else None

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(WORD.findall(self.folded))

    @cached_property
    def language_scores(self) -> Counter[str]:
        return origin.language_scores(self.words)

    @cached_property
    def language(self) -> str | None:
        return origin.plain_language(self.text, self.language_scores)

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """The text's language, then the locale's, as far as they are known."""
        known = (self.language, self.locale.language if self.locale else None)
        return tuple(dict.fromkeys(filter(None, known)))

    @cached_property
    def places(self) -> frozenset[str]:
        return origin.places_in(self.text)

    def occurrences(self, words: Container[str]) -> Iterator[re.Match[str]]:
        if present := {word for word in self.words if word in words}:
            yield from (match for match in WORD.finditer(self.folded) if match[0] in present)

    def before(self, pattern: re.Pattern[str], end: int, reach: int = 16) -> re.Match[str] | None:
        """Matches a pattern that ends in `\\Z` against the text just before `end`."""
        return pattern.search(self.folded, max(0, end - reach), end)

    def has_few_other_words(self, start: int, end: int, value_start: int, value_end: int) -> bool:
        if start >= value_start and end <= value_end:
            return True
        before = WORD.findall(self.folded, start, value_start)
        return len(before) + len(WORD.findall(self.folded, value_end, end)) <= MAX_OTHER_WORDS
