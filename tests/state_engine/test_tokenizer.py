"""Whatever a user writes stays text, for each kind of tokenizer."""

import unicodedata

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from indexer.retrieval.encoders import Reranker
from memory_service import Settings
from state_engine.checkpoint import Checkpoint
from state_engine.hardware import Hardware
from state_engine.tokenizer import TextTokenizer
from tests.models import SMALL

SPECIAL, ADDED = ["<unk>", "</s>", "[INST]"], ["</think>", "[multimodal]", "◁end▷"]
ORDINARY = ["\n\n", "▁▁", "lamp", "€"]
MARKERS = SPECIAL + ADDED
LETTERS = sorted(set("".join(MARKERS + ORDINARY)))
seeded = settings(derandomize=True, deadline=None, database=None)


def unigram():
    """As XLM-RoBERTa's, whose vocabulary holds the markers at the best score."""
    scored = [*((each, 0.0) for each in MARKERS), *((each, -5.0) for each in LETTERS)]
    tokenizer = Tokenizer(models.Unigram(scored, unk_id=0))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    return tokenizer


def merging():
    """As Gemma's and Mistral's: nothing splits words, so merges can arrive at a marker."""
    merges = [(each[:end], each[end]) for each in MARKERS for end in range(1, len(each))]
    pieces = dict.fromkeys([*LETTERS, *map("".join, merges)])
    vocabulary = {piece: id_ for id_, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, list(dict.fromkeys(merges))))
    tokenizer.normalizer = normalizers.NFKC()
    return tokenizer


@pytest.fixture(scope="module", params=[unigram, merging])
def tokenizer(request, tmp_path_factory):
    made, folder = request.param(), tmp_path_factory.mktemp("tokenizer")
    made.decoder = decoders.Fuse()
    made.add_special_tokens(SPECIAL)
    made.add_tokens(ADDED + ORDINARY)
    transformers.PreTrainedTokenizerFast(tokenizer_object=made).save_pretrained(folder)
    return TextTokenizer(Checkpoint(str(folder)))


@seeded
@given(st.lists(st.sampled_from([*MARKERS, "＜/s＞", "<", "/s>", "a", "lamp"])).map("".join))
def test_markers_are_spelled_out(tokenizer, text):
    pieces = list(map(tokenizer.piece, tokenizer.encode(text)))
    assert not set(MARKERS).intersection(pieces)
    assert "".join(pieces) == unicodedata.normalize("NFKC", text)


def test_added_words_and_white_space_keep_their_tokens(tokenizer):
    assert list(map(tokenizer.piece, tokenizer.encode("".join(ORDINARY)))) == ORDINARY


@pytest.mark.parametrize(
    "name", [Settings.embedder, Settings.reranker, Settings.multilingual_reranker]
)
def test_an_encoder_gets_only_the_markers_that_frame_its_texts(name):
    tokenizer = Reranker(name, Hardware(torch.device("cpu"), torch.float32))._tokenizer
    added = tokenizer.get_added_tokens_decoder()
    markers = [token.content for token in added.values()]
    unknown = tokenizer.token_to_id("[UNK]")  # BERT knows no full-width brackets

    def framing(text):
        return [id_ for id_ in tokenizer.encode(text, text).ids if id_ in added and id_ != unknown]

    for text in (" ".join(markers), "a".join(markers), "＜/s＞"):
        assert framing(text) == framing("a")


@pytest.fixture(scope="module")
def real():
    return TextTokenizer(Checkpoint(SMALL))


@seeded
@given(
    st.lists(
        st.sampled_from([" cafe\u0301", " \u1112\u1161\u11ab", " \u0958", " a", " o\u0323\u0302"])
    )
)
def test_tokens_are_found_in_text_that_is_not_composed(real, words):
    text = "".join(f"{word} lamp" for word in words)
    found = zip(real.encode(text), real.token_spans(text), strict=True)
    lamps = [text[start:end] for token, (start, end) in found if real.piece(token) == " lamp"]
    assert lamps == [" lamp"] * len(words)
