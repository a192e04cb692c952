"""Picks the device, and the precision that is fastest on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import torch

from unmask.schemas.errors import UsageError

PRECISION_VARIABLE = "UNMASK_PRECISION"
_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "int8": torch.int8}


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"unknown device {name!r}: use auto, cpu, cuda, cuda:N or mps") from None
    present = {
        "cpu": True,
        "cuda": (device.index or 0) < torch.cuda.device_count(),
        "mps": torch.backends.mps.is_available(),
    }
    if not present.get(device.type):
        raise UsageError(f"this machine, or this build of torch, has no device {name!r}; try auto or cpu")
    return device


def pick_precision(device: torch.device) -> torch.dtype:
    """For the built-in model's matrices."""
    if name := os.environ.get(PRECISION_VARIABLE):
        if name not in _PRECISIONS:
            raise UsageError(f"{PRECISION_VARIABLE} must be one of {', '.join(_PRECISIONS)}, not {name!r}")
        if name == "int8" and not _has_int8(device):
            raise UsageError(f"{PRECISION_VARIABLE}=int8 needs an x86 CPU with AVX2")
        return _PRECISIONS[name]
    floats = float_precision(device)
    return torch.int8 if floats is torch.float32 and _has_int8(device) else floats


def float_precision(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is several times slower than float32."""
    if (asked := _PRECISIONS.get(os.environ.get(PRECISION_VARIABLE, ""))) and asked.is_floating_point:
        return asked
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and _cpu_has("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def _has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and _cpu_has("avx2")


def has_vnni() -> bool:
    return _cpu_has("avx512_vnni") or _cpu_has("avx_vnni")


def _cpu_has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))


@cache
def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> int | None:
    """The cores' worth of time that a container may use, if that is limited."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
            return max(1, round(quota / period)) if quota > 0 else None
    return None


@contextmanager
def threads_within_quota() -> Iterator[None]:
    """torch starts a thread for each of the host's cores, and a container's quota then stalls them all."""
    threads = torch.get_num_threads()
    if (quota := cpu_quota()) is None or quota >= threads:
        yield
        return
    torch.set_num_threads(quota)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def token_budget(device: torch.device) -> int:
    """Tokens in one pass. A CPU gains nothing from more, and finishes documents sooner with fewer."""
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        return max(2048, min(65_536, free // 250_000))
    return 4096 if device.type == "mps" else 1536


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    # The CPU and MPS allocators raise a plain RuntimeError.
    signs = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


def release_memory(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif device.type == "mps":
        torch.mps.empty_cache()
