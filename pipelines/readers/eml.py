"""MIME messages: headers, body, then attachments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.errors import CloseBoundaryNotFoundDefect, InvalidBase64LengthDefect
from email.headerregistry import HeaderRegistry
from email.message import Message
from typing import cast

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.detection import unsupported
from unmask.pipelines.readers.document import DocumentText, ReadError
from unmask.pipelines.readers.encoding import decode_declared, decode_text, preview
from unmask.pipelines.readers.html_text import html_to_text
from unmask.pipelines.readers.mail import SHOWN_HEADERS, attachment_text, message_text

_SIGNATURES = ("pkcs7-signature", "pgp-signature", "pgp-keys", "applefile")
# Reads every header as free text: the parsers of addresses and dates drop what they do not understand.
_AS_TEXT = HeaderRegistry(use_default_map=False)


def read_eml(data: bytes, budget: limits.Budget) -> DocumentText:
    if b"\0" in data[:64]:  # saved again as UTF-16
        data = decode_text(data).encode()
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy.compat32)
    return DocumentText(_message(message, budget))


def _message(message: Message, budget: limits.Budget) -> str:
    headers: dict[str, str] = {}
    for name, raw in message.raw_items():
        if (name := name.title()) in SHOWN_HEADERS:
            value = _header_text(raw)
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return message_text(headers, _parts(message, budget, 0))


def _header_text(raw: str) -> str:
    text = decode_text(raw.encode("utf-8", "surrogateescape"))
    return str(_AS_TEXT("header", re.sub(r"[\r\n]+", "", text)))


def _parts(part: Message, budget: limits.Budget, depth: int) -> Iterator[str]:
    limits.check_depth(depth, limits.MAX_MARKUP_DEPTH, "parts are")
    kind = part.get_content_type()
    if kind.endswith("pkcs7-mime") and "signed" in str(part.get_param("smime-type")):
        raise unsupported("a message wrapped in an S/MIME signature", "forward it without the signature")
    if kind == "multipart/encrypted" or kind.endswith("pkcs7-mime"):
        raise ReadError("encrypted", "the message is encrypted; save a decrypted copy")
    if not part.is_multipart():
        if not kind.endswith(_SIGNATURES):
            yield _leaf(part, budget)
        return
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in part.defects):
        raise ValueError("its last part has no end")
    children = cast(list[Message], part.get_payload())
    if kind == "message/delivery-status":
        yield from (child.as_string() for child in children)
    elif kind.startswith("message/"):
        with budget.inside():
            yield from (f"Attached message:\n{_message(child, budget)}" for child in children)
    elif kind == "multipart/alternative":
        # The last version is the richest, and the one that mail programs show. An invitation adds a calendar.
        ranked = sorted(children, key=lambda child: child.get_content_type() != "text/calendar")
        for child in reversed(ranked):
            texts = list(_parts(child, budget, depth + 1))
            if any(text.strip() for text in texts):
                yield from texts
                return
    else:
        for child in children:
            if not (kind == "multipart/related" and child.get_content_type() == "text/css"):
                yield from _parts(child, budget, depth + 1)


def _leaf(part: Message, budget: limits.Budget) -> str:
    data = cast(bytes, part.get_payload(decode=True) or b"")
    if any(isinstance(defect, InvalidBase64LengthDefect) for defect in part.defects):
        raise ValueError("a part's base64 is incomplete")
    name = _header_text(part.get_filename() or "")
    kind, charset = part.get_content_type(), part.get_content_charset()
    attached = part.get_content_disposition() == "attachment"
    if name or attached or not (kind in ("text/plain", "text/html") or kind.startswith("multipart/")):
        if charset and kind.startswith("text/") and not re.match(r"%PDF|PK\x03|\ufffd", preview(data)):
            with suppress(ReadError):  # mislabelled binary data is judged as an attachment
                data = decode_declared(data, charset).encode()
        return attachment_text(data, name, budget, inline=not attached)
    text = decode_declared(data, charset)
    if kind == "text/html":
        return html_to_text(text)
    if text.lstrip().startswith("-----BEGIN PGP MESSAGE-----"):
        raise ReadError("encrypted", "the message is encrypted; save a decrypted copy")
    if str(part.get_param("format")).lower() == "flowed":
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        return re.sub(r"(?<!^--) \r?\n(?![>\r\n])", joint, text, flags=re.M)
    return text
