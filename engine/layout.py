"""Where each token stands on the page, as small categories that the span head embeds."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

FEATURES = 11
BUCKETS = 10
JOINTS = 1 + 3 * 3 * 3  # inside a word, or the gap and the kinds of the words on its two sides
_DISTANCES = np.array([1, 2, 3, 4, 5, 7, 10, 15, 25])


class Shape(IntEnum):
    BLANK = 0
    LOWER = 1
    CAPITAL = 2
    UPPER = 3
    DIGIT = 4
    PUNCTUATION = 5


class Gap(IntEnum):
    NONE = 0
    SPACE = 1
    CELL = 2
    LINE = 3


def joints_between_numbers() -> list[int]:
    """The joints from an amount or a date to the number beside it, or back."""
    return [1 + 9 * gap + 3 * left + right for gap in range(3) for left, right in ((1, 2), (2, 1), (2, 2))]


def describe_layout(
    shapes: NDArray[np.int64], gaps: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int16], NDArray[np.int64]]:
    """Each token's line, its FEATURES categories, and the joint that a span crosses to reach it.

    `gaps` is the gap that a token is or begins with.
    """
    divider = gaps >= Gap.CELL
    before = np.maximum(gaps, np.append(Gap.LINE, np.where(divider, gaps, Gap.NONE)[:-1]))
    after = np.append(before[1:], Gap.LINE)
    new_line = (before == Gap.LINE) & (gaps != Gap.LINE)
    new_line[0] = True
    lines = np.cumsum(new_line) - 1
    new_word = (before != Gap.NONE) & ~divider
    words = np.cumsum(new_word)
    numeric_words = np.zeros(words[-1] + 1, dtype=bool)
    numeric_words[words[shapes == Shape.DIGIT]] = True
    # Words are text, plain digits, or digits with a mark between them, such as amounts and dates.
    is_digit = np.pad(shapes == Shape.DIGIT, 1)
    marks = (shapes == Shape.PUNCTUATION) & is_digit[:-2] & is_digit[2:] & ~new_word & (after == Gap.NONE)
    kinds = numeric_words.astype(np.int64)
    kinds[words[marks]] = 2
    joints = np.where(new_word, 1 + 9 * (before - 1) + 3 * kinds[words - 1] + kinds[words], 0)

    line_first = np.flatnonzero(new_line)
    line_last = np.append(line_first[1:], len(lines)) - 1

    def from_both_ends(marks: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        count = np.cumsum(marks)
        return count - count[line_first[lines]], count[line_last[lines]] - count

    distances = (
        *from_both_ends(new_word),
        *from_both_ends(gaps == Gap.CELL),
        *from_both_ends(new_word & numeric_words[words]),
        lines,
        lines[-1] - lines,
    )
    categories = [np.searchsorted(_DISTANCES, distance, side="right") for distance in distances]
    return lines, np.stack([*categories, shapes, before, after], axis=1).astype(np.int16), joints
