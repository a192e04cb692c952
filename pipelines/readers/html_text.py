"""HTML as a browser shows it: blocks on their own lines, table rows on one line each."""

import re
from collections import Counter
from dataclasses import dataclass, field
from html.parser import HTMLParser

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.cleaning import table_text, tidy
from unmask.pipelines.readers.document import DocumentText
from unmask.pipelines.readers.encoding import decode_declared


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_VOID = _tags("area base br col embed hr img input link meta param source track wbr")
_UNSHOWN = _tags("script style template noembed noframes iframe datalist rp xml ix:header")
_PARAGRAPHS = _tags("p h1 h2 h3 h4 h5 h6 table pre blockquote hr title")
_BLOCKS = _PARAGRAPHS | _tags(
    "address article aside caption center dd details dialog div dl dt fieldset figcaption figure footer"
    " form header legend li main nav ol section summary text ul"
)
_CELLS = _tags("td th")
# An opening tag: the open elements that it ends, and those that stop the search for them.
_IMPLIED_ENDS = {
    "td": (_CELLS, _tags("tr table")),
    "th": (_CELLS, _tags("tr table")),
    "tr": (_CELLS | {"tr", "caption"}, _tags("table")),
    "li": (_tags("li"), _tags("ul ol table")),
    "dt": (_tags("dt dd"), _tags("dl table")),
    "dd": (_tags("dt dd"), _tags("dl table")),
    "option": (_tags("option"), _tags("select")),
}
_TRACKED = _BLOCKS | {*_IMPLIED_ENDS, "select", "svg", "textarea"}
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_CHARSET = re.compile(
    rb"""<(?:meta[^<>]{0,200}?charset|\?xml[^<>]{0,80}?encoding)\s*=\s*["']?([\w.:-]+)""", re.I
)
_WHITE_SPACE = re.compile(r"[ \t\r\n\f]+")
_MAX_COLUMN_SPAN = 50


def read_html(data: bytes, budget: limits.Budget) -> DocumentText:
    declared = _CHARSET.search(data, 0, 16_384)
    return DocumentText(html_to_text(decode_declared(data, declared[1].decode() if declared else None)))


def html_to_text(markup: str) -> str:
    parser = _Renderer()
    parser.feed(_mend(markup))
    parser.close()
    return tidy(parser.finish())


def _mend(markup: str) -> str:
    """Remove what Python's parser rejects, or takes quadratic time over."""
    markup = re.sub(r"<!\[(?!CDATA\[)", "<!", markup)  # Word's conditionals, such as <![if !supportLists]>
    for opening, closing, instead in (("<!--", "-->", ""), ("<", ">", "&lt;")):
        closed, end, rest = markup.rpartition(closing)
        markup = closed + end + rest.replace(opening, instead)
    return markup


@dataclass
class _Flow:
    """The text of the page or of one cell. Breaks wait for text, so nested blocks do not add up."""

    parts: list[str] = field(default_factory=list)
    breaks: int = 0
    label: str = ""  # a list item's number, which waits for the item's text

    def write(self, text: str) -> None:
        if text == " " and (self.breaks or not self.parts):
            return
        self.parts.append("\n" * self.breaks + self.label + text)
        self.breaks, self.label = 0, ""


@dataclass
class _Element:
    tag: str
    hides: bool = False
    rows: list[list[str]] = field(default_factory=list)
    row_spans: dict[int, int] = field(default_factory=dict)  # column: the last row that a cell covers
    span: tuple[int, int] = (1, 1)
    options: list[tuple[bool, str]] = field(default_factory=list)
    selected: bool = False
    number: int = 1


