"""A JSON Lines or CSV output that has no typed copy beside it, back in its Arrow types."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from unmask.pipelines.columns import common_json_type, fit, type_of_json
from unmask.pipelines.delimited import DelimitedFile
from unmask.pipelines.formats import to_text
from unmask.pipelines.jsonl import content_of_line
from unmask.pipelines.lines import read_lines
from unmask.pipelines.locations import Location
from unmask.pipelines.readers import ReadError
from unmask.pipelines.rows import VERDICT
from unmask.review.fields import parse_shown
from unmask.schemas.arrow import arrow_fields
from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Array, Kind, Node, Plan, Struct
from unmask.schemas.record import Status

_BATCH_ROWS = 2_000
_GUARDED_FORMULA = re.compile(r"^'(?=[\t\r\n]|[\s\ufeff]*[-+=@＝＋－＠])")
_TEXTS = [(name, pa.string()) for name in ("_source", "_hash", "_model", "_text")]
_FAULTS = (ValueError, TypeError, ArithmeticError, RecursionError, pa.ArrowException)


def read_text_output(location: Location, plan: Plan) -> pa.Table:
    """Only the columns that the file has."""
    schema = pa.schema([*arrow_fields(plan), *VERDICT, *_TEXTS, ("_row", pa.int64())])
    batches, ids = [], []
    present: set[str] = set()
    try:
        with location.open() as file:
            lines = read_lines(file)
            rows = _csv_rows(lines) if location.name.lower().endswith(".csv") else _json_rows(lines)
            while batch := list(islice(rows, _BATCH_ROWS)):
                present.update(*(row for _, row in batch))
                ids += [row.get("_id") for _, row in batch]
                batches.append(_batch(batch, plan, schema))
    except (ReadError, UsageError) as error:
        raise UsageError(f"{location}: {error}") from error
    table = pa.Table.from_batches(batches, schema)
    if "_id" in present:
        ids = [float(value) if isinstance(value, Decimal) else value for value in ids]
        table = table.append_column("_id", fit(ids, common_json_type(map(type_of_json, ids)))[0])
    return table.select([name for name in table.column_names if name in present]) if batches else table


def _batch(rows: list[tuple[int, dict[str, Any]]], plan: Plan, schema: pa.Schema) -> pa.RecordBatch:
    try:
        return pa.RecordBatch.from_pylist([_typed_row(row, plan) for _, row in rows], schema)
    except _FAULTS as error:
        for row in rows if len(rows) > 1 else ():  # one by one, to name the line
            _batch([row], plan, schema)
        raise UsageError(f"line {rows[0][0]} is not a result with this schema ({error})") from error


def _json_rows(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if text := content_of_line(line):
            try:
                yield number, dict(_decoded(text.removesuffix(",")))
            except _FAULTS as error:
                raise UsageError(f"line {number} is not a JSON object ({error})") from error


def _csv_rows(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    table = DelimitedFile(lines, "_source")
    for number, values, problem in table:
        if problem:
            raise UsageError(f"line {number}: {problem}")
        if values:
            cells = chain(
                (_GUARDED_FORMULA.sub("", value) or None for value in values), iter(lambda: None, "")
            )
            yield number, dict(zip(table.columns, cells, strict=False))


def _decoded(value: Any) -> Any:
    """In CSV, lists and objects are JSON text."""
    return json.loads(value, parse_float=Decimal, strict=False) if isinstance(value, str) else value


def _typed_row(row: dict[str, Any], plan: Plan) -> dict[str, Any]:
    if "_status" in row and row["_status"] not in list(Status):
        raise ValueError(f"_status holds {row['_status']!r:.60}")
    evidence = [
        {**item, "confidence": float(item["confidence"])} if "confidence" in item else item
        for item in _decoded(row.get("_evidence")) or []
    ]
    number = None if row.get("_row") is None else int(row["_row"])
    return row | _typed(plan.root, row) | {"_evidence": evidence, "_row": number}


def _typed(node: Node, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(node, Struct):
        fields = dict(_decoded(value))
        return {child.name: _typed(child, fields.get(child.name)) for child in node.fields}
    if isinstance(node, Array):
        return [_typed(node.item, item) for item in _decoded(value)]
    text = to_text(value)
    typed = parse_shown(node, text)
    if typed is None and text in ("TRUE", "FALSE"):  # as a spreadsheet saves them
        typed = parse_shown(node, text.lower())
    if typed is None or (node.kind is Kind.INTEGER and typed != int(typed)):
        raise ValueError(f"{node.name} holds {text!r:.60}")
    return int(typed) if node.kind is Kind.INTEGER else float(typed) if node.kind is Kind.NUMBER else typed
