"""The attention function that transformers' blocks call: it owns the cache and the masks."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from state_engine.cache import KVCache

IMPLEMENTATION = "stored_state"
_MOST_UNFUSED_TOKENS = 512  # bounds the memory that the scores take

Point = Literal[
    "residual",  # entering the layer, or the final norm after the last one: [tokens, width]
    "pattern",  # attention weights, to read only: [heads, tokens, context]
    "heads",  # the heads' outputs before their projection: [tokens, heads × head_dim]
    "attention",  # after that projection: [tokens, width]
    "neurons",  # the MLP's hidden activations: [tokens, neurons]
    "mlp",  # its output: [tokens, width]
]
Tap = Callable[[Tensor], Tensor | None]  # what it returns, if anything, replaces what it was given
Taps = Mapping[tuple[Point, int], Tap]  # by trace point and layer


def tapped(tap: Tap | None, value: Tensor) -> Tensor:
    changed = tap(value) if tap else None
    return value if changed is None else changed


class Step:
    """One forward pass of `tokens` new tokens over a cache."""

    def __init__(self, cache: KVCache, tokens: int, taps: Taps) -> None:
        self.cache, self.taps = cache, taps
        self.start, self.end = cache.length, cache.length + tokens
        self._masks: dict[int | None, Tensor] = {}

    def mask(self, sliding_window: int | None) -> Tensor:
        """Added to the scores: [tokens, capacity]."""
        if sliding_window not in self._masks:
            positions = torch.arange(self.cache.capacity, device=self.cache.keys.device)
            distance = positions[self.start : self.end, None] - positions
            blocked = (distance < 0) | (distance >= (sliding_window or self.end))
            for span in self.cache.hidden:
                blocked[:, span.start : span.stop] = True
            mask = self.cache.keys.new_zeros(blocked.shape).masked_fill_(blocked, -torch.inf)
            self._masks[sliding_window] = mask
        return self._masks[sliding_window]


def attend(
    module: Any,
    query: Tensor,  # [1, heads, tokens, head_dim]
    key: Tensor,  # [1, kv_heads, tokens, head_dim]
    value: Tensor,
    attention_mask: None,
    *,
    step: Step,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    layer = module.layer_idx
    keys, values = step.cache.keys[layer], step.cache.values[layer]
    keys[:, step.start : step.end] = key[0]
    values[:, step.start : step.end] = value[0]
    mask = step.mask(sliding_window)
    tap = step.taps.get(("pattern", layer))
    _batch, heads, tokens, head_dim = query.shape

    # On a CPU, two products over the whole contiguous cache take half the fused kernel's time.
    if tap or (query.is_cpu and query.dtype == torch.bfloat16 and tokens <= _MOST_UNFUSED_TOKENS):
        grouped = query.reshape(len(keys), -1, head_dim)  # [kv_heads, group × tokens, head_dim]
        scores = (grouped @ keys.mT).view(heads, tokens, -1)
        pattern = torch.add(mask, scores, alpha=scaling).softmax(-1)
        if tap:
            tap(pattern[..., : step.end])
        output = (pattern.view(*grouped.shape[:2], -1) @ values).view(query.shape)
    else:
        output = scaled_dot_product_attention(
            query, keys[None], values[None], mask, scale=scaling, enable_gqa=True
        )
    return output.transpose(1, 2), None


AttentionInterface.register(IMPLEMENTATION, attend)
