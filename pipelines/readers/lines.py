"""Text with positions, from a PDF or from OCR, gathered into lines."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter

from unmask.pipelines.readers.marks import Mark

# Gaps, in font sizes. A space is about 0.3.
CELL_GAP = 0.45  # enough to part two cells, given other evidence
_WIDE_GAP = 1.0
_WIDEST_JUSTIFIED_GAP = 3.0
_BULLET = re.compile(r"[•·▪■◦●○\-–*]|\[[x ]\]")
_SENTENCE_END = re.compile(r"\b[a-z]{3,}[.?!]$")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


@dataclass(slots=True)
class Piece:
    """Words that were printed in one go, on an upright page whose y grows downwards."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: float  # its place in the file, which often is the author's reading order
    marks: list[Mark] = field(default_factory=list, compare=False)

    @property
    def middle(self) -> float:
        return self.baseline - 0.3 * self.size

    @property
    def is_value(self) -> bool:
        """A number, an amount, a date or a short code, as opposed to words."""
        return any(map(str.isdigit, self.text)) and sum(map(str.isalpha, self.text)) < 5


Line = list[Piece]


def gather_lines(pieces: Iterable[Piece]) -> list[Line]:
    """Lines from top to bottom, each from left to right."""
    lines: list[Line] = []
    for piece in sorted(pieces, key=lambda piece: piece.middle):
        first = lines[-1][0] if lines else None
        if first and piece.middle - first.middle < 0.4 * min(piece.size, first.size):
            lines[-1].append(piece)
        else:
            lines.append([piece])
    return [sorted(line, key=lambda piece: piece.left) for line in lines]


def merge_offset_lines(lines: list[Line]) -> list[Line]:
    """Join lines that are less than a line apart and do not cover each other, the closest first."""
    merged = {index: list(line) for index, line in enumerate(lines)}
    owner = list(range(len(lines)))
    for index in sorted(range(1, len(lines)), key=lambda at: lines[at][0].middle - lines[at - 1][0].middle):
        upper, lower = merged[owner[index - 1]], merged[index]
        if all(_sit_together(one, other) for one in upper for other in lower):
            upper += merged.pop(index)
            for follower in range(index, len(lines)):
                if owner[follower] != index:
                    break
                owner[follower] = owner[index - 1]
    return [sorted(line, key=lambda piece: piece.left) for line in merged.values()]


def _sit_together(one: Piece, other: Piece) -> bool:
    overlap = min(one.right, other.right) - max(one.left, other.left)
    return overlap < 0.2 * one.size and abs(one.middle - other.middle) < 0.42 * (one.size + other.size)


def line_text(line: Line) -> str:
    gaps = [(right.left - left.right) / min(left.size, right.size) for left, right in pairwise(line)]
    justified = _is_justified(line, gaps)
    parts = [line[0].text]
    for (left, right), gap in zip(pairwise(line), gaps, strict=True):
        parts += [" " if justified else _separator(left, right, gap), right.text]
    text = "".join(parts)
    return "".join(reversed(parts)) if _runs_leftwards(text) else text


def line_marks(line: Line) -> list[Mark]:
    """In the order of `line_text`."""
    pieces = line[::-1] if _runs_leftwards("".join(piece.text for piece in line)) else line
    return [mark for piece in pieces for mark in piece.marks]


def _separator(left: Piece, right: Piece, gap: float) -> str:
    if _BULLET.fullmatch(left.text) and gap < 2.5 and left.text not in "-–":
        return " "
    next_sentence = _SENTENCE_END.search(left.text) and right.text[0].isupper() and not right.is_value
    if next_sentence and gap < 2 and len(f"{left.text} {right.text}".split()) > 3:
        return " "
    # A quantity of 1 beside a price of 250,00 must not read as 1 250,00.
    between_numbers = left.text[-1].isdigit() and right.text[0].isdigit()
    beside_value = (left.is_value or right.is_value) and left.size == right.size
    widest_space = 0.8 * _WIDE_GAP if beside_value else _WIDE_GAP
    if gap > widest_space or (gap > CELL_GAP and between_numbers and not _is_typewritten_space(left, gap)):
        return "\t"
    return "" if -0.3 < gap < 0.1 and not between_numbers else " "


def _is_typewritten_space(left: Piece, gap: float) -> bool:
    pitch = (left.right - left.left) / len(left.text) / left.size
    return abs(pitch - 0.6) < 0.01 and abs(gap - pitch) < 0.02


def _is_justified(line: Line, gaps: list[float]) -> bool:
    """Whether the gaps are spaces, stretched alike to fill a narrow column."""
    if len(gaps) < 2 or max(gaps) > min(_WIDEST_JUSTIFIED_GAP, 1.15 * min(gaps)):
        return False
    return all(" " not in piece.text for piece in line) and 2 * sum(
        piece.text.islower() for piece in line
    ) >= len(line)


def _runs_leftwards(text: str) -> bool:
    """Whether a line is mainly Hebrew or Arabic."""
    if not _RIGHT_TO_LEFT.search(text):
        return False
    classes = [unicodedata.bidirectional(char) for char in text]
    return classes.count("R") + classes.count("AL") > classes.count("L")


def settle_order(pieces: list[Piece]) -> None:
    """Renumber, so that a footer or box written out of turn does not entangle everything in between."""
    runs: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: piece.order):
        if runs and -0.5 < (piece.baseline - runs[-1][-1].baseline) / piece.size < 3:
            runs[-1].append(piece)
        else:
            runs.append([piece])
    bands: list[list[Piece]] = []
    bottom = float("-inf")
    for top, run in sorted(((min(p.baseline - p.size for p in run), run) for run in runs), key=itemgetter(0)):
        if top > bottom:
            bands.append([])
        bands[-1] += run
        bottom = max(bottom, *(piece.baseline for piece in run))
    in_turn = [piece for band in bands for piece in sorted(band, key=lambda piece: piece.order)]
    for order, piece in enumerate(in_turn):
        piece.order = order


def stream_groups(lines: list[Line]) -> list[list[Line]]:
    """Cut wherever the file finishes everything above before it starts on anything below."""
    earliest_below = [float("inf")] * (len(lines) + 1)
    for index in range(len(lines) - 1, -1, -1):
        earliest_below[index] = min(earliest_below[index + 1], *(piece.order for piece in lines[index]))
    groups: list[list[Line]] = [[]]
    latest = float("-inf")
    for index, line in enumerate(lines):
        groups[-1].append(line)
        latest = max(latest, *(piece.order for piece in line))
        if latest <= earliest_below[index + 1]:
            groups.append([])
    return [group for group in groups if group]


def line_distance(upper: Line, lower: Line) -> float:
    """From baseline to baseline, in font sizes."""
    size = max(piece.size for piece in upper + lower)
    return (min(piece.baseline for piece in lower) - max(piece.baseline for piece in upper)) / size
