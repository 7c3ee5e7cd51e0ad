"""Cuts a page's text layer into spans: runs of characters at one height, with no gap."""

import ctypes
import math
import re
import unicodedata
from collections import Counter, defaultdict, deque
from itertools import chain, pairwise, repeat

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from numpy.typing import NDArray

from indexer.parsers.pdf.direction import RIGHT_TO_LEFT, seen_order
from indexer.parsers.pdf.geometry import (
    CELL_GAP,
    DESCENT,
    SIDEWAYS,
    Box,
    Fragment,
    Row,
    turn,
    turn_box,
)
from indexer.parsers.pdf.wrapping import UNSPACED

_LINE = re.compile("[^\r\n]{1,5000}+")
_LEADER = re.compile(r"\. ?\. ?\. ?\. ?\. ?\.[. ]*+")
_NUMBER = re.compile("[0-9]++")
_BLANK = re.compile("___++")
_LIGATURE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")  # and radicals that stand for ideographs
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\u200e\u200f\u202a-\u202e\ufeff\uffff]")
_UNMAPPED = re.compile("[\0\1\3-\x08\x0e-\x1f\x80-\x9f\ufffd]")
_PRIVATE = re.compile("[\ue000-\uf8ff]")
_SAMPLES = 15  # characters, to find which way the text runs
_SLANT = 0.1  # of a quarter turn: a scan's text layer may lean this much
_RAISED = 0.35  # ems
_GAP, _SPACE, _SHIFT, _TOUCHING = 0.4, 0.15, 0.12, 0.03  # shares of a character's height

