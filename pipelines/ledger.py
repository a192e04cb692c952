"""Which document each stored row belongs to, and so what a run has to do.

The ledger is built from the parts at the start of each run. Nothing stored can disagree with the rows.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import pyarrow as pa

from unmask.pipelines.columns import as_texts, marks_of
from unmask.pipelines.corrections import acceptance_in
from unmask.pipelines.dataset import Dataset
from unmask.pipelines.documents import Document, Place, identity
from unmask.pipelines.overrides import Overrides
from unmask.pipelines.report import Tally
from unmask.pipelines.results import Results, content_key
from unmask.pipelines.rows import Layout
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.sources import UNLISTED


def identities_in(table: pa.Table) -> list[bytes]:
    names, absent = table.column_names, [None] * len(table)
    rows = table["_row"].to_pylist() if "_row" in names else absent
    ids = as_texts(table["_id"]) if "_id" in names else absent
    return list(map(identity, table["_source"].to_pylist(), rows, ids))


class Ledger:
    """A stored row gets a `position` when a document of this run claims it; no row is claimed twice."""

    def __init__(
        self,
        scratch: Scratch,
        results: Results,
        tally: Tally,
        overrides: Overrides | None,
        *,
        retry_errors: bool,
        keep_replaced: bool,
    ) -> None:
        self._scratch = scratch
        self._results = results
        self._tally = tally
        self._overrides = overrides
        self._retry_errors = retry_errors
        self._keep_replaced = keep_replaced
        self._empty = True
        scratch.run(
            "CREATE TABLE rows (identity, part, offset, position, "
            "source, has_id, hash, mark, status, code, extracted_at, acceptance, dropped)"
        )
        scratch.run("CREATE TABLE finished_tables (source TEXT PRIMARY KEY)")

    def load(self, dataset: Dataset, layout: Layout) -> None:
        names = ["_source", "_row", *layout.copied.names, "_hash", "_status", "_error_code", "_extracted_at"]
        names.append("_model")
        for part in dataset.parts:
            self._load_part(part, dataset.read(part, names), layout)
        if not self._empty:
            self._scratch.run("CREATE INDEX by_identity ON rows (identity, position, extracted_at)")
            self._scratch.run("CREATE INDEX unclaimed ON rows (identity, hash) WHERE position IS NULL")

    def _load_part(self, part: str, table: pa.Table, layout: Layout) -> None:
        size = len(table)
        self._empty = self._empty and not size
        sources, hashes, statuses, codes = (
            table[name].to_pylist() for name in ("_source", "_hash", "_status", "_error_code")
        )
        rows = table["_row"].to_pylist() if "_row" in table.column_names else [None] * size
        has_id = table["_id"].is_valid().to_pylist() if layout.columns.id is not None else [False] * size
        marks = marks_of(rows, [table[name] for name in layout.copied.names])
        marks = ["" if row is None else mark for row, mark in zip(rows, marks, strict=True)]
        times = table["_extracted_at"].cast(pa.int64()).to_pylist()
        acceptances = list(map(acceptance_in, table["_model"].to_pylist()))
        columns = [identities_in(table), [part] * size, range(size), sources, has_id, hashes, marks]
        self._scratch.run_many(
            "INSERT INTO rows VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            zip(*columns, statuses, codes, times, acceptances, strict=True),
        )
        usable = (
            content_key(source, row, digest, acceptance)
            for source, row, digest, status, acceptance in zip(
                sources, rows, hashes, statuses, acceptances, strict=True
            )
            if digest and status != "error"
        )
        self._results.locate(part, usable)

    def needs_work(self, document: Document) -> bool:
        """Also tells the document which row, if any, its new one replaces, and which label is its own."""
        if self._overrides is not None:
            self._overrides.attach(document)
        if self._empty:
            return True
        who = identity(document.source, document.row, document.id)
        columns = "SELECT rowid, part, offset, status, mark, acceptance FROM rows"
        unclaimed = "WHERE identity = ? AND position IS NULL"
        with self._scratch.lock:
            same = self._scratch.first(
                f"{columns} INDEXED BY unclaimed {unclaimed} AND hash = ?", who, document.hash
            )
            stored = same or self._scratch.first(
                f"{columns} {unclaimed} ORDER BY extracted_at DESC LIMIT 1", who
            )
            if stored is None:
                return True
            rowid, part, offset, status, mark, acceptance = stored
            unseen = document.error is not None and document.hash is None
            if not same and not unseen and self._keep_replaced and status not in ("error", "empty"):
                return True
            self._scratch.run("UPDATE rows SET position = ? WHERE rowid = ?", document.position, rowid)
        if same and self._overrides is None:
            document.acceptance = acceptance  # a run without labels leaves a person's work as it is
        elif same and self._overrides is not None and acceptance and not document.acceptance:
            self._overrides.withdraw()
        current = same and (mark, acceptance) == (document.mark, document.acceptance)
        if current and not (status == "error" and self._retry_errors):
            self._tally.skip()
            return False
        if unseen and status != "error":
            # A file that cannot be opened just now has not changed, for all we know: its row stays.
            assert document.error is not None
            self._tally.count(document, "error", str(document.error), document.error.code)
            return False
        self._results.load(part)
        document.replaces = Place(part, offset)
        return True

    def record(self, documents: Sequence[Document], places: Sequence[Place]) -> None:
        self._scratch.run_many(
            "INSERT INTO rows (identity, part, offset, position) VALUES (?, ?, ?, ?)",
            (
                (identity(document.source, document.row, document.id), *place, document.position)
                for document, place in zip(documents, places, strict=True)
                if document.replaces is None
            ),
        )

    def finish_table(self, source: str) -> None:
        self._scratch.run("INSERT INTO finished_tables VALUES (?)", source)

    def drop_unclaimed(self) -> None:
        self._scratch.run("UPDATE rows SET dropped = 1 WHERE position IS NULL")

    def drop_obsolete(self, has_gone: Callable[[str], bool] | None) -> int:
        """Mark the rows that a finished run does away with. Given `has_gone`, prune too."""
        if self._empty:
            return 0
        drop = "UPDATE rows SET dropped = 1 WHERE position IS NULL AND dropped IS NULL AND"
        from_table = f"{drop} source IN finished_tables AND"
        # Otherwise the row is an earlier version of a document that is still there.
        left = (
            "NOT EXISTS (SELECT 1 FROM rows AS now WHERE now.identity = rows.identity AND now.position >= 0)"
        )
        count = self._scratch.run(f"{drop} code = ?", UNLISTED)
        count += self._scratch.run(f"{from_table} NOT has_id AND status = 'error'")
        if not self._keep_replaced:
            # A table that shrinks would show its last rows twice: they have moved up.
            count += self._scratch.run(f"{from_table} NOT has_id AND {left}")
        if has_gone is not None:
            count += self._scratch.run(f"{from_table} (has_id AND NOT ? OR {left})", self._keep_replaced)
            self._scratch.run("CREATE TABLE gone (source TEXT PRIMARY KEY)")
            for (source,) in self._scratch.all("SELECT DISTINCT source FROM rows WHERE position IS NULL"):
                if has_gone(source):
                    self._scratch.run("INSERT INTO gone VALUES (?)", source)
            count += self._scratch.run(f"{drop} source IN gone")
        return count

    def dropped(self) -> Iterator[tuple[str, list[int]]]:
        rows = self._scratch.all("SELECT part, offset FROM rows WHERE dropped ORDER BY part")
        for part, group in groupby(rows, lambda row: row[0]):
            yield part, [offset for _, offset in group]

    def in_input_order(self) -> Iterator[Place]:
        """Every row that stays; first those whose document this run did not meet."""
        query = "SELECT part, offset FROM rows WHERE dropped IS NULL ORDER BY position, rowid"
        return map(Place._make, self._scratch.all(query))

    def arranged_like(self, old: Dataset) -> Iterator[tuple[str | None, Place]]:
        """Every row that stays, grouped by the part of `old` that has the same document."""
        self._scratch.run("CREATE TABLE old_rows (identity PRIMARY KEY, part) WITHOUT ROWID")
        for part in old.parts:
            rows = ((who, part) for who in identities_in(old.read(part, ["_source", "_row", "_id"])))
            self._scratch.run_many("INSERT OR IGNORE INTO old_rows VALUES (?, ?)", rows)
        for home, *place in self._scratch.all(
            "SELECT old_rows.part, rows.part, offset FROM rows LEFT JOIN old_rows USING (identity) "
            "WHERE dropped IS NULL ORDER BY old_rows.part, position"
        ):
            yield home, Place(*place)
