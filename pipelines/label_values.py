"""Labelled values as people and programs write them, brought to their JSON form."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any

from unmask.engine.settings import Settings
from unmask.pipelines.label_cells import BadCell
from unmask.schemas.findings import child_path
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct
from unmask.schemas.rules import exact
from unmask.schemas.values import ValueReader
from unmask.schemas.values.zones import load_timezone

_NUMBERS = (Kind.INTEGER, Kind.NUMBER, Kind.DECIMAL)
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r"\d,\d\d?(?![\d.,])")
_TRUTH = {
    **dict.fromkeys(
        ("true", "t", "yes", "y", "1", "x", "wahr", "ja", "vrai", "oui", "verdadero", "sí"), True
    ),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "nein", "faux", "non", "falso"), False),
}
_JOINT = "\n;\n"  # each cell has a line to itself, and no value runs on into the next
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")

Leaf = Callable[[Slot, Any, str], Any]


class _Misfit(Exception):
    """The value is not of its field's type."""


class ValueTyper:
    """All of a file's cells are read as one text, so that `19/02/2025` settles `07/02/2025`."""

    def __init__(
        self,
        records: Iterable[tuple[Struct, Mapping[str, Any]]],
        settings: Settings,
        *,
        is_text: bool,
        has_semicolons: bool,
    ) -> None:
        self._settings = settings
        self._starts: dict[str, int] = {}
        self._length = 0
        for root, record in records:
            _map_leaves(root, record, "", self._collect)
        has_commas = has_semicolons or any(map(_DECIMAL_COMMA.search, self._starts))
        self._points_may_group = is_text and has_commas

    def _collect(self, slot: Slot, value: Any, path: str) -> None:
        is_typed = slot.kind not in (Kind.STRING, Kind.CHOICE, Kind.CONST)
        if is_typed and isinstance(value, str) and (cell := value.strip()) not in self._starts:
            self._starts[cell] = self._length
            self._length += len(cell) + len(_JOINT)

    @cached_property
    def _reader(self) -> ValueReader:
        locale, timezone = self._settings.locale, self._settings.timezone
        return ValueReader(_JOINT.join(self._starts), locale=locale, timezone=timezone or "UTC")

    def record(
        self, root: Struct, record: Mapping[str, Any], misfit: Callable[[str], None]
    ) -> dict[str, Any]:
        """A value that is not of its type stays as it is, and is told to `misfit`. Raises `BadCell`."""

        def typed(slot: Slot, value: Any, path: str) -> Any:
            try:
                return self._value(slot, value)
            except _Misfit:
                wanted = "one of the options" if slot.options else f"a valid {slot.kind.value}"
                misfit(f"`{path}` is {value!r:.60}, which is not {wanted}")
                return value
            except BadCell as error:
                raise BadCell(f"`{path}`: {error}") from None

        return dict(_map_leaves(root, record, "", typed))

    def _value(self, slot: Slot, value: Any) -> Any:
        if isinstance(value, float) and math.isnan(value):
            return None
        if isinstance(value, list | dict):
            raise _Misfit
        if slot.options:
            return _option(slot, value)
        if isinstance(value, date | time):
            value = value.isoformat()
        if slot.kind is Kind.STRING:
            # pandas holds a column of whole numbers with gaps as floats.
            return str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if not isinstance(value, str):
            if slot.kind not in _NUMBERS or isinstance(value, bool):
                raise _Misfit
            return _json_number(slot, value) if isinstance(value, Decimal) else value
        if not (cell := value.strip()):
            return None
        typed = self._standard(slot.kind, cell)
        typed = self._printed(slot.kind, cell) if typed is None else typed
        if slot.kind in _NUMBERS:
            return _json_number(slot, Decimal(typed))
        return typed if isinstance(typed, str) else typed.isoformat()

    def _standard(self, kind: Kind, cell: str) -> Any:
        """The value, if the cell is written as programs write it."""
        if kind in _NUMBERS:
            is_doubtful = self._points_may_group and _MAYBE_THOUSANDS.fullmatch(cell)
            return Decimal(cell) if _PLAIN_NUMBER.fullmatch(cell) and not is_doubtful else None
        if kind is Kind.CURRENCY:
            return cell if re.fullmatch("[A-Z]{3}", cell) else None
        with suppress(ValueError):
            if kind is Kind.TIME:
                return time.fromisoformat(cell) if ":" in cell else None
            moment = datetime.fromisoformat(cell)
            if kind is Kind.DATE:
                return moment.date()
            zone = self._settings.timezone
            return moment.replace(tzinfo=load_timezone(zone)) if zone and not moment.tzinfo else moment
        return None

    def _printed(self, kind: Kind, cell: str) -> Any:
        start = self._starts.get(cell)
        if start is None or _SPREADSHEET_ERROR.fullmatch(cell):
            raise _Misfit
        reading = self._reader.read(kind, start, start + len(cell))
        if reading and reading.problem and (reading.problem_code or "").startswith("ambiguous"):
            raise BadCell(reading.problem)
        if reading is None or reading.value is None:
            raise _Misfit
        return reading.value


def _map_leaves(node: Node, value: Any, path: str, leaf: Leaf) -> Any:
    if value is None:
        return None
    if isinstance(node, Slot):
        return leaf(node, value, path)
    if isinstance(node, Array):
        items = value if isinstance(value, list | tuple) else [value]
        return [_map_leaves(node.item, item, f"{path}[{index}]", leaf) for index, item in enumerate(items)]
    if not isinstance(value, Mapping):
        raise BadCell(f"`{path}` must be an object, not {value!r:.60}")
    children = {child.name: child for child in node.fields}
    return {
        name: _map_leaves(children[name], item, child_path(path, name), leaf) if name in children else item
        for name, item in value.items()
    }


def _json_number(slot: Slot, number: Decimal) -> Any:
    if not number.is_finite():
        raise _Misfit
    if slot.quoted:
        return format(number, "f")
    if number == int(number):
        return int(number)
    return float(number) if exact(float(number)) == number else number


def _option(slot: Slot, value: Any) -> Any:
    is_boolean = isinstance(slot.options[0], bool)
    if value in slot.options and (is_boolean or not isinstance(value, bool)):
        return slot.options[slot.options.index(value)]
    word = str(value).strip()
    if not word:
        return None
    if is_boolean:
        alike = [_TRUTH[word.casefold()]] if word.casefold() in _TRUTH else []
    elif isinstance(slot.options[0], str):
        alike = [option for option in slot.options if option.casefold() == word.casefold()]
        # `In progress` is `in_progress`, but `A-` is not `A`.
        alike = alike or [option for option in slot.options if _words(option) == _words(word)]
    else:
        word = re.sub(r",(?=\d\d?$)", ".", word)
        alike = [
            option
            for option in slot.options
            if _PLAIN_NUMBER.fullmatch(word) and exact(option) == Decimal(word)
        ]
    if len(alike) != 1:
        raise _Misfit
    return alike[0]


def _words(option: str) -> str:
    return re.sub(r"(?<=\w)[-_\s]+(?=\w)", " ", option.casefold())
