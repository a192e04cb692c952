"""Who may call: checks of the host name and of the API key, before anything else is read."""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request

from unmask.server.errors import ApiError


@dataclass(frozen=True)
class Gate:
    api_key: str | None = None
    hosts: Collection[str] | None = ()  # names beside this machine's own; None for any name

    async def check_host(self, request: Request) -> None:
        """A web page can point its own name at this machine, or post a form to it; both name the page."""
        if self.hosts is None:
            return
        addresses = {
            "Host": "//" + request.headers.get("host", "localhost"),
            "Origin": request.headers.get("origin"),
        }
        for header, address in addresses.items():
            if address is not None and not is_loopback(name := host_name(address)) and name not in self.hosts:
                raise ApiError(
                    f"The {header} header names {name!r:.80}. "
                    "If that is right, start the server with --allow-host NAME.",
                    "host_not_allowed",
                    status=403,
                )

    async def check_key(self, request: Request) -> None:
        if self.api_key is None:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        # Digests, so that the time taken does not tell the key's length either.
        digests = [hashlib.sha256(key.encode()).digest() for key in (given.strip(), self.api_key)]
        if not hmac.compare_digest(*digests) or scheme.lower() != "bearer":
            raise ApiError(
                "The API key is missing or wrong. Send the server's key as `Authorization: Bearer KEY`.",
                "invalid_api_key",
                status=401,
                headers={"WWW-Authenticate": "Bearer"},
            )


def host_name(address: str) -> str:
    try:
        return (urlsplit(address).hostname or "").rstrip(".")
    except ValueError:
        return ""


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
