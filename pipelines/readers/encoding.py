"""Bytes to text, by byte-order mark, declaration or content."""

import codecs
import re

from unmask.pipelines.readers.document import ReadError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def decode_text(data: bytes) -> str:
    """The characters of a text file, unchanged but for its byte-order mark. Raises `ReadError`."""
    return decode_declared(data, None)


def decode_declared(data: bytes, charset: str | None) -> str:
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return data[len(mark) :].decode(codec, "replace")
    if re.search(b"\0", data):
        raise ReadError("unsupported", "this is binary data, not text or a supported format")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
