"""Hand a file to the reader of its format."""

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.cleaning import normalise
from unmask.pipelines.readers.document import DocumentText, ReadError
from unmask.pipelines.readers.encoding import decode_text


def read_document(data: bytes, name: str) -> DocumentText:
    """The text of a file. Raises `ReadError`, whose message starts with `name`."""
    try:
        limits.check_size(len(data), limits.MAX_FILE_BYTES, "bytes")
        if b"%PDF-" in data[:1024]:
            from unmask.pipelines.readers.pdf import read_pdf

            return read_pdf(data, limits.Budget())
        if name.lower().endswith((".html", ".htm")):
            from unmask.pipelines.readers.html_text import read_html

            return read_html(data, limits.Budget())
        return DocumentText(normalise(decode_text(data)))
    except ReadError as error:
        raise error.about(name) from None
    except Exception as error:
        raise ReadError("damaged", f"{name}: the file is damaged ({error})") from error
