"""Keys and values of settled tokens. All sequences share one pool, so a pass gathers them in one step."""

from __future__ import annotations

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
    """A slot holds one token's keys and values, in each layer's tensor."""

    def __init__(self, layers: int):
        self._layers: list[Tensor | None] = [None] * layers
        self._capacity = 0
        self._free = _NO_SLOTS
        self._returned: deque[np.ndarray] = deque()  # finalizers may run on any thread

    @property
    def used(self) -> int:
        self._collect()
        return self._capacity - len(self._free)

    def lease(self, count: int) -> Lease:
        self._collect()
        if count > len(self._free):
            self._capacity += (added := count - len(self._free))
            self._free = np.concatenate([self._free, np.arange(self._capacity - added, self._capacity)])
        lease = Lease(self._free[:count].copy())
        self._free = self._free[count:]
        weakref.finalize(lease, self._returned.append, lease.slots).atexit = False
        return lease

    def write(self, layer: int, slots: Tensor, entries: Tensor) -> Tensor:
        """Stores the entries, and returns the layer's whole tensor."""
        store = self._layers[layer]
        if store is None or len(store) < self._capacity:
            # A layer at a time, so that growing needs little more memory than it ends with.
            with torch.inference_mode(False):
                grown = entries.new_empty(self._capacity + self._capacity // 4, *entries.shape[1:])
            if store is not None:
                grown[: len(store)] = store
            store = self._layers[layer] = grown
        return store.index_copy_(0, slots, entries)

    def release(self) -> None:
        """Gives the memory back to the device, if no cache is alive."""
        if not self.used:
            self._layers = [None] * len(self._layers)
            self._capacity, self._free = 0, _NO_SLOTS

    def _collect(self) -> None:
        if count := len(self._returned):
            self._free = np.concatenate([*(self._returned.popleft() for _ in range(count)), self._free])
