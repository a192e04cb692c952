"""What an output records about itself: its format's version, its schema and its settings."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from unmask.engine.remote.endpoint import is_remote, public_url
from unmask.engine.settings import Settings
from unmask.pipelines.rows import Columns
from unmask.schemas.errors import SchemaError, UsageError
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.plan import Plan

FORMAT = 1
_BYTES_HASHED_PER_FILE = 64 * 2**20


@dataclass(frozen=True)
class Manifest:
    schema: dict[str, Any]
    # Those that change values. One that is not set is left out, so that a later release can add more.
    settings: dict[str, Any]
    created_by: str

    @staticmethod
    def of(plan: Plan, settings: Settings, columns: Columns) -> Manifest:
        chosen = {
            "model": _model_identity(settings),
            "effort": settings.effort,
            "locale": settings.locale,
            "timezone": settings.timezone,
            "min_confidence": settings.min_confidence,
            "temperature": settings.temperature,
            "seed": settings.temperature and settings.seed,
            "base_url": settings.base_url and public_url(settings.base_url),
            "escalate": _model_identity(replace(settings, model=settings.escalate, escalate=None))
            if settings.escalate
            else None,
            "below": settings.escalate and settings.below,
            "text_column": columns.text,
            "id_column": columns.id,
            "keep": list(columns.keep),
            "keep_text": columns.keep_text,
        }
        schema = json.loads(json.dumps(dict(plan.json_schema), default=str))
        return Manifest(schema, {key: value for key, value in chosen.items() if value}, version("unmask"))

    @staticmethod
    def parse(data: bytes, where: object) -> Manifest:
        try:
            stored = json.loads(data)
            if stored["format"] <= FORMAT:
                return Manifest(dict(stored["schema"]), dict(stored["settings"]), stored["created_by"])
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(
                f"{where}: unmask's record of this output is damaged; delete the file"
            ) from error
        raise UsageError(f"{where} was written by a newer unmask (format {stored['format']}); upgrade unmask")

    def dump(self) -> bytes:
        stored = {"format": FORMAT, "created_by": self.created_by, "settings": self.settings}
        return json.dumps(stored | {"schema": self.schema}, indent=1).encode()

    def differences(self, wanted: Manifest) -> list[str]:
        """Why rows made to `wanted` may not stand beside these; empty if they may."""
        found = [] if _same_schema(self.schema, wanted.schema) else ["another schema"]
        for key in self.settings | wanted.settings:
            was, now = self.settings.get(key), wanted.settings.get(key)
            if was != now:
                found.append(f"--{key.replace('_', '-')} {_shown(was)} (now {_shown(now)})")
        return found


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return "unset" if value is None else "set" if value is True else str(value)


def _same_schema(stored: dict[str, Any], wanted: dict[str, Any]) -> bool:
    if json.dumps(stored) == json.dumps(wanted):
        return True
    # Another release of unmask or Pydantic may spell the same schema differently.
    try:
        return compile_json_schema(stored).root == compile_json_schema(wanted).root
    except SchemaError:
        return False


def _model_identity(settings: Settings) -> str | None:
    """A folder is known by its content: it may move, and it may be trained again in place."""
    if (
        not settings.model
        or is_remote(settings)
        or not (folder := Path(settings.model).expanduser()).is_dir()
    ):
        return settings.model
    digest = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.suffix in (".safetensors", ".json") and not file.name.startswith("."):
            with file.open("rb") as opened:
                digest.update(opened.read(_BYTES_HASHED_PER_FILE))
    return f"sha256:{digest.hexdigest()[:16]}"
