import random
import textwrap
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.text.edits import cut_text
from indexer.text.outline import Outline
from indexer.text.windows import cut_windows, token_offsets
from state_engine.checkpoint import Checkpoint
from state_engine.tokenizer import TextTokenizer
from tests.models import EXAMPLE, SMALL


@pytest.fixture(scope="module")
def tokenizer():
    return TextTokenizer(Checkpoint(SMALL))


def cut(tokenizer, text, size=96):
    return cut_windows(text, token_offsets(text, tokenizer.token_starts), size)


def sentences(count):
    words, choose = EXAMPLE.read_text().lower().replace(".", "").split(), random.Random(0)
    return [f"Then {' '.join(choose.sample(words, choose.randint(4, 12)))}." for _ in range(count)]


PIECES = st.sampled_from([" ", "\n", "\n\n", ". ", "word", "。", "漢字", "🙂", "x" * 90, " " * 300])


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(PIECES | st.text(max_size=5), min_size=1, max_size=200).map("".join).filter(str.strip)
)
def test_windows_cover_any_text_within_the_limit(tokenizer, text):
    spans = cut(tokenizer, text, 32)
    covered = {position for span in spans for position in range(*span)}
    assert all(text[position].isspace() for position in set(range(len(text))) - covered)
    assert all(a.start < b.start for a, b in pairwise(spans))
    for start, end in spans:
        assert text[start:end] == text[start:end].strip() != ""
        assert len(tokenizer.token_starts([text[start:end]])[0]) <= 32


@pytest.mark.parametrize("layout", [str, textwrap.fill], ids=["one line", "hard-wrapped"])
def test_windows_end_with_sentences_and_keep_neighbours_together(tokenizer, layout):
    written = sentences(200)
    text = layout(" ".join(written))
    windows = [" ".join(text[start:end].split()) for start, end in cut(tokenizer, text, 128)]
    assert all(window.startswith("Then") and window.endswith(".") for window in windows)
    for pair in pairwise(written):
        together = "".join(" ".join(pair).split())
        assert any(together in "".join(window.split()) for window in windows)


def test_an_edit_leaves_most_windows_as_they_were(tokenizer):
    text = " ".join(sentences(1500))
    edited = text[:500] + " Something new was put in just here. " + text[500:]
    before, after = ({t[a:b] for a, b in cut(tokenizer, t)} for t in (text, edited))
    assert len(before) > 200
    assert len(after - before) <= 5


EDITS = st.sampled_from(["", "x", " ", "\n\n# New\n\n", "\n```\n", "漢字。" * 40, "A line. " * 90])


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.floats(0, 1), st.sampled_from([0, 1, 70, 3000]), EDITS, st.sampled_from([32, 160]))
def test_an_edited_text_is_cut_as_a_new_one_is(tokenizer, place, removed, added, size):
    def cut_whole(text, before=None):
        return cut_text(text, Outline(text).breaks, tokenizer.token_starts, size, before)

    lines = [f"\n## Part {n}\n" if n % 90 == 0 else each for n, each in enumerate(sentences(400))]
    text = "\n".join([*lines, "```"])
    at = int(place * len(text))
    edited = text[:at] + added + text[at + removed :]
    recut, fresh = cut_whole(edited, cut_whole(text)), cut_whole(edited)
    assert recut.spans.tolist() == fresh.spans.tolist()
    assert recut.tokens == pytest.approx(fresh.tokens, abs=2)  # a block's edge can split a token


def test_an_edit_tokenises_only_what_is_near_it(tokenizer):
    text, seen = " ".join(sentences(6000)), []
    before = cut_text(text, [], tokenizer.token_starts, 96)
    edited = f"{text[:9000]} Something new. {text[9000:]}"
    cut_text(
        edited, [], lambda texts: seen.extend(texts) or tokenizer.token_starts(texts), 96, before
    )
    assert 0 < sum(map(len, seen)) < len(text) / 10
