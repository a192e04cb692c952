"""A job from end to end: sources in, and rows out to a stored output or to a consumer."""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from unmask.engine.settings import Settings
from unmask.pipelines.batches import in_batches
from unmask.pipelines.corrections import acceptance_in
from unmask.pipelines.dataset import Dataset
from unmask.pipelines.documents import Document
from unmask.pipelines.failures import failures_explained
from unmask.pipelines.file_documents import FileDocuments, default_workers
from unmask.pipelines.ledger import Ledger
from unmask.pipelines.locations import Location
from unmask.pipelines.manifest import Manifest
from unmask.pipelines.outputs import Output, output_at
from unmask.pipelines.overrides import Overrides
from unmask.pipelines.readers import read_document
from unmask.pipelines.report import Observer, Report, Tally
from unmask.pipelines.results import Results
from unmask.pipelines.rows import Columns, Layout, Row
from unmask.pipelines.runner import InOrder, Runner, Stream
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.sources import Listing, locate
from unmask.pipelines.stamps import Stamps
from unmask.pipelines.table_documents import Inspection, Survey, inspect, survey, table_documents
from unmask.pipelines.workers import DEFAULT_READ_TIMEOUT, Reader, ReaderPool
from unmask.schemas.errors import UnfinishedError, UsageError
from unmask.schemas.plan import Plan

Sources = Sequence[str | os.PathLike[str]]
_STREAMING_SECONDS = 0.2
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".csv.gz", ".jsonl.gz")


