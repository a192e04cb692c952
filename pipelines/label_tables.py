"""The rows of a labels file or of a finished output: JSON Lines, CSV, Parquet or a dataset."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from unmask.pipelines.dataset import STATE, manifest_in
from unmask.pipelines.delimited import DelimitedFile
from unmask.pipelines.formats import records_in
from unmask.pipelines.jsonl import content_of_line, parse_json_lines
from unmask.pipelines.lines import read_lines
from unmask.pipelines.locations import Location
from unmask.pipelines.manifest import Manifest
from unmask.pipelines.readers import ReadError
from unmask.schemas.errors import UsageError
from unmask.schemas.matching import letters_of
from unmask.schemas.rules import exact

_HEAD_LINES = 50
_LONG_FRACTION = re.compile(r"^\s*\{.*?[:,\[] ?-?[\d.]{17}")  # a float would lose some of its digits
_BINARY = (b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"ARROW1")


class TableRow(NamedTuple):
    place: str  # such as `line 7`
    cells: dict[str, Any]


@dataclass
class LabelTable:
    path: Path
    rows: list[TableRow]
    manifest: Manifest | None = None  # if unmask wrote it
    is_text: bool = False  # every cell is a string, whatever it stands for
    has_semicolons: bool = False  # as spreadsheets save it where a comma marks decimals

    def where(self, row: TableRow) -> str:
        return f"{self.path}, {row.place}"


def read_label_table(path: Path, columns: Sequence[str]) -> LabelTable:
    """A CSV file's header is the line that names one of `columns`. Any fault is a `UsageError`."""
    try:
        if path.is_dir():
            return _parquet(path, sorted(path.glob("[!._]*.parquet")))
        with path.open("rb") as file:
            start = file.read(8)
            file.seek(0)
            if start.startswith(b"PAR1"):
                return _parquet(path, [path])
            if start.startswith(_BINARY):
                raise UsageError(f"{path}: its rows cannot be read; save it as CSV, JSON Lines or Parquet")
            lines = list(read_lines(file))
        first = next(filter(None, map(content_of_line, lines)), "{")
        table = _json(path, lines) if first.startswith(("{", "[")) else _delimited(path, lines, columns)
        record = path.with_name(f".{path.name}.unmask") / STATE / "job.json"
        table.manifest = Manifest.parse(record.read_bytes(), record) if record.is_file() else None
    except ReadError as error:
        raise UsageError(f"{path}: {error}") from error
    except pa.ArrowException as error:
        raise UsageError(f"{path}: the file is damaged or cut short ({error})") from error
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from error
    return table


def _parquet(path: Path, parts: list[Path]) -> LabelTable:
    if not parts:
        raise UsageError(f"{path} is a folder without Parquet files; name a labels file or an output")
    table = LabelTable(path, [])
    for part in parts:
        with pq.ParquetFile(part) as file:
            table.manifest = table.manifest or manifest_in(file.metadata, Location.parse(part))
            for cells in records_in(file.read()):
                table.rows.append(TableRow(f"row {len(table.rows) + 1}", cells))
    return table


def _json(path: Path, lines: list[str]) -> LabelTable:
    table = LabelTable(path, [])
    for line in parse_json_lines(lines):
        if line.problem:
            raise UsageError(f"{path}, line {line.number}: {line.problem}")
        cells = line.value
        if _LONG_FRACTION.search(text := lines[line.number - 1]):
            with suppress(ValueError):  # the object may go on over more lines
                cells = dict(json.loads(content_of_line(text), parse_float=_exact, strict=False))
        table.rows.append(TableRow(f"line {line.number}", cells))
    return table


def _exact(number: str) -> float | Decimal:
    return float(number) if exact(float(number)) == Decimal(number) else Decimal(number)


def _delimited(path: Path, lines: list[str], columns: Sequence[str]) -> LabelTable:
    wanted = {letters_of(name) for name in columns}
    for guess in (DelimitedFile(lines, column) for column in columns):
        if len(guess.columns) > 1 and any(letters_of(name) in wanted for name in guess.columns):
            break
    else:
        found = ", ".join(repr(name[:40]) for name in DelimitedFile(lines, columns[0]).columns[:30])
        raise UsageError(
            f"{path}: a table needs a `file` or a `text` column (or name one with --text-column), "
            f"and a column for each field; its columns are {found}"
        )
    names = [name for name in guess.columns if name]
    for name in (name for name in names if names.count(name) > 1):
        raise UsageError(f"{path}: {names.count(name)} columns are called {name!r}; rename all but one")
    header = next((line for line in lines[:_HEAD_LINES] if all(name in line for name in names)), "")
    return LabelTable(path, list(_delimited_rows(path, guess)), is_text=True, has_semicolons=";" in header)


def _delimited_rows(path: Path, file: DelimitedFile) -> Iterator[TableRow]:
    for line, values, problem in file:
        if problem:
            raise UsageError(f"{path}, line {line}: {problem}")
        if values:
            padded = [*values, *[""] * len(file.columns)]  # spreadsheets leave out a row's last empty cells
            cells = {name: cell for name, cell in zip(file.columns, padded, strict=False) if name}
            yield TableRow(f"line {line}", cells)
