import random
import re
from itertools import product

import pytest
from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption

from indexer.parsers import limits
from indexer.parsers.extracted import Unreadable
from tests.indexer.parsers.pdf.samples import at, edited, lines, pdf, picture, read, rule, text_of


def white_background(canvas):
    canvas.setFillGray(1)
    canvas.rect(0, 0, 600, 850, stroke=0, fill=1)


def with_damaged_pages(data, *numbers):
    def damage(writer):
        for number in numbers:
            writer.pages[number - 1].compress_content_streams()
            stream = writer.pages[number - 1]["/Contents"]
            stream._data = b"\xff" * len(stream._data)

    return edited(data, damage)


@pytest.mark.parametrize(
    ("pages", "text"),
    [
        (["one"], "one\n\f"),
        (["one", "two"], "one\n\ftwo"),
        (["", "two", [white_background], "four", ""], "\n\ftwo\n\f\n\ffour\n\f"),
    ],
)
def test_every_page_has_its_break(pages, text):
    assert read(pdf(*pages)) == (text, [])


def test_bookmarks_become_headings_where_their_line_is_found():
    bookmarks = [(1, "LOG", 0), (2, "Stores", 1), (2, "Absent", 1)]
    text = text_of("Log\nStores", "oil\n1.1 Stores\nStores ran low", bookmarks=bookmarks)
    assert text == "# Log\n\nStores\n\foil\n\n## 1.1 Stores\n\nStores ran low"


def test_damaged_pages_are_reported_as_ranges():
    data = with_damaged_pages(pdf("one", "two", "three", "four", "five"), 2, 3, 5)
    warning = "Could not read damaged pages 2-3, 5. Export the file again."
    assert read(data) == ("one\n\f\n\f\n\ffour\n\f", [warning])


def test_what_is_left_out_is_named():
    page = lines("\n".join(f"Line {n} of the keeper's log, written at night." for n in range(12)))
    page += [picture(Image.linear_gradient("L"), (50, 50, 200, 200))]
    page += [lambda canvas: canvas.textAnnotation("Check this")]
    data = edited(pdf(page), lambda writer: writer.add_attachment("tides.csv", b"1,2"))
    assert read(data).warnings == [
        "Left out pictures on page 1.",
        "Left out comments on page 1.",
        "Left out attached files: tides.csv.",
    ]


def test_a_file_with_only_an_owner_password_opens():
    assert text_of("one", password=StandardEncryption("", "owner", canCopy=0)) == "one"


def test_a_file_opens_with_bytes_before_its_header():
    assert read(b"Content-Type: application/pdf\n\n" + pdf("one")).text == "one\n\f"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf(""), "has no text"),
        (pdf("one", password="secret"), "encrypted"),
        (pdf("one")[:-300], "truncated"),
        (with_damaged_pages(pdf("one"), 1), "damaged"),
    ],
    ids=["blank", "locked", "cut", "damaged"],
)
def test_a_refusal_names_the_cause(data, cause):
    with pytest.raises(Unreadable, match=cause):
        read(data)


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PDF_PAGES", 2)
    assert text_of("a", "b") == "a\n\fb"
    with pytest.raises(Unreadable, match="more than 2 pages"):
        text_of("a", "b", "c")


@pytest.mark.parametrize("seed", range(40))
def test_any_layout_keeps_every_word(seed):
    chance = random.Random(seed)
    words, pages = [], [[], [], []]
    for page in pages:
        xs = sorted(chance.sample(range(40, 500, 60), chance.randint(1, 6)))
        ys = range(150, 600, chance.choice([12, 14, 25]))
        for x, y in product(xs, ys):
            if chance.random() < 0.6:
                words.append(
                    chance.choice(["{}", "w{}", "W{}:", "a, b {}"]).format(len(words) + 1000)
                )
                page.append(
                    at(x, y + chance.choice([0, 0, 0, 4]), words[-1], chance.choice([8, 10]))
                )
        page += [rule(30, y + 3, 560, y + 3) for y in ys if chance.random() < seed % 3 / 2]
        page += [rule(x - 3, 140, x - 3, chance.choice([300, 610])) for x in xs if seed % 2]
        chance.shuffle(page)
    found = set(re.findall(r"\d{4}", text_of(*pages)))
    assert found == {str(1000 + n) for n in range(len(words))}
