"""Arrow tables as JSON Lines and CSV."""

import base64
import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa

_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[-+=@＝＋－＠]")
_HARMLESS = re.compile(r"-(\d+(\.\d+)?)?")
_ROWS_AT_ONCE = 500


class _ExactNumber(Exception):
    """The fast encoder met a Decimal, which it could only write as a float or a string."""


def _plain(value: Any) -> str:
    if isinstance(value, Decimal):
        raise _ExactNumber
    if isinstance(value, date | time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)
# Some programs take these for line ends, and terminals obey the rest.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")


def to_json(value: Any) -> str:
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", _encode(value))


def _encode(value: Any) -> str:
    if isinstance(value, Decimal):
        return _decimal_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    try:
        return _ENCODER.encode(value)
    except (_ExactNumber, ValueError):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{_encode(key)}: {_encode(item)}" for key, item in value.items()) + "}"
        return "[" + ", ".join(map(_encode, value)) + "]"


def _decimal_text(value: Decimal) -> str:
    """Without the zeros that only fill up the column's scale; a point stays, so readers see a fraction."""
    whole, _, fraction = f"{value:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0') or '0'}" if fraction else whole


def to_text(value: Any) -> str:
    """A cell as a person reads it; nested values as JSON."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return to_json(value) if isinstance(value, int | float | Decimal | dict | list) else _plain(value)


def records_in(table: pa.Table) -> Iterator[dict[str, Any]]:
    for index, column in enumerate(table.schema):
        if getattr(column.type, "unit", None) == "ns":  # Python's own types stop at microseconds
            table = table.set_column(index, column.name, table[index].cast(pa.string()))
    for batch in table.to_batches(_ROWS_AT_ONCE):
        yield from batch.to_pylist()


def write_json_lines(file: IO[bytes], tables: Iterable[pa.Table]) -> None:
    for table in tables:
        file.write("".join(to_json(record) + "\n" for record in records_in(table)).encode())


def write_csv(file: IO[bytes], names: list[str], tables: Iterable[pa.Table]) -> None:
    def write(rows: Iterable[Iterable[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in rows)
        file.write(text.getvalue().encode())

    write([names])
    for table in tables:
        write(record.values() for record in records_in(table))


def _cell(value: Any) -> str:
    """Text that a spreadsheet would run gets an apostrophe in front."""
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return "'" + value
    return to_text(value)
