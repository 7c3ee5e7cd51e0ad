import pytest

from tests.indexer.parsers.pdf.samples import at, lines, text_of

BODIES = [
    "The survey took all summer, and\nthe number of seals came to",
    "212, most of them on the reef.\nNone was ill.",
    "The boat was sold.\nThe crew went home.",
]


def with_margins(header=None, footer=None):
    return [
        [
            *([at(50, 40, header(n))] if header else []),
            *lines(body),
            *([at(280, 810, footer(n))] if footer else []),
        ]
        for n, body in enumerate(BODIES)
    ]


@pytest.mark.parametrize(
    "label",
    [
        lambda n: str(n + 31),
        lambda n: f"Page {n + 1} of 3",
        lambda n: f"- {n + 1} -",
        ["iii", "iv", "v"].__getitem__,
    ],
)
@pytest.mark.parametrize("place", ["header", "footer"])
def test_page_numbers_are_left_out(label, place):
    assert text_of(*with_margins(**{place: label})) == "\n\f".join(BODIES)


def test_running_lines_are_kept_once_where_they_part_no_sentence():
    pages = with_margins(lambda n: "Seal Trust, 2019", lambda n: f"Draft | {n + 1}")
    assert text_of(*pages) == "Seal Trust, 2019\n\nDraft | 1\n\n" + "\n\f".join(BODIES)


def test_a_changing_title_beside_the_page_number_parts_no_sentence():
    pages = with_margins(["Seals", "Reefs", "Boats"].__getitem__)
    text = text_of(*([*page, at(530, 40, str(n + 7))] for n, page in enumerate(pages)))
    assert "came to\n\f212, most" in text
    assert "Reefs" in text


def test_lines_that_differ_in_a_value_stay():
    pages = with_margins(lambda n: f"Invoice {n + 101}", lambda n: f"Total {n * 40 + 5}")
    for n, page in enumerate(text_of(*pages).split("\f")):
        assert f"Invoice {n + 101}" in page
        assert f"Total {n * 40 + 5}" in page


def test_a_number_that_ends_the_text_of_a_page_stays():
    assert text_of(lines("The count was\n1", y=790), "and no more.").startswith("The count was\n1")


def test_the_title_of_several_slides_stays_on_each():
    pages = [[at(50, 50, "Results", 24), *lines(body)] for body in BODIES]
    assert text_of(*pages).count("Results") == 3


def test_a_footnote_parts_no_sentence():
    text = text_of([*lines(BODIES[0]), at(50, 700, "1 From the air.", 7)], BODIES[1])
    assert text == f"1 From the air.\n\n{BODIES[0]}\n\f{BODIES[1]}"


def test_a_header_close_to_a_single_line_is_left_out():
    pages = [
        [at(50, 40, "Seal Trust"), *lines(body, y=58), at(280, 810, str(n))]
        for n, body in enumerate([BODIES[0], "212 in all."], 1)
    ]
    assert text_of(*pages) == f"Seal Trust\n\n{BODIES[0]}\n\f212 in all."


def test_the_headers_of_facing_pages_part_no_sentence():
    bodies = ["Seals came to", "46, and terns came to", "12, and gulls came to", "9 in all."]
    pages = [[at(50, 40, ["Trust", "Report"][n % 2]), *lines(b)] for n, b in enumerate(bodies)]
    assert text_of(*pages) == "Trust\n\n" + "\n\f".join(bodies) + "\n\nReport"


def test_a_value_beside_the_page_number_stays():
    pages = with_margins(footer=lambda n: str(n + 1))
    text = text_of(*([*page, at(50, 810, f"Total {n * 40 + 5}")] for n, page in enumerate(pages)))
    assert [line for line in text.split("\n") if "Total" in line] == [
        "Total 5",
        "Total 45",
        "Total 85",
    ]


@pytest.mark.parametrize("place", ["header", "footer"])
@pytest.mark.parametrize("is_numbered", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        ["Amount due £120", "Amount due £120", "Amount due £1,085"],
        ["Status: paid", "Status: paid", "Status: overdue"],
        ["Seat 14", "Seat 15", "Seat 16"],
        ["Order no. - 5001", "Order no. - 5002", "Order no. - 5003"],
    ],
)
def test_each_page_keeps_a_line_that_holds_another_value_elsewhere(place, is_numbered, values):
    y = 40 if place == "header" else 810
    pages = [
        [at(50, y, value), *lines(BODIES[2], y=300), *[at(530, y, str(n))] * is_numbered]
        for n, value in enumerate(values, 1)
    ]
    for value, page in zip(values, text_of(*pages).split("\n\f"), strict=True):
        assert page.split("\n\n") == [value, BODIES[2]][:: 1 if place == "header" else -1]


def test_a_rising_number_behind_its_label_stays():
    pages = with_margins(lambda n: "Order:")
    text = text_of(*([*page, at(120, 40, str(n + 501))] for n, page in enumerate(pages)))
    assert all(f"Order: {n + 501}" in page for n, page in enumerate(text.split("\f")))


def test_a_running_line_keeps_a_number_that_counts_no_pages():
    pages = with_margins(lambda n: "Licence")
    assert text_of(*([*page, at(530, 40, "204")] for page in pages)).startswith("Licence 204\n")
