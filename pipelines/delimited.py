"""CSV and TSV as spreadsheets and scripts save them. Every cell stays text."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from types import ModuleType
from typing import NamedTuple

from unmask.pipelines.lines import MAX_LINE_CHARACTERS, UNDECODED

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\ud800"  # no decoded file holds it
_HEADER_SEARCH_LINES = 50
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_PADDING = " \t\r\n\ufeff\xa0\u200b\x1a\0"


def _own_csv_module() -> ModuleType:
    """The limit on a cell's size belongs to the module, and the caller's must stay as it is."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE_CHARACTERS)
    return module


csv = _own_csv_module()


class Cells(NamedTuple):
    line: int  # from 1
    values: list[str]
    problem: str | None = None


def same_name(first: str, second: str) -> bool:
    return first.strip(_PADDING).casefold() == second.strip(_PADDING).casefold()


class DelimitedFile:
    """The header is the line that names `column`: that finds the delimiter, and passes over a title."""

    def __init__(self, lines: Iterable[str], column: str) -> None:
        lines = iter(lines)
        head = list(islice(lines, _HEADER_SEARCH_LINES))
        hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
        self._returned: deque[str] = deque()
        self._taken: list[str] = []
        self._delimiter, header_line = _find_header(
            head, hint[1] if hint else _DELIMITERS, column, bool(hint)
        )
        self._padded = self._delimiter != "\t" and f"{self._delimiter} " in "".join(head[header_line:][:1])
        self._lines = chain(head[header_line:], lines)
        self._line = header_line
        self._records = self._parse()
        header = next(self._records, Cells(0, []))
        self._header = header.values
        self.columns = [name.strip(_PADDING) for name in header.values]

    def __iter__(self) -> Iterator[Cells]:
        """Blank lines are left out. A row of empty cells has no values."""
        width = len(self.columns)
        for cells in self._records:
            if len(cells.values) == width and cells.values[0].strip(_PADDING) not in ("", self.columns[0]):
                yield cells  # nearly every row
                continue
            filled = [index for index, cell in enumerate(cells.values) if cell.strip(_PADDING)]
            if cells.problem:
                yield cells
            elif not filled and width > 1:
                yield cells._replace(values=[])
            elif filled and filled[-1] >= width:
                problem = f"it has {filled[-1] + 1} cells and the header {width}; put quotes around the text"
                yield cells._replace(problem=problem)
            elif width == 1 or cells.values != self._header:  # files joined with `cat` repeat it
                yield cells

    def _feed(self) -> Iterator[str]:
        while line := (self._returned.popleft() if self._returned else next(self._lines, "")):
            self._taken.append(line)
            yield line

    def _reader(self, lines: Iterable[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=self._padded, strict=strict)

    def _parse(self) -> Iterator[Cells]:
        reader = self._reader(self._feed(), strict=True)
        while True:
            self._taken.clear()
            problem = None
            try:
                values = next(reader, None)
            except csv.Error:
                values, problem = self._recover()
                reader = self._reader(self._feed(), strict=True)
            if values is None:
                return
            first = self._line + 1
            self._line += len(self._taken)
            if any(map(UNDECODED.search, self._taken)):
                problem = "it holds bytes that are not text in the file's encoding; save it as UTF-8"
            if len(self._taken) > 1 or not _is_blank(self._taken[0]):
                yield Cells(first, values, problem)

    def _recover(self) -> tuple[list[str], str | None]:
        """Spaces after a closing quote do no harm. Any other stray quote costs its own line alone."""
        unpadded = re.sub(rf'" +(?={re.escape(self._delimiter)}|[\r\n]*\Z)', '"', "".join(self._taken))
        try:
            return next(self._reader([unpadded], strict=True)), None
        except csv.Error:
            self._returned.extendleft(reversed(self._taken[1:]))
            del self._taken[1:]
            problem = 'a quote is not closed, or is not doubled inside a quoted cell ("")'
            return self._taken[0].rstrip("\r\n").split(self._delimiter), problem


def _find_header(head: list[str], delimiters: str, column: str, hinted: bool) -> tuple[str, int]:
    """The delimiter and the header's line; if no line names the column, the likeliest header."""
    candidates = []
    for rank, delimiter in enumerate(delimiters):
        fullest = 0  # of the lines since the last blank one
        for index in range(hinted, len(head)):
            if _is_blank(head[index]):
                fullest = 0
                continue
            cells = next(csv.reader(head[index:], delimiter=delimiter, skipinitialspace=True))
            filled = sum(1 for cell in cells if cell.strip())
            # Below a line as full as itself, this is a row of data that happens to hold the name.
            names_it = filled > fullest and any(same_name(cell, column) for cell in cells)
            fullest = max(fullest, filled)
            candidates.append((names_it, min(filled, 2), -index, len(cells), -rank))
    if not candidates:
        return ",", 0
    _, _, line_order, width, delimiter_order = max(candidates)
    # With one column, a comma in the text separates nothing.
    return (delimiters[-delimiter_order] if width > 1 else _NO_DELIMITER), -line_order


def _is_blank(line: str) -> bool:
    return line.strip(_PADDING) in ("", "```", "```csv")
