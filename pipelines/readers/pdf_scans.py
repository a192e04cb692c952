"""PDF pages whose words are not in their text layer."""

import math
from collections import Counter
from enum import Enum, auto

import pypdfium2
import pypdfium2.raw as pdfium

from unmask.pipelines.readers.marks import Page
from unmask.pipelines.readers.pdf_text import Glyph

_MARGIN = 0.1  # of the page, where scanners and signing services stamp their own text
_STAMP_CHARACTERS = 60
_FULL_PAGE = 0.65  # more than the area within ordinary margins
_OUTLINE_SEGMENTS = 1_000  # a line or two of letters drawn as curves
_DOTS_PER_POINT = 200 / 72
_RENDERED_PIXELS = 16_000_000


class Content(Enum):
    TEXT = auto()
    FIGURE = auto()  # a picture on a typeset page, under its running head
    SCAN = auto()


def classify(page: pypdfium2.PdfPage, glyphs: list[Glyph]) -> Content:
    left, bottom, right, top = page.get_bbox()
    width, height = max(right - left, 1), max(top - bottom, 1)
    in_body = sum(
        abs((x - left) / width - 0.5) < 0.5 - _MARGIN / 2 and abs((y - bottom) / height - 0.5) < 0.5 - _MARGIN
        for x, y in (glyph.origin for glyph in glyphs)
    )
    if in_body >= _STAMP_CHARACTERS:
        return Content.TEXT
    picture_area = 0.0
    segments = texts = 0
    for item in page.get_objects():
        if item.type == pdfium.FPDF_PAGEOBJ_IMAGE:
            picture_area += _area(item)
        elif item.type == pdfium.FPDF_PAGEOBJ_PATH:
            segments += pdfium.FPDFPath_CountSegments(item)
        elif item.type == pdfium.FPDF_PAGEOBJ_TEXT:
            if glyphs and pdfium.FPDFTextObj_GetTextRenderMode(item) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE:
                return Content.TEXT  # a scanner has done the OCR
            texts += 1
    covered = picture_area / (width * height)
    if in_body:
        # A few words over a picture: a stamp on a scan if it looks like paper, else a title on a photograph.
        unread = covered > 0.3 and _ink_and_paper(page)[1] > 0.7
    elif glyphs:
        unread = (covered > 0.1 or segments > 5 * _OUTLINE_SEGMENTS) and _ink_and_paper(page)[0] > 0
    else:
        unread = (covered > 0.02 or segments > _OUTLINE_SEGMENTS or texts > 0) and _ink_and_paper(page)[0] > 0
    if not unread:
        return Content.TEXT
    return Content.FIGURE if glyphs and covered < _FULL_PAGE else Content.SCAN


def scanned_page(page: pypdfium2.PdfPage, located: bool) -> Page:
    from unmask.pipelines.readers.ocr import recognise

    width, height = page.get_size()
    scale = min(_DOTS_PER_POINT, math.sqrt(_RENDERED_PIXELS / max(width * height, 1)))
    return recognise(page.render(scale=scale).to_pil().convert("RGB"), located)


def _area(picture: pypdfium2.PdfObject) -> float:
    """An image fills the unit square, under its own matrix and those of the forms around it."""
    area = 1.0
    item: pypdfium2.PdfObject | None = picture
    while item is not None:
        matrix = item.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        item = item.container
    return area


def _ink_and_paper(page: pypdfium2.PdfPage) -> tuple[int, float]:
    """In a small rendering: how many pixels differ from the background, and the share that is light."""
    picture = page.render(scale=600 / max(*page.get_size(), 1), grayscale=True).to_pil().convert("L")
    levels = Counter(dict(enumerate(picture.histogram())))
    background = levels.most_common(1)[0][0]
    ink = sum(count for level, count in levels.items() if abs(level - background) > 40)
    return ink, sum(count for level, count in levels.items() if level > 200) / levels.total()
