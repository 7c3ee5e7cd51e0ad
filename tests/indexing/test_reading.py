import random

import pytest

from indexer.reading import decode_file
from state_engine.errors import InvalidInput
from tests.models import EXAMPLE

TEXT = EXAMPLE.read_text() + "The café’s “special” costs £4.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    assert decode_file(TEXT.replace("\n", line_end).encode(encoding), "a.txt") == TEXT


def test_an_accent_far_into_a_file_is_read():
    text = "plain words\n" * 50_000 + "naïve\n"
    assert decode_file(text.encode(), "a.txt") == text


@pytest.mark.parametrize(
    "data", [random.Random(0).randbytes(2000), bytes(100), b"\x89PNG\r\n\x1a\n\0"]
)
def test_a_binary_file_is_refused(data):
    with pytest.raises(InvalidInput, match=r"'a\.bin' is a binary file"):
        decode_file(data, "a.bin")
