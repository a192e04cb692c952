"""Runs a Pydantic class's validators on a row, keeping whatever passes when something fails."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, get_args

from pydantic import BaseModel, ValidationError, field_validator

from unmask.schemas.findings import Findings, child_path
from unmask.schemas.model_output import attribute_names, read_back
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct

_FAILURES = (Exception, SystemExit)  # a validator is the user's code, and may raise anything
_passed: ContextVar[dict[str, Any]] = ContextVar("passed")


def build_instance(struct: Struct, model: Any, values: dict[str, Any]) -> Any:
    # Strict mode would want Enum members and UUID objects where a row has their values.
    built = model.model_validate(_model_input(struct, values), strict=False)
    if not isinstance(built, BaseModel):
        raise TypeError("a model validator must return the model")
    return built


def run_validators(
    struct: Struct, model: Any, values: dict[str, Any], findings: Findings, path: str = ""
) -> Any:
    """The values as the validators leave them. `values` is not changed."""
    try:
        built = build_instance(struct, model, values)
    except _FAILURES as failure:
        return _salvage(struct, model, values, findings, path, failure)
    return read_back(struct, built, values, path, findings)


def _model_input(node: Node, value: Any) -> Any:
    """A fresh copy, since validators may change their input. Absent fields are left to their defaults."""
    if value is None or isinstance(node, Slot):
        return value
    if isinstance(node, Array):
        return [_model_input(node.item, item) for item in value]
    return {
        child.name: _model_input(child, value[child.name])
        for child in node.fields
        if value[child.name] is not None or (child.required and child.nullable)
    }


def _describe(failure: BaseException) -> str:
    return f"{type(failure).__name__}: {failure}"


def _watch(cls: type, value: Any, handler: Any, info: Any) -> Any:
    try:
        result = handler(value)
    except ValidationError:
        raise
    except _FAILURES as failure:
        raise ValueError(_describe(failure)) from None  # Pydantic locates only ValueErrors
    _passed.get({})[info.field_name] = result
    return result


@lru_cache(maxsize=256)
def _watched(model: Any) -> Any:
    """A subclass that tells each field's result. Pydantic itself gives all of them or none."""
    watcher: Any = field_validator("*", mode="wrap")(classmethod(_watch))
    try:
        return type(model)(model.__name__, (model,), {"__module__": model.__module__, "watch_": watcher})
    except Exception:  # the class forbids subclasses
        return model


def _salvage(
    struct: Struct, model: Any, values: dict[str, Any], findings: Findings, path: str, failure: BaseException
) -> dict[str, Any]:
    passed: dict[str, Any] = {}
    token = _passed.set(passed)
    try:
        build_instance(struct, _watched(model), values)
    except _FAILURES as located:
        failure = located
    finally:
        _passed.reset(token)
    errors = list(_errors(failure))
    was_sound = not findings.has_fault(path)
    attributes = attribute_names(model)

    output = {}
    for node in struct.fields:
        name, where = node.name, child_path(path, node.name)
        attribute = attributes.get(name, name)
        own = [(place[1:], message) for place, message, _ in errors if place[:1] in ((name,), (attribute,))]
        if own:
            annotation = getattr(model.model_fields.get(attribute), "annotation", None)
            output[name] = _salvage_field(node, annotation, values[name], where, own, findings)
        elif attribute in passed and values[name] is not None:
            output[name] = read_back(node, passed[attribute], values[name], where, findings)
        else:
            output[name] = values[name]

    # A rule across fields cannot be judged once one of them is missing or rejected.
    if was_sound and not findings.has_fault(path):
        _, message, cause = errors[0]
        mentioned = _names_in_code(cause)
        nodes = [
            n for n in struct.fields if not (isinstance(n, Slot) and n.kind is Kind.CONST)
        ] or struct.fields
        for node in [n for n in nodes if {n.name, attributes.get(n.name)} & mentioned] or nodes:
            findings.reject(child_path(path, node.name), "validator_failed", message)
            output[node.name] = None
    return output


def _errors(failure: BaseException) -> Iterator[tuple[tuple[Any, ...], str, BaseException | None]]:
    """Each error's place, message and exception."""
    if isinstance(failure, ValidationError):
        for error in failure.errors(include_url=False):
            yield error["loc"], _message(error["msg"]), error.get("ctx", {}).get("error")
    else:
        yield (), _message(_describe(failure)), failure


def _message(text: str) -> str:
    text = text.removeprefix("Value error, ")[:300].encode(errors="replace").decode()
    return f"Pydantic rejected it ({text}); check the document, or the validator"


def _names_in_code(cause: BaseException | None) -> set[Any]:
    """The attributes and keys that a failed model validator uses: those fields are the ones in doubt."""
    names: set[Any] = set()
    for frame, _ in traceback.walk_tb(getattr(cause, "__traceback__", None)):
        if not frame.f_globals.get("__name__", "").startswith(("pydantic.", "unmask.")):
            names.update(frame.f_code.co_names, (c for c in frame.f_code.co_consts if isinstance(c, str)))
    return names


def _model_in(annotation: Any) -> Any:
    """The class inside an annotation such as `list[Item] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return None if annotation.__pydantic_root_model__ else annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _salvage_field(
    node: Node, annotation: Any, value: Any, path: str, errors: list[tuple[Any, str]], findings: Findings
) -> Any:
    inner = _model_in(annotation)
    if inner and value:
        if isinstance(node, Struct):
            value = run_validators(node, inner, value, findings, path)
        elif isinstance(node, Array) and isinstance(node.item, Struct):
            value = [
                run_validators(node.item, inner, row, findings, f"{path}[{index}]")
                for index, row in enumerate(value)
            ]
    for place, message in errors:
        value = _reject_at(node, value, path, place, message, findings)
    return value


def _reject_at(
    node: Node, value: Any, path: str, place: tuple[Any, ...], message: str, findings: Findings
) -> Any:
    """The value without the part at `place`, unless that part's fault is already known."""
    if place and value is not None:
        step, rest = place[0], place[1:]
        if isinstance(node, Array) and isinstance(step, int) and step < len(value):
            item = _reject_at(node.item, value[step], f"{path}[{step}]", rest, message, findings)
            return [*value[:step], item, *value[step + 1 :]]
        if isinstance(node, Struct) and step in value:
            child = next(child for child in node.fields if child.name == step)
            return {
                **value,
                step: _reject_at(child, value[step], child_path(path, step), rest, message, findings),
            }
    if findings.has_fault(path):
        return value
    findings.reject(path, "validator_failed", message)
    return None
