"""Takes a plan to other machines, with the user's own Python files that its Pydantic class needs."""

import atexit
import importlib
import shutil
import site
import sys
import sysconfig
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from ray import cloudpickle

from unmask.schemas.errors import UsageError
from unmask.schemas.importing import import_class
from unmask.schemas.plan import Plan


@dataclass(frozen=True)
class PackedPlan:
    plan: Plan  # without its class
    root: Path | None = None  # the folder that the user's modules are imported from
    files: tuple[tuple[Path, bytes], ...] = ()  # below `root`
    reference: str | None = None  # `models.py:Invoice`, below `root`
    pickled: bytes | None = None  # the class, if it has no reference

    @staticmethod
    def of(plan: Plan) -> "PackedPlan":
        if plan.model is None:
            return PackedPlan(plan)
        bare = replace(plan, model=None, model_source=None)
        if plan.model_source is not None:
            name, _, class_name = plan.model_source.rpartition(":")
            file = Path(name)
            root = _root_of(file)
            return PackedPlan(bare, root, _loaded_below(root, file), f"{file.relative_to(root)}:{class_name}")
        home = _file_of(sys.modules.get(plan.model.__module__))
        root = Path.cwd() if home is None else _root_of(home)  # a notebook has no file
        try:
            return PackedPlan(bare, root, _loaded_below(root), pickled=cloudpickle.dumps(plan.model))
        except Exception as error:
            advice = 'put it in a file, and give the schema as "models.py:Class"'
            raise UsageError(
                f"the schema's class cannot be sent to the workers ({error}); {advice}"
            ) from error

    def unpack(self) -> Plan:
        """For a worker's own process, since it adds to `sys.path`."""
        if self.root is None:
            return self.plan
        root = self.root
        # Where the originals are in reach they are used, for the sake of data files beside them.
        if not all(_holds(root / name, content) for name, content in self.files):
            root = Path(tempfile.mkdtemp(prefix="unmask-schema-"))
            atexit.register(shutil.rmtree, root, ignore_errors=True)
            for name, content in self.files:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(content)
        if self.files:
            sys.path.insert(0, str(root))
            importlib.invalidate_caches()
        if self.pickled is not None:
            return replace(self.plan, model=cloudpickle.loads(self.pickled))
        model, source = import_class(f"{root}/{self.reference}")
        return replace(self.plan, model=model, model_source=source)


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.read_bytes() == content


def _file_of(module: ModuleType | None) -> Path | None:
    # Not by `getattr`, which would wake a lazy module.
    name = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    is_source = isinstance(name, str) and name.endswith(".py")
    return file.resolve() if is_source and (file := Path(str(name))).is_file() else None


def _root_of(file: Path) -> Path:
    root = file.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return root


def _loaded_below(root: Path, *also: Path) -> tuple[tuple[Path, bytes], ...]:
    """The modules that this process has imported from `root`. Installed ones are the workers' affair."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    installed = [Path(folder).resolve() for folder in folders]
    loaded = (module for name, module in list(sys.modules.items()) if name.partition(".")[0] != "unmask")
    own = {
        file
        for file in filter(None, map(_file_of, loaded))
        if file.is_relative_to(root) and not any(map(file.is_relative_to, installed))
    }
    # A package's `__init__.py` marks where imports start, whether it has been run or not.
    marks = {
        folder / "__init__.py" for file in also for folder in file.parents if folder.is_relative_to(root)
    }
    files = own.union(also, filter(Path.is_file, marks))
    return tuple((file.relative_to(root), file.read_bytes()) for file in sorted(files))
