"""The keys and values that one run attends to."""

import math
import weakref
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_BLOCK = 64  # capacities are multiples of this, so that few kernel shapes are ever compiled
_MOST_SPARE_BYTES = 768 << 20  # eight questions' caches
_spare_memory: deque[np.ndarray] = deque()


@dataclass
class KVCache:
    """Slot i holds position i. Sliding layers keep every token, and mask the distant ones."""

    keys: Tensor  # [layers, kv_heads, capacity, head_dim]
    values: Tensor
    length: int = 0  # lower it to forget the latest tokens
    hidden: tuple[range, ...] = ()  # positions that no later token may attend to

    @classmethod
    def empty(
        cls, shape: tuple[int, int, int, int], dtype: torch.dtype, device: torch.device
    ) -> "KVCache":
        layers, heads, capacity, head_dim = shape
        nothing = torch.empty((layers, heads, 0, head_dim), dtype=dtype, device=device)
        cache = cls(nothing, nothing)
        cache.reserve(capacity)
        return cache

    @property
    def capacity(self) -> int:
        return self.keys.shape[2]

    def reserve(self, tokens: int) -> None:
        if tokens > self.capacity:
            capacity = math.ceil(max(tokens, 1.1 * self.capacity) / _BLOCK) * _BLOCK
            # Both or neither, should memory run out.
            self.keys, self.values = [self._grown(t, capacity) for t in (self.keys, self.values)]

    def _grown(self, old: Tensor, capacity: int) -> Tensor:
        layers, heads, _, head_dim = old.shape
        shape = (layers, heads, capacity, head_dim)
        new = _recycled(shape, old.dtype) if old.is_cpu else old.new_empty(shape)
        new[:, :, : self.length] = old[:, :, : self.length]
        new[:, :, self.length :] = 0  # masked but still multiplied, so they must be finite
        return new


def _recycled(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """Reuses an earlier cache's memory: faulting in new pages costs more than filling them."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(0, np.uint8)
    with suppress(IndexError):
        memory = _spare_memory.pop()
    if len(memory) < size:
        memory = np.empty(size, np.uint8)
    lent = memory[:size]
    weakref.finalize(lent, _spare, memory)
    return torch.from_numpy(lent).view(dtype).view(shape)


def _spare(memory: np.ndarray) -> None:
    if sum(map(len, [memory, *_spare_memory])) <= _MOST_SPARE_BYTES:
        _spare_memory.append(memory)
