"""Which JSON Schema keywords are supported, and whether one subschema uses them properly."""

from __future__ import annotations

from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from unmask.schemas.errors import SchemaError
from unmask.schemas.patterns import pattern_fault

TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
LOWER_BOUNDS = frozenset({"minimum", "exclusiveMinimum", "minLength", "minItems"})
UPPER_BOUNDS = frozenset({"maximum", "exclusiveMaximum", "maxLength", "maxItems"})
NUMBER_RULES = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
STRING_RULES = frozenset({"minLength", "maxLength", "pattern", "format", "allOf"})  # allOf: further patterns
LIST_RULES = frozenset({"minItems", "maxItems", "uniqueItems"})
RULES = (NUMBER_RULES | STRING_RULES | LIST_RULES) - {"allOf"}

# Marks a Python type that has no column, so that it is refused where its field's path is known.
REFUSED = "x-unmask-refused"

_USE_VALIDATOR = "remove it, or check this in a Pydantic validator"
_NAME_FIELDS = "name each field under `properties`, or use a list of objects with a key and a value"
_UNSUPPORTED = {
    **dict.fromkeys(("not", "if", "then", "else", "contains", "minContains", "maxContains"), _USE_VALIDATOR),
    **dict.fromkeys(("dependencies", "dependentRequired", "dependentSchemas"), _USE_VALIDATOR),
    **dict.fromkeys(("minProperties", "maxProperties"), _USE_VALIDATOR),
    **dict.fromkeys(("formatMinimum", "formatMaximum"), _USE_VALIDATOR),
    **dict.fromkeys(("formatExclusiveMinimum", "formatExclusiveMaximum"), _USE_VALIDATOR),
    **dict.fromkeys(("patternProperties", "propertyNames"), _NAME_FIELDS),
    **dict.fromkeys(("prefixItems", "unevaluatedItems"), "use an object with a field for each position"),
    **dict.fromkeys(("$dynamicRef", "$recursiveRef"), "use a plain `$ref`"),
    **dict.fromkeys(("contentEncoding", "contentSchema"), "values are copied as printed, so remove it"),
}
_ANNOTATIONS = frozenset(
    {"$schema", "$id", "id", "$anchor", "$comment", "$defs", "definitions", "default", "examples", "example"}
    | {"deprecated", "readOnly", "writeOnly", "contentMediaType", "additionalItems", "propertyOrdering"}
)
_TYPE_HINTS = {
    **{name: f'"type": "string", "format": "{name}"' for name in ("date", "time", "decimal", "currency")},
    **dict.fromkeys(("datetime", "date-time"), '"type": "string", "format": "date-time"'),
    **{
        alias: f'"type": "{name}"'
        for alias, name in (("str", "string"), ("text", "string"), ("int", "integer"))
    },
    **{alias: f'"type": "{name}"' for alias, name in (("float", "number"), ("bool", "boolean"))},
    **{alias: f'"type": "{name}"' for alias, name in (("list", "array"), ("dict", "object"))},
}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _is_list(value: Any, test: Callable[[Any], bool] = lambda _: True) -> bool:
    return isinstance(value, list) and all(map(test, value))


_Form = tuple[Callable[[Any], Any], str]
_COUNT: _Form = (lambda v: _is_number(v) and v >= 0 and v == int(v), "a whole number, 0 or more")
_TEXT: _Form = (lambda v: isinstance(v, str), "a string")
_NOTE: _Form = (lambda v: v is None or isinstance(v, str), "a string")
_SCHEMA: _Form = (lambda v: isinstance(v, dict | bool), "one schema")
_SCHEMAS: _Form = (lambda v: v and _is_list(v), "a list of schemas")
_FORMS: dict[str, _Form] = {
    **dict.fromkeys(NUMBER_RULES, (_is_number, "a number")),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _COUNT),
    **dict.fromkeys(("pattern", "format", "$ref"), _TEXT),
    **dict.fromkeys(("title", "description"), _NOTE),
    **dict.fromkeys(("items", "additionalProperties", "unevaluatedProperties"), _SCHEMA),
    **dict.fromkeys(("allOf", "anyOf", "oneOf"), _SCHEMAS),
    **dict.fromkeys(("uniqueItems", "nullable"), (lambda v: isinstance(v, bool), "true or false")),
    "multipleOf": (lambda v: _is_number(v) and v > 0, "a number above 0"),
    "type": (
        lambda v: isinstance(v, str) or (v and _is_list(v, _TEXT[0])),
        "a type's name or a list of them",
    ),
    "enum": (lambda v: v and _is_list(v, _is_scalar), "a list of strings, numbers or booleans"),
    "const": (_is_scalar, "a string, a number or a boolean"),
    "properties": (lambda v: isinstance(v, dict), "an object with a schema for each field"),
    "required": (lambda v: _is_list(v, _TEXT[0]), "a list of names, beside the `properties` that holds them"),
}


def about(path: str, message: str) -> str:
    return f"field {path!r}: {message}" if path else f"the schema: {message}"


def refusal(path: str, message: str) -> SchemaError:
    return SchemaError(about(path, message))


def check_keywords(schema: Any, path: str) -> list[str]:
    """Refuse what is malformed or would go unenforced. Returns warnings about likely misspellings."""
    if schema is False:
        raise refusal(
            path, "no value is allowed here (by `false` or `additionalProperties: false`); remove it"
        )
    if not isinstance(schema, dict):
        raise refusal(path, f'expected a schema such as {{"type": "string"}}, not {schema!r:.60}')
    if REFUSED in schema:
        raise refusal(path, schema[REFUSED])
    warnings = []
    for keyword, value in schema.items():
        if keyword in _UNSUPPORTED:
            raise refusal(path, f"`{keyword}` is not supported; {_UNSUPPORTED[keyword]}")
        if keyword in _FORMS:
            test, form = _FORMS[keyword]
            if not test(value):
                raise refusal(path, f"`{keyword}` must be {form}, not {value!r:.60}")
        elif keyword not in _ANNOTATIONS and (meant := _meant_keyword(keyword)):
            warnings.append(
                about(path, f"`{keyword}` is not a keyword and does nothing; did you mean `{meant}`?")
            )
    named = schema.get("type", [])
    for name in named if isinstance(named, list) else [named]:
        if name not in TYPES:
            hint = _TYPE_HINTS.get(name.lower())
            advice = f"write {hint}" if hint else f"the types are {', '.join(TYPES)}"
            raise refusal(path, f"{name!r} is not a JSON Schema type; {advice}")
    if "pattern" in schema and (fault := pattern_fault(schema["pattern"])):
        raise refusal(path, f"`pattern` {fault}")
    return warnings


@lru_cache(maxsize=256)
def _meant_keyword(keyword: str) -> str | None:
    short = {"min": "minimum", "max": "maximum", "regex": "pattern", "choices": "enum", "options": "enum"}
    if keyword.startswith("x-"):
        return None
    return short.get(keyword) or next(iter(get_close_matches(keyword, _FORMS, 1, 0.8)), None)
