"""A remote model's JSON -> a draft of typed values with offsets, for the usual validation."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from unmask.engine.remote.places import Places
from unmask.engine.remote.replies import Written
from unmask.engine.settings import Settings
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct
from unmask.schemas.record import Draft, Found
from unmask.schemas.values import Reading, ValueReader

UNKNOWN_CONFIDENCE = 0.5

_NUMBERS = (Kind.INTEGER, Kind.NUMBER, Kind.DECIMAL)
_ISO_TYPES: dict[Kind, Any] = {Kind.DATE: date, Kind.TIME: time, Kind.DATETIME: datetime}
_BOOLEAN_WORDS = {"yes": "true", "no": "false"}
_WORDS_FOR_NULL = ("", "null", "none", "n/a")


class Drafter:
    """For one document. `unscored` says afterwards whether a value came without a probability."""

    def __init__(self, text: str, settings: Settings) -> None:
        self._settings, self._places = settings, Places(text, settings)
        self.unscored = False

    def draft(self, root: Struct, answer: dict[str, Any]) -> Draft:
        return dict(self._node(root, answer, in_list=False))

    def _node(self, node: Node, given: Any, in_list: bool) -> Any:
        if given is None or (isinstance(given, Written) and given.value is None):
            return None
        if isinstance(node, Array):
            items = given if isinstance(given, list) else [given]
            return [self._node(node.item, item, in_list=True) for item in items]
        if isinstance(given, list) and len(given) <= 1:
            return self._node(node, next(iter(given), None), in_list)
        if isinstance(node, Slot):
            return self._slot(node, given, in_list) if isinstance(given, Written) else _misshapen(node, given)
        if not isinstance(given, dict):
            return None if isinstance(given, Written) and _says_null(given) else _misshapen(node, given)
        return {child.name: self._node(child, given.get(child.name), in_list) for child in node.fields}

    def _slot(self, slot: Slot, written: Written, in_list: bool) -> Found | None:
        reading = self._read(slot, written)
        is_placeable = (
            not slot.options and reading.value is not None and not _is_wrong_type(slot, reading.value)
        )
        place = self._places.find(slot.kind, reading.value, in_list=in_list) if is_placeable else None
        if _says_null(written) and not place and reading.value not in slot.options:
            return None
        self.unscored |= written.probability is None
        confidence = UNKNOWN_CONFIDENCE if written.probability is None else written.probability
        if place is None:
            return Found(
                reading.value, written.text, None, None, confidence, reading.problem, reading.problem_code
            )
        printed = self._places.text[place.start : place.end]
        return Found(
            place.value, printed, place.start, place.end, confidence, place.problem, place.problem_code
        )

    def _read(self, slot: Slot, written: Written) -> Reading:
        """A value that cannot be read as the slot's kind is passed on as it is, for validation to reject."""
        value, text = written.value, written.text.strip()
        if slot.options:
            return Reading(_option(slot, written), 0, 0)
        if slot.kind is Kind.STRING and not isinstance(value, bool):
            return Reading(text, 0, 0)
        if not isinstance(value, str):
            return Reading(value, 0, 0)
        if (exact := _in_standard_form(slot.kind, text)) is not None:
            return Reading(exact, 0, 0)
        reader = ValueReader(text, locale=self._settings.locale, timezone=self._settings.timezone)
        if reading := reader.read(slot.kind, 0, len(text)):
            return reading
        if slot.kind is Kind.CURRENCY:
            return Reading(None, 0, 0, f"{text!r:.60} is not a currency", "wrong_format")
        return Reading(text, 0, 0)


def _in_standard_form(kind: Kind, text: str) -> Any:
    if kind in _NUMBERS:
        # "1.234" may have been copied from a document in which the point groups thousands.
        return Decimal(text) if re.fullmatch(r"-?[0-9]+(\.(?![0-9]{3}$)[0-9]+)?", text) else None
    if kind is Kind.CURRENCY:
        from babel.numbers import is_currency

        return text.upper() if is_currency(text.upper()) else None
    with suppress(ValueError):
        value = _ISO_TYPES[kind].fromisoformat(text)
        if kind is not Kind.DATETIME or value.tzinfo:
            return value
    return None


def _option(slot: Slot, written: Written) -> Any:
    """Without a grammar, models quote numbers and change the case of words."""
    if isinstance(written.value, str) and written.value in slot.options:
        return written.value
    said = written.text.strip().casefold()
    for spelling in (said, _BOOLEAN_WORDS.get(said)):
        alike = [option for option in slot.options if str(option).casefold() == spelling]
        if len(alike) == 1:
            return alike[0]
    return written.value


def _is_wrong_type(slot: Slot, value: Any) -> bool:
    if isinstance(value, Decimal):
        return slot.kind not in _NUMBERS or not value.is_finite()
    return isinstance(value, bool) or (
        isinstance(value, str) and slot.kind not in (Kind.STRING, Kind.CURRENCY)
    )


def _says_null(written: Written) -> bool:
    return written.text.strip().casefold() in _WORDS_FOR_NULL


def _misshapen(node: Node, given: Any) -> Any:
    """A problem, on the first value under this node that can hold one."""
    if isinstance(node, Struct):
        fields = (
            child for child in node.fields if not (isinstance(child, Slot) and child.kind is Kind.CONST)
        )
        return {child.name: _misshapen(child, given) for child in list(fields)[:1]}
    if isinstance(node, Array):
        return [_misshapen(node.item, given)]
    what = "a list" if isinstance(given, list) else "an object" if isinstance(given, dict) else "one value"
    problem = f"the model wrote {what}, which is not the shape that the schema has here"
    return Found(None, ", ".join(_texts(given)), None, None, 0.0, problem, "wrong_type")


def _texts(given: Any) -> list[str]:
    if isinstance(given, Written):
        return [given.text]
    return [text for item in (given.values() if isinstance(given, dict) else given) for text in _texts(item)]
