import docx
import pytest

from indexer.parsers.markup.writing.numerals import numeral
from tests.indexer.parsers.markup.reading import left_out, read, text_of
from tests.indexer.parsers.sample_files import NAMESPACES, run, saved, unzipped, word, zipped


def val(tag, value):
    return f'<w:{tag} w:val="{value}"/>'


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{run(text)}</w:p>"


def formatted(text, properties):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def with_parts(body, **parts):
    xml = {f"word/{name}.xml": f"<w:{name} {NAMESPACES}>{parts[name]}</w:{name}>" for name in parts}
    return zipped(unzipped(word(body)) | xml)


def level(depth, format_, template, more=""):
    settings = val("start", 1) + val("numFmt", format_) + val("lvlText", template)
    return f'<w:lvl w:ilvl="{depth}">{more}{settings}</w:lvl>'


def definition(number, *levels):
    return f'<w:abstractNum w:abstractNumId="{number}">{"".join(levels)}</w:abstractNum>'


def instance(number, defined_by, more=""):
    return f'<w:num w:numId="{number}">{val("abstractNumId", defined_by)}{more}</w:num>'


def numbered(list_id, depth=None):
    return (
        f"<w:numPr>{'' if depth is None else val('ilvl', depth)}{val('numId', list_id)}</w:numPr>"
    )


def style(name, properties, more=""):
    content = f"{val('name', name)}{more}<w:pPr>{properties}</w:pPr>"
    return f'<w:style w:styleId="{name}">{content}</w:style>'


CLAUSES = (
    level(0, "decimal", "%1."),
    level(1, "decimal", "%1.%2"),
    level(2, "lowerLetter", "(%3)"),
)
RESTART = f'<w:lvlOverride w:ilvl="0">{val("startOverride", 7)}</w:lvlOverride>'
NUMBERING = "".join(
    [
        definition(0, *CLAUSES),
        definition(
            1,
            level(0, "upperRoman", "Article %1"),
            level(1, "decimalZero", "%1.%2", "<w:isLgl/>"),
            level(2, "decimal", "%3)", val("lvlRestart", 0)),
        ),
        definition(2, val("numStyleLink", "Clauses")),
        *(instance(*each) for each in [(1, 0), (2, 0), (3, 0, RESTART), (4, 1), (5, 2)]),
    ]
)


@pytest.mark.parametrize(
    ("items", "labels"),
    [
        ([(1, 0), (1, 1), (1, 2), (1, 2), (1, 0), (1, 1), (1, 2)], "1.|1.1|(a)|(b)|2.|2.1|(a)"),
        ([(1, 1), (1, 0)], "1.1|2."),
        ([(1, 0), (2, 0), (4, 0), (1, 0)], "1.|2.|Article I|3."),
        ([(1, 0), (3, 0), (3, 1), (3, 0)], "1.|7.|7.1|8."),
        ([(4, 0), (4, 2), (4, 0), (4, 1), (4, 2)], "Article I|1)|Article II|2.01|2)"),
        ([(5, 0), (5, 1)], "1.|1.1"),
    ],
    ids=["levels", "skipped level", "continued", "restarted", "legal", "list style"],
)
def test_numbers_are_as_word_shows_them(items, labels):
    body = "".join(paragraph("x", numbered(*item)) for item in items)
    data = with_parts(body, numbering=NUMBERING, styles=style("Clauses", numbered(1)))
    assert text_of(data).split("\n") == [f"{label} x" for label in labels.split("|")]


def test_styles_number_their_headings_and_paragraphs():
    levels = level(0, "decimal", "%1"), level(1, "decimal", "%1.%2", val("pStyle", "Clause"))
    styles = style("heading 1", numbered(1)) + style("Clause", numbered(1))
    styles += style("Child", "", val("basedOn", "Clause"))
    body = "".join(paragraph("x", val("pStyle", name)) for name in ("heading 1", "Clause", "Child"))
    body += paragraph("y", val("pStyle", "heading 1") + numbered(0))
    data = with_parts(body, numbering=definition(0, *levels) + instance(1, 0), styles=styles)
    assert text_of(data) == "# 1 x\n\n1.1 x\n1.2 x\n\n# y"


def test_an_empty_item_counts_and_a_deleted_one_does_not():
    deleted = paragraph("", numbered(1) + "<w:rPr><w:del/></w:rPr>")
    body = paragraph("", numbered(1)) + deleted + paragraph("x", numbered(1))
    assert text_of(with_parts(body, numbering=NUMBERING)) == "1.\n2. x"


@pytest.mark.parametrize(
    ("format_", "spelled"),
    [
        ("upperLetter", {1: "A", 28: "BB"}),
        ("lowerAlpha", {28: "ab", 703: "aaa"}),
        ("upperRoman", {0: "0", 1994: "MCMXCIV"}),
        ("ordinal", {2: "2nd", 12: "12th", 23: "23rd"}),
        ("cardinalText", {13: "Thirteen", 40: "Forty", 21: "Twenty-one"}),
        ("ordinalText", {4: "Fourth", 12: "Twelfth", 20: "Twentieth", 22: "Twenty-second"}),
        ("chineseCounting", {3: "三", 10: "十", 21: "二十一"}),
        ("decimalEnclosedCircle", {2: "②", 21: "21"}),
        ("unknown", {5: "5"}),
    ],
)
def test_number_formats(format_, spelled):
    assert {number: numeral(number, format_) for number in spelled} == spelled


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (formatted("6", val("vertAlign", "superscript")), "10⁶"),
        (formatted("2", val("vertAlign", "subscript")), "10₂"),
        (formatted("6", val("rStyle", "Up")), "10⁶"),
        (formatted("6", val("rStyle", "Up") + val("vertAlign", "baseline")), "106"),
        (formatted("6", val("position", 8)), "10⁶"),
        (formatted("6", "<w:strike/>"), "10~~6~~"),
        (formatted("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "10μg"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B1"/></w:r>' + run("2"), "10±2"),
    ],
)
def test_a_value_never_changes(content, text):
    styles = style("Up", "", f"<w:rPr>{val('vertAlign', 'superscript')}</w:rPr>")
    assert text_of(with_parts(f"<w:p>{run('10')}{content}</w:p>", styles=styles)) == text


