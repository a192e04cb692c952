"""A Pydantic class -> Plan, by way of its JSON Schema."""

from __future__ import annotations

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, ClassVar

from pydantic import AliasChoices, AliasPath, BaseModel, PydanticUndefinedAnnotation, PydanticUserError
from pydantic.json_schema import GenerateJsonSchema

from unmask.schemas.errors import SchemaError
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.keywords import REFUSED
from unmask.schemas.plan import Plan

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_FLAGS = {"i": re.IGNORECASE, "s": re.DOTALL, "m": re.MULTILINE, "x": re.VERBOSE, "a": re.ASCII}


def compile_model(model: Any, source: str | None = None) -> Plan:
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise SchemaError(f"{model!r:.80} is not a Pydantic model; derive the class from pydantic.BaseModel")
    try:
        model.model_rebuild()
        plan = compile_json_schema(model.model_json_schema(schema_generator=_Generator))
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise SchemaError(f"{model.__name__}: {error.message}") from None
    except SchemaError as error:
        raise SchemaError(f"{model.__name__}: {error}") from None
    return replace(plan, model=model, model_source=source)


def input_names(field: Any) -> list[str]:
    """The keys under which a field accepts its value, by alias."""
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias] if alias else []
    paths = [choice.path if isinstance(choice, AliasPath) else [choice] for choice in choices]
    return [str(path[0]) for path in paths if len(path) == 1]


class _Generator(GenerateJsonSchema):
    """Keeps what Pydantic's own JSON Schema loses, and marks what cannot be filled."""

    ignored_warning_kinds: ClassVar[Any] = {"skipped-choice", "non-serializable-default"}  # type: ignore[misc]

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        result: dict[str, Any] = {"type": "string", "format": "decimal"}
        result |= {keyword: float(schema[key]) for key, keyword in _BOUNDS.items() if key in schema}
        if schema.get("multiple_of") is not None:
            result["multipleOf"] = float(schema["multiple_of"])
        elif schema.get("decimal_places") is not None:
            result["multipleOf"] = float(Decimal(1).scaleb(-schema["decimal_places"]))
        return result

    def str_schema(self, schema: Any) -> dict[str, Any]:
        result = super().str_schema(schema)
        if isinstance(pattern := schema.get("pattern"), re.Pattern):
            flags = "".join(letter for letter, flag in _FLAGS.items() if pattern.flags & flag)
            result["pattern"] = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
        return result

    def union_schema(self, schema: Any) -> dict[str, Any]:
        result = super().union_schema(schema)
        if [branch.get("type") for branch in result.get("anyOf", ())] == ["number", "string"]:
            return {"type": ["number", "string"]}  # as `anyOf`, `float | str` would pass for a Decimal
        return result

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        if schema.get("tz_constraint") == "naive":
            return {REFUSED: "timestamps are in UTC, so NaiveDatetime would reject them all; use datetime"}
        return super().datetime_schema(schema)

    def timedelta_schema(self, schema: Any) -> dict[str, Any]:
        return {
            REFUSED: "durations are not read; use a number and name the unit in its description, or a str"
        }

    def model_schema(self, schema: Any) -> dict[str, Any]:
        model = schema["cls"]
        by_name = model.model_config.get("populate_by_name") or model.model_config.get("validate_by_name")
        for name, field in model.model_fields.items():
            if field.validation_alias and not input_names(field) and not by_name:
                raise SchemaError(
                    f"field {name!r}: an AliasPath is not a column's name; set populate_by_name"
                )
        return super().model_schema(schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        name = getattr(schema.get("cls"), "__name__", "this type")
        return {REFUSED: f"{name} has no column type; use str, a number, a date, an Enum or a model"}
