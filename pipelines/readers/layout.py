"""The reading order of a page: columns one after the other, each table row on one line."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, zip_longest
from statistics import median

from unmask.pipelines.readers.columns import find_splits
from unmask.pipelines.readers.lines import (
    Line,
    Piece,
    gather_lines,
    line_distance,
    line_marks,
    line_text,
    merge_offset_lines,
    settle_order,
    stream_groups,
)
from unmask.pipelines.readers.marks import Mark

_MAX_SPLIT_DEPTH = 8
_MAX_ROW_LINES = 8
_NARROW_CELL = 9  # in font sizes


def page_text(pieces: list[Piece], trail: list[Mark] | None = None) -> str:
    """`trail` receives the pieces' marks, in the order of the text."""
    settle_order(pieces)
    return "\n\n".join(_block_text(block, trail) for block in _blocks(gather_lines(pieces), 0))


def _blocks(lines: list[Line], depth: int) -> Iterator[list[Line]]:
    done = 0
    for split in find_splits(lines) if lines and depth < _MAX_SPLIT_DEPTH else []:
        if done < split.start:
            yield lines[done : split.start]
        for side in (split.left, split.right):
            yield from _blocks(gather_lines(piece for line in side for piece in line), depth + 1)
        done = split.end
    if done < len(lines):
        yield lines[done:]


def _block_text(lines: list[Line], trail: list[Mark] | None) -> str:
    lines = merge_offset_lines([line for group in _row_groups(lines) for line in _as_row(group) or group])
    if trail is not None:
        trail += (mark for line in lines for mark in line_marks(line))
    texts = [line_text(line) for line in lines]
    distances = [line_distance(upper, lower) for upper, lower in pairwise(lines)]
    paragraph_gap = max(2.2, 1.4 * median(distances or [0]))
    parts = texts[:1]
    for distance, (above, text) in zip(distances, pairwise(texts), strict=True):
        in_table = "\t" in text and ("\t" in above or distance < 2 * paragraph_gap)
        parts += ["\n\n" if distance > paragraph_gap and not in_table else "\n", text]
    return "".join(parts)


def _row_groups(lines: list[Line]) -> list[list[Line]]:
    """Runs of lines that may be one table row each."""
    groups: list[list[Line]] = []
    for group in stream_groups(lines):
        if groups and (_is_sunken_cell(groups[-1], group) or _is_centred_rest(groups[-1], group)):
            groups[-1] += group
        else:
            groups.append(group)
    return groups


def _is_sunken_cell(above: list[Line], group: list[Line]) -> bool:
    """Whether the group is the last cell of the row above, set a little lower."""
    cells, first = [piece for line in above for piece in line], group[0][0]
    is_beyond = first.left > max(piece.right for piece in cells)
    return len(cells) >= 3 and is_beyond and first.is_value and line_distance(above[-1], group[0]) < 1.3


def _is_centred_rest(above: list[Line], group: list[Line]) -> bool:
    """Whether the group ends a cell begun above, and has further cells centred on that one."""
    last = above[-1][-1]
    first = min((piece for line in group for piece in line), key=lambda piece: piece.order)
    continues = abs(first.left - last.left) < 0.5 * last.size and line_distance([last], [first]) < 1.6
    return continues and group[0][0].left > last.right


def _as_row(lines: list[Line]) -> list[Line] | None:
    """If the lines are one table row with tall cells: every cell's first line, then what is left."""
    if not 1 < len(lines) <= _MAX_ROW_LINES:
        return None
    cells = _cells(lines)
    stacks = [gather_lines(cell) for cell in cells]
    columns_of_values = sum(sum(line[0].is_value for line in stack) > 1 for stack in stacks)
    if len(cells) < 3 or columns_of_values > 1 or 2 * sum(len(stack) == 1 for stack in stacks) < len(cells):
        return None
    limits = [min(piece.left for piece in cell) for cell in cells[1:]] + [float("inf")]
    unwrapped = [_unwrap(stack, limit) for stack, limit in zip(stacks, limits, strict=True)]
    rows = [[piece for part in parts if part for piece in part] for parts in zip_longest(*unwrapped)]
    top, pitch = lines[0][0].baseline, 1.2 * max(piece.size for cell in cells for piece in cell)
    return [[replace(piece, baseline=top + index * pitch) for piece in row] for index, row in enumerate(rows)]


def _cells(lines: list[Line]) -> list[list[Piece]]:
    """The pieces by cell, if the file wrote one whole cell after another from left to right."""
    pieces = sorted((piece for line in lines for piece in line), key=lambda piece: piece.order)
    cells = [[pieces[0]]]
    for index in range(1, len(pieces)):
        edge = max(piece.right for piece in cells[-1])
        if all(piece.left > edge for piece in pieces[index:]):
            cells.append([])
        cells[-1].append(pieces[index])
    is_simple = all(len(line_text(line).split("\t")) == 1 for cell in cells for line in gather_lines(cell))
    return cells if is_simple else []


def _unwrap(stack: list[Line], limit: float) -> list[Line]:
    """Join a cell's lines where they broke only for want of room before `limit`, the next cell."""
    edge = max(line[-1].right for line in stack)
    if edge - stack[0][0].left < _NARROW_CELL * stack[0][0].size:
        limit = edge  # the next cell's text may start far from the border, but so narrow a cell is full
    joined = [list(stack[0])]
    for above, line in pairwise(stack):
        last, first = above[-1], line[0]
        word_width = (first.right - first.left) * (len(first.text.split(" ")[0]) + 1) / len(first.text)
        is_full = last.right + word_width > limit - last.size
        broke = is_full or first.text[0].islower() or last.text.endswith(",")
        same_font = abs(first.size - last.size) < 0.05 * last.size
        # Codes one above the other are separate values.
        is_code = any(map(str.isdigit, last.text)) and (" " not in last.text or first.is_value)
        if broke and same_font and line_distance(above, line) < 1.6 and not is_code:
            begun = joined[-1][-1]
            text, marks = f"{begun.text} {line_text(line)}", begun.marks + line_marks(line)
            joined[-1][-1] = replace(begun, text=text, marks=marks)
        else:
            joined.append(list(line))
    return joined