type _Boxes = NDArray[np.float32]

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
        self._unnamed = len(_UNMAPPED.findall(self._text))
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
        unnamed = self._unnamed + len(_PRIVATE.findall(self._text))
        return unnamed > 2 and unnamed * 2 > len(self._inked)

    @property
    def has_unnamed_letters(self) -> bool:
        """More than the odd symbol of a formula."""
        return self._unnamed > 10 + len(self._inked) / 50

    def spans(self, rules: list[Box], walls: list[Box], has_values: bool) -> tuple[Row, Row]:
        """Gives the upright spans, cut at a table's `walls`, and the text that runs other ways.

        A span's text starts with a space if one was drawn before it.
        """
        text, places = self._text, np.arange(len(self._text))
        if "....." in text or ". . . ." in text:
            text = _LEADER.sub(_spaces, text)
        if has_values:  # they are written over the blanks
            text = _BLANK.sub(_spaces, text)
        if not text.isascii() and RIGHT_TO_LEFT.search(text):
            text, places = self._as_seen(text)
        inked = self._inked
        if text is not self._text:
            inked = np.array([at for at, each in enumerate(text) if each.strip()], np.intp)
        if not len(inked):
            return [], []
        raised = self._raise_digits(text, places)
        boxes = self._boxes[places[inked]]
        text = self._without_false_spaces(text, places, inked, boxes)
        letters = self._with_strikes(text, places, inked, rules)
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
        spans: Row = []
        turned: Row = []
        last_turned = -1
        x, y = ctypes.c_double(), ctypes.c_double()
        for (start, end), at, left, right, height in measures:
            if self._runs_down:
                size, baseline = height, self._boxes[at, 3] - DESCENT * height
            elif abs((self._angle(at) - self.quarters + 2) % 4 - 2) > _SLANT:
                if start != last_turned or self._is_far(turned[-1], at):
                    turned.append(
                        Fragment("", left, right, self._boxes[at, 3].item() - 1, SIDEWAYS, at)
                    )
                turned[-1].text += text[start:end]
                last_turned = end
                continue
            else:
                size = self._size(at, height)
                pdfium_c.FPDFText_GetCharOrigin(self._page, at, x, y)
                baseline = turn(x.value, y.value, self.quarters)[1]
                if at in raised:
                    size, baseline = size * 0.7, baseline - size * _RAISED
            if (words := _cleaned("".join(letters[start:end]).lstrip("\0\r\n"))).strip():
                spans.append(Fragment(words, left, right, baseline, max(size, 0.1), at))
        for each in turned:
            each.text = _cleaned(each.text).strip()
        return spans, [each for each in turned if each.text]

    def _with_strikes(
        self, text: str, places: NDArray[np.intp], inked: NDArray[np.intp], rules: list[Box]
    ) -> list[str]:
        """Marks the words that a rule runs through, if it starts and ends with them."""
        letters = list(text)
        left, top, right, bottom = self._boxes[places[inked]].T
        middle, centre, height = (top + bottom) / 2, (left + right) / 2, bottom - top
        x, y = ctypes.c_double(), ctypes.c_double()
        for rule in rules:
            is_level = np.abs(middle - rule.top) < height / 4
            struck = np.flatnonzero(is_level & (rule.left < centre) & (centre < rule.right))
            if len(struck) < 2 or struck[-1] - struck[0] >= len(struck):
                continue
            first, last = struck[0], struck[-1]
            pdfium_c.FPDFText_GetCharOrigin(self._page, int(places[inked[first]]), x, y)
            rise = (turn(x.value, y.value, self.quarters)[1] - rule.top) / height[first]
            gaps = np.subtract([*left[struck], rule.right], [rule.left, *right[struck]])
            if 0.1 < rise < 0.45 and np.abs(gaps).max() < CELL_GAP * height[first]:
                letters[inked[first]] = "~~" + letters[inked[first]]
                letters[inked[last]] += "~~"
        return letters

    def _raise_digits(self, text: str, places: NDArray[np.intp]) -> set[int]:
        """A font can have raised digits of its own, which stand on the line as others do."""
        raised = set()
        left, right, bottom, top, x, y = (ctypes.c_double() for _ in range(6))
        for number in _NUMBER.finditer(text) if not self._runs_down else ():
            for at in reversed(places[number.start() : number.end()].tolist()):
                pdfium_c.FPDFText_GetCharBox(self._page, at, left, right, bottom, top)
                ink = turn_box((left.value, bottom.value, right.value, top.value), self.quarters)
                _, upper, _, lower = self._boxes[at].tolist()
                if lower - ink.bottom < 0.35 * (lower - upper) or ink.bottom - ink.top < 1:
                    break
                pdfium_c.FPDFText_GetCharOrigin(self._page, at, x, y)
                rise = turn(x.value, y.value, self.quarters)[1] - ink.bottom
                if rise < 0.5 * (ink.bottom - ink.top):
                    break
                raised.add(at)
                self._boxes[at, 1::2] -= rise
        return raised

    def _without_false_spaces(
        self, text: str, places: NDArray[np.intp], inked: NDArray[np.intp], boxes: _Boxes
    ) -> str:
        """pdfium adds spaces and line ends between some letters that stand as close as others."""
        gaps = (boxes[1:, 0] - boxes[:-1, 2]) / np.maximum(boxes[1:, 3] - boxes[1:, 1], 0.1)
        spaced = np.diff(inked) > 1
        usual = np.roll(np.where(spaced, 0, gaps), 1).clip(0, _SPACE * 1.2)
        tight = np.flatnonzero(spaced & (gaps < usual + _TOUCHING) & (gaps > -_GAP)).tolist()
        if not tight:
            return text
        letters = list(text)
        for index in tight:
            start, end = inked[index] + 1, inked[index + 1]
            if RIGHT_TO_LEFT.search(text, start - 1, end + 1):
                continue
            for at in range(start, end):
                if text[at] in "\r\n" or pdfium_c.FPDFText_IsGenerated(self._page, int(places[at])):
                    letters[at] = "\0"
        return "".join(letters)

    def _is_far(self, turned: Fragment, at: int) -> bool:
        """Whether a character starts another line of text that runs up or down the page."""
        left, _, right, _ = self._boxes[at]
        is_upright = abs(self._angle(at) - round(self._angle(at))) < _SLANT
        is_sideways = is_upright and (round(self._angle(at)) - self.quarters) % 2 == 1
        return is_sideways and bool(left > turned.right - 1 or right < turned.left + 1)

    def _angle(self, at: int) -> float:
        """In quarter turns, anticlockwise."""
        pdfium_c.FPDFText_GetMatrix(self._page, at, self._matrix)
        angle = math.atan2(self._matrix.b, self._matrix.a) * 2 / math.pi
        return angle + 2 if pdfium_c.FPDFText_GetFontSize(self._page, at) < 0 else angle

    def _size(self, at: int, height: float) -> float:
        """Uses the matrix that `_angle` read. A bitmap font's stated size can be anything."""
        scale = math.hypot(self._matrix.c, self._matrix.d)
        size: float = pdfium_c.FPDFText_GetFontSize(self._page, at) * scale
        is_sound = size > height / 4 and (size < height * 3 or not self._text[at].isalnum())
        return size if is_sound else height * 1.3

    def _is_written_downwards(self) -> bool:
        if self._text.isascii() or len(UNSPACED.findall(self._text)) * 2 < len(self._inked):
            return False
        moves = np.abs(np.diff(self._boxes[self._inked, :2], axis=0))
        return bool((moves[:, 1] > 2 * moves[:, 0]).sum() > max(0.7 * len(moves), 5))

    def _as_seen(self, text: str) -> tuple[str, NDArray[np.intp]]:
        """Undoes pdfium's guess at the order of reading, which breaks ligatures and numbers."""
        boxes = self._boxes.tolist()
        seen: list[tuple[str, int]] = []
        for places in _lines(text, boxes):
            if not any(RIGHT_TO_LEFT.match(text[at]) for at in places):
                seen += [*((text[at], at) for at in places), ("\n", 0)]
                continue
            # The spaces that pdfium adds have no width.
            places = [at for at in places if text[at] != " " or boxes[at][2] > boxes[at][0]]
            places = _with_whole_clusters(text, places, boxes)
            letters = "".join(text[at] for at in places)
            order = seen_order(letters, [(boxes[at][0], boxes[at][2]) for at in places])
            # A letter with vowel marks may be boxed by its ink alone, and seem to stand apart.
            is_pointed = " " in letters and any(map(unicodedata.combining, letters))
            height = max(boxes[at][3] - boxes[at][1] for at in places)
            before, marks = None, ""
            for at in (places[index] for index in order):
                if unicodedata.combining(text[at]):
                    marks += text[at]
                    continue
                gap = 0 if before is None else boxes[at][0] - boxes[before][2]
                if gap > (2 if is_pointed else 1) * _SPACE * height:
                    seen.append((" ", at))
                elif is_pointed and before is not None and RIGHT_TO_LEFT.match(text[at]):
                    self._boxes[at, 0] = min(boxes[at][0], boxes[before][2])
                    self._boxes[at, 1::2] = self._boxes[before, 1::2]
                seen += [(each, at) for each in marks + text[at]]
                before, marks = before if text[at] == " " else at, ""
            seen.append(("\n", 0))
        return "".join(each for each, _ in seen), np.array([at for _, at in seen], np.intp)


