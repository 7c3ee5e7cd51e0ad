"""Cuts a page's text layer into spans: runs of characters at one height, with no gap."""

import ctypes
import math
import re
import unicodedata
from collections import Counter, deque
from itertools import pairwise, repeat

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from numpy.typing import NDArray

from indexer.parsers.pdf.direction import RIGHT_TO_LEFT, seen_order
from indexer.parsers.pdf.geometry import DESCENT, Box, Fragment, turn
from indexer.parsers.pdf.wrapping import UNSPACED

_LINE = re.compile("[^\r\n]++")
_BLANK = re.compile("___++")
_LIGATURE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")  # and radicals that stand for ideographs
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\u200e\u200f\u202a-\u202e\ufeff\uffff]")
_UNMAPPED = re.compile("[\0\1\3-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]")
_SAMPLES = 15  # characters, to find which way the text runs
_SLANT = 0.1  # of a quarter turn: a scan's text layer may lean this much
_GAP, _SPACE, _SHIFT = 0.5, 0.15, 0.12  # shares of a character's height

# Takes plain addresses, which makes a call for every character several times cheaper.
_get_box = ctypes.cast(
    pdfium_c.FPDFText_GetLooseCharBox,
    ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p),
)


class Glyphs:
    def __init__(self, page: pdfium.PdfTextPage, quarters: int) -> None:
        """`quarters` is how the page is shown. It gives way to the turn that most text needs."""
        self._page = page.raw
        self._matrix = pdfium_c.FS_MATRIX()
        self._text = _characters(page)
        codes = np.frombuffer(self._text.encode("utf-32-le", "surrogatepass"), np.uint32)
        self._inked = np.flatnonzero((codes > ord(" ")) & (codes != ord("\xa0")))
        boxes = _loose_boxes(page, len(codes))
        samples = self._inked[:: len(self._inked) // _SAMPLES + 1].tolist()
        turns = Counter(round(self._angle(at)) % 4 for at in samples)
        self.quarters = turns.most_common(1)[0][0] if turns else quarters
        self._boxes = _turned(boxes, self.quarters)
        self._runs_down = self._is_written_downwards()
        if self._runs_down:
            self.quarters = (self.quarters - 1) % 4
            self._boxes = _turned(boxes, self.quarters)

    @property
    def is_garbled(self) -> bool:
        """Its fonts do not say which letters they draw."""
        return len(_UNMAPPED.findall(self._text)) * 3 > max(len(self._inked), 10)

    def spans(self, walls: list[Box], has_values: bool) -> tuple[list[Fragment], list[str]]:
        """Gives the upright spans, cut at a table's `walls`, and the text that runs other ways.

        A span's text starts with a space if one was drawn before it.
        """
        text, places = self._text, np.arange(len(self._text))
        if has_values:  # they are written over the blanks
            text = _BLANK.sub(lambda blank: " " * len(blank[0]), text)
        if not text.isascii() and RIGHT_TO_LEFT.search(text):
            text, places = self._as_seen(text)
        inked = self._inked
        if text is not self._text:
            inked = np.array([at for at, each in enumerate(text) if each.strip()], np.intp)
        if not len(inked):
            return [], []
        boxes = self._boxes[places[inked]]
        firsts = np.flatnonzero(_starts(boxes, np.diff(inked) > 1, walls))
        ends = inked[np.append(firsts[1:], len(inked)) - 1] + 1
        measures = zip(
            pairwise([0, *ends.tolist()]),
            places[inked[firsts]].tolist(),
            np.minimum.reduceat(boxes[:, 0], firsts).tolist(),
            np.maximum.reduceat(boxes[:, 2], firsts).tolist(),
            (boxes[firsts, 3] - boxes[firsts, 1]).tolist(),
            strict=True,
        )
        spans, turned = [], [""]
        x, y = ctypes.c_double(), ctypes.c_double()
        for (start, end), at, left, right, height in measures:
            if self._runs_down:
                size, baseline = height, self._boxes[at, 3] - DESCENT * height
            elif abs((self._angle(at) - self.quarters + 2) % 4 - 2) > _SLANT:
                turned[-1] += text[start:end]
                continue
            else:
                size = self._size(at, height)
                pdfium_c.FPDFText_GetCharOrigin(self._page, at, x, y)
                baseline = turn(x.value, y.value, self.quarters)[1]
            if turned[-1]:
                turned.append("")
            if (words := _cleaned(text[start:end].lstrip("\r\n"))).strip():
                spans.append(Fragment(words, left, right, baseline, max(size, 0.1), at))
        return spans, [words for each in turned if (words := _cleaned(each).strip())]

    def _angle(self, at: int) -> float:
        """In quarter turns, anticlockwise."""
        pdfium_c.FPDFText_GetMatrix(self._page, at, self._matrix)
        angle = math.atan2(self._matrix.b, self._matrix.a) * 2 / math.pi
        return angle + 2 * (pdfium_c.FPDFText_GetFontSize(self._page, at) < 0)

    def _size(self, at: int, height: float) -> float:
        """Uses the matrix that `_angle` read. A bitmap font's stated size can be anything."""
        scale = math.hypot(self._matrix.c, self._matrix.d)
        size: float = pdfium_c.FPDFText_GetFontSize(self._page, at) * scale
        return size if height / 4 < size < height * 3 else height * 1.3

    def _is_written_downwards(self) -> bool:
        if self._text.isascii() or len(UNSPACED.findall(self._text)) * 2 < len(self._inked):
            return False
        moves = np.abs(np.diff(self._boxes[self._inked, :2], axis=0))
        return bool((moves[:, 1] > 2 * moves[:, 0]).sum() > max(0.7 * len(moves), 5))

    def _as_seen(self, text: str) -> tuple[str, NDArray[np.intp]]:
        """Undoes pdfium's guess at the order of reading, which breaks ligatures and numbers."""
        boxes = self._boxes.tolist()
        seen: list[tuple[str, int]] = []
        for line in _LINE.finditer(text):
            places = list(range(*line.span()))
            if not RIGHT_TO_LEFT.search(line[0]):
                seen += [*zip(line[0], places, strict=True), ("\n", 0)]
                continue
            # The spaces that pdfium adds have no width.
            places = [at for at in places if text[at] != " " or boxes[at][2] > boxes[at][0]]
            letters = "".join(text[at] for at in places)
            edge = math.inf
            for index in seen_order(letters, [(boxes[at][0], boxes[at][2]) for at in places]):
                left, top, right, bottom = boxes[at := places[index]]
                if left - edge > _SPACE * (bottom - top):
                    seen.append((" ", at))
                seen.append((text[at], at))
                edge = right if edge == math.inf else max(edge, right)
            seen.append(("\n", 0))
        return "".join(each for each, _ in seen), np.array([at for _, at in seen], np.intp)


def _characters(page: pdfium.PdfTextPage) -> str:
    """One for each of pdfium's indexes. Its own text leaves some out."""
    count = page.count_chars()
    text: str = page.get_text_range(errors="replace")
    if len(text) != count:
        codes = map(pdfium_c.FPDFText_GetUnicode, repeat(page.raw), range(count))
        text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    return text.replace("\ufffe", "-").replace("\2", "-")  # a hyphen at a line's end


def _loose_boxes(page: pdfium.PdfTextPage, count: int) -> NDArray[np.float32]:
    boxes = np.zeros((count, 4), np.float32)  # each is an FS_RECTF
    addresses = range(boxes.ctypes.data, boxes.ctypes.data + boxes.nbytes, 4 * boxes.itemsize)
    handle = ctypes.cast(page.raw, ctypes.c_void_p)
    deque(map(_get_box, repeat(handle), range(count), addresses), maxlen=0)
    return boxes


def _turned(boxes: NDArray[np.float32], quarters: int) -> NDArray[np.float32]:
    """From left, top, right and bottom in the PDF's space, to the same on the turned page."""
    outward = np.roll(boxes * np.array([-1, 1, 1, -1], np.float32), quarters, axis=1)
    return outward * np.array([-1, -1, 1, 1], np.float32)


def _starts(
    boxes: NDArray[np.float32], spaced: NDArray[np.bool], walls: list[Box]
) -> NDArray[np.bool]:
    left, top, right, bottom = boxes.T
    height = np.minimum((bottom - top)[1:], (bottom - top)[:-1])
    gap = left[1:] - right[:-1]
    starts = (gap > _GAP * height) | (left[1:] < left[:-1] - height)
    starts |= np.maximum(np.abs(np.diff(bottom)), np.abs(np.diff(top))) > _SHIFT * height
    if walls:
        at = np.flatnonzero((spaced | (gap > _SPACE * height)) & ~starts)
        before, after, middle = left[at], right[at + 1], (top[at] + bottom[at]) / 2
        for wall in walls:
            beside = (wall.top < middle) & (middle < wall.bottom)
            starts[at[beside & (before < wall.left) & (wall.left < after)]] = True
    return np.append(True, starts)


def _cleaned(text: str) -> str:
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    if not text.isprintable() or "  " in text:
        text = " " * text[:1].isspace() + " ".join(_CONTROL.sub("", text).split())
    return text
