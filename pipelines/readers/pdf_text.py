"""A PDF page's text layer, as pieces with positions."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

import pypdfium2
import pypdfium2.raw as pdfium

from unmask.pipelines.readers.lines import CELL_GAP, Piece
from unmask.pipelines.readers.marks import Box, Mark

# Gaps, in font sizes.
_WORD_GAP = 0.15
_SPACED_PIECE_GAP = 0.8
_HYPHENS = (0x02, 0xAD, 0xFFFE)  # as PDFium reports one that ends a line
_LEADER = re.compile(r"_{3,}|[.·]{4,}|…{2,}")
_NO_MEANING = re.compile("[\x00-\x1f\ud800-\uf8ff\ufffd]")
_SPACING_ACCENTS = dict(zip("´`¨ˆ˜¸ˇ˚", "\u0301\u0300\u0308\u0302\u0303\u0327\u030c\u030a", strict=True))


@dataclass(slots=True)
class Glyph(Mark):
    origin: tuple[float, float]
    size: float
    degrees: float
    after_space: bool
    after_guessed_space: bool


class Frame:
    """The page as seen by a reader of text that runs at an angle: x along the text, y downwards."""

    def __init__(self, degrees: float) -> None:
        self._cos, self._sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))

    def down(self, x: float, y: float) -> float:
        return x * self._sin - y * self._cos

    def span(self, box: Box) -> tuple[float, float]:
        left, bottom, right, top = box
        centre = ((left + right) * self._cos + (bottom + top) * self._sin) / 2
        width = right - left if abs(self._cos) > abs(self._sin) else top - bottom
        return centre - abs(width) / 2, centre + abs(width) / 2


def read_glyphs(page: pypdfium2.PdfPage) -> list[Glyph]:
    """The page's characters in the file's order; none if its fonts do not say what they mean."""
    text_page = page.get_textpage()
    handle = text_page.raw
    left, bottom, right, top = page.get_bbox()
    box, matrix, x, y = pdfium.FS_RECTF(), pdfium.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    glyphs: list[Glyph] = []
    after_space = guessed_space = on_page = False
    unmapped = 0
    for index in range(text_page.count_chars()):
        code = pdfium.FPDFText_GetUnicode(handle, index)
        text = "-" if code in _HYPHENS else chr(code) if code <= 0x10FFFF else "\ufffd"
        if 0xDC00 <= code < 0xE000 and glyphs and "\ud800" <= glyphs[-1].text < "\udc00":
            glyphs[-1].text = (glyphs[-1].text + text).encode("utf-16", "surrogatepass").decode("utf-16")
            continue
        if text.isspace():
            # PDFium adds spaces by its own guess, in the gaps between cells too.
            guessed_space = True
            after_space = after_space or not pdfium.FPDFText_IsGenerated(handle, index)
            on_page = on_page and text != "\n"
            continue
        pdfium.FPDFText_GetLooseCharBox(handle, index, box)
        # A line that runs over the edge is kept whole; one that is cropped away is dropped.
        on_page = on_page or (
            box.right >= left and box.left <= right and box.top >= bottom and box.bottom <= top
        )
        if not on_page:
            continue
        pdfium.FPDFText_GetMatrix(handle, index, matrix)
        pdfium.FPDFText_GetCharOrigin(handle, index, x, y)
        unmapped += pdfium.FPDFText_HasUnicodeMapError(handle, index) == 1
        font_size = pdfium.FPDFText_GetFontSize(handle, index)
        degrees = math.degrees(math.atan2(matrix.b, matrix.a)) + 180 * (font_size < 0)
        stretch = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
        size = max(abs(font_size) * stretch, 0.6 * min(box.top - box.bottom, box.right - box.left), 0.1)
        corners = box.left, box.bottom, box.right, box.top
        glyphs.append(Glyph(text, corners, (x.value, y.value), size, degrees, after_space, guessed_space))
        after_space = guessed_space = False
    text_page.close()
    meaningless = len(_NO_MEANING.findall("".join(glyph.text for glyph in glyphs)))
    garbled = meaningless > 0.5 * len(glyphs) or (
        meaningless > 0.08 * len(glyphs) and unmapped > 0.5 * len(glyphs)
    )
    return [] if garbled else glyphs


def pieces_by_direction(glyphs: list[Glyph]) -> list[tuple[Frame, list[Piece]]]:
    """The pieces of each direction in which text runs, the fullest first."""
    directions: dict[int, list[Glyph]] = defaultdict(list)
    for glyph in _without_leaders(glyphs):
        directions[round(glyph.degrees / 30) * 30 % 360].append(glyph)
    result = []
    for nominal, members in sorted(directions.items(), key=lambda entry: -len(entry[1])):
        skew = median((glyph.degrees - nominal + 180) % 360 - 180 for glyph in members)
        frame = Frame(nominal + skew)
        result.append((frame, _pieces(members, frame)))
    return result


def _without_leaders(glyphs: list[Glyph]) -> list[Glyph]:
    """Rows of dots and lines to write on become the gaps that they stand for."""
    text = "".join(glyph.text for glyph in glyphs)
    leaders = {index for match in _LEADER.finditer(text) for index in range(*match.span())}
    return [glyph for index, glyph in enumerate(glyphs) if index not in leaders]


def _pieces(glyphs: list[Glyph], frame: Frame) -> list[Piece]:
    pieces: list[Piece] = []
    last = Piece("", 0, 0, 0, 0, 0)  # the glyph before
    tracking = math.inf  # the gap before that, which is wide within a letter-spaced word
    for glyph in glyphs:
        this = Piece(glyph.text, *frame.span(glyph.box), frame.down(*glyph.origin), glyph.size, len(pieces))
        joint = _joint(last, this, glyph.after_space) if pieces else None
        gap = (this.left - last.right) / this.size
        if joint and gap > _WORD_GAP and not glyph.after_guessed_space and gap < tracking + 0.1:
            joint = "" if this.baseline == last.baseline else joint
        tracking = gap if joint == "" else math.inf
        if joint is None:
            pieces.append(Piece(this.text, this.left, this.right, this.baseline, this.size, this.order))
        else:
            piece = pieces[-1]
            if last.text in _SPACING_ACCENTS and this.left < (last.left + last.right) / 2 < this.right:
                # TeX draws an accent, then its letter beneath.
                piece.text = piece.text[:-1] + this.text.replace("ı", "i") + _SPACING_ACCENTS[last.text]
            else:
                piece.text += joint + this.text
            piece.left, piece.right = min(piece.left, this.left), max(piece.right, this.right)
            if this.size > piece.size:
                piece.size, piece.baseline = this.size, this.baseline
        pieces[-1].marks.append(glyph)
        last = this

    distinct: dict[tuple[str, int, int], Piece] = {}  # bold is sometimes faked by printing twice
    for piece in pieces:
        piece.text = " ".join(word for word in piece.text.split(" ") if _NO_MEANING.sub("", word))  # icons
        if piece.text:
            distinct.setdefault(
                (piece.text, round(piece.left / piece.size), round(piece.baseline / piece.size * 2)), piece
            )
    return list(distinct.values())


def _joint(last: Piece, this: Piece, after_space: bool) -> str | None:
    """What goes between two glyphs of one piece; None if the second starts a new piece."""
    size = max(last.size, this.size)
    shift = abs(this.baseline - last.baseline) / size
    gap = (this.left - last.right) / size
    if this.right < last.left + 0.01 * size:  # a step backwards
        if not any(unicodedata.bidirectional(glyph.text) in ("R", "AL", "NSM") for glyph in (last, this)):
            return None
        gap = (last.left - this.right) / size
    if shift > 0.55 or gap > (_SPACED_PIECE_GAP if after_space else CELL_GAP):
        return None
    raised_digits = shift > 0.2 and last.text.isdigit() and this.text.isdigit()  # 12⁹⁹ is not 1299
    return " " if after_space or gap > _WORD_GAP or raised_digits else ""
