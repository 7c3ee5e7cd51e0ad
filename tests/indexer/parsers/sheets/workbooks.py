"""Small workbooks, written by other programs' libraries where there is one."""

import io

import openpyxl

from indexer.parsers.file import File
from indexer.parsers.formats import parse
from tests.indexer.parsers.sample_files import zipped

ODF = "urn:oasis:names:tc:opendocument:xmlns"


def read(data, suffix=""):
    return parse(File(data, suffix))


def book(*rows):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Stock"
    for row in rows:
        workbook.active.append([cell if cell != "" else None for cell in row])
    return workbook


def saved(workbook):
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def ods(rows):
    spaces = " ".join(f'xmlns:{name}="{ODF}:{name}:1.0"' for name in ("office", "table", "text"))
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Stock">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "content.xml": content})
