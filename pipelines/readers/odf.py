"""OpenDocument texts, spreadsheets and presentations. Cells carry their displayed text."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.cleaning import table_row, table_text, tidy
from unmask.pipelines.readers.document import DocumentText, encrypted_error, join_pages
from unmask.pipelines.readers.package import Package, find_within

_UNSHOWN = {"tracked-changes", "annotation", "desc", "title", "binary-data", "forms", "note-citation"}
_CHARACTERS = {"s": " ", "tab": "\t", "line-break": "\n"}
_MANIFEST = "META-INF/manifest.xml"


def read_odf(data: bytes, budget: limits.Budget) -> DocumentText:
    package = Package(data, budget)
    if _MANIFEST in package and b"encryption-data" in package.read(_MANIFEST):
        raise encrypted_error()
    body = package.tree("content.xml").findall("body/*")[0]
    writer = _Writer(budget)
    if body.tag != "text":
        pages = [page for page in body if page.tag in ("table", "page")]
        limits.check_size(len(pages), limits.MAX_PAGES, "pages")
        return package.or_pictures(join_pages(map(writer.page, pages)))

    styles = package.tree("styles.xml") if "styles.xml" in package else Element("")
    margins = [
        part for part in styles.findall("master-styles/master-page/*") if part.get("display") != "false"
    ]
    headers, footers = (
        dict.fromkeys(writer.blocks(part) for part in margins if part.tag.startswith(kind))
        for kind in ("header", "footer")
    )
    text = "\n\n".join([*headers, writer.blocks(body), *writer.notes, *footers])
    return package.or_pictures(DocumentText(tidy(text)))


class _Writer:
    def __init__(self, budget: limits.Budget) -> None:
        self._budget = budget
        self.notes: list[str] = []

    def page(self, element: Element) -> str:
        if element.tag == "table":
            rows = "\n".join(map(table_row, self._rows(element)))
            return f"{element.get('name', '')}\n{rows}" if rows else ""
        return self.blocks(element)

    def blocks(self, element: Element) -> str:
        if element.tag in _UNSHOWN or element.get("display") == "none":
            return ""
        if element.tag in ("p", "h"):
            frames: list[str] = []
            return self._inline(element, frames) + "\n" + "".join(frames)
        if element.tag == "table":
            return f"\n{table_text(self._rows(element))}\n\n"
        return "".join([self.blocks(child) for child in element])

    def _inline(self, element: Element, frames: list[str]) -> str:
        parts = [_collapse(element.text)]
        for child in element:
            if child.tag in _CHARACTERS:
                parts.append(_CHARACTERS[child.tag])
            elif child.tag == "note":
                mark = f"[{child.findtext('note-citation', '')}]"
                self.notes.append(f"{mark} {self.blocks(child)}")
                parts.append(mark)
            elif child.find(".//p") is not None or child.tag == "frame":
                if child.tag in ("span", "a"):
                    parts.append(self._inline(child, frames))
                else:
                    frames.append(self.blocks(child))
            elif child.tag != "binary-data":
                parts.append(self._inline(child, frames))
            parts.append(_collapse(child.tail))
        return "".join(parts)

    def _rows(self, table: Element) -> Iterator[list[str]]:
        for row in find_within(table, "table-row"):
            cells: list[str] = []
            skipped = 0  # a sheet ends in thousands of repeated empty cells
            for cell in row:
                text = self.blocks(cell).strip() if cell.tag == "table-cell" else ""
                repeats = int(cell.get("number-columns-repeated", 1))
                if text:
                    self._budget.write(skipped + repeats * len(text))
                    cells += [""] * skipped + [text] * repeats
                skipped = 0 if text else skipped + repeats
            if cells and row.get("visibility", "visible") == "visible":
                repeats = int(row.get("number-rows-repeated", 1))
                self._budget.write((repeats - 1) * (len(cells) + sum(map(len, cells))))
                yield from [cells] * repeats


def _collapse(text: str | None) -> str:
    return re.sub(r"[ \t\r\n]+", " ", text or "")
