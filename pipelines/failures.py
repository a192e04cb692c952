"""Failures of the machine, as unmask's own errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from unmask.schemas.errors import UnfinishedError


@contextmanager
def failures_explained() -> Iterator[None]:
    """A failing disk or network becomes an `UnfinishedError`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UnfinishedError(f"{error}; put that right and run the same command again") from error
    except sqlite3.OperationalError as error:
        advice = "free some space there, or point TMPDIR elsewhere, and run the same command again"
        raise UnfinishedError(f"the temporary folder cannot be written ({error}); {advice}") from error
