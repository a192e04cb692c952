"""What a reader returns, and how it fails."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from unmask.pipelines.readers.cleaning import tidy
from unmask.schemas.errors import UnmaskError


@dataclass(frozen=True)
class DocumentText:
    """A document's text, with the offset of each page if its format has pages."""

    text: str
    page_starts: tuple[int, ...] = ()

    def page_at(self, offset: int) -> int | None:
        """The page, counted from 1, that holds a character; None if there are no pages."""
        return bisect_right(self.page_starts, offset) or None


class ReadError(UnmaskError):
    """A file cannot be read. `passing` means that the same bytes may read well later."""

    def __init__(self, code: str, message: str, passing: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.passing = passing

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, str(self), self.passing)

    def about(self, subject: str) -> "ReadError":
        """The same error, with the file or part that it concerns named in front."""
        return type(self)(self.code, f"{subject}: {self}", self.passing)


class BinaryDataError(ReadError):
    """The bytes are neither text nor any known kind of document."""


def encrypted_error() -> ReadError:
    return ReadError("encrypted", "the file is encrypted; save a copy without the password")


def join_pages(pages: Iterable[str]) -> DocumentText:
    """Pages with an empty line between them. A blank page takes no room but keeps its number."""
    parts: list[str] = []
    starts: list[int] = []
    length = 0
    for page in map(tidy, pages):
        starts.append(length)
        if page:
            parts.append(page)
            length += len(page) + 2
    text = "\n\n".join(parts)
    return DocumentText(text, tuple(min(start, len(text)) for start in starts))
