"""Parses in this process. test_isolation.py covers the child process."""

from indexer.parsers import formats
from indexer.parsers.file import File


def read(data, suffix=""):
    return formats.parse(File(data, suffix))


def text_of(data, suffix=""):
    return read(data, suffix).text.removesuffix("\n")


def left_out(counts):
    return [f"Left out, with any words in them: {counts}."]
