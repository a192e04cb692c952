"""JSON Lines as people save it: gzipped, with a byte-order mark, in UTF-16, with blank lines."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from unmask.pipelines.lines import MAX_LINE_CHARACTERS, UNDECODED, read_lines
from unmask.pipelines.readers import ReadError
from unmask.schemas.errors import UsageError

_PADDING = " \t\r\n\ufeff\x1a\x1e\0\xa0\u200b"
_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string means a tab


class Line(NamedTuple):
    number: int  # from 1
    value: dict[str, Any]
    problem: str | None = None  # why `value` is empty


def read_json_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number. Any fault is a `UsageError` that names the file and the line."""
    try:
        with open(path, "rb") as file:
            for line in parse_json_lines(read_lines(file)):
                if line.problem:
                    raise UsageError(f"{path}, line {line.number}: {line.problem}")
                yield line.number, line.value
    except ReadError as error:
        raise UsageError(f"{path}: {error}") from error
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from error


def parse_json_lines(lines: Iterable[str]) -> Iterator[Line]:
    """A bad line gives a `Line` with a problem, and reading goes on. One JSON array is read too."""
    numbered = ((number, text) for number, line in enumerate(lines, 1) if (text := content_of_line(line)))
    first = next(numbered, None)
    if first is None:
        return
    if first[1] == "{" or (first[1].startswith("[") and not _is_plain_array(first[1])):
        yield from _parse_whole(chain([first], numbered))
        return
    for number, text in chain([first], numbered):
        yield _parse_line(number, text)


def content_of_line(line: str) -> str:
    """Empty for a blank line, a comment or a Markdown fence."""
    text = line.strip(_PADDING)
    return "" if text.startswith(("#", "//", "```")) else text


def _is_plain_array(text: str) -> bool:
    """A first line such as `[1, 2]` is a bad row, not the start of an array of rows."""
    return text[1:].lstrip()[:1] not in ("", "{", "]")


def _parse_line(number: int, text: str) -> Line:
    try:
        value = _DECODER.decode(text.removesuffix(","))
    except (ValueError, RecursionError) as error:
        return Line(number, {}, _describe(error))
    return _checked(number, value, text)


def _checked(number: int, value: Any, text: str) -> Line:
    if UNDECODED.search(text):
        return Line(number, {}, "it holds bytes that are not text in the file's encoding; save it as UTF-8")
    if not isinstance(value, dict):
        return Line(number, {}, "it must be a JSON object, in braces")
    return Line(number, value)


def _describe(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return "it is nested too deeply, or holds a number that is too long"


def _parse_whole(numbered: Iterable[tuple[int, str]]) -> Iterator[Line]:
    """An array of objects, or objects spread over lines. No fault can be stepped over here."""
    numbers, texts, size = [], [], 0
    for number, text in numbered:
        numbers.append(number)
        texts.append(text)
        size += len(text)
        if size > MAX_LINE_CHARACTERS:
            raise ReadError(
                "too_large", "it is too large to be read as one JSON value; save it as JSON Lines"
            )
    whole = "\n".join(texts)
    start = end = line = 0
    while True:
        previous, start = start, end
        while start < len(whole) and whole[start] in "[], \t\n":
            start += 1
        if start == len(whole):
            break
        line += whole.count("\n", previous, start)
        try:
            value, end = _DECODER.raw_decode(whole, start)
        except (ValueError, RecursionError) as error:
            raise ReadError("damaged", f"from line {numbers[line]} on, {_describe(error)}") from error
        yield _checked(numbers[line], value, whole[start:end])
    if whole.startswith("[") and not whole.endswith("]"):
        raise ReadError("damaged", "the array is never closed; the file is cut short")
