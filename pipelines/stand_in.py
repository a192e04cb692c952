"""Changes many files of a folder in one step, as far as anyone who reads it by its name can tell.

A folder of hard links to the files as they will be trades names with the real one, which is changed out of
sight and then trades back. So the real one keeps its owner, its rights and its mounts. After a kill in
between, the stand-in is a whole dataset, and stays.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from unmask.pipelines.locations import Location

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # macOS calls it RENAME_SWAP


@contextmanager
def standing_in(
    folder: Location, files: Mapping[str, Location], is_ours: Callable[[str], bool]
) -> Iterator[Location]:
    """Shows `files`, by their paths in the folder, and yields where the real folder is meanwhile.

    That is its usual place if it cannot be moved, or holds something that a kill must not leave hidden.
    """
    hidden = _beside(folder)
    try:
        if not (folder.is_local and all(map(is_ours, folder.names())) and _trade(folder, files)):
            yield folder
            return
        yield hidden
        _exchange(folder, hidden)
    finally:
        remove_stand_in(folder, is_ours)


def remove_stand_in(folder: Location, is_ours: Callable[[str], bool]) -> None:
    if folder.is_local:
        hidden = _beside(folder)
        with suppress(OSError):
            for name in filter(is_ours, hidden.names()):
                (hidden / name).remove()
            os.rmdir(hidden.path)


def _beside(folder: Location) -> Location:
    return folder.parent / f".{folder.name}.unmask-swap"


def _trade(folder: Location, files: Mapping[str, Location]) -> bool:
    hidden = _beside(folder)
    try:
        os.mkdir(hidden.path)
        shutil.copymode(folder.path, hidden.path)
        for name, file in files.items():
            (hidden / name).parent.make_folder()
            os.link(file.path, (hidden / name).path)
        for made in {os.path.dirname(name) for name in files}:
            (hidden / made).sync()
        _exchange(folder, hidden)
    except OSError:
        return False
    return True


def _exchange(one: Location, other: Location) -> None:
    first, second = os.fsencode(one.path), os.fsencode(other.path)
    system = ctypes.CDLL(None, use_errno=True) if os.name == "posix" else None
    if system and sys.platform == "linux" and hasattr(system, "renameat2"):
        failed = system.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _RENAME_EXCHANGE)
    elif system and hasattr(system, "renamex_np"):
        failed = system.renamex_np(first, second, _RENAME_EXCHANGE)
    else:
        raise OSError("this system cannot exchange two folders")
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), one.path)
    one.parent.sync()
