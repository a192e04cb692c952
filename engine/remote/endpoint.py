"""Which model is remote, where it is served, and with what key."""

from __future__ import annotations

import base64
import ipaddress
import os
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from unmask.engine.settings import Settings
from unmask.schemas.errors import UsageError

KEY_VARIABLE = "UNMASK_API_KEY"
_ROUTE = "/chat/completions"
_SHORTEST_SECRET = 4
_SHORTEST_SECRET_IN_ANSWERS = 16  # a placeholder such as EMPTY may well be a word of the document


@dataclass(frozen=True, kw_only=True)
class Service:
    """What is known of a server before it is asked."""

    base_url: str | None = None
    key_variable: str = KEY_VARIABLE
    requests_per_minute: int | None = None
    answer_tokens: tuple[int, ...] = (4096, 16_384)  # the later limits are for answers that were cut
    limit_parameter: str = "max_tokens"
    temperatures: tuple[float, float] = (0, 2)
    takes: frozenset[str] = frozenset({"logprobs", "seed"})


PRESETS = {
    "mercury-2": Service(
        base_url="https://api.inceptionlabs.ai/v1",
        key_variable="INCEPTION_API_KEY",
        requests_per_minute=1000,
        answer_tokens=(16_384, 50_000),  # reasoning counts too
        limit_parameter="max_completion_tokens",
        temperatures=(0.5, 1),  # it would replace a lower one with its default, 0.75
        takes=frozenset({"reasoning_effort"}),
    )
}


def is_remote(settings: Settings) -> bool:
    """Whether `settings.model` is. With `escalate`, the base URL belongs to that second model."""
    return settings.model in PRESETS or (settings.base_url is not None and settings.escalate is None)


def public_url(base_url: str) -> str:
    """The address without user, password or query: fit for a message or a stored file."""
    parts = _split(base_url)
    path = parts.path.rstrip("/").removesuffix(_ROUTE) if parts.path.strip("/") else "/v1"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


@dataclass(frozen=True)
class Endpoint:
    model: str
    service: Service
    address: str  # the public form of the base URL
    is_loopback: bool
    key_variable: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, settings: Settings) -> Endpoint:
        service = PRESETS.get(settings.model or "", Service())
        base_url = settings.base_url or service.base_url
        assert settings.model and base_url
        parts, address = _split(base_url), public_url(base_url)
        variable = service.key_variable
        # OpenAI's key is in many environments, and no other host should be sent it.
        if parts.hostname == "api.openai.com" and not os.environ.get(variable):
            variable = "OPENAI_API_KEY"
        key = _read_key(variable)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        secrets = [key, *(value for name, value in parse_qsl(parts.query) if "version" not in name)]
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            headers = {"Authorization": f"Basic {token}"}
            secrets += [token, password or user]
        if service.base_url and not headers:
            raise UsageError(f"{settings.model} needs a key; set {variable}")
        url = address + _ROUTE + (parts.query and f"?{parts.query}")
        loopback = _is_loopback(parts.hostname or "")
        return cls(settings.model, service, address, loopback, variable, url, headers, tuple(secrets))

    def redact(self, text: str, *, is_answer: bool = False) -> str:
        """Servers and proxies quote the requests that they refuse."""
        shortest = _SHORTEST_SECRET_IN_ANSWERS if is_answer else _SHORTEST_SECRET
        for secret in self.secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, "[key]").replace(secret.replace("/", "\\/"), "[key]")
        return text


def _split(base_url: str) -> SplitResult:
    try:
        parts = urlsplit(base_url.strip())
        plain = base_url.strip().isprintable() and " " not in parts.netloc and "@" not in parts.path
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    # Not quoted, since it may hold a password.
    raise UsageError("--base-url must be an http or https address, such as http://localhost:8080/v1")


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no key has; set it again")
    return key


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
