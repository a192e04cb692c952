"""Find text that stands side by side but is read one part after the other: columns and address blocks.

White space alone cannot tell these from a table, so a gutter parts its two sides only with more evidence:
running prose, the order in which the file was written, baselines that do not match, or two addresses.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from unmask.pipelines.readers.lines import Line, Piece, line_distance, stream_groups

_NARROWEST_GUTTER = 0.75  # in font sizes
_MAX_GUTTERS = 200
_BLOCK_LINES = 10
_POSTCODE_AND_TOWN = re.compile(
    r"^(?:[A-Z]{1,2}[- ])?(?:\d{4,5}|\d\d-\d{3}|\d{3} \d\d|\d{4}-\d{3})(?: ?[A-Z]{2})? [^\W\d]{3}"
    r"|[^\W\d]{2},? \d{4,6}(?:-\d{4})?(?:, \D+)?$|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]\b"
)


class Split(NamedTuple):
    """Lines `start` to `end` have a left and a right part."""

    start: int
    end: int
    left: list[Line]
    right: list[Line]


class _Gutter(NamedTuple):
    start: int
    end: int
    left: float
    right: float


def find_splits(lines: list[Line]) -> list[Split]:
    """Splits that do not overlap, from the top down. The tallest have priority."""
    gutters = sorted(_gutters(lines), key=_largest_first)
    stretches = {stretch for gutter in gutters[:_MAX_GUTTERS] for stretch in _between_rows(lines, gutter)}
    found = [
        split for stretch in sorted(stretches, key=_largest_first) for split in _splits_along(lines, stretch)
    ]
    chosen: list[Split] = []
    for split in sorted(found, key=lambda split: split.start - split.end):
        if all(split.end <= other.start or other.end <= split.start for other in chosen):
            chosen.append(split)
    return sorted(chosen, key=lambda split: split.start)


def _largest_first(gutter: _Gutter) -> tuple[float, ...]:
    return gutter.start - gutter.end, gutter.left - gutter.right, *gutter


def _gutters(lines: list[Line]) -> Iterator[_Gutter]:
    """Every largest empty rectangle that has text on both sides."""
    narrowest = _NARROWEST_GUTTER * median(piece.size for line in lines for piece in line)
    open_since: dict[tuple[float, float], int] = {}
    for index, line in enumerate([*lines, None]):
        spaces = list(_spaces(line, narrowest)) if line else []
        continued = dict.fromkeys(spaces, index)
        for (left, right), start in open_since.items():
            for space_left, space_right in spaces:
                if space_left < right and left < space_right:
                    shared = max(left, space_left), min(right, space_right)
                    if shared[1] - shared[0] >= narrowest:
                        continued[shared] = min(start, continued.get(shared, index))
        for (left, right), start in open_since.items():
            if (left, right) not in continued and index - start >= 2 and math.isfinite(right - left):
                yield _Gutter(start, index, left, right)
        open_since = continued


def _spaces(line: Line, narrowest: float) -> Iterator[tuple[float, float]]:
    edge = -math.inf
    for piece in line:
        if piece.left - edge >= narrowest:
            yield edge, piece.left
        edge = max(edge, piece.right)
    yield edge, math.inf


def _between_rows(lines: list[Line], gutter: _Gutter) -> Iterator[_Gutter]:
    """The gutter without the odd line that the file wrote straight across it, such as a table's last row."""
    crossings = [
        index
        for index in range(gutter.start, gutter.end)
        for left, right in pairwise(lines[index])
        if left.left < gutter.right <= right.left and right.order == left.order + 1 and len(lines[index]) > 2
    ]
    if 2 * len(crossings) >= gutter.end - gutter.start:  # the whole file is written line by line
        crossings = []
    for above, below in pairwise([gutter.start - 1, *crossings, gutter.end]):
        if below - above > 2:
            yield gutter._replace(start=above + 1, end=below)


def _splits_along(lines: list[Line], gutter: _Gutter) -> Iterator[Split]:
    def cut(start: int, end: int) -> Split:
        left = ([piece for piece in line if piece.left < gutter.right] for line in lines[start:end])
        right = ([piece for piece in line if piece.left >= gutter.right] for line in lines[start:end])
        return Split(start, end, list(filter(None, left)), list(filter(None, right)))

    whole = cut(gutter.start, gutter.end)
    if _are_columns(whole):
        yield whole
        return
    start = gutter.start
    for group in stream_groups(lines[gutter.start : gutter.end]):
        split = cut(start, start + len(group))
        if len(group) > 1 and _are_blocks(split) and _is_complete(split, lines):
            yield cut(start, _end_before_heading(split, lines))
        start += len(group)
    breaks = [at for at in range(gutter.start + 1, gutter.end) if _follows_blank(lines, at)]
    for start, end in pairwise([gutter.start, *breaks, gutter.end]):
        split = cut(start, end)
        if end - start > 1 and (_are_addresses(split) or (_are_blocks(split) and _is_complete(split, lines))):
            yield split


