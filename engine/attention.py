"""Attention over packed sequences. Tensors are [tokens, heads, head size], with no padding between sequences.

An object is made once for a pass and called in every layer. Only the kernel differs between devices.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from unmask.engine.transfers import to_device

_SMALL = 96 * 96  # scores; below this, preparing a bfloat16 kernel for a new shape costs more than it saves


def has_flash(device: torch.device, precision: torch.dtype) -> bool:
    is_half = precision in (torch.bfloat16, torch.float16)
    return device.type == "cuda" and is_half and torch.cuda.get_device_capability(device)[0] >= 8


class Sequences:
    """Each sequence's queries see all of its keys."""

    def __init__(
        self, queries: Sequence[int], keys: Sequence[int], device: torch.device, precision: torch.dtype
    ) -> None:
        self._queries, self._keys = list(queries), list(keys)
        self._flash = _Flash(queries, keys, device) if has_flash(device, precision) else None

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self._flash:
            return self._flash(query, key, value)
        parts = zip(query.split(self._queries), key.split(self._keys), value.split(self._keys), strict=True)
        return torch.cat([_attend(*(t.transpose(0, 1) for t in part)).transpose(0, 1) for part in parts])


class Band:
    """Each token sees those of its own sequence that are at most `reach` away.

    `groups` holds the sequences' lengths. A group starts on a new block, so that its sums are taken in the
    same order whatever precedes it: low precisions would magnify the last bit's difference.
    """

    def __init__(
        self, groups: Sequence[Sequence[int]], reach: int, device: torch.device, precision: torch.dtype
    ) -> None:
        lengths = [length for group in groups for length in group]
        self._flash = _Flash(lengths, lengths, device, reach) if has_flash(device, precision) else None
        if self._flash:
            return
        # Blocks of `reach` queries, each against the block of keys before it, its own and the next.
        is_token = torch.cat([torch.arange(size + -size % reach) < size for size in map(sum, groups)])
        tokens = is_token.cumsum(0) - 1  # a spare place repeats the token before it, unseen
        owner = (
            torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))[tokens].where(is_token, -1)
        )
        self._reach = reach
        self._tokens = to_device(tokens, device)
        self._places = to_device(is_token.nonzero()[:, 0], device)
        neighbours = F.pad(owner, (reach, reach), value=-2).unfold(0, 3 * reach, reach)
        distance = torch.arange(reach)[:, None] + reach - torch.arange(3 * reach)
        seen = (owner.view(-1, reach, 1) == neighbours[:, None]) & (distance.abs() <= reach)
        self._bias = torch.where(seen, 0, -torch.inf).to(device, precision)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self._flash:
            return self._flash(query, key, value)
        _, heads, size = query.shape
        blocks = self._blocks(query * size**-0.5)
        scores = torch.cat([blocks @ keys.transpose(1, 2) for keys in self._around(key)], dim=2)
        weights = (scores.view(heads, *self._bias.shape) + self._bias).softmax(-1).flatten(0, 1)
        before, own, after = (
            w @ v for w, v in zip(weights.chunk(3, dim=2), self._around(value), strict=True)
        )
        return (before + own + after).view(heads, -1, size).transpose(0, 1).index_select(0, self._places)

    def _blocks(self, x: Tensor) -> Tensor:
        """[heads * blocks, reach, head size]"""
        return x.index_select(0, self._tokens).transpose(0, 1).reshape(-1, self._reach, x.shape[2])

    def _around(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A head's first and last blocks get another head's as a neighbour, which the bias hides."""
        blocks = self._blocks(x)
        return blocks.roll(1, 0), blocks, blocks.roll(-1, 0)


class _Flash:
    """One variable-length kernel for all sequences."""

    def __init__(
        self, queries: Sequence[int], keys: Sequence[int], device: torch.device, reach: int = -1
    ) -> None:
        starts = torch.tensor([[0, *accumulate(queries)], [0, *accumulate(keys)]], dtype=torch.int32)
        self._query_starts, self._key_starts = to_device(starts, device)
        self._longest, self._reach = (max(queries), max(keys)), reach

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        from torch.nn.attention import varlen

        starts, window = (self._query_starts, self._key_starts), (self._reach, self._reach)
        mixed = varlen.varlen_attn(query, key, value, *starts, *self._longest, window_size=window)
        assert isinstance(mixed, Tensor)
        return mixed


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """On a CPU in bfloat16, plain products are about twice as fast as the fused kernel."""
    if query.is_cpu and query.dtype is torch.bfloat16 and query.shape[1] * key.shape[1] > _SMALL:
        return ((query * query.shape[2] ** -0.5) @ key.transpose(1, 2)).softmax(-1) @ value
    precision = query.dtype
    query, key, value = (t[None].float() if t.is_cpu else t[None] for t in (query, key, value))
    return F.scaled_dot_product_attention(query, key, value)[0].to(precision)
