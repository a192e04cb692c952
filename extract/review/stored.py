"""Opens a job's output for reading. It takes no lock and changes nothing, so a job may be running."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from unmask.pipelines.dataset import PART, STATE, manifest_in
from unmask.pipelines.locations import Location
from unmask.pipelines.manifest import Manifest
from unmask.pipelines.outputs import FileOutput, output_at
from unmask.review.text_outputs import read_text_output
from unmask.schemas.arrow import arrow_fields
from unmask.schemas.errors import UsageError
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.plan import Plan

_NEEDED = ("_source", "_status", "_evidence", "_hash")
_OTHERS = ("_row", "_id", "_error", "_model", "_text")


@dataclass(frozen=True)
class Results:
    plan: Plan
    settings: Mapping[str, Any]
    table: pa.Table

    def row(self, index: int) -> dict[str, Any]:
        return dict.fromkeys(_OTHERS) | self.table.slice(index, 1).to_pylist()[0]


class StoredOutput:
    """`plan` and `text_column` stand in for the record that a copy of an output has lost."""

    def __init__(self, given: str, plan: Plan | None = None, text_column: str | None = None) -> None:
        output = output_at(given)
        self.location = output.location
        self._folder = output.folder
        self._is_file = isinstance(output, FileOutput)
        self._plan, self._text_column = plan, text_column

    def stamp(self) -> list[tuple[str, int | None, int | None]]:
        """Changes when the output does."""
        parts = [entry for entry in self._folder.listing() if PART.fullmatch(entry.base_name)]
        entries = [*parts, self.location.filesystem.get_file_info(self.location.path)]
        return sorted((entry.path, entry.size, entry.mtime_ns) for entry in entries if entry.is_file)

    def read(self) -> Results:
        parts = [self._folder / name for name in self._folder.names() if PART.fullmatch(name)]
        if not self._is_file or not self.location.exists():  # an unfinished job has only its parts
            if not parts:
                what = "holds no results of unmask" if self.location.exists() else "does not exist"
                raise UsageError(f"{self.location} {what}; name the output of `unmask extract`")
            return self._read_parquet(parts)
        if self.location.name.lower().endswith(".parquet"):
            return self._read_parquet([self.location])
        if parts and self._is_as_written():
            return self._read_parquet(parts)
        record = self._folder / STATE / "job.json"
        plan, settings = self._job(Manifest.parse(record.read(), record) if record.exists() else None)
        table = read_text_output(self.location, plan)
        return Results(plan, settings, table.select(self._columns(plan, table.column_names)))

    def _is_as_written(self) -> bool:
        """Whether the parts beside a JSON Lines or CSV file hold its rows, and with their types."""
        with suppress(FileNotFoundError), self.location.open() as file:
            known = (self._folder / STATE / "file.json").read()
            return hashlib.file_digest(file, "sha256").hexdigest().encode() in known
        return False

    def _read_parquet(self, files: list[Location]) -> Results:
        job, tables = None, []
        for location in files:
            try:
                with location.open() as file:
                    parquet = pq.ParquetFile(file)
                    manifest = manifest_in(parquet.metadata, location)
                    if manifest is None and len(files) > 1 and self._plan is None:
                        continue  # someone else's
                    job = job or self._job(manifest)
                    tables.append(parquet.read(self._columns(job[0], parquet.schema_arrow.names)))
            except pa.ArrowException as error:
                raise UsageError(f"{location} is damaged, or is not Parquet ({error})") from error
        plan, settings = job or self._job(None)
        try:
            table = pa.concat_tables(tables)
            # Other programs write the same values in other layouts.
            types = {field.name: field.type for field in arrow_fields(plan)}
            types |= dict.fromkeys(("_source", "_status", "_hash"), pa.string())
            columns = {
                name: table[name].cast(types.get(name, table[name].type)) for name in table.column_names
            }
        except (pa.ArrowException, TypeError) as error:
            raise UsageError(f"{self.location}: its columns do not fit the schema ({error})") from error
        return Results(plan, settings, pa.table(columns))

    def _job(self, manifest: Manifest | None) -> tuple[Plan, dict[str, Any]]:
        given = {"text_column": self._text_column} if self._text_column else {}
        if manifest is not None:
            return self._plan or compile_json_schema(manifest.schema), manifest.settings | given
        if self._plan is None:
            raise UsageError(
                f"{self.location} does not record its schema: it was piped, copied or rewritten, or unmask "
                "did not write it; give the schema with --schema"
            )
        return self._plan, given

    def _columns(self, plan: Plan, present: list[str]) -> list[str]:
        needed = [*(node.name for node in plan.root.fields), *_NEEDED]
        if missing := [name for name in needed if name not in present]:
            raise UsageError(f"{self.location} lacks columns that a review needs: {', '.join(missing)}")
        return needed + [name for name in _OTHERS if name in present]
