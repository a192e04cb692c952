"""The encoder's linear layers: with a low-rank update for training, or in 8-bit integers for speed."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MIXED_CHANNELS = 32


class Projection(nn.Module):
    """Computes in its weight's precision."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs), requires_grad=False)
        self.lora_down: nn.Parameter | None = None
        self.lora_up: nn.Parameter | None = None
        self._integers: _Integers | None = None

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

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if self._integers is not None:
            return self._integers(x)
        y = F.linear(x, self.weight)
        if self.lora_down is None or self.lora_up is None:
            return y
        return y.addmm_(F.linear(x, self.lora_down.to(x.dtype)), self.lora_up.to(x.dtype).T)


class _Integers:
    """Each token has its own scale, so that its batch mates do not matter.

    A few channels are far larger than the rest and would use up the range. A Hadamard rotation of both
    factors spreads them over their neighbours and leaves the product as it was.
    """

    def __init__(self, weight: Tensor, activations: torch.dtype) -> None:
        rotation = torch.ones(1, 1)
        while len(rotation) < _MIXED_CHANNELS and weight.shape[1] % (2 * len(rotation)) == 0:
            rotation = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), rotation)
        self._rotation = rotation.to(activations)
        integers, scales = _in_8_bits(weight, rotation / len(rotation))
        self._weight = torch.ops.onednn.qlinear_prepack(integers, None)
        self._scales, self._zeros = scales.flatten(), torch.zeros(len(scales), dtype=torch.int64)

    def __call__(self, x: Tensor) -> Tensor:
        integers, scales = _in_8_bits(x, self._rotation)
        unsigned = integers.view(torch.uint8).bitwise_xor_(128)
        weight = self._weight, self._scales, self._zeros
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weight, None, 1.0, 0, x.dtype, "none", [], ""
        )
        return y.mul_(scales)


def _in_8_bits(x: Tensor, rotation: Tensor) -> tuple[Tensor, Tensor]:
    mixed = (x.reshape(-1, len(rotation)) @ rotation).view(x.shape)
    # Not 127: in bfloat16 a quotient can round up past the range.
    scales = mixed.abs().amax(1, keepdim=True).clamp_(min=1e-8) / 126
    return mixed.div_(scales).round_().to(torch.int8), scales