def omml(tag, settings="", **parts):
    inside = "".join(f"<m:{name}>{math(part)}</m:{name}>" for name, part in parts.items())
    return f"<m:{tag}><m:{tag}Pr>{settings}</m:{tag}Pr>{inside}</m:{tag}>"


def math(part):
    return part if part.startswith("<") else f"<m:r><m:t>{part}</m:t></m:r>"


@pytest.mark.parametrize(
    ("equation", "text"),
    [
        (math("3") + omml("f", num="1", den="2"), "3 1/2"),
        (omml("f", num="a+b", den="2c"), "(a+b)/(2c)"),
        (omml("sSup", e="10", sup="-3"), "10⁻³"),
        (omml("sSup", e=omml("d", e="1+r"), sup="n"), "(1+r)^n"),
        (omml("rad", deg="", e="x+1"), "√(x+1)"),
        (omml("nary", '<m:chr m:val="∑"/>', sub="i=1", sup="9", e="i"), "∑_(i=1)⁹ i"),
        (omml("func", fName="sin", e="x"), "sin x"),
    ],
)
def test_equations(equation, text):
    assert text_of(word(f"<w:p><m:oMath>{equation}</m:oMath></w:p>")) == text


def test_merged_and_missing_cells_shift_nothing():
    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"

    rows = [
        cell("a") + cell("b") + cell("c"),
        cell("d", val("vMerge", "restart")) + cell("e", val("gridSpan", 2)),
        cell("", "<w:vMerge/>") + cell("") + cell("f"),
        f"<w:trPr>{val('gridBefore', 2)}</w:trPr>" + cell("g"),
    ]
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows)
    expected = "| a | b | c |\n|-|-|-|\n| d | e |  |\n| d |  | f |\n|  |  | g |"
    assert text_of(word(f"<w:tbl>{table}</w:tbl>")) == expected


def test_changes_are_accepted_and_hidden_text_is_dropped():
    body = (
        '<w:p><w:pPr><w:pPrChange><w:pPr><w:pStyle w:val="Heading1"/></w:pPr></w:pPrChange></w:pPr>'
        f"{run('Lit at ')}<w:del><w:r><w:delText>six</w:delText></w:r></w:del>"
        f"<w:moveFrom>{run('moved')}</w:moveFrom><w:r><w:instrText>PAGE</w:instrText></w:r>"
        f"<w:r><w:rPr><w:vanish/></w:rPr><w:t>secret</w:t></w:r><w:ins>{run('ten')}</w:ins></w:p>"
    )
    assert text_of(word(body)) == "Lit at ten"


def test_a_field_gives_only_its_result():
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
    )
    inner = begin + separate + run("1") + end
    box = "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>"
    assert text_of(word(f"<w:p>{box}{begin}{inner}{separate}{run('40')}{end}</w:p>")) == "☒40"


def test_an_equation_field_is_read_or_named():
    def field(code):
        begin, end = (f'<w:fldChar w:fldCharType="{kind}"/>' for kind in ("begin", "end"))
        return f"<w:r>{begin}<w:instrText>{code}</w:instrText>{end}</w:r>"

    body = f"<w:p>{run('3')}{field(r'EQ \f(1,2)')}{field(r'EQ \r(2)')}</w:p>"
    assert read(word(body)) == ("3 1/2\n", left_out("1 equation"))


def test_a_drop_cap_joins_its_word():
    assert text_of(word(paragraph("L", '<w:framePr w:dropCap="drop"/>') + paragraph("it"))) == "Lit"


def test_footnotes_follow_the_body():
    body = f'<w:p>{run("40")}<w:r><w:footnoteReference w:id="7"/></w:r></w:p>'
    notes = "".join(
        f'<w:footnote w:id="{number}"><w:p>{run(text)}</w:p></w:footnote>'
        for number, text in [(6, "Never cited."), (7, " At dusk.")]
    )
    assert text_of(word(body, notes)) == "40[1]\n\n[1] At dusk."


def test_a_text_box_comes_once_after_its_paragraph():
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    body = (
        f"<w:p>{run('Light')}<w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice>"
        f"<mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r>{run('house')}</w:p>"
    )
    assert text_of(word(body)) == "Lighthouse\n\nBoxed"


def test_headers_come_last_and_without_page_numbers():
    document = docx.Document()
    document.add_paragraph("Body")
    document.sections[0].header.paragraphs[0].text = "Harbour Trust\tPage 1 of 9"
    document.sections[0].footer.paragraphs[0].text = "- 1 -"
    assert text_of(saved(document.save)) == "Body\n\nHarbour Trust"


def test_what_is_left_out_is_named():
    body = f"<w:p>{run('a')}<w:r><pic:pic/><w:object/><w:commentReference/></w:r></w:p>"
    assert read(word(body)).warnings == left_out("1 picture, 1 embedded object, 1 comment")
