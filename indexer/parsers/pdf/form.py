"""Writes what was filled into a form where it stands, beside its label."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from indexer.parsers.markdown import one_line
from indexer.parsers.pdf.direction import logical
from indexer.parsers.pdf.geometry import Box, Fragment, Row, turn_box

_BOXES = (pdfium_c.FPDF_FORMFIELD_CHECKBOX, pdfium_c.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (pdfium_c.FPDF_FORMFIELD_COMBOBOX, pdfium_c.FPDF_FORMFIELD_LISTBOX)
_UNSEEN = pdfium_c.FPDF_ANNOT_FLAG_HIDDEN | pdfium_c.FPDF_ANNOT_FLAG_NOVIEW
_NOT_COMMENTS = (pdfium_c.FPDF_ANNOT_LINK, pdfium_c.FPDF_ANNOT_POPUP)
_TICKED, _UNTICKED = "[x]", "[ ]"
_EMPTY = "___"  # so that its label is not read with the next field's value
_SIZE = 10  # points, where no label gives one


class Annotations:
    def __init__(self, page: pdfium.PdfPage, quarters: int) -> None:
        self.values: list[tuple[Box, str]] = []
        self.has_comments = False
        rect = pdfium_c.FS_RECTF()
        for index in range(pdfium_c.FPDFPage_GetAnnotCount(page.raw)):
            annotation = pdfium_c.FPDFPage_GetAnnot(page.raw, index)
            if value := one_line(self._value(page, annotation)):
                pdfium_c.FPDFAnnot_GetRect(annotation, rect)
                box = turn_box((rect.left, rect.bottom, rect.right, rect.top), quarters)
                self.values.append((box, logical(value)))  # reversed twice, it is as it was
            pdfium_c.FPDFPage_CloseAnnot(annotation)
        if all(value == _EMPTY for _, value in self.values):
            self.values = []

    def _value(self, page: pdfium.PdfPage, annotation: Any) -> str:
        kind = pdfium_c.FPDFAnnot_GetSubtype(annotation)
        if kind in _NOT_COMMENTS or pdfium_c.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            return ""
        if kind == pdfium_c.FPDF_ANNOT_WIDGET and page.formenv:
            return _field_value(page.formenv.raw, annotation)
        if kind == pdfium_c.FPDF_ANNOT_WIDGET:  # joining files can lose the list of fields
            if state := _string(pdfium_c.FPDFAnnot_GetStringValue, annotation, b"AS"):
                return _UNTICKED if state == "Off" else _TICKED
            return _string(pdfium_c.FPDFAnnot_GetStringValue, annotation, b"V")
        contents = _string(pdfium_c.FPDFAnnot_GetStringValue, annotation, b"Contents")
        if kind == pdfium_c.FPDF_ANNOT_FREETEXT:  # typed onto a form that has no fields
            return contents
        self.has_comments |= bool(contents) or kind == pdfium_c.FPDF_ANNOT_FILEATTACHMENT
        return ""


def with_values(printed: Row, values: list[tuple[Box, str]]) -> Row:
    placed = []
    for box, value in values:
        line = min(box.bottom, box.top + 2.4 * _SIZE)  # a tall field's label is at its top
        level = [each for each in printed if box.top - 2 < each.centre[1] < line + 2]
        nearest = min(level, key=lambda each: _distance(each, box), default=None)
        is_box = value in (_TICKED, _UNTICKED)
        if is_box and (label := _label_of_box(level, box)):
            label.text = f"{value} {label.text}"
            label.left, label.is_value = box.left, True
        elif not is_box and (label := _label_above(printed, level, box, values)):
            label.text = f"{label.text.removesuffix(':')}: {value}"
            label.is_value = True
        elif value != _EMPTY or any(each.left > box.left for each in level):
            baseline = nearest.baseline if nearest else (box.top + line) / 2 + 0.3 * _SIZE
            size = nearest.size if nearest else _SIZE
            right = min(box.right, box.left + len(value) * size / 2)
            placed.append(Fragment(value, box.left + 1, right, baseline, size, is_value=True))
    return printed + placed


def _distance(label: Fragment, box: Box) -> float:
    return max(label.left - box.right, box.left - label.right)


def _label_of_box(level: Row, box: Box) -> Fragment | None:
    """The words just after it, unless those before it are nearer."""
    near = [each for each in level if _distance(each, box) < 2 * each.size]
    nearest = min(
        (each for each in near if not each.text.endswith((":", "?"))),
        key=lambda each: _distance(each, box),
        default=None,
    )
    return nearest if nearest and nearest.left >= box.left else None


def _label_above(
    printed: Row, level: Row, box: Box, values: list[tuple[Box, str]]
) -> Fragment | None:
    if any(each.left < box.left for each in level):
        return None
    if any(
        abs(other.left - box.left) < 2 and -2 < other.top - box.bottom < 6 for other, _ in values
    ):
        return None  # the words above head a whole column of fields
    for each in printed:
        is_above = -each.size < box.top - each.baseline < each.size
        if is_above and abs(each.left - box.left) < each.size and not each.is_value:
            return each
    return None


def _field_value(form: Any, field: Any) -> str:
    kind = pdfium_c.FPDFAnnot_GetFormFieldType(form, field)
    if kind in _BOXES:
        return _TICKED if pdfium_c.FPDFAnnot_IsChecked(form, field) else _UNTICKED
    if kind in _CHOICES:  # their value is a code, and the label is what is shown
        chosen = [
            _string(pdfium_c.FPDFAnnot_GetOptionLabel, form, field, option)
            for option in range(pdfium_c.FPDFAnnot_GetOptionCount(form, field))
            if pdfium_c.FPDFAnnot_IsOptionSelected(form, field, option)
        ]
        if chosen:
            return ", ".join(chosen)
    elif kind != pdfium_c.FPDF_FORMFIELD_TEXTFIELD:
        return ""
    if pdfium_c.FPDFAnnot_GetFormFieldFlags(form, field) & pdfium_c.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _string(pdfium_c.FPDFAnnot_GetFormFieldValue, form, field) or _EMPTY


def _string(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
