"""An adapter folder: `adapter.json` and `adapter.safetensors`. Reading the first needs no torch."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from unmask.engine.canvas import CANVAS_VERSION, Sizes
from unmask.schemas.errors import UsageError

FORMAT_VERSION = 1
BUILTIN = Path(__file__).parent / "builtin"
CARD_FILE, WEIGHTS_FILE = "adapter.json", "adapter.safetensors"


@dataclass(kw_only=True)
class AdapterCard:
    format: int = FORMAT_VERSION
    canvas: int = CANVAS_VERSION
    name: str = "unmask-base"
    digest: str = ""  # of the weights file
    base: str = "answerdotai/ModernBERT-base"
    revision: str = "8949b909ec900327062f0ebf497f51aef5e6f0c8"
    rank: int = 16
    first_layer: int = 9  # the lowest layer with a low-rank update
    tap: int = 15  # the heads read this layer's input beside the final states
    sizes: Sizes = field(default_factory=Sizes)
    trained_on: dict[str, dict[str, int]] = field(default_factory=dict)  # source: examples, tokens

    @property
    def label(self) -> str:
        return f"{self.name}@{self.digest[:12]}"

    @classmethod
    def read(cls, folder: Path) -> AdapterCard:
        path = folder / CARD_FILE
        if not path.is_file():
            raise UsageError(f"{folder} is not an adapter folder: it has no {CARD_FILE}")
        try:
            stored: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
            if stored["format"] <= FORMAT_VERSION and stored["canvas"] <= CANVAS_VERSION:
                return cls(**{**stored, "sizes": Sizes(**stored["sizes"])})
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged: {error!r}") from error
        raise UsageError(f"{folder} was written by a newer unmask; upgrade to use it")

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


def adapter_folder(model: str | None) -> Path:
    return BUILTIN if model is None else Path(model).expanduser()
