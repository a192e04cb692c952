"""The id and kept columns, which go from a table to the output without losing a digit."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from unmask.pipelines.documents import content_hash, valid_unicode

_CANNOT = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError, UnicodeError)


def type_of_json(value: Any) -> pa.DataType:
    """Objects, arrays and integers beyond 64 bits are kept as their JSON text."""
    if value is None:
        return pa.null()
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        # Marks an integer that a float column could not hold.
        return pa.int32() if abs(value) <= 2**53 else pa.int64()
    return pa.float64() if isinstance(value, float) else pa.string()


def common_json_type(types: Iterable[pa.DataType]) -> pa.DataType:
    distinct = set(types) - {pa.null()}
    if distinct == {pa.int32(), pa.float64()}:
        return pa.float64()
    return common_type(pa.int64() if type_ == pa.int32() else type_ for type_ in distinct)


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """The type that holds all of these; text if there is none."""
    distinct = {plain_type(type_) for type_ in types} - {pa.null()}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else pa.null()
    if distinct & {pa.int64(), pa.uint64()} and any(map(pa.types.is_floating, distinct)):
        return pa.string()
    try:
        schemas = [pa.schema([("column", type_)]) for type_ in sorted(distinct, key=str)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except _CANNOT:
        return pa.string()


def plain_type(type_: pa.DataType) -> pa.DataType:
    """Without the differences that are only a matter of layout in memory."""
    if pa.types.is_dictionary(type_):
        return plain_type(type_.value_type)
    if type_ in (pa.large_string(), pa.string_view()):
        return pa.string()
    return pa.binary() if type_ in (pa.large_binary(), pa.binary_view()) else type_


def plain_array(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):  # Arrow cannot decode one of string views, as polars makes them
        return plain_array(array.dictionary).take(array.indices)
    return array.cast(plain_type(array.type))


def fit(values: pa.Array | Sequence[Any], type_: pa.DataType) -> tuple[pa.Array, list[int]]:
    """The values in this type, and the indices of those that it cannot hold, which become null."""
    try:
        return _convert(values, type_), []
    except _CANNOT:
        pieces, misfits = [], []
        for index in range(len(values)):
            try:
                pieces.append(_convert(values[index : index + 1], type_))
            except _CANNOT:
                pieces.append(pa.nulls(1, type_))
                misfits.append(index)
        return pa.concat_arrays(pieces), misfits


def _convert(values: pa.Array | Sequence[Any], type_: pa.DataType) -> pa.Array:
    if not isinstance(values, pa.Array):
        if type_ == pa.string():
            return pa.array([None if value is None else json_text(value) for value in values], type_)
        values = pa.array(values)
    if values.type == type_:
        return values
    converted = values.cast(type_)
    # A cast would take "007" for 7, and 2 for true.
    if values.type != pa.null() and as_texts(converted.cast(values.type)) != as_texts(values):
        raise pa.ArrowInvalid("the value would change")
    return converted


def json_text(value: Any) -> str:
    return valid_unicode(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def as_texts(values: pa.Array | pa.ChunkedArray) -> list[str | None]:
    type_ = values.type
    if pa.types.is_temporal(type_) or pa.types.is_integer(type_) or type_ == pa.string():
        return values.cast(pa.string()).to_pylist()
    return [None if value is None else repr(value) for value in values.to_pylist()]


def marks_of(rows: Sequence[int | None], columns: Sequence[pa.Array | pa.ChunkedArray]) -> list[str]:
    """A short digest of each row's number and copied cells."""
    cells = zip(rows, *map(as_texts, columns), strict=True)
    return [content_hash(ascii(values).encode())[:20] for values in cells]
