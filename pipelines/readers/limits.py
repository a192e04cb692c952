"""How large and how deep a file may be. docs/formats.md states the same figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from unmask.pipelines.readers.document import ReadError

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_TEXT_CHARACTERS = 50_000_000
MAX_PAGES = 5_000
MAX_OCR_PAGES = 500
MAX_PIXELS = 150_000_000
MAX_MARKUP_DEPTH = 200
MAX_HTML_DEPTH = 2_000
MAX_ATTACHMENT_DEPTH = 10
MAX_ATTACHMENTS = 1_000


def too_large(limit: int, unit: str) -> ReadError:
    return ReadError(
        "too_large", f"it has more than {limit:,} {unit}, the limit; split it or make it smaller"
    )


def check_size(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise too_large(limit, unit)


def check_depth(depth: int, limit: int, what: str) -> None:
    if depth > limit:
        raise ReadError("too_deep", f"{what} nested more than {limit:,} deep, the limit")


@dataclass
class Budget:
    """What one file has used, its attachments included, so that nesting cannot multiply a limit."""

    unpacked_bytes: int = 0
    characters: int = 0
    ocr_pages: int = 0
    attachments: int = 0
    depth: int = 0

    def unpack(self, size: int) -> None:
        self.unpacked_bytes += size
        check_size(self.unpacked_bytes, MAX_UNPACKED_BYTES, "bytes when unpacked")

    def write(self, characters: int) -> None:
        self.characters += characters
        check_size(self.characters, MAX_TEXT_CHARACTERS, "characters of text")

    def scan(self, pages: int) -> None:
        self.ocr_pages += pages
        check_size(self.ocr_pages, MAX_OCR_PAGES, "pages that need OCR")

    @contextmanager
    def inside(self) -> Iterator["Budget"]:
        """Enter an attachment."""
        self.attachments += 1
        check_size(self.attachments, MAX_ATTACHMENTS, "attachments")
        check_depth(self.depth + 1, MAX_ATTACHMENT_DEPTH, "attachments are")
        self.depth += 1
        try:
            yield self
        finally:
            self.depth -= 1
