"""Text from a picture of a page, with RapidOCR and the models in its wheel."""

import math
import os
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from PIL import Image

from unmask.pipelines.readers.document import ReadError
from unmask.pipelines.readers.layout import page_text
from unmask.pipelines.readers.lines import Piece, gather_lines
from unmask.pipelines.readers.marks import Box, Mark, Page, character_boxes

_ADVICE = 'run `pip install ".[ocr]"` in the folder of unmask, then try again'
_DETECTION_PIXELS = 2_500_000
_DETECTION_SIDE = 736  # the detector would enlarge a narrower picture without bound
_LONGEST_SIDE = 8_000
_MIN_CONFIDENCE = 0.5
_ORIENTATION_SAMPLES = 4

Quad = list[tuple[float, float]]  # corners, clockwise from the start of the text's top edge


class _Reading(NamedTuple):
    text: str
    score: float
    centres: list[float]  # of each character but spaces, as shares of the line's length


def require_ocr(what: str) -> None:
    """Raise a passing `ReadError` that starts with `what` unless OCR can run."""
    try:
        _engine()
    except (ImportError, OSError) as error:
        cause = "" if isinstance(error, ModuleNotFoundError) else f" (OCR did not start: {error})"
        raise ReadError("needs_ocr", f"{what}; {_ADVICE}{cause}", passing=True) from None


@cache
def _engine() -> Any:
    import onnxruntime
    import rapidocr

    onnxruntime.disable_telemetry_events()
    settings: dict[str, Any] = {"Global.log_level": "critical", "Global.max_side_len": _LONGEST_SIDE}
    # Several readers run at once, and a batch is padded to its longest line.
    settings["EngineConfig.onnxruntime.intra_op_num_threads"] = max(1, min(4, (os.cpu_count() or 1) // 2))
    settings["Rec.rec_batch_num"] = 1
    settings["Global.return_word_box"] = True
    for stage in ("Det", "Rec"):
        # Given a path, RapidOCR never turns to its download site.
        model = Path(rapidocr.__file__).with_name("models") / f"PP-OCRv6_{stage.lower()}_small.onnx"
        if not model.exists():
            raise FileNotFoundError("this release of rapidocr does not hold the PP-OCRv6 models")
        settings[f"{stage}.model_path"] = str(model)
    return rapidocr.RapidOCR(params=settings)


def recognise(picture: Image.Image, located: bool) -> Page:
    """The text of an RGB picture, whichever way up it is."""
    quads = _detect(picture)
    if not quads:
        return Page("", picture.size)
    if sum(map(_height, quads)) > sum(map(_width, quads)):
        quads = [quad[1:] + quad[:1] for quad in quads]
    samples = sorted(quads, key=lambda quad: abs(_width(quad) / _height(quad) - 8))[:_ORIENTATION_SAMPLES]
    as_found, turned = (
        sum(reading.score for reading in _read(picture, [quad[turn:] + quad[:turn] for quad in samples]))
        for turn in (0, 2)
    )
    if turned > as_found:
        quads = [quad[2:] + quad[:2] for quad in quads]

    # The slope of the longest lines is the skew of the scan.
    longest = sorted(quads, key=_width)[-max(len(quads) // 3, 1) :]
    along = [median((quad[1][axis] - quad[0][axis]) / _width(quad) for quad in longest) for axis in (0, 1)]
    pieces = [
        _piece(reading, quad, *along)
        for quad, reading in zip(quads, _read(picture, quads), strict=True)
        if reading.score >= _MIN_CONFIDENCE and reading.text
    ]
    for order, piece in enumerate(piece for line in gather_lines(pieces) for piece in line):
        piece.order = order
    trail: list[Mark] | None = [] if located else None
    text = page_text(pieces, trail)

    def as_shown(box: Box) -> Box:
        left, top, right, bottom = box
        return left / picture.width, top / picture.height, right / picture.width, bottom / picture.height

    return Page(text, picture.size, character_boxes(text, trail, as_shown) if trail else None)


def _detect(picture: Image.Image) -> list[Quad]:
    scale = min(math.sqrt(_DETECTION_PIXELS / math.prod(picture.size)), _LONGEST_SIDE / max(picture.size))
    scale = min(scale, max(1.0, min(2.0, _DETECTION_SIDE / min(picture.size))))
    width, height = (max(round(side * scale), 1) for side in picture.size)
    canvas = Image.new("RGB", (max(width, _DETECTION_SIDE), max(height, _DETECTION_SIDE)), "white")
    canvas.paste(picture.resize((width, height)))
    boxes = _engine()(canvas, use_det=True, use_cls=False, use_rec=False).boxes
    return [] if boxes is None else [[(x / scale, y / scale) for x, y in box.tolist()] for box in boxes]


def _read(picture: Image.Image, quads: list[Quad]) -> list[_Reading]:
    import numpy

    crops = []
    for quad in quads:
        corners = [coordinate for corner in (0, 3, 2, 1) for coordinate in quad[corner]]
        size = math.ceil(_width(quad)), math.ceil(_height(quad))
        crop = picture.transform(
            size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, fillcolor="white"
        )
        crops.append(numpy.ascontiguousarray(numpy.asarray(crop)[:, :, ::-1]))
    result = _engine().recognize_txt(crops)
    return [
        _Reading(
            text.strip(), score, [(at + 0.5) / words.line_txt_len for word in words.word_cols for at in word]
        )
        for text, score, words in zip(result.txts, result.scores, result.word_results, strict=True)
    ]


def _marks(reading: _Reading, quad: Quad) -> list[Mark]:
    """Each character reaches half way to its neighbours, but not across a gap."""
    characters = "".join(reading.text.split())
    if len(characters) != len(reading.centres):
        return [Mark(characters, _part(quad, 0, 1))]
    reach = 0.6 * median([b - a for a, b in pairwise(reading.centres)] or [1])
    edges = [0, *((a + b) / 2 for a, b in pairwise(reading.centres)), 1]
    return [
        Mark(character, _part(quad, max(start, centre - reach), min(end, centre + reach)))
        for character, centre, (start, end) in zip(characters, reading.centres, pairwise(edges), strict=True)
    ]


def _part(quad: Quad, start: float, end: float) -> Box:
    """The box around a stretch of a line."""
    xs, ys = (
        [a[axis] + share * (b[axis] - a[axis]) for a, b in (quad[:2], quad[:1:-1]) for share in (start, end)]
        for axis in (0, 1)
    )
    return min(xs), min(ys), max(xs), max(ys)


def _piece(reading: _Reading, quad: Quad, cos: float, sin: float) -> Piece:
    xs = [x * cos + y * sin for x, y in quad]
    middle = sum(y * cos - x * sin for x, y in quad) / 4
    size = 0.75 * _height(quad)  # the detector pads its boxes
    padding = min(0.2 * size, _width(quad) / 4)
    left, right = min(xs) + padding, max(xs) - padding
    return Piece(reading.text, left, right, middle + 0.3 * size, size, 0, _marks(reading, quad))


def _width(quad: Quad) -> float:
    return max(math.dist(quad[0], quad[1]), 1.0)


def _height(quad: Quad) -> float:
    return max(math.dist(quad[0], quad[3]), 1.0)
