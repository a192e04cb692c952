"""Cuts a long document into overlapping windows."""

from dataclasses import dataclass

import numpy as np

from unmask.engine.canvas import Sizes
from unmask.engine.tokens import Tokens


@dataclass(frozen=True)
class Stretch:
    """A window's tokens, `first` to `stop`, in a document of `total` tokens."""

    first: int
    stop: int
    total: int
    guard: int  # a span this close to a cut may be the stump of a longer one

    @property
    def is_whole(self) -> bool:
        return self.stop - self.first == self.total

    def margin(self, first: int, last: int) -> int:
        """The tokens between a span, counted within the window, and the nearest cut."""
        left = first if self.first else self.total
        right = self.stop - self.first - 1 - last if self.stop < self.total else self.total
        return min(left, right)


def cut_windows(tokens: Tokens, sizes: Sizes) -> list[Stretch]:
    """Every span of a legal length lies whole in some window, at least `guard` tokens from its cuts."""
    total = len(tokens)
    guard = (sizes.overlap - sizes.span) // 2
    stretches = []
    first = 0
    while total - first > sizes.window:
        # Equal windows, so that the last is not a scrap without context.
        count = -(-(total - first - sizes.overlap) // (sizes.window - sizes.overlap))
        stop = first + sizes.overlap + -(-(total - first - sizes.overlap) // count)
        stretches.append(Stretch(first, stop, total, guard))
        latest = stop - sizes.overlap
        line_start = int(np.searchsorted(tokens.lines, tokens.lines[latest]))
        first = line_start if max(first, latest - 2 * guard) < line_start else latest
    return [*stretches, Stretch(first, total, total, guard if stretches else 0)]
