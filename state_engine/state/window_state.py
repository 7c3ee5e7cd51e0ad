"""A window's state, and its stored form: safetensors with a version and a checksum."""

import json
import struct
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import safetensors.torch
import torch
from torch import Tensor

from state_engine.errors import CorruptState

FORMAT_VERSION = "1"
_BITS = {"exact": 0, "int8": 8, "int4": 4}
_DTYPES = {"U8": torch.uint8, "BF16": torch.bfloat16, "F16": torch.float16, "F32": torch.float32}
_BLANK_CHECKSUM = b'"crc32":"00000000"'

# Tensors are views of the stored bytes, and nothing writes to them.
warnings.filterwarnings("ignore", "The given buffer is not writable", module=__name__)


def state_bytes(shape: tuple[int, int, int, int], dtype: torch.dtype, codec: str) -> int:
    """The size of a window's keys and values, each [layers, kv_heads, tokens, head_dim]."""
    layers, heads, tokens, head_dim = shape
    if not (bits := _BITS[codec]):
        return 2 * layers * heads * tokens * head_dim * dtype.itemsize
    ranges = 2 * (tokens + head_dim) * dtype.itemsize
    return layers * heads * (2 * tokens * head_dim * bits // 8 + ranges)


@dataclass(frozen=True)
class Codes:
    """Keys or values, [layers, kv_heads, tokens, head_dim], as they are or as low + step × code."""

    data: Tensor  # at 4 bits, byte i holds channels i and i + head_dim / 2
    low: Tensor | None = None
    step: Tensor | None = None

    @classmethod
    def quantise(cls, exact: Tensor, bits: int, along: int) -> Self:
        if not bits:
            return cls(exact.clone(memory_format=torch.contiguous_format))
        levels = 2**bits - 1
        data = exact.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        low, high = data.amin(along, keepdim=True), data.amax(along, keepdim=True)
        step = ((high - low) / levels).to(exact.dtype).clamp_min(1e-20)
        data.sub_(low).div_(step.float()).round_().clamp_(0, levels)
        if bits == 4:
            data = torch.add(*data.chunk(2, -1), alpha=16)
        return cls(data.to(torch.uint8), low.to(exact.dtype), step)

    @classmethod
    def from_layers(cls, layers: Sequence[Self]) -> list[Self]:
        """Turns each layer's codes for all the windows into each window's for all the layers."""
        parts = zip(*(vars(layer).values() for layer in layers), strict=True)
        stacked = [torch.stack(part, 1) for part in parts if part[0] is not None]
        return [cls(*window) for window in zip(*stacked, strict=True)]

    def to(self, device: torch.device) -> Self:
        return type(self)(**{name: t.to(device) for name, t in vars(self).items() if t is not None})

    def restore(self, layers: slice, like: Tensor) -> Tensor:
        data = self.data[layers]
        if self.low is None or self.step is None:
            return data.to(like.dtype)
        if data.shape[-1] != like.shape[-1]:
            data = torch.cat((data & 15, data >> 4), -1)
        return data.to(like.dtype).mul_(self.step[layers]).add_(self.low[layers])


@dataclass(frozen=True)
class WindowState:
    """What the model computed for a window that directly follows the prompt prefix."""

    keys: Codes  # rotated for their positions behind the prefix
    values: Codes
    residual: Tensor | None  # [width]: the last token's, entering the boundary layer

    @property
    def tokens(self) -> int:
        return self.keys.data.shape[2]

    @classmethod
    def encode(cls, keys: Tensor, values: Tensor, residual: Tensor | None, codec: str) -> Self:
        # A key's outliers keep to a few channels, a value's do not.
        bits = _BITS[codec]
        return cls(Codes.quantise(keys, bits, -2), Codes.quantise(values, bits, -1), residual)

    @classmethod
    def from_layers(cls, layers: Sequence[Self], residuals: Tensor) -> list[Self]:
        keys = Codes.from_layers([layer.keys for layer in layers])
        values = Codes.from_layers([layer.values for layer in layers])
        return [cls(*window) for window in zip(keys, values, residuals, strict=True)]

    def to_bytes(self, **notes: str) -> bytes:
        tensors = {"residual": self.residual}
        for name, codes in (("keys", self.keys), ("values", self.values)):
            tensors |= {f"{name}.{part}": tensor for part, tensor in vars(codes).items()}
        blob = safetensors.torch.save(
            {name: t.cpu().contiguous() for name, t in tensors.items() if t is not None},
            {**notes, "version": FORMAT_VERSION, "crc32": "00000000"},
        )
        return blob.replace(_BLANK_CHECKSUM, b'"crc32":"%08x"' % zlib.crc32(blob), 1)

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        """Reads in place: safetensors' own loader would copy every byte first."""
        try:
            start = 8 + struct.unpack_from("<Q", blob)[0]
            header = json.loads(blob[8:start])
            notes = header.pop("__metadata__")
            version, checksum = notes["version"], notes["crc32"]
        except (struct.error, ValueError, KeyError) as error:
            raise CorruptState("A stored state has a damaged header.") from error
        blanked = blob[:start].replace(f'"crc32":"{checksum}"'.encode(), _BLANK_CHECKSUM, 1)
        if f"{zlib.crc32(memoryview(blob)[start:], zlib.crc32(blanked)):08x}" != checksum:
            raise CorruptState("A stored state fails its checksum.")
        if version != FORMAT_VERSION:
            raise CorruptState(f"A stored state has format {version}, not {FORMAT_VERSION}.")

        tensors = {}
        for name, entry in header.items():
            first, last = entry["data_offsets"]
            raw = memoryview(blob)[start + first : start + last]
            tensors[name] = torch.frombuffer(raw, dtype=_DTYPES[entry["dtype"]]).view(
                entry["shape"]
            )
        keys, values = (
            Codes(tensors[f"{name}.data"], tensors.get(f"{name}.low"), tensors.get(f"{name}.step"))
            for name in ("keys", "values")
        )
        return cls(keys, values, tensors.get("residual"))
