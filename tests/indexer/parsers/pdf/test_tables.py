import pytest
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, Table

from indexer.parsers import markdown
from tests.indexer.parsers.pdf.samples import at, flowable, lines, text_of

HEADER = ["Date", "Item", "In", "Out"]
ROWS = [
    ["2 June", "Tar", "", "18.00"],
    ["4 June", "Crab sale", "210.50", ""],
    ["9 June", "", "7.25", ""],
    ["11 June", "Paint", "", "1,040.00"],
]
STYLES = {
    "grid": [("GRID", (0, 0), (-1, -1), 0.5, "black")],
    "inner lines": [("INNERGRID", (0, 0), (-1, -1), 0.5, "black")],
    "row lines": [("LINEBELOW", (0, 0), (-1, -1), 0.5, "black")],
    "column lines": [
        ("BOX", (0, 0), (-1, -1), 0.5, "black"),
        ("LINEBELOW", (0, 0), (-1, 0), 0.5, "black"),
        ("LINEAFTER", (0, 0), (-1, -1), 0.5, "black"),
    ],
    "stripes": [("ROWBACKGROUNDS", (0, 0), (-1, -1), ["white", "lightgrey"])],
    "numbers to the right": [("ALIGN", (2, 1), (-1, -1), "RIGHT")],
    "bare": [],
}


def drawn(rows, style, widths=(70, 130, 80, 80), y=100):
    return flowable(Table(rows, widths, style=style), y=y)


def written(*rows):
    return "\n".join(markdown.table(rows))


def wrapped(row):
    return [Paragraph(cell, ParagraphStyle("cell")) for cell in row]


@pytest.mark.parametrize("style", STYLES)
def test_empty_cells_keep_their_columns(style):
    page = [at(50, 85, "Cash book"), drawn([HEADER, *ROWS], STYLES[style]), at(50, 220, "Checked.")]
    assert text_of(page) == f"Cash book\n\n{written(HEADER, *ROWS)}\n\nChecked."


@pytest.mark.parametrize("style", ["grid", "row lines", "bare"])
@pytest.mark.parametrize("alignment", ["TOP", "MIDDLE", "BOTTOM"])
def test_a_wrapped_cell_stays_one_cell(style, alignment):
    rows = [HEADER, ROWS[0], ["3 June", "Rope and chain for the North Pier", "", "64.00"], ROWS[1]]
    styles = [*STYLES[style], ("VALIGN", (0, 0), (-1, -1), alignment)]
    assert text_of([drawn(list(map(wrapped, rows)), styles)]) == written(*rows)


@pytest.mark.parametrize("style", ["grid", "row lines", "bare"])
def test_a_table_of_sentences_is_not_taken_for_columns(style):
    rows = [
        ["Fault", "Remedy"],
        [
            "The pump runs, but no water comes out of the pipe.",
            "Prime it, and then look for a leak in the hose.",
        ],
        [
            "The lamp is dim, even when the wick has been trimmed.",
            "Clean the glass, and fill it with fresh oil from the drum.",
        ],
    ]
    table = drawn(list(map(wrapped, rows)), STYLES[style], (170, 170))
    assert text_of([table]) == written(*rows)


def test_a_list_under_a_table_is_not_part_of_it():
    page = [drawn([HEADER, *ROWS], STYLES["bare"]), at(56, 200, "Duties")]
    for number, duty in enumerate(["Sweep.", "Lock up.", "Go home."], 1):
        page += [at(56, 202 + 14 * number, f"{number}."), at(84, 202 + 14 * number, duty)]
    table, rest = text_of(page).split("\n\n", 1)
    assert (table, rest.split("\n")[-1]) == (written(HEADER, *ROWS), "3. Go home.")


def test_a_table_drawn_column_by_column_keeps_its_rows():
    columns = zip(HEADER, *ROWS, strict=True)
    page = [step for n, each in enumerate(columns) for step in lines("\n".join(each), 50 + 90 * n)]
    assert text_of(page) == written(HEADER, *ROWS)


