import pytest

from indexer.parsers import markup
from indexer.parsers.extracted import Unreadable
from indexer.parsers.file import File
from tests.indexer.parsers.markup.reading import left_out, read, text_of
from tests.indexer.parsers.sample_files import zipped

NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "style", "table", "draw")
)
STYLES = """
<style:style style:name="Up" style:family="text">
  <style:text-properties style:text-position="33% 58%"/></style:style>
<style:style style:name="T1" style:family="text" style:parent-style-name="Up"/>
<style:style style:name="Level" style:family="text">
  <style:text-properties style:text-position="0% 100%"/></style:style>
<text:list-style style:name="L">
  <text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>
  <text:list-level-style-number text:level="2" style:num-format="a" text:display-levels="2"/>
  <text:list-level-style-bullet text:level="3"/></text:list-style>
<text:outline-style style:name="Outline">
  <text:outline-level-style text:level="1" style:num-format="I" style:num-prefix="Part "/>
  <text:outline-level-style text:level="2" style:num-format=""/></text:outline-style>
"""


def odt(body, parts=None):
    content = f"<office:document-content {NAMESPACES}>{STYLES}{body}</office:document-content>"
    kind = "application/vnd.oasis.opendocument.text"
    return zipped({"mimetype": kind, "content.xml": content} | (parts or {}))


def tag(name, *content, **attributes):
    prefix = name.partition(":")[0]
    pairs = (f' {prefix}:{key.replace("_", "-")}="{value}"' for key, value in attributes.items())
    return f"<{name}{''.join(pairs)}>{''.join(content)}</{name}>"


def p(*content):
    return tag("text:p", *content)


def item(text, *nested, **attributes):
    inner = tag("text:list", *nested) if nested else ""
    return tag("text:list-item", p(text), inner, **attributes)


def test_lists_nest_continue_and_restart():
    body = (
        tag("text:list", item("a", item("b", item("c")), item("d")), style_name="L")
        + p("e")
        + tag(
            "text:list",
            item("f"),
            item("g", start_value=7),
            style_name="L",
            continue_numbering="true",
        )
        + tag("text:list", item("h"), style_name="L")
    )
    assert text_of(odt(body)) == "1. a\n1.a b\n- c\n1.b d\n\ne\n\n2. f\n7. g\n1. h"


def test_headings_are_numbered_by_the_outline():
    body = "".join(tag("text:h", "x", outline_level=level) for level in (1, 2, 1))
    assert text_of(odt(body)) == "# Part I x\n\n## x\n\n# Part II x"


def test_powers_notes_and_formulas_keep_their_values():
    note = tag("text:note", tag("text:note-citation", "2"), tag("text:note-body", p("Net.")))
    formula = tag("draw:frame", '<draw:object href="./Object 1"/><draw:image/>')
    power = tag("text:span", "6", style_name="T1")
    body = p(
        "10", power, " 4", tag("text:span", "0", style_name="Level"), note, "<text:s/>", formula
    )
    parts = {"Object 1/content.xml": "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>"}
    assert read(odt(body, parts)) == ("10⁶ 40[2] 1/2\n\n[2] Net.\n", [])


def test_merged_and_repeated_cells_shift_nothing():
    def cell(text, **attributes):
        return tag("table:table-cell", p(text), **attributes)

    covered = "<table:covered-table-cell/>"
    rows = [
        cell("a", number_columns_repeated=2) + cell("b"),
        cell("c", number_rows_spanned=2) + cell("d", number_columns_spanned=2) + covered,
        covered + cell("") + cell("e"),
    ]
    body = tag("table:table", *(tag("table:table-row", row) for row in rows))
    assert text_of(odt(body)) == "| a | a | b |\n|-|-|-|\n| c | d |  |\n| c |  | e |"


def test_boxes_follow_their_paragraph_and_the_rest_is_named():
    box, image = (
        tag("draw:frame", tag("draw:text-box", p("Boxed"))),
        tag("draw:frame", "<draw:image/>"),
    )
    comment = tag("office:annotation", p("x"))
    body = tag("text:tracked-changes", p("x")) + p("Light", box, image, comment, "house")
    assert read(odt(body)) == ("Lighthouse\n\nBoxed\n", left_out("1 picture, 1 comment"))


def test_a_form_gives_its_values():
    box = "<fieldmark><param name='Checkbox_Checked' value='true'/></fieldmark>"
    assert text_of(odt(p(box, " Paid"))) == "☒ Paid"


def test_an_old_formula_with_a_dtd_is_named():
    parts = {"a/content.xml": "<!DOCTYPE math><math/>", "META-INF/manifest.xml": "<!DOCTYPE a><a/>"}
    body = p("a", tag("draw:frame", '<draw:object href="a"/>'))
    assert read(odt(body, parts)) == ("a\n", left_out("1 embedded object"))


def test_an_encrypted_file_is_refused():
    manifest = "<manifest><file-entry><encryption-data/></file-entry></manifest>"
    with pytest.raises(Unreadable, match="encrypted"):
        read(odt("", {"META-INF/manifest.xml": manifest}))


@pytest.mark.parametrize(
    "data",
    [
        zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": ""}),
        zipped({"xl/workbook.xml": ""}),
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504),
        bytes(100),
    ],
    ids=["ods", "xlsx", "xls", "binary"],
)
def test_other_files_are_left_to_later_formats(data):
    assert not any(each.recognises(File(data, ".html")) for each in markup.FORMATS)
