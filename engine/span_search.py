"""Finds the likeliest spans of many holes at once, on the device that scored them."""

from __future__ import annotations

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

IMPOSSIBLE = -1e9  # finite, so that gradients through it are zero and not undefined
CANDIDATES = 256


@dataclass(eq=False)
class SpanScores:
    """A copied hole's logits; null scores 0. A span's is start[first] + end[last] + length[last - first].

    The tensors may have leading dimensions, for many holes.
    """

    start: Tensor
    end: Tensor
    length: Tensor
    query: Tensor

    def table(self) -> Tensor:
        """[..., first token, further tokens]"""
        width = min(self.length.shape[-1], self.start.shape[-1])
        ends = F.pad(self.end, (0, width - 1), value=IMPOSSIBLE).unfold(-1, width, 1)
        return self.start[..., None] + ends + self.length[..., None, :width]

    def search(self, is_list: bool) -> Shortlist:
        table = self.table()
        tokens, width = table.shape[-2:]
        top = table.flatten(-2).topk(min(shortlist_size(tokens, is_list), tokens * width))
        first = top.indices // width
        found = top.values, first, first + top.indices % width, table.logsumexp(-1)
        return Shortlist(self.start, self.end, self.length, self.query, *found)


@dataclass(eq=False)
class Shortlist(SpanScores):
    """The scores, with the best spans in falling order."""

    logits: Tensor
    first: Tensor
    last: Tensor
    by_start: Tensor  # the log of the odds of all spans that start at each token


def shortlist_size(tokens: int, is_list: bool) -> int:
    return CANDIDATES + (4 * tokens if is_list else 0)
