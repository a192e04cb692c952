"""The normal form of all text that leaves a reader."""

import re
import unicodedata
from collections.abc import Iterable

_LINE_END = re.compile("\r\r\n|\r\n|[\r\v\f\x85\u2028\u2029]")
# Controls, soft hyphens, zero-width spaces, marks of direction and byte order: none is printed.
_UNPRINTED = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff\ufffe\uffff]"
)
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")  # colours in a saved log
_SURROGATE = re.compile("[\ud800-\udfff]")
# Ligatures, and shapes that fonts pass off as letters: Arabic forms and Kangxi radicals.
_GLYPH_FORM = re.compile("[\ufb00-\ufdef\ufe70-\ufefc\u2f00-\u2fd5]")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f]")
_SPACES = re.compile(" {2,}")
_BLANK_LINES = re.compile("\n{3,}")


def normalise(text: str) -> str:
    """NFC with "\\n" line ends, ligatures expanded, and nothing that cannot be printed or stored."""
    if _SURROGATE.search(text):
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    text = _UNPRINTED.sub("", _LINE_END.sub("\n", _TERMINAL_CODE.sub("", text)))
    text = _GLYPH_FORM.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return unicodedata.normalize("NFC", text)


def tidy(text: str) -> str:
    """`normalise`, and drop the white space that only served a page's layout."""
    text = _SPACES.sub(" ", _ODD_SPACE.sub(" ", normalise(text)))
    text = text.replace(" \t", "\t").replace("\t ", "\t")
    text = "\n".join(line.rstrip().lstrip(" ") for line in text.split("\n"))
    return _BLANK_LINES.sub("\n\n", text).strip("\n")


def one_line(text: str) -> str:
    return " ".join(text.split())


def table_row(cells: Iterable[str]) -> str:
    """Cells with one tab between them. An empty cell keeps its place, unless it ends the row."""
    return "\t".join(map(one_line, cells)).rstrip("\t")


def table_text(rows: Iterable[list[str]]) -> str:
    """A table of a formatted document, whose cells may hold paragraphs and further tables."""
    table = [[cell.strip() for cell in cells] for cells in rows]
    used = {column for cells in table for column, cell in enumerate(cells) if cell}  # the rest are spacers
    lines = []
    for cells in table:
        filled = list(filter(None, cells))
        if _arranges_blocks(filled):
            lines.append("\n" + "\n\n".join(filled) + "\n")
        elif filled:
            lines.append(table_row(cell for column, cell in enumerate(cells) if column in used))
    return "\n".join(lines)


def _arranges_blocks(cells: list[str]) -> bool:
    """Whether a row only places things on the page: a nested table, a letter's body, two addresses."""
    if any("\t" in cell and "\n" in cell for cell in cells):
        return True
    heights = [sum(1 for line in cell.split("\n") if line.strip()) for cell in cells]
    return bool(heights) and min(heights) >= 2 and (len(cells) == 1 or max(heights) >= 3)
