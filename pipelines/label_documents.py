"""Which document a row of labels is about, and that document's text."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from unmask.pipelines.columns import fit
from unmask.pipelines.documents import content_hash, unreadable, valid_unicode
from unmask.pipelines.locations import Location
from unmask.pipelines.readers import MAX_FILE_BYTES, ReadError, read_document
from unmask.pipelines.sources import SourceFile
from unmask.pipelines.tables import read_chunks
from unmask.schemas.matching import letters_of

TEXT_COLUMNS = ("_text", "text")
FILE_COLUMNS = (
    "file",
    "_source",
    "filename",
    "file name",
    "file_name",
    "path",
    "filepath",
    "file path",
    "file_path",
)


def column_among(columns: Iterable[str], wanted: Iterable[str], fields: Collection[str] = ()) -> str | None:
    """The first of the `wanted` columns, whatever its case, that is not one of the schema's `fields`."""
    by_name = {_key(column): column for column in columns if column not in fields}
    return next((by_name[key] for key in map(_key, wanted) if key in by_name), None)


def _key(column: str) -> tuple[bool, str]:
    return column.startswith("_"), letters_of(column)


def find_file(folder: Path, name: str) -> Path | None:
    """Labels written on Windows or macOS spell a path in their own way."""
    for slashed in (name, name.replace("\\", "/")):
        for spelling in (slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))):
            try:
                if (folder / spelling).is_file():
                    return folder / spelling
            except OSError:
                continue
    return None


def file_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(str(path), error) from error


def file_text(path: Path, labelled_hash: str | None) -> str:
    data = file_bytes(path)
    if labelled_hash and content_hash(data) != labelled_hash:
        raise ReadError("changed", f"{path} has changed since it was labelled; label it again")
    return valid_unicode(read_document(data, path.name).text)


def texts_in_column(file: SourceFile, column: str) -> Iterator[tuple[int, str, str | None]]:
    """Each row's number and text, and what is wrong with the row. Raises `ReadError` or `OSError`."""
    for chunk in read_chunks(file, [column]):
        texts, unfit = fit(chunk.columns[0], pa.string())
        problems = chunk.problems | dict.fromkeys(unfit, "its text is not valid UTF-8")
        for index, (row, text) in enumerate(zip(chunk.rows, texts.to_pylist(), strict=True)):
            yield row, text or "", problems.get(index)


def texts_by_hash(source: str, column: str) -> dict[str, str]:
    """The cells of the table that an output was made from, wherever they are now. Raises `ReadError`."""
    try:
        rows = texts_in_column(SourceFile(source, Location.parse(source)), column)
        return {content_hash(text.encode()): text for _, text, _ in rows}
    except OSError as error:
        raise unreadable(source, error) from error
