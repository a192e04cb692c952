"""A file or folder, on a local disk or in an object store."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO, Any
from urllib.parse import parse_qsl, unquote, urlencode

import pyarrow as pa
from pyarrow import fs

from unmask.schemas.errors import UsageError

_URI = re.compile(
    r"(?P<scheme>[a-zA-Z][a-zA-Z0-9+.-]+)://(?P<login>[^/]*@)?(?P<host>[^/?]*)"
    r"(?P<path>.*?)(?:\?(?P<query>\w+=.*))?",
    re.DOTALL,
)
_TEMPORARY = re.compile(r"\.unmask-[0-9a-f]{32}\.tmp")
_LOCAL = fs.LocalFileSystem()
_LARGEST_COPY = 5 * 10**9  # S3 cannot rename a larger object
_UPLOAD_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    # For an object store: the URI of the bucket, without secrets, and the bucket's own `path`.
    origin: str = ""
    root: str = ""

    @staticmethod
    def parse(given: str | os.PathLike[str]) -> Location:
        text = os.fspath(given)
        uri = _URI.fullmatch(text)
        if uri is None:
            return Location(_LOCAL, os.path.abspath(os.path.expanduser(text)))
        scheme = uri["scheme"].lower()
        if scheme == "file":
            return Location(_LOCAL, os.path.abspath(unquote(uri["path"])))
        # Before the @, Azure has the container's name, and the others have keys.
        container = (
            uri["login"] or "" if scheme.startswith("abfs") and ":" not in (uri["login"] or "") else ""
        )
        origin = f"{scheme}://{container}{uri['host']}"
        if scheme in ("http", "https"):
            raise UsageError(f"{origin}{uri['path']}: web addresses are not read; download the file first")
        options = dict(parse_qsl(uri["query"] or ""))
        if scheme == "s3":
            options = _s3_options_from_environment() | options
        query = f"?{urlencode(options)}" if options else ""
        try:
            filesystem, root = fs.FileSystem.from_uri(f"{scheme}://{uri['login'] or ''}{uri['host']}{query}")
        except (pa.ArrowException, ValueError, ImportError) as error:
            # Arrow's message repeats the URI, which may hold keys.
            cause = str(error).replace(uri["login"] or "\0", "").replace(query or "\0", "")
            raise UsageError(f"{origin}: cannot open this kind of storage: {cause}") from None
        return Location(filesystem, (root + uri["path"]).rstrip("/"), origin, root)

    def __str__(self) -> str:
        """The absolute path or URI, as valid Unicode even if the file's name is not."""
        name = self.origin + self.path[len(self.root) :]
        return name.encode(errors="surrogateescape").decode(errors="backslashreplace")

    def __truediv__(self, name: str) -> Location:
        return self.at(os.path.join(self.path, name) if self.is_local else f"{self.path}/{name}")

    def at(self, path: str) -> Location:
        return replace(self, path=path)

    @property
    def is_local(self) -> bool:
        return not self.origin

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def parent(self) -> Location:
        return self.at(os.path.dirname(self.path))

    def resolved(self) -> Location:
        return self.at(os.path.realpath(self.path)) if self.is_local else self

    def is_folder(self) -> bool:
        if self.is_local:
            return os.path.isdir(self.path)
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def exists(self) -> bool:
        """Raises OSError if the answer cannot be known."""
        if not self.is_local:
            return self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound
        try:
            os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def listing(self) -> list[fs.FileInfo]:
        return self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))

    def names(self) -> list[str]:
        if self.is_local:
            return sorted(os.listdir(self.path)) if self.is_folder() else []
        return sorted(entry.base_name for entry in self.listing())

    def open(self) -> Any:
        """A binary file that can seek."""
        return open(self.path, "rb") if self.is_local else self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write(self, data: bytes | pa.Buffer) -> None:
        with self.writing() as file:
            file.write(data)

    @contextmanager
    def writing(self, staging: Location | None = None) -> Iterator[IO[bytes]]:
        """A file that takes this name, whole and durable, when the block ends, or else not at all."""
        temporary = (staging or self.parent) / f".unmask-{uuid.uuid4().hex}.tmp"
        try:
            if self.is_local:
                with open(temporary.path, "wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
            else:
                # Arrow completes an upload on close, also after a failure, so it needs another name too.
                with self.filesystem.open_output_stream(temporary.path, compression=None) as file:
                    yield file
            temporary.move_to(self)
        except BaseException:
            with suppress(OSError):
                temporary.remove()
            raise

    def move_to(self, target: Location) -> None:
        if not self.is_local:
            self.filesystem.move(self.path, target.path)
            return
        with suppress(OSError):  # a file that the user made private stays so
            shutil.copymode(target.path, self.path)
        os.replace(self.path, target.path)
        target.parent.sync()

    def upload_to(self, target: Location, staging: Location) -> None:
        """Put this local file in an object store, whole or not at all."""
        if os.path.getsize(self.path) <= _LARGEST_COPY:
            with self.open() as source, target.writing(staging) as file:
                shutil.copyfileobj(source, file, _UPLOAD_BYTES)
        else:
            # Straight to its name. Python gets no chance to interrupt this call, and an upload with a
            # failed part is never completed.
            fs.copy_files(
                self.path,
                target.path,
                source_filesystem=_LOCAL,
                destination_filesystem=target.filesystem,
                chunk_size=_UPLOAD_BYTES,
                use_threads=False,
            )

    def sync(self) -> None:
        """Make this local folder's names durable."""
        with suppress(OSError):  # not every system can
            folder = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def make_folder(self) -> None:
        if self.is_local:
            os.makedirs(self.path, exist_ok=True)
        else:
            self.filesystem.create_dir(self.path)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            if self.is_local:
                (shutil.rmtree if self.is_folder() else os.remove)(self.path)
            elif self.is_folder():
                self.filesystem.delete_dir(self.path)
            else:
                self.filesystem.delete_file(self.path)

    def remove_temporary_files(self) -> None:
        """Clear what a killed `writing` left in this folder."""
        for name in filter(_TEMPORARY.fullmatch, self.names()):
            (self / name).remove()


def _s3_options_from_environment() -> dict[str, str]:
    """Spelled out, because without them Arrow asks Amazon for the bucket's region."""
    options = {}
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        options["region"] = region
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        scheme, _, address = endpoint.rpartition("://")
        options |= {"scheme": scheme or "https", "endpoint_override": address.rstrip("/")}
    return options
