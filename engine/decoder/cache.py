"""Keys and values of settled tokens. All sequences share one pool, so a pass gathers them in one step."""

from __future__ import annotations

import threading
import weakref
from collections import deque

import numpy as np
import torch
from torch import Tensor

_NO_SLOTS = np.empty(0, dtype=np.int64)


class Cache:
    """The settled start of one sequence; `len` counts its tokens. A pass extends it by `Segment.keep`.

    Its memory returns to the model's pool when the last cache that shares it is dropped.
    """

    def __init__(self) -> None:
        self.slots = _NO_SLOTS
        self.last: Tensor | None = None  # the last token's output, from which a shifted model predicts
        self._leases: tuple[Lease, ...] = ()

    def __len__(self) -> int:
        return len(self.slots)

    def fork(self) -> Cache:
        """A cache that starts with the same tokens, without a copy of them, and grows on its own."""
        twin = Cache()
        twin.slots, twin.last, twin._leases = self.slots, self.last, self._leases
        return twin

    def extend(self, lease: Lease, last: Tensor) -> None:
        self.slots = np.concatenate([self.slots, lease.slots])
        self.last = last
        self._leases += (lease,)


class Lease:
    """Slots of a pool, for as long as this object lives."""

    def __init__(self, slots: np.ndarray):
        self.slots = slots


class Pool:
    """A slot holds one token's keys and values, in each layer's tensor. A pass holds `lock` throughout."""

    def __init__(self, layers: int):
        self.lock = threading.RLock()
        self._layers: list[Tensor | None] = [None] * layers
        self._extent = 0  # all slots from here on are free
        self._gaps = _NO_SLOTS  # the free ones below it, in order
        self._returned: deque[np.ndarray] = deque()  # finalizers may run on any thread

    def __reduce__(self) -> tuple[type[Pool], tuple[int]]:
        return Pool, (len(self._layers),)  # a copy of a model has no caches

    @property
    def used(self) -> int:
        with self.lock:
            self._collect()
            return self._extent - len(self._gaps)

    def lease(self, count: int) -> Lease:
        self._collect()
        reused, self._gaps = self._gaps[:count], self._gaps[count:]
        start, self._extent = self._extent, self._extent + count - len(reused)
        lease = Lease(np.concatenate([reused, np.arange(start, self._extent)]))
        weakref.finalize(lease, self._returned.append, lease.slots).atexit = False
        return lease

    def write(self, layer: int, slots: Tensor, entries: Tensor) -> Tensor:
        """Stores the entries, and returns the layer's whole tensor."""
        store = self._layers[layer]
        if store is None or len(store) < self._extent:
            # A layer at a time, so that growing needs little more memory than it ends with.
            with torch.inference_mode(False):
                grown = entries.new_empty(self._extent + self._extent // 4, *entries.shape[1:])
            if store is not None:
                grown[: len(store)] = store
            store = self._layers[layer] = grown
        return store.index_copy_(0, slots, entries)

    def release(self) -> None:
        """Gives the memory back to the device, if no cache is alive."""
        with self.lock:
            if not self.used:
                self._layers = [None] * len(self._layers)

    def _collect(self) -> None:
        """Lowers the extent where it can, so a pass that ran out of memory does not doom smaller ones."""
        if count := len(self._returned):
            gaps = np.sort(np.concatenate([self._gaps, *(self._returned.popleft() for _ in range(count))]))
            at_end = gaps == np.arange(self._extent - len(gaps), self._extent)
            self._gaps, self._extent = gaps[~at_end], self._extent - int(at_end.sum())
