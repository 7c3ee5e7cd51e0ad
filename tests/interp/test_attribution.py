import pytest
import torch
from torch.testing import assert_close

from interp.attribution import attribute, source_ranges
from interp.context import Context
from interp.injection import steering
from interp.signal import Signal
from tests.interp.conftest import stored_context
from tests.state_engine.conftest import PASSAGES, QUESTION, open_engine

# Longer than one piece of the attribution.
ANSWER = "Her owner's widow, Agathe Brandvold, who spent three years petitioning the Harbour Board"


def close(actual, expected):
    assert_close(actual, expected.cpu(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("rival", [None, 7])
def test_the_parts_sum_to_the_logit(engine, rival):
    context, answer = stored_context(engine, question=QUESTION * 6), engine.tokenizer.encode(ANSWER)
    found = attribute(context, answer, rival=rival)
    logits = engine.model.logits(context.run(answer[:-1]))
    expected = logits[range(len(answer)), answer] - (0 if rival is None else logits[:, rival])
    close(found.logits, expected)
    close(found.remainder, torch.zeros(len(answer)))
    close(found.logprobs, context.logprobs(answer))
    for source, span in enumerate(source_ranges(context, len(answer))):
        by_token = found.by_position[..., span.start : span.stop].sum(-1)
        close(by_token, found.heads[..., source].mean(0))


def test_sources_sum_to_their_head_and_heads_to_their_layer(engine):
    """Against what the blocks really add to the residual, read through the real final norm."""
    context, answer = stored_context(engine), engine.tokenizer.encode(ANSWER)[:5]
    model, found, seen = engine.model, attribute(context, answer), {}
    layer, block = 1, engine.model.decoder.layers[1]
    mlp_input_norm = getattr(block, "pre_feedforward_layernorm", block.post_attention_layernorm)
    taps = {
        (point, layer): lambda x, p=point: seen.update({p: x})
        for point in ("residual", "heads", "attention")
    }
    with mlp_input_norm.register_forward_pre_hook(lambda _, x: seen.update(middle=x[0][0])):
        final = context.run(answer[:-1], taps)
    seen = {name: value[-5:] for name, value in seen.items()}

    def as_logits(written):
        return (written * (model.decoder.norm(final) / final) * model.head.weight[answer]).sum(1)

    added = seen["middle"] - seen["residual"]
    close(found.heads[:, layer].sum((1, 2)) + found.biases[:, layer], as_logits(added))

    scaling = 1
    if hasattr(block, "pre_feedforward_layernorm"):
        scaling = block.post_attention_layernorm(seen["attention"]) / seen["attention"]
    outputs = seen["heads"].unflatten(1, (model.config.num_attention_heads, -1))
    for head in range(outputs.shape[1]):
        alone = torch.zeros_like(outputs)
        alone[:, head] = outputs[:, head]
        written = alone.flatten(1) @ block.self_attn.o_proj.weight.T * scaling
        close(found.heads[:, layer, head].sum(1), as_logits(written))
    chosen = attribute(context, answer, head=(layer, head)).chosen_head
    close((chosen * model.head.weight[answer].cpu()).sum(1), as_logits(written))


def test_a_hidden_window_contributes_nothing(engine):
    context = stored_context(engine)
    with context.without([1]):
        by_source = attribute(context, [9, 10]).heads.abs().sum((0, 1, 2))
    assert (by_source == 0).tolist() == [False, False, True, False, False, False]


def test_a_signal_is_a_part(engine):
    context = Context.bare(engine, PASSAGES[0])
    context.steering = steering(engine.model, context.cache, context.last, [Signal(40, 90.0)], 2)
    found = attribute(context, [40, 41])
    assert (found.signals[0].abs() > 0.1, found.signals[1]) == (True, 0)
    close(found.remainder, torch.zeros(2))


def test_the_remainder_is_small_in_served_precision(engine):
    served = open_engine(engine.checkpoint.name, "auto", "int4")
    found = attribute(stored_context(served), served.tokenizer.encode(ANSWER))
    parts = found.heads.abs().sum((1, 2, 3)) + found.mlps.abs().sum(1) + found.embedding.abs()
    assert 0 < (found.remainder.abs() / parts).max() < 0.02
