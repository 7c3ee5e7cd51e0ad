import random
import struct
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab.lib.pdfencrypt import StandardEncryption

from indexer.parsers import formats, isolation, limits, read_file
from state_engine.errors import InvalidInput
from tests.indexer.parsers import sample_files as samples
from tests.indexer.parsers.sample_files import epub, pdf, scan, unzipped, word, zipped
from tests.models import EXAMPLE

TEXT = EXAMPLE.read_text() + "The café’s “special” costs £4.\n"
REPORT = (
    "# Log\n\nThe lamp was lit\n\n## Stores\n\n- oil\n- wicks\n\n"
    "| Item | Note | Count |\n|-|-|-|\n| oil |  | 4 |\n\nCafé closed.\n"
)
OPENING = "<h1>Log</h1><p>The <a href='lamp.html'>lamp</a>\n  was <b>lit</b></p>"
CLOSING = (
    "<h2>Stores</h2><ul><li>oil</li><li><p>wicks</p></li></ul><table><tr><th>Item</th><th>Note</th>"
    "<th>Count</th></tr><tr><td><p>oil</p></td><td/><td>4</td></tr></table><p>Café closed.</p>"
)
FILES = {
    "txt": REPORT.encode("utf-16"),
    "html": f"<!DOCTYPE html><title>Tab</title>{OPENING}{CLOSING}".encode(),
    "docx": samples.word_report(),
    "odt": samples.odt_report(),
    "rtf": samples.rtf_report(),
    "epub": epub(OPENING, CLOSING),
    "pdf": pdf("Log\nThe lamp was lit", "", "Café closed.", bookmarks=[(1, "Log", 0)]),
}
OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


