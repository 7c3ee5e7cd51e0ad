"""Reads the words in a scanned page, with the models that come in RapidOCR's wheel."""

import hashlib
import os
from contextlib import closing
from functools import cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from numpy.typing import NDArray

from indexer.parsers.pdf.geometry import Box, Fragment, Row, rows_of
from indexer.parsers.pdf.page import Page
from indexer.parsers.pdf.wrapping import text_of

_PIXELS = 2000  # on the longer side: 170 dots an inch on A4
_DETECTION_PIXELS = 1120  # finding lines takes fewer than reading them
_BORDER = 100  # pixels
_PAPER = 200  # of 255: anything darker is ink
_SURE = 0.8  # the models score clean print above 0.95
_LEGIBLE = 0.6
_FEWEST_LETTERS = 0.6  # for each line height of length; Chinese has 1.3, and English 2.3
_PADDING = 1.3  # a line's box is this many ems high


class Scan(NamedTuple):
    has_words: bool
    is_partial: bool  # some lines were found, but could not be read


class _Line(NamedTuple):
    text: str
    score: float
    corners: NDArray[np.complex128]  # clockwise from the top left

    @property
    def length(self) -> float:
        return float(abs(self.corners[1] - self.corners[0]))

    @property
    def is_sparse(self) -> bool:
        return len(self.text.replace(" ", "")) < _FEWEST_LETTERS * self.length / self.height

    @property
    def is_shape(self) -> bool:
        """Any large ring or bar in a picture passes for a letter."""
        return len(self.text) < 3 and min(self.length, self.height) > _PIXELS / 20

    @property
    def height(self) -> float:
        return float(abs(self.corners[3] - self.corners[0]))


class Scanner:
    def __init__(self) -> None:
        self._quarters = 0  # the turn to try first, since a scan's pages mostly lie one way
        self._read: dict[bytes, tuple[list[_Line], int]] = {}  # slides share their background

    def add_text(self, source: pdfium.PdfPage, page: Page) -> Scan:
        known = [each for row in page.rows for each in row]
        if any(not each.is_value for each in known):
            for drawn in source.get_objects([pdfium_c.FPDF_PAGEOBJ_TEXT]):
                pdfium_c.FPDFPageObj_SetIsActive(drawn.raw, False)
        scale = _PIXELS / max(source.get_size())
        rotation = (90 * page.quarters - source.get_rotation()) % 360
        with closing(
            source.render(scale, rotation, may_draw_forms=False, draw_annots=False)
        ) as bitmap:
            if (key := hashlib.sha256(bitmap.buffer).digest()) not in self._read:
                self._read[key] = _read_upright(bitmap.to_numpy(), self._quarters)
        lines, quarters = self._read[key]
        legible = [line for line in lines if line.score >= _LEGIBLE and line.text.strip()]
        is_partial = sum(line.length for line in legible) < 0.9 * sum(line.length for line in lines)
        if _confidence(lines) < _LEGIBLE:  # the few that pass are another script's lookalikes
            return Scan(False, is_partial)
        self._quarters = quarters
        if quarters:  # what was stamped on the scan no longer lines up with it
            page.turned += [text_of([each]) for each in known if not each.table]
            known, page.rules = [each for each in known if each.table], []
        if quarters % 2:
            left, top, right, bottom = page.box
            page.box = page.box._replace(right=left + bottom - top, bottom=top + right - left)
        origin = complex(page.box.left, page.box.top)
        new = [line for line in legible if not _is_known(line.corners / scale + origin, known)]
        page.rows = rows_of(known + (_fragments(new, scale, origin) if new else []))
        return Scan(bool(new), is_partial)


def _is_known(corners: NDArray[np.complex128], known: Row) -> bool:
    """Whether the line is one that the page also has as text."""
    box = Box(corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max())
    width = sum(
        each.right - each.left for each in known if box.holds(*each.centre) and not each.is_value
    )
    middle = corners.mean()
    return bool(width * 2 > box.right - box.left) or any(
        each.box.holds(middle.real, middle.imag) for each in known if not each.is_value
    )


def _read_upright(image: NDArray[np.uint8], quarters: int) -> tuple[list[_Line], int]:
    lines = _read(np.rot90(image, quarters))
    tall = sum(line.height for line in lines if line.height > 2 * line.length)
    if tall > sum(line.length for line in lines):
        quarters = (quarters + 1) % 4
        lines = _read(np.rot90(image, quarters))
    if lines and _confidence(lines) < _SURE:
        turned = _read(np.rot90(image, quarters + 2))
        if _confidence(turned) > max(_confidence(lines), _SURE):
            return turned, (quarters + 2) % 4
    return lines, quarters


def _confidence(lines: list[_Line]) -> float:
    total = sum(line.length for line in lines)
    return sum(line.score * line.length for line in lines) / total if total else 0


def _read(image: NDArray[np.uint8]) -> list[_Line]:
    """Crops to the ink first, since the model overlooks a few words on an empty page."""
    is_inked = image.min(axis=2) < _PAPER
    ys, xs = np.flatnonzero(is_inked.any(axis=1)), np.flatnonzero(is_inked.any(axis=0))
    if not len(xs):
        return []
    top, left = max(ys[0] - _BORDER, 0), max(xs[0] - _BORDER, 0)
    found = _engine()(np.ascontiguousarray(image[top : ys[-1] + _BORDER, left : xs[-1] + _BORDER]))
    if not getattr(found, "txts", None):
        return []
    corners = found.boxes[..., 0] + left + 1j * (found.boxes[..., 1] + top)
    lines = map(_Line, found.txts, found.scores, corners, strict=True)
    # In a script that it does not know, the model reads only the punctuation, and is sure of it.
    return [
        line._replace(score=0) if line.is_sparse else line for line in lines if not line.is_shape
    ]


def _fragments(lines: list[_Line], scale: float, origin: complex) -> Row:
    """Straightens a page that was scanned askew, and evens out the sizes of its lines."""
    longest = sorted(lines, key=lambda line: -line.length)[: len(lines) // 3 + 1]
    skew = median(float(np.angle(line.corners[1] - line.corners[0])) for line in longest)
    usual = median(line.height for line in lines)
    fragments = []
    for line in lines:
        corners = line.corners * np.exp(-1j * skew) / scale + origin
        size = (usual if 0.6 < line.height / usual < 1.5 else line.height) / scale / _PADDING
        left, right = float(corners.real.min()), float(corners.real.max())
        margin = min(size / 4, (right - left) / 4)
        baseline = float(corners.imag.mean()) + 0.3 * size
        fragments.append(Fragment(line.text.strip(), left + margin, right - margin, baseline, size))
    return fragments


@cache
def _engine() -> Any:
    # ONNX Runtime reports to its maker unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import rapidocr

    # Given no paths, RapidOCR downloads a model that it finds missing or changed.
    models = os.path.join(os.path.dirname(rapidocr.__file__), "models")
    paths = {part: f"{models}/PP-OCRv6_{part.lower()}_small.onnx" for part in ("Det", "Rec")}
    if not all(map(os.path.exists, paths.values())):
        raise ImportError("RapidOCR's models are missing")
    return rapidocr.RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.text_score": 0.0,
            "Global.use_cls": False,  # it turns single lines, and at times the wrong ones
            "Det.limit_type": "max",
            "Det.limit_side_len": _DETECTION_PIXELS,
            "Rec.rec_batch_num": 1,  # a batch is padded to its longest line
            **{f"{part}.model_path": path for part, path in paths.items()},
        }
    )
