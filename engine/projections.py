"""The encoder's linear layers: with a low-rank update for training, or in 8-bit integers for speed."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmask.engine.devices import has_vnni

_MIXED_CHANNELS = 32
# Not 127: in bfloat16 a quotient can round up past the range.
_LARGEST = 126
# Without VNNI two products are summed in 16 bits, which a larger weight could overflow.
_LARGEST_WITHOUT_VNNI = 63


class Projection(nn.Module):
    """Computes in its weight's precision."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs), requires_grad=False)
        self.lora_down: nn.Parameter | None = None
        self.lora_up: nn.Parameter | None = None
        self._integers: _Integers | None = None
        self._transposed: _Integers | None = None

    def add_lora(self, rank: int) -> None:
        outputs, inputs = self.weight.shape
        self.lora_down = nn.Parameter(torch.randn(rank, inputs) * inputs**-0.5)
        self.lora_up = nn.Parameter(torch.zeros(outputs, rank))

    @torch.no_grad()
    def merge_lora(self) -> None:
        if self.lora_down is not None and self.lora_up is not None:
            self.weight.data = torch.addmm(self.weight.float(), self.lora_up, self.lora_down)
            self.lora_down = self.lora_up = None

    def quantise(self, activations: torch.dtype) -> None:
        self._integers = _Integers(self.weight.data, activations)
        self.weight.data = self.weight.new_empty(0, dtype=activations)

    def quantise_for_training(self, luck: torch.Generator) -> None:
        """Each call rounds the weight another way, so that the adapter cannot learn one way's errors."""
        self._integers = _Integers(self.weight.data, self.weight.dtype, luck)
        if self.lora_down is not None:
            self._transposed = _Integers(self.weight.data.T, self.weight.dtype, luck)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        y: Tensor
        if self._integers is None:
            y = F.linear(x, self.weight)
        elif x.requires_grad:
            y = _FrozenProduct.apply(x, self._integers, self._transposed)
        else:
            y = self._integers(x)
        if self.lora_down is None or self.lora_up is None:
            return y
        return y.addmm_(F.linear(x, self.lora_down.to(x.dtype)), self.lora_up.to(x.dtype).T)


class _FrozenProduct(torch.autograd.Function):
    """Takes the gradient of the exact product, in integers too."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: _Integers, transposed: _Integers) -> Tensor:
        context.transposed = transposed
        return weight(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradients[0]), None, None


class _Integers:
    """Each token has its own scale, so that its batch mates do not matter.

    A few channels are far larger than the rest and would use up the range. A Hadamard rotation of both
    factors spreads them over their neighbours and leaves the product as it was.
    """

    def __init__(self, weight: Tensor, activations: torch.dtype, luck: torch.Generator | None = None) -> None:
        rotation = torch.ones(1, 1)
        while len(rotation) < _MIXED_CHANNELS and weight.shape[1] % (2 * len(rotation)) == 0:
            rotation = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), rotation)
        if luck is not None:
            rotation *= 2 * torch.randint(2, (len(rotation), 1), generator=luck) - 1
        self._rotation = rotation.to(activations)
        largest = _LARGEST if has_vnni() else _LARGEST_WITHOUT_VNNI
        integers, scales = _in_8_bits(weight, rotation / len(rotation), largest)
        self._weight = torch.ops.onednn.qlinear_prepack(integers, None)
        self._scales, self._zeros = scales.flatten(), torch.zeros(len(scales), dtype=torch.int64)

    def __call__(self, x: Tensor) -> Tensor:
        integers, scales = _in_8_bits(x, self._rotation, _LARGEST)
        unsigned = integers.view(torch.uint8).bitwise_xor_(128)
        weight = self._weight, self._scales, self._zeros
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weight, None, 1.0, 0, x.dtype, "none", [], ""
        )
        return y.mul_(scales)


def _in_8_bits(x: Tensor, rotation: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    mixed = (x.reshape(-1, len(rotation)) @ rotation).view(x.shape)
    peaks = torch.maximum(mixed.amax(1, keepdim=True), mixed.amin(1, keepdim=True).neg_())
    scales = peaks.clamp_(min=1e-20) / largest
    return mixed.div_(scales).round_().to(torch.int8), scales