@dataclass(kw_only=True)
class Job:
    """Runs once. Its `report` is kept up to date, so it can be read after a failure too."""

    plan: Plan
    stream: Stream
    settings: Settings = field(default_factory=Settings)
    columns: Columns = field(default_factory=Columns)
    labels: Sources = ()
    overwrite: bool = False
    retry_errors: bool = False
    prune: bool = False
    keep_replaced: bool = False
    max_errors: int = 0
    workers: int | None = None
    reader: Reader = read_document
    read_timeout: float = DEFAULT_READ_TIMEOUT
    commit_seconds: float = 10.0
    skip: Callable[[Location], bool] = lambda _: False  # the caller's own files, such as a log
    warn: Callable[[str], None] = lambda _: None  # unlike a note, not to be missed
    observer: Observer = field(default_factory=Observer)
    report: Report = field(default_factory=Report)

    def stream_to(self, sources: Sources, consume: Callable[[pa.Table], None]) -> Report:
        """Hand over the rows in input order as they finish; an empty table comes first, for its columns."""
        with self._running():
            runner, layout, documents = self._unstored(sources)
            consume(layout.schema.empty_table())
            runner.run(documents, InOrder(lambda rows: consume(layout.table(rows))), _STREAMING_SECONDS)
        return self.report

    def batches(self, sources: Sources, size: int) -> Iterator[pa.Table]:
        """The same rows, for a caller that pulls them."""
        with self._running():
            runner, layout, documents = self._unstored(sources)
            with closing(documents):
                yield from in_batches(runner, layout, documents, size, on_this_thread=False)

    def save_to(self, sources: Sources, destination: str | os.PathLike[str]) -> Report:
        """Bring a stored output up to date with the sources."""
        with self._running():
            located, output = locate(sources), output_at(destination)
            self.report.output = str(output.location)
            for source in located:
                if isinstance(source, Location):
                    output.refuse_as_source(source)
            with output.open(self.overwrite):
                manifest = Manifest.of(self.plan, self.settings, self.columns)
                self._refuse_mixing(output, manifest)
                self._list(located, output)
                self._update(output, self._dataset_to_write(output, manifest))
        return self.report

    @contextmanager
    def _running(self) -> Iterator[None]:
        self.columns.check(self.plan)
        if self.read_timeout <= 0 or self.max_errors < 0 or (self.workers is not None and self.workers < 1):
            raise UsageError("workers and read_timeout must be above 0, and max_errors 0 or more")
        started = time.perf_counter()
        tokens, load_seconds = self.stream.tokens, self.stream.load_seconds
        self._tally = Tally(self.report, self.observer)
        try:
            with failures_explained(), ExitStack() as self._cleanup:
                self._scratch = self._cleanup.enter_context(closing(Scratch()))
                self._overrides = Overrides(self.labels, self.plan, self.settings) if self.labels else None
                yield
            for warning in self._overrides.warnings() if self._overrides else ():
                self.warn(warning)
        finally:
            self.report.seconds = time.perf_counter() - started
            self.report.tokens += self.stream.tokens - tokens
            self.report.load_seconds += self.stream.load_seconds - load_seconds

    def _unstored(self, sources: Sources) -> tuple[Runner, Layout, Generator[list[Document], None, None]]:
        self._list(locate(sources), None)
        self._begin()
        layout = self._layout(self._survey.types)
        results = Results(self._scratch, layout)
        documents = self._documents(layout, self._ledger(results), results, Stamps(self._scratch, None))
        return Runner(self.plan, self.stream, layout, results, self._tally), layout, documents

    def _list(self, sources: Iterable[str | Location], output: Output | None) -> None:
        labels = {str(Location.parse(file).resolved()) for file in self.labels}

        def skip(path: Location) -> bool:
            # Spark and Hadoop leave files such as _SUCCESS beside a table's parts.
            marker = self.columns.text is not None and path.name.startswith("_") and "." not in path.name
            return (
                (output is not None and output.owns(path))
                or self.skip(path)
                or (bool(labels) and str(path) in labels)
                or (marker and not path.is_folder())
            )

        self._files = Listing(self._scratch, self._cleanup, skip)
        for source in sources:
            if not self._files.add(source):
                self.observer.note(f"no documents in {source}")
            elif self.columns.text is None and str(source).lower().endswith(_TABLES):
                self.observer.note(f"{source} is read as one document; for one a row, give --text-column")
        self._survey = Survey() if self.columns.text is None else survey(self._inspections(), self.columns)

    def _begin(self) -> None:
        self.observer.begin(
            self._files.count if self.columns.text is None else sum(self._survey.rows.values())
        )

    def _inspections(self) -> Iterator[Inspection]:
        return (inspect(file, self.columns) for file in self._files)

    def _layout(self, types: dict[str, pa.DataType]) -> Layout:
        return Layout(self.plan, self.columns, types, numbered=self.columns.text is not None)

    def _ledger(self, results: Results) -> Ledger:
        retry, keep = self.retry_errors, self.keep_replaced
        return Ledger(
            self._scratch, results, self._tally, self._overrides, retry_errors=retry, keep_replaced=keep
        )

    def _documents(
        self, layout: Layout, ledger: Ledger, results: Results, stamps: Stamps
    ) -> Generator[list[Document], None, None]:
        if self.columns.text is not None:
            return table_documents(self._files, self._survey, layout, ledger)
        files = FileDocuments(ledger, results, stamps, ReaderPool(self.reader, self.read_timeout))
        return files.read(self._files, self.workers or default_workers())

    def _extract(
        self,
        layout: Layout,
        ledger: Ledger,
        results: Results,
        stamps: Stamps,
        commit: Callable[[list[Row]], None],
    ) -> None:
        runner = Runner(self.plan, self.stream, layout, results, self._tally)
        runner.run(self._documents(layout, ledger, results, stamps), commit, self.commit_seconds)

    def _refuse_mixing(self, output: Output, manifest: Manifest) -> None:
        stored = output.dataset.manifest
        if stored and output.dataset.rows and not self.overwrite and (found := stored.differences(manifest)):
            raise UsageError(
                f"{output.location} was made with {' and '.join(found)}; "
                "choose another output, or extract everything again with --overwrite"
            )

    def _dataset_to_write(self, output: Output, manifest: Manifest) -> Dataset:
        dataset = output.dataset
        if self.overwrite:
            if dataset.rows:
                self._say_what_is_lost(output)
            dataset = dataset.staging()
            dataset.open()
        if dataset.manifest is None or not dataset.rows or dataset.manifest.differences(manifest):
            dataset.create(manifest, self._layout(self._survey.types).schema)
        elif not dataset.is_recorded:
            dataset.record()
        return dataset

    def _say_what_is_lost(self, output: Output) -> None:
        dataset, scratch = output.dataset, self._scratch
        scratch.run("CREATE TABLE old_sources (source, rows)")
        accepted = 0
        for part in dataset.parts:
            table = dataset.read(part, ["_source", "_model"])
            accepted += sum(map(bool, map(acceptance_in, table["_model"].to_pylist())))
            rows = Counter(table["_source"].to_pylist())
            scratch.run_many("INSERT INTO old_sources VALUES (?, ?)", rows.items())
        lost = sum(
            max(rows - self._survey.rows.get(source, source in self._files), 0)
            for source, rows in scratch.all("SELECT source, sum(rows) FROM old_sources GROUP BY source")
        )
        self.observer.overwriting(str(output.location), dataset.rows, lost)
        if accepted and not self.labels:
            self.warn(
                f"rows that a person accepted will be replaced ({accepted:,}); give --labels to keep them"
            )

    def _update(self, output: Output, dataset: Dataset) -> None:
        # The stored types stand, whatever today's tables would suggest.
        layout = self._layout({name: dataset.schema.field(name).type for name in self.columns.copied})
        results = Results(self._scratch, layout, dataset)
        ledger = self._ledger(results)
        ledger.load(dataset, layout)
        stamps = Stamps(self._scratch, output.dataset.state)

        def commit(rows: list[Row]) -> None:
            rows.sort(key=lambda row: row.document.position)
            documents = [row.document for row in rows]
            ledger.record(
                documents, dataset.commit(layout.table(rows), [each.replaces for each in documents])
            )

        def has_gone(source: str) -> bool:
            gone = self._files.has_gone(source)
            if gone:
                stamps.forget(source)
            return gone

        self._begin()
        try:
            self._extract(layout, ledger, results, stamps, commit)
            if self.overwrite:
                ledger.drop_unclaimed()  # left by an earlier attempt, from other sources
            removed = ledger.drop_obsolete(has_gone if self.prune else None)
        finally:
            stamps.save()
        if self.overwrite and output.dataset.rows and self._tally.passing_errors > self.max_errors:
            raise UnfinishedError(
                f"{output.location} is left as it was, since {self._tally.passing_errors:,} documents "
                "failed for reasons that may pass; run the same command again, or raise --max-errors"
            )
        output.finish(dataset, ledger)
        self.report.removed = removed
