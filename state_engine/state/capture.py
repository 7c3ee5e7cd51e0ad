"""Computes the state of several windows at once, each directly behind the prefix."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from itertools import groupby

import torch
from torch import Tensor

from state_engine.cancellation import check_not_cancelled
from state_engine.model.attention import attention, causal_mask
from state_engine.model.geometry import check_fits
from state_engine.model.language_model import LanguageModel
from state_engine.state.window_state import WindowState

type Capturing = Generator[None, None, list[WindowState]]  # pauses after each layer


def batches_of_equal_length(lengths: Iterable[int], most_tokens: int) -> list[list[int]]:
    """Indices into the lengths. With no padding, a state is the same in any batch."""
    batches = []
    by_length = sorted(enumerate(lengths), key=lambda each: each[1])
    for length, group in groupby(by_length, key=lambda each: each[1]):
        indices, size = [index for index, _ in group], max(1, most_tokens // length)
        batches += [indices[first : first + size] for first in range(0, len(indices), size)]
    return batches


def finished(steps: Capturing) -> list[WindowState]:
    try:
        while True:
            check_not_cancelled()
            next(steps)
    except StopIteration as end:
        return list(end.value)


class _Captured(Exception):
    """Nothing that the last layer computes after its keys and values is kept."""


class _Capture:
    """Holds no cache: each layer is encoded while it is still in the processor's own."""

    def __init__(self, model: LanguageModel, prefix: WindowState, tokens: int, codec: str) -> None:
        self._model, self._prefix, self._codec = model, prefix, codec
        self._context = prefix.tokens + tokens
        self.positions = torch.arange(prefix.tokens, self._context, device=model.hardware.device)
        self._masks: dict[int | None, Tensor] = {}
        self.layers: list[WindowState] = []  # with windows where a state has layers

    def attend(
        self,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
        window: int | None,
    ) -> Tensor:
        self.layers.append(WindowState.encode(key, value, None, self._codec))
        if layer == self._model.layers - 1:
            raise _Captured
        if window not in self._masks:
            self._masks[window] = causal_mask(self.positions, self._context, window, key.dtype)
        keys, values = (
            torch.cat((before.data[layer].to(new).expand(len(new), -1, -1, -1), new), 2)
            for before, new in ((self._prefix.keys, key), (self._prefix.values, value))
        )
        return attention(query, keys, values, self._masks[window], scale)


def capturing(
    model: LanguageModel,
    prefix: WindowState,
    windows: Sequence[Sequence[int]],
    codec: str,
    boundary_layer: int,
) -> Capturing:
    """The windows are of one length."""
    check_fits(model.config, prefix.tokens + len(windows[0]))
    capture = _Capture(model, prefix, len(windows[0]), codec)
    residual = torch.stack(list(map(model.embed, windows)))  # [windows, tokens, width]
    blocks = model.blocks(capture, residual)
    with suppress(_Captured):
        for layer in range(model.layers):
            if layer == boundary_layer:
                boundaries = residual[:, -1].clone()
            residual = blocks(layer, residual)
            yield
    return WindowState.from_layers(capture.layers, boundaries)
