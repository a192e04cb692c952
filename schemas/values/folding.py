"""One spelling for the many ways to print a digit, letter, space or dash. Offsets never move."""

from __future__ import annotations

import re
import unicodedata

LETTER = r"[^\W\d_]"
WORD = re.compile(rf"{LETTER}+")

_SAME_AS = {
    **dict.fromkeys("‐‑‒–—―−﹣", "-"),
    **dict.fromkeys("’‘ʼ´٬", "'"),
    **dict.fromkeys("\u200b\u200e\u200f\u061c\u202a\u202b\u202c\r", " "),
    **dict(zip("ºςı，،〜￥￡￦", "°σi，，~¥£₩", strict=True)),
}
_WIDE_COMMA = re.compile(r"(?<=[０-９])，(?=[０-９]{3})")
_FIRST_UNCASED_SCRIPT = "\u0530"


class _Folds(dict[int, str]):
    def __missing__(self, point: int) -> str:
        char = chr(point)
        if char in _SAME_AS:
            folded = _SAME_AS[char]
        elif char.isdecimal():
            folded = str(int(char))
        elif unicodedata.category(char) == "Zs":
            folded = " "
        elif "！" <= char <= "～":
            folded = unicodedata.normalize("NFKC", char).lower()
        elif char.isalpha() and (char < _FIRST_UNCASED_SCRIPT or "\u1e00" <= char <= "\u1fff"):
            folded = unicodedata.normalize("NFD", char)[0].lower()[0]
        else:
            folded = char
        self[point] = folded
        return folded


_FOLDS = _Folds()


def fold(text: str) -> str:
    """Lower case without accents, with ASCII digits, spaces and dashes, and of the same length."""
    if "，" in text:
        text = _WIDE_COMMA.sub(",", text)
    return text.translate(_FOLDS)


def words_of(listing: str) -> list[str]:
    return fold(listing).split()


def any_of(listing: str) -> str:
    """A pattern for any one of the listed words, longest first. `_` stands for a space."""
    words = sorted(set(words_of(listing)), key=lambda word: (-len(word), word))
    return "(?:" + "|".join(re.escape(word.replace("_", " ")) for word in words) + ")"
