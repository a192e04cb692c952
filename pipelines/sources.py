"""Files, folders, globs, URIs and `-` become one list of files, each once, in a stable order."""

import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import starmap
from typing import IO, Any

from pyarrow import fs

from unmask.pipelines.locations import Location
from unmask.pipelines.readers import ReadError
from unmask.pipelines.scratch import Scratch
from unmask.schemas.errors import UsageError

STANDARD_INPUT = "-"
UNLISTED = "unreadable_folder"
_WILDCARD = re.compile(r"[*?[]")
_LOCK_FILE = re.compile(r"~\$.*|\.~lock\..*#", re.DOTALL)
_CLUTTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "lost+found", "_unmask"})
# A file can change again within its clock's tick and keep its time, so a younger one gets no stamp.
_SETTLING_NANOSECONDS = 3 * 10**9


@dataclass(frozen=True, slots=True)
class SourceFile:
    source: str  # for `_source`
    location: Location
    size: int = 0
    stamp: str | None = None  # changes whenever the content does; None if that cannot be promised
    problem: str | None = None  # why this folder could not be listed

    @property
    def error(self) -> ReadError | None:
        if self.problem is None:
            return None
        return ReadError(
            UNLISTED, f"{self.source}: the folder cannot be listed ({self.problem})", passing=True
        )


class Listing:
    """The files that the sources name, as they were when the job began."""

    def __init__(self, scratch: Scratch, cleanup: ExitStack, skip: Callable[[Location], bool]) -> None:
        self._scratch = scratch
        self._cleanup = cleanup
        self._skip = skip
        self._roots: list[Location] = []
        self.count = 0
        scratch.run("CREATE TABLE files (source TEXT UNIQUE, root, path, size, stamp, problem)")

    def add(self, given: str | Location) -> int:
        """List one source, and say how many files it holds."""
        self._roots.append(given if isinstance(given, Location) else Location.parse(os.curdir))
        found = 0
        for file in self._expand(given):
            found += 1
            self.count += self._scratch.run(
                "INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?)",
                *(file.source, len(self._roots) - 1, os.fsencode(file.location.path)),
                *(file.size, file.stamp, file.problem),
            )
        return found

    def __iter__(self) -> Iterator[SourceFile]:
        return starmap(self._file, self._scratch.all("SELECT * FROM files ORDER BY rowid"))

    def __getitem__(self, source: str) -> SourceFile:
        return self._file(*self._scratch.first("SELECT * FROM files WHERE source = ?", source))

    def _file(self, source: str, root: int, path: bytes, *rest: Any) -> SourceFile:
        return SourceFile(source, self._roots[root].at(os.fsdecode(path)), *rest)

    def __contains__(self, source: str) -> bool:
        return self._scratch.first("SELECT 1 FROM files WHERE source = ?", source) is not None

    def has_gone(self, source: str) -> bool:
        """True only if the file is known not to exist; one that is merely out of sight has not gone."""
        if source in self or source == STANDARD_INPUT:
            return False
        try:
            if os.path.isabs(source):
                return not Location.parse(source).exists()
            for root in self._roots:
                if root.origin and source.startswith(root.origin + "/"):
                    return not root.at(root.root + source.removeprefix(root.origin)).exists()
        except OSError:
            pass
        return False

    def _expand(self, given: str | Location) -> Iterator[SourceFile]:
        if not isinstance(given, Location):
            yield self._spool(STANDARD_INPUT, sys.stdin.buffer)
        elif given.is_folder():
            yield from self._match(given.resolved(), ())
        elif not given.exists():
            base, patterns = _split_glob(given)
            yield from self._match(base.resolved(), patterns)
        elif given.is_local and not os.path.isfile(given.path):
            with given.open() as pipe:
                yield self._spool(str(given), pipe)
        elif not _LOCK_FILE.fullmatch(given.name) and not self._skip(file := _in_real_folder(given)):
            yield _describe(file)

    def _spool(self, source: str, pipe: IO[bytes]) -> SourceFile:
        """A pipe can be read only once, and a file's kind and encoding are told by looking ahead."""
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="unmask-"))
        copy = Location.parse(folder) / "input"
        with open(copy.path, "wb") as file:
            shutil.copyfileobj(pipe, file)
        return SourceFile(source, copy, os.path.getsize(copy.path))

    def _match(self, base: Location, patterns: tuple[str, ...]) -> Iterator[SourceFile]:
        """Depth first, by name. A folder that a glob matches is read whole, as if it had been named."""
        followed: set[tuple[str, frozenset[int]]] = set()
        stack = [(base, _past_stars(patterns, {0}), _entries(base))]
        while stack:
            folder, steps, entries = stack[-1]
            try:
                entry = next(entries, None)
            except OSError as error:
                if not folder.is_local:
                    raise
                entry = None
                yield SourceFile(str(folder), folder, problem=error.strerror or str(error))
            if entry is None:
                stack.pop()
                continue
            child, is_folder, info = entry
            reached = _advance(patterns, steps, child.name)
            if not reached or _LOCK_FILE.fullmatch(child.name) or self._skip(child):
                continue
            if not is_folder:
                if len(patterns) in reached:
                    yield _describe(child, info)
                continue
            target = child.resolved()
            if target.path != child.path:
                leads_back = (folder.path + os.sep).startswith(target.path.rstrip(os.sep) + os.sep)
                if leads_back or (target.path, reached) in followed or self._skip(target):
                    continue
                followed.add((target.path, reached))
            stack.append((target, reached, _entries(target)))


