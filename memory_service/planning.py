"""Estimates state size and build time from a model's configuration, with no weights."""

import math
import time
from dataclasses import dataclass
from functools import partial

import torch

from memory_service.settings import CODECS, Settings
from state_engine.checkpoint import Checkpoint
from state_engine.hardware import Hardware
from state_engine.int8.linear import float_product, int8_product, packs_weights, quantise
from state_engine.model.geometry import kv_shape, skeleton
from state_engine.model.loading import check_supported
from state_engine.state.window_state import state_bytes

# Measured on a transcript. Long sentences overlap more, by up to a fifth.
_WINDOW_FILL = 0.85  # a window's mean length, as a share of the longest
_OVERLAP = 1.32  # tokens in windows for each token of the document
_EFFICIENCY = 0.75  # the share of building that goes to matrix products


@dataclass(frozen=True)
class Plan:
    model: str
    hardware: str
    tokens: int
    windows: int
    state_bytes: dict[str, int]
    build_seconds: float


def estimate(settings: Settings, tokens: int) -> Plan:
    checkpoint = Checkpoint(str(settings.model), settings.revision)
    check_supported(checkpoint)
    config = checkpoint.config.get_text_config()
    hardware = Hardware.choose(settings.device, settings.precision)
    length = round(settings.window_tokens * _WINDOW_FILL)
    windows = math.ceil(tokens * _OVERLAP / length)
    weights = sum(parameter.numel() for parameter in skeleton(config).layers.parameters())
    per_window = weights * _seconds_per_weight(hardware, length, config.hidden_size) / _EFFICIENCY
    shape = kv_shape(config, length)
    return Plan(
        model=checkpoint.name,
        hardware=f"{hardware.precision} on {hardware.device}",
        tokens=tokens,
        windows=windows,
        state_bytes={c: windows * state_bytes(shape, hardware.dtype, c) for c in CODECS},
        build_seconds=round(windows * per_window, 1),
    )


def _seconds_per_weight(hardware: Hardware, rows: int, width: int) -> float:
    """Times one of the model's matrix products on this machine."""
    weight = torch.randn(2 * width, width).to(hardware.device, hardware.dtype)
    if hardware.int8:
        product = int8_product(quantise(weight), None)
    elif packs_weights(hardware):
        product = float_product(weight, None)
    else:
        product = partial(torch.nn.functional.linear, weight=weight)
    inputs, times = torch.randn(rows, width).to(weight), []
    for _ in range(20):
        started = time.perf_counter()
        product(inputs)[0, 0].item()  # waits for a GPU
        times.append(time.perf_counter() - started)
    return sorted(times)[len(times) // 2] / weight.numel()
