import pytest
import torch

from state_engine.errors import InvalidInput
from state_engine.model.decoding import Decoding, advance, copying_drafter, decode_greedily
from tests.models import SMALL
from tests.state_engine.conftest import PASSAGES, QUESTION, open_engine, resumed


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


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_answers_that_share_their_passes_are_those_decoded_alone(engine, precision):
    engine = open_engine(engine.checkpoint.name, precision)

    def decodings():
        for count, question in enumerate([QUESTION, "Who?", "What was the gull named?"], 1):
            cache, asked = resumed(engine, PASSAGES[:count]), engine.prompt.question(question)
            yield Decoding(engine.model, cache, asked, 9, (), watched=[5, 6, 7][:count])

    alone = [advance([each])[0] for each in decodings()]
    together = list(decodings())
    for ours, theirs in zip(advance(together), alone, strict=True):
        assert [token.id for token in ours] == [token.id for token in theirs]
        assert [t.logprob for t in ours] == pytest.approx([t.logprob for t in theirs], abs=0.1)
        assert ours[0].watched == pytest.approx(theirs[0].watched, abs=0.2)
    assert len({each.cache.length for each in together}) == 3


def test_the_drafter_copies_on_from_a_word_that_lost_its_space():
    tokenizer = open_engine(SMALL).tokenizer
    draft = copying_drafter(tokenizer, PASSAGES[1])
    assert tokenizer.decode(draft(tokenizer.encode("Agathe"))).startswith(" Brandvold, spent")
    assert draft(tokenizer.encode("zzz")) == []


def test_an_answer_that_cannot_fit_is_refused(engine):
    with pytest.raises(InvalidInput, match="lower max_tokens"):
        decode(engine, max_tokens=10_000)