def _follows_blank(lines: list[Line], index: int) -> bool:
    return line_distance(lines[index - 1], lines[index]) > 2


def _is_complete(split: Split, lines: list[Line]) -> bool:
    """Whether the blocks end here, and not merely the gutter: neither goes on in the next line."""
    if split.end == len(lines) or _follows_blank(lines, split.end):
        return True
    earlier_end = min(
        max(piece.order for line in side for piece in line) for side in (split.left, split.right)
    )
    return all(piece.order != earlier_end + 1 for piece in lines[split.end])


def _end_before_heading(split: Split, lines: list[Line]) -> int:
    """What comes after a blank line, below a block that has ended, belongs to the page again."""
    if _is_prose(_facing(split)[0]):
        return split.end
    right_end = split.right[-1][0].baseline
    below = (at for at in range(split.start + 1, split.end) if lines[at][0].baseline > right_end + 1)
    return next((at for at in below if _follows_blank(lines, at)), split.end)


def _are_columns(split: Split) -> bool:
    left, right = _facing(split)
    if not (_is_prose(left) and _is_prose(right)):
        return False
    # A table of long cells changes sides at every row. A file written line by line says nothing.
    changes = _side_changes(split)
    return changes <= 6 or changes >= 1.5 * min(len(left), len(right))


def _is_prose(pieces: list[Piece]) -> bool:
    full = [
        piece.text for piece in pieces if piece.right - piece.left > 9 * piece.size and not piece.is_value
    ]
    run_on = sum(text[0].isalpha() and not text[0].isupper() for text in full)
    return len(full) >= max(4, 0.5 * len(pieces)) and run_on >= 0.3 * len(full)


def _are_blocks(split: Split) -> bool:
    left, right = _facing(split)
    shorter = min(len(left), len(right))
    if shorter < 2 or _share_of_values(right) >= 0.5:
        return False
    changes = _side_changes(split)
    if changes > 3:
        return False
    if changes == 1 and (_is_prose(left) or (_is_prose(right) and not _are_labels(left))):
        return True
    if _matched_baselines(left, right) < 0.5:
        return changes < shorter and (len(left) > 2 or not _are_labels(left))
    if changes > 1 or _are_labels(left) or _share_of_values(left) >= 0.5 or shorter > _BLOCK_LINES:
        return False
    return not any(_is_table_row(one + other) for one, other in zip(split.left, split.right, strict=False))


def _are_addresses(split: Split) -> bool:
    left, right = _facing(split)
    if not (3 <= min(len(left), len(right)) <= max(len(left), len(right)) <= _BLOCK_LINES):
        return False
    if max(_share_of_values(left), _share_of_values(right)) >= 0.5:
        return False
    if any(_is_table_row(line) for line in split.left + split.right):
        return False
    towns = [[bool(_POSTCODE_AND_TOWN.search(piece.text)) for piece in side] for side in (left, right)]
    has_address = [sum(side) == 1 and not side[0] for side in towns]
    headed = all(side[0].text.endswith(":") and not side[1].text.endswith(":") for side in (left, right))
    # An address may also stand beside labels that have their own values.
    labelled = 3 * sum(":" in piece.text for piece in right) >= 2 * len(right)
    return headed or (has_address[0] and (has_address[1] or labelled))


def _facing(split: Split) -> tuple[list[Piece], list[Piece]]:
    """The text that borders the gutter, on each side."""
    return [_run(line[::-1]) for line in split.left], [_run(line) for line in split.right]


def _run(outwards: Line) -> Piece:
    """The first piece, with those that only a stretched space parts from it."""
    pieces = outwards[:1]
    for before, piece in pairwise(outwards):
        if max(piece.left - before.right, before.left - piece.right) > piece.size:
            break
        pieces.append(piece)
    pieces.sort(key=lambda piece: piece.left)
    first = pieces[0]
    text = " ".join(piece.text for piece in pieces)
    return Piece(text, first.left, pieces[-1].right, first.baseline, first.size, first.order)


def _side_changes(split: Split) -> int:
    sides = sorted(
        (piece.order, side)
        for side, lines in enumerate((split.left, split.right))
        for line in lines
        for piece in line
    )
    return sum(one[1] != other[1] for one, other in pairwise(sides))


def _matched_baselines(left: list[Piece], right: list[Piece]) -> float:
    matched = sum(any(abs(one.baseline - other.baseline) < 0.2 * one.size for other in right) for one in left)
    return matched / min(len(left), len(right))


def _share_of_values(pieces: list[Piece]) -> float:
    return sum(piece.is_value for piece in pieces) / len(pieces)


def _are_labels(pieces: list[Piece]) -> bool:
    """Words that want the text beside them. An address has digits."""
    colons = sum(piece.text.endswith(":") for piece in pieces)
    return 2 * colons > len(pieces) or not any(re.search(r"[\d@]", piece.text) for piece in pieces)


def _is_table_row(line: Line) -> bool:
    return len(line) >= 4 and sum(piece.is_value for piece in line) >= 2
