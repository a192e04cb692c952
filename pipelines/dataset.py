"""A folder of Parquet parts that is whole at every moment. docs/output.md describes the format.

A document's row stays in one part for life, and a part is only ever replaced in one step. So no reader and
no crash can see a document twice, or not at all.
"""

from __future__ import annotations

import re
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from unmask.pipelines.documents import Place
from unmask.pipelines.locations import Location
from unmask.pipelines.locks import LOCK_FILE
from unmask.pipelines.manifest import Manifest
from unmask.pipelines.stand_in import remove_stand_in, standing_in
from unmask.schemas.errors import UsageError

STATE = "_unmask"
PART = re.compile(r"part-.*\.parquet")
PART_ROWS = 10_000
_PART_BYTES = 32 * 2**20  # in memory
_NUMBERED = re.compile(r"part-(\d+)-")
_FOOTER_KEY = b"unmask"
_MANIFEST = "job.json"


def parquet_writer(file: Any, schema: pa.Schema, manifest: Manifest) -> pq.ParquetWriter:
    writer = pq.ParquetWriter(file, schema, compression="zstd")
    # Outside the Arrow schema, so that a copy edited with another tool does not pass for ours.
    writer.add_key_value_metadata({_FOOTER_KEY: manifest.dump()})
    return writer


def manifest_in(metadata: pq.FileMetaData, where: Location) -> Manifest | None:
    recorded = (metadata.metadata or {}).get(_FOOTER_KEY)
    return None if recorded is None else Manifest.parse(recorded, where)


def is_own_name(name: str) -> bool:
    """Whether a dataset's folder has an entry of this name for itself."""
    return name == STATE or PART.fullmatch(name) is not None


def _move_into_place(folder: Location, obsolete: Iterable[str]) -> None:
    state = folder / STATE
    ready = state / "swap"
    # Old parts without a successor go first: their documents may be in the new ones under other ids.
    for name in obsolete:
        (folder / name).remove()
    for name in filter(PART.fullmatch, ready.names()):
        (ready / name).move_to(folder / name)
    (state / "next").remove()
    (ready / STATE / _MANIFEST).move_to(state / _MANIFEST)


