import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from PIL import Image
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from indexer.parsers import limits
from indexer.parsers.extracted import Unreadable
from indexer.parsers.pdf import ocr
from tests.indexer.parsers.pdf.samples import (
    HEIGHT,
    WIDTH,
    at,
    glyphs,
    lines,
    pdf,
    picture,
    read,
    scan,
)
from tests.models import EXAMPLE

TEXT = "The lamp was lit in 1877.\nIt burned 40 litres a week."
PAGE = lines(TEXT, size=14, step=17)
BY_OCR = "Read page {} by OCR, which can mistake letters and digits."


def test_a_scanned_page_is_read_and_marked():
    data = pdf("one", [picture(scan(PAGE))], "three")
    assert read(data) == (f"one\n\f{TEXT}\n\fthree", [BY_OCR.format(2)])


def test_a_stamp_does_not_hide_a_scan_and_is_read_once():
    data = pdf([picture(scan(PAGE)), at(450, 800, "ORS-000123")])
    assert read(data) == (f"{TEXT}\n\nORS-000123\n\f", [BY_OCR.format(1)])


@pytest.mark.parametrize("degrees", [3, 90, 180])
def test_a_turned_scan_is_read(degrees):
    size = (HEIGHT, WIDTH) if degrees == 90 else (WIDTH, HEIGHT)
    assert read(pdf([picture(scan(PAGE, degrees), (0, 0, *size))], size=size)).text == f"{TEXT}\n\f"


def test_a_scanned_table_keeps_its_empty_cells():
    page = lines("Item\nTar\nCrabs", step=20) + lines("Paid in\n\n210.50", 200, step=20)
    page += lines("Paid out\n18.00", 300, step=20)
    assert read(pdf([picture(scan(page))])).text == (
        "| Item | Paid in | Paid out |\n|-|-|-|\n| Tar |  | 18.00 |\n| Crabs | 210.50 |  |\n\f"
    )


def test_a_page_whose_fonts_name_no_letters_is_read_by_ocr():
    text, warnings = read(glyphs([chr(0xE000 + n) for n in range(8)], "Vera"))
    assert (text, warnings) == ("ABCDEFGH\n\f", [BY_OCR.format(1)])


def test_a_picture_without_words_is_named_or_refused():
    photograph = [picture(Image.linear_gradient("L"))]
    assert read(pdf("one", photograph)) == ("one\n\f", ["Left out pictures on page 2."])
    with pytest.raises(Unreadable, match="OCR found no words"):
        read(pdf(photograph))


def test_pages_that_there_was_no_time_for_are_named(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS_IN_ALL", 0)
    text, (warning,) = read(pdf([picture(scan(PAGE))], [picture(scan(PAGE))], "three"))
    assert text == "\n\f\n\fthree"
    assert warning.startswith("Left out scanned pages 1-2: the time for OCR ran out.")


def test_ocr_needs_no_torch_and_no_network_and_reports_to_nobody():
    script = """
import os, sys
def watch(event, arguments):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo"))
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(watch)
from indexer.parsers import file, formats
print(formats.parse(file.File(sys.stdin.buffer.read(), "")).text)
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=pdf([picture(scan(PAGE))]), cwd=EXAMPLE.parents[1]
    )
    assert output.decode().strip() == TEXT


def test_a_background_that_slides_share_is_read_once(monkeypatch):
    pictures = []
    monkeypatch.setattr(ocr, "_read", lambda image: pictures.append(image.shape) or [])
    background = picture(Image.linear_gradient("L"))
    text, _ = read(
        pdf(*([background, at(50, 300, title)] for title in ("Tides", "Birds", "Boats")))
    )
    assert (text, len(pictures)) == ("Tides\n\fBirds\n\fBoats", 1)


@pytest.mark.parametrize("text", ["Harbour", "46"])
def test_one_word_on_an_empty_page_is_found(text):
    assert read(pdf([picture(scan(text))])).text == f"{text}\n\f"


def test_a_script_that_ocr_cannot_read_is_reported():
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    pdfmetrics.registerFont(TTFont("DejaVu", font))
    page = lines("Маяк был построен для больших судов.\nИм гордится весь город.", font="DejaVu")
    text, (warning,) = read(pdf("one", [picture(scan(page))]))
    assert text == "one\n\f"
    assert warning.startswith("OCR could not read all of page 2.")
