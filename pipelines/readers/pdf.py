"""PDF, page by page."""

import pypdfium2

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.document import DocumentText, encrypted_error, join_pages
from unmask.pipelines.readers.layout import page_text
from unmask.pipelines.readers.pdf_words import words_by_direction


def read_pdf(data: bytes, budget: limits.Budget) -> DocumentText:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise encrypted_error() from None
        raise
    with document:
        limits.check_size(len(document), limits.MAX_PAGES, "pages")
        pages = []
        for page in document:
            text_page = page.get_textpage()
            directions = sorted(words_by_direction(text_page.raw).values(), key=len, reverse=True)
            pages.append("\n\n".join(map(page_text, directions)))
            page.close()
    return join_pages(pages)