@pytest.fixture(autouse=True, scope="module")
def _in_this_process():
    """Hundreds of child processes would only take time. test_isolation.py uses real ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(isolation, "parse_in_child", formats.parse)
        yield


def text_of(data, name="a"):
    return read_file(data, name).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    assert read_file(TEXT.replace("\n", line_end).encode(encoding), "a.txt") == (TEXT, [])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Title  \n\n\n* **bold** [link](x)\t\f\u2028end",
        "<html> is the root of a page, and <p> is a paragraph.",
        "<!-- badges -->\n<p align='center'>Logo</p>\n\n```\n<!DOCTYPE html><html>\n```\n",
        "%PDF-1.4 is how a PDF starts.",
        "GIF89a is a format.",
        "a ~{<:Ky2;S{#,~} b",
    ],
)
def test_utf8_comes_back_exactly(text):
    assert read_file(text.encode(), "a.md") == (text, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("message", ["down", "the café is closed"])
def test_a_log_dense_with_colour_codes_is_text(encoding, message):
    log = f"\x1b[31mERROR\x1b[0m {message}\n" * 50
    assert text_of(log.encode(encoding)) == log


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_is_read(encoding):
    text = "plain words\n" * 50_000 + "café\n"
    assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize("line", ["Price: £4", "naïve résumé", "Zoë paid €5.", "½ cup", "Müller"])
def test_a_short_line_is_never_misread_silently(line):
    text, warnings = read_file(line.encode("cp1252"), "a.txt")
    assert text == line or "guessed" in warnings[0]


@pytest.mark.parametrize("kind", ["txt", "html", "docx", "odt", "rtf", "epub"])
@pytest.mark.parametrize("name", ["a", "a.txt", "A.PDF", "a.html"])
def test_formats_give_the_same_text_under_any_name(kind, name):
    assert read_file(FILES[kind], name) == (REPORT, [])


@pytest.mark.parametrize(
    ("pages", "text"),
    [
        (["one"], "one\n\f"),
        (["one", "two"], "one\n\ftwo"),
        (["", "two", samples.white_background, "four", ""], "\n\ftwo\n\f\n\ffour\n\f"),
        (["a b\nc d\n\ne f\n• g h"], "a b\nc d\n\ne f\n- g h\n\f"),
        (["the ﬁrst light-\nhouse on\nthe reef"], "the first lighthouse on\nthe reef\n\f"),
        (["a well-\nknown reef", "Well-known"], "a well-known reef\n\fWell-known"),
    ],
)
def test_pdf_text(pages, text):
    assert read_file(pdf(*pages), "a.txt") == (text, [])


def test_pdf_bookmarks_become_headings_where_their_line_is_found():
    bookmarks = [(1, "LOG", 0), (2, "Stores", 1), (2, "Absent", 1)]
    data = pdf("Log\nStores", "oil\n1.1 Stores\nStores ran low", bookmarks=bookmarks)
    assert text_of(data) == "# Log\n\nStores\n\foil\n\n## 1.1 Stores\n\nStores ran low"


def test_a_pdf_with_only_an_owner_password_opens():
    data = pdf("one", "", password=StandardEncryption("", "owner", canCopy=0))
    assert read_file(data, "a.pdf") == ("one\n\f", [])


def test_a_pdf_opens_with_bytes_before_its_header():
    assert text_of(b"Content-Type: application/pdf\n\n" + pdf("one")) == "one\n\f"


REFUSED = {
    "scan": (pdf(scan, ""), "scanned PDF.*OCR"),
    "blank pdf": (pdf(""), "has no text"),
    "blank docx": (word(""), "has no text"),
    "locked pdf": (pdf("one", password="secret"), "encrypted.*password"),
    "locked docx": (OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "locked epub": (epub("a", encrypted="book/text/part%200.xhtml"), "encrypted"),
    "doc": (OLD_OFFICE, "Office 97-2003.*Save it as"),
    "zip": (zipped({"a.txt": "a"}), "zip archive"),
    "png": (samples.picture("PNG"), "image/png"),
    "jpeg": (samples.picture("JPEG"), "image/jpeg"),
    "noise": (random.Random(0).randbytes(2000), "cannot be read"),
    "zeros": (bytes(100), "cannot be read"),
    "deep html": (b"<html>" + b"<b>" * 20_000, "nested tags"),
    "deep tables": (b"<html>" + b"<table><tr><td>" * 200, "nested tables"),
    "bzip2": (zipped(unzipped(FILES["epub"]), zipfile.ZIP_BZIP2), "damaged"),
    **{f"cut {kind}": (FILES[kind][:-300], "truncated") for kind in ("pdf", "docx", "epub")},
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(case):
    data, cause = REFUSED[case]
    with pytest.raises(InvalidInput, match=rf"^'a\.bin' .*{cause}"):
        read_file(data, "a.bin")


@pytest.mark.parametrize("kind", FILES)
def test_too_much_text_is_refused(kind, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 20)
    with pytest.raises(InvalidInput, match="more than 20 characters"):
        text_of(FILES[kind])


@pytest.mark.parametrize("kind", ["txt", "html", "epub"])
def test_too_many_bytes_are_refused_before_decoding(kind, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 100)
    monkeypatch.setattr(formats, "_SMALL_BYTES", 100)
    with pytest.raises(InvalidInput, match="more than 100 bytes"):
        text_of(FILES[kind])


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PDF_PAGES", 2)
    assert text_of(pdf("a", "b")) == "a\n\fb"
    with pytest.raises(InvalidInput, match="more than 2 pages"):
        text_of(pdf("a", "b", "c"))


def test_the_unpacked_limit_covers_all_parts_together(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000)
    assert text_of(epub("a" * 6000))
    with pytest.raises(InvalidInput, match="more than 10,000 bytes when unpacked"):
        text_of(epub("a" * 6000, "b" * 6000))


def test_a_part_larger_than_it_declares_is_refused():
    data = epub("a" * 1_000_000)
    size = len(unzipped(data)["book/text/part 0.xhtml"])
    with pytest.raises(InvalidInput, match="damaged"):
        text_of(data.replace(struct.pack("<I", size), struct.pack("<I", 500)))


def test_xml_entities_are_never_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    doctype = f'<!DOCTYPE a [<!ENTITY in "secret"><!ENTITY out SYSTEM "{secret.as_uri()}">]>'
    document = f"{doctype}<document><p><r><t>&in;&out;</t></r></p></document>"
    with pytest.raises(InvalidInput, match="DTD"):
        text_of(zipped(unzipped(FILES["docx"]) | {"word/document.xml": document}))
    chapter = {"book/text/part 0.xhtml": f"{doctype}<p>&in;&out;</p>"}
    assert "secret" not in text_of(zipped(unzipped(epub("")) | chapter))


@pytest.mark.parametrize("kind", FILES)
def test_damaged_bytes_give_text_or_a_refusal(kind):
    chance = random.Random(0)
    for _ in range(30):
        flipped = bytearray(FILES[kind])
        for _ in range(3):
            flipped[chance.randrange(len(flipped))] ^= 1 << chance.randrange(8)
        for data in (bytes(flipped), FILES[kind][: chance.randrange(len(flipped))]):
            with suppress(InvalidInput):
                text_of(data).encode()  # the store cannot take lone surrogates


seeded = settings(derandomize=True, deadline=None, database=None)
WORDS = st.text("abcé漢", min_size=1, max_size=4)


def nested(tags):
    """Markup with the tags in any order, and the words that it holds."""

    def element(tag, children):
        markup = "".join(markup for markup, _ in children)
        return f"<{tag}>{markup}</{tag.split()[0]}>", "".join(words for _, words in children)

    return st.recursive(
        WORDS.map(lambda words: (f"<t>{words}</t>", words)),
        lambda inner: st.builds(element, st.sampled_from(tags), st.lists(inner, max_size=4)),
        max_leaves=20,
    ).filter(lambda made: made[1])


def letters_of(text):
    return sorted(filter(str.isalpha, text))


@seeded
@given(
    st.sampled_from([b"", b"%PDF-1.4\n%", b"PK\x03\x04", b"<html><", b"\xff\xfe", b"\xef\xbb\xbf"]),
    st.binary() | st.text().map(str.encode),
    st.sampled_from(["a", "a.html"]),
)
def test_any_bytes_give_text_or_a_refusal_that_names_the_file(start, rest, name):
    try:
        outcome = text_of(start + rest, name).encode()
    except InvalidInput as error:
        outcome = str(error)
    assert isinstance(outcome, bytes) or outcome.startswith(f"'{name}' ")


@seeded
@given(nested(["table", "tr", "td", "th", "li", "ul", "h2", "pre", "p", "br", "caption", "body"]))
def test_html_of_any_shape_keeps_all_its_words(made):
    markup, words = made
    assert letters_of(text_of(markup.encode(), "a.html")) == letters_of(words)


WORD_PARTS = {name: part for name, part in unzipped(FILES["docx"]).items() if name == "_rels/.rels"}


@seeded
@given(nested(["p", "r", "tbl", "tr", "tc", "pPr", "txbxContent", "br", 'outlineLvl val="1"']))
def test_a_word_body_of_any_shape_keeps_all_its_words(made):
    markup, words = made
    data = zipped(WORD_PARTS | {"word/document.xml": f"<document><p>{markup}</p></document>"})
    assert letters_of(text_of(data)) == letters_of(words)
