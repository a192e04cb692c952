"""Rich Text Format, with tracked changes accepted: headers, body, footnotes, then footers."""

import codecs
import re
from dataclasses import dataclass, field, replace

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.cleaning import table_text, tidy
from unmask.pipelines.readers.document import DocumentText

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|\\'(?P<hex>[0-9a-fA-F]{2})|\\(?P<symbol>.)"
    rb"|(?P<brace>[{}])|(?P<text>[^\\{}\r\n]+)",
    re.S,
)
_UNSHOWN = {
    *("colortbl", "stylesheet", "info", "pict", "fldinst", "objdata", "nonshppict", "shprslt", "sn", "sv"),
    *("nonesttables", "listtable", "listoverridetable", "revtbl", "xe", "tc", "annotation", "fonttbl"),
}
_SHOWN_THOUGH_OPTIONAL = {"shpinst", "shptxt", "do", "footnote", "nesttableprops", "listtext", "pntext"}
_ASIDES = re.compile(r"(header|footer)[lrf]?|(footnote)|(shptxt|dptxbxtext)")
_CHARACTERS = {
    **dict.fromkeys(("par", "line", "page", "sect", "nestrow", "\n", "\r"), "\n"),
    **dict.fromkeys(("emspace", "enspace", "qmspace", "~"), " "),
    **dict.fromkeys(("tab", "nestcell"), "\t"),
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "_": "-",
}
_FONT_CODE_PAGES = {
    77: 10000,
    128: 932,
    129: 949,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
}
_NAMED_CODE_PAGES = {"mac": 10000, "pc": 437, "pca": 850}


@dataclass
class _Story:
    """A flow of text: the body, a header, a footnote or a text box."""

    parts: list[str] = field(default_factory=list)
    paragraph: list[str] = field(default_factory=list)  # or the cell so far
    cells: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    boxes: list["_Story"] = field(default_factory=list)

    def take_paragraph(self) -> str:
        text = "\n".join(["".join(self.paragraph), *(box.text() for box in self.boxes)])
        self.paragraph, self.boxes = [], []
        return text

    def end_row(self) -> None:
        if self.cells:
            self.rows.append(self.cells)
        self.cells = []

    def end_table(self) -> None:
        self.end_row()
        if self.rows:
            self.parts.append(table_text(self.rows))
        self.rows = []

    def text(self) -> str:
        self.end_table()
        return tidy("\n".join([*self.parts, self.take_paragraph()]))


@dataclass
class _Group:
    story: _Story
    skipped: bool = False
    optional: bool = False
    hidden: bool = False
    deleted: bool = False
    in_table: bool = False
    font: int | None = None
    fallback_length: int = 1


def read_rtf(data: bytes, budget: limits.Budget) -> DocumentText:
    return DocumentText(_Parser().parse(data))


class _Parser:
    def __init__(self) -> None:
        self._body = _Story()
        self._groups = [_Group(self._body)]
        self._asides: dict[str, list[_Story]] = {"header": [], "footnote": [], "footer": []}
        self._code_page = 1252
        self._default_font = 0
        self._font_code_pages: dict[int | None, int] = {}
        self._bytes = bytearray()  # gathered, because a character may take two escapes
        self._to_skip = 0

    def parse(self, data: bytes) -> str:
        position, last_paragraph = data.index(b"{"), data.rfind(rb"\par")
        while token := _TOKEN.search(data, position):
            position = token.end()
            symbol = (token["symbol"] or b"").decode("latin-1")
            if token["text"] or token["hex"] or symbol in ("\\", "{", "}"):
                raw = token["text"] or token["symbol"] or bytes([int(token["hex"], 16)])
                self._bytes += raw[self._to_skip :]
                self._to_skip = max(self._to_skip - len(raw), 0)
                continue
            self._flush()
            self._to_skip = 0
            if token["brace"] == b"{":
                self._groups.append(replace(self._groups[-1]))
                limits.check_depth(len(self._groups) - 1, limits.MAX_MARKUP_DEPTH, "groups are")
            elif token["brace"]:
                self._groups.pop()
                if len(self._groups) == 1:
                    if position > last_paragraph:
                        return self._text()
                    self._groups.append(_Group(self._body))  # a brace too many; the text goes on
            elif token["word"] == b"bin":
                position += max(int(token["number"] or 0), 0)
            else:
                self._control(symbol or token["word"].decode(), int(token["number"] or 1))
        if not data.rstrip(b"\0\r\n ").endswith(b"}"):
            raise ValueError("it ends in the middle of the text")
        return self._text()

    def _text(self) -> str:
        headers, notes, footers = (
            dict.fromkeys(map(_Story.text, stories)) for stories in self._asides.values()
        )
        return tidy("\n\n".join([*headers, self._body.text(), *notes, *footers]))

    def _flush(self) -> None:
        if self._bytes:
            font = self._groups[-1].font
            page = self._font_code_pages.get(self._default_font if font is None else font, self._code_page)
            self._write(self._bytes.decode(windows_codec(page), "replace"))
            self._bytes.clear()

    def _write(self, text: str) -> None:
        group = self._groups[-1]
        if group.skipped or group.hidden or group.deleted:
            return
        if text == "\n" and not group.in_table:
            group.story.end_table()
            group.story.parts.append(group.story.take_paragraph())
        else:
            group.story.paragraph.append(text)

    def _control(self, word: str, number: int) -> None:
        group = self._groups[-1]
        if word in _UNSHOWN or (group.optional and word not in _SHOWN_THOUGH_OPTIONAL):
            group.skipped = True
        group.optional = word == "*"
        if word == "f":
            group.font = number
        elif word == "fcharset" and number in _FONT_CODE_PAGES:
            self._font_code_pages[group.font] = _FONT_CODE_PAGES[number]
        elif group.skipped:
            return
        elif word in _CHARACTERS:
            self._write(_CHARACTERS[word])
        elif aside := _ASIDES.fullmatch(word):
            story = _Story()
            self._asides.get(aside[1] or aside[2], group.story.boxes).append(story)
            group.story, group.in_table = story, False
        else:
            self._apply(group, word, number)

    def _apply(self, group: _Group, word: str, number: int) -> None:
        match word:
            case "u":
                self._write(chr(number % 65_536))
                self._to_skip = group.fallback_length
            case "uc":
                group.fallback_length = max(number, 0)
            case "ansicpg" | "mac" | "pc" | "pca":
                self._code_page = _NAMED_CODE_PAGES.get(word, number)
            case "deff":
                self._default_font = number
            case "plain":
                group.font, group.hidden, group.deleted = None, False, False
            case "v":
                group.hidden = bool(number)
            case "deleted":
                group.deleted = bool(number)
            case "pard" | "intbl":
                group.in_table = word == "intbl"
            case "cell":
                group.story.cells.append(group.story.take_paragraph())
            case "row":
                group.story.end_row()
            case "chftn":
                notes = self._asides["footnote"]
                in_note = bool(notes) and group.story is notes[-1]
                self._write(f"[{len(notes)}] " if in_note else f"[{len(notes) + 1}]")


def windows_codec(code_page: int) -> str:
    """The codec for one of Windows' numbered code pages."""
    names = {10000: "mac-roman", 20866: "koi8-r", 50220: "iso2022-jp", 51932: "euc-jp", 54936: "gb18030"}
    name = (
        f"iso8859-{code_page - 28590}"
        if 28591 < code_page <= 28605
        else names.get(code_page, f"cp{code_page}")
    )
    try:
        return codecs.lookup(name).name
    except LookupError:
        return "cp1252"
