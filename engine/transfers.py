"""Copies between the host and a device, without stalling the device."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from numpy.typing import NDArray
from torch import Tensor


def to_device(data: Tensor | NDArray, device: torch.device) -> Tensor:
    tensor = torch.as_tensor(data)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def to_host(tensors: Sequence[Tensor]) -> list[Tensor]:
    """All of them in one copy, as float32, which holds whole numbers exactly up to 16 million."""
    flat = torch.cat([tensor.flatten().float() for tensor in tensors])
    if flat.is_cuda:
        flat = torch.empty(len(flat), pin_memory=True).copy_(flat)
    parts = flat.cpu().split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def split_apart(tensor: Tensor, lengths: Sequence[int]) -> list[Tensor]:
    """Copies, made by one kernel, so that one part does not keep the whole batch alive."""
    return list(torch.ops.aten.split_with_sizes_copy(tensor, lengths))
