"""Whether a model's weights fit a device, and in which precision."""

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path

import torch

from unmask.engine.devices import float_precision

_HEADROOM = 1.1  # for activations and caches


def fitting_precision(parameters: int, device: torch.device, asked: torch.dtype | None) -> torch.dtype:
    """The precision asked for, or else the device's fastest, or else bfloat16 if only that fits."""
    free = free_memory(device)
    choices = [asked] if asked else [float_precision(device), torch.bfloat16]
    for precision in choices:
        needed = parameters * precision.itemsize * _HEADROOM
        if free is None or needed <= free:
            if precision != choices[0]:
                slow = f"the model fits {device} only in bfloat16, which may be slow there"
                warnings.warn(slow, RuntimeWarning, stacklevel=2)
            return precision
    raise ValueError(
        f"its {parameters / 1e9:.1f} billion parameters need {needed / 1e9:.1f} GB, and {device} has "
        f"{(free or 0) / 1e9:.1f} GB free. Choose a smaller model or another --device, or run it in an "
        "OpenAI-compatible server and pass --base-url"
    )


def free_memory(device: torch.device) -> int | None:
    """In bytes; None where the system does not say."""
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + idle
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return host_memory()


def host_memory(root: Path = Path("/")) -> int | None:
    """The least of the machine's free memory and what a container's limit leaves."""
    bounds = []
    with suppress(OSError):
        bounds.append(_figure(root / "proc/meminfo", "MemAvailable:") * 1024)
    for limit, statistics, held in (
        ("memory.max", "memory.stat", "anon"),
        ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
    ):
        with suppress(OSError, ValueError):  # no such cgroup, or its limit is "max"
            groups = root / "sys/fs/cgroup"
            bounds.append(int((groups / limit).read_text()) - _figure(groups / statistics, held))
    if not bounds:
        with suppress(AttributeError, OSError, ValueError):  # Windows has no sysconf
            bounds.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(bounds, default=None)


def _figure(file: Path, label: str) -> int:
    if found := re.search(rf"^{label}\s+(\d+)", file.read_text(), re.MULTILINE):
        return int(found[1])
    raise OSError(f"{file} lacks {label}")
