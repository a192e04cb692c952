"""When a predicted value counts as the labelled one."""

from __future__ import annotations

import re
import unicodedata
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from unmask.schemas.plan import Kind, Slot
from unmask.schemas.rules import exact

_UNIT = r"[^\d\s.,()+-]{1,4}\.?"
_AMOUNT = re.compile(
    rf"(?P<open>\()? ?(?P<sign>[-+])? ?(?P<before>{_UNIT})? ?(?P<inner>[-(])? ?"
    r"(?P<number>\d(?:[\d.,' ]*\d)?|\.\d+)(?:[.,]-+)?"
    rf" ?(?P<after>{_UNIT})? ?(?P<trailing>[-)])?",
    re.ASCII,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,' ])(?:\d{2,3}(?P=mark))*\d{3}")
_LOCAL_SIGNS = frozenset({"rm", "rp", "rs", "kr", "zł", "kč", "ft", "fr", "lei", "rmb", "円", "元"})
_SPELLINGS = str.maketrans("−–’", "--'")


class Comparable(NamedTuple):
    """A value reduced to what the score looks at."""

    key: Any
    amount: Decimal | None = None  # for a string that is an amount

    def matches(self, other: Comparable) -> bool:
        if self.amount is not None and other.amount is not None:
            return self.amount == other.amount
        return bool(self.key == other.key)


def comparable(slot: Slot, value: Any) -> Comparable | None:
    """None for null. Takes typed values and their JSON forms alike."""
    if value is None or (isinstance(value, str) and not value.strip() and not slot.options):
        return None
    if isinstance(value, list | dict):
        return Comparable(("malformed", repr(value)))
    if slot.kind in (Kind.CHOICE, Kind.CONST):
        return Comparable((isinstance(value, bool), float(value) if isinstance(value, Decimal) else value))
    if slot.kind in (Kind.STRING, Kind.CURRENCY):
        text = unicodedata.normalize("NFKC", str(value))
        return Comparable(letters_of(text), _amount(text))
    try:
        return Comparable(_typed(slot.kind, value))
    except (ArithmeticError, TypeError, ValueError):
        return Comparable(("malformed", repr(value)))


def letters_of(text: str) -> str:
    """A string without case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LNM")


def _typed(kind: Kind, value: Any) -> Any:
    if kind is Kind.DATE:
        return date.fromisoformat(value.strip()) if isinstance(value, str) else value
    if kind is Kind.TIME:
        clock = value if isinstance(value, time) else time.fromisoformat(str(value).strip())
        return clock.replace(tzinfo=None)
    if kind is Kind.DATETIME:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if isinstance(value, bool) or not exact(value).is_finite():
        raise ValueError(value)
    return exact(value)


@cache
def _currency_codes() -> set[str]:
    from babel.numbers import list_currencies

    return list_currencies()


def _is_currency(unit: str) -> bool:
    unit = unit.rstrip(".")
    has_sign = any(unicodedata.category(char) == "Sc" for char in unit)
    return has_sign or unit.lower() in _LOCAL_SIGNS or unit.upper() in _currency_codes()


def _amount(text: str) -> Decimal | None:
    """The number in "$1,200.50" or "1.200,50 EUR"; None for anything else, such as "INV 1200" or "007"."""
    match = _AMOUNT.fullmatch(" ".join(text.translate(_SPELLINGS).split())) if len(text) < 100 else None
    if not match or not all(_is_currency(unit) for unit in (match["before"], match["after"]) if unit):
        return None
    bracketed = "(" in (match["open"], match["inner"])
    if bracketed != (match["trailing"] == ")"):
        return None
    whole, fraction = match["number"], ""
    if not _GROUPED.fullmatch(whole) and (point := max(whole.rfind("."), whole.rfind(","))) >= 0:
        if whole[point] in whole[:point]:
            return None
        whole, fraction = whole[:point] or "0", whole[point + 1 :]
    if _GROUPED.fullmatch(whole):
        whole = re.sub(r"\D", "", whole)
    if not (whole + fraction).isdigit() or (whole.startswith("0") and len(whole) > 1 and not fraction):
        return None
    negative = bracketed or "-" in (match["sign"], match["inner"], match["trailing"])
    return Decimal(f"{'-' if negative else ''}{whole}.{fraction}")
