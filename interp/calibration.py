"""Measures which layer of a model signals should enter."""

import random

from interp.context import Context
from interp.injection import derive, residuals_entering, steering
from interp.signal import Signal
from state_engine.engine import Engine

_MADE_FOR = "The old woman who kept the shop was called"
_TRIED_ON = ("Everyone in the village knew the shopkeeper as", "Q: Who ran the shop?\nA:")
_PROBES = 16
_ENOUGH = 0.95


def measure_signal_layer(engine: Engine) -> int:
    """The latest layer whose signals carry over to other prompts: earlier ones disturb more."""
    made_for, *tried_on = (Context.bare(engine, text) for text in (_MADE_FOR, *_TRIED_ON))
    model = engine.model
    tokens = random.Random(0).sample(range(len(model.head.weight)), _PROBES)
    rates = {}
    for layer in sorted({max(0, model.layers - below) for below in (1, 2, 4, 8)}, reverse=True):
        natural = residuals_entering(made_for, [0], layer)
        carried = []
        for token in tokens:
            (report,) = derive(made_for, natural, [token], layer, 0.9)
            for other in tried_on:
                signals = [Signal(token, report.coefficient)]
                taps = steering(model, other.cache, other.last, signals, layer)
                carried.append(int(model.logits(other.run((), taps)).argmax()) == token)
        rates[layer] = sum(carried) / len(carried)
        if rates[layer] >= _ENOUGH:
            break
    return max(rates, key=rates.__getitem__)
