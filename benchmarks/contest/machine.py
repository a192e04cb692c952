"""This machine, and how fast it multiplies matrices. Each function wants a fresh process."""

import json
import os
import platform
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from contest.encoders import base_model_folder

_ROWS = 2048
_SECONDS_PER_KERNEL = 0.3
_FEATURES = ("avx2", "avx512_f", "avx512_vnni", "avx512_bf16", "amx_bf16", "neon")


def describe_machine() -> dict[str, Any]:
    import torch

    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    capabilities = torch.cpu.get_capabilities()
    return {
        "cpu": name[1] if name else platform.machine(),
        "features": [feature for feature in _FEATURES if capabilities.get(feature)],
        "threads": torch.get_num_threads(),
        "memory_gigabytes": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9),
        "torch": str(torch.__version__),
    }


def measure_limit(precision: str) -> dict[str, float]:
    """The best rate of any kernel on any of the model's matrices or a square one, and what it allows.

    A token costs two operations for each weight of the layers. Attention and the heads count as overhead.
    """
    config = json.loads((base_model_folder() / "config.json").read_text())
    size, inner = config["hidden_size"], config["intermediate_size"]
    shapes = [(3 * size, size), (size, size), (2 * inner, size), (size, inner)]
    per_token = 2 * config["num_hidden_layers"] * sum(outputs * inputs for outputs, inputs in shapes)
    rate = max(
        2 * _ROWS * outputs * inputs / _fastest(kernel)
        for outputs, inputs in [*shapes, (_ROWS, _ROWS)]
        for kernel in _kernels(precision, outputs, inputs)
    )
    return {
        "operations_per_second": rate,
        "operations_per_token": per_token,
        "tokens_per_second": rate / per_token,
    }


def _kernels(precision: str, outputs: int, inputs: int) -> Iterator[Callable[[], Any]]:
    """torch's plain product, and oneDNN's with packed weights where this build has it."""
    import torch

    if precision == "int8":
        x, weight = (torch.randint(0, 64, (rows, inputs), dtype=torch.int8) for rows in (_ROWS, outputs))
        yield lambda: torch._int_mm(x, weight.T)
        with suppress(AttributeError, RuntimeError):
            packed = torch.ops.onednn.qlinear_prepack(weight, list(x.shape))
            operands = x.to(torch.uint8), 1.0, 0, packed, torch.ones(outputs), torch.zeros(outputs).long()
            plain_output: tuple[Any, ...] = None, 1.0, 0, torch.float32, "none", [], ""
            yield lambda: torch.ops.onednn.qlinear_pointwise(*operands, *plain_output)
    else:
        x, weight = (torch.randn(rows, inputs).to(getattr(torch, precision)) for rows in (_ROWS, outputs))
        yield lambda: torch.nn.functional.linear(x, weight)
        with suppress(AttributeError, RuntimeError):
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, _ROWS)
            yield lambda: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], "")


def _fastest(kernel: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < _SECONDS_PER_KERNEL:
        began = time.perf_counter()
        kernel()
        times.append(time.perf_counter() - began)
    return min(times)
