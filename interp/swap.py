"""Lets another layer's MLP read one layer's stream, beside random changes of the same size."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from interp.context import Context, check_range, divergence, in_turn
from interp.results import Disturbance, Swap
from state_engine.model.attention import Taps
from state_engine.model.language_model import LanguageModel


class _Run(NamedTuple):
    leaving: Tensor  # the residual that leaves the layer: [tokens, width]
    first_logits: Tensor
    logprobs: Tensor  # [answer]


def swap(
    context: Context,
    answer: Sequence[int],
    layer: int,
    donor_layer: int | None = None,
    controls: int = 3,
    seed: int = 0,
) -> Swap:
    """Acts at the prompt's and the answer's positions. The donor is by default a neighbour."""
    model = context.model
    if donor_layer is None:
        donor_layer = layer + 1 if layer + 1 < model.layers else layer - 1
    check_range("layer", layer, model.layers)
    check_range("donor layer", donor_layer, model.layers)

    def run(taps: Taps) -> _Run:
        seen: list[Tensor] = []
        watch: Taps = {("residual", at): seen.append for at in (layer + 1, model.layers)}
        logprobs = context.logprobs(answer, in_turn(taps, watch))
        return _Run(seen[0].float(), model.logits(seen[-1][len(context.prompt) - 1]), logprobs)

    def effect(changed: _Run) -> Disturbance:
        return Disturbance(
            size=float((changed.leaving - baseline.leaving).norm(dim=-1).mean()),
            probability=float(changed.logprobs.sum().exp()),
            kl=divergence(baseline.first_logits, changed.first_logits),
        )

    def at_random(residual: Tensor) -> Tensor:
        directions = normalize(torch.randn(residual.shape, generator=chance)).to(sizes.device)
        return residual.addcmul(sizes, directions).to(residual.dtype)

    baseline, donor_taps = run({}), borrowed_mlp(model, layer, donor_layer)
    swapped, chance = run(donor_taps), torch.Generator().manual_seed(seed)
    # Matched in the stream, since Gemma rescales an MLP's output before adding it.
    sizes = (swapped.leaving - baseline.leaving).norm(dim=-1, keepdim=True)
    _, new = context.decode(len(answer) + 4, donor_taps, answer)
    return Swap(
        answer=context.tokenizer.decode(answer),
        probability=float(baseline.logprobs.sum().exp()),
        layer=layer,
        donor_layer=donor_layer,
        swapped=effect(swapped),
        controls=[effect(run({("residual", layer + 1): at_random})) for _ in range(controls)],
        new_answer=new.text,
        new_answer_cut=new.cut,
        restored=all(map(torch.equal, run(borrowed_mlp(model, layer, layer)), baseline)),
    )


def borrowed_mlp(model: LanguageModel, layer: int, donor_layer: int) -> Taps:
    """The layer keeps its own norms. No module or weight moves, so there is nothing to undo."""
    block, donor = model.decoder.layers[layer], model.decoder.layers[donor_layer]
    seen: list[Tensor] = []

    def replace(_: Tensor) -> Tensor | None:
        if not seen:  # the donor is the layer itself, and its call has come through this tap
            return None
        residual, attention = seen[-2:]
        seen.clear()
        given = model.architecture.mlp_input(block, residual, attention)
        output: Tensor = donor.mlp(given[None])[0]
        return output

    return {
        ("residual", layer): seen.append,
        ("attention", layer): seen.append,
        ("mlp", layer): replace,
    }
