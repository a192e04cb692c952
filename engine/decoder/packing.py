"""Lays the segments of one pass end to end, without padding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from unmask.engine.decoder.attention import Attention, Span
from unmask.engine.decoder.cache import Cache, Pool
from unmask.engine.decoder.profile import Profile
from unmask.engine.transfers import to_device


@dataclass(frozen=True)
class Segment:
    """The tokens of one sequence that follow its cache (all of them, without a cache).

    `predict` lists the indices into `ids` whose tokens are to be predicted. The logit shift is allowed for,
    so a shifted model also takes `len(ids)`, the next token; `ids` may then be empty, after a cache.

    The first `keep` tokens are added to the cache, once the whole pass has succeeded. They must be whole
    blocks that will not change: see `Profile.cacheable`. Segments of one pass may read the same cache, but
    only one may add to it.
    """

    ids: Sequence[int]
    predict: Sequence[int] = ()
    cache: Cache | None = None
    keep: int = 0

    @property
    def start(self) -> int:
        return len(self.cache) if self.cache else 0


class Batch:
    """One pass. Tokens that are not kept borrow slots of the pool too, until the batch is dropped."""

    def __init__(self, segments: Sequence[Segment], profile: Profile, pool: Pool, group: int, like: Tensor):
        for segment in segments:
            _check(segment, profile)
        growing = [id(segment.cache) for segment in segments if segment.keep]
        if len(set(growing)) < len(growing):
            raise ValueError("two segments add to one cache; fork it")
        self._segments, self._shift, self._pool = segments, int(profile.shifted), pool
        self._device = like.device
        self._offsets = [0, *accumulate(len(segment.ids) for segment in segments)]
        self.ids = self._tensor([segment.ids for segment in segments])
        self.positions = self._tensor([np.arange(len(s.ids)) + s.start for s in segments])

        slots = np.arange(self._offsets[-1])
        self._slots: Tensor | None = None
        if any(segment.start or segment.keep for segment in segments):
            self._kept = [pool.lease(segment.keep) for segment in segments if segment.keep]
            is_kept = np.concatenate([np.arange(len(s.ids)) < s.keep for s in segments])
            self._borrowed = pool.lease(len(slots) - int(is_kept.sum()))
            slots[~is_kept] = self._borrowed.slots
            if self._kept:
                slots[is_kept] = np.concatenate([lease.slots for lease in self._kept])
            self._slots = self._tensor([slots])
        spans = []
        for segment, offset in zip(segments, self._offsets, strict=False):
            if count := len(segment.ids):
                own = slots[offset : offset + count]
                keys = np.concatenate([segment.cache.slots, own]) if segment.cache else own
                spans.append(Span(offset, count, keys))
        self._attention = Attention(spans, profile.block, group, like)

    def attend(self, layer: int, queries: Tensor, entries: Tensor) -> Tensor:
        """`entries` are the new tokens' keys and values: tokens, 2, key heads, head size."""
        if self._slots is not None:
            entries = self._pool.write(layer, self._slots, entries.detach())
        return self._attention(queries, entries)

    def finish(self, outputs: Tensor) -> Tensor:
        """Extends the caches, and picks the outputs that predict the wanted positions."""
        rows: list[int] = []
        cached: list[Tensor] = []
        for segment, offset in zip(self._segments, self._offsets, strict=False):
            for index in segment.predict:
                if index < self._shift and segment.cache and segment.cache.last is not None:
                    rows.append(len(outputs) + len(cached))
                    cached.append(segment.cache.last)
                else:  # nothing comes before a sequence's first token, so it stands for itself
                    rows.append(offset + max(index - self._shift, 0))
        picked = (torch.cat([outputs, torch.stack(cached)]) if cached else outputs)[self._tensor([rows])]
        growing = [(s, at) for s, at in zip(self._segments, self._offsets, strict=False) if s.keep]
        if growing:
            lasts = outputs.detach()[self._tensor([[offset + s.keep - 1 for s, offset in growing]])]
            for (segment, _), lease, last in zip(growing, self._kept, lasts, strict=True):
                assert segment.cache is not None
                segment.cache.extend(lease, last)
        return picked

    def _tensor(self, parts: Sequence[Sequence[int] | np.ndarray]) -> Tensor:
        arrays = [np.asarray(part, dtype=np.int64) for part in parts or [[]]]
        return to_device(np.concatenate(arrays), self._device)


def _check(segment: Segment, profile: Profile) -> None:
    count = len(segment.ids)
    if segment.start + count > profile.context:
        raise ValueError(f"{segment.start + count} tokens do not fit the context of {profile.context}")
    if segment.keep and (segment.cache is None or not 0 < segment.keep <= count):
        raise ValueError(f"keeping {segment.keep} tokens needs a cache and at least that many tokens")
    if profile.cacheable(segment.keep) != segment.keep:
        raise ValueError(f"a cache of {segment.keep} more tokens would not be exact for {profile.family}")
    limit = count + (profile.shifted and segment.start + count > 0)
    if any(not 0 <= index < limit for index in segment.predict):
        raise ValueError(f"only indices below {limit} can be predicted")
