"""Workbooks, and tables of delimited text."""

import csv
import re

from indexer.parsers import markup
from indexer.parsers.file import File, Format

SEPARATORS = ",\t;|"

_DELIMITED_SUFFIXES = (".csv", ".tsv")
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_ODS_TYPE = b"mimetypeapplication/vnd.oasis.opendocument.spreadsheet"  # the first part, stored
_COLUMN_NAME = re.compile(r"^[^\W\d][\w ()/%#.-]{0,40}(?<![ .])$")
_SAMPLE_CHARACTERS = 4000


def _is_xlsx(file: File) -> bool:
    parts = file.zip_parts
    is_binary = "xl/workbook.bin" in parts
    return not is_binary and any(part.startswith(("xl/", "workbook.xml")) for part in parts)


def _is_ods(file: File) -> bool:
    is_marked = file.data.startswith(_ODS_TYPE, 30) or file.suffix == ".ods"
    return is_marked and "content.xml" in file.zip_parts


def _is_xls(file: File) -> bool:
    """A document or slides may embed a workbook, and the reverse: then the name decides."""

    def has_stream(*names: str) -> bool:
        return any(f"{name}\0".encode("utf-16-le") in file.data for name in names)

    return (
        file.data.startswith(_COMPOUND_FILE)
        and has_stream("Workbook", "Book")
        and (file.suffix == ".xls" or not has_stream("WordDocument", "PowerPoint Document"))
    )


def _is_delimited(file: File) -> bool:
    """Many programs export delimited text under Excel's suffix."""
    is_named = file.suffix in (*_DELIMITED_SUFFIXES, ".psv", ".tab", ".xls")
    others = (*markup.FORMATS, *markup.REFUSED)
    if (file.suffix and not is_named) or any(each.recognises(file) for each in others):
        return False
    return is_named or _is_plainly_a_table(file.decoded.text)


def _is_plainly_a_table(text: str) -> bool:
    """Three or more column names over rows of the same width, which prose never has."""
    lines = text[:_SAMPLE_CHARACTERS].split("\n")[:-1]
    for separator in SEPARATORS:
        rows = list(filter(None, csv.reader(lines, delimiter=separator)))
        if (
            len(rows) >= 3
            and len(set(rows[0])) >= 3
            and all(map(_COLUMN_NAME.match, rows[0]))
            and all(len(row) == len(rows[0]) for row in rows)
        ):
            return True
    return False


FORMATS = (
    Format(f"{__name__}.xlsx", (".xlsm", ".xlsx"), _is_xlsx),
    Format(f"{__name__}.ods", (".ods",), _is_ods),
    Format(f"{__name__}.xls", (".xls",), _is_xls),
    Format(f"{__name__}.delimited", _DELIMITED_SUFFIXES, _is_delimited),
)
