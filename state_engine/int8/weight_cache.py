"""Keeps int8 weights on disk as they lie in memory. Packing them takes five times as long."""

import ctypes
import hashlib
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import constants
from torch import Tensor

from state_engine.int8.linear import Int8Weights, int8_recipe, pack_integers

_FORMAT = 1  # raise it when `quantise` changes
_LEAST_WEIGHTS = 1 << 19  # a smaller matrix is packed in no time


class WeightCache:
    def __init__(self, fingerprint: str, dtype: torch.dtype) -> None:
        self._folder = Path(constants.HF_ASSETS_CACHE, "memory-service", "int8", fingerprint)
        self._recipe = repr((_FORMAT, torch.__version__, dtype, int8_recipe())).encode()
        self._blanks: dict[tuple[int, int], Tensor] = {}

    def get(
        self, name: str, shape: tuple[int, int], make: Callable[[], Int8Weights]
    ) -> Int8Weights:
        if shape[0] * shape[1] < _LEAST_WEIGHTS:
            return make()
        if shape not in self._blanks:
            self._blanks[shape] = pack_integers(torch.zeros(shape, dtype=torch.int8))
        blank = self._blanks[shape]
        # The layout is oneDNN's choice for this processor, so it is part of the name.
        layout = torch.ops.mkldnn._get_mkldnn_serialized_md(blank).numpy().tobytes()
        path = self._folder / f"{name}-{hashlib.sha256(self._recipe + layout).hexdigest()[:16]}"
        with suppress(OSError), path.open("rb") as file:
            weights = Int8Weights(blank.clone(), torch.empty(shape[0]))
            for part in _memory_of(weights):
                file.readinto(part)
            if file.read() == _checksum(weights):
                return weights
        weights = make()
        with suppress(OSError):  # a full or read-only disk costs the next start its time
            _write(path, weights, outdated=list(self._folder.glob(f"{name}-*")))
        return weights


def _memory_of(weights: Int8Weights) -> tuple[memoryview, memoryview]:
    """Good for as long as the weights live. torch itself cannot save a packed tensor."""
    size, address = (
        torch.ops.mkldnn._nbytes(weights.packed),
        torch.ops.mkldnn.data_ptr(weights.packed),
    )
    return memoryview((ctypes.c_char * size).from_address(address)), weights.scales.numpy().data


def _checksum(weights: Int8Weights) -> bytes:
    packed, scales = _memory_of(weights)
    return zlib.crc32(scales, zlib.crc32(packed)).to_bytes(4)


def _write(path: Path, weights: Int8Weights, outdated: list[Path]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for each in outdated:
        each.unlink(missing_ok=True)
    with path.open("xb") as file:
        file.writelines((*_memory_of(weights), _checksum(weights)))
