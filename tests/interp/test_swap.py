from copy import deepcopy

import pytest
import torch

from interp.context import Context
from interp.swap import borrowed_mlp, swap
from state_engine.errors import InvalidInput
from tests.interp.conftest import stored_context
from tests.state_engine.conftest import open_engine

ANSWER = [40, 41, 42]


@pytest.fixture(
    scope="module",
    params=[("gemma3", "float32"), ("gemma3", "auto"), ("llama-biased", "auto")],
    ids="-".join,
)
def context(request, model_named):
    """With "auto", the layers are packed as int8 wherever the processor can run them so."""
    name, precision = request.param
    return stored_context(open_engine(model_named(name), precision))


def test_a_swap_equals_moving_the_module(context, monkeypatch):
    blocks = context.model.decoder.layers
    found = swap(context, ANSWER, layer=1, donor_layer=3)
    borrowed, own = context.run(ANSWER, borrowed_mlp(context.model, 1, 3)), context.run(ANSWER)
    monkeypatch.setitem(blocks[1]._modules, "mlp", deepcopy(blocks[3].mlp))
    assert torch.equal(borrowed, context.run(ANSWER))
    assert not torch.equal(borrowed, own)
    assert found.swapped.probability == float(context.logprobs(ANSWER).sum().exp())
    assert found.restored


def test_controls_are_as_large_as_the_swap_and_follow_the_seed(context):
    found = swap(context, ANSWER, layer=3)
    assert found.donor_layer == 2
    assert [each.size for each in found.controls] == pytest.approx([found.swapped.size] * 3, 0.01)
    assert len({each.kl for each in (found.swapped, *found.controls)}) == 4
    assert swap(context, ANSWER, layer=3) == found
    assert swap(context, ANSWER, layer=3, seed=1).controls != found.controls


def test_an_error_inside_a_swap_leaves_the_model_as_it_was(context, monkeypatch):
    before = context.run(ANSWER)
    donor, calls = context.model.decoder.layers[2].mlp, iter([True])
    activation = donor.act_fn.forward
    with monkeypatch.context() as patch:
        # It works for the unchanged run, and then fails between the fused gate and up projections.
        patch.setattr(donor.act_fn, "forward", lambda x: next(calls) and activation(x))
        with pytest.raises(StopIteration):
            swap(context, ANSWER, layer=1)
    assert torch.equal(context.run(ANSWER), before)


def test_restored_is_false_when_the_swap_misreads_the_block(model_named):
    context = Context.bare(open_engine(model_named("llama-biased")), "The tower")
    attention = context.model.decoder.layers[1].self_attn
    attention.register_forward_hook(lambda _, __, output: (2 * output[0], None))
    assert not swap(context, ANSWER, layer=1).restored


@pytest.mark.parametrize(("layer", "donor", "named"), [(4, 0, "layer 4"), (0, -1, "donor layer")])
def test_a_missing_layer_is_refused(context, layer, donor, named):
    with pytest.raises(InvalidInput, match=f"no {named}"):
        swap(context, ANSWER, layer, donor)
