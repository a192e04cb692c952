"""What was filled in on a PDF page: form fields and typed-on text."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from unmask.pipelines.readers.lines import Piece
from unmask.pipelines.readers.marks import Box, Mark
from unmask.pipelines.readers.pdf_text import Frame

_TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_UNSHOWN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_FONT_SIZE = 10.0


def filled_values(page: pypdfium2.PdfPage) -> Iterator[tuple[str, Box]]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        try:
            rect = pdfium.FS_RECTF()
            if pdfium.FPDFAnnot_GetFlags(annotation) & _UNSHOWN or not pdfium.FPDFAnnot_GetRect(
                annotation, rect
            ):
                continue
            if text := _shown_text(page.formenv, annotation).strip():
                yield text, (rect.left, rect.bottom, rect.right, rect.top)
        finally:
            pdfium.FPDFPage_CloseAnnot(annotation)


def place_values(values: list[tuple[str, Box]], frame: Frame, printed: list[Piece]) -> list[Piece]:
    """Each value as a piece on the line of its label, and next to it in reading order."""
    placed = []
    for text, box in values:
        left, right = frame.span(box)
        top, bottom = sorted((frame.down(*box[:2]), frame.down(*box[2:])))
        size = max(min(_FONT_SIZE, bottom - top), 1.0)
        middle = min((top + bottom) / 2, top + size)
        value = Piece(
            " ".join(text.split()),
            left,
            min(right, left + 0.5 * size * len(text)),
            middle + 0.3 * size,
            size,
            0,
            [Mark(text, box)],
        )
        beside = [piece for piece in printed if top - 1 <= piece.middle <= bottom + 1]

        def distance(piece: Piece, left: float = left, right: float = right, middle: float = middle) -> float:
            return max(piece.left - right, left - piece.right, 0) + 2 * abs(piece.middle - middle)

        if label := min(beside or printed, key=distance, default=None):
            value.order = label.order + (0.5 if label.left <= left or not beside else -0.5)
            if beside:
                value.baseline, value.size = label.baseline, label.size
            if beside and label.left < left and not text.startswith("["):
                value.left = max(left, label.right + 1.1 * label.size)  # far enough for a tab
                value.right = max(value.right, value.left)
        placed.append(value)
    return placed


def _shown_text(form: Any, annotation: Any) -> str:
    subtype = pdfium.FPDFAnnot_GetSubtype(annotation)
    if subtype == pdfium.FPDF_ANNOT_FREETEXT:
        return _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != pdfium.FPDF_ANNOT_WIDGET:
        return ""
    if not form:  # programs that merge PDFs often keep the fields but lose the form
        if _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"FT") == "Btn":
            state = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"AS")
            return "[ ]" if state == "Off" else "[x]" if state else ""
        return _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in _TICKED:
        return "[x]" if pdfium.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    if kind in _CHOSEN:
        options = range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = [option for option in options if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, option)]
        if chosen:
            return ", ".join(
                _string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, option) for option in chosen
            )
    elif kind != pdfium.FPDF_FORMFIELD_TEXTFIELD:
        return ""
    if pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """Call one of PDFium's getters twice: for the length, then for the UTF-16 text."""
    length = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(length)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), length)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
