"""Scans and photographs, through OCR."""

import io
import warnings

from PIL import Image, ImageOps, ImageSequence

from unmask.pipelines.readers import limits, ocr
from unmask.pipelines.readers.document import DocumentText, ReadError, join_pages
from unmask.pipelines.readers.marks import Page

_WHAT = "it is a picture, which takes OCR to read"
_SMALLEST_DOCUMENT_SIDE = 300


def read_image(data: bytes, budget: limits.Budget) -> DocumentText:
    return join_pages(page.text for page in read_pages(data, budget, located=False))


def read_pages(data: bytes, budget: limits.Budget, located: bool) -> list[Page]:
    with _open(data) as picture:
        # Only in a TIFF are further frames pages; elsewhere they are previews or animation.
        is_paged = picture.format == "TIFF"
        budget.scan(getattr(picture, "n_frames", 1) if is_paged else 1)
        frames = ImageSequence.Iterator(picture) if is_paged else [picture]
        return [_read_frame(frame, located) for frame in frames]


def page_picture(data: bytes, index: int, size: tuple[int, int]) -> Image.Image:
    """A page as OCR sees it, no larger than `size`."""
    with _open(data) as picture:
        picture.seek(index)
        page = _as_page(picture)
    page.thumbnail(size)
    return page


def is_decoration(data: bytes) -> bool:
    """Whether a picture within a document is too small to be a page: a logo, an icon or a rule."""
    with _open(data) as picture:
        return min(picture.size) < _SMALLEST_DOCUMENT_SIDE


def _open(data: bytes) -> Image.Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit here is our own
        try:
            return Image.open(io.BytesIO(data))
        except Image.DecompressionBombError:
            raise limits.too_large(limits.MAX_PIXELS, "pixels") from None
        except Image.UnidentifiedImageError:
            raise ReadError("damaged", "the picture is damaged or cut short; get a new copy") from None


def _read_frame(frame: Image.Image, located: bool) -> Page:
    limits.check_size(frame.width * frame.height, limits.MAX_PIXELS, "pixels")
    frame.load()
    ocr.require_ocr(_WHAT)
    return ocr.recognise(_as_page(frame), located)


def _as_page(frame: Image.Image) -> Image.Image:
    across, down = frame.info.get("dpi", (1, 1))
    if down and 1.5 < across / down < 3:  # a fax has tall pixels
        frame = frame.resize((frame.width, round(frame.height * float(across / down))))
    frame = ImageOps.exif_transpose(frame)
    if frame.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        frame = frame.convert("I").point(lambda level: level / 256).convert("L")
    if frame.has_transparency_data:
        frame = Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame.convert("RGBA"))
    return frame.convert("RGB")
