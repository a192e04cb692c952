"""What a user can choose about a model's run. Importing this does not import torch."""

import os
from dataclasses import dataclass, field
from typing import TypedDict

from unmask.schemas.errors import UsageError

EFFORTS = ("instant", "low", "medium", "high")
MAX_CONCURRENCY = 1024


class ModelOptions(TypedDict, total=False):
    """`Settings`, as the keyword arguments of the public functions."""

    model: str | os.PathLike[str] | None
    effort: str
    device: str
    locale: str | None
    timezone: str | None
    min_confidence: float
    temperature: float
    seed: int
    base_url: str | None
    escalate: str | os.PathLike[str] | None
    below: float
    concurrency: int
    rate_limit: float | None
    request_timeout: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str | None = None  # None is the built-in model
    effort: str = "medium"
    device: str = "auto"
    locale: str | None = None
    timezone: str | None = None
    min_confidence: float = 0.0
    temperature: float = 0.0
    seed: int = 0
    # Serves `escalate` if there is one, and otherwise `model`. It may hold a password.
    base_url: str | None = field(default=None, repr=False)
    escalate: str | None = None
    below: float = 0.8
    concurrency: int = 8
    rate_limit: float | None = None  # requests a minute
    request_timeout: float = 300.0

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise UsageError(f"effort must be one of {', '.join(EFFORTS)}, not {self.effort!r}")
        for name in ("min_confidence", "below"):
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"{name} is a probability from 0 to 1, not {getattr(self, name)!r}")
        if not 0 <= self.temperature <= 2:
            raise UsageError(f"temperature must be from 0 to 2, not {self.temperature!r}")
        if not isinstance(self.concurrency, int) or not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise UsageError(f"concurrency must be from 1 to {MAX_CONCURRENCY}, not {self.concurrency!r}")
        if not 0 < self.request_timeout <= 86_400:
            raise UsageError(
                f"request_timeout must be above 0 and at most a day, not {self.request_timeout!r}"
            )
        if self.rate_limit is not None and not self.rate_limit > 0:
            raise UsageError(f"rate_limit is requests a minute, above 0, not {self.rate_limit!r}")
        # An unset shell variable must not send documents to a preset's host, or quietly turn escalation off.
        for name in ("base_url", "escalate"):
            if getattr(self, name) == "":
                raise UsageError(f"--{name.replace('_', '-')} is empty")
        if self.base_url and not (self.model or self.escalate):
            raise UsageError("--base-url needs the name of the server's model, in --model or --escalate")

    @classmethod
    def of(cls, options: ModelOptions) -> "Settings":
        given = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in options.items()
        }
        return cls(**given)  # type: ignore[arg-type]
