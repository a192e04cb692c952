"""Bytes to text, by byte-order mark, declaration or content."""

import codecs
import re
import unicodedata

from unmask.pipelines.readers.code_pages import guess_code_page
from unmask.pipelines.readers.document import BinaryDataError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Programs that declare the left one write the right one, which contains it.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "big5": "cp950",
}
_NOT_CHARSETS = ("ascii", "utf-8", "utf-16", "utf-32", "idna", "punycode", "unicode-", "raw-unicode-")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SAMPLE_BYTES = 65_536


def decode_text(data: bytes) -> str:
    """The characters of a text file, unchanged but for its byte-order mark. Raises `ReadError`."""
    return decode_declared(data, None)


def decode_declared(data: bytes, charset: str | None) -> str:
    """`decode_text`, for bytes that name their charset. They are believed unless they show otherwise."""
    if wide := _wide_codec(data):
        text = data.decode(wide, "replace")
        _refuse_binary(text[:_SAMPLE_BYTES], wide=True)
    else:
        _refuse_binary((data.rstrip(b"\0") or data)[:_SAMPLE_BYTES].decode("latin-1"), wide=False)
        text = _decode_narrow(data.removeprefix(codecs.BOM_UTF8), _codec_named(charset))
    return text.removeprefix("\ufeff")


def preview(data: bytes) -> str:
    """The start of a file, decoded just well enough to recognise ASCII markup."""
    head = data[:_SAMPLE_BYTES]
    return head.decode(_wide_codec(head) or "utf-8", "replace").removeprefix("\ufeff")


def _wide_codec(data: bytes) -> str | None:
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return codec
    # Without a mark, the zero halves of spaces, digits and line ends give the width and order away.
    sample = data[:_SAMPLE_BYTES]
    if len(data) % 2 or sample.count(0) < 2:
        return None
    for codec in ("utf-32-le", "utf-32-be"):
        if len(data) % 4 == 0 and _odd_share(sample.decode(codec, "replace")) == 0:
            return codec
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    codec = "utf-16-le" if odd > even else "utf-16-be"
    text = sample.decode(codec, "replace")
    plain = len(re.findall("[\t\n\r -~]", text))
    lopsided = max(even, odd) > 3 * min(even, odd)
    # Chinese has few ASCII characters; but 8-bit text with a stray NUL has no bytes above 127 to speak of.
    likely = plain >= 0.1 * len(text) or (plain >= 2 and "\n" in text and not _is_utf8(sample))
    return codec if lopsided and likely and _odd_share(text) < 0.01 else None


def _is_utf8(data: bytes) -> bool:
    return "\ufffd" not in data.decode("utf-8", "replace")[:-1]


def _odd_share(text: str) -> float:
    odd = sum(
        char == "\ufffd" or (unicodedata.category(char) in ("Cc", "Cn", "Co") and not char.isspace())
        for char in text[:4096]
    )
    return odd / max(len(text[:4096]), 1)


def _refuse_binary(sample: str, *, wide: bool) -> None:
    # Random bytes are one tenth control characters; text has a stray one at most.
    controls = len(_CONTROL.findall(sample))
    if (
        controls > 1 + 0.03 * len(sample)
        or controls == len(sample) > 0
        or (wide and _odd_share(sample) > 0.08)
    ):
        raise BinaryDataError("unsupported", "this is binary data, not text or a supported format")


def _codec_named(charset: str | None) -> str | None:
    label = (charset or "").lower().removeprefix("x-").removesuffix("-i").replace("windows-874", "cp874")
    try:
        name = codecs.lookup(label).name
        b" ".decode(name, "ignore")  # fails for codecs that are not text encodings
    except (LookupError, ValueError):
        return None
    return None if name.startswith(_NOT_CHARSETS) else _SUPERSETS.get(name, name)


def _decode_narrow(data: bytes, declared: str | None) -> str:
    candidates = ["utf-8", declared]
    if data.isascii():
        candidates = [declared, "iso2022_jp_ext" if b"\x1b$B" in data else None, "ascii"]
    for codec in filter(None, candidates):
        try:
            return data.decode(codec)
        except UnicodeError:
            continue
    return _mend_utf8(data) or data.decode(guess_code_page(data), "replace")


def _mend_utf8(data: bytes) -> str | None:
    """UTF-8 into which some Windows-1252 was pasted; None if it is not mostly UTF-8."""
    text = data.decode("utf-8", "surrogateescape")
    # Double-byte code pages form valid UTF-8 by chance, but seldom as the letters and signs in common use.
    sound = re.subn("[\xa0-\u017f\u0391-\u045f\u2010-\u20cf\u3000-\u9fff\uac00-\ud7a3]", "", text)[1]
    strays = re.compile("[\udc80-\udcff]")
    if sound < strays.subn("", text)[1]:
        return None
    return strays.sub(lambda stray: bytes([ord(stray[0]) - 0xDC00]).decode("cp1252", "replace"), text)
