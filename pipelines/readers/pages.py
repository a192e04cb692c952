"""PDFs and scans as pictures, with the place of each character of their text."""

from array import array
from collections import Counter
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from types import ModuleType
from typing import NamedTuple

from PIL import Image

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.cleaning import tidy
from unmask.pipelines.readers.detection import detect_format
from unmask.pipelines.readers.dispatch import read_document
from unmask.pipelines.readers.document import DocumentText, ReadError, join_pages
from unmask.pipelines.readers.marks import Box, Page, turned

GRID = 10_000
_PICTURE_SIZE = (1_800, 8_000)
_PAGED = {"pdf": "pdf", "image": "images"}


class PageMap(NamedTuple):
    """A page, turned so that its text is upright."""

    size: tuple[float, float]
    turns: int  # quarters, clockwise
    # Left, top, right and bottom of each character, from 0 to GRID; all 0 for one without a place.
    boxes: "array[int]"


@dataclass(frozen=True)
class MappedText(DocumentText):
    pages: tuple[PageMap, ...] = ()


def read_mapped(data: bytes, name: str) -> MappedText:
    """The text that `read_document` gives, with a map of each page if it is a PDF or a scan."""
    reader = _paged_reader(data, name)
    if reader is None:
        document = read_document(data, name)
        return MappedText(document.text, document.page_starts)
    try:
        pages: list[Page] = reader.read_pages(data, limits.Budget(), located=True)
    except ReadError as error:
        raise error.about(name) from None
    document = join_pages(page.text for page in pages)
    return MappedText(document.text, document.page_starts, tuple(map(_upright, pages)))


def page_picture(data: bytes, name: str, index: int, turns: int) -> Image.Image:
    reader = _paged_reader(data, name)
    assert reader is not None
    picture: Image.Image = reader.page_picture(data, index, _PICTURE_SIZE[:: -1 if turns % 2 else 1])
    return picture.rotate(-90 * turns, expand=True)


def _paged_reader(data: bytes, name: str) -> ModuleType | None:
    module = _PAGED.get(detect_format(data, name))
    return import_module(f"{__package__}.{module}") if module else None


def _upright(page: Page) -> PageMap:
    boxes = page.boxes or []
    turns = _turns(page)
    edges = (edge for box in boxes for edge in (turned(box, turns) if box else (0, 0, 0, 0)))
    width, height = page.size
    return PageMap(
        (height, width) if turns % 2 else (width, height),
        turns,
        array("H", (round(GRID * min(max(edge, 0), 1)) for edge in edges)),
    )


def _turns(page: Page) -> int:
    """From the way that Latin letters and digits follow each other: other scripts run in several ways."""
    votes: Counter[int] = Counter()
    for (first, a), (second, b) in pairwise(zip(tidy(page.text), page.boxes or [], strict=False)):
        if a and b and a != b and (first + second).isascii():
            across, down = (_centre(b, axis, page) - _centre(a, axis, page) for axis in (0, 1))
            votes[(0 if across > 0 else 2) if abs(across) > abs(down) else (3 if down > 0 else 1)] += 1
    turns, count = votes.most_common(1)[0] if votes else (0, 0)
    return turns if 4 * count > len(page.text) else 0


def _centre(box: Box, axis: int, page: Page) -> float:
    return (box[axis] + box[axis + 2]) * page.size[axis] / 2
