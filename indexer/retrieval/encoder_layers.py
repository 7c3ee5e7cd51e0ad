"""Swaps faster parts into transformers' encoders, for the CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from state_engine.int8.linear import PackedLinear, float_product, split_product
from state_engine.model.attention import attention

_IMPLEMENTATION = "padded_rows"
_BUILT_AS_BERT = ("bert", "roberta", "xlm-roberta")


def pack_encoder(encoder: Any, *, only_first_token: bool) -> None:
    """With `only_first_token`, the last layer leaves the others out of its result."""
    if encoder.config.model_type in _BUILT_AS_BERT:
        encoder.config._attn_implementation = _IMPLEMENTATION
        for layer in encoder.encoder.layer:
            _fuse(layer, encoder.config.hidden_act)
        if only_first_token:
            last = encoder.encoder.layer[-1].attention
            last.self.only_first_token = True
            last.output.register_forward_pre_hook(lambda _, both: tuple(x[:, :1] for x in both))
    for name, module in list(encoder.named_modules()):
        if isinstance(module, nn.Linear):
            product = float_product(module.weight, module.bias)
            encoder.set_submodule(name, PackedLinear(module, product))


def _fuse(layer: Any, activation: str) -> None:
    names = ("query", "key", "value")
    linears = [getattr(layer.attention.self, name) for name in names]
    weight, bias = (torch.cat([getattr(each, p) for each in linears]) for p in ("weight", "bias"))
    parts = split_product(float_product(weight, bias), [each.out_features for each in linears])
    for name, linear, part in zip(names, linears, parts, strict=True):
        setattr(layer.attention.self, name, PackedLinear(linear, part))
    if activation == "gelu":
        dense = layer.intermediate.dense
        layer.intermediate = PackedLinear(dense, float_product(dense.weight, dense.bias, "gelu"))


def _padding_mask(attention_mask: Tensor, **_: Any) -> Tensor | None:
    return None if attention_mask.all() else attention_mask[:, None, None].bfloat16().log()


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    asking = query[:, :, :1] if hasattr(module, "only_first_token") else query
    return attention(asking, key, value, mask, scaling).expand(-1, query.shape[2], -1, -1), None


AttentionInterface.register(_IMPLEMENTATION, _attend)
AttentionMaskInterface.register(_IMPLEMENTATION, _padding_mask)
