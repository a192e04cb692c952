"""What the workers do. A text goes from a reader to a model, and never back to the driver.

Ray runs a lost task again and skips as many outputs as it had given. So outputs are cut by count and
size, never by the clock.
"""

import os
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from unmask.engine.settings import Settings
from unmask.pipelines.cluster.shipping import PackedPlan
from unmask.pipelines.corrections import Correction
from unmask.pipelines.documents import Document
from unmask.pipelines.file_documents import fetch, read_text
from unmask.pipelines.readers import ReadError
from unmask.pipelines.rows import Columns, Layout, Result
from unmask.pipelines.runner import Stream
from unmask.pipelines.sources import SourceFile
from unmask.pipelines.table_documents import Inspection, Piece, inspect, pieces_of
from unmask.pipelines.verdicts import Verdicts
from unmask.pipelines.workers import Reader, ReaderPool
from unmask.schemas.plan import Plan

FileWork = list[tuple[SourceFile, Document]]


class Table(NamedTuple):
    file: SourceFile
    first_position: int
    refusal: ReadError | None = None

    def pieces(self, layout: Layout) -> Iterator[Piece]:
        return pieces_of(self.file, self.refusal, layout, count(self.first_position))


class TableWork(NamedTuple):
    table: Table
    positions: Sequence[int]  # ascending
    corrections: dict[int, Correction]


class Outcome(NamedTuple):
    position: int
    hash: str | None  # of what was read, which may have changed since it was first seen
    error: ReadError | None
    result: Result


@dataclass
class Answer:
    outcomes: list[Outcome] = field(default_factory=list)
    usage: Counter[str] = field(default_factory=Counter)
    tokens: int = 0
    load_seconds: float = 0.0


def hash_files(work: FileWork) -> Iterator[list[Document]]:
    for file, document in work:
        _fetch(file, document)
    yield [document for _, document in work]


def inspect_table(columns: Columns, file: SourceFile) -> Iterator[Inspection]:
    yield inspect(file, columns)


def scan_table(layout: Layout, table: Table) -> Iterator[Piece]:
    """Each row's identity and hash."""
    for piece in table.pieces(layout):
        for document in piece.documents:
            document.text = ""
        yield piece


@dataclass(frozen=True, kw_only=True)
class Reading:
    layout: Layout
    reader: Reader
    timeout: float
    parcel_documents: int
    parcel_characters: int

    def __call__(self, work: FileWork | TableWork) -> Iterator[list[Document]]:
        parcel: list[Document] = []
        size = 0
        for document in self._rows(work) if isinstance(work, TableWork) else self._files(work):
            parcel.append(document)
            size += len(document.text)
            if len(parcel) >= self.parcel_documents or size >= self.parcel_characters:
                yield parcel
                parcel, size = [], 0
        if parcel:
            yield parcel

    def _files(self, work: FileWork) -> Iterator[Document]:
        with closing(ReaderPool(self.reader, self.timeout)) as pool:
            while work:
                file, document = work.pop(0)  # so that no text is held once it has been passed on
                if (data := _fetch(file, document)) is not None:
                    read_text(pool, data, file, document)
                yield document

    def _rows(self, work: TableWork) -> Iterator[Document]:
        positions = iter(work.positions)
        wanted = next(positions)
        for piece in work.table.pieces(self.layout):
            for document in piece.documents:
                if document.position == wanted:
                    document.copied, document.correction = None, work.corrections.get(wanted)
                    yield document
                    if (wanted := next(positions, -1)) < 0:
                        return


class Model:
    """Lives in an actor, as long as the job does."""

    def __init__(
        self,
        packed: PackedPlan,
        stream: Callable[[Plan, Settings], Stream],
        settings: Settings,
        layout: Layout,
        folder: str,
    ) -> None:
        with suppress(OSError):  # for a `--model` that is given by a relative path
            os.chdir(folder)
        plan = packed.unpack()
        self._stream = stream(plan, settings)
        self._verdicts = Verdicts(plan, layout)

    def __call__(self, documents: list[Document]) -> Iterator[Answer]:
        answer, tokens = Answer(), self._stream.tokens
        for document, result in self._results(documents, answer.usage):
            answer.outcomes.append(Outcome(document.position, document.hash, document.error, result))
        answer.tokens, answer.load_seconds = self._stream.tokens - tokens, self._stream.load_seconds
        yield answer

    def _results(
        self, documents: Iterable[Document], usage: Counter[str]
    ) -> Iterator[tuple[Document, Result]]:
        name, for_model = self._stream.model_name, []
        for document in documents:
            if (result := self._verdicts.without_model(document, name)) is None:
                for_model.append(document)
            else:
                yield document, result
        for index, record in self._stream(enumerate(document.text for document in for_model)):
            usage.update(record.usage or {})
            yield for_model[index], self._verdicts.with_model(for_model[index], name, record)


def _fetch(file: SourceFile, document: Document) -> bytes | None:
    data = fetch(file, document)
    if document.error and file.location.is_local and not os.path.exists(file.location.parent.path):
        advice = f"{socket.gethostname()} has no such folder; every worker needs the sources at the same path"
        document.fail(ReadError(document.error.code, f"{document.error}: {advice}", passing=True))
    return data
