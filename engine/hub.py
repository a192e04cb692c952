"""Finds a model's files: in a folder that the user names, in the hub's cache, or by download."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from unmask.schemas.errors import UnfinishedError, UsageError

BASE_FOLDER_VARIABLE = "UNMASK_BASE_MODEL"
HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?")
_INDEX = "model.safetensors.index.json"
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
    """A checkpoint's files, in `folder`. Those of a hub id come one by one, cached ones without a network.

    What is wrong with the checkpoint is a ValueError that goes on from its name: "it has no config.json".
    """

    def __init__(self, name: str):
        self.folder = Path(name).expanduser().absolute()
        self._repository, self._revision = None, "main"
        if self.folder.is_dir():
            in_cache = self.folder.parent.name == "snapshots"
            self.title = (self.folder.parents[1] if in_cache else self.folder).name
        elif not self.folder.exists() and (hub_id := HUB_ID.fullmatch(name)):
            self._repository, self._revision = hub_id[1], hub_id[2] or "main"
            self.title = hub_id[1].partition("/")[2]
            self.folder = self.require("config.json").parent
            self._revision = self.folder.name  # the commit, so that all files are of one version
        else:
            raise ValueError("it is neither a folder nor a hub id such as owner/name")

    def find(self, *names: str) -> Path | None:
        """The first of these files that is at hand, or else the first that can be downloaded."""
        for look in (self._at_hand, self._download):
            for name in names:
                if path := look(name):
                    return path
        return None

    def require(self, *names: str) -> Path:
        if path := self.find(*names):
            return path
        raise ValueError(f"it has no {' or '.join(names)}")

    def read_json(self, name: str) -> dict[str, Any]:
        path = self.require(name)
        try:
            content = json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise ValueError(f"its {name} cannot be read as JSON ({error})") from None
        if not isinstance(content, dict):
            raise ValueError(f"its {name} is not a JSON object")
        return content

    def weights(self, least_bytes: int) -> list[Path]:
        """The safetensors files, which hold at least so many bytes. Pickles are never read."""
        sharded = not self._at_hand("model.safetensors") and self.find(_INDEX)
        names = self._shards() if sharded else ["model.safetensors"]
        held = [path for name in names if (path := self._at_hand(name))]
        if self._repository and len(held) < len(names):
            needed = least_bytes - sum(path.stat().st_size for path in held)
            if needed > (free := shutil.disk_usage(self.folder).free):
                raise UnfinishedError(
                    f"the weights of {self._repository} need {needed / 1e9:.1f} GB more, and the disk of "
                    f"{self.folder} has {free / 1e9:.1f} GB free. Free some, or set HF_HOME to another disk."
                )
        return [self.require(name) for name in names]

    def _shards(self) -> list[str]:
        places = self.read_json(_INDEX).get("weight_map")
        names = {str(name) for name in places.values()} if isinstance(places, dict) else set()
        if not names or any(Path(name).name != name for name in names):
            raise ValueError(f"its {_INDEX} does not list files that lie beside it")
        return sorted(names)

    def _at_hand(self, name: str) -> Path | None:
        if self._repository is None:
            return self.folder / name if (self.folder / name).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self._repository, name, revision=self._revision)
        return Path(path) if isinstance(path, str) else None

    def _download(self, name: str) -> Path | None:
        if self._repository is None:
            return None
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        if try_to_load_from_cache(self._repository, name, revision=self._revision) is not None:
            return None  # the cache remembers that this commit has no such file
        try:
            return Path(hf_hub_download(self._repository, name, revision=self._revision))
        except errors.GatedRepoError:
            raise ValueError("it is gated. Accept its terms on the hub, and set HF_TOKEN") from None
        except errors.RepositoryNotFoundError:
            raise ValueError(
                "no folder or hub repository has that name; a private one needs HF_TOKEN"
            ) from None
        except errors.RevisionNotFoundError:
            raise ValueError(f"it has no revision {self._revision}") from None
        except Exception as error:  # the hub's client raises its own errors, its HTTP library's and OSError
            offline = isinstance(error, errors.LocalEntryNotFoundError)
            # A mirror's 404 lacks the hub's own header, so the client takes it for a failed connection.
            answer = getattr(error.__cause__, "response", None)
            is_absent = isinstance(error, errors.EntryNotFoundError) and not offline
            if is_absent or getattr(answer, "status_code", None) == 404:
                return None
            raise UnfinishedError(
                f"could not download {name} of {self._repository} ({type(error).__name__}). Check the name "
                "and run again with a network, or copy the repository into a folder and name that folder."
            ) from error
