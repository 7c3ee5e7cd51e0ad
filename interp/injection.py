"""Steers a run by setting its residual along a token's direction, and finds how far to set it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from interp.context import Context, check_range
from interp.directions import output_directions
from interp.results import Continuation, SignalReport
from interp.signal import Signal
from state_engine.model.attention import Taps
from state_engine.model.kv_cache import KVCache
from state_engine.model.language_model import LanguageModel

_RIVALS = 64
_RIDGE = 3.0  # lower turns a direction further from its rivals, and it then transfers less well
_LADDER = [0.05 * 1.5**rung for rung in range(16)]  # steps up, in lengths of the residual
_BISECTIONS = 5


@torch.inference_mode()
def signal_directions(model: LanguageModel, tokens: Sequence[int]) -> Tensor:
    """Unit vectors, [tokens, width]: each token's output direction, turned away from its rivals.

    The plain direction also raises similar tokens, and some of them faster than the token itself.
    """
    for token in tokens:
        check_range("token id", token, len(model.head.weight))
    own = output_directions(model, tokens)
    logits = model.logits(normalize(own).to(model.hardware.dtype))
    logits[range(len(tokens)), list(tokens)] = -torch.inf
    rivals = normalize(output_directions(model, logits.topk(_RIVALS).indices), dim=-1)
    overlaps = rivals @ rivals.mT + _RIDGE * torch.eye(_RIVALS, device=own.device)
    shared = rivals.mT @ torch.linalg.solve(overlaps, rivals @ own[..., None])
    return normalize(own - shared[..., 0])


def _set_along(residual: Tensor, direction: Tensor, coefficient: float) -> Tensor:
    precise = residual.float()
    return (precise + (coefficient - precise @ direction) * direction).to(residual.dtype)


def steering(
    model: LanguageModel,
    cache: KVCache,
    first_position: int,
    signals: Sequence[Signal],
    layer: int,
    directions: Tensor | None = None,
) -> Taps:
    """Signal i acts at `first_position` + i, whichever forward pass over the cache holds it."""
    if directions is None:
        directions = signal_directions(model, [signal.token for signal in signals])

    def inject(residual: Tensor) -> Tensor:
        residual = residual.clone()
        for index, (signal, direction) in enumerate(zip(signals, directions, strict=True)):
            if 0 <= (row := first_position + index - cache.length) < len(residual):
                residual[row] = _set_along(residual[row], direction, signal.coefficient)
        return residual

    return {("residual", layer): inject}


def inject(
    context: Context,
    signals: Sequence[Signal],
    layer: int,
    max_tokens: int,
    directions: Tensor | None = None,
) -> tuple[list[int], Continuation]:
    taps = steering(context.model, context.cache, context.last, signals, layer, directions)
    return context.decode(max_tokens, taps, [signal.token for signal in signals])


@torch.inference_mode()
def derive(
    context: Context,
    donor_residuals: Tensor,  # [answer, width]: entering the layer, where each token is predicted
    answer: Sequence[int],
    layer: int,
    probability: float,
) -> list[SignalReport]:
    """Strengthens the donor's coefficients until the context gives each token that probability."""
    model = context.model
    directions = signal_directions(model, answer)
    residuals = residuals_entering(context, answer, layer)
    naturals = (donor_residuals.float() * directions).sum(1).tolist()
    reports = []
    for index, (token, natural) in enumerate(zip(answer, naturals, strict=True)):

        def probability_at(coefficient: float, index: int = index) -> float:
            context.cache.length = context.last + index
            entering = _set_along(residuals[index], directions[index], coefficient)
            final = model.run_blocks(entering[None], range(layer, model.layers), context.cache)
            return float(model.logits(final)[0].softmax(-1)[answer[index]])

        length = float(residuals[index].float().norm())
        coefficient = _smallest_reaching(probability_at, probability, natural, length)
        reached = probability_at(coefficient)  # also leaves its keys and values for the next token
        text = context.tokenizer.piece(token)
        reports.append(
            SignalReport(token, text, natural, coefficient, reached, reached >= probability)
        )
    return reports


def residuals_entering(context: Context, answer: Sequence[int], layer: int) -> Tensor:
    """At the positions that predict the answer's tokens: [answer, width]."""
    seen: list[Tensor] = []
    context.run(answer[:-1], {("residual", layer): seen.append})
    return seen[0][-len(answer) :]


def _smallest_reaching(
    probability_at: Callable[[float], float], wanted: float, start: float, unit: float
) -> float:
    """Climbs, then bisects: stronger is not always better. Falls back on the best it saw."""
    low, best = start, (-math.inf, start)
    for step in (0, *_LADDER):
        high = float(np.float32(start + step * unit))
        if (reached := probability_at(high)) >= wanted:
            for _ in range(_BISECTIONS if step else 0):
                middle = float(np.float32((low + high) / 2))
                low, high = (low, middle) if probability_at(middle) >= wanted else (middle, high)
            return high
        low, best = high, max(best, (reached, high))
    return best[1]
