import pytest
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph

from tests.indexer.parsers.pdf.samples import (
    at,
    code_of,
    flowable,
    glyphs,
    lines,
    meaning,
    pdf,
    read,
    rule,
    text_of,
)


@pytest.mark.parametrize(
    ("pages", "text"),
    [
        (["a b\nc d\n\ne f\n• g h"], "a b\nc d\n\ne f\n- g h"),
        (["the first light-\nhouse on\nthe reef"], "the first lighthouse on\nthe reef"),
        (["a well-\nknown reef", "Well-known"], "a well-known reef\n\fWell-known"),
        (["the Anglo-\nSaxon years 1914-\n1918"], "the Anglo-Saxon years 1914-1918"),
        (["both pre-\nand post-war"], "both pre-\nand post-war"),
        (["the first light-", "house on the reef"], "the first lighthouse\n\fon the reef"),
    ],
)
def test_paragraphs_items_and_split_words(pages, text):
    assert text_of(*pages) == text


def test_chinese_lines_are_joined_unless_they_end_early():
    text = "这座桥建于一九零四年，设计单位是山\n水公司，全长八十米\n电话\n地址"
    assert text_of(lines(text, font="STSong-Light")) == text.replace("山\n水", "山水")


def test_text_written_downwards_reads_from_the_right():
    columns = ["这座桥建于一九零四年设计者是山", "水公司"]
    letters = "".join(columns)
    page = [
        at(300 - 15 * x, 100 + 10 * y, code_of(letter, letters), font="Courier")
        for x, column in enumerate(columns)
        for y, letter in enumerate(column)
    ]
    assert read(meaning(pdf(page), letters)).text == letters + "\n\f"


@pytest.mark.parametrize(
    ("seen", "text"),
    [
        (["م", "لا", "س", " ", *"1932", " ", "ي", "ف"], "في 1932 سلام"),
        (["م", "\ufefc", "س", " ", "ي", "ف"], "في سلام"),
        (["ة", "نا", "لم", "ا"], "المناة"),
        ([*"%12 ", *"ةبسن"], "نسبة 12%"),
        ([*".םילקש 4,500 ריחמ"], "מחיר 4,500 שקלים."),
        ([*"הנבנ Tarn Bridge רשג"], "גשר Tarn Bridge נבנה"),
        ([*"הנבנ (ןשי) רשג"], "גשר (ישן) נבנה"),
        ([*"הנבנ )ןשי( רשג"], "גשר (ישן) נבנה"),
        ([*"it says םלוע םולש in there"], "it says שלום עולם in there"),
        (["ﬁ", *"rst 𝑥 😀"], "first 𝑥 😀"),
    ],
)
def test_letters_come_in_the_order_of_reading(seen, text):
    assert read(glyphs(seen)).text == text + "\n\f"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("10<super>6</super> litres", "10⁶ litres"),
        ("10<super>-3</super>, 5 m<super>2</super>", "10⁻³, 5 m²"),
        ("2<super>n+1</super> and 2<super>n</super>", "2^(n+1) and 2^n"),
        ("the 21<super>st</super> of CO<sub>2</sub>", "the 21st of CO₂"),
        ("it sank.<super>12</super> Then", "it sank.[12] Then"),
        ("3<super>1</super>/<sub>2</sub> feet", "3 1/2 feet"),
        ("40<super>2</super> men<br/><super>2</super>In May", "40[2] men\n[2] In May"),
    ],
)
def test_raised_and_lowered_text_changes_no_value(markup, text):
    assert text_of([flowable(Paragraph(markup, ParagraphStyle("body", leading=14)))]) == text


def test_words_drawn_twice_for_a_shadow_are_read_once():
    assert (
        text_of([at(50, 100, "Tide tables", 20), at(51.5, 101.5, "Tide tables", 20)])
        == "Tide tables"
    )


def test_a_chinese_name_is_not_split_between_pages():
    texts = "这座桥建于一九零四年，设计单位是山", "水公司，全长八十米。"
    pages = [lines(text, font="STSong-Light") for text in texts]
    assert text_of(*pages) == f"{texts[0]}水公司，\n\f全长八十米。"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("was <strike>$90</strike> $70", "was ~~$90~~ $70"),
        ("due <strike>in May</strike>, or June", "due ~~in May~~, or June"),
        ("was <u>$90</u> $70", "was $90 $70"),
    ],
)
def test_struck_words_are_marked(markup, text):
    assert text_of([flowable(Paragraph(markup, ParagraphStyle("body")))]) == text


def test_a_rule_that_only_passes_through_words_strikes_none():
    assert text_of([at(200, 100, "High water"), rule(50, 97, 500, 97)]) == "High water"


@pytest.mark.parametrize(("over", "width", "text"), [("3", 4, "3/4"), ("a+b", 12, "(a+b)/4")])
def test_a_stacked_fraction_is_written_with_a_slash(over, width, text):
    page = [at(50, 100, "Add 1"), at(78, 95, over, 7), at(76 + width / 2, 104, "4", 7)]
    page += [rule(78, 97, 78 + width, 97), at(82 + width, 100, "cups")]
    assert text_of(page) == f"Add 1 {text} cups"


def test_the_rule_over_a_sum_makes_no_fraction():
    page = [*lines("Tar\nAll"), *lines("120\n300", 72), rule(72, 102, 89, 102)]
    assert "/" not in text_of(page)


def test_a_small_mark_set_apart_from_its_note_is_still_a_mark():
    assert text_of([at(50, 96, "37", 6), at(63, 100, "In May")]) == "[37] In May"