class Dataset:
    def __init__(self, folder: Location, guard: Callable[[], None]) -> None:
        self.folder = folder
        self.state = folder / STATE
        self.manifest: Manifest | None = None
        self.schema = pa.schema([])
        self.parts: dict[str, int] = {}  # rows by name
        self.guard = guard  # raises if the job has lost its lock
        self.has_changed = False  # since it was opened or created
        self._tail_bytes = 0
        # Reading an object takes two requests, and it must not be replaced between them.
        self._in_use = threading.Lock()

    @property
    def rows(self) -> int:
        return sum(self.parts.values())

    @property
    def is_recorded(self) -> bool:
        return (self.state / _MANIFEST).exists()

    def staging(self) -> Dataset:
        """Where `--overwrite` builds what will replace this dataset."""
        return Dataset(self.state / "next", self.guard)

    def open(self) -> None:
        """Finish what a killed job left half done, and find the parts."""
        self._finish_swap()
        self.state.remove_temporary_files()
        record = self.state / _MANIFEST
        self.manifest = Manifest.parse(record.read(), record) if record.exists() else None
        self.parts, self._tail_bytes = {}, 0
        for name in filter(PART.fullmatch, self.folder.names()):
            self._inspect(self.folder / name)

    def _inspect(self, part: Location) -> None:
        try:
            with part.open() as file:
                parquet = pq.ParquetFile(file)
        except pa.ArrowInvalid as error:
            raise UsageError(
                f"{part} is damaged; delete it, and its documents are extracted again"
            ) from error
        manifest = manifest_in(parquet.metadata, part)
        if manifest is None:
            return  # someone else's, and never touched
        self.manifest = self.manifest or manifest
        if self.manifest.differences(manifest):
            raise UsageError(f"{part} was made with another schema or other settings; move it away")
        self.parts[part.name] = parquet.metadata.num_rows
        self.schema = parquet.schema_arrow.remove_metadata()

    def create(self, manifest: Manifest, schema: pa.Schema, tables: Iterable[pa.Table] = ()) -> None:
        """Start anew. There is always a part, so that `*.parquet` can be read before the first row."""
        self.clear()
        self.state.make_folder()
        self.manifest, self.schema = manifest, schema
        first = self._new_name()
        self._store(first, schema.empty_table())
        self._inspect(self.folder / first)  # takes the types as Parquet gives them back, as later runs will
        for table in tables:
            self.commit(table, [None] * len(table))
        self.record()
        self.has_changed = False

    def record(self) -> None:
        assert self.manifest is not None
        self.state.make_folder()
        (self.state / _MANIFEST).write(self.manifest.dump())

    def clear(self) -> None:
        self.guard()
        (self.state / _MANIFEST).remove()
        for name in self.parts:
            (self.folder / name).remove()
        self.manifest, self.parts, self._tail_bytes = None, {}, 0

    def read(self, part: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Those of `columns` that it has."""
        location = self.folder / part
        with self._in_use:
            opened = location.open() if location.is_local else pa.BufferReader(location.read())
        with opened as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            names = [name for name in columns or self.schema.names if name in self.schema.names]
            table = parquet.read(names, use_threads=False).select(names)
        return table.cast(pa.schema([self.schema.field(name) for name in names]))

    def commit(self, table: pa.Table, replaces: Sequence[Place | None]) -> list[Place]:
        """Store each row over the one that it replaces, or else at the end. Returns where each went."""
        table = table.cast(self.schema)
        places = list(replaces)
        changes: dict[str, dict[int, int]] = defaultdict(dict)  # by part and offset, the index in `table`
        tail = next(reversed(self.parts))
        size, row_bytes = self.parts[tail], table.nbytes // max(len(table), 1)
        self._tail_bytes = self._tail_bytes or self.read(tail).nbytes
        for index, place in enumerate(places):
            if place is None:
                if size >= PART_ROWS or (size and self._tail_bytes > _PART_BYTES):
                    tail, size, self._tail_bytes = self._new_name(changes), 0, 0
                place = places[index] = Place(tail, size)
                size += 1
                self._tail_bytes += row_bytes
            changes[place.part][place.offset] = index
        for part, rows in changes.items():
            old = self.read(part) if part in self.parts else self.schema.empty_table()
            offsets = range(max(len(old), max(rows) + 1))
            order = [len(old) + rows[offset] if offset in rows else offset for offset in offsets]
            self._store(part, pa.concat_tables([old, table]).take(order))
        return [place for place in places if place is not None]

    def drop(self, part: str, offsets: Iterable[int]) -> None:
        """This moves the part's other rows, so it comes last in a run."""
        kept = sorted(set(range(self.parts[part])).difference(offsets))
        if kept or len(self.parts) == 1:
            self._store(part, self.read(part).take(pa.array(kept, pa.int64())))
        else:
            self.guard()
            (self.folder / part).remove()
            del self.parts[part]

    def gather(self, places: Iterable[Place]) -> Iterator[pa.Table]:
        """The rows at these places, in this order, about a part's worth at a time."""
        read = lru_cache(maxsize=2)(self.read)
        places = iter(places)
        while wanted := list(islice(places, max(*self.parts.values(), 1))):
            by_part = sorted(range(len(wanted)), key=wanted.__getitem__)
            pieces = [
                read(part).take([wanted[index].offset for index in indices])
                for part, indices in groupby(by_part, lambda index: wanted[index].part)
            ]
            order = sorted(range(len(wanted)), key=by_part.__getitem__)
            yield pa.concat_tables(pieces).take(order)

    def swap(self, staged: Dataset, arranged: Iterable[tuple[str | None, Place]]) -> None:
        """Replace everything with `staged`, each document going to the part that has its old row."""
        ready = Dataset(self.state / "swap", self.guard)
        ready.folder.remove()
        ready.state.make_folder()
        ready.manifest, ready.schema = staged.manifest, staged.schema
        for home, rows in groupby(arranged, lambda row: row[0]):
            tables = staged.gather(place for _, place in rows)
            if home is not None:
                ready._store(home, pa.concat_tables(tables))
            else:
                for table in tables:
                    ready._store(self._new_name(ready.parts), table)
        if not ready.parts:
            ready._store(self._new_name(), staged.schema.empty_table())
        obsolete = [name for name in self.parts if name not in ready.parts]
        (ready.state / "obsolete.txt").write("\n".join(obsolete).encode())
        ready.record()  # from here on, the swap is bound to be finished, by this job or the next
        try:
            self.open()
        except KeyboardInterrupt:
            self._finish_swap()  # a few renames; stopping among them would leave two schemas side by side
            raise

    def _finish_swap(self) -> None:
        remove_stand_in(self.folder, is_own_name)
        ready = self.state / "swap"
        record = ready / STATE / _MANIFEST
        if record.exists():
            self.guard()
            Manifest.parse(record.read(), record)  # refuses a newer format
            obsolete = set(
                filter(PART.fullmatch, (ready / STATE / "obsolete.txt").read().decode().split("\n"))
            )
            files = {
                name: folder / name
                for folder in (self.folder, ready)
                for name in filter(PART.fullmatch, folder.names())
                if name not in obsolete
            }
            files |= {f"{STATE}/{_MANIFEST}": record, f"{STATE}/{LOCK_FILE}": self.state / LOCK_FILE}
            with standing_in(self.folder, files, is_own_name) as folder:
                _move_into_place(folder, obsolete)
        ready.remove()

    def _new_name(self, planned: Iterable[str] = ()) -> str:
        numbers = [int(found[1]) for name in (*self.parts, *planned) if (found := _NUMBERED.match(name))]
        return f"part-{max(numbers, default=-1) + 1:06d}-{uuid.uuid4().hex[:8]}.parquet"

    def _store(self, part: str, table: pa.Table) -> None:
        assert self.manifest is not None
        self.guard()
        with (
            self._in_use,
            (self.folder / part).writing(staging=self.state) as file,
            parquet_writer(file, self.schema, self.manifest) as writer,
        ):
            writer.write_table(table)
        self.parts[part] = len(table)
        self.has_changed = True
