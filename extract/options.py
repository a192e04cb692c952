"""Command-line options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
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
    click.option(
        "--min-confidence",
        type=click.FloatRange(0, 1),
        metavar="P",
        help="Null the values that are less sure than this. They stay in _evidence.",
    ),
    click.option(
        "--temperature", type=click.FloatRange(0, 2), metavar="T", help="Sample; 0 is deterministic."
    ),
    click.option("--seed", type=int, metavar="N", help="Makes a run with --temperature repeatable."),
)


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that choose and steer the model; the command gets them as `settings`."""

    @wraps(command)
    def with_settings(**arguments: Any) -> Any:
        given = {item.name: arguments.pop(item.name, None) for item in fields(Settings)}
        chosen = {name: value for name, value in given.items() if value is not None}
        return command(settings=Settings(**chosen), **arguments)

    for option in reversed(_OPTIONS):
        option(with_settings)
    return with_settings
