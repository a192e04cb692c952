"""PDF, page by page: the text layer where there is one, OCR where there is not."""

import threading
from contextlib import closing

import pypdfium2
import pypdfium2.raw as pdfium
from PIL import Image

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.detection import unsupported
from unmask.pipelines.readers.document import DocumentText, ReadError, encrypted_error, join_pages
from unmask.pipelines.readers.layout import page_text
from unmask.pipelines.readers.marks import Box, Mark, Page, character_boxes, turned
from unmask.pipelines.readers.pdf_forms import filled_values, place_values
from unmask.pipelines.readers.pdf_scans import Content, classify, scanned_page
from unmask.pipelines.readers.pdf_text import Frame, Glyph, pieces_by_direction, read_glyphs

_UNREAD_FIGURE = "[Picture not read: the ocr extra is not installed]"
_PDFIUM = threading.Lock()  # it must not run in two threads, even on different files


def read_pdf(data: bytes, budget: limits.Budget) -> DocumentText:
    return join_pages(page.text for page in read_pages(data, budget, located=False))


def read_pages(data: bytes, budget: limits.Budget, located: bool) -> list[Page]:
    with _PDFIUM, closing(_open(data)) as document:
        limits.check_size(len(document), limits.MAX_PAGES, "pages")
        form_type = document.get_formtype()
        if form_type == pdfium.FORMTYPE_XFA_FULL:
            raise unsupported("a dynamic XFA form", "print it to PDF from Adobe Reader")
        if form_type != pdfium.FORMTYPE_NONE:
            _load_form(document)
        pages, contents = [], []
        for index in range(len(document)):
            with closing(document[index]) as page:
                glyphs = read_glyphs(page)
                pages.append(_layer(page, glyphs, located))
                contents.append(classify(page, glyphs))
                budget.write(len(pages[-1].text))
        _read_pictures(document, pages, contents, budget, located)
    return pages


def page_picture(data: bytes, index: int, size: tuple[int, int]) -> Image.Image:
    """A page as a viewer shows it, as large as fits in `size`."""
    with _PDFIUM, closing(_open(data)) as document:
        if document.get_formtype() != pdfium.FORMTYPE_NONE:
            _load_form(document)
        with closing(document[index]) as page:
            scale = min(most / max(side, 1) for most, side in zip(size, page.get_size(), strict=True))
            return page.render(scale=scale).to_pil().convert("RGB")


def _read_pictures(
    document: pypdfium2.PdfDocument,
    pages: list[Page],
    contents: list[Content],
    budget: limits.Budget,
    located: bool,
) -> None:
    """Fill in the pages that take OCR. Without it, a scan fails the file and a figure leaves a note."""
    unread = [index for index, content in enumerate(contents) if content is not Content.TEXT]
    if not unread:
        return
    from unmask.pipelines.readers.ocr import require_ocr

    try:
        require_ocr(_describe_scans(unread, len(pages)))
    except ReadError:
        if Content.SCAN in contents or 2 * len(unread) >= len(pages):
            raise
        for index in unread:
            pages[index].text += f"\n{_UNREAD_FIGURE}"
        return
    budget.scan(len(unread))
    for index in unread:
        with closing(document[index]) as page:
            pages[index] = max(pages[index], scanned_page(page, located), key=lambda read: len(read.text))


def _open(data: bytes) -> pypdfium2.PdfDocument:
    # PDFium would rebuild what it can of an interrupted download, and lose the rest without a word.
    if data.rfind(b"endobj") > data.rfind(b"startxref"):
        raise ValueError("its end is missing")
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise encrypted_error() from None
        raise


def _load_form(document: pypdfium2.PdfDocument) -> None:
    # With a configuration of our own, no script in the file is ever run.
    document.init_forms(pdfium.FPDF_FORMFILLINFO(version=2, xfa_disabled=True))


def _layer(page: pypdfium2.PdfPage, glyphs: list[Glyph], located: bool) -> Page:
    directions = pieces_by_direction(glyphs) or [(Frame(page.get_rotation()), [])]
    frame, main = directions[0]
    main += place_values(list(filled_values(page)), frame, main)
    trail: list[Mark] | None = [] if located else None
    text = "\n\n".join(page_text(pieces, trail) for _, pieces in directions)
    if not trail:
        return Page(text, page.get_size())
    left, bottom, right, top = page.get_bbox()
    width, height, turns = max(right - left, 1), max(top - bottom, 1), page.get_rotation() // 90

    def as_shown(box: Box) -> Box:
        across, down = (
            sorted((x - left) / width for x in box[::2]),
            sorted((top - y) / height for y in box[1::2]),
        )
        return turned((across[0], down[0], across[1], down[1]), turns)

    return Page(text, page.get_size(), character_boxes(text, trail, as_shown))


def _describe_scans(scans: list[int], page_count: int) -> str:
    if len(scans) == page_count:
        return "it has no text layer, and takes OCR to read"
    numbers = ", ".join(str(index + 1) for index in scans[:10]) + (" and others" if len(scans) > 10 else "")
    subject = f"page {numbers} has" if len(scans) == 1 else f"pages {numbers} have"
    return f"{subject} no text layer, so it takes OCR to read all {page_count} pages"
