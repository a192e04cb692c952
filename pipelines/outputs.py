"""The two kinds of stored output: a dataset, and one file with a dataset beside it to work in."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from unmask.pipelines import locks
from unmask.pipelines.dataset import PART, PART_ROWS, STATE, Dataset, is_own_name, manifest_in, parquet_writer
from unmask.pipelines.formats import write_csv, write_json_lines
from unmask.pipelines.ledger import Ledger
from unmask.pipelines.locations import Location
from unmask.schemas.errors import UnfinishedError, UsageError

_SUFFIXES = (".parquet", ".jsonl", ".csv")


class Output:
    """A dataset."""

    dataset: Dataset

    def __init__(self, location: Location) -> None:
        self.location = location
        self.folder = location

    def owns(self, path: Location) -> bool:
        """Whether a file or folder met among the sources is part of this output."""
        inside = path.origin == self.folder.origin and os.path.dirname(path.path) == self.folder.path
        return inside and is_own_name(path.name)

    def refuse_as_source(self, source: Location) -> None:
        """Raise if writing the output would destroy this source."""

    @contextmanager
    def open(self, overwrite: bool) -> Iterator[None]:
        if not (self.folder / STATE).exists():
            self._refuse_strangers()
        with self._locked():
            yield

    def finish(self, written: Dataset, ledger: Ledger) -> None:
        """`written` is the dataset itself, or with `--overwrite` its successor."""
        if written is not self.dataset:
            self.dataset.swap(written, ledger.arranged_like(self.dataset))
        else:
            for part, offsets in ledger.dropped():
                self.dataset.drop(part, offsets)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            lock = locks.hold(self.folder / STATE, self.location)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise UsageError(f"cannot write to {self.location}: {error.strerror or error}") from error
        with lock as guard:
            self.dataset = Dataset(self.folder, guard)
            self.dataset.open()
            yield

    def _refuse_strangers(self) -> None:
        for name in self.folder.names():
            in_sight = name.endswith(".parquet") and not name.startswith(".")
            if in_sight and not (PART.fullmatch(name) and _is_ours(self.folder / name)):
                raise UsageError(
                    f"{self.folder / name} is not a part of a dataset that unmask wrote, and would be read "
                    "as one; choose another folder"
                )


class FileOutput(Output):
    """A Parquet file holds all that a rerun needs, so its folder goes. The other formats' folders stay."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.folder = location.parent / f".{location.name}.unmask"
        self._suffix = os.path.splitext(location.name)[1].lower()
        self._record = self.folder / STATE / "file.json"
        self._found: str | None = None  # the file's digest when the job began

    def owns(self, path: Location) -> bool:
        return path.origin == self.location.origin and path.path in (self.location.path, self.folder.path)

    def refuse_as_source(self, source: Location) -> None:
        # One of ours is merely skipped: a shell's `*` names it on every rerun.
        if self.owns(source.resolved()) and source.exists() and not self._wrote(_digest(source)):
            raise UsageError(f"{source} is both a source and the output; choose another output")

    @contextmanager
    def open(self, overwrite: bool) -> Iterator[None]:
        if self.location.is_folder():
            raise UsageError(f"{self.location} is a folder; end it with / to write a dataset there")
        fresh = not self.folder.exists()
        with self._locked():
            try:
                self._take_stock(overwrite)
                yield
            except UsageError:
                if fresh and not self.dataset.has_changed and not self.dataset.staging().folder.exists():
                    self._remove_folder()
                raise
            if self._suffix == ".parquet":
                self._remove_folder()

    def finish(self, written: Dataset, ledger: Ledger) -> None:
        if _digest(self.location) != self._found:
            raise UnfinishedError(f"{self.location} was changed by something else while the job ran")
        with self._draft() as draft:
            with draft.writing() as file:
                self._export(file, written, ledger)
            digest = _digest(draft)
            if self._suffix != ".parquet":
                self._remember([self._found, digest], exists=False)
            if digest == self._found and self.location.exists():
                draft.remove()
            else:
                written.guard()
                if self.location.is_local:
                    draft.move_to(self.location)
                else:
                    draft.upload_to(self.location, staging=self.folder / STATE)
        if self._suffix != ".parquet":
            self._remember([digest], exists=True)
            super().finish(written, ledger)

    @contextmanager
    def _draft(self) -> Iterator[Location]:
        if self.location.is_local:
            yield self.folder / STATE / "draft"
        else:
            with tempfile.TemporaryDirectory(prefix="unmask-") as folder:
                yield Location.parse(folder) / "draft"

    def _take_stock(self, overwrite: bool) -> None:
        """Bring the folder in line with the file, which may have been deleted, copied here or edited."""
        self._found = _digest(self.location)
        digests, existed = self._recall()
        if not self.dataset.is_recorded or (existed and self._found not in digests):
            if self._found is not None and not overwrite and not self._wrote(self._found):
                raise self._stranger()
            self.dataset.clear()
            self._record.remove()
        if self._found is None or (self._found in digests and self.dataset.is_recorded):
            return
        if self._suffix == ".parquet" and _is_ours(self.location):
            self._import()
        elif not overwrite:
            raise self._stranger()

    def _stranger(self) -> UsageError:
        return UsageError(
            f"{self.location} exists, and unmask did not write it or it has been edited since; "
            "choose another output, or replace it with --overwrite"
        )

    def _wrote(self, digest: str | None) -> bool:
        return _is_ours(self.location) if self._suffix == ".parquet" else digest in self._recall()[0]

    def _import(self) -> None:
        with self.location.open() as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            manifest = manifest_in(parquet.metadata, self.location)
            assert manifest is not None
            tables = (pa.table(batch) for batch in parquet.iter_batches(PART_ROWS, use_threads=False))
            self.dataset.create(manifest, parquet.schema_arrow.remove_metadata(), tables)
        self._remember([self._found], exists=True)

    def _export(self, file: IO[bytes], written: Dataset, ledger: Ledger) -> None:
        assert written.manifest is not None
        tables = written.gather(ledger.in_input_order())
        if self._suffix == ".jsonl":
            write_json_lines(file, tables)
        elif self._suffix == ".csv":
            write_csv(file, written.schema.names, tables)
        else:
            with parquet_writer(file, written.schema, written.manifest) as writer:
                for table in tables:
                    writer.write_table(table)

    def _remember(self, digests: list[str | None], exists: bool) -> None:
        self._record.write(json.dumps({"sha256": list(filter(None, digests)), "exists": exists}).encode())

    def _recall(self) -> tuple[list[str], bool]:
        """The digests of the files that the folder stands for, and whether one is sure to have been there."""
        with suppress(FileNotFoundError, ValueError, KeyError):
            stored = json.loads(self._record.read())
            return stored["sha256"], stored["exists"]
        return [], False

    def _remove_folder(self) -> None:
        self.dataset.clear()  # first, so that half a folder is never taken for a whole one
        with suppress(OSError):
            self.folder.remove()


def output_at(given: str | os.PathLike[str]) -> Output:
    text = os.fspath(given)
    location = Location.parse(text).resolved()
    as_folder = text.split("?")[0].endswith(("/", os.sep))
    if not as_folder and location.name.lower().endswith(_SUFFIXES):
        return FileOutput(location)
    # A `Path` drops its last slash.
    if as_folder or location.is_folder() or (not isinstance(given, str) and "." not in location.name):
        return Output(location)
    raise UsageError(f"{location}: an output must end in .parquet, .jsonl or .csv, or in / for a dataset")


def _is_ours(file: Location) -> bool:
    try:
        with file.open() as opened:
            return manifest_in(pq.read_metadata(opened), file) is not None
    except (pa.ArrowInvalid, IsADirectoryError):
        return False


def _digest(file: Location) -> str | None:
    """None if there is no file, or an empty one: nothing is lost by replacing that."""
    digest, size = hashlib.sha256(), 0
    with suppress(FileNotFoundError), file.open() as opened:
        while block := opened.read(8 * 2**20):
            digest.update(block)
            size += len(block)
    return digest.hexdigest() if size else None
