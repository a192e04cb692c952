"""Finds the class that `models.py:Invoice` or `package.module:Invoice` names."""

from __future__ import annotations

import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from unmask.schemas.errors import SchemaError


def import_class(reference: str) -> tuple[Any, str | None]:
    """The class, and a reference that finds it from any folder if its module cannot be imported by name."""
    place, _, name = (reference + ":" if reference.endswith(".py") else reference).rpartition(":")
    file = Path(place).expanduser() if place.endswith(".py") else _file_in_current_folder(place)
    if file is not None and not file.is_file():
        raise SchemaError(f"{place}: no such file")
    try:
        module = _run_file(file.resolve()) if file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise SchemaError(f"{place} could not be imported: {type(error).__name__}: {error}") from error
    found: Any = module
    for step in name.split("."):
        found = getattr(found, step, None)
    if found is None:
        models = [
            f"{place}:{key}"
            for key, value in vars(module).items()
            if isinstance(value, type)
            and value.__module__ == module.__name__
            and hasattr(value, "model_fields")
        ]
        cause = f"{place} has no class {name}" if name else f"{place}: name a class after a colon"
        raise SchemaError(f"{cause}; its Pydantic models are: {', '.join(models) or 'none'}")
    return found, f"{file.resolve()}:{name}" if file else None


def _file_in_current_folder(module: str) -> Path | None:
    """A console script does not have the current folder on its path, but its user expects it to."""
    base = Path(*module.split("."))
    return next((file for file in (Path(f"{base}.py"), base / "__init__.py") if file.is_file()), None)


def _run_file(file: Path) -> ModuleType:
    root, packages = file.parent, list[str]()
    while (root / "__init__.py").is_file() and root != root.parent:
        root, packages = root.parent, [root.name, *packages]
    usual_name = ".".join(packages if file.stem == "__init__" else [*packages, file.stem])
    loaded = sys.modules.get(usual_name)
    if loaded and Path(getattr(loaded, "__file__", None) or "").resolve() == file:
        return loaded  # the caller imported it, and expects instances of that very class

    # A name of its own keeps `models.py` from hiding another module, or another folder's `models.py`.
    source = file.read_bytes()
    name = "unmask_schema_" + hashlib.sha256(bytes(file) + source).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = str(file), ".".join(packages)
    try:
        with _on_path(root, file.parent):
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


@contextmanager
def _on_path(root: Path, folder: Path) -> Iterator[None]:
    """Let the file import its neighbours, as it could if it were run."""
    first, last = str(root), [str(folder), str(Path.cwd())]
    sys.path[:] = [first, *sys.path, *last]
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(first)
        for entry in last:
            del sys.path[max(index for index, known in enumerate(sys.path) if known == entry)]
