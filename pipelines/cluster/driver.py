"""The driver's side of a job on Ray: it decides what needs work, and commits the rows that come back.

The workers go over the sources twice: for hashes, and then for the texts that the ledger asks for. The
lock, the ledger and the output are the local job's own, so either kind can go on where the other stopped.
"""

import os
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from typing import Any

import ray

from unmask.pipelines.cluster import flow, session, stages
from unmask.pipelines.cluster.capacity import Capacity
from unmask.pipelines.cluster.shipping import PackedPlan
from unmask.pipelines.cluster.waiting import Waiting
from unmask.pipelines.delivery import Delivery
from unmask.pipelines.documents import Document
from unmask.pipelines.job import Job, Sources
from unmask.pipelines.ledger import Ledger
from unmask.pipelines.report import Report
from unmask.pipelines.results import Results, content_of
from unmask.pipelines.rows import Layout, Row
from unmask.pipelines.sources import STANDARD_INPUT
from unmask.pipelines.stamps import Stamps
from unmask.pipelines.table_documents import Inspection
from unmask.pipelines.threads import Writer
from unmask.pipelines.verdicts import Verdicts
from unmask.schemas.errors import UnfinishedError, UsageError

# Tables are scanned side by side, so each has a range of positions to itself.
_TABLE_POSITIONS = 2**36
_TASKS_PER_WORKER = 4
_ROUNDS_IN_VAIN = 2
_FILES_PER_TASK = range(8, 1001)


