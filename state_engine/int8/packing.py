"""Swaps packed linear layers into a decoder's blocks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from state_engine.hardware import Hardware
from state_engine.int8.linear import (
    PackedLinear,
    Product,
    float_product,
    int8_product,
    quantise,
    split_product,
)
from state_engine.int8.weight_cache import WeightCache

# Projections that share an input, in the order that the block calls them.
_PROJECTIONS = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)


def pack_blocks(
    decoder: Any, weight_files: Sequence[Path], fingerprint: str, hardware: Hardware
) -> None:
    locations = {}
    for path in weight_files:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118 (not a dict)
                locations[key.rpartition("model.layers.")[2]] = path, key

    def read(names: list[str]) -> Tensor:
        weights = []
        for path, key in map(locations.__getitem__, names):
            # A mapping of its own is released after packing; the model's would stay resident.
            with safe_open(path, "pt") as file:
                weights.append(file.get_tensor(key).to(hardware.dtype))
        return torch.cat(weights) if len(weights) > 1 else weights[0]

    cache = WeightCache(fingerprint, hardware.dtype)

    def product_of(names: list[str], shape: tuple[int, int], bias: Tensor | None) -> Product:
        if not hardware.int8:
            return float_product(read(names), bias)
        return int8_product(cache.get(names[0], shape, lambda: quantise(read(names))), bias)

    for index, block in enumerate(decoder.layers):
        for names in _PROJECTIONS:
            linears: list[nn.Linear] = [block.get_submodule(name) for name in names]
            widths = [each.out_features for each in linears]
            biases = [each.bias.to(hardware.dtype) for each in linears if each.bias is not None]
            product = product_of(
                [f"{index}.{name}.weight" for name in names],
                (sum(widths), linears[0].in_features),
                torch.cat(biases) if biases else None,
            )
            parts = split_product(product, widths)
            for name, linear, part in zip(names, linears, parts, strict=True):
                block.set_submodule(name, PackedLinear(linear, part))
