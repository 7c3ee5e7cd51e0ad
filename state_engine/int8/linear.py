"""Drop-in linear layers whose weights are packed once for the processor's matrix instructions."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from state_engine.hardware import Hardware, cpu_has

type Product = Callable[[Tensor], Tensor]  # [..., inputs] -> [..., outputs]

_TYPICAL_ROWS = 64  # oneDNN picks the packed layout for this many tokens
_ROTATION_BLOCK = 128
_INTEGER_OF_SIZE = {2: torch.int16, 4: torch.int32}


def packs_weights(hardware: Hardware) -> bool:
    return hardware.int8 or (
        hardware.device.type == "cpu"
        and hardware.dtype == torch.bfloat16
        and cpu_has("avx512_bf16", "amx_bf16")
    )


def float_product(weight: Tensor, bias: Tensor | None, activation: str = "none") -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, activation, [], "none")


@cache
def _hadamard(size: int, dtype: torch.dtype) -> Tensor:
    """Entries of ±1, so that they are exact in any dtype. Its square is `size` × identity."""
    matrix = torch.ones(1, 1, dtype=dtype)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1, 1], [1, -1]], dtype=dtype), matrix)
    return matrix


class Int8Weights(NamedTuple):
    packed: Tensor
    scales: Tensor  # [outputs]


def int8_recipe() -> tuple[int, int]:
    """The weights' largest level, and the size of the rotation."""
    # Without VNNI, oneDNN adds pairs of products in 16 bits, which full-range weights overflow.
    return 127 if cpu_has("avx512_vnni", "avx_vnni") else 63, _ROTATION_BLOCK


def _rotated(rows: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Gives the rotated rows, as float32 within ±levels, and each row's step.

    A few channels of a language model's activations dwarf the rest and would use up the eight
    bits. Rotating both sides by a Hadamard matrix spreads them out and leaves the product as it is.
    """
    width = rows.shape[-1]
    block = math.gcd(width, _ROTATION_BLOCK)
    rotated = (rows.reshape(-1, block) @ _hadamard(block, rows.dtype)).view(-1, width)
    # Floats without their sign compare as integers do, and those reduce three times as fast.
    bits = _INTEGER_OF_SIZE[rows.itemsize]
    largest = (rotated.view(bits) & torch.iinfo(bits).max).amax(1, keepdim=True).view(rows.dtype)
    step = largest.clamp_min_(1e-20).div_(levels - 0.5)
    return rotated.float().div_(step.float()), step


def pack_integers(integers: Tensor) -> Tensor:
    packed: Tensor = torch.ops.onednn.qlinear_prepack(integers, [_TYPICAL_ROWS, integers.shape[1]])
    return packed


def quantise(weight: Tensor) -> Int8Weights:
    """Per output, with no calibration data."""
    (outputs, inputs), (levels, block) = weight.shape, int8_recipe()
    integers, scales = torch.empty(outputs, inputs, dtype=torch.int8), torch.empty(outputs)
    for start in range(0, outputs, 128):  # pieces that stay in the processor's cache
        scaled, step = _rotated(weight[start : start + 128], levels)
        integers[start : start + 128] = scaled.round_()
        scales[start : start + 128] = step[:, 0].float() / math.gcd(inputs, block)
    return Int8Weights(pack_integers(integers), scales)


def int8_product(weights: Int8Weights, bias: Tensor | None) -> Product:
    """Activations are quantised per token, so a token's result does not depend on its batch."""
    zero_points = torch.zeros(len(weights.scales), dtype=torch.int64)

    def product(x: Tensor) -> Tensor:
        scaled, step = _rotated(x, 127)
        # Adding 2^23 rounds, and leaves the integer in the float's lowest byte.
        unsigned = scaled.add_(2.0**23 + 128).view(torch.int32).to(torch.uint8)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weights, zero_points, None, 1.0, 0, x.dtype, "none", [], ""
        )
        y = y.mul_(step) if bias is None else torch.addcmul(bias, y, step, out=y)
        return y.view(*x.shape[:-1], -1)

    return product


class PackedLinear(nn.Module):
    """`weight` and `bias` stay as the checkpoint has them, for code that reads them."""

    def __init__(self, original: nn.Linear, product: Product) -> None:
        super().__init__()
        self.weight, self.bias = original.weight, original.bias
        self._product = product

    def forward(self, x: Tensor) -> Tensor:
        return self._product(x)


def split_product(product: Product, widths: Sequence[int]) -> list[Product]:
    """Serves projections of one input, such as query, key and value, from a single product.

    The first part that is called computes them all, so one forward pass must run at a time.
    """
    if len(widths) == 1:
        return [product]
    source: Tensor | None = None
    results: Sequence[Tensor] = ()

    def part(index: int) -> Product:
        def run(x: Tensor) -> Tensor:
            nonlocal source, results
            if x is not source:
                source, results = x, product(x).split(list(widths), dim=-1)
            result = results[index]
            if index == len(widths) - 1:
                source, results = None, ()
            return result

        return run

    return [part(index) for index in range(len(widths))]
