"""The documents that the driver has no row for yet. Taking one out is what makes its row the only one."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from unmask.pipelines.documents import Document
from unmask.pipelines.results import content_of
from unmask.pipelines.scratch import Scratch

_AT_ONCE = 1000


class Waiting:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._copied = lru_cache(maxsize=256)(self._load_copied)
        scratch.run("CREATE TABLE waiting (position INTEGER PRIMARY KEY, content, chunk, document)")
        scratch.run("CREATE INDEX waiting_content ON waiting (content)")
        scratch.run("CREATE TABLE waiting_columns (chunk INTEGER PRIMARY KEY, copied)")

    def add(self, documents: Sequence[Document]) -> None:
        """Files, or rows of one chunk of a table: those share their copied columns."""
        if not documents:
            return
        chunk = None if documents[0].copied is None else documents[0].position
        if chunk is not None:
            self._scratch.run(
                "INSERT INTO waiting_columns VALUES (?, ?)", chunk, pickle.dumps(documents[0].copied)
            )
        self._scratch.run_many(
            "INSERT INTO waiting VALUES (?, ?, ?, ?)",
            (
                (each.position, content_of(each), chunk, pickle.dumps(replace(each, copied=None)))
                for each in documents
            ),
        )

    def __len__(self) -> int:
        return self._scratch.first("SELECT count(*) FROM waiting")[0]

    def count_distinct(self) -> int:
        return self._scratch.first("SELECT count(DISTINCT content) FROM waiting")[0]

    def distinct(self) -> Iterator[Document]:
        """The first document with each content, in input order, without its copied columns."""
        first = "SELECT min(position) FROM waiting GROUP BY content"
        query = f"SELECT document FROM waiting WHERE position IN ({first}) ORDER BY position"
        return (pickle.loads(stored) for (stored,) in self._scratch.all(query))

    def separate(self, content: str) -> None:
        """Documents with this content no longer count as identical."""
        self._scratch.run("UPDATE waiting SET content = position WHERE content = ?", content)

    def get(self, position: int) -> Document | None:
        found = self._scratch.first("SELECT chunk, document FROM waiting WHERE position = ?", position)
        return found and self._restored(*found)

    def remove(self, document: Document) -> None:
        self._scratch.run("DELETE FROM waiting WHERE position = ?", document.position)

    def take_all(self, content: str) -> Iterator[Document]:
        query = f"SELECT chunk, document FROM waiting WHERE content = ? LIMIT {_AT_ONCE}"
        while found := [self._restored(*row) for row in self._scratch.all(query, content)]:
            for document in found:
                self.remove(document)
                yield document

    def _restored(self, chunk: int | None, stored: bytes) -> Document:
        document: Document = pickle.loads(stored)
        document.copied = None if chunk is None else self._copied(chunk)
        return document

    def _load_copied(self, chunk: int) -> pa.RecordBatch:
        return pickle.loads(
            self._scratch.first("SELECT copied FROM waiting_columns WHERE chunk = ?", chunk)[0]
        )