def locate(sources: Iterable[str | os.PathLike[str]]) -> list[str | Location]:
    """Check that each source can exist, before any work. `-` stays a string."""
    located: list[str | Location] = []
    for given in sources:
        source = os.fspath(given)
        if source == STANDARD_INPUT:
            located.append(source)
            continue
        if not source or "\0" in source or "\n" in source or len(source) > 4096:
            raise UsageError(f"{source[:60]!r} is not a path; in Python, pass text as texts=[...]")
        location = Location.parse(source)
        if not _could_exist(location):
            raise UsageError(f"{location}: no such file or folder")
        located.append(location)
    return located


def _could_exist(location: Location) -> bool:
    try:
        if location.exists():
            return True
    except OSError:
        if not location.is_local:
            raise
        return False
    base, patterns = _split_glob(location)
    return bool(patterns) and base.is_folder()


def _split_glob(location: Location) -> tuple[Location, tuple[str, ...]]:
    """The folder that a glob starts from, and a pattern for each level below it."""
    base, patterns = location, list[str]()
    # A folder that exists is meant as written, though it be called `scans [2024]`.
    while _WILDCARD.search(base.path) and not base.is_folder():
        patterns.insert(0, base.name)
        base = base.parent
    return base, tuple(patterns)


def _advance(patterns: tuple[str, ...], steps: frozenset[int], name: str) -> frozenset[int]:
    """How many patterns may have been used up after `name`, given how many were before it."""
    hidden = name.startswith(".") or name.lower() in _CLUTTER
    reached = set()
    for step in steps:
        if step == len(patterns) or patterns[step] == "**":
            if not hidden:
                reached.add(step)
        elif (not hidden or patterns[step].startswith(".")) and fnmatchcase(name, patterns[step]):
            reached.add(step + 1)
    return _past_stars(patterns, reached)


def _past_stars(patterns: tuple[str, ...], steps: set[int]) -> frozenset[int]:
    for step, pattern in enumerate(patterns):
        if pattern == "**" and step in steps:
            steps.add(step + 1)
    return frozenset(steps)


def _entries(folder: Location) -> Iterator[tuple[Location, bool, fs.FileInfo | None]]:
    if not folder.is_local:
        for info in sorted(folder.listing(), key=lambda info: info.path):
            yield folder.at(info.path), info.type == fs.FileType.Directory, info
        return
    for name in sorted(os.listdir(folder.path)):
        child = folder / name
        try:
            mode = os.stat(child.path).st_mode
        except PermissionError:
            mode = stat.S_IFREG  # reading it will say what is wrong
        except OSError:
            continue  # a link to nothing, or a file that has just gone
        if stat.S_ISDIR(mode) or stat.S_ISREG(mode):
            yield child, stat.S_ISDIR(mode), None


def _in_real_folder(file: Location) -> Location:
    return file.parent.resolved() / file.name


def _describe(file: Location, info: fs.FileInfo | None = None) -> SourceFile:
    if file.is_local:
        try:
            found = os.stat(file.path)
        except OSError:
            return SourceFile(str(file), file)
        size, times = found.st_size, [found.st_mtime_ns, found.st_ctime_ns]
    else:
        info = info or file.filesystem.get_file_info(file.path)
        size, times = info.size, [info.mtime_ns or time.time_ns()]
    settled = time.time_ns() - max(times) > _SETTLING_NANOSECONDS
    return SourceFile(str(file), file, size, ":".join(map(str, [size, *times])) if settled else None)
