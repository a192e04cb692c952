"""A plan as the page sees it, and values as the text that stands in its inputs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from unmask.pipelines.formats import to_text
from unmask.schemas.findings import child_path, may_be_absent
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct
from unmask.schemas.rules import as_text, exact

NUMBERS = (Kind.INTEGER, Kind.NUMBER, Kind.DECIMAL)
_INDEX = re.compile(r"\[\d+\]")
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]{1,400}(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,3})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_TIME = re.compile(r"\d\d:\d\d")


def field_of(path: str) -> str:
    """`items[2].amount` is a value of the field `items[].amount`."""
    return _INDEX.sub("[]", path)


def slots_of(node: Node, path: str = "") -> Iterator[tuple[str, Slot]]:
    if isinstance(node, Struct):
        for child in node.fields:
            yield from slots_of(child, child_path(path, child.name))
    elif isinstance(node, Array):
        yield from slots_of(node.item, f"{path}[]")
    else:
        yield field_of(path), node


def describe(node: Node) -> dict[str, Any]:
    about = {"name": node.name, "description": node.description, "optional": may_be_absent(node)}
    if isinstance(node, Struct):
        return about | {"kind": "object", "fields": [describe(child) for child in node.fields]}
    if isinstance(node, Array):
        return about | {"kind": "list", "item": describe(node.item)}
    return about | {"kind": node.kind.value, "options": [to_text(option) for option in node.options]}


def shown(slot: Slot, value: Any) -> str | None:
    """Values travel as text, since a browser's numbers would lose digits."""
    if value is None:
        return None
    if slot.kind not in NUMBERS or isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return to_text(value)
    if not exact(value).is_finite():
        return str(value)
    whole, _, fraction = as_text(exact(value)).partition(".")
    fraction = fraction.rstrip("0")
    if slot.kind is Kind.DECIMAL and slot.scale <= 4:  # money keeps its cents
        fraction = fraction.ljust(slot.scale, "0")
    return f"{whole}.{fraction}" if fraction else whole


def parse_shown(slot: Slot, text: str) -> Any:
    """The reverse of `shown`; None if the text is not in that form."""
    with suppress(ValueError):
        if slot.kind in NUMBERS:
            return Decimal(text) if _PLAIN_NUMBER.fullmatch(text) else None
        if slot.kind is Kind.DATE:
            return date.fromisoformat(text) if _ISO_DATE.fullmatch(text) else None
        if slot.kind is Kind.DATETIME:
            moment = datetime.fromisoformat(text)
            return moment if moment.tzinfo else None
        if slot.kind is Kind.TIME:
            return time.fromisoformat(text) if _ISO_TIME.match(text) else None
        if slot.kind is Kind.CURRENCY:
            return text if re.fullmatch("[A-Z]{3}", text) else None
        if slot.kind is Kind.STRING:
            return text
        return next((option for option in slot.options if to_text(option) == text), None)
    return None
