"""Command-line options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from unmask.engine.settings import EFFORTS, Settings

_OPTIONS = (
    click.option("--model", metavar="DIR", help="A model folder, in place of the built-in model."),
    click.option(
        "--effort",
        type=click.Choice(EFFORTS),
        default=Settings.effort,
        show_default=True,
        help="How many refinement steps a document may take.",
    ),
    click.option(
        "--device",
        metavar="DEVICE",
        default=Settings.device,
        show_default=True,
        help="cpu, cuda, cuda:N or mps.",
    ),
    click.option("--locale", metavar="LOCALE", help="Settles ambiguous dates and numbers, such as en_GB."),
    click.option("--timezone", metavar="ZONE", help="For times printed without one, such as Europe/Oslo."),
)


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that choose and steer the model; the command gets them as `settings`."""

    @wraps(command)
    def with_settings(
        *, model: str | None, effort: str, device: str, locale: str | None, timezone: str | None, **rest: Any
    ) -> Any:
        settings = Settings(model=model, effort=effort, device=device, locale=locale, timezone=timezone)
        return command(settings=settings, **rest)

    for option in reversed(_OPTIONS):
        option(with_settings)
    return with_settings
