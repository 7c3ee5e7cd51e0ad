import io
import struct
from datetime import date

import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.comments import Comment

from indexer.parsers import read_file
from indexer.parsers.extracted import Unreadable
from tests.indexer.parsers.sample_files import unzipped, zipped
from tests.indexer.parsers.sheets.workbooks import book, ods, read, saved

HEADER = ["code", "share", "price", "due", "paid"]
VALUES = [7, 0.125, 1250, date(2024, 3, 4), True]
CODES = ["0000", "0.0%", '"€"#,##0.00', "d mmm yyyy", "General"]
SHOWN = (
    "# Sheet: Stock\n\n| code | share | price | due | paid |\n|-|-|-|-|-|\n"
    "| 0007 | 12.5% | €1,250.00 | 4 Mar 2024 | TRUE | (row 2)\n"
)


def edited(workbook, old, new):
    parts = unzipped(saved(workbook))
    sheet = parts["xl/worksheets/sheet1.xml"].decode()
    assert old in sheet
    return zipped(parts | {"xl/worksheets/sheet1.xml": sheet.replace(old, new)})


def ods_row(*cells, repeats=1):
    inner = "".join(f"<table:table-cell><text:p>{c}</text:p></table:table-cell>" for c in cells)
    rest = '<table:table-cell table:number-columns-repeated="16000"/>'
    return (
        f'<table:table-row table:number-rows-repeated="{repeats}">{inner}{rest}</table:table-row>'
    )


def test_xlsx_values_are_as_shown():
    workbook = book(HEADER, VALUES)
    for cell, code in zip(workbook.active[2], CODES, strict=True):
        cell.number_format = code
    assert read_file(saved(workbook), "stock.bin") == (SHOWN, [])


def test_xls_values_are_as_shown():
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Stock")
    for column, (name, value, code) in enumerate(zip(HEADER, VALUES, CODES, strict=True)):
        sheet.write(0, column, name)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=code))
    workbook.save(stream := io.BytesIO())
    assert read(stream.getvalue()) == (SHOWN, [])


def test_ods_values_are_as_shown_and_its_empty_range_is_skipped():
    values = ods_row("0007", "12.5%", "€1,250.00", "4<text:s/>Mar 2024", "TRUE")
    assert read(ods(ods_row(*HEADER) + values + ods_row(repeats=10**6)), ".ods") == (SHOWN, [])


def test_a_value_repeated_past_the_limit_is_refused():
    with pytest.raises(Unreadable, match="10,000,000 cells"):
        read(ods(ods_row("a", repeats=10**9)), ".ods")


def test_a_date_that_follows_the_readers_locale_is_unambiguous():
    workbook = book(["due"], [date(2024, 3, 4)])
    workbook.active["A2"].number_format = "mm-dd-yy"  # the built-in short date
    assert "| 2024-03-04 |" in read(saved(workbook)).text


def test_every_sheet_is_read_and_a_hidden_one_is_marked():
    workbook = book(["oil"])
    workbook.create_sheet("Empty")
    rates = workbook.create_sheet("Rates")
    rates["A1"], rates.sheet_state = "wick", "hidden"
    assert read(saved(workbook)).text == (
        "# Sheet: Stock\n\n| oil |\n|-|\n\n"
        "# Sheet: Rates\n\nThis sheet is hidden.\n\n| wick |\n|-|\n"
    )


def test_merged_cells_belong_to_all_their_rows_and_columns():
    workbook = book(["port", "boats"], ["", "in", "out"], ["Tarn", 1, 2], ["", 3, 4])
    for cells in ("A1:A2", "B1:C1", "A3:A4"):
        workbook.active.merge_cells(cells)
    assert read(saved(workbook)).text.endswith(
        "| port | boats in | boats out |\n|-|-|-|\n| Tarn | 1 | 2 | (row 3)\n| Tarn | 3 | 4 |\n"
    )


