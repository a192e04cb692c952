"""Runs a layer's work around attention through `torch.compile`, which fuses norms, rotations and gates."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from unmask.engine.devices import is_out_of_memory

T = TypeVar("T")


class Fuser:
    """Compiling takes many seconds, so it is kept for large jobs: passes of `least_tokens` or more."""

    def __init__(self, least_tokens: int = 8192, backend: Any = "inductor") -> None:
        self.least_tokens, self._backend = least_tokens, backend
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
        self._works = True

    def __call__(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._works:
            try:
                if function not in self._compiled:
                    self._compiled[function] = torch.compile(function, dynamic=True, backend=self._backend)
                result: T = self._compiled[function](*arguments)
                return result
            except Exception as error:  # such as a machine without Triton or a C compiler
                if is_out_of_memory(error):
                    raise
                logging.getLogger("unmask").info("torch.compile failed, so layers run uncompiled: %s", error)
                self._works = False
        return function(*arguments)
