"""What a user can choose about a model's run. Importing this does not import torch."""

import os
from dataclasses import dataclass
from typing import TypedDict

from unmask.schemas.errors import UsageError

EFFORTS = ("instant", "low", "medium", "high")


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
    base_url: str | None = None
    escalate: str | None = None
    below: float = 0.8

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise UsageError(f"effort must be one of {', '.join(EFFORTS)}, not {self.effort!r}")
        for name in ("min_confidence", "below"):
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"{name} is a probability from 0 to 1, not {getattr(self, name)!r}")
        if not 0 <= self.temperature <= 2:
            raise UsageError(f"temperature must be from 0 to 2, not {self.temperature!r}")

    @classmethod
    def of(cls, options: ModelOptions) -> "Settings":
        given = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in options.items()
        }
        return cls(**given)  # type: ignore[arg-type]
