"""One job at a time on an output. A killed job's lock does not outlive it."""

import json
import os
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from unmask.pipelines.locations import Location
from unmask.schemas.errors import UnfinishedError

LOCK_FILE = "lock"
HEARTBEAT_SECONDS = 3.0
LEASE_SECONDS = 30.0

# Raises if the job no longer has the lock.
Guard = Callable[[], None]


def hold(state: Location, output: Location) -> AbstractContextManager[Guard]:
    state.make_folder()
    return _hold_file(state / LOCK_FILE, output) if state.is_local else Lease(state / "locks", output).hold()


def _busy(output: Location) -> UnfinishedError:
    return UnfinishedError(f"another job is writing to {output}; run this one again when it has ended")


@contextmanager
def _hold_file(file: Location, output: Location) -> Iterator[Guard]:
    """The system itself lets go of this lock when the process ends."""
    lock = FileLock(file.path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise _busy(output) from None
    try:
        inode = os.stat(file.path).st_ino

        def guard() -> None:
            if not file.exists() or os.stat(file.path).st_ino != inode:
                raise UnfinishedError(f"{file.parent} was deleted while the job was writing to {output}")

        yield guard
    finally:
        lock.release()


class Lease:
    """An object store has no locks. Each job keeps rewriting an object of its own, and looks for others'.

    Two jobs that start in the same instant may both stop, but cannot both go on.
    """

    def __init__(self, folder: Location, output: Location) -> None:
        self._folder = folder
        self._output = output
        self._own = folder / f"{uuid.uuid4().hex}.json"
        self._released = threading.Event()
        self._renewed = 0.0

    @contextmanager
    def hold(self) -> Iterator[Guard]:
        witness = _witness(self._own.name)
        heartbeat = threading.Thread(target=self._beat, name="unmask-lease", daemon=True)
        try:
            with FileLock(witness, timeout=0):
                self._renew()
                heartbeat.start()
                for name in self._folder.names():
                    if name != self._own.name:
                        self._outlast(self._folder / name)
                yield self._guard
        finally:
            self._released.set()
            if heartbeat.is_alive():
                heartbeat.join()
            with suppress(OSError):
                self._own.remove()
                witness.unlink(missing_ok=True)

    def _outlast(self, other: Location) -> None:
        """Return once the job behind `other` is known to be dead."""
        witness = _witness(other.name)
        if witness.exists():  # it ran on this machine, so there is no need to wait and see
            try:
                with FileLock(witness, timeout=0):
                    pass
            except (Timeout, PermissionError):
                raise _busy(self._output) from None
            witness.unlink(missing_ok=True)
        else:
            first = self._written_at(other)
            # Both times are the store's, so this machine's clock may be wrong.
            while first is not None and (self._written_at(self._own) or 0) - first < LEASE_SECONDS:
                time.sleep(HEARTBEAT_SECONDS / 3)
                self._guard()
                if (latest := self._written_at(other)) is None:
                    break
                if latest != first:
                    raise _busy(self._output)
        other.remove()

    def _written_at(self, lease: Location) -> float | None:
        nanoseconds = lease.filesystem.get_file_info(lease.path).mtime_ns
        return None if nanoseconds is None else nanoseconds / 1e9

    def _renew(self) -> None:
        with self._own.filesystem.open_output_stream(self._own.path) as file:
            file.write(json.dumps({"host": socket.gethostname(), "pid": os.getpid()}).encode())
        self._renewed = time.time()

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):  # the guard notices if this keeps failing
                if not self._own.exists():
                    return
                self._renew()

    def _guard(self) -> None:
        if time.time() - self._renewed > LEASE_SECONDS * 2 / 3 or not self._own.exists():
            raise UnfinishedError(
                f"the job was out of touch with {self._output} for too long, and lost its lock"
            )


def _witness(lease: str) -> Path:
    return Path(tempfile.gettempdir(), f"unmask-{lease}.lock")
