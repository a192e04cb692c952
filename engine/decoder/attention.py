"""Attention of a pass's tokens over their sequences' keys, planned once for all layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from unmask.engine.attention import Sequences
from unmask.engine.transfers import to_device

_FEW_BLOCKS = 3  # up to this many, a span is cut into single blocks, which need no mask
_MASKED_ROWS = 1024  # a longer masked span is cut, which bounds its mask and skips most hidden keys


class Span(NamedTuple):
    """`length` queries from row `first` on. They start a block, and their own keys end `keys`."""

    first: int
    length: int
    keys: np.ndarray  # rows of the keys and values, for every position of the sequence

    def cut(self, size: int) -> Iterator[Span]:
        for start in range(0, self.length, size):
            end = min(start + size, self.length)
            yield Span(self.first + start, end - start, self.keys[: len(self.keys) - self.length + end])


class Attention:
    def __init__(self, spans: Sequence[Span], block: int | None, group: int, like: Tensor):
        """`group` query heads share a key head. `like` has the model's device and precision."""
        packs = like.dtype in (torch.bfloat16, torch.float16)  # as the variable-length kernel needs
        unmasked: list[Span] = []
        alike = defaultdict(list)
        for span in spans:
            if block and span.length > (_FEW_BLOCKS if packs else 1) * block:
                for piece in span.cut(max(_MASKED_ROWS // block, 1) * block):
                    alike[piece.length, len(piece.keys)].append(piece)
            elif packs:
                unmasked += span.cut(block or span.length)
            else:
                alike[span.length, len(span.keys)].append(span)
        self._parts: list[_Stacked | _Packed] = [_Stacked(same, block, like) for same in alike.values()]
        if unmasked:
            self._parts.append(_Packed(unmasked, group, like))

    def __call__(self, queries: Tensor, entries: Tensor) -> Tensor:
        """Queries are [tokens, heads, head size]; entries are [rows, 2, key heads, head size]."""
        mixed = queries.new_empty(queries.shape)
        for part in self._parts:
            keys, values = entries.index_select(0, part.keys).unbind(1)
            mixed.index_copy_(0, part.rows, part(queries.index_select(0, part.rows), keys, values))
        return mixed


class _Part:
    def __init__(self, spans: Sequence[Span], like: Tensor):
        rows = [np.arange(span.first, span.first + span.length) for span in spans]
        self.rows = to_device(np.concatenate(rows), like.device)
        self.keys = to_device(np.concatenate([span.keys for span in spans]), like.device)


class _Packed(_Part):
    """Spans of any sizes whose queries see all of their keys: one kernel on CUDA.

    The heads that share a key head are passed as further queries, so no key is repeated for them.
    """

    def __init__(self, spans: Sequence[Span], group: int, like: Tensor):
        super().__init__(spans, like)
        self._group = group
        lengths = [span.length * group for span in spans], [len(span.keys) for span in spans]
        self._attend = Sequences(*lengths, like.device, like.dtype)

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        folded = queries.unflatten(1, (-1, self._group)).transpose(1, 2).flatten(0, 1)
        mixed = self._attend(folded, keys, values)
        return mixed.unflatten(0, (-1, self._group)).transpose(1, 2).flatten(1, 2)


class _Stacked(_Part):
    """Spans of one size, as a batch, with a mask if they cover several blocks."""

    def __init__(self, spans: Sequence[Span], block: int | None, like: Tensor):
        super().__init__(spans, like)
        self._spans, self._blocks = len(spans), None
        if block and spans[0].length > block:
            self._blocks = torch.arange(len(spans[0].keys), device=like.device) // block

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        heads = queries.shape[1]
        if not queries.is_cpu:  # the memory-efficient kernel takes a mask, but no shared heads
            keys, values = (rows.repeat_interleave(heads // rows.shape[1], 1) for rows in (keys, values))
        queries, keys, values = (
            rows.unflatten(0, (self._spans, -1)).transpose(1, 2) for rows in (queries, keys, values)
        )
        mask = None if self._blocks is None else self._blocks[-queries.shape[2] :, None] >= self._blocks
        mixed = scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=keys.shape[1] < heads)
        return mixed.transpose(1, 2).flatten(0, 1)
