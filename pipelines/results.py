"""Every result by the content that it came from, so that identical documents are extracted once."""

import os
import pickle
from collections.abc import Iterable

from unmask.pipelines.corrections import acceptance_in
from unmask.pipelines.dataset import Dataset
from unmask.pipelines.documents import Document
from unmask.pipelines.rows import Layout, Result
from unmask.pipelines.scratch import Scratch

_RESULTS_PER_WRITE = 200
_FILTER_BYTES = 2**22


def content_key(source: str | None, row: int | None, digest: str, acceptance: str) -> str:
    # A file's extension can decide how the same bytes are read.
    suffix = os.path.splitext(source or "")[1].lower() if row is None else ""
    return digest[:40] + acceptance + suffix


def content_of(document: Document) -> str:
    assert document.hash is not None
    return content_key(document.source, document.row, document.hash, document.acceptance)


class Results:
    """Results of this run are held in the scratch database; stored ones join them a part at a time."""

    def __init__(self, scratch: Scratch, layout: Layout, dataset: Dataset | None = None) -> None:
        self._scratch = scratch
        self._names = ["_source", "_hash", *(field.name for field in layout.result_type)]
        self._numbered = "_row" in layout.schema.names
        self._dataset = dataset
        self._loaded: set[str] = set()
        self._unwritten: dict[str, bytes] = {}
        # Most content is new, and a zero here says so without a query.
        self._maybe_known = bytearray(_FILTER_BYTES)
        scratch.run("CREATE TABLE results (content TEXT PRIMARY KEY, part, result)")

    def locate(self, part: str, contents: Iterable[str]) -> None:
        rows = [(content, part) for content in contents]
        for content, _ in rows:
            self._maybe_known[hash(content) % _FILTER_BYTES] = 1
        self._scratch.run_many("INSERT OR IGNORE INTO results VALUES (?, ?, NULL)", rows)

    def has(self, document: Document) -> bool:
        return self._find(content_of(document)) is not None

    def get(self, content: str) -> Result | None:
        found = self._find(content)
        if isinstance(found, str):
            self.load(found)
            found = self._find(content)
        return pickle.loads(found) if isinstance(found, bytes) else None

    def put(self, content: str, result: Result) -> None:
        with self._scratch.lock:
            self._maybe_known[hash(content) % _FILTER_BYTES] = 1
            self._unwritten[content] = pickle.dumps(result)
            if len(self._unwritten) >= _RESULTS_PER_WRITE or "_text" in result:
                statement = "INSERT OR REPLACE INTO results VALUES (?, NULL, ?)"
                self._scratch.run_many(statement, self._unwritten.items())
                self._unwritten.clear()

    def load(self, part: str) -> None:
        """Also called before a row of the part is replaced: its content may turn up under another name."""
        assert self._dataset is not None
        with self._scratch.lock:
            if part in self._loaded:
                return
            for batch in self._dataset.read(part, self._names).to_batches(_RESULTS_PER_WRITE):
                for result in batch.to_pylist():
                    source, digest = result.pop("_source"), result.pop("_hash")
                    if digest and result["_status"] != "error":
                        row, acceptance = 0 if self._numbered else None, acceptance_in(result["_model"])
                        self.put(content_key(source, row, digest, acceptance), result)
            self._loaded.add(part)

    def _find(self, content: str) -> bytes | str | None:
        """The pickled result, or else the name of the part that has it."""
        if not self._maybe_known[hash(content) % _FILTER_BYTES]:
            return None
        with self._scratch.lock:
            if content in self._unwritten:
                return self._unwritten[content]
            found = self._scratch.first(
                "SELECT coalesce(result, part) FROM results WHERE content = ?", content
            )
        return found and found[0]
