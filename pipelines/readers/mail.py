"""What EML and MSG messages share: the order of their text, and how attachments are read."""

from collections.abc import Iterable

from unmask.pipelines.readers.cleaning import one_line
from unmask.pipelines.readers.detection import is_image
from unmask.pipelines.readers.dispatch import read_within
from unmask.pipelines.readers.document import BinaryDataError, DocumentText, ReadError, join_pages
from unmask.pipelines.readers.limits import Budget
from unmask.pipelines.readers.package import Package

SHOWN_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")


def message_text(headers: dict[str, str], parts: Iterable[str]) -> str:
    lines = [f"{name}: {one_line(headers[name])}" for name in SHOWN_HEADERS if headers.get(name)]
    return join_pages(["\n".join(lines), *parts]).text


def attachment_text(data: bytes, name: str, budget: Budget, *, inline: bool = False) -> str:
    """An attached document that cannot be read fails its message; other files are named in the text."""
    name = one_line(name) or "unnamed"
    with budget.inside():
        try:
            if inline and _is_logo(data, name):
                return ""
            return f"Attachment: {name}\n{read_within(data, name, budget).text}"
        except BinaryDataError:
            return f"Attachment: {name} (not a document, not read)"
        except ReadError as error:
            raise ReadError(error.code, f"attachment {error}", error.passing) from None


def _is_logo(data: bytes, name: str) -> bool:
    if not is_image(data):
        return False
    from unmask.pipelines.readers.images import is_decoration

    try:
        return is_decoration(data)
    except ReadError as error:
        raise error.about(name) from None


def read_attached_archive(data: bytes, budget: Budget) -> DocumentText:
    archive = Package(data, budget)
    names = [name for name in archive.files() if not name.startswith("__MACOSX/")]
    return DocumentText(join_pages(attachment_text(archive.read(name), name, budget) for name in names).text)
