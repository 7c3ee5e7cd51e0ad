import pytest
import torch

from state_engine.decoding import copying_drafter, decode_greedily
from state_engine.errors import InvalidInput
from tests.engine.conftest import PASSAGES, QUESTION, open_engine, resumed
from tests.models import SMALL


def decode(engine, drafter=None, max_tokens=20):
    """Gives the tokens, and how many forward passes they took."""
    cache, passes = resumed(engine, PASSAGES[1:2]), []
    question = engine.prompt.question(QUESTION)
    with engine.model.decoder.embed_tokens.register_forward_hook(lambda *_: passes.append(1)):
        tokens = list(decode_greedily(engine.model, cache, question, max_tokens, (), drafter))
    return [token.id for token in tokens], len(passes)


def test_any_draft_gives_the_tokens_that_transformers_decodes(engine, reference):
    prompt = engine.prompt
    tokens = prompt.prefix + prompt.window(PASSAGES[1]) + prompt.question(QUESTION)
    expected = reference.generate(
        torch.tensor([tokens]),
        attention_mask=torch.ones(1, len(tokens)),
        max_new_tokens=20,
        do_sample=False,
        eos_token_id=None,
    )[0, len(tokens) :].tolist()

    assert decode(engine) == (expected, 20)
    assert decode(engine, lambda answer: expected[len(answer) :][:7]) == (expected, 4)
    partly_wrong = decode(engine, lambda answer: [*expected[len(answer) :][:2], 5, 6, 7])
    assert partly_wrong[0] == expected


def test_the_drafter_copies_on_from_a_word_that_lost_its_space():
    tokenizer = open_engine(SMALL).tokenizer
    draft = copying_drafter(tokenizer, PASSAGES[1])
    assert tokenizer.decode(draft(tokenizer.encode("Agathe"))).startswith(" Brandvold, spent")
    assert draft(tokenizer.encode("zzz")) == []


def test_an_answer_that_cannot_fit_is_refused(engine):
    with pytest.raises(InvalidInput, match="lower max_tokens"):
        decode(engine, max_tokens=10_000)
