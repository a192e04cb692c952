"""The lines of a text file of any size, gzipped or not, in the encoding that it was saved in."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from unmask.pipelines.readers import ReadError
from unmask.pipelines.readers.code_pages import guess_code_page

MAX_LINE_CHARACTERS = 64_000_000
# Bytes that are not valid in the file's encoding are kept as lone surrogates, so that one row can be refused.
UNDECODED = re.compile("[\udc80-\udcff]")

_BLOCK = 2**20
_ENOUGH_EVIDENCE = 2**16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError)


def read_lines(file: IO[bytes]) -> Iterator[str]:
    """Each line with its ending. `file` must be able to seek. Raises `ReadError`."""
    try:
        compressed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        stream: Any = gzip.GzipFile(fileobj=file, mode="rb") if compressed else file
        encoding = _encoding_of(stream)
        stream.seek(0)
        with io.TextIOWrapper(stream, encoding, "surrogateescape", newline="") as text:
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    limit = f"{MAX_LINE_CHARACTERS:,} characters"
                    raise ReadError("too_large", f"a line is longer than {limit}, the limit")
                yield line
    except _DAMAGE as error:
        raise ReadError("damaged", f"the file is damaged or cut short ({error})") from error


def _encoding_of(stream: IO[bytes]) -> str:
    start = stream.read(4096)
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    stream.seek(0)
    sample = _lines_beyond_ascii(stream)
    as_utf8 = sample.decode("utf-8", "surrogateescape")
    if 2 * len(UNDECODED.findall(as_utf8)) <= len(_NOT_ASCII.findall(as_utf8)):
        return "utf-8"
    return guess_code_page(sample)


def _lines_beyond_ascii(stream: IO[bytes]) -> bytes:
    """The first accented letter may be on the last line."""
    sample = bytearray()
    try:
        while len(sample) < _ENOUGH_EVIDENCE and (block := stream.read(_BLOCK) + stream.readline(_BLOCK)):
            if not block.isascii():
                for line in block.splitlines(keepends=True):
                    if not line.isascii() and len(sample) < _ENOUGH_EVIDENCE:
                        sample += line
    except _DAMAGE:
        pass  # the lines before the damage are still worth reading
    return bytes(sample)
