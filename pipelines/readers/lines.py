"""Words with positions, from a PDF or from OCR, gathered into lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

WIDE_GAP = 1.0  # in font sizes; a space is about 0.3, or 0.6 in a typewriter font


@dataclass(slots=True)
class Word:
    """Text on an upright page, whose y grows downwards."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int  # its place in the file, which often is the author's reading order

    @property
    def middle(self) -> float:
        return self.baseline - 0.3 * self.size


Line = list[Word]


def gather_lines(words: Iterable[Word]) -> list[Line]:
    """Lines from top to bottom, each from left to right."""
    lines: list[Line] = []
    for word in sorted(words, key=lambda word: word.middle):
        if lines and word.middle - lines[-1][0].middle < 0.5 * max(word.size, lines[-1][0].size):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [sorted(line, key=lambda word: word.left) for line in lines]


def line_text(line: Line) -> str:
    parts = [line[0].text]
    for before, word in pairwise(line):
        gap = (word.left - before.right) / min(before.size, word.size)
        parts += ["\t" if gap > WIDE_GAP else " ", word.text]
    return "".join(parts)
