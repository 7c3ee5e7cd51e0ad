"""Capture → bytes → load → read gives what transformers gives."""

import pytest
import torch
from torch.testing import assert_close

from state_engine.state.capture import finished
from tests.state_engine.conftest import PASSAGES, QUESTION, open_engine, question_logits


def test_one_window_matches_a_plain_forward_pass(engine, reference):
    question = engine.prompt.question(QUESTION)
    tokens = engine.prompt.prefix + engine.prompt.window(PASSAGES[0]) + question
    expected = reference(torch.tensor([tokens])).logits[0, -len(question) :]
    assert_close(question_logits(engine, PASSAGES[:1]), expected, atol=1e-3, rtol=0)


def test_joined_windows_match_windows_behind_private_prefixes(engine, reference):
    prefix, question = engine.prompt.prefix, engine.prompt.question(QUESTION)
    tokens, positions, groups, shared = [], [], [], []
    position = len(prefix)
    for group, window in enumerate(map(engine.prompt.window, PASSAGES)):
        tokens += prefix + window
        positions += range(position - len(prefix), position + len(window))
        groups += [group] * (len(prefix) + len(window))
        shared += [group == 0] * len(prefix) + [True] * len(window)
        position += len(window)
    tokens += question
    positions = torch.tensor([*positions, *range(position, position + len(question))])
    groups = torch.tensor(groups + [-1] * len(question))
    shared = torch.tensor(shared + [True] * len(question))

    sees = torch.where((groups == -1)[:, None], shared, groups[:, None] == groups).tril()
    config = reference.config.get_text_config()
    near = positions[:, None] - positions < (getattr(config, "sliding_window", None) or 10**6)
    masks = {"full_attention": sees[None, None], "sliding_attention": (sees & near)[None, None]}
    hidden = reference.get_decoder()(
        torch.tensor([tokens]),
        attention_mask=masks if hasattr(config, "layer_types") else masks["sliding_attention"],
        position_ids=positions[None],
        use_cache=False,
    ).last_hidden_state
    expected = reference.lm_head(hidden)[0, -len(question) :] / getattr(config, "logits_scaling", 1)
    assert_close(question_logits(engine, PASSAGES), expected, atol=1e-3, rtol=0)


def test_the_boundary_residual_is_the_last_tokens(engine, reference):
    window = engine.prompt.window(PASSAGES[0])
    state = engine.capture(engine.capture_prefix(), window)
    run = reference(torch.tensor([engine.prompt.prefix + window]), output_hidden_states=True)
    expected = run.hidden_states[engine.boundary_layer][0, -1]
    assert_close(state.residual.cpu(), expected, atol=1e-3, rtol=1e-4)


def test_a_window_has_the_same_state_in_a_batch(engine):
    prefix, windows = engine.capture_prefix(), [engine.prompt.window(p)[:7] for p in PASSAGES]
    together = finished(engine.capturing(prefix, windows))
    for window, ours in zip(windows, together, strict=True):
        alone = engine.capture(prefix, window)
        for part in ("keys", "values"):
            assert_close(getattr(ours, part).data, getattr(alone, part).data, atol=1e-3, rtol=1e-3)
        assert_close(ours.residual, alone.residual, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("precision", "codec", "most_divergence"),
    [
        ("bfloat16", "exact", 0.01),
        ("auto", "exact", 0.03),
        ("float32", "int8", 0.002),
        ("float32", "int4", 0.1),
    ],
)
def test_faster_and_smaller_forms_stay_close(engine, precision, codec, most_divergence):
    exact = question_logits(engine, PASSAGES).log_softmax(-1)
    cheaper = open_engine(engine.checkpoint.name, precision, codec)
    approximate = question_logits(cheaper, PASSAGES).log_softmax(-1)
    assert (exact.exp() * (exact - approximate)).sum(-1).mean() < most_divergence
