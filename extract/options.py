"""Command-line options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from unmask.engine.settings import EFFORTS, MAX_CONCURRENCY, Settings
from unmask.schemas.errors import UsageError
from unmask.terminal import say

_OPTIONS = (
    click.option(
        "--model",
        metavar="MODEL",
        help="In place of the built-in model: a folder, a hub id, mercury-2, or a name at --base-url.",
    ),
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
    click.option(
        "--escalate", metavar="MODEL", help="A larger model, for the doubtful or incomplete documents."
    ),
    click.option(
        "--below",
        type=click.FloatRange(0, 1),
        metavar="P",
        help=f"Escalate a document with a value less sure than this.  [default: {Settings.below}]",
    ),
    click.option(
        "--base-url",
        metavar="URL",
        help="The OpenAI-compatible server of --escalate, or else of --model. Key: UNMASK_API_KEY.",
    ),
    click.option(
        "--concurrency",
        type=click.IntRange(1, MAX_CONCURRENCY),
        metavar="N",
        help=f"Requests to a remote model at a time.  [default: {Settings.concurrency}]",
    ),
    click.option(
        "--rate-limit",
        type=click.FloatRange(min=0, min_open=True),
        metavar="N",
        help="At most this many requests a minute to a remote model.",
    ),
    click.option(
        "--request-timeout",
        type=click.FloatRange(min=0, min_open=True),
        metavar="SECONDS",
        help=f"Try a remote request again after this long.  [default: {Settings.request_timeout:g}]",
    ),
)


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that choose and steer the model; the command gets them as `settings`."""

    @wraps(command)
    def with_settings(**arguments: Any) -> Any:
        given = {item.name: arguments.pop(item.name, None) for item in fields(Settings)}
        chosen = {name: value for name, value in given.items() if value is not None}
        if "below" in chosen and "escalate" not in chosen:
            raise UsageError("--below applies to --escalate; to null doubtful values, use --min-confidence")
        if chosen.get("temperature") and not chosen.keys() & {"model", "escalate"}:
            say("Warning: the built-in model does not sample, so --temperature changes nothing.")
        return command(settings=Settings(**chosen), **arguments)

    for option in reversed(_OPTIONS):
        option(with_settings)
    return with_settings
