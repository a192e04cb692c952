"""Lays documents and canvases end to end for one pass, and says what each token may see.

A document attends only to itself, exactly as in the pretrained model, so its keys and values hold for
every later step. A canvas attends to its document in the global layers alone, so only those are cached.
In the local layers each line of a canvas sees only itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from unmask.engine.attention import Band, Sequences
from unmask.engine.transfers import split_apart, to_device


@dataclass(eq=False)
class Cache:
    length: int
    memory: Tensor | None = None  # [tokens, global layer, key or value, heads, head size]


@dataclass(eq=False)
class Segment:
    """A document, which fills `cache`, or a canvas, which reads it."""

    ids: Sequence[int]
    cache: Cache
    lines: Sequence[int] = ()  # the length of each line of a canvas

    @property
    def is_canvas(self) -> bool:
        return bool(self.lines)


class Pack:
    """Ends with a filler sequence that rounds the length up, so that kernels meet few distinct shapes."""

    def __init__(
        self, segments: Sequence[Segment], reach: int, device: torch.device, precision: torch.dtype
    ) -> None:
        self.size = sum(len(segment.ids) for segment in segments)
        self._documents = [segment for segment in segments if not segment.is_canvas]
        if filler := bucket(self.size) - self.size:
            segments = [*segments, Segment([0] * filler, Cache(filler))]
        lengths = [len(segment.ids) for segment in segments]
        starts = [0, *accumulate(lengths)]
        own = [np.arange(start, start + length) for start, length in zip(starts, lengths, strict=False)]

        # Rows of this pass's keys, and after them of the caches from earlier passes.
        rows = {s.cache: at for s, at in zip(segments, own, strict=True) if not s.is_canvas}
        earlier, end = [], starts[-1]
        for segment in segments:
            if (cache := segment.cache) not in rows:
                assert cache.memory is not None
                earlier.append(cache.memory)
                rows[cache], end = np.arange(end, end + cache.length), end + cache.length
        seen = [
            np.append(rows[s.cache], at) if s.is_canvas else at for s, at in zip(segments, own, strict=True)
        ]
        positions = [np.arange(len(s.ids)) + (s.cache.length if s.is_canvas else 0) for s in segments]

        self.ids = to_device(np.concatenate([segment.ids for segment in segments]), device)
        self.positions = to_device(np.concatenate(positions), device)
        self.nearby = Band([s.lines or [len(s.ids)] for s in segments], reach, device, precision)
        self._whole = Sequences(lengths, [len(at) for at in seen], device, precision)
        self._seen = to_device(np.concatenate(seen), device)
        self._kept = to_device(
            np.concatenate([own[0][:0], *(rows[s.cache] for s in self._documents)]), device
        )
        self._earlier = torch.cat(earlier) if earlier else None
        self._layers: list[Tensor] = []

    def everywhere(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Call it once for each global layer, in order."""
        memory = torch.stack([key, value], dim=1)
        if self._earlier is not None:
            memory = torch.cat([memory, self._earlier[:, len(self._layers)]])
        self._layers.append(memory.detach().index_select(0, self._kept))
        return self._whole(query, *memory.index_select(0, self._seen).unbind(1))

    def fill_caches(self) -> None:
        if self._documents:
            lengths = [len(segment.ids) for segment in self._documents]
            parts = split_apart(torch.stack(self._layers, dim=1), lengths)
            for segment, part in zip(self._documents, parts, strict=True):
                segment.cache.memory = part


def bucket(tokens: int) -> int:
    """Rounded up by less than 16 tokens, or by less than 1/32."""
    step = max(16, 1 << max(tokens.bit_length() - 6, 0))
    return -(-tokens // step) * step
