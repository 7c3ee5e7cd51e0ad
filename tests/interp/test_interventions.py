import struct

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from interp.ablation import ablate
from interp.calibration import measure_signal_layer
from interp.context import Context
from interp.injection import (
    derive,
    inject,
    residuals_entering,
    signal_directions,
    steering,
)
from interp.results import Removal
from interp.signal import Signal, pack_signals, parse_signals
from interp.transplant import Pair, transplant
from state_engine.errors import InvalidInput
from tests.interp.conftest import stored_context

AUSTRALIA, FRANCE = "The capital of Australia is", "The capital of France is"


@settings(derandomize=True, database=None)
@given(st.integers(0, 2**32 - 1), st.floats(-(2.0**39), 2.0**39, width=32))
def test_a_signal_is_eight_little_endian_bytes(token, coefficient):
    digits = pack_signals([Signal(token, coefficient)])
    assert bytes.fromhex(digits) == token.to_bytes(4, "little") + struct.pack("<f", coefficient)
    assert parse_signals(digits * 2) == [(token, coefficient)] * 2


@pytest.mark.parametrize("digits", ["", "00" * 7, "zz" * 8, "010000000000c07f", "010000000000807f"])
def test_a_malformed_signal_is_refused(digits):
    with pytest.raises(InvalidInput):
        parse_signals(digits)


def test_a_signal_sets_one_component_of_one_position(engine):
    context = Context.bare(engine, AUSTRALIA)
    before = context.residuals()[2]
    context.steering = steering(engine.model, context.cache, context.last, [Signal(40, 12.5)], 2)
    after = context.residuals()[2]
    (direction,) = signal_directions(engine.model, [40])
    assert torch.equal(after[:-1], before[:-1])
    assert float(direction.norm()) == pytest.approx(1)
    assert float(after[-1] @ direction) == pytest.approx(12.5, abs=1e-3)
    change = after[-1] - before[-1]
    assert_close(change, (change @ direction) * direction, atol=1e-3, rtol=0)


@pytest.mark.slow
def test_signals_are_the_smallest_that_reach_the_probability(smol):
    context, layer = Context.bare(smol, "Her cat was called"), measure_signal_layer(smol)
    answer = context.tokens_after("Quillomar")
    reports = derive(context, residuals_entering(context, answer, layer), answer, layer, 0.8)
    signals = [Signal(report.token, report.coefficient) for report in reports]
    taps = steering(smol.model, context.cache, context.last, signals, layer)
    reached = context.logprobs(answer, taps).exp()
    assert reached.tolist() == pytest.approx([report.probability for report in reports], abs=1e-3)
    assert all(0.8 <= each < 0.85 for each in reached)
    assert inject(context, signals, layer, 12)[0][: len(answer)] == answer


@pytest.mark.parametrize("donor", [FRANCE, "A much longer donor says that the sky is", "Hi", None])
@pytest.mark.parametrize("depth", [0.25, 1])
def test_transplanting_every_position_gives_the_donors_distribution(engine, donor, depth):
    source = Context.bare(engine, donor) if donor else stored_context(engine)
    layer = int(depth * (engine.model.layers - 1))
    boundary = source.residuals()[0, -1]
    result = transplant(Context.bare(engine, AUSTRALIA), source, boundary, layer, max_tokens=2)
    assert result.kl_to_donor < 1e-6
    assert result.patched.top_tokens[0].id == result.donor.top_tokens[0].id
    assert min(experiment.kl_to_donor for experiment in result.beside[2:]) > 1e-3


@pytest.mark.parametrize("positions", ["all", "last", [0, 2]])
def test_transplanting_a_run_into_itself_changes_no_bit(engine, positions):
    context = stored_context(engine)
    pair = Pair(context, stored_context(engine), torch.empty(0))
    logits, patched = pair.continue_patched(2, positions, 5)
    assert torch.equal(logits, engine.model.logits(context.run())[0])
    assert patched.text == context.decode(5)[1].text


def test_all_positions_is_the_same_as_listing_them(smol):
    pair = Pair(Context.bare(smol, AUSTRALIA), Context.bare(smol, FRANCE), torch.empty(0))
    whole, listed = (pair.continue_patched(9, each, 6) for each in ("all", [0, 1, 2, 3, 4]))
    assert_close(whole[0], listed[0])
    assert whole[1].text == listed[1].text
    assert whole[1].text.startswith(" Paris")


def test_the_sweep_shows_the_country_moving_to_the_last_position(smol):
    pair = Pair(Context.bare(smol, AUSTRALIA), Context.bare(smol, FRANCE), torch.empty(0))
    sweep = pair.sweep()
    (*_, early_country, early_last), (*_, late_country, late_last) = sweep.probabilities[1::28]
    assert (sweep.token.text, sweep.texts[3]) == (" Paris", " Australia")
    assert min(early_country, late_last) > 10 * max(early_last, late_country)


def test_ablating_a_head_is_zeroing_its_weights(engine):
    context, answer = Context.bare(engine, FRANCE), [50, 51]
    result = ablate(context, answer, Removal(heads=[(1, 2)], neurons=[(2, 5)]))
    blocks, size = engine.model.decoder.layers, context.cache.keys.shape[-1]
    columns = [
        blocks[1].self_attn.o_proj.weight[:, 2 * size : 3 * size],
        blocks[2].mlp.down_proj.weight[:, 5],
    ]
    before, kept = context.logprobs(answer).sum(), [each.clone() for each in columns]
    try:
        for each in columns:
            each.zero_()
        expected = float(context.logprobs(answer).sum() - before)
    finally:
        for each, original in zip(columns, kept, strict=True):
            each.copy_(original)
    assert result.ablated.logprob_change == pytest.approx(expected, abs=1e-3)
    assert result.controls
    for control in result.controls:
        ((layer, head),), (_,) = control.removed.heads, control.removed.neurons
        assert (layer, head != 2) == (1, True)
