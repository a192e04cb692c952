"""The words of a PDF page's text layer, with their positions."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from unmask.pipelines.readers.lines import Word

_WORD_GAP = 0.17  # in font sizes


class _Glyph(NamedTuple):
    text: str
    degrees: int
    left: float
    right: float
    baseline: float
    size: float
    after_space: bool


def upright(x: float, y: float, degrees: int) -> tuple[float, float]:
    """A point of the page as seen by a reader of text that runs at `degrees`: y grows downwards."""
    if degrees == 0:
        return x, -y
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cos + y * sin, x * sin - y * cos


def words_by_direction(text_page: Any) -> dict[int, list[Word]]:
    """Words, keyed by the angle at which they run."""
    directions: dict[int, list[Word]] = defaultdict(list)
    word = None
    degrees = 0
    for order, glyph in enumerate(_glyphs(text_page)):
        if word and glyph.degrees == degrees and _continues(word, glyph):
            word.text += glyph.text
            word.left, word.right = min(word.left, glyph.left), max(word.right, glyph.right)
        else:
            word = Word(glyph.text, glyph.left, glyph.right, glyph.baseline, glyph.size, order)
            degrees = glyph.degrees
            directions[degrees].append(word)
    return directions


def _continues(word: Word, glyph: _Glyph) -> bool:
    gap = max(glyph.left - word.right, word.left - glyph.right)
    return (
        not glyph.after_space
        and abs(glyph.baseline - word.baseline) < 0.2 * word.size
        and gap < _WORD_GAP * word.size
    )


def _glyphs(text_page: Any) -> Iterator[_Glyph]:
    box, matrix = pdfium.FS_RECTF(), pdfium.FS_MATRIX()
    x, y = ctypes.c_double(), ctypes.c_double()
    after_space = False
    for index in range(pdfium.FPDFText_CountChars(text_page)):
        code = pdfium.FPDFText_GetUnicode(text_page, index)
        text = "-" if code in (2, 0xAD, 0xFFFE) else chr(code) if code <= 0x10FFFF else "\ufffd"
        if text.isspace():
            after_space = after_space or text not in "\r\n"
            continue
        pdfium.FPDFText_GetLooseCharBox(text_page, index, box)
        pdfium.FPDFText_GetMatrix(text_page, index, matrix)
        pdfium.FPDFText_GetCharOrigin(text_page, index, x, y)
        font_size = pdfium.FPDFText_GetFontSize(text_page, index)
        degrees = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) * 15 % 360
        size = abs(font_size) * math.hypot(matrix.c, matrix.d) or 1.0
        ends = upright(box.left, box.top, degrees)[0], upright(box.right, box.bottom, degrees)[0]
        yield _Glyph(
            text, degrees, min(ends), max(ends), upright(x.value, y.value, degrees)[1], size, after_space
        )
        after_space = False
