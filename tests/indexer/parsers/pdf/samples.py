"""Builds PDFs. A page is a list of steps that each draw something, measured from the top left."""

import io
import textwrap

import pypdf
import pypdfium2
from pypdf.generic import DecodedStreamObject, NameObject
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import cidfonts, pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

from indexer.parsers import formats
from indexer.parsers.file import File

WIDTH, HEIGHT = 595, 842
pdfmetrics.registerFont(cidfonts.UnicodeCIDFont("STSong-Light"))
pdfmetrics.registerFont(ttfonts.TTFont("Vera", "Vera.ttf"))


def read(data):
    return formats.parse(File(data, ".pdf"))


def text_of(*pages, **options):
    return read(pdf(*pages, **options)).text.removesuffix("\n\f")


def pdf(*pages, bookmarks=(), password=None, size=(WIDTH, HEIGHT)):
    """A bookmark is (page, title, level)."""
    canvas = Canvas(None, encrypt=password, invariant=True, pagesize=size)
    for number, page in enumerate(pages, 1):
        for draw in lines(page) if isinstance(page, str) else page:
            draw(canvas)
        for bookmarked, title, level in bookmarks:
            if bookmarked == number:
                canvas.bookmarkPage(title)
                canvas.addOutlineEntry(title, title, level)
        canvas.showPage()
    return canvas.getpdfdata()


def at(x, y, text, size=10, font="Helvetica", align="left"):
    def draw(canvas):
        canvas.setFont(font, size)
        (canvas.drawString if align == "left" else canvas.drawRightString)(x, HEIGHT - y, text)

    return draw


def lines(text, x=50, y=100, step=12, **style):
    return [at(x, y + step * n, line, **style) for n, line in enumerate(text.split("\n")) if line]


def column(text, x, y=100, letters=45):
    return lines(textwrap.fill(text, letters), x, y)


def rule(x0, y0, x1, y1):
    return lambda canvas: canvas.line(x0, HEIGHT - y0, x1, HEIGHT - y1)


def flowable(item, x=50, y=100, width=480):
    def draw(canvas):
        _, height = item.wrapOn(canvas, width, HEIGHT)
        item.drawOn(canvas, x, HEIGHT - y - height)

    return draw


def picture(image, box=(0, 0, WIDTH, HEIGHT)):
    return lambda canvas: canvas.drawImage(ImageReader(image), *box)


def scan(page, degrees=0):
    image = pypdfium2.PdfDocument(pdf(page))[0].render(scale=2, grayscale=True).to_pil()
    return image.rotate(degrees, expand=degrees % 90 == 0, fillcolor=255)


def edited(data, edit):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(data))
    edit(writer)
    writer.write(stream := io.BytesIO())
    return stream.getvalue()


def glyphs(row, font="Courier"):
    """Takes what a line's glyphs mean, from left to right. Their shapes are of no account."""
    text = "".join(code_of(glyph, row) for glyph in row)
    return meaning(pdf(lines(text, font=font)), row)


def code_of(glyph, meanings):
    return glyph if glyph == " " else chr(ord("A") + meanings.index(glyph))


def meaning(data, meanings):
    pairs = {
        f"<{ord(code_of(glyph, meanings)):02x}> <{glyph.encode('utf-16-be').hex()}>"
        for glyph in meanings
    }

    def name_glyphs(writer):
        stream = DecodedStreamObject()
        stream.set_data(
            "begincmap 1 begincodespacerange <00> <ff> endcodespacerange "
            f"{len(pairs)} beginbfchar {' '.join(pairs)} endbfchar endcmap".encode()
        )
        for font in writer.pages[0]["/Resources"]["/Font"].values():
            font.get_object()[NameObject("/ToUnicode")] = writer._add_object(stream)

    return edited(data, name_glyphs)
