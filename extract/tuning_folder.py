"""The folder that `unmask tune` writes: an adapter, a record of its run, and the unfinished run's state."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from unmask.engine.adapter import CARD_FILE, WEIGHTS_FILE
from unmask.pipelines import locks
from unmask.pipelines.locations import Location
from unmask.schemas.errors import UsageError

FORMAT = 1
RECORD_FILE = "tuning.json"
_WORK = ".tuning"


@dataclass(kw_only=True)
class TuningRecord:
    format: int = FORMAT
    fingerprint: str  # of the labels, the starting adapter and the settings
    started_from: str
    trained_documents: int
    held_out_documents: int  # if none, the scores are of documents that were trained on
    before: dict[str, Any]
    after: dict[str, Any] | None = None
    tokens: int = 0
    budget_spent: int = 0  # the budget of tokens that the run came to the end of, if any

    @classmethod
    def read(cls, folder: Path) -> TuningRecord | None:
        path = folder / RECORD_FILE
        if not path.is_file():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] <= FORMAT:
                return cls(**stored)
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged; choose another folder, or delete this one") from error
        raise UsageError(f"{path} was written by a newer unmask; upgrade, or choose another folder")

    def write(self, folder: Path) -> None:
        Location.parse(folder / RECORD_FILE).write(json.dumps(asdict(self), indent=2).encode() + b"\n")


class TuningFolder:
    """An adapter that is already there stays usable until its successor is finished."""

    def __init__(self, path: Path) -> None:
        self.path, self.work = path, path / _WORK / "run"
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file; -o names a folder")
        is_ours = (path / RECORD_FILE).is_file() or (path / _WORK).is_dir()
        if not is_ours and any(path.glob("[!.]*")):
            raise UsageError(
                f"{path} holds files that unmask tune did not write; choose a new or empty folder"
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        is_new = not self.path.exists()
        try:
            lock = locks.hold(Location.parse(self.work.parent), Location.parse(self.path))
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise UsageError(f"cannot write to {self.path}: {error.strerror or error}") from error
        was_held = False
        try:
            with lock:
                was_held = True
                yield
        finally:
            if was_held and not self.work.exists():
                shutil.rmtree(self.work.parent, ignore_errors=True)
                if is_new:
                    with suppress(OSError):  # it only goes if it is empty
                        self.path.rmdir()

    def begin(self, record: TuningRecord) -> None:
        self.discard_work()
        self.work.mkdir()
        record.write(self.work)

    def publish(self, record: TuningRecord) -> None:
        for name in (WEIGHTS_FILE, CARD_FILE):
            Location.parse(self.path / name).write((self.work / name).read_bytes())
        record.write(self.path)
        self.discard_work()

    def discard_work(self) -> None:
        # Without its record, what a crash leaves of the rest is never resumed.
        (self.work / RECORD_FILE).unlink(missing_ok=True)
        if self.work.exists():
            shutil.rmtree(self.work)
