"""Attention over packed sequences of different lengths, planned once for all layers of a pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class Span(NamedTuple):
    """`count` queries from row `first` on. They belong to the last `count` of the `keys`."""

    first: int
    count: int
    keys: np.ndarray  # rows of the keys and values, for every position of the sequence


class Attention:
    def __init__(self, spans: Sequence[Span], block: int | None, like: Tensor):
        alike = defaultdict(list)
        for span in spans:
            alike[span.count, len(span.keys)].append(span)
        self._parts = [_Stacked(group, block, like.device) for group in alike.values()]

    def __call__(self, queries: Tensor, entries: Tensor) -> Tensor:
        """Queries are tokens, heads, head size; entries are rows, 2, key heads, head size."""
        mixed = torch.empty_like(queries)
        for part in self._parts:
            mixed[part.rows] = part(queries[part.rows], entries[part.keys])
        return mixed


class _Part:
    def __init__(self, spans: Sequence[Span], device: torch.device):
        rows = np.concatenate([np.arange(span.first, span.first + span.count) for span in spans])
        self.rows = torch.from_numpy(rows).to(device)
        self.keys = torch.from_numpy(np.concatenate([span.keys for span in spans])).to(device)


class _Stacked(_Part):
    """Spans of one size, as a batch. It works on any device and with any mask."""

    def __init__(self, spans: Sequence[Span], block: int | None, device: torch.device):
        super().__init__(spans, device)
        self._spans, count, length = len(spans), spans[0].count, len(spans[0].keys)
        self._mask = None
        if block and count > block:
            blocks = torch.arange(length, device=device) // block
            self._mask = blocks[-count:, None] >= blocks

    def __call__(self, queries: Tensor, entries: Tensor) -> Tensor:
        queries, keys, values = (
            rows.unflatten(0, (self._spans, -1)).transpose(1, 2) for rows in (queries, *entries.unbind(1))
        )
        mixed = scaled_dot_product_attention(queries, keys, values, self._mask, enable_gqa=True)
        return mixed.transpose(1, 2).flatten(0, 1)
