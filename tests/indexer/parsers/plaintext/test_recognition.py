import pytest

from indexer.parsers import SUFFIXES
from tests.indexer.parsers.plaintext.reading import read


@pytest.mark.parametrize("suffix", ["", ".txt", ".md"])
@pytest.mark.parametrize(
    "text",
    [
        "From: Ana\nTo: Bo\nSubject: Fees\nDate: 4 March\n\nA memo.\n",
        "From the pier at 10:42\nNote: calm\n",
        "[1] A note.\n",
        '{"name"} is a placeholder.\n',
        '{"a": 1} is an object, and this is prose.\n',
        "1\n00:00:01 is when it starts\n",
        "WEBVTTs are captions.\n",
        "Title\n=====\n\n.. note:: Not a directive here.\n",
        "#!important\n",
        "42",
    ],
)
def test_ordinary_text_is_never_taken_for_a_format(text, suffix):
    assert read(text, suffix) == (text, [])


def test_a_folder_gives_its_documents_but_no_code_or_configuration():
    assert {".csv", ".eml", ".mbox", ".rst", ".srt", ".vtt", ".xlsx"} <= SUFFIXES
    assert SUFFIXES.isdisjoint({"", ".env", ".json", ".jsonl", ".pem", ".py", ".toml", ".yaml"})


@pytest.mark.parametrize(
    ("code", "suffix", "block"),
    [
        ("# Sums\nx = 1\n", ".py", "```python\n# Sums\nx = 1\n```\n"),
        ("#!/bin/sh\n# Lists\nls\n", "", "```\n#!/bin/sh\n# Lists\nls\n```\n"),
        ("  a: '```'\r\n", ".yml", "````yaml\n  a: '```'\n````\n"),
    ],
)
def test_code_is_one_block(code, suffix, block):
    assert read(code, suffix) == (block, [])
