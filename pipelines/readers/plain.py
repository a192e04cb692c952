"""Plain text, Markdown and CSV. They stay as they are, except that table cells get tabs between them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from unmask.pipelines.readers.cleaning import normalise, table_row
from unmask.pipelines.readers.document import DocumentText
from unmask.pipelines.readers.encoding import decode_declared, decode_text
from unmask.pipelines.readers.limits import Budget

_XML_ENCODING = re.compile(rb"""<\?xml[^<>]{0,80}?encoding\s*=\s*["']([\w.:-]+)""")
_RULE_CELL = re.compile(r"\s*:?-+:?\s*")
_DELIMITERS = "\t;|,"  # the earlier wins a tie, since commas also occur in amounts and names
_SAMPLE_ROWS = 200


def read_text(data: bytes, budget: Budget) -> DocumentText:
    declared = _XML_ENCODING.match(data)
    return DocumentText(normalise(decode_declared(data, declared[1].decode() if declared else None)))


def read_markdown(data: bytes, budget: Budget) -> DocumentText:
    lines: list[str] = []
    in_table = in_code = False
    for line in normalise(decode_text(data)).split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if in_code or "|" not in line:
            in_table = False
        elif in_table:
            line = table_row(_pipe_cells(line))
        elif lines and "|" in lines[-1] and all(map(_RULE_CELL.fullmatch, _pipe_cells(line))):
            in_table = True
            line = table_row(_pipe_cells(lines.pop()))
        lines.append(line)
    return DocumentText("\n".join(lines))


def _pipe_cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]


def read_csv(data: bytes, budget: Budget) -> DocumentText:
    text = normalise(decode_text(data))
    delimiter: str | None
    if declared := re.match(r'"?sep=([^\n"])"?\n', text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _find_delimiter(text)
    if delimiter is None:
        return DocumentText(text)
    try:
        rows = [table_row(row) for row in _csv_rows(text, delimiter)]
    except csv.Error:
        return DocumentText(text)  # broken quoting: left as it is, nothing is lost
    return DocumentText("\n".join(filter(None, rows)))


def _csv_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)


def _find_delimiter(text: str) -> str | None:
    """The delimiter that gives the most rows one width."""
    best, best_share = None, 0.0
    for delimiter in _DELIMITERS:
        try:
            rows = [row for row in islice(_csv_rows(text, delimiter), _SAMPLE_ROWS) if row]
        except csv.Error:
            continue
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # A heading over 12,50 and 3,20 is one column of amounts.
        if not widths or (delimiter == "," and len(rows[0]) == 1 and not re.search(r"\D,|,\D", text)):
            continue
        share = (max(widths.values()) + widths.total()) / (2 * len(rows))
        if share > max(best_share, 0.3):
            best, best_share = delimiter, share
    return best
