"""The string formats that are checked but leave the value as printed."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable

_LABEL = r"[^\W_](?:(?:[^\W_]|-){0,61}[^\W_])?"
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]++"
_EMAIL = re.compile(rf"{_ATOM}(?:\.{_ATOM})*+@(?:{_LABEL}\.)+{_LABEL}")
_HOSTNAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*\.?")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")

# RFC 3986. With `\w` unrestricted, the same grammar serves for IRIs.
_PLAIN = r"(?:[\w.~!$&'()*+,;=-]|%[0-9a-fA-F]{2})"
_IN_PATH = rf"(?:{_PLAIN}|[:@/])"
_REFERENCE = re.compile(
    r"(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*+):|(?![^/?#]*:))"
    rf"(?://(?:(?:{_PLAIN}|:)*+@)?(?:\[(?P<ipv6>[0-9a-fA-F:.]++)\]|{_PLAIN}*+)(?::[0-9]*+)?(?![^/?#])|(?!//))"
    rf"{_IN_PATH}*+(?:\?(?:{_IN_PATH}|\?)*+)?(?:#(?:{_IN_PATH}|\?)*+)?"
)
_CLOCK = r"T(?=\d)(?:\d+H)?(?:\d+M)?(?:\d+S)?"
_DURATION = re.compile(rf"P(?:\d+W|(?=.)(?:\d+Y)?(?:\d+M)?(?:\d+D)?(?:{_CLOCK})?)", re.ASCII)


def _is_address(text: str, version: int) -> bool:
    try:
        return ipaddress.ip_address(text).version == version and "%" not in text
    except ValueError:
        return False


def _is_reference(text: str, *, absolute: bool) -> bool:
    match = _REFERENCE.fullmatch(text)
    if not match or (match["ipv6"] and not _is_address(match["ipv6"], 6)):
        return False
    # A label such as "Website:" has the grammar of a URI, but nobody means it.
    return not absolute or (match["scheme"] is not None and bool(text[match.end("scheme") :].strip(":/")))


def _is_email(text: str) -> bool:
    return len(text) <= 254 and _EMAIL.fullmatch(text) is not None


def _is_hostname(text: str) -> bool:
    return len(text) <= 253 and _HOSTNAME.fullmatch(text) is not None


FORMATS: dict[str, Callable[[str], bool]] = {
    "email": lambda text: text.isascii() and _is_email(text),
    "idn-email": _is_email,
    "hostname": lambda text: text.isascii() and _is_hostname(text),
    "idn-hostname": _is_hostname,
    "uri": lambda text: text.isascii() and _is_reference(text, absolute=True),
    "url": lambda text: _is_reference(text, absolute=True),
    "iri": lambda text: _is_reference(text, absolute=True),
    "uri-reference": lambda text: text.isascii() and _is_reference(text, absolute=False),
    "iri-reference": lambda text: _is_reference(text, absolute=False),
    "ipv4": lambda text: _is_address(text, 4),
    "ipv6": lambda text: _is_address(text, 6),
    "ipvanyaddress": lambda text: _is_address(text, 4) or _is_address(text, 6),
    "duration": lambda text: _DURATION.fullmatch(text) is not None,
    **dict.fromkeys(
        ("uuid", "uuid1", "uuid3", "uuid4", "uuid5", "uuid6", "uuid7", "uuid8"),
        lambda text: _UUID.fullmatch(text) is not None,
    ),
}

# Standard formats that a validator may enforce and that nothing here checks.
UNSUPPORTED_FORMATS = frozenset({"regex", "json-pointer", "relative-json-pointer", "uri-template"})
