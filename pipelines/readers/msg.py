"""Outlook messages: headers, body, then attachments. The numbers are MAPI property tags."""

import io
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.parser import HeaderParser
from email.utils import format_datetime

import olefile

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.document import DocumentText, ReadError
from unmask.pipelines.readers.encoding import decode_declared
from unmask.pipelines.readers.html_text import html_to_text
from unmask.pipelines.readers.mail import attachment_text, message_text
from unmask.pipelines.readers.rtf import read_rtf, windows_codec

_MESSAGE_CLASS, _SUBJECT, _TRANSPORT_HEADERS = 0x001A, 0x0037, 0x007D
_SENT, _DELIVERED = 0x0039, 0x0E06
_SENDER_NAME, _SENDER_ADDRESS, _SENDER_SMTP = 0x0C1A, 0x0C1F, 0x5D01
_RECIPIENT_TYPE, _NAME, _ADDRESS, _SMTP = 0x0C15, 0x3001, 0x3003, 0x39FE
_DISPLAYED_RECIPIENTS = {"To": 0x0E04, "Cc": 0x0E03, "Bcc": 0x0E02}
_PLAIN_BODY, _RTF_BODY, _HTML_BODY = 0x1000, 0x1009, 0x1013
_CONTENT, _SHORT_FILE_NAME, _FILE_NAME, _CONTENT_ID = 0x3701, 0x3704, 0x3707, 0x3712
_INTERNET_CODE_PAGE, _CODE_PAGE = 0x3FDE, 0x3FFD


class _Item:
    """A storage of properties: a message, a recipient or an attachment."""

    def __init__(
        self, file: olefile.OleFileIO, path: str, header_bytes: int, codec: str | None = None
    ) -> None:
        self.file, self.path = file, path
        table = self._stream("__properties_version1.0")[header_bytes:]
        self.numbers: dict[int, int] = {
            tag: value if kind == 0x40 else value & 0xFFFFFFFF
            for kind, tag, _, value in struct.iter_unpack("<HHIQ", table[: len(table) // 16 * 16])
        }
        page = self.numbers.get(_CODE_PAGE) or self.numbers.get(_INTERNET_CODE_PAGE)
        self.codec = windows_codec(page) if page else codec

    def binary(self, tag: int) -> bytes:
        return self._stream(f"__substg1.0_{tag:04X}0102")

    def string(self, tag: int) -> str:
        wide = self._stream(f"__substg1.0_{tag:04X}001F").decode("utf-16-le", "replace").rstrip("\0")
        return wide or decode_declared(self._stream(f"__substg1.0_{tag:04X}001E").rstrip(b"\0"), self.codec)

    def children(self, prefix: str) -> Iterator["_Item"]:
        entry = self.file.root
        for name in filter(None, self.path.split("/")):
            entry = entry.kids_dict[name.lower()]
        for name in sorted(child.name for child in entry.kids if child.name.startswith(prefix)):
            yield _Item(self.file, f"{self.path}{name}/", 8, self.codec)

    def _stream(self, name: str) -> bytes:
        return self.file.openstream(self.path + name).read() if self.file.exists(self.path + name) else b""


def read_msg(data: bytes, budget: limits.Budget) -> DocumentText:
    with olefile.OleFileIO(io.BytesIO(data), raise_defects=olefile.DEFECT_FATAL) as file:
        text = _message(_Item(file, "", 32), budget)
        for _, issue in file.parsing_issues:
            if "incomplete" in issue or "stream size is less" in issue:
                raise ValueError(issue)
        return DocumentText(text)


def _message(message: _Item, budget: limits.Budget) -> str:
    if message.string(_MESSAGE_CLASS).lower() == "ipm.note.smime":
        raise ReadError("encrypted", "the message is encrypted or wrapped in a signature; save a plain copy")
    attachments = [_attachment(item, budget) for item in message.children("__attach_")]
    return message_text(_headers(message), [_body(message, budget), *attachments])


def _headers(message: _Item) -> dict[str, str]:
    headers = {
        "From": _mailbox(message, _SENDER_NAME, _SENDER_SMTP, _SENDER_ADDRESS),
        "Subject": message.string(_SUBJECT),
        # The original header has the sender's time zone; Outlook's own properties are in UTC.
        "Date": str(HeaderParser().parsestr(message.string(_TRANSPORT_HEADERS)).get("Date", "")),
    }
    ticks = message.numbers.get(_SENT) or message.numbers.get(_DELIVERED)
    if ticks and not headers["Date"]:
        headers["Date"] = format_datetime(
            datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)
        )
    recipients = list(message.children("__recip_"))
    for kind, (name, displayed) in enumerate(_DISPLAYED_RECIPIENTS.items(), start=1):
        chosen = [item for item in recipients if item.numbers.get(_RECIPIENT_TYPE, 1) & 3 == kind]
        mailboxes = ", ".join(_mailbox(item, _NAME, _SMTP, _ADDRESS) for item in chosen)
        headers[name] = mailboxes or message.string(displayed)
    return headers


def _mailbox(item: _Item, name_tag: int, *address_tags: int) -> str:
    name = item.string(name_tag)
    address = next((text for text in map(item.string, address_tags) if "@" in text), "")
    return f"{name} <{address}>" if name and address and name != address else name or address


def _body(message: _Item, budget: limits.Budget) -> str:
    """HTML comes first, because the plain version has lost its tables."""
    page = message.numbers.get(_INTERNET_CODE_PAGE)
    markup = decode_declared(message.binary(_HTML_BODY), windows_codec(page) if page else None)
    text = html_to_text(markup or message.string(_HTML_BODY)) or message.string(_PLAIN_BODY)
    if text.strip() or not (packed := message.binary(_RTF_BODY)):
        return text
    from compressed_rtf import decompress

    budget.unpack(int.from_bytes(packed[4:8], "little"))
    return read_rtf(decompress(packed), budget).text


def _attachment(item: _Item, budget: limits.Budget) -> str:
    name = item.string(_FILE_NAME) or item.string(_SHORT_FILE_NAME) or item.string(_NAME)
    inner = f"{item.path}__substg1.0_{_CONTENT:04X}000D/"
    if item.file.exists(inner + "__properties_version1.0"):
        with budget.inside():
            return f"Attached message:\n{_message(_Item(item.file, inner, 24, item.codec), budget)}"
    if data := item.binary(_CONTENT):
        return attachment_text(data, name, budget, inline=bool(item.string(_CONTENT_ID)))
    return f"Attachment: {name} (a link or an embedded object, not read)"
