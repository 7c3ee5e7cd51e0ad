import random
import re
import textwrap
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.parsers.markdown import table
from indexer.text.edits import cut_text
from indexer.text.outline import Outline, passage_of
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


TABLE = "\n\n| Part | Note |\n|-|-|\n" + "".join(
    f"| P{n} | {'It is so. ' * n} |\n" for n in range(40)
)
CODE = "\n```python\n" + "".join(f"# Step {n}\n\nrun(step={n})\n" for n in range(200)) + "```\n"
BLOCKS = [TABLE, CODE, "\n| a | b |\n"]
EDITS = st.sampled_from(
    ["", "x", " ", "\n\n# New\n\n", "\n```\n", "漢字。" * 40, "A line. " * 90, *BLOCKS]
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.floats(0, 1), st.sampled_from([0, 1, 70, 3000]), EDITS, st.sampled_from([32, 160]))
def test_an_edited_text_is_cut_as_a_new_one_is(tokenizer, place, removed, added, size):
    def cut_whole(text, before=None):
        return cut_text(text, Outline(text), tokenizer.token_starts, size, before)

    lines = [f"\n## Part {n}\n" if n % 90 == 0 else each for n, each in enumerate(sentences(400))]
    text = "\n".join([*lines[:200], TABLE, *lines[200:], "```"])
    at = int(place * len(text))
    edited = text[:at] + added + text[at + removed :]
    recut, fresh = cut_whole(edited, cut_whole(text)), cut_whole(edited)
    assert recut.spans.tolist() == fresh.spans.tolist()
    assert recut.tokens == pytest.approx(fresh.tokens, abs=2)  # a block's edge can split a token


def test_an_edit_tokenises_only_what_is_near_it(tokenizer):
    text, seen = " ".join(sentences(6000)), []
    before = cut_text(text, Outline(text), tokenizer.token_starts, 96)
    edited = f"{text[:9000]} Something new. {text[9000:]}"
    cut_text(
        edited,
        Outline(edited),
        lambda texts: seen.extend(texts) or tokenizer.token_starts(texts),
        96,
        before,
    )
    assert 0 < sum(map(len, seen)) < len(text) / 10


def passages(tokenizer, text, size=96):
    outline = Outline(text)
    spans = cut_text(text, outline, tokenizer.token_starts, size).spans.tolist()
    return [passage_of(outline.context(*span), text[slice(*span)]) for span in spans]


MARKS = [
    "\n",
    "\n\n",
    "| a ",
    "|\n|",
    "|-|-|\n",
    "```",
    "\n```\n",
    "word. ",
    "x" * 90,
    "\n\f",
    "1.2 A",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(MARKS), min_size=1, max_size=120).map("".join).filter(str.strip))
def test_windows_cover_any_mix_of_blocks_within_the_limit(tokenizer, text):
    outline = Outline(text)
    spans = cut_text(text, outline, tokenizer.token_starts, 32).spans.tolist()
    covered = {position for span in spans for position in range(*span)}
    assert all(text[position].isspace() for position in set(range(len(text))) - covered)
    for start, end in spans:
        assert text[start:end] == text[start:end].strip() != ""
        assert len(tokenizer.token_starts([text[start:end]])[0]) <= 32
        assert len(outline.context(start, end)) < 1600


@pytest.mark.parametrize("before", range(0, 12, 2))
def test_code_that_fits_a_window_is_whole_in_every_window_that_has_it(tokenizer, before):
    code = "```sh\n# Start it\n\npumpctl prime --all\npumpctl start. Now\n\npumpctl status\n```"
    written = sentences(30)
    text = f"{' '.join(written[: before + 3])}\n\n{code}\n\n{' '.join(written[before + 3 :])}"
    assert {code in each for each in passages(tokenizer, text) if "pumpctl" in each} == {True}


def test_long_code_is_cut_between_lines_and_has_no_headings(tokenizer):
    assert Outline(CODE).breaks == []
    lines = {line for each in passages(tokenizer, CODE) for line in each.splitlines()}
    assert lines == {"(With code)", *CODE.splitlines()}


@pytest.mark.parametrize("edge", ["| ", ""], ids=["between bars", "bare"])
def test_every_window_of_a_table_has_its_header_and_whole_rows(tokenizer, edge):
    rows = [
        f"{edge}part number {n} of the set | {each} It is so. | yes, in stock"
        for n, each in enumerate(sentences(60))
    ]
    header = f"{edge}part | note | held"
    found = passages(tokenizer, "\n".join(["Intro.\n", header, "--- | --- | ---", *rows]))
    with_rows = [each.splitlines() for each in found if "part number" in each]
    assert len(with_rows) > 10
    assert all(header in lines for lines in with_rows)
    assert {line for lines in with_rows for line in lines if "part number" in line} == set(rows)


def test_each_part_of_a_row_longer_than_a_window_names_its_row_and_columns(tokenizer):
    columns = range(1, 120)
    rows = [["id", *(f"c{n}" for n in columns)]]
    rows += [[f"r{row}", *(f"v{n}" for n in columns)] for row in range(3)]
    seen = set()
    for passage in passages(tokenizer, "\n".join(table(rows))):
        if "v" in passage:
            names, cells = (re.findall(r"\w+", line) for line in passage.splitlines())
            assert names[: len(cells)] == ["id", *(cell.replace("v", "c") for cell in cells[1:])]
            seen |= {(cells[0], cell) for cell in cells[1:]}
    assert len(seen) == 3 * len(columns)


def test_windows_end_with_a_clause_and_one_that_starts_inside_it_has_its_number(tokenizer):
    written = sentences(120)
    clauses = [f"4.{n} {' '.join(written[3 * n : 3 * n + 3])}" for n in range(40)]
    found = passages(tokenizer, "\n".join(clauses), 160)
    assert sum(each.endswith(tuple(c[-20:] for c in clauses)) for each in found) == len(found)
    for number, first in (each.split("\n")[0].split(" ", 1) for each in found):
        assert first in clauses[int(number[2:])]
