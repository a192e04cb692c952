"""Tells what kind of model a name stands for, without loading it. Importing this does not import torch."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from unmask.engine.adapter import AdapterCard, adapter_folder
from unmask.engine.hub import HUB_ID


@dataclass(frozen=True)
class ModelInfo:
    label: str  # what `_model` says
    can_write: bool  # it fills token holes, so it can chat and write text that is not in the document


def describe(model: str | None) -> ModelInfo:
    """`model` is None for the built-in model, an adapter folder, a checkpoint folder or a hub id."""
    if model is not None and is_checkpoint(model):
        return ModelInfo(model, can_write=True)
    return ModelInfo(AdapterCard.read(adapter_folder(model)).label, can_write=False)


def is_checkpoint(model: str) -> bool:
    folder = Path(model).expanduser()
    return (folder / "config.json").is_file() if folder.exists() else bool(HUB_ID.fullmatch(model))
