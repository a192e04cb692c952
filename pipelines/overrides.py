"""`--labels`: which document each accepted record belongs to, and what became of each."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from unmask.engine.settings import Settings
from unmask.pipelines.corrections import Correction
from unmask.pipelines.documents import Document, content_hash, identity, valid_unicode
from unmask.pipelines.labels import Label, read_labels
from unmask.pipelines.locations import Location
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Plan

_NO_CONTENT = content_hash(b"")
_NAMED = 10


@dataclass(eq=False)
class _Entry:
    name: str
    correction: Correction
    hash: str | None  # of the content that was accepted, if the label says
    is_placed: bool  # known only by its row's number, which another row takes when it moves
    applied: bool = False
    outdated: bool = False


class Overrides:
    """A label is for the document that it names, while that is unchanged, and for any with its content."""

    def __init__(self, files: Iterable[str | os.PathLike[str]], plan: Plan, settings: Settings) -> None:
        self._withdrawn = 0
        self._lock = threading.Lock()
        self._entries: list[_Entry] = []
        self._by_identity: dict[bytes, list[_Entry]] = defaultdict(list)
        self._by_content: dict[str, _Entry] = {}
        self._notes: list[str] = []
        for file in files:
            for label in read_labels(
                Path(file).expanduser(), plan, settings=settings, missing_ok=True, note=self._notes.append
            ):
                try:
                    self._add(label, Correction.of(plan, label.record, label.spans))
                except UsageError as error:
                    raise UsageError(f"{file}: the label of {label.name}: {error}") from None

    def _add(self, label: Label, correction: Correction) -> None:
        digest = None if label.hash is None else str(label.hash)
        if (
            digest is None
            and isinstance(label.source, str)
            and (label.origin is None or label.row is not None)
        ):
            digest = content_hash(valid_unicode(label.source).encode())
        where = label.origin if label.row is None else f"{label.origin}, row {label.row}"
        entry = _Entry(
            where if where and label.origin else label.name,
            correction,
            digest,
            label.row is not None and label.id is None,
        )
        self._entries.append(entry)
        for who in _identities(label):
            self._by_identity[who].insert(0, entry)  # a later label wins
        if digest not in (None, _NO_CONTENT):
            self._by_content[digest] = entry

    def attach(self, document: Document) -> None:
        own = self._by_identity.get(identity(document.source, document.row, document.id), [])
        entry = next((entry for entry in own if entry.hash in (None, document.hash)), None)
        if entry is None and document.hash is not None:
            entry = self._by_content.get(document.hash)
            for outdated in own:
                outdated.outdated = True
        if entry is not None:
            entry.applied = True
            document.correction, document.acceptance = entry.correction, entry.correction.name

    def withdraw(self) -> None:
        """A stored row's label has gone."""
        with self._lock:
            self._withdrawn += 1

    def _outdated(self) -> list[str]:
        """The documents that have changed since their labels were made."""
        return [
            entry.name
            for entry in self._entries
            if entry.outdated and not (entry.is_placed and entry.applied)
        ]

    def warnings(self) -> Iterator[str]:
        """For the end of a run."""
        outdated = self._outdated()
        for name in outdated[:_NAMED]:
            yield f"{name} has changed since its label was made, so the label is not applied; review it again"
        if len(outdated) > _NAMED:
            yield f"{len(outdated) - _NAMED:,} more labels are not applied: their documents have changed"
        if self._entries and not any(entry.applied or entry.outdated for entry in self._entries):
            yield "none of the labels is for a document in these sources"
        yield from self._notes
        if self._withdrawn:
            yield f"rows that are no longer in the labels have the model's values again: {self._withdrawn:,}"


def _identities(label: Label) -> Iterator[bytes]:
    if label.origin is not None:
        is_row = label.row is not None
        yield identity(label.origin, label.row, str(label.id) if is_row and label.id is not None else None)
    if isinstance(label.source, Path):
        file = Location.parse(label.source.parent.resolve()) / label.source.name
        yield identity(str(file), None, None)
