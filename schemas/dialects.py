"""Schemas as people write them -> a plain JSON Schema (2020-12) that means what they meant."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

from unmask.schemas.errors import SchemaError

MAX_JSON_DEPTH = 100
MAX_JSON_VALUES = 500_000

_ENVELOPES = ("response_format", "json_schema", "function", "schema", "parameters", "input_schema")
_SCHEMA_MARKS = ("properties", "$ref", "allOf", "anyOf", "oneOf")
_HOLDS_BY_NAME = ("properties", "$defs", "definitions")
_HOLDS_SEVERAL = ("allOf", "anyOf", "oneOf")
_STAYS_OUTSIDE = ("title", "description", "default", "$defs", "definitions", "$schema", "$id", "$anchor")


def standardise(schema: Mapping[str, Any]) -> dict[str, Any]:
    """An unwrapped copy of the schema, made of JSON values only, in standard spellings."""
    plain = _unwrap(_JsonCopier().copy(schema, "", 0))
    _respell(plain)
    if "$schema" in plain:
        plain["$schema"] = "https://json-schema.org/draft/2020-12/schema"
    return plain


class _JsonCopier:
    """Counts as it goes, since YAML aliases and Python references can make a small input endless."""

    def __init__(self) -> None:
        self.values = 0

    def copy(self, value: Any, where: str, depth: int) -> Any:
        self.values += 1
        if self.values > MAX_JSON_VALUES:
            raise SchemaError(f"the schema holds more than {MAX_JSON_VALUES:,} values, which is the limit")
        if depth > MAX_JSON_DEPTH:
            raise SchemaError(
                f"the schema contains itself or nests more than {MAX_JSON_DEPTH} levels, at {where[:80]}..."
            )
        if isinstance(value, Mapping):
            for key in value:
                if not isinstance(key, str):
                    raise SchemaError(f"the key {key!r} at {where or '/'} is not a string; put it in quotes")
            return {
                _text(key, where): self.copy(item, f"{where}/{key}", depth + 1) for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.copy(item, where, depth + 1) for item in value]
        if isinstance(value, Enum):
            return self.copy(value.value, where, depth + 1)
        if isinstance(value, str):
            return _text(value, where)
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, Decimal):
            value = float(value)
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if where.endswith("/default"):  # never used to fill a value, so not worth a refusal
            return None
        raise SchemaError(f"{value!r} at {where} is not a JSON value")


def _text(value: str, where: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError:
        raise SchemaError(f"{value!r} at {where} is not valid Unicode") from None
    return value


def _unwrap(schema: dict[str, Any]) -> dict[str, Any]:
    """Take the schema out of a `response_format` or a tool definition."""
    description = None
    while not any(mark in schema for mark in _SCHEMA_MARKS):
        inner = next((schema[key] for key in _ENVELOPES if isinstance(schema.get(key), dict)), None)
        if inner is None:
            break
        description = schema.get("description", description)
        schema = inner
    if description:
        schema.setdefault("description", description)
    return schema


def _respell(schema: Any) -> None:
    if not isinstance(schema, dict):
        return
    for key in _HOLDS_BY_NAME:
        if isinstance(schema.get(key), dict):
            for child in schema[key].values():
                _respell(child)
    for key in _HOLDS_SEVERAL:
        if isinstance(schema.get(key), list):
            for child in schema[key]:
                _respell(child)
    _respell(schema.get("items"))
    components = schema.get("components")
    if isinstance(components, dict) and isinstance(components.get("schemas"), dict):
        for child in components["schemas"].values():
            _respell(child)

    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:  # draft 4
            schema[flag] = schema.pop(bound)
    _respell_null(schema)


def _respell_null(schema: dict[str, Any]) -> None:
    if "type" in schema:  # YAML reads an unquoted `null` as no value
        named = schema["type"]
        if isinstance(named, list):
            schema["type"] = ["null" if name is None else name for name in named]
        elif named is None:
            schema["type"] = "null"

    flags = [schema.pop(key) for key in ("nullable", "x-nullable") if isinstance(schema.get(key), bool)]
    if any(flags):
        if "type" in schema and not any(key in schema for key in ("$ref", "const", *_HOLDS_SEVERAL)):
            types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
            schema["type"] = types if "null" in types else [*types, "null"]
        else:
            inner = {key: schema.pop(key) for key in list(schema) if key not in _STAYS_OUTSIDE}
            schema["anyOf"] = [inner, {"type": "null"}]

    # Whoever lists null among the types means to allow it, though the standard wants it in `enum` too.
    listed, options = schema.get("type"), schema.get("enum")
    if isinstance(listed, list) and "null" in listed and isinstance(options, list) and None not in options:
        options.append(None)