@dataclass(kw_only=True)
class ClusterJob(Job):
    address: str | None = None
    _is_connected = False

    def save_to(self, sources: Sources, destination: str | os.PathLike[str]) -> Report:
        session.check_address(self.address)
        if STANDARD_INPUT in sources:
            raise UsageError("a cluster's workers cannot read standard input; save it to a file")
        if self.settings.device.startswith("cuda:"):
            raise UsageError("Ray gives each model a GPU of its own; use --device cuda")
        return super().save_to(sources, destination)

    def _capacity(self) -> Capacity:
        """Connects at the first call, so a run with nothing to send needs no cluster."""
        if not self._is_connected:
            self._cleanup.enter_context(session.connected(self.address))
            self._is_connected = True
        capacity = Capacity.of([node["Resources"] for node in ray.nodes() if node["Alive"]], self.settings)
        return replace(capacity, readers=self.workers or capacity.readers)

    def _on_workers(self, work: Iterable[Any], stage: flow.Stage, **options: Any) -> Iterator[Any]:
        results = flow.results_of(work, stage, options.pop("capacity", None) or self._capacity(), **options)
        return self._cleanup.enter_context(closing(results))

    def _inspections(self) -> Iterator[Inspection]:
        if self._files.count:
            yield from self._on_workers(
                self._files, partial(stages.inspect_table, self.columns), in_order=True
            )

    def _extract(
        self,
        layout: Layout,
        ledger: Ledger,
        results: Results,
        stamps: Stamps,
        commit: Callable[[list[Row]], None],
    ) -> None:
        self._waiting = Waiting(self._scratch)
        with closing(Writer(commit, self.commit_seconds)) as writer:
            self._delivery = Delivery(results, self._tally, writer)
            verdicts = Verdicts(self.plan, layout)
            is_table = self.columns.text is not None
            for documents in (
                self._scan_tables(layout, ledger) if is_table else self._hash_files(ledger, stamps)
            ):
                self._waiting.add([each for each in documents if not self._settle(each, verdicts)])
            self._send_until_done(layout)

    def _hash_files(self, ledger: Ledger, stamps: Stamps) -> Iterator[list[Document]]:
        """The files that need work."""
        self._scratch.run("CREATE TABLE unhashed (position INTEGER PRIMARY KEY, source)")
        count = 0
        for position, file in enumerate(self._files):
            document = Document(file.source, position, hash=stamps.hash_of(file))
            if file.error:
                document.fail(file.error)
            elif document.hash is None:
                count += self._scratch.run("INSERT INTO unhashed VALUES (?, ?)", position, file.source)
                continue
            if ledger.needs_work(document):
                yield [document]
        if not count:
            return
        unhashed = (Document(source, at) for at, source in self._scratch.all("SELECT * FROM unhashed"))
        for documents in self._on_workers(self._file_work(unhashed, count), stages.hash_files):
            for document in documents:
                if document.error is None:
                    stamps.remember(self._files[document.source], document.hash)
            yield list(filter(ledger.needs_work, documents))

    def _scan_tables(self, layout: Layout, ledger: Ledger) -> Iterator[list[Document]]:
        """The rows that need work."""
        tables = (
            stages.Table(file, index * _TABLE_POSITIONS, self._survey.refused.get(file.source))
            for index, file in enumerate(self._files)
        )
        if self._files.count:
            for piece in self._on_workers(tables, partial(stages.scan_table, layout), in_order=True):
                yield piece.needing_work(ledger)

    def _settle(self, document: Document, verdicts: Verdicts) -> bool:
        """Give the document its row, if that takes no text."""
        if document.error is None:
            return self._delivery.reuse(document)
        result = verdicts.without_model(document, self.stream.model_name)
        assert result is not None
        self._delivery.deliver([document], result)
        return True

    def _send_until_done(self, layout: Layout) -> None:
        """Rounds after the first are for what a dying worker held."""
        in_vain = 0
        while left := len(self._waiting):
            if in_vain == _ROUNDS_IN_VAIN:
                first = next(self._waiting.distinct())
                raise UnfinishedError(
                    f"documents are left without a row ({left:,}, the first in {first.source}): workers kept "
                    "dying, perhaps for lack of memory, or a table changed; run the same command again"
                )
            self._send(layout)
            in_vain = in_vain + 1 if len(self._waiting) == left else 0

    def _send(self, layout: Layout) -> None:
        documents, count = self._waiting.distinct(), self._waiting.count_distinct()
        capacity = self._capacity()
        capacity = replace(capacity, models=min(capacity.models, count))
        fair_share = -(-count // (capacity.models * _TASKS_PER_WORKER))
        reading = stages.Reading(
            layout=layout,
            reader=self.reader,
            timeout=self.read_timeout,
            parcel_documents=min(capacity.parcel_documents, fair_share),
            parcel_characters=capacity.parcel_characters,
        )
        packed = PackedPlan.of(self.plan)
        model = partial(stages.Model, packed, type(self.stream), self.settings, layout, os.getcwd())
        work = self._file_work(documents, count) if self.columns.text is None else self._table_work(documents)
        for answer in self._on_workers(work, reading, capacity=capacity, model=model):
            self.report.tokens += answer.tokens
            self.report.load_seconds = max(self.report.load_seconds, answer.load_seconds)
            self._tally.spend(answer.usage)
            for outcome in answer.outcomes:
                self._receive(outcome)

    def _file_work(self, documents: Iterator[Document], count: int) -> Iterator[stages.FileWork]:
        size = count // (self._capacity().readers * _TASKS_PER_WORKER)
        size = min(max(size, _FILES_PER_TASK[0]), _FILES_PER_TASK[-1])
        while group := list(islice(documents, size)):
            yield [(self._files[str(document.source)], document) for document in group]

    def _table_work(self, documents: Iterator[Document]) -> Iterator[stages.TableWork]:
        for index, rows in groupby(documents, lambda document: document.position // _TABLE_POSITIONS):
            first = next(rows)
            table = stages.Table(self._files[str(first.source)], index * _TABLE_POSITIONS)
            positions, corrections = array("q"), {}
            for document in chain([first], rows):
                positions.append(document.position)
                if document.correction is not None:
                    corrections[document.position] = document.correction
            yield stages.TableWork(table, positions, corrections)

    def _receive(self, outcome: stages.Outcome) -> None:
        document = self._waiting.get(outcome.position)
        if document is None:
            return  # a task that ran twice
        content, changed = content_of(document), outcome.hash != document.hash
        if changed and document.row is not None:
            return  # by now it may be another row, with another id
        self._waiting.remove(document)
        document.hash, document.error = outcome.hash, outcome.error
        if changed:
            document.acceptance = ""
        self._delivery.deliver([document], outcome.result)
        if outcome.error is not None:
            self._waiting.separate(content)  # the message names the file
        elif not changed:
            for twin in self._waiting.take_all(content):
                if not self._delivery.reuse(twin):
                    self._delivery.deliver([twin], outcome.result)
