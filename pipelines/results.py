"""Every result by the content that it came from, so that identical documents are extracted once."""

import os
import pickle
from collections.abc import Iterable

import pyarrow as pa

from unmask.pipelines.dataset import Dataset
from unmask.pipelines.documents import Document
from unmask.pipelines.rows import Layout, Result
from unmask.pipelines.scratch import Scratch


def content_key(source: str | None, row: int | None, hash: str) -> str:
    # A file's extension can decide how the same bytes are read.
    suffix = os.path.splitext(source or "")[1].lower() if row is None else ""
    return hash[:40] + suffix


def content_of(document: Document) -> str:
    assert document.hash is not None
    return content_key(document.source, document.row, document.hash)


class Results:
    """Results of this run are held in the scratch database; stored ones join them a part at a time."""

    def __init__(self, scratch: Scratch, layout: Layout, dataset: Dataset | None = None) -> None:
        self._scratch = scratch
        self._names = ["_source", "_hash", *(field.name for field in layout.result_type)]
        self._numbered = "_row" in layout.schema.names
        self._dataset = dataset
        self._loaded: set[str] = set()
        scratch.run("CREATE TABLE results (content TEXT PRIMARY KEY, part, result)")

    def locate(self, part: str, contents: Iterable[str]) -> None:
        rows = ((content, part) for content in contents)
        self._scratch.run_many("INSERT OR IGNORE INTO results VALUES (?, ?, NULL)", rows)

    def has(self, document: Document) -> bool:
        return (
            self._scratch.first("SELECT 1 FROM results WHERE content = ?", content_of(document)) is not None
        )

    def get(self, content: str) -> Result | None:
        query = "SELECT part, result FROM results WHERE content = ?"
        found = self._scratch.first(query, content)
        if found is None:
            return None
        if found[1] is None:
            self.load(found[0])
            found = self._scratch.first(query, content)
        return pickle.loads(found[1])

    def put(self, content: str, result: Result) -> None:
        self._scratch.run("INSERT OR REPLACE INTO results VALUES (?, NULL, ?)", content, pickle.dumps(result))

    def load(self, part: str) -> None:
        """Also called before a row of the part is replaced: its content may turn up under another name."""
        assert self._dataset is not None
        with self._scratch.lock:
            if part in self._loaded:
                return
            table: pa.Table = self._dataset.read(part, self._names)
            for batch in table.to_batches(500):
                for result in batch.to_pylist():
                    source, hash = result.pop("_source"), result.pop("_hash")
                    if hash and result["_status"] != "error":
                        self.put(content_key(source, 0 if self._numbered else None, hash), result)
            self._loaded.add(part)
