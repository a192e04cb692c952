"""Word documents, with tracked changes accepted: headers, body, notes, then footers."""

from xml.etree.ElementTree import Element

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.cleaning import table_text, tidy
from unmask.pipelines.readers.dispatch import read_within
from unmask.pipelines.readers.document import DocumentText
from unmask.pipelines.readers.drawings import drawing_text
from unmask.pipelines.readers.numbering import Numbering
from unmask.pipelines.readers.package import Package, find_within, value_of

_UNSHOWN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "tcPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WINGDINGS = {"FE": "[x]", "FD": "[x]", "78": "[x]", "A8": "[ ]", "6F": "[ ]", "FC": "✓", "FB": "✗"}
_OFF = ("0", "false", "off")
_MAX_COLUMNS = 63


def read_docx(data: bytes, budget: limits.Budget) -> DocumentText:
    package = Package(data, budget)
    main = package.main_part()
    numbering = Numbering(package.linked_tree(main, "numbering"), package.linked_tree(main, "styles"))
    note_numbers: dict[tuple[str, str], int] = {}

    def texts_of(kind: str) -> list[str]:
        parts = [main] if kind == "body" else package.links(main, kind).values()
        texts = (_Story(package, part, numbering, note_numbers).text(package.tree(part)) for part in parts)
        return list(dict.fromkeys(map(tidy, texts)))  # sections often repeat a header

    texts = [
        text for kind in ("header", "body", "footnotes", "endnotes", "footer") for text in texts_of(kind)
    ]
    return package.or_pictures(DocumentText(tidy("\n\n".join(texts))))


class _Story:
    """The text of one part of the document."""

    def __init__(
        self, package: Package, part: str, numbering: Numbering, note_numbers: dict[tuple[str, str], int]
    ) -> None:
        self._package = package
        self._links = package.links(part)
        self._numbering = numbering
        self._note_numbers = note_numbers
        self._boxes: list[str] = []

    def text(self, element: Element) -> str:
        tag = element.tag
        if tag == "t":
            return element.text or ""
        if tag in _UNSHOWN or _is_hidden(element):
            return ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        match tag:
            case "p":
                return self._paragraph(element)
            case "tbl":
                rows = (row for row in find_within(element, "tr") if row.find("trPr/del") is None)
                return f"\n{table_text(map(self._cells, rows))}\n\n"
            case "AlternateContent":  # the same content, again for older programs
                return next(filter(None, map(self._choice, element)), "").strip("\0")
            case "txbxContent":
                box = self._children(element)
                self._boxes.append(box)
            case "relIds" | "chart":
                self._boxes.append(drawing_text(element, self._package, self._links) + "\n")
            case "footnoteReference" | "endnoteReference":
                key = tag.removesuffix("Reference"), element.get("id", "")
                return f"[{self._note_numbers.setdefault(key, len(self._note_numbers) + 1)}]"
            case "footnote" | "endnote":
                number = self._note_numbers.get((tag, element.get("id", "")))
                return f"[{number}] {self._children(element)}" if number else ""
            case "altChunk":
                return self._imported(self._links[element.attrib["r:id"]])
            case "checkBox" | "ddList" | "sym":
                return _control_text(element)
            case _:
                return self._children(element)
        return ""

    def _children(self, element: Element) -> str:
        return "".join([self.text(child) for child in element])

    def _choice(self, element: Element) -> str:
        """Like `text`, but not empty if the choice held a text box."""
        boxes = len(self._boxes)
        return self.text(element) + "\0" * (len(self._boxes) > boxes)

    def _paragraph(self, paragraph: Element) -> str:
        """Text boxes follow the paragraph that anchors them, so that they do not split a sentence."""
        outer_boxes, self._boxes = self._boxes, []
        runs_on = any(paragraph.find(f"pPr/rPr/{change}") is not None for change in ("del", "moveFrom"))
        label = "" if runs_on else self._numbering.next_label(paragraph)
        text = self._children(paragraph)
        boxes, self._boxes = "".join(self._boxes), outer_boxes
        if label and text.strip():
            text = f"{label} {text}"
        return text if runs_on and not boxes else f"{text}\n{boxes}"

    def _cells(self, row: Element) -> list[str]:
        cells = [""] * min(int(value_of(row, "trPr/gridBefore", "0")), _MAX_COLUMNS)
        for cell in find_within(row, "tc"):
            if cell.find("tcPr/cellDel") is None:
                span = min(int(value_of(cell, "tcPr/gridSpan", "1")), _MAX_COLUMNS)
                cells += [self._children(cell)] + [""] * (span - 1)
        return cells

    def _imported(self, part: str) -> str:
        """HTML, RTF or another document, which Word merges in when it opens the file."""
        with self._package.budget.inside() as budget:
            return read_within(self._package.read(part), part, budget).text + "\n"


def _is_hidden(element: Element) -> bool:
    """Hidden runs, and the prompt of a content control that nobody filled in."""
    if element.tag not in ("r", "sdt"):
        return False
    switch = element.find("rPr/vanish" if element.tag == "r" else "sdtPr/showingPlcHdr")
    if switch is None or switch.get("val") in _OFF:
        return False
    return element.tag == "r" or element.find(".//rStyle[@val='PlaceholderText']") is not None


def _control_text(element: Element) -> str:
    if element.tag == "checkBox":
        state = "checked" if element.find("checked") is not None else "default"
        ticked = element.find(state) is not None and value_of(element, state) not in _OFF
        return "[x]" if ticked else "[ ]"
    if element.tag == "ddList":
        entries = [entry.get("val", "") for entry in element.findall("listEntry")]
        chosen = int(value_of(element, "result", "0"))
        return entries[chosen] if chosen < len(entries) else ""
    code = element.get("char", "").upper()
    if element.get("font") == "Wingdings":
        return _WINGDINGS.get(code[-2:], "")
    return chr(int(code, 16)) if len(code) == 4 and code < "D800" else ""
