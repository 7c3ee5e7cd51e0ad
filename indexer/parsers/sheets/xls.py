"""Reads the workbooks of Excel 95 to 2003."""

import io
from typing import Any

import xlrd
from xlrd.biffh import XLRDError

from indexer.parsers.extracted import ENCRYPTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.sheets.number_formats import BUILT_IN, shown
from indexer.parsers.sheets.workbook import Merge, Sheet, written

_LOCAL_DATES = (14, 22)  # xlrd spells them out in the American order
_PICTURE_SIGNATURES = (b"\x89PNG\r\n", b"JFIF\0")
# xlrd skips these records.
_CHART_STARTS = (b"\x09\x08\x10\0\0\x06\x20\0", b"\x09\x08\x08\0\0\x05\x20\0")  # BOF
_SHAPE_TEXT = b"\x0d\xf0\0\0\0\0\xb6\x01\x12\0"  # ClientTextbox and TxO, as a comment has too


def parse(file: File) -> Extracted:
    try:
        book = xlrd.open_workbook(
            file_contents=file.data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(ENCRYPTED) from error
        raise
    codes = [_code(book, style.format_key) for style in book.xf_list]
    text, warnings = written(_sheet(each, codes) for each in book.sheets())
    comments = sum(len(each.cell_note_map) for each in book.sheets())
    left_out = {
        "charts": any(start in file.data for start in _CHART_STARTS),
        "pictures": any(signature in file.data for signature in _PICTURE_SIGNATURES),
        "text boxes": file.data.count(_SHAPE_TEXT) > comments,
    }
    if kinds := " and ".join(kind for kind, is_found in left_out.items() if is_found):
        warnings.append(f"It has {kinds}, which were left out.")
    return Extracted(text, warnings)


def _code(book: Any, key: int) -> str:
    listed = None if key in _LOCAL_DATES else book.format_map.get(key)
    return (listed and listed.format_str) or BUILT_IN.get(key, "")


def _sheet(source: Any, codes: list[str]) -> Sheet:
    sheet = Sheet(source.name, is_hidden=bool(source.visibility))
    for row in range(source.nrows):
        cells = zip(source.row_types(row), source.row_values(row), strict=True)
        for column, (kind, value) in enumerate(cells):
            match kind:
                case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
                    code = codes[source.cell_xf_index(row, column)]
                    value = shown(value, code, is_1904=bool(source.book.datemode))
                case xlrd.XL_CELL_BOOLEAN:
                    value = "TRUE" if value else "FALSE"
                case xlrd.XL_CELL_ERROR:
                    value = xlrd.error_text_from_code[value]
            sheet.put(row + 1, column, value)
    sheet.merges = [Merge(top + 1, end, left) for top, end, left, _ in source.merged_cells]
    notes = source.cell_note_map.items()
    sheet.comments = {(row + 1, column): note.text for (row, column), note in notes}
    return sheet
