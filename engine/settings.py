"""What a user can choose about a model's run. Importing this does not import torch."""

from dataclasses import dataclass

from unmask.schemas.errors import UsageError

EFFORTS = ("instant", "low", "medium", "high")


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str | None = None  # an adapter folder; None is the built-in model
    effort: str = "medium"
    device: str = "auto"
    locale: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise UsageError(f"effort must be one of {', '.join(EFFORTS)}, not {self.effort!r}")
