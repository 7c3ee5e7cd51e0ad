"""Removes parts of the model or its context, and measures what the answer loses."""

import math
import random
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from interp.context import Context, check_range
from interp.results import Ablation, Effect, Removal
from state_engine.errors import InvalidInput
from state_engine.model.attention import Point, Tap, Taps


def ablate(
    context: Context, answer: Sequence[int], removal: Removal, controls: int = 3, seed: int = 0
) -> Ablation:
    """Heads, MLPs and neurons write zero at the prompt's and the answer's positions."""
    _check(context, removal)
    before = float(context.logprobs(answer).sum())

    def effect(removed: Removal) -> Effect:
        with context.without(removed.windows):
            after = float(context.logprobs(answer, _silenced(context, removed)).sum())
        return Effect(removed, math.exp(after), math.exp(after) - math.exp(before), after - before)

    chance = random.Random(seed)
    drawn = [_random_like(context, removal, chance) for _ in range(controls)]
    distinct = [each for i, each in enumerate(drawn) if each not in (Removal(), *drawn[:i])]
    with context.without(removal.windows):
        _, new = context.decode(len(answer) + 4, _silenced(context, removal), answer)
    return Ablation(
        answer=context.tokenizer.decode(answer),
        probability=math.exp(before),
        ablated=effect(removal),
        controls=list(map(effect, distinct)),
        new_answer=new.text,
        new_answer_cut=new.cut,
    )


def _check(context: Context, removal: Removal) -> None:
    if removal == Removal():
        raise InvalidInput("Nothing to ablate. Name some heads, mlps, neurons or windows.")
    config = context.model.config
    for layer in (*removal.mlps, *(layer for layer, _ in removal.heads + removal.neurons)):
        check_range("layer", layer, context.model.layers)
    for _, head in removal.heads:
        check_range("head", head, config.num_attention_heads)
    for _, neuron in removal.neurons:
        check_range("neuron", neuron, config.intermediate_size)
    for window in removal.windows:
        check_range("source window", window, len(context.windows))


def _silenced(context: Context, removal: Removal) -> Taps:
    def zero(units: list[int], count: int, value: Tensor) -> Tensor:
        value = value.clone()
        value.view(len(value), count, -1)[:, units] = 0
        return value

    config = context.model.config
    taps: dict[tuple[Point, int], Tap] = {
        ("mlp", layer): torch.zeros_like for layer in removal.mlps
    }
    groups: list[tuple[Point, list[tuple[int, int]], int]] = [
        ("heads", removal.heads, config.num_attention_heads),
        ("neurons", removal.neurons, config.intermediate_size),
    ]
    for point, pairs, count in groups:
        for layer in {layer for layer, _ in pairs}:
            taps[point, layer] = partial(zero, [unit for at, unit in pairs if at == layer], count)
    return taps


def _random_like(context: Context, removal: Removal, chance: random.Random) -> Removal:
    """Heads and neurons come from the same layers as the chosen ones, since layers differ."""

    def others(chosen: Sequence[int], count: int) -> list[int]:
        rest = sorted(set(range(count)) - set(chosen))
        return sorted(chance.sample(rest, min(len(set(chosen)), len(rest))))

    def in_same_layers(pairs: list[tuple[int, int]], count: int) -> list[tuple[int, int]]:
        return [
            (layer, unit)
            for layer in sorted({layer for layer, _ in pairs})
            for unit in others([unit for at, unit in pairs if at == layer], count)
        ]

    config = context.model.config
    return Removal(
        heads=in_same_layers(removal.heads, config.num_attention_heads),
        mlps=others(removal.mlps, context.model.layers),
        neurons=in_same_layers(removal.neurons, config.intermediate_size),
        windows=others(removal.windows, len(context.windows)),
    )