class _Renderer(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._open: list[_Element] = []
        self._counts: Counter[str] = Counter()
        self._tables: list[_Element] = []
        self._flows = [_Flow()]
        self._hidden = 0

    def finish(self) -> str:
        self._close_from(0)
        return "".join(self._flows[0].parts)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        self._end_implied(tag)
        hides = (
            tag in _UNSHOWN
            or (tag == "title" and self._counts["svg"] > 0)
            or (tag not in ("html", "body") and _is_hidden(attributes))
        )
        if tag in _VOID:
            if not (hides or self._hidden):
                self._write_void(tag, attributes)
            return
        # Old pages never close <font>; inline tags matter only to find the end of a hidden one.
        if not (hides or tag in _TRACKED or self._counts[tag]):
            return
        element = _Element(tag, hides, selected="selected" in attributes)
        self._open.append(element)
        self._counts[tag] += 1
        self._hidden += hides
        limits.check_depth(len(self._open), limits.MAX_HTML_DEPTH, "elements are")
        if not self._hidden:
            self._begin(element, attributes)

    def handle_endtag(self, tag: str) -> None:
        if tag == "br":
            self.handle_starttag(tag, [])
        elif self._counts[tag]:
            for index in range(len(self._open) - 1, -1, -1):
                if self._open[index].tag == tag:
                    self._close_from(index)
                    return
                if self._open[index].tag == "table":
                    return

    def handle_data(self, data: str) -> None:
        if self._hidden:
            return
        if self._counts["pre"] or self._counts["textarea"]:
            self._flows[-1].write(re.sub(r"(?<=\S) {2,}(?=\S)", "\t", data))
        else:
            self._flows[-1].write(_WHITE_SPACE.sub(" ", data))

    def _end_implied(self, tag: str) -> None:
        if tag in _BLOCKS and self._open and self._open[-1].tag == "p":
            self._close_from(len(self._open) - 1)
        ended, stops = _IMPLIED_ENDS.get(tag, ((), ()))
        index = len(self._open)
        while index and any(self._counts[name] for name in ended):
            index -= 1
            if self._open[index].tag in stops:
                return
            if self._open[index].tag in ended:
                self._close_from(index)

    def _break(self, tag: str) -> None:
        if tag in _BLOCKS:
            flow = self._flows[-1]
            flow.breaks = max(flow.breaks, 2 if tag in _PARAGRAPHS and not self._counts["li"] else 1)

    def _write_void(self, tag: str, attributes: dict[str, str]) -> None:
        self._break(tag)
        if tag == "br":
            self._flows[-1].breaks += 1
        elif tag == "input":
            kind = attributes.get("type", "text").lower()
            if kind in ("checkbox", "radio"):
                self._flows[-1].write(" [x] " if "checked" in attributes else " [ ] ")
            elif kind not in ("hidden", "password", "submit", "reset", "button", "image"):
                self._flows[-1].write(f" {attributes.get('value', '')} ")

    def _begin(self, element: _Element, attributes: dict[str, str]) -> None:
        self._break(element.tag)
        parent = self._open[-2] if len(self._open) > 1 else _Element("")
        if element.tag == "table":
            self._tables.append(element)
        elif element.tag == "tr" and self._tables:
            self._tables[-1].rows.append([])
        elif element.tag in _CELLS or element.tag == "option":
            columns = min(_count(attributes.get("colspan")), _MAX_COLUMN_SPAN)
            element.span = columns, _count(attributes.get("rowspan"))
            self._flows.append(_Flow())
        elif element.tag == "ol":
            element.number = _count(attributes.get("start"))
        elif element.tag == "li" and parent.tag == "ol":
            self._flows[-1].label = f"{parent.number}. "
            parent.number += 1

    def _close_from(self, index: int) -> None:
        while len(self._open) > index:
            element = self._open.pop()
            self._counts[element.tag] -= 1
            if not self._hidden:
                self._end(element)
            self._hidden -= element.hides

    def _end(self, element: _Element) -> None:
        if element.tag == "table":
            self._tables.pop()
            self._break("table")
            self._flows[-1].write(table_text(element.rows))
        elif element.tag in _CELLS:
            self._add_cell("".join(self._flows.pop().parts), *element.span)
        elif element.tag == "option":
            text = "".join(self._flows.pop().parts)
            if self._open:
                self._open[-1].options.append((element.selected, text))
        elif element.tag == "li":
            self._flows[-1].label = ""
        elif element.tag == "select" and element.options:
            chosen = [text for selected, text in element.options if selected] or [element.options[0][1]]
            self._flows[-1].write(f" {', '.join(chosen)} ")
        self._break(element.tag)

    def _add_cell(self, text: str, columns: int, rows: int) -> None:
        if not self._tables:
            self._flows[-1].write(f" {text} ")
            return
        table = self._tables[-1]
        if not table.rows:
            table.rows.append([])
        row = table.rows[-1]
        while table.row_spans.get(len(row), 0) >= len(table.rows):
            row.append("")
        if rows > 1:
            for column in range(len(row), len(row) + columns):
                table.row_spans[column] = len(table.rows) + rows - 1
        row.extend([text] + [""] * (columns - 1))


def _is_hidden(attributes: dict[str, str]) -> bool:
    return "hidden" in attributes or bool(_HIDING_STYLE.search(attributes.get("style", "")))


def _count(attribute: str | None) -> int:
    match = re.match(r"\s*([0-9]{1,6})", attribute or "")
    return max(int(match[1]), 1) if match else 1
