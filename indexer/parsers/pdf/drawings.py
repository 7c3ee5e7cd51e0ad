"""Finds a page's straight lines and pictures."""

import ctypes
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from indexer.parsers.pdf.geometry import Box, turn, turn_box

SNAP = 2.0  # points: lines this near are one line, or meet
_THICKEST = 3.5  # points
_MOST_SEGMENTS = 1000  # a longer path is a drawing
_MOST_PATHS = 20_000
_MOST_RULES = 400  # each way; more are a chart's or a map's
_DEEPEST = 15

type _Point = tuple[float, float]


class Drawings:
    def __init__(self, page: pdfium.PdfPage, quarters: int) -> None:
        self.pictures: list[Box] = []
        self.paths = 0
        self._quarters = quarters
        self._across: list[tuple[float, float, float]] = []
        self._down: list[tuple[float, float, float]] = []
        self._floats = [ctypes.c_float() for _ in range(4)]
        count = pdfium_c.FPDFPage_CountObjects(page.raw)
        self._visit((pdfium_c.FPDFPage_GetObject(page.raw, at) for at in range(count)), None, 0)
        self.rules = [Box(start, y, end, y) for y, start, end in _merged(self._across)]
        self.walls = [Box(x, start, x, end) for x, start, end in _merged(self._down)]

    def _visit(self, objects: Iterator[Any], outer: pdfium.PdfMatrix | None, depth: int) -> None:
        for drawn in objects:
            kind = pdfium_c.FPDFPageObj_GetType(drawn)
            if kind == pdfium_c.FPDF_PAGEOBJ_PATH:
                self.paths += 1
                if self.paths <= _MOST_PATHS:
                    self._add_path(drawn, outer)
            elif kind == pdfium_c.FPDF_PAGEOBJ_IMAGE:
                self.pictures.append(self._bounds(drawn, outer))
            elif kind == pdfium_c.FPDF_PAGEOBJ_FORM and depth < _DEEPEST:
                count = pdfium_c.FPDFFormObj_CountObjects(drawn)
                inner = (pdfium_c.FPDFFormObj_GetObject(drawn, at) for at in range(count))
                self._visit(inner, _matrix(drawn, outer), depth + 1)

    def _bounds(self, drawn: Any, outer: pdfium.PdfMatrix | None) -> Box:
        pdfium_c.FPDFPageObj_GetBounds(drawn, *self._floats)
        corners = [each.value for each in self._floats]
        return turn_box(outer.on_rect(*corners) if outer else corners, self._quarters)

    def _add_path(self, path: Any, outer: pdfium.PdfMatrix | None) -> None:
        count = pdfium_c.FPDFPath_CountSegments(path)
        if count > _MOST_SEGMENTS:
            return
        bounds = self._bounds(path, outer)
        if count <= 5 and self._add_if_thin(bounds):
            return
        if max(bounds.right - bounds.left, bounds.bottom - bounds.top) < 10 * SNAP:
            return  # a marker, or an outlined letter
        fill, stroke = ctypes.c_int(), ctypes.c_int()
        pdfium_c.FPDFPath_GetDrawMode(path, fill, stroke)
        if count <= 5 and not stroke.value:
            return  # a background
        for points in self._outlines(path, count, _matrix(path, outer)):
            for part in pairwise(points) if stroke.value else [points]:
                xs, ys = zip(*part, strict=True)
                self._add_if_thin(Box(min(xs), min(ys), max(xs), max(ys)))

    def _outlines(self, path: Any, count: int, matrix: pdfium.PdfMatrix) -> list[list[_Point]]:
        """Its runs of straight segments."""
        outlines: list[list[_Point]] = []
        x, y, *_ = self._floats
        for at in range(count):
            segment = pdfium_c.FPDFPath_GetPathSegment(path, at)
            if not at or pdfium_c.FPDFPathSegment_GetType(segment) != pdfium_c.FPDF_SEGMENT_LINETO:
                outlines.append([])
            pdfium_c.FPDFPathSegment_GetPoint(segment, x, y)
            on_page = matrix.on_point(x.value, y.value)
            outlines[-1].append(turn(on_page[0], on_page[1], self._quarters))
        return outlines

    def _add_if_thin(self, box: Box) -> bool:
        width, height = box.right - box.left, box.bottom - box.top
        if height <= _THICKEST < width:
            self._across.append(((box.top + box.bottom) / 2, box.left, box.right))
        elif width <= _THICKEST < height:
            self._down.append(((box.left + box.right) / 2, box.top, box.bottom))
        return min(width, height) <= _THICKEST


def _matrix(drawn: Any, outer: pdfium.PdfMatrix | None) -> pdfium.PdfMatrix:
    raw = pdfium_c.FS_MATRIX()
    pdfium_c.FPDFPageObj_GetMatrix(drawn, raw)
    matrix = pdfium.PdfMatrix.from_raw(raw)
    return matrix.multiply(outer) if outer else matrix


def _merged(lines: list[tuple[float, float, float]]) -> list[tuple[float, float, float]]:
    """Each is its place, start and end. Tables are often drawn a cell's side at a time."""
    snapped, place = [], float("-inf")
    for own, start, end in sorted(lines):
        place = own if own - place > SNAP else place
        snapped.append((place, start, end))
    merged: list[tuple[float, float, float]] = []
    for place, start, end in sorted(snapped):
        if merged and merged[-1][0] == place and start <= merged[-1][2] + 1.5 * SNAP:
            merged[-1] = (place, merged[-1][1], max(end, merged[-1][2]))
        else:
            merged.append((place, start, end))
    return merged if len(merged) <= _MOST_RULES else []
