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

BLOCK = 32  # `Band` needs a multiple of this many tokens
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
    """Each token sees those of its own sequence that are at most `reach` away."""

    def __init__(
        self, lengths: Sequence[int], reach: int, device: torch.device, precision: torch.dtype
    ) -> None:
        self._flash = _Flash(lengths, lengths, device, reach) if has_flash(device, precision) else None
        if self._flash:
            return
        self._reach = reach
        owner = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
        neighbours = F.pad(owner, (reach, reach), value=-1).unfold(0, BLOCK + 2 * reach, BLOCK)
        distance = torch.arange(BLOCK)[:, None] + reach - torch.arange(BLOCK + 2 * reach)
        seen = (owner.view(-1, BLOCK, 1) == neighbours[:, None]) & (distance.abs() <= reach)
        self._bias = torch.where(seen, 0, -torch.inf).to(device, precision)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self._flash:
            return self._flash(query, key, value)
        tokens, heads, size = query.shape
        blocks = (query * size**-0.5).transpose(0, 1).reshape(-1, BLOCK, size)
        scores = blocks @ _Neighbourhoods.apply(key, self._reach).transpose(1, 2)
        weights = (scores.view(heads, *self._bias.shape) + self._bias).softmax(-1)
        mixed = weights.flatten(0, 1) @ _Neighbourhoods.apply(value, self._reach)
        return mixed.view(heads, tokens, size).transpose(0, 1)


class _Neighbourhoods(torch.autograd.Function):
    """[heads * blocks, BLOCK + 2 * reach, head size]. The gradient of `unfold` itself is slow on a CPU."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, x: Tensor, reach: int) -> Tensor:
        context.shape, context.reach = x.shape, reach  # type: ignore[attr-defined]
        padded = F.pad(x.transpose(0, 1), (0, 0, reach, reach))
        return padded.unfold(1, BLOCK + 2 * reach, BLOCK).transpose(2, 3).flatten(0, 1)

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None]:
        (tokens, heads, size), reach = context.shape, context.reach  # type: ignore[attr-defined]
        parts = gradients[0].unflatten(0, (heads, -1)).split(BLOCK, dim=2)
        total = gradients[0].new_zeros(heads, tokens // BLOCK + len(parts) - 1, BLOCK, size)
        for shift, part in enumerate(parts):
            total[:, shift : shift + tokens // BLOCK, : part.shape[2]] += part
        return total.flatten(1, 2)[:, reach : reach + tokens].transpose(0, 1), None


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
    exact = (t[None].float() if t.is_cpu else t[None] for t in (query, key, value))
    return F.scaled_dot_product_attention(*exact)[0].to(query.dtype)
