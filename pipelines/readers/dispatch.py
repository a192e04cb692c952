"""Hand a file to the reader of its format."""

from importlib import import_module

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.detection import claims_binary_format, detect_format, unsupported
from unmask.pipelines.readers.document import BinaryDataError, DocumentText, ReadError

# Format: module and function. A module, and so its library, is imported when first needed.
_READERS = {
    "text": ("plain", "read_text"),
    "markdown": ("plain", "read_markdown"),
    "csv": ("plain", "read_csv"),
    "html": ("html_text", "read_html"),
    "pdf": ("pdf", "read_pdf"),
    "image": ("images", "read_image"),
    "docx": ("docx", "read_docx"),
    "pptx": ("pptx", "read_pptx"),
    "xlsx": ("xlsx", "read_xlsx"),
    "xls": ("xls", "read_xls"),
    "odf": ("odf", "read_odf"),
    "rtf": ("rtf", "read_rtf"),
    "eml": ("eml", "read_eml"),
    "msg": ("msg", "read_msg"),
    "zip": ("mail", "read_attached_archive"),
}


def read_document(data: bytes, name: str) -> DocumentText:
    """The text of a file. Raises `ReadError`, whose message starts with `name`."""
    return read_within(data, name, limits.Budget())


def read_within(data: bytes, name: str, budget: limits.Budget) -> DocumentText:
    """`read_document` for a file or an attachment, which shares its message's budget."""
    try:
        return _read(data, name, budget)
    except BinaryDataError as error:
        if claims_binary_format(name):
            raise ReadError(
                "damaged", f"{name}: the content is not what the name says; get a new copy"
            ) from None
        raise error.about(name) from None
    except ReadError as error:
        raise error.about(name) from None
    except MemoryError:
        raise ReadError("out_of_memory", f"{name}: not enough memory to read it", passing=True) from None
    except RecursionError:
        raise ReadError("too_deep", f"{name}: its parts are nested too deeply to read") from None
    except ImportError as error:
        raise ReadError("missing_library", f"{name}: {error}; install unmask again", passing=True) from error
    except Exception as error:  # parsers of foreign bytes fail in every way
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ReadError(
            "damaged", f"{name}: the file is damaged or cut short ({cause}); get a new copy"
        ) from error


def _read(data: bytes, name: str, budget: limits.Budget) -> DocumentText:
    limits.check_size(len(data), limits.MAX_FILE_BYTES, "bytes")
    kind = detect_format(data, name)
    if kind == "zip" and not budget.depth:
        raise unsupported("a ZIP archive", "unpack it")
    module, function = _READERS[kind]
    document: DocumentText = getattr(import_module(f"{__package__}.{module}"), function)(data, budget)
    limits.check_size(len(document.text), limits.MAX_TEXT_CHARACTERS, "characters of text")
    return document
