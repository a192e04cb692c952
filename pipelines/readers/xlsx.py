"""Excel workbooks as displayed: a page per visible sheet."""

import re
from xml.etree.ElementTree import Element

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.document import DocumentText, join_pages
from unmask.pipelines.readers.drawings import drawing_text
from unmask.pipelines.readers.number_formats import BUILT_IN_FORMATS, display_number
from unmask.pipelines.readers.package import Package
from unmask.pipelines.readers.sheets import sheet_text

_ON = ("1", "true")
_MAX_COLUMNS = 16_384


def read_xlsx(data: bytes, budget: limits.Budget) -> DocumentText:
    package = Package(data, budget)
    return package.or_pictures(_Workbook(package).read())


class _Workbook:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._main = package.main_part()
        self._root = package.tree(self._main)
        self._from_1904 = any(entry.get("date1904") in _ON for entry in self._root.iter("workbookPr"))
        self._strings = [_string(entry) for entry in package.linked_tree(self._main, "sharedStrings")]
        styles = package.linked_tree(self._main, "styles")
        codes = BUILT_IN_FORMATS | {
            int(entry.attrib["numFmtId"]): entry.get("formatCode", "")
            for entry in styles.findall("numFmts/numFmt")
        }
        self._codes = {
            str(index): codes.get(int(style.get("numFmtId", 0)), "")
            for index, style in enumerate(styles.findall("cellXfs/xf"))
        }

    def read(self) -> DocumentText:
        links = self._package.links(self._main)
        sheets = self._root.findall("sheets/sheet")
        limits.check_size(len(sheets), limits.MAX_PAGES, "sheets")
        return join_pages(
            self._sheet(sheet.get("name", ""), links[sheet.attrib["r:id"]])
            if sheet.get("state", "visible") == "visible"
            else ""
            for sheet in sheets
        )

    def _sheet(self, name: str, part: str) -> str:
        rows = []
        hidden_columns: set[int] = set()
        for element in self._package.elements(part):
            if element.tag == "col" and element.get("hidden") in _ON:
                last = min(int(element.attrib["max"]), _MAX_COLUMNS)
                hidden_columns.update(range(max(int(element.attrib["min"]), 1), last + 1))
            elif element.tag == "row":
                if element.get("hidden") not in _ON:
                    rows.append(self._row(element, hidden_columns))
                element.clear()
        drawings = (
            drawing_text(self._package.tree(drawing), self._package, self._package.links(drawing))
            for drawing in self._package.links(part, "drawing").values()
        )
        return "\n\n".join([sheet_text(name, rows, self._package.budget), *drawings])

    def _row(self, row: Element, hidden_columns: set[int]) -> dict[int, str]:
        cells = {}
        column = 0
        for cell in row:
            column = _column_number(cell.get("r", "")) or column + 1
            if len(cell) and column not in hidden_columns:
                cells[column] = self._cell(cell)
        return cells

    def _cell(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("v")
        if kind == "inlineStr":
            return "".join(map(_string, cell.findall("is")))
        if not value:
            # A program that writes formulas does not compute them; an empty cell would hide that.
            formula = cell.findtext("f")
            return f"={formula}" if formula and kind != "str" else ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value in _ON else "FALSE"
        if kind != "n":
            return value
        code = self._codes.get(cell.get("s", "0"), "")
        if not code and value.isdecimal():
            return value  # exact, however long
        return display_number(float(value), code, self._from_1904)


def _string(entry: Element) -> str:
    text = "".join(node.text or "" for node in entry.findall("t") + entry.findall("r/t"))
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda escape: chr(int(escape[1], 16)), text)


def _column_number(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789")[:3].upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number
