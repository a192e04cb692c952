"""Any form of schema -> Plan."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unmask.schemas.errors import SchemaError
from unmask.schemas.importing import import_class
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.one_line import TYPE_NAMES, parse_one_line
from unmask.schemas.plan import Plan
from unmask.schemas.schema_files import parse_schema_text, read_schema_file

_CLASS_IN_FILE = re.compile(r".+\.py(?::[\w.]*)?")
_CLASS_IN_MODULE = re.compile(r"(?P<module>[^\W\d]\w*(?:\.\w+)*):(?P<name>[^\W\d]\w*(?:\.\w+)*)")
# A mistyped file name must not become a field's name.
_FILE_NAME = re.compile(r"(?i).*\.(?:json[c5l]?|ya?ml)|(?:[a-z]:)?[^,:|()]*(?:[/\\][^,:|()\s]*|\.[a-z]{1,6})")


def load_plan(schema: Plan | Mapping[str, Any] | str | os.PathLike[str] | type) -> Plan:
    """Compile a schema. A string may name a file or run a Python module, so never pass an untrusted one."""
    if isinstance(schema, Plan):
        return schema
    if isinstance(schema, Mapping):
        return compile_json_schema(schema)
    if isinstance(schema, type):
        return _from_class(schema, None)
    if not isinstance(schema, str | os.PathLike):
        raise SchemaError(
            "a schema is a JSON Schema, a Pydantic class, a file's path or a line such as "
            f'"name, total: number", not an instance of {type(schema).__name__}'
        )
    text = os.fspath(schema).strip()
    if isinstance(schema, str) and text.startswith("{"):
        return compile_json_schema(parse_schema_text(text))
    if _names_class(text):
        return _from_class(*import_class(text))
    if not isinstance(schema, str) or _names_file(text):
        try:
            return compile_json_schema(read_schema_file(Path(os.path.expanduser(text))))
        except SchemaError as error:
            raise SchemaError(f"{text}: {error}") from None
    return compile_json_schema(parse_one_line(text))


def _names_class(text: str) -> bool:
    if _CLASS_IN_FILE.fullmatch(text):
        return True
    match = _CLASS_IN_MODULE.fullmatch(text)  # `total:number` looks the same, but is a field
    if not match or match["name"].lower() in TYPE_NAMES:
        return False
    return "." in match["module"] or not match["name"].islower()


def _names_file(text: str) -> bool:
    if len(text) > 4096:
        return False
    return (os.path.exists(text) and not os.path.isdir(text)) or _FILE_NAME.fullmatch(text) is not None


def _from_class(model: Any, source: str | None) -> Plan:
    from unmask.schemas.pydantic_schema import compile_model  # pydantic is slow to import

    return compile_model(model, source)
