"""The extraction prompt. The schema comes first, so that its cache serves every document."""

from __future__ import annotations

from collections.abc import Iterator

from unmask.engine.task import Message
from unmask.engine.writing.grammar import literal
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct

INSTRUCTION = (
    "Extract these fields from the user's document, and answer with one JSON object. "
    "Copy values as they are printed, unless a field asks you to write or to judge. "
    "Use null for what the document does not give.\n"
)
MAX_OPTIONS_SHOWN = 100

_KINDS = {
    Kind.DECIMAL: "number",
    Kind.DATE: "date as YYYY-MM-DD",
    Kind.DATETIME: "date and time as YYYY-MM-DDTHH:MM:SS",
    Kind.TIME: "time as HH:MM:SS",
    Kind.CURRENCY: "ISO 4217 currency code",
}


def extraction_messages(root: Struct, text: str) -> list[Message]:
    lines = [INSTRUCTION, *filter(None, [root.description]), *_lines(root, "")]
    return [("system", "\n".join(lines)), ("user", text)]


def _lines(struct: Struct, indent: str) -> Iterator[str]:
    for node in struct.fields:
        inner = node.item if isinstance(node, Array) else node
        if isinstance(inner, Slot) and inner.kind is Kind.CONST and inner is node:
            continue
        description = " ".join((node.description or inner.description).split())
        yield f"{indent}- {node.name} ({_kind(node)})" + (f": {description}" if description else "")
        if isinstance(inner, Struct):
            yield from _lines(inner, indent + "  ")


def _kind(node: Node) -> str:
    if isinstance(node, Struct):
        return "object"
    if isinstance(node, Array):
        name = f"list, each: {_kind(node.item)}"
    elif node.options:
        shown = " or ".join(map(literal, node.options[:MAX_OPTIONS_SHOWN]))
        return shown + (" or others like these" if len(node.options) > MAX_OPTIONS_SHOWN else "")
    else:
        name = _KINDS.get(node.kind, node.kind.value)
    return ", ".join(
        [name, *(f"{keyword} {rule}" for keyword, rule in node.rules.items() if keyword != "allOf")]
    )
