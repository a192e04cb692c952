"""Messages for a person."""

import re
from contextlib import suppress

import click

# Control characters but tab and line feed, and those that reorder a line.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """A document's text or a file's name must not steer the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(message: str) -> None:
    with suppress(OSError):  # a log on a full disk must not change the exit status
        click.echo(printable(message), err=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
