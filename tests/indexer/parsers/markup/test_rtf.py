import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.parsers.extracted import Unreadable
from tests.indexer.parsers.markup.reading import left_out, read, text_of

FONTS = (
    r"{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}{\f2\fcharset128 Gothic;}"
    r"{\f3\fcharset2{\*\panose 05}Symbol;}}"
)


def rtf(body, page=1252):
    return rf"{{\rtf1\ansi\ansicpg{page}\deff0{FONTS}{{\info{{\title x}}}}{body}}}".encode()


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (r"caf\'e9 \{a\\b\}\~c\emdash d", "café {a\\b} c—d"),
        (r"{\f1 \'c4\'e0} \'e9", "Да é"),
        ("\\f2 \\'93\r\n\\'fa\\'95\\\\", "日表"),
        (r"\u8364?5 \u8364\'80 {\uc2\u26085\'93\'fa}\uc0\u233 e", "€5 € 日ée"),
        (r"\u-10179?\u-8704?", "😀"),
        (r"Zoë 日本 \'e9", "Zoë 日本 é"),
        (r"5 {\f3 m}g", "5 μg"),
        (r'5{\field{\*\fldinst SYMBOL 177 \\f "Symbol"}{\fldrslt}}1', "5±1"),
        (r"3{\field{\*\fldinst EQ \\f(1,2)}{\fldrslt}}", "3 1/2"),
        (r"{\field{\*\fldinst EQ \\* jc2 \\o\\ad(\\s\\up 9(x),a)}}", "a"),
        (r"{\field{\*\fldinst{\*\formfield{\fftype1\ffres25\ffdefres1}}}} Paid", "☒ Paid"),
        (r"{\field{\*\fldinst{\*\formfield{\fftype2\ffres1{\*\ffl a}{\*\ffl b}}}}}", "b"),
        ("a\\\nb\\line c", "a\n\nb\nc"),
        (r"10{\super 6} H\sub 2\nosupersub O 10\up6 3\up0  m", "10⁶ H₂O 10³ m"),
        (r"a{\v x}{\deleted x}{\*\unknown x}{\field{\*\fldinst x}{\fldrslt b}}", "ab"),
        (r"{\mmath{\*\moMath{\mf{\mnum{\mr 1}}{\mden{\mr a+b}}}}{\mmathPict x}}", "1/(a+b)"),
        (r"40{\super\chftn}{\footnote\pard{\super\chftn} Net.} t", "40[1] t\n\n[1] Net."),
        (r"a\chftn{\*\footnote\ftnalt\chftn b}", "a[i]\n\n[i] b"),
        (r"{\header Trust\par}a{\shp{\*\shpinst{\shptxt c}}}b", "ab\n\nc\n\nTrust"),
        (r"{\stylesheet{\s2 heading 2;}}\s2 a\par\pard b", "## a\n\nb"),
        (r"{\listtext 2.2\tab}a\par{\pntext\f3\'b7\tab}b\par c", "2.2 a\n- b\n\nc"),
    ],
)
def test_rtf_gives_what_a_reader_sees(body, text):
    assert read(rtf(body)) == (text + "\n", [])


def test_the_documents_code_page_applies_where_a_font_has_none():
    assert text_of(rtf(r"\'b3", 1250)) == "ł"
    with pytest.raises(Unreadable, match="code page 77"):
        read(rtf(r"\'b3", 77))


def test_numbers_are_counted_where_the_file_does_not_store_them():
    lists = (
        r"{\*\listtable{\list{\listlevel\levelnfc1\levelstartat4{\leveltext\'02\'00.;}}"
        r"{\listlevel\levelnfc4{\leveltext\'03(\'01);}}\listid9}}"
        r"{\*\listoverridetable{\listoverride\listid9\ls1}}"
    )
    assert text_of(rtf(lists + r"\ls1 a\par\ilvl1 b\par\ilvl0 c\par")) == "IV. a\n(a) b\nV. c"


def test_merged_cells_shift_nothing():
    body = (
        r"\trowd\cellx100\cellx200\cellx300\intbl a\cell b\cell c\cell\row"
        r"\trowd\clvmgf\cellx102\cellx300\intbl d\cell e\cell\row"
        r"\intbl\cell\cell f\par g\cell\trowd\clvmrg\cellx100\cellx200\cellx300\row\pard h"
    )
    assert text_of(rtf(body)) == "| a | b | c |\n|-|-|-|\n| d | e |  |\n| d |  | f g |\n\nh"


def test_edges_that_nearly_meet_are_one():
    body = (
        r"\trowd\cellx200\cellx299\cellx400\intbl a\cell b\cell c\cell\row"
        r"\trowd\cellx100\cellx200\cellx300\cellx400\intbl 1\cell 2\cell 3\cell 4\cell\row"
        r"\trowd\cellx100\cellx301\intbl 5\cell 6\cell\row"
    )
    lines = ["| a | a | b | c |", "|-|-|-|-|", "| 1 | 2 | 3 | 4 |", "| 5 | 6 |  |  |"]
    assert text_of(rtf(body)).split("\n") == lines


def test_a_nested_table_stays_in_its_cell():
    start = r"\trowd\cellx100\cellx200\pard\intbl "
    nested = r"\itap2 d\nestcell e\nestcell{\*\nesttableprops\trowd\cellx5\cellx9\nestrow}"
    body = rf"{start}a\cell b\cell\row{start}c\cell{nested}\itap1\cell\row"
    assert text_of(rtf(body)) == "| a | b |\n|-|-|\n| c | d, e |"


def test_a_picture_is_named_once_and_its_bytes_are_passed_over():
    body = r"a{\*\shppict{\pict\bin3 }}x}}{\nonshppict{\pict 00}}b"
    assert read(rtf(body)) == ("ab\n", left_out("1 picture"))


def test_a_cut_file_is_read_with_a_warning():
    assert read(rtf("ab")[:-2]) == ("a\n", ["The file ends early. It may be truncated."])


WORDS = r"{ } \par \cell \row \trowd \intbl \pard \itap2 \nestcell \nestrow \footnote \header a b"


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split())))
def test_rtf_of_any_shape_keeps_all_its_words(words):
    text = text_of(rtf(" ".join(["a ", *words])))
    assert {"a", "b"}.intersection(["a", *words]) == {"a", "b"}.intersection(text)
