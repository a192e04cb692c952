"""Where on a page each character of its text is printed."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from unmask.pipelines.readers.cleaning import tidy

Box = tuple[float, float, float, float]  # least x, least y, greatest x, greatest y

# What readers add, drop or move while they make text of marks: spaces, accents, controls and icons.
_UNCOUNTED = frozenset({"Zs", "Zl", "Zp", "Mn", "Sk", "Lm", "Cc", "Cf", "Cs", "Co", "Cn"})


@dataclass(slots=True)
class Mark:
    """Something printed: one character, or several that are only known together."""

    text: str
    box: Box


@dataclass
class Page:
    text: str
    size: tuple[float, float]
    # If asked for: one for each character of the tidied text, in shares of the page from its top left.
    boxes: list[Box | None] | None = None


def character_boxes(text: str, marks: list[Mark], as_shown: Callable[[Box], Box]) -> list[Box | None]:
    """Walks text and marks side by side. From where they differ, nothing gets a box."""
    printed = ((letter, mark) for mark in marks for character in mark.text for letter in _letters(character))
    text = tidy(text)
    boxes: list[Box | None] = [None] * len(text)
    for index, character in enumerate(text):
        for letter in _letters(character):
            found, mark = next(printed, (None, None))
            if mark is None or found != letter:
                return boxes
            boxes[index] = as_shown(mark.box)
    return boxes


def turned(box: Box, quarters: int) -> Box:
    """A box in shares of a page, after the page is turned clockwise."""
    for _ in range(quarters % 4):
        left, top, right, bottom = box
        box = 1 - bottom, left, 1 - top, right
    return box


@lru_cache(maxsize=8192)
def _letters(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character.replace("ı", "i").replace("\ufffd", ""))
    return "".join(part for part in parts if unicodedata.category(part) not in _UNCOUNTED)
