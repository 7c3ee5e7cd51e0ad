"""Builds files of each format for the reader's tests."""

import io
import zipfile
from pathlib import Path

import docx
import reportlab
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

pdfmetrics.registerFont(ttfonts.TTFont("Vera", Path(reportlab.__file__).parent / "fonts/Vera.ttf"))
NAMESPACES = (
    nsdecls("w", "m", "r", "pic")
    + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def picture(kind):
    return saved(lambda stream: Image.radial_gradient("L").save(stream, kind))


def scan(canvas):
    canvas.drawImage(ImageReader(Image.radial_gradient("L")), 50, 400)


def white_background(canvas):
    canvas.setFillGray(1)
    canvas.rect(0, 0, 600, 850, stroke=0, fill=1)


def pdf(*pages, bookmarks=(), password=None):
    """A page is its text or a function that draws it. A bookmark is (page, title, level)."""
    canvas = Canvas(None, encrypt=password, invariant=True)
    for number, page in enumerate(pages, 1):
        if callable(page):
            page(canvas)
        elif page:
            text = canvas.beginText(50, 800)
            text.setFont("Vera", 10, leading=12)
            text.textLines(page)
            canvas.drawText(text)
        for bookmarked, title, level in bookmarks:
            if bookmarked == number:
                canvas.bookmarkPage(title)
                canvas.addOutlineEntry(title, title, level)
        canvas.showPage()
    return canvas.getpdfdata()


def word_report():
    document = docx.Document()
    document.add_heading("Log", 1)
    document.add_paragraph("The lamp was ").add_run("lit").bold = True
    document.add_heading("Stores", 2)
    document.add_paragraph("oil", "List Bullet")
    document.add_paragraph("wicks", "List Bullet")
    rows = [["Item", "Note", "Count"], ["oil", "", "4"]]
    for row, texts in zip(document.add_table(2, 3).rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.add_paragraph("Café closed.")
    return saved(document.save)


def rtf_report():
    row = r"\trowd\cellx1\cellx2\cellx3\intbl {}\cell {}\cell {}\cell\row".format
    return (
        r"{\rtf1{\outlinelevel0 Log\par}The lamp was {\b lit}\par{\outlinelevel1 Stores\par}"
        r"{\listtext\bullet}oil\par{\listtext\bullet}wicks\par"
        + row("Item", "Note", "Count")
        + row("oil", "", "4")
        + r"\pard Caf\'e9 closed.}"
    ).encode()


def odt_report():
    row = ("<table-row>" + "<table-cell><p>{}</p></table-cell>" * 3 + "</table-row>").format
    content = (
        "<text><h>Log</h><p>The lamp was <span>lit</span></p><h outline-level='2'>Stores</h>"
        "<list><list-item><p>oil</p></list-item><list-item><p>wicks</p></list-item></list><table>"
        f"{row('Item', 'Note', 'Count')}{row('oil', '', '4')}</table><p>Café closed.</p></text>"
    )
    return zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


def word(body, footnotes=None):
    """Takes raw XML, for the features that python-docx has no calls for."""
    document = docx.Document()
    document.element.body[:0] = list(parse_xml(f"<w:body {NAMESPACES}>{body}</w:body>"))
    if footnotes:
        xml = f"<w:footnotes {NAMESPACES}>{footnotes}</w:footnotes>".encode()
        uri = PackURI("/word/footnotes.xml")
        part = Part(uri, CONTENT_TYPE.WML_FOOTNOTES, xml, document.part.package)
        document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    return saved(document.save)


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def epub(*chapters, encrypted=None):
    """Stores and lists the chapters backwards, so that only the spine gives their order."""
    numbers = range(len(chapters))
    items = "".join(
        f'<item id="c{n}" href="text/part%20{n}.xhtml" media-type="application/xhtml+xml"/>'
        for n in reversed(numbers)
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:'
        'container"><rootfiles><rootfile full-path="book/book.opf"/></rootfiles></container>',
        "book/book.opf": '<package xmlns="http://www.idpf.org/2007/opf">'
        f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
    }
    for n in reversed(numbers):
        parts[f"book/text/part {n}.xhtml"] = (
            '<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE html>'
            '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/><script src="a.js"/></head>'
            f"<body>{chapters[n]}</body></html>"
        )
    if encrypted:
        parts["META-INF/encryption.xml"] = (
            '<encryption><EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#"><CipherData>'
            f'<CipherReference URI="{encrypted}"/></CipherData></EncryptedData></encryption>'
        )
    return zipped(parts)
