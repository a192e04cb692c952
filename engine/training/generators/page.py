"""A document being written. Values are marked where they are printed and read back from the final text,
so that no change of layout, case or spelling can put a label out of step with it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")

# Private-use characters: one opener for each mark, and a common closer.
_FIRST_OPENER = 0xF0000
_CLOSER = "\ue000"
_MARKS = re.compile("([\ue000\U000f0000-\U000fffff])")
_MISREAD = dict(zip("OIlSBGeoitcaEZDn015:.", "01I586c0lfeoF2OmOlS;,", strict=True))


def plain(text: str) -> str:
    return _MARKS.sub("", text)


class Page:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.keys: list[str] = []
        # Values that are judged, not copied, by key.
        self.judged: dict[str, Any] = {}
        # Keys whose right answer is open to dispute on this page. They are never asked for.
        self.unclear: set[str] = set()
        self.separator = rng.choices(["\t", " ", "  ", " | "], [50, 25, 18, 7])[0]
        self.colon = rng.choice([":", ":", ":", "", "", " :"])
        # Which of several ways to print a flag or a range this page keeps to.
        self.mark_style = rng.randrange(12)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *options: T) -> T:
        return self.rng.choice(options)

    def some(self, **probabilities: float) -> list[str]:
        """Each name with its probability, in the order given."""
        return [name for name, probability in probabilities.items() if self.chance(probability)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.rng.sample(items, len(items))

    def code(self, *patterns: str) -> str:
        """Fills one of the patterns: # is a digit, % a digit but zero, ? a capital."""
        alphabets = {"#": "0123456789", "%": "123456789", "?": "ABCDEFGHJKLMNPRSTUVWXZ"}
        return "".join(self.rng.choice(alphabets.get(c, c)) for c in self.rng.choice(patterns))

    def mark(self, key: str, text: object) -> str:
        self.keys.append(key)
        return f"{chr(_FIRST_OPENER + len(self.keys) - 1)}{text}{_CLOSER}"

    def cells(self, *cells: str) -> str:
        if self.separator == " | ":
            return " | ".join(cells).strip(" |")
        gap = " " * self.rng.randint(2, 6) if self.separator == "  " else self.separator
        return gap.join(cell for cell in cells if cell)

    def pair(self, label: str, value: str, *, wide: bool = False) -> str:
        if not label:
            return value
        label += "" if label.endswith((":", "#")) else self.colon
        return self.cells(label, value) if wide and self.separator != " | " else f"{label} {value}"

    def pairs(self, pairs: Sequence[tuple[str, str]], *styles: str) -> list[str]:
        """Lays labelled values out in one of the styles."""
        style = self.rng.choice(styles)
        if style == "under":
            width = self.rng.randint(3, 5)
            groups = [pairs[i : i + width] for i in range(0, len(pairs), width)]
            return [self.cells(*side) for group in groups for side in zip(*group, strict=True)]
        if style == "stacked":
            return [line for label, value in pairs for line in (self.pair(label, "").strip(), value) if line]
        if style == "before":
            return [self.cells(value, label) for label, value in pairs]
        lines = [self.pair(label, value, wide=style == "wide") for label, value in pairs]
        if style == "two":
            return [self.cells(*lines[i : i + 2]) for i in range(0, len(lines), 2)]
        return lines

    def beside(self, left: Sequence[str], right: Sequence[str]) -> list[str]:
        """Interleaves two blocks as a PDF reader does. A value cut in pieces by that cannot be asked for."""
        left, right = ("\n".join(block).split("\n") for block in (left, right))
        for block, other, lag in ((left, right, 0), (right, left, 1)):
            opened: list[str] = []
            for number, line in enumerate(block):
                for mark in _MARKS.findall(line):
                    if mark == _CLOSER:
                        opened.pop()
                    else:
                        opened.append(self.keys[ord(mark) - _FIRST_OPENER])
                if number + lag < len(other):
                    self.unclear.update(opened)
        # Marks of the two blocks may now cross, so those that were cut are taken out.
        left, right = (self._without_unclear(block) for block in (left, right))
        return [self.cells(*pair) for pair in zip_longest(left, right, fillvalue="")]

    def _without_unclear(self, block: Sequence[str]) -> list[str]:
        kept, dropped = [], []
        for index, piece in enumerate(_MARKS.split("\n".join(block))):
            if index % 2 and piece != _CLOSER:
                dropped.append(self.keys[ord(piece) - _FIRST_OPENER] in self.unclear)
                kept.append("" if dropped[-1] else piece)
            elif index % 2 == 0 or not dropped.pop():
                kept.append(piece)
        return "".join(kept).split("\n")

    def render(
        self, lines: Sequence[str], *, upper: bool = False, noise: float = 0.0
    ) -> tuple[str, dict[str, list[tuple[int, int]]]]:
        """The text, and the places of each key in it."""
        marked = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
        text = ""
        opened: list[tuple[str, int]] = []
        places: dict[str, list[tuple[int, int]]] = {}
        for index, piece in enumerate(_MARKS.split(marked)):
            if index % 2 == 0:
                cased = piece.upper() if upper else piece
                text += self._misread(cased, noise, in_value=bool(opened)) if noise else cased
            elif piece == _CLOSER:
                key, start = opened.pop()
                places.setdefault(key, []).append((start, len(text)))
            else:
                opened.append((self.keys[ord(piece) - _FIRST_OPENER], len(text)))
        return text, places

    def _misread(self, text: str, rate: float, *, in_value: bool) -> str:
        # Numbers, dates and codes must still parse, so short values and those with digits are spared.
        if in_value and (len(text) < 6 or any(c.isdigit() for c in text)):
            return text
        return "".join(_MISREAD.get(c, c) if self.chance(rate) else c for c in text)
