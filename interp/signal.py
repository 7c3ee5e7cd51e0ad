"""The eight bytes: a little-endian uint32 token id, then a float32 coefficient."""

import math
import re
import struct
from typing import NamedTuple

from state_engine.errors import InvalidInput

_LAYOUT = struct.Struct("<If")
_LARGEST_COEFFICIENT = 1e12  # its square must stay finite in a norm's float32 arithmetic


class Signal(NamedTuple):
    token: int
    coefficient: float


def pack_signals(signals: list[Signal]) -> str:
    return "".join(_LAYOUT.pack(*signal).hex() for signal in signals)


def parse_signals(digits: str) -> list[Signal]:
    if not re.fullmatch("([0-9a-fA-F]{16})+", digits):
        raise InvalidInput(
            f"Signals are 16 hex digits (eight bytes) a token; these {len(digits)} characters "
            "are not. Pass them on as /v1/signals gave them."
        )
    signals = [Signal(*fields) for fields in _LAYOUT.iter_unpack(bytes.fromhex(digits))]
    for signal in signals:
        if not math.isfinite(signal.coefficient) or abs(signal.coefficient) > _LARGEST_COEFFICIENT:
            raise InvalidInput(
                f"A signal's coefficient must be finite and within ±{_LARGEST_COEFFICIENT:g}, "
                f"not {signal.coefficient}."
            )
    return signals
