"""Reads and writes vLLM's paged cache by token position, whatever the backend's layout."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.models.utils import extract_layer_index

from state_engine.model.kv_cache import KVCache

type Blocks = Sequence[Sequence[int]]  # a request's block ids, for each group of layers

_NULL_BLOCK = 0  # stands in for tokens that a sliding layer no longer sees
_DIGIT = 128  # whole numbers below this are exact in bfloat16


def _write(layer: Any, memory: Tensor, keys: Tensor, values: Tensor, slots: Tensor) -> None:
    """Keys and values are [tokens, kv_heads, head_dim]."""
    layer.impl.do_kv_cache_update(layer, keys.contiguous(), values.contiguous(), memory, slots)


def _layout(layer: Any) -> Tensor:
    """Where a flattened block keeps each number: [2, block_size, kv_heads, head_dim].

    Backends offer a way to write and none to read, so this writes each number's index to a
    scratch block, a digit at a time, and sees where it lands.
    """
    memory = layer.kv_cache
    shape = (
        2,
        memory[0].numel() // (2 * layer.num_kv_heads * layer.head_size),
        layer.num_kv_heads,
        -1,
    )
    indices = torch.arange(memory[0].numel(), device=memory.device)
    scratch = memory.new_empty_strided((1, *memory.shape[1:]), memory.stride())
    landed, unit = torch.zeros_like(indices), 1
    while unit < len(indices):
        keys, values = (indices // unit % _DIGIT).to(memory.dtype).view(shape)
        _write(layer, scratch, keys, values, indices[: shape[1]])
        landed += scratch.flatten().long() * unit
        unit *= _DIGIT
    found, places = landed.sort()
    if not torch.equal(found, indices):
        raise ValueError(f"memory-service cannot read the cache of {type(layer.impl).__name__}.")
    return places.view(shape)


class PagedCache:
    def __init__(self, vllm_config: Any, kv_cache_config: Any) -> None:
        modules = vllm_config.compilation_config.static_forward_context
        self._groups = []
        for group in kv_cache_config.kv_cache_groups:
            layers = {extract_layer_index(name): modules[name] for name in group.layer_names}
            first = next(iter(layers.values()))
            self._groups.append((layers, group.kv_cache_spec.block_size, _layout(first)))
        self.device, self.dtype = first.kv_cache.device, first.kv_cache.dtype

    def write(self, cache: KVCache, offset: int, span: range, blocks: Blocks) -> None:
        """Here and in `read`, the cache's first slot is for position `offset`."""
        for (layers, block_size, _), ids in zip(self._groups, blocks, strict=True):
            start = max(span.start, block_size * list(ids).count(_NULL_BLOCK))
            if start >= span.stop:
                continue
            slots = self._slots(range(start, span.stop), ids, block_size)
            for index, layer in layers.items():
                keys, values = (
                    each[index, :, start - offset : span.stop - offset].transpose(0, 1)
                    for each in (cache.keys, cache.values)
                )
                _write(layer, layer.kv_cache, keys, values, slots)

    def read(self, cache: KVCache, offset: int, span: range, blocks: Blocks) -> None:
        held = slice(span.start - offset, span.stop - offset)
        for (layers, block_size, layout), ids in zip(self._groups, blocks, strict=True):
            # A kernel's blocks can be smaller than the scheduler's.
            slots, kernel_block = self._slots(span, ids, block_size), layout.shape[1]
            used, nth = (slots // kernel_block).unique(return_inverse=True)
            places = layout[:, slots % kernel_block] + (nth * layout.numel())[:, None, None]
            for index, layer in layers.items():
                keys, values = layer.kv_cache[used].flatten()[places].transpose(1, 2)
                cache.keys[index, :, held], cache.values[index, :, held] = keys, values

    def _slots(self, span: range, ids: Sequence[int], block_size: int) -> Tensor:
        positions = torch.arange(span.start, span.stop, device=self.device)
        blocks = torch.tensor(ids, device=self.device)[positions // block_size]
        return blocks * block_size + positions % block_size