@pytest.mark.parametrize("top", [0, 1])
def test_a_number_merged_across_columns_stands_once_in_any_format(top):
    rows = [["gas", 1, 2], ["oil", 3, 4]]
    rows.insert(top, ["water", 70])
    workbook = book(*rows)
    workbook.active.merge_cells(f"B{top + 1}:C{top + 1}")
    html = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    html = f"<table>{html}</table>".replace("<td>70", "<td colspan=2>70")
    assert "| water | 70 |  |" in read(saved(workbook)).text
    assert "| water | 70 |  |" in read(html.encode(), ".html").text


@pytest.mark.parametrize(
    ("records", "kind"),
    [
        ([(0x809, struct.pack("<HH12x", 0x600, 0x20)), (0x0A, b"")], "charts"),
        (
            [
                (0x5D, struct.pack("<4H18x", 0x15, 18, 6, 1)),
                (0xEC, struct.pack("<HHI", 0, 0xF00D, 0)),
                (0x1B6, bytes(18)),
            ],
            "text boxes",
        ),
    ],
)
def test_xls_charts_and_text_boxes_are_reported(records, kind):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Stock")
    sheet.write(0, 0, "oil")
    cells = sheet.get_biff_data()
    added = b"".join(struct.pack("<HH", code, len(data)) + data for code, data in records)
    sheet.get_biff_data = lambda: cells[:-4] + added + cells[-4:]  # before the sheet's end
    workbook.save(stream := io.BytesIO())
    assert read(stream.getvalue()).warnings == [f"It has {kind}, which were left out."]


def test_a_huge_empty_range_adds_nothing():
    workbook = book(["part", "stock"], ["oil", 4])
    workbook.active["XFD1048576"] = "end"
    merge = '<mergeCells><mergeCell ref="C3:XFC1048575"/></mergeCells>'
    text = read(edited(workbook, "</sheetData>", f"</sheetData>{merge}")).text
    assert text.endswith("| part | stock |\n|-|-|\n| oil | 4 | (row 2)\n\nend\n")


@pytest.mark.parametrize(
    ("stored", "cell", "is_missing"), [("", "=B1*2", True), ("0", "=B1*2", True), ("8", "8", False)]
)
def test_a_formula_gives_its_stored_value_or_a_warning(stored, cell, is_missing):
    workbook = book(["oil", 4], ["twice", "=B1*2"])
    text, warnings = read(edited(workbook, "</f><v></v>", f"</f><v>{stored}</v>"))
    assert f"| twice | {cell} |" in text
    assert any("no stored value" in warning for warning in warnings) == is_missing


def test_comments_and_powers_are_kept_and_charts_are_reported():
    power = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))
    workbook = book(["part", "stock"], ["oil", power])
    workbook.active["A2"].comment = Comment("Order in May", "")
    workbook.active.add_chart(BarChart())
    text, warnings = read(saved(workbook))
    assert "| oil [Comment: Order in May] | 10⁶ |" in text
    assert warnings == ["Sheet 'Stock' has charts, which were left out."]


def test_a_truncated_workbook_is_refused():
    with pytest.raises(Unreadable, match="truncated"):
        read(saved(book(["oil"]))[:-100], ".xlsx")


def test_text_boxes_and_threads_of_comments_are_read():
    workbook = book(["part", "stock"], ["oil", 4])
    links = "".join(
        f'<Relationship Id="{kind}" Type="relationships/{kind}" Target="/{kind}.xml"/>'
        for kind in ("threadedComment", "comments", "drawing")
    )
    reply = '<threadedComment ref="B2"><text>{}</text></threadedComment>'
    parts = {
        "xl/worksheets/_rels/sheet1.xml.rels": f"<Relationships>{links}</Relationships>",
        "comments.xml": '<a><comment ref="B2"><text><t>A stand-in</t></text></comment></a>',
        "threadedComment.xml": f"<a>{reply.format('Enough?')}{reply.format('Yes')}</a>",
        "drawing.xml": "<a><p><r><t>Counted </t></r><r><t>in May</t></r></p></a>",
    }
    text = read(zipped(unzipped(saved(workbook)) | parts)).text
    assert text.endswith("| oil | 4 [Comment: Enough? / Yes] | (row 2)\n\nCounted in May\n")
