"""The labels that Word computes for numbered paragraphs, such as 4.2 or (b)."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from unmask.pipelines.readers.package import value_of

_ROMAN = tuple(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


class Numbering:
    def __init__(self, definitions: Element, styles: Element) -> None:
        self._lists = {entry.get("numId"): entry for entry in definitions.findall("num")}
        self._templates = {entry.get("abstractNumId"): entry for entry in definitions.findall("abstractNum")}
        self._styles = {style.get("styleId"): style for style in styles.findall("style")}
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._started: set[tuple[str, int]] = set()

    def next_label(self, paragraph: Element) -> str:
        """The paragraph's label, if it has one. Call it once for each, in order."""
        list_id = self._inherited(paragraph, "numId")
        if list_id not in self._lists:
            return ""
        instance = self._lists[list_id]
        template_id = value_of(instance, "abstractNumId")
        definitions = [*self._templates.get(template_id, Element("")).iter("lvl"), *instance.iter("lvl")]
        levels = {int(level.get("ilvl", 0)): level for level in definitions}
        depth = int(self._inherited(paragraph, "ilvl") or 0)
        if depth not in levels:
            return ""
        if value_of(levels[depth], "numFmt") == "bullet":
            return "•"

        counts = self._counts[template_id]
        restart = value_of(instance, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._started:
            counts[depth] = int(restart)
        else:
            counts[depth] = (
                counts[depth] + 1 if depth in counts else int(value_of(levels[depth], "start", "1"))
            )
        self._started.add((list_id, depth))
        for deeper in [level for level in counts if level > depth]:
            del counts[deeper]

        def spell(placeholder: re.Match[str]) -> str:
            index = int(placeholder[1]) - 1
            level = levels.get(index, levels[depth])
            style = "decimal" if levels[depth].find("isLgl") is not None else value_of(level, "numFmt")
            return spell_number(counts.setdefault(index, int(value_of(level, "start", "1"))), style)

        return re.sub(r"%([1-9])", spell, value_of(levels[depth], "lvlText"))

    def _inherited(self, paragraph: Element, name: str) -> str:
        value = value_of(paragraph, f"pPr/numPr/{name}")
        style_id = value_of(paragraph, "pPr/pStyle")
        seen = set()
        while not value and style_id in self._styles and style_id not in seen:
            seen.add(style_id)
            value = value_of(self._styles[style_id], f"pPr/numPr/{name}")
            style_id = value_of(self._styles[style_id], "basedOn")
        return value


def spell_number(number: int, style: str) -> str:
    if style == "none":
        return ""
    if not style.endswith(("Letter", "Roman")) or not 0 < number < 4000:
        return f"{number:02}" if style == "decimalZero" else str(number)
    if style.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    else:
        text = ""
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
