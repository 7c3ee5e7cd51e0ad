"""The attention function that transformers' blocks call: it owns the cache and the masks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from state_engine.model.kv_cache import KVCache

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
type Tap = Callable[
    [Tensor], Tensor | None
]  # what it returns, if anything, replaces what it was given
type Taps = Mapping[tuple[Point, int], Tap]  # by trace point and layer


def tapped(tap: Tap | None, value: Tensor) -> Tensor:
    changed = tap(value) if tap else None
    return value if changed is None else changed


def attention(
    query: Tensor,  # [batch, heads, tokens, head_dim]
    keys: Tensor,  # [batch, kv_heads, context, head_dim]
    values: Tensor,
    mask: Tensor | None,  # added to the scores
    scaling: float,
    watch: Callable[[Tensor], object] | None = None,
) -> Tensor:
    """Gives [batch, tokens, heads, head_dim]."""
    batch, heads, tokens, head_dim = query.shape
    # On a CPU, two products take half the fused kernel's time, or less.
    is_cheaper = query.is_cpu and query.dtype == torch.bfloat16 and tokens <= _MOST_UNFUSED_TOKENS
    if not (watch or is_cheaper):
        return scaled_dot_product_attention(
            query, keys, values, mask, scale=scaling, enable_gqa=True
        ).transpose(1, 2)
    grouped = query.reshape(batch * keys.shape[1], -1, head_dim)  # [_, group × tokens, head_dim]
    scores = torch.baddbmm(
        grouped[:1, :1, :1], grouped, keys.flatten(0, 1).mT, beta=0, alpha=scaling
    )
    pattern = scores.view(batch, heads, tokens, -1)
    pattern = (pattern if mask is None else pattern.add_(mask)).softmax(-1)
    if watch:
        watch(pattern)
    return (pattern.view_as(scores) @ values.flatten(0, 1)).view(query.shape).transpose(1, 2)


def causal_mask(positions: Tensor, context: int, window: int | None, dtype: torch.dtype) -> Tensor:
    """[tokens, context]"""
    distance = positions[:, None] - torch.arange(context, device=positions.device)
    blocked = (distance < 0) | (distance >= (window or context))
    return torch.zeros_like(blocked, dtype=dtype).masked_fill_(blocked, -torch.inf)


class Pass(Protocol):
    """What one forward pass attends to."""

    positions: Tensor  # [tokens]

    def attend(
        self,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
        window: int | None,
    ) -> Tensor: ...


class Step:
    """`tokens` new tokens over a cache."""

    def __init__(self, cache: KVCache, tokens: int, taps: Taps) -> None:
        self.cache, self._taps = cache, taps
        self.start, self.end = cache.length, cache.length + tokens
        self.positions = torch.arange(self.start, self.end, device=cache.keys.device)
        self._masks: dict[int | None, Tensor] = {}

    def attend(
        self,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
        window: int | None,
    ) -> Tensor:
        keys, values = self.cache.keys[layer : layer + 1], self.cache.values[layer : layer + 1]
        keys[:, :, self.start : self.end] = key
        values[:, :, self.start : self.end] = value
        if window not in self._masks:
            self._masks[window] = causal_mask(self.positions, keys.shape[2], window, keys.dtype)
            for span in self.cache.hidden:
                self._masks[window][:, span.start : span.stop] = -torch.inf
        tap = self._taps.get(("pattern", layer))
        watch = (lambda pattern: tap(pattern[0, ..., : self.end])) if tap else None
        return attention(query, keys, values, self._masks[window], scale, watch)


class Steps:
    """Several steps' tokens in one row. They share the matrix products, and nothing else."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps, self.lengths = steps, [len(step.positions) for step in steps]
        self.positions = torch.cat([step.positions for step in steps])

    def attend(
        self,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
        window: int | None,
    ) -> Tensor:
        queries, keys, values = (each.split(self.lengths, 2) for each in (query, key, value))
        parts = zip(self._steps, queries, keys, values, strict=True)
        return torch.cat([step.attend(layer, q, k, v, scale, window) for step, q, k, v in parts], 1)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    step: Pass,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    return step.attend(module.layer_idx, query, key, value, scaling, sliding_window), None


AttentionInterface.register(IMPLEMENTATION, _attend)
