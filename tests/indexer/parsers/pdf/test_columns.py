import random
from itertools import chain, zip_longest

import pytest
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph

from tests.indexer.parsers.pdf.samples import (
    at,
    column,
    edited,
    flowable,
    lines,
    pdf,
    read,
    text_of,
)

STORIES = [
    "The ferry left the north quay at dawn, with forty sheep and a piano on board, and it "
    "reached the island before the wind had turned against it.",
    "The chapel was roofed again in the spring, after a gale had taken the slates, and the bell "
    "was hung in a frame of oak that the parish had paid for.",
    "The school closed for the harvest, as it did every year, and the children carried water to "
    "the fields until the last cart had gone in.",
]
DRAWN = {
    "by column": lambda columns: list(chain(*columns)),
    "last first": lambda columns: list(chain(*columns[::-1])),
    "by row": lambda columns: list(filter(None, chain(*zip_longest(*columns)))),
}


def words(page):
    return " ".join(text_of(page).split())


@pytest.mark.parametrize("order", DRAWN)
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("offset", [0, 6])
def test_columns_read_in_order_however_they_were_drawn(order, count, offset):
    columns = [column(STORIES[n], 40 + 180 * n, 100 + offset * n, 34) for n in range(count)]
    assert words(DRAWN[order](columns)) == " ".join(STORIES[:count])


def test_columns_drawn_in_no_order_read_in_order():
    page = column(" ".join(STORIES), 50) + column(" ".join(STORIES[::-1]), 320)
    random.Random(0).shuffle(page)
    assert words(page) == " ".join(STORIES + STORIES[::-1])


def test_what_spans_the_columns_stays_above_and_below_them():
    page = DRAWN["by row"]([column(STORIES[0], 50), column(STORIES[1], 320)])
    page += [at(200, 70, "News from the islands", 16), at(50, 180, "Schools")]
    page += column(STORIES[2], 50, 194, 100)
    first, second, third = STORIES
    assert words(page) == f"News from the islands {first} {second} Schools {third}"


def test_a_sentence_goes_on_in_the_next_column():
    left, right = STORIES[0].removesuffix("against it."), "against it. " + STORIES[1]
    assert "turned\nagainst it." in text_of(column(left, 50) + column(right, 320))


def test_wide_spaces_in_justified_lines_make_no_table():
    style = ParagraphStyle("justified", alignment=4)
    for width in range(90, 150, 10):
        page = [flowable(Paragraph(" ".join(STORIES), style), width=width)]
        assert words(page) == " ".join(STORIES)


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("is_shown_upright", [True, False])
def test_a_turned_page_reads_like_an_upright_one(degrees, is_shown_upright):
    def turn(canvas):
        canvas.translate(500, 500)
        canvas.rotate(degrees)
        canvas.translate(-300, -600)

    data = pdf([turn, *column(STORIES[0], 50), *column(STORIES[1], 320)], size=(1000, 1000))
    data = edited(data, lambda writer: writer.pages[0].rotate(degrees * is_shown_upright))
    assert " ".join(read(data).text.split()) == " ".join(STORIES[:2])


def test_a_slanted_stamp_stays_out_of_the_sentences():
    page = [*column(STORIES[0], 50), lambda canvas: canvas.rotate(45), at(550, 400, "DRAFT", 40)]
    assert words(page) == f"{STORIES[0]} DRAFT"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (
            "The dam at Elm was raised in\n1922 by the county.",
            "The weir was cut in\n1951 by the army.",
        ),
        ("The pier was built by\nHalden and Sons.", "The school was opened by\nLady Merrow."),
    ],
)
def test_short_columns_under_a_title_are_not_a_table(left, right):
    page = [at(50, 85, "Works", 14), *DRAWN["by row"]([lines(left), lines(right, 320)])]
    assert words(page).split() == f"Works {left} {right}".split()


def test_a_large_heading_does_not_bridge_a_narrow_gutter():
    style = ParagraphStyle("body", fontSize=12, leading=14, alignment=4)
    page = [flowable(Paragraph(" ".join(STORIES[:2]), style), 50, 100, 230)]
    page += [at(292, 112, "2 Method", 18), flowable(Paragraph(STORIES[2], style), 292, 128, 230)]
    assert words(page) == " ".join([*STORIES[:2], "2 Method", STORIES[2]])
