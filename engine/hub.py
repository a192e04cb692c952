"""Finds a model's files: in a folder that the user names, in the hub's cache, or by download."""

import json
import os
from pathlib import Path
from typing import Any

from unmask.schemas.errors import UnfinishedError, UsageError

BASE_FOLDER_VARIABLE = "UNMASK_BASE_MODEL"
_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def base_folder(repository: str, revision: str) -> Path:
    if named := os.environ.get(BASE_FOLDER_VARIABLE):
        folder = Path(named).expanduser()
        if missing := [name for name in _FILES if not (folder / name).is_file()]:
            raise UsageError(f"{BASE_FOLDER_VARIABLE} names {folder}, which lacks {', '.join(missing)}")
        return folder

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in _FILES:
        path = try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(path, str):
            continue
        try:
            path = hf_hub_download(repository, name, revision=revision)
        except Exception as error:  # the hub's client raises its own errors, its HTTP library's and OSError
            raise UnfinishedError(
                f"could not download {name} of {repository} ({type(error).__name__}). Run again with a "
                f"network, or copy {', '.join(_FILES)} from https://huggingface.co/{repository}/tree/"
                f"{revision} into a folder and set {BASE_FOLDER_VARIABLE} to that folder."
            ) from error
    return Path(str(path)).parent


class ModelFiles:
    def __init__(self, name: str):
        self.folder = Path(name).expanduser()
        self.title = self.folder.name
        if not self.folder.is_dir():
            from huggingface_hub import snapshot_download

            self.folder = Path(snapshot_download(name, allow_patterns=["*.json", "model*.safetensors"]))

    def find(self, name: str) -> Path | None:
        return self.folder / name if (self.folder / name).is_file() else None

    def read_json(self, name: str) -> dict[str, Any]:
        return json.loads((self.folder / name).read_bytes())

    def weights(self) -> list[Path]:
        return sorted(self.folder.glob("model*.safetensors"))
