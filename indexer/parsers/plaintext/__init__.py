"""Formats that are plain text with a syntax of their own."""

from indexer.parsers.file import Format

FORMATS: tuple[Format, ...] = ()
