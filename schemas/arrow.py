"""A plan's Arrow types. They come from the schema alone, so every batch has the same ones."""

from __future__ import annotations

import pyarrow as pa

from unmask.schemas.plan import Array, Kind, Node, Plan, Struct
from unmask.schemas.rules import DECIMAL_DIGITS

_OF_KIND = {
    Kind.STRING: pa.string(),
    Kind.CURRENCY: pa.string(),
    Kind.INTEGER: pa.int64(),
    Kind.NUMBER: pa.float64(),
    Kind.DATE: pa.date32(),
    Kind.DATETIME: pa.timestamp("us", tz="UTC"),
    Kind.TIME: pa.time64("us"),
}
_OF_OPTION = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def arrow_fields(plan: Plan) -> list[pa.Field]:
    """The schema's columns. All are nullable, since any value can be missing or rejected."""
    return _fields(plan.root)


def _fields(struct: Struct) -> list[pa.Field]:
    return [pa.field(node.name, _type(node)) for node in struct.fields]


def _type(node: Node) -> pa.DataType:
    if isinstance(node, Struct):
        return pa.struct(_fields(node))
    if isinstance(node, Array):
        return pa.list_(_type(node.item))
    if node.kind is Kind.DECIMAL:
        return pa.decimal128(DECIMAL_DIGITS, node.scale)
    if node.kind in (Kind.CHOICE, Kind.CONST):
        return _OF_OPTION[type(node.options[0])]
    return _OF_KIND[node.kind]
