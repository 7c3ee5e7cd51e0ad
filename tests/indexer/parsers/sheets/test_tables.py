import csv
import io

import pytest

from tests.indexer.parsers.sheets.workbooks import book, read, saved

PARTS = [["part", "note", "price"], ["hinge", "brass, small", "4,50"], ["cleat", "", "12,00"]]
TABLE = (
    "| part | note | price |\n|-|-|-|\n| hinge | brass, small | 4,50 | (row 2)\n"
    "| cleat |  | 12,00 |\n"
)


def delimited(rows, **dialect):
    csv.writer(stream := io.StringIO(), **dialect).writerows(rows)
    return stream.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", [".csv", ".xls", ""])
def test_a_table_reads_the_same_however_it_was_saved(separator, quoting, encoding, suffix):
    data = delimited(PARTS, delimiter=separator, quoting=quoting).encode(encoding)
    assert read(data, suffix) == (TABLE, [])


def test_a_declared_separator_is_used_and_is_not_a_row():
    assert read(f"sep=:\n{delimited(PARTS, delimiter=':')}".encode(), ".csv") == (TABLE, [])


LAYOUTS = {
    "titles": (
        "Harbour stores\nPrinted:,May\n\npart,stock,shelf\noil,4,A\nwick,9,B\n\nCounted by hand",
        "Harbour stores\nPrinted: May\n\n| part | stock | shelf |\n|-|-|-|\n"
        "| oil | 4 | A | (row 5)\n| wick | 9 | B |\n\nCounted by hand\n",
    ),
    "empty rows and columns": (
        ",part,,stock\n,oil,,4\n,,,\n,wick,,n/a\n,rope,,2",
        "| part | stock |\n|-|-|\n| oil | 4 | (row 2)\n| wick | n/a | (row 4)\n| rope | 2 |\n",
    ),
    "an empty row among words": (
        "name,role\nAna,pilot\n\nBo,cook\nCy,mate",
        "| name | role |\n|-|-|\n| Ana | pilot | (row 2)\n| Bo | cook | (row 4)\n| Cy | mate |\n",
    ),
    "two tables": (
        "part,stock\noil,4\n\nFees\nport,2023,2024\nTarn,5,6",
        "| part | stock |\n|-|-|\n| oil | 4 | (row 2)\n\nFees\n\n"
        "| port | 2023 | 2024 |\n|-|-|-|\n| Tarn | 5 | 6 | (row 6)\n",
    ),
    "ragged rows": (
        "part,stock\noil\nwick,9,spare\nrope,2",
        "| part | stock |  |\n|-|-|-|\n| oil |  |  | (row 2)\n"
        "| wick | 9 | spare |\n| rope | 2 |  |\n",
    ),
    "a header of two rows": (
        "port,2023,,2024,\n,in,out,in,out\nTarn,1,2,3,4",
        "| port | 2023 in | 2023 out | 2024 in | 2024 out |\n|-|-|-|-|-|\n"
        "| Tarn | 1 | 2 | 3 | 4 | (row 3)\n",
    ),
    "an empty corner": (",stock\noil,4", "|  | stock |\n|-|-|\n| oil | 4 | (row 2)\n"),
    "a column with no name": (
        "name,,role\nAna,Lind,pilot\nBo,Berg,cook",
        "| name |  | role |\n|-|-|-|\n| Ana | Lind | pilot | (row 2)\n| Bo | Berg | cook |\n",
    ),
    "a first row with a missing value": (
        "name,,team\nAna,Lind,\nBo,Berg,7",
        "| name |  | team |\n|-|-|-|\n| Ana | Lind |  | (row 2)\n| Bo | Berg | 7 |\n",
    ),
    "a first row with a repeated value": (
        "name,,paid,sent\nAna,Lind,yes,yes\nBo,Berg,no,no",
        "| name |  | paid | sent |\n|-|-|-|-|\n| Ana | Lind | yes | yes | (row 2)\n"
        "| Bo | Berg | no | no |\n",
    ),
    "years under no label": (
        "port,,,note\n,2020,2025,\nTarn,1,2,x",
        "| port |  |  | note |\n|-|-|-|-|\n|  | 2020 | 2025 |  | (row 2)\n| Tarn | 1 | 2 | x |\n",
    ),
    "a name above the others": (
        ",,score\nclass,name,\nA,Ana,1\nA,Bo,2",
        "|  |  | score |\n|-|-|-|\n| class | name |  | (row 2)\n| A | Ana | 1 |\n| A | Bo | 2 |\n",
    ),
    "one column": ("part\noil\n\nwick", "| part |\n|-|\n| oil | (row 2)\n| wick | (row 4)\n"),
    "marks in cells": (
        'part,note\n007,"a|b\n""c"""\n8,d',
        '| part | note |\n|-|-|\n| 007 | a\\|b "c" | (row 2)\n| 8 | d |\n',
    ),
}


@pytest.mark.parametrize(("source", "text"), LAYOUTS.values(), ids=LAYOUTS)
def test_csv_and_xlsx_give_the_same_layout(source, text):
    assert read(source.encode(), ".csv") == (text, [])
    workbook = book(*csv.reader(io.StringIO(source)))
    assert read(saved(workbook)) == (f"# Sheet: Stock\n\n{text}", [])


@pytest.mark.parametrize("cells", [["12,50", "3,20"], ["Well, then, go", "Why", "Who, me?"]])
def test_a_single_column_is_not_split_at_its_commas(cells):
    assert f"| {cells[0]} |" in read("\n".join(["said", *cells]).encode(), ".csv").text


@pytest.mark.parametrize("cell", ['27" screen, black', 'a 27", black', 'black, 27"'])
def test_a_quote_may_be_escaped_with_a_backslash(cell):
    escaped = cell.replace('"', '\\"')
    source = f'id,name,price\n1,"{escaped}",199\n2,"C:\\new",5\n'
    text, warnings = read(source.encode(), ".csv")
    assert text.endswith(f"| 1 | {cell} | 199 | (row 2)\n| 2 | C:\\new | 5 |\n")
    assert not warnings


def test_a_backslash_may_end_a_quoted_cell():
    assert "| C:\\ | 4 |" in read(b'path,size\n"C:\\",4\n"D:\\",5\n', ".csv").text


@pytest.mark.parametrize("first", ['"Big" pipe', '"Big pipe'])
def test_quotes_are_text_in_a_tsv_without_quoting(first):
    text = read(f'id\tname\tprice\n1\t{first}\t9\n2\tbolt 2"\t7\n'.encode(), ".tsv").text
    assert text.endswith(f'| 1 | {first} | 9 | (row 2)\n| 2 | bolt 2" | 7 |\n')


def test_a_quote_that_is_never_closed_takes_no_other_cells():
    assert '| "oil | 4 |' in read(b'part,stock\n"oil,4\nwick,9\n', ".csv").text


def test_a_quote_that_is_never_closed_takes_no_other_rows():
    text, warnings = read(b'part,stock\noil,"4\nwick,9\n', ".csv")
    assert text.endswith("| oil | 4 | (row 2)\n| wick | 9 |\n")
    assert "quotation marks" in warnings[0]


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        (delimited(PARTS, lineterminator="\n"), ".txt"),
        ("Well, yes, Ana\nNo, not, today\nOh, all, right\n", ""),
        ("10:42\tana\thello\n10:43\tbo\thi\n10:44\tana\tbye\n", ""),
        ("| a | b |\n|-|-|\n| 1 | 2 |\n", ""),
    ],
)
def test_other_text_is_left_alone(text, suffix):
    assert read(text.encode(), suffix) == (text, [])