def _with_whole_clusters(text: str, places: list[int], boxes: list[list[float]]) -> list[int]:
    """Where a file spells out a letter with its marks, pdfium gives each a slice of their box.

    It may also give the letter a second time. Mends `boxes`, and leaves the repeats out.
    """
    if not any(unicodedata.combining(text[at]) for at in places):
        return places
    slices: defaultdict[tuple[float, ...], list[list[int]]] = defaultdict(list)
    for at in sorted(places, key=lambda at: boxes[at][0]):
        left, top, right, bottom = boxes[at]
        clusters = slices[round(right - left, 2), top, bottom]
        if clusters and left < right and abs(boxes[clusters[-1][-1]][2] - left) < 0.01:
            clusters[-1].append(at)
        else:
            clusters.append([at])
    for cluster in chain.from_iterable(slices.values()):
        if sum(not unicodedata.combining(text[at]) for at in cluster) == 1:
            whole = [*boxes[cluster[0]][:2], *boxes[cluster[-1]][2:]]
            for at in cluster:
                boxes[at] = whole
    kept = []
    ends: dict[str, float] = {}
    for at in sorted(places, key=lambda at: boxes[at][0]):
        left, _, right, _ = boxes[at]
        if (left + right) / 2 > ends.get(text[at], -math.inf):
            kept.append(at)
            ends[text[at]] = right
    return sorted(kept)


def _lines(text: str, boxes: list[list[float]]) -> list[list[int]]:
    """The places of each line's characters. pdfium may end a line at any mark."""
    lines: list[list[int]] = []
    top = bottom = 0.0
    for line in _LINE.finditer(text):
        places = range(*line.span())
        _, upper, _, lower = max((boxes[at] for at in places), key=lambda box: box[3] - box[1])
        if lines and (top < (upper + lower) / 2 < bottom or upper < (top + bottom) / 2 < lower):
            lines[-1] += places
            top, bottom = max((top, bottom), (upper, lower), key=lambda each: each[1] - each[0])
        else:
            lines.append(list(places))
            top, bottom = upper, lower
    return lines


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
    outward[:, :2] *= -1
    return outward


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


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _cleaned(text: str) -> str:
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    if not text.isprintable() or "  " in text:
        text = " " * text[:1].isspace() + " ".join(_CONTROL.sub("", text).split())
    return text
