"""The `unmask` command. Commands import what they need when they run, so that help comes at once."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from unmask import exits
from unmask.schemas.errors import UnmaskError
from unmask.terminal import printable, say

# Each is `NAME_command` in `NAME_command.py`.
_IN_MODULES = ("extract", "eval", "review", "tune", "schema", "serve")


class _Commands(click.Group):
    """Gives every way of ending its exit status. Python's own 1 would mean that the job had finished."""

    def list_commands(self, context: click.Context) -> list[str]:
        return [*_IN_MODULES, *self.commands]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in _IN_MODULES:
            return getattr(import_module(f"unmask.{name}_command"), f"{name}_command")
        return self.commands.get(name)

    def invoke(self, context: click.Context) -> Any:
        try:
            with _stopping_on_sigterm():
                return super().invoke(context)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            # Python flushes standard output once more as it exits.
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            context.exit(exits.PIPE_CLOSED)
        except KeyboardInterrupt as interruption:
            say("Interrupted.")
            context.exit(exits.status_of(interruption))
        except Exception as failure:
            if not isinstance(failure, UnmaskError | OSError):
                say(traceback.format_exc())
            say(f"Error: {exits.message_of(failure)}")
            context.exit(exits.status_of(failure))


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise exits.Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="unmask")
def main() -> None:
    """Turn documents into a typed table.

    \b
    unmask extract invoices/ --schema invoice.json -o invoices.parquet
    unmask extract tickets.csv --text-column body --schema "customer, refund: boolean"
    """


@main.command("text")
@click.argument("file")
def text_command(file: str) -> None:
    """Print the text that the model gets from FILE (a path, a URI, or - for standard input).

    The offsets in _evidence count code points in this text.
    """
    from unmask.pipelines.file_documents import text_of
    from unmask.pipelines.readers import ReadError

    try:
        text = text_of(file)
    except ReadError as error:
        say(f"Error: {error}")
        raise click.exceptions.Exit(exits.DOCUMENT_ERRORS) from None
    if sys.stdout.isatty():
        click.echo(printable(text))
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
