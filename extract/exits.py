"""How the command line ends."""

import signal

import click

from unmask.schemas.errors import UnmaskError, UsageError

FINISHED = 0
DOCUMENT_ERRORS = 1
WRONG_CALL = 2
UNFINISHED = 3
PIPE_CLOSED = 141  # as if by SIGPIPE


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is handled as Ctrl-C is."""


def status_of(failure: BaseException) -> int:
    if isinstance(failure, KeyboardInterrupt):
        return 128 + (signal.SIGTERM if isinstance(failure, Terminated) else signal.SIGINT)
    if isinstance(failure, BrokenPipeError):
        return PIPE_CLOSED
    return WRONG_CALL if isinstance(failure, UsageError | click.UsageError) else UNFINISHED


def message_of(failure: BaseException) -> str:
    if isinstance(failure, KeyboardInterrupt):
        return "interrupted"
    return str(failure) if isinstance(failure, UnmaskError | OSError | click.UsageError) else repr(failure)
