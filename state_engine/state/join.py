"""Lays stored states one after another in a cache."""

import torch
from torch import Tensor

from state_engine.model.kv_cache import KVCache
from state_engine.state.window_state import WindowState

_CPU_PIECE = 1 << 20  # numbers restored at a time, so that each pass stays in the processor's cache


def _rotation(frequencies: Tensor, positions: int) -> Tensor:
    """Moves rotary keys that many positions on: [layers, head_dim, head_dim]."""
    angles = frequencies * positions
    cos, sin = angles.cos().diag_embed(), angles.sin().diag_embed()
    return torch.cat((torch.cat((cos, sin), -1), torch.cat((-sin, cos), -1)), -2)


@torch.inference_mode()
def append_state(cache: KVCache, state: WindowState, captured_at: int, frequencies: Tensor) -> None:
    """`frequencies` are the model's rotary ones: [layers, head_dim / 2]."""
    start, end = cache.length, cache.length + state.tokens
    cache.reserve(end)
    keys_out, values_out = cache.keys[:, :, start:end], cache.values[:, :, start:end]
    keys, values = state.keys.to(keys_out.device), state.values.to(keys_out.device)
    rotation = _rotation(frequencies, start - captured_at).to(keys_out)
    at_once = max(1, _CPU_PIECE // keys_out[0].numel()) if keys_out.is_cpu else len(keys_out)
    for first in range(0, len(keys_out), at_once):
        layers = slice(first, first + at_once)
        restored = keys.restore(layers, keys_out)
        if start != captured_at:
            restored = (restored.flatten(1, 2) @ rotation[layers]).view(restored.shape)
        keys_out[layers] = restored
        values_out[layers] = values.restore(layers, values_out)
    cache.length = end
