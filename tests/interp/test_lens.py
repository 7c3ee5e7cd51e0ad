import pytest
import torch
from transformers import AutoModelForCausalLM

from interp.anatomy import block_stages, sliding_windows
from interp.context import Context
from interp.lens import change_shares, depth, lens
from tests.state_engine.conftest import open_engine, weights_folder

FRANCE = "The capital of France is"


def test_the_lens_and_the_depth_profile_match_a_model_cut_short(engine):
    context = Context.bare(engine, FRANCE)
    cut = AutoModelForCausalLM.from_pretrained(weights_folder(engine), dtype=torch.float32)
    cut.get_decoder().layers = cut.get_decoder().layers[:2]
    with torch.no_grad():
        probability, token = cut(torch.tensor([context.prompt])).logits[0, -1].softmax(-1).max(0)
    for found in (lens(context).layers[2].top_tokens[0], depth(context).blocks[1].prediction):
        assert (found.id, found.probability) == (token, pytest.approx(float(probability), abs=1e-3))


def test_the_answer_emerges_and_stays(smol):
    result = lens(Context.bare(smol, FRANCE))
    ranks = [layer.rank for layer in result.layers]
    assert result.token.text == result.paths[0].text == " Paris"
    assert set(ranks[result.emerges_at :]) == {1}
    assert ranks[result.emerges_at - 1] > 1
    assert lens(Context.bare(smol, FRANCE), token=7).emerges_at is None


def test_shares_of_change():
    raw, relative = change_shares(torch.tensor([[1.0, 0], [2, 0], [2, 0], [5, 0]]))
    assert raw.tolist() == pytest.approx([1 / 4, 0, 3 / 4])
    assert relative.tolist() == pytest.approx([0.5 / 1.1, 0, 0.6 / 1.1])


def test_a_block_is_described_as_it_runs(smol, model_named):
    def layout(model):
        return " ".join("|" * s.starts_residual_path + s.module for s in block_stages(model))

    gemma = open_engine(model_named("gemma3")).model
    assert layout(smol.model) == "|input_layernorm self_attn |post_attention_layernorm mlp"
    assert layout(gemma) == (
        "|input_layernorm self_attn post_attention_layernorm "
        "|pre_feedforward_layernorm mlp post_feedforward_layernorm"
    )
    assert sliding_windows(gemma) == [48, None, 48, None]
