"""Sets of strings, each read one character at a time, and the ways to combine them into JSON values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

# Sorted code points at which membership flips: (48, 58) is the digits.
Charset = tuple[int, ...]

DIGITS = "0123456789"

_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_HEX: Charset = (48, 58, 65, 71, 97, 103)
_CONTROLS: Charset = (0, 32)
_LONGEST_GAP = 16  # white space between list items: a line break and an indent
_NUMBER_ENDS = ",\r\n}]"
_DELIMITERS = ',\r\n\t {}]"'


class Language(Protocol):
    """A state is anything hashable but None, which means that no string begins this way."""

    start: Any
    charsets: set[Charset]  # characters that no set tells apart must behave alike

    def step(self, state: Any, char: str) -> Any: ...

    def accepts(self, state: Any) -> bool: ...


def singly(chars: Iterable[str]) -> set[Charset]:
    return {(ord(char), ord(char) + 1) for char in chars}


class Words:
    def __init__(self, words: Iterable[str]) -> None:
        self._words = set(words)
        self._prefixes = {word[:end] for word in self._words for end in range(len(word) + 1)}
        self.start: Any = ""
        self.charsets = singly({char for word in self._words for char in word})

    def step(self, state: str, char: str) -> Any:
        return state + char if state + char in self._prefixes else None

    def accepts(self, state: str) -> bool:
        return state in self._words


class Length:
    def __init__(self, least: int = 0, most: int | None = None) -> None:
        self._least, self._most = least, most
        self.start: Any = 0
        self.charsets: set[Charset] = set()

    def step(self, state: int, char: str) -> Any:
        if self._most is None:
            return min(state + 1, self._least)
        return state + 1 if state < self._most else None

    def accepts(self, state: int) -> bool:
        return state >= self._least


class AllOf:
    def __init__(self, *parts: Language) -> None:
        self._parts = parts
        self.start: Any = tuple(part.start for part in parts)
        self.charsets = {charset for part in parts for charset in part.charsets}

    def step(self, state: tuple[Any, ...], char: str) -> Any:
        states = tuple(part.step(own, char) for part, own in zip(self._parts, state, strict=True))
        return None if None in states else states

    def accepts(self, state: tuple[Any, ...]) -> bool:
        return all(part.accepts(own) for part, own in zip(self._parts, state, strict=True))


class OneOf:
    """Its parts must differ in their first character."""

    def __init__(self, *parts: Language) -> None:
        self._parts = parts
        self.start: Any = ()
        self.charsets = {charset for part in parts for charset in part.charsets}

    def step(self, state: tuple[Any, ...], char: str) -> Any:
        for index, own in [state] if state else enumerate(part.start for part in self._parts):
            if (after := self._parts[index].step(own, char)) is not None:
                return index, after
        return None

    def accepts(self, state: tuple[Any, ...]) -> bool:
        return bool(state) and self._parts[state[0]].accepts(state[1])


class Quoted:
    """A JSON string. A `\\u` escape hides its character from `content`, so it is only for free text."""

    def __init__(self, content: Language, *, free: bool = False) -> None:
        self._content, self._free = content, free
        self.start: Any = "before"
        self.charsets = content.charsets | singly([*_ESCAPES, *_ESCAPES.values(), "u"]) | {_CONTROLS, _HEX}

    def step(self, state: Any, char: str) -> Any:
        if state == "before":
            return (self._content.start, "") if char == '"' else None
        if state == "closed":
            return None
        own, escape = state
        if escape == "\\":
            if char == "u" and self._free:
                return own, "????"
            return self._read(own, _ESCAPES[char]) if char in _ESCAPES else None
        if escape:
            if char not in "0123456789abcdefABCDEF":
                return None
            return (own, escape[1:]) if escape[1:] else self._read(own, "?")
        if char == '"':
            return "closed" if self._content.accepts(own) else None
        if char == "\\":
            return own, char
        return self._read(own, char) if char >= " " else None

    def _read(self, own: Any, char: str) -> Any:
        after = self._content.step(own, char)
        return None if after is None else (after, "")

    def accepts(self, state: Any) -> bool:
        return bool(state == "closed")


class ListOf:
    def __init__(self, item: Language) -> None:
        self._item = item
        self.start: Any = ("before", 0)
        self.charsets = item.charsets | singly("[], \n")

    def step(self, state: tuple[str, Any], char: str) -> Any:
        place, own = state
        if place == "before":
            return ("first", 0) if char == "[" else None
        if place == "closed":
            return None
        if place == "item":
            if (after := self._item.step(own, char)) is not None:
                return place, after
            return self.step(("after", 0), char) if self._item.accepts(own) else None
        if char in " \n":
            return (place, own + 1) if own < _LONGEST_GAP else None
        if char == "]" and place != "next":
            return "closed", 0
        if place == "after":
            return ("next", 0) if char == "," else None
        return self.step(("item", self._item.start), char)

    def accepts(self, state: tuple[str, Any]) -> bool:
        return state[0] == "closed"


class Delimited:
    """A value as a model writes it after a key: perhaps a space, the value, then any punctuation.

    Tokens such as `",` straddle the end of a value, so what follows it is free; the scaffold replaces it.
    A number has only ended when something follows it.
    """

    def __init__(self, value: Language) -> None:
        self._value = value
        self.start: Any = "before"
        self.charsets = value.charsets | singly(_DELIMITERS) | {(48, 58)}

    def step(self, state: Any, char: str) -> Any:
        if state == "ended":
            return state if char in _DELIMITERS else None
        if state == "before" and char == " ":
            return self._value.start, ""
        own, ends = (self._value.start, "") if state == "before" else state
        after = self._value.step(own, char)
        if after is None:
            return "ended" if char in ends else None
        if not self._value.accepts(after):
            return after, ""
        if char in DIGITS:
            return after, _NUMBER_ENDS
        return (after, _DELIMITERS) if char == "," else "ended"

    def accepts(self, state: Any) -> bool:
        return bool(state == "ended")
