"""What the public functions are given, checked and put into the pipeline's terms."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from unmask.engine.settings import ModelOptions, Settings
from unmask.pipelines.frames import is_table
from unmask.pipelines.rows import Columns
from unmask.schemas.errors import SchemaWarning, UsageError
from unmask.schemas.loading import load_plan
from unmask.schemas.plan import Plan

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Schema = type | Mapping[str, Any] | PathLike


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """At the user's line, however deep in unmask the cause lies."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("unmask", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def plan_of(schema: Schema | Plan | None) -> Plan:
    if schema is None:
        raise UsageError("a schema is needed")
    if isinstance(schema, Plan):
        return schema
    plan = load_plan(schema)
    for warning in plan.warnings:
        warn(warning, SchemaWarning)
    return plan


def settings_of(options: ModelOptions) -> Settings:
    known = list(ModelOptions.__annotations__)
    for name in options:
        if name not in known:
            raise UsageError(f"there is no option {name!r}; the model's options are {', '.join(known)}")
    return Settings.of(options)


def columns_of(text: str | None, id: str | None, keep: str | Sequence[str], keep_text: bool) -> Columns:
    kept = (keep,) if isinstance(keep, str) else tuple(keep)
    return Columns(text=text, id=id, keep=kept, keep_text=keep_text)


def paths_of(given: Any, what: str, advice: str) -> list[PathLike]:
    several = (
        isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) and not is_table(given)
    )
    paths = list(given) if several else [given]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"{what} is a path, not a {type(path).__name__}; {advice}")
    return paths
