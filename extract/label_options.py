"""The arguments that `eval` and `tune` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_ARGUMENTS = (
    click.argument("labels", type=click.Path(exists=True, path_type=Path)),
    click.option(
        "-s", "--schema", metavar="SCHEMA", help="The schema for every row, in place of the rows' own."
    ),
    click.option("--text-column", metavar="NAME", help="The column with the text, if it is not called text."),
)


def label_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for argument in reversed(_ARGUMENTS):
        argument(command)
    return command
