"""Direct logit attribution: splits each answer token's logit into what wrote it.

With each norm's scale held at its value in the run, a logit is linear in everything that was added
to the residual, and a head's output is linear in the values that it read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from interp.context import Context, in_turn
from interp.directions import as_scaling, unembedding
from state_engine.model.attention import Point, Tap

# The indices of some answer tokens and their log-probabilities -> how much each one counts.
type Weigh = Callable[[slice, Tensor], Tensor]
type Trace = dict[tuple[str, int], Tensor]

_ANSWER_TOKENS_AT_ONCE = 16  # every layer's attention weights are held for this many
_TRACED_PROMPT_TOKENS = 48  # a longer prompt's start runs first, without trace points
_POINTS: tuple[Point, ...] = ("pattern", "heads", "attention", "mlp")


@dataclass(frozen=True)
class Attribution:
    """All in logits. Sources are the prefix, each window, the prompt and the answer so far."""

    logits: Tensor  # [answer]
    logprobs: Tensor  # [answer]
    weights: Tensor  # [answer], summing to one
    embedding: Tensor  # [answer]
    signals: Tensor  # [answer]
    heads: Tensor  # [answer, layers, heads, sources]
    biases: Tensor  # [answer, layers]: of the attention's output projection
    mlps: Tensor  # [answer, layers]
    chosen_head: Tensor  # [answer, width]: its output, as the output head sees it
    by_position: Tensor  # [layers, heads, context]: the weighted mean over the answer

    @property
    def remainder(self) -> Tensor:
        """What rounding leaves unexplained."""
        by_layer = self.heads.sum((2, 3)) + self.biases + self.mlps
        return self.logits - self.embedding - self.signals - by_layer.sum(1)


def source_ranges(context: Context, answer_tokens: int) -> list[range]:
    end = context.last + 1
    prompt, answer = range(context.start, end), range(end, end + answer_tokens - 1)
    return [context.prefix, *context.windows, prompt, answer]


@torch.inference_mode()
def attribute(
    context: Context,
    answer: Sequence[int],
    weigh: Weigh = lambda _, logprobs: torch.ones_like(logprobs),
    rival: int | None = None,
    head: tuple[int, int] | None = None,
) -> Attribution:
    model, cache = context.model, context.cache
    tokens = [*context.prompt, *answer[:-1]]
    positions = context.start + len(tokens)
    membership = torch.zeros(positions, len(context.windows) + 3, device=model.hardware.device)
    for source, span in enumerate(source_ranges(context, len(answer))):
        membership[span.start : span.stop, source] = 1
    by_position = membership.new_zeros(model.layers, model.config.num_attention_heads, positions)

    cache.length = context.start
    if untraced := context.prompt[:-_TRACED_PROMPT_TOKENS]:
        model.forward(untraced, cache)
    pieces = []
    for first in range(0, len(answer), _ANSWER_TOKENS_AT_ONCE):
        rows = slice(first, min(first + _ANSWER_TOKENS_AT_ONCE, len(answer)))
        new = tokens[cache.length - context.start : len(context.prompt) - 1 + rows.stop]
        trace = _trace(context, new, rows.stop - first)
        piece = _split(context, trace, answer[rows], rival, head)
        piece["weights"] = weigh(rows, piece["logprobs"].cpu()).to(by_position.device)
        heads = []
        for layer, direction in enumerate(piece.pop("head_directions")):
            values = cache.values[layer, :, : cache.length].float()  # [kv_heads, context, head_dim]
            grouped = direction.unflatten(1, (len(values), -1, values.shape[-1]))
            written = torch.einsum("akgd,kcd->kgac", grouped, values).flatten(0, 1)
            written *= trace.pop(("pattern", layer))  # [heads, answer, context]
            by_position[layer, :, : cache.length] += piece["weights"] @ written
            heads.append((written @ membership[: cache.length]).transpose(0, 1))
        pieces.append(piece | {"heads": torch.stack(heads, 1)})

    whole = {name: torch.cat([piece[name] for piece in pieces]).cpu() for name in pieces[0]}
    total = whole["weights"].sum()
    whole["weights"] /= total
    return Attribution(**whole, by_position=by_position.cpu() / total)


def _trace(context: Context, tokens: list[int], rows: int) -> Trace:
    """Runs the tokens, and keeps what the last `rows` of them computed."""
    model = context.model
    trace: Trace = {}

    def keep(name: str, layer: int, value: Tensor) -> None:
        trace[name, layer] = value[..., -rows:, :].clone()

    before: dict[tuple[Point, int], Tap] = {}
    after: dict[tuple[Point, int], Tap] = {}
    for layer in range(model.layers + 1):
        before["residual", layer] = partial(keep, "unsteered", layer)
        after["residual", layer] = partial(keep, "residual", layer)
    after |= {(p, layer): partial(keep, p, layer) for p in _POINTS for layer in range(model.layers)}
    model.forward(tokens, context.cache, in_turn(before, context.steered(after)))
    return trace


def _split(
    context: Context,
    trace: Trace,
    answer: Sequence[int],
    rival: int | None,
    head: tuple[int, int] | None,
) -> dict[str, Tensor]:
    """Every part but the heads', and the direction along which to read each head's output."""
    model, architecture = context.model, context.model.architecture
    final = trace["residual", model.layers]
    all_logits = model.logits(final)
    picked = range(len(answer)), list(answer)
    logits, rows = all_logits[picked], unembedding(model, answer)
    if rival is not None:
        logits, rows = logits - all_logits[:, rival], rows - unembedding(model, [rival])
    final_scaling = as_scaling(model, model.decoder.norm, final)
    direction = rows * final_scaling  # [answer, width]

    head_directions, biases, mlps = [], [], []
    chosen_head = torch.zeros_like(direction)
    for layer, block in enumerate(model.decoder.layers):
        attention_scaling = mlp_scaling = torch.full_like(direction, architecture.branch_scale)
        if norms := architecture.branch_norms(block):
            attention_scaling = as_scaling(model, norms[0], trace["attention", layer])
            mlp_scaling = as_scaling(model, norms[1], trace["mlp", layer])
        weight, bias = block.self_attn.o_proj.weight, block.self_attn.o_proj.bias
        seen = direction * attention_scaling
        head_directions.append((seen.to(weight.dtype) @ weight).float())
        biases.append(torch.zeros_like(logits) if bias is None else seen @ bias.float())
        mlps.append((direction * mlp_scaling * trace["mlp", layer]).sum(1))
        if head and head[0] == layer:
            size = context.cache.values.shape[-1]
            columns = slice(head[1] * size, (head[1] + 1) * size)
            output = trace["heads", layer][:, columns].float() @ weight[:, columns].float().T
            chosen_head = output * attention_scaling * final_scaling

    injected = sum(
        trace["residual", layer].float() - trace["unsteered", layer]
        for layer in range(model.layers + 1)
    )
    return {
        "logits": logits,
        "logprobs": all_logits.log_softmax(-1)[picked],
        "embedding": (direction * trace["unsteered", 0]).sum(1),
        "signals": (direction * injected).sum(1),
        "biases": torch.stack(biases, 1),
        "mlps": torch.stack(mlps, 1),
        "chosen_head": chosen_head,
        "head_directions": torch.stack(head_directions),
    }
