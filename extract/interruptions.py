"""Lets work that must not be cut in the middle of a step finish that step."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def interruptions_deferred() -> Iterator[Callable[[], bool]]:
    """Gives a test for Ctrl-C or SIGTERM, which take their course at the end. A second acts at once."""
    caught: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in _SIGNALS if is_main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def remember(number: int, _: object) -> None:
        caught.append(number)
        restore()

    for number, handler in usual.items():
        if handler is not signal.SIG_IGN:
            signal.signal(number, remember)
    try:
        yield lambda: bool(caught)
    finally:
        restore()
    if caught:
        signal.raise_signal(caught[0])
