"""One document on its way from a source to a row."""

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from unmask.pipelines.corrections import Correction
from unmask.pipelines.readers import ReadError

_SURROGATE = re.compile("[\ud800-\udfff]")


class Place(NamedTuple):
    """Where a dataset holds a row."""

    part: str
    offset: int


@dataclass(slots=True, eq=False)
class Document:
    source: str | None
    position: int = 0  # in the input, from 0
    row: int | None = None
    # `_id` and the kept columns: this document's are at `index` in `copied`.
    copied: pa.RecordBatch | None = None
    index: int = 0
    id: str | None = None  # as text
    mark: str = ""  # changes when the row moves, or its kept columns change
    hash: str | None = None  # None if no verdict on the content was reached, so that it is tried again
    text: str = ""
    page_starts: tuple[int, ...] = ()
    error: ReadError | None = None
    replaces: Place | None = None
    correction: Correction | None = None
    acceptance: str = ""  # the name of its correction, or of the one that its stored row has

    def fail(self, error: ReadError) -> None:
        self.error = error
        if error.passing and not (self.correction and self.correction.is_whole):
            self.hash = None


def identity(source: str | None, row: int | None, id: str | None) -> bytes:
    """A row with an id is the same document wherever it moves in its table; one without is its place."""
    # Only the source is hashed, so that neighbours in a table are mostly neighbours in an index on disk.
    place = f"id {id!a}" if id is not None else "" if row is None else f"row {row:012}"
    return hashlib.blake2b(ascii(source).encode(), digest_size=16).digest() + place.encode()


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def valid_unicode(text: str) -> str:
    """Half a surrogate pair, which JSON can spell and Arrow cannot hold, becomes U+FFFD in its place."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def unreadable(source: str, error: OSError) -> ReadError:
    return ReadError("unreadable", f"{source}: cannot be opened ({error.strerror or error})", passing=True)