@pytest.mark.parametrize("style", ["grid", "bare"])
@pytest.mark.parametrize("rest", [ROWS[1:], ROWS[1:3], ROWS[3:], [HEADER, *ROWS[1:]]])
def test_a_table_keeps_its_header_and_columns_on_the_next_page(style, rest):
    pages = [drawn([HEADER, ROWS[0]], STYLES[style], y=760)], [drawn(rest, STYLES[style], y=40)]
    overleaf = written(HEADER, *(row for row in rest if row != HEADER))
    assert text_of(*pages) == f"{written(HEADER, ROWS[0])}\n\f{overleaf}"


@pytest.mark.parametrize("style", ["grid", "bare"])
@pytest.mark.parametrize(
    ("other", "y"),
    [
        ([["Day", "Boat", "Crew", "Catch"], ["5 June", "Tern", "3", "80"]], 700),
        ([["Cost", "Port", "2025", "2026"], ["Rent", "Tarn", "900", "950"]], 700),
        ([["Cost", "Port", "Q1", "Q2"], ["Rent", "Tarn", "900", "950"]], 700),
        ([["Owner", "Ann Lee"], ["Skipper", "Bo Ek"]], 700),
        (ROWS[:2], 100),
    ],
)
def test_another_table_on_the_next_page_gets_no_header_from_the_last(style, other, y):
    following = [drawn(other, STYLES[style], (70, 130, 80, 80)[: len(other[0])])]
    text = text_of([drawn([HEADER, *ROWS], STYLES[style], y=y)], following)
    assert text.split("\f")[1] == text_of(following)


@pytest.mark.parametrize("gap", [3, 20])
def test_a_currency_sign_in_its_own_cell_goes_with_its_amount(gap):
    page = [at(320, 100, "2025"), at(455, 100, "2024"), *lines("Sales\nCosts\nNet", y=112)]
    page += lines("12,400\n(7,100)\n5,300", 400, 112, align="right")
    page += lines("11,050\n(6,900)\n4,150", 535, 112, align="right")
    page += lines("$\n\n$", 266, 112) + lines("$\n\n$", 400 + gap, 112)
    assert text_of(page) == written(
        ["", "2025", "2024"],
        ["Sales", "$12,400", "$11,050"],
        ["Costs", "(7,100)", "(6,900)"],
        ["Net", "$5,300", "$4,150"],
    )


def test_a_sign_after_its_amount_stays_there():
    rows = [["Item", "Price", "Unit", "Count"], ["Tar", "18", "€", "2"], ["Rope", "7", "€", "5"]]
    assert text_of([drawn(rows, [])]) == written(*rows)


def test_addresses_do_not_join_the_table_under_them():
    addresses = [["Bill to", "Ship to"], ["Ann Lee", "Bo Ek"], ["Fen Road", "Dock Lane"]]
    page = [drawn(addresses, [], (200, 160)), drawn([HEADER, *ROWS], [], y=174)]
    assert text_of(page) == f"{written(*addresses)}\n\n{written(HEADER, *ROWS)}"


def test_merged_cells_shift_nothing():
    rows = [["Port", "Catch", ""], ["", "2023", "2024"], ["Tarn", "5", "6"], ["", "7", "8"]]
    spans = [("SPAN", (0, 0), (0, 1)), ("SPAN", (1, 0), (2, 0)), ("SPAN", (0, 2), (0, 3))]
    assert text_of([drawn(rows, STYLES["grid"] + spans, (60, 60, 60))]) == written(
        ["Port", "Catch 2023", "Catch 2024"], ["Tarn", "5", "6"], ["Tarn", "7", "8"]
    )


@pytest.mark.parametrize(
    "marks", [("1.", "2.", "3."), ("(a)", "(b)", "(c)"), ("Boat:", "Pier:", "Crew:")]
)
def test_a_list_is_not_a_table(marks):
    items = ["Grey Tern", "North", "Three"]
    page = lines("\n".join(marks)) + lines("\n".join(items), 110)
    assert text_of(page).split("\n") == [" ".join(pair) for pair in zip(marks, items, strict=True)]


def test_labels_with_no_lines_between_them_keep_their_rows():
    style = [
        ("BOX", (0, 0), (-1, -1), 0.5, "black"),
        ("GRID", (1, 0), (-1, -1), 0.5, "black"),
    ]
    assert text_of([drawn([HEADER, *ROWS], style)]) == written(HEADER, *ROWS)
