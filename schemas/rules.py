"""Whether one value fits its column and obeys its field's rules."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction
from typing import Any

from unmask.schemas.formats import FORMATS
from unmask.schemas.patterns import TOO_SLOW, unmatched_pattern
from unmask.schemas.plan import Kind, Slot

DECIMAL_DIGITS = 38
INT64 = range(-(2**63), 2**63)

_NUMBER_TYPES = (int, float, Decimal)
_BOUNDS = (
    ("minimum", operator.ge, "is below the minimum of"),
    ("maximum", operator.le, "is above the maximum of"),
    ("exclusiveMinimum", operator.gt, "must be above"),
    ("exclusiveMaximum", operator.lt, "must be below"),
)


class Rejected(Exception):
    """A value that cannot be output. The message continues a sentence that starts with the value."""

    def __init__(self, code: str, message: str) -> None:
        self.code = code
        self.message = message


def accept(slot: Slot, value: Any) -> Any:
    """The value as its column holds it, or Rejected."""
    value = _FITS[slot.kind](slot, value)
    if slot.rules and slot.kind not in (Kind.CHOICE, Kind.CONST):  # options were checked when compiled
        if isinstance(value, _NUMBER_TYPES):
            check_number(slot.rules, value)
        if slot.kind not in (Kind.INTEGER, Kind.NUMBER):
            check_string(slot.rules, as_text(value))
    return value


def as_text(value: Any) -> str:
    """A value's form as a JSON string."""
    if isinstance(value, str):
        return value
    return format(value, "f") if isinstance(value, Decimal) else value.isoformat()


def exact(number: int | float | Decimal) -> Decimal:
    """A float stands for its shortest decimal form, which is what JSON holds."""
    return Decimal(repr(number)) if isinstance(number, float) else Decimal(number)


def check_number(rules: Mapping[str, Any], number: int | float | Decimal) -> None:
    value = exact(number)
    for keyword, holds, complaint in _BOUNDS:
        if keyword in rules and not holds(value, exact(rules[keyword])):
            raise _broken("out_of_range", f"{complaint} {rules[keyword]}", keyword)
    if "multipleOf" in rules and Fraction(value) % Fraction(exact(rules["multipleOf"])):
        raise _broken("not_multiple", f"is not a multiple of {rules['multipleOf']}", "multipleOf")


def check_string(rules: Mapping[str, Any], text: str) -> None:
    if len(text) < rules.get("minLength", 0):
        raise _broken("wrong_length", f"is shorter than {rules['minLength']} characters", "minLength")
    if len(text) > rules.get("maxLength", math.inf):
        raise _broken("wrong_length", f"is longer than {rules['maxLength']} characters", "maxLength")
    if rules.get("format") in FORMATS and not FORMATS[rules["format"]](text):
        raise _broken("wrong_format", f"is not a valid {rules['format']}", "format")
    if "pattern" in rules:
        try:
            pattern = unmatched_pattern(rules, text)
        except TimeoutError:
            raise Rejected("pattern_timeout", TOO_SLOW) from None
        if pattern is not None:
            raise _broken("pattern_mismatch", f"does not match {pattern}", "pattern")


def _broken(code: str, complaint: str, keyword: str) -> Rejected:
    return Rejected(code, f"{complaint}; check the document, or relax `{keyword}`")


def _wrong_type(wanted: str) -> Rejected:
    return Rejected("wrong_type", f"is not {wanted}; change the field's type, or what its validator returns")


def _too_big(column: str, instead: str) -> Rejected:
    return Rejected("does_not_fit", f"does not fit {column}; {instead}")


def _finite(value: Any) -> Decimal:
    if isinstance(value, bool) or not isinstance(value, _NUMBER_TYPES):
        raise _wrong_type("a number")
    number = exact(value)
    if not number.is_finite():
        raise _wrong_type("a finite number")
    return number


def _fit_string(slot: Slot, value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong_type("a string")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise Rejected("does_not_fit", "is not valid Unicode; check the document's encoding") from None
    return value


def _fit_integer(slot: Slot, value: Any) -> int:
    number = value if type(value) is int else _finite(value)
    if not INT64.start <= number < INT64.stop:
        raise _too_big("a 64-bit integer", "make the field a decimal or a string")
    if number != int(number):
        raise Rejected("not_integer", "is not a whole number; make the field a number")
    return int(number)


def _fit_number(slot: Slot, value: Any) -> float:
    number = _finite(value)
    nearest = float(number)
    if Decimal(repr(nearest)) != number:
        raise _too_big("a 64-bit float without losing digits", "make the field a decimal or a string")
    return nearest


def _fit_decimal(slot: Slot, value: Any) -> Decimal:
    number = _finite(value)
    sign, digits, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    if not number:
        return Decimal((0, (0,), max(min(exponent, 0), -slot.scale)))
    if number.adjusted() >= DECIMAL_DIGITS - slot.scale:
        raise _too_big(f"decimal({DECIMAL_DIGITS}, {slot.scale})", "make the field a string")
    # By digits, because Decimal's arithmetic rounds to the precision of the caller's context.
    surplus = -exponent - slot.scale
    if surplus > 0:
        if any(digits[-surplus:]):
            raise _too_big(
                f"a column of {slot.scale} decimal places", "allow more with `multipleOf` or `decimal_places`"
            )
        return Decimal((sign, digits[:-surplus], -slot.scale))
    return Decimal((sign, digits + (0,) * exponent, 0)) if exponent > 0 else number


def _fit_date(slot: Slot, value: Any) -> date:
    if not isinstance(value, date) or isinstance(value, datetime):
        raise _wrong_type("a date")
    return value


def _fit_datetime(slot: Slot, value: Any) -> datetime:
    if not isinstance(value, datetime):
        raise _wrong_type("a date and time")
    if value.utcoffset() is None:
        raise Rejected("missing_timezone", "has no time zone; name one with --timezone")
    try:
        return value.astimezone(UTC)
    except OverflowError:
        raise _too_big("a timestamp", "make the field a string") from None


def _fit_time(slot: Slot, value: Any) -> time:
    if not isinstance(value, time):
        raise _wrong_type("a time")
    return value.replace(tzinfo=None)  # the column holds the time on the clock


def _fit_option(slot: Slot, value: Any) -> Any:
    if isinstance(value, Decimal):
        value = float(value)
    for option in slot.options:
        if option == value and isinstance(option, bool) == isinstance(value, bool):
            return option
    raise Rejected("not_an_option", "is not one of the field's options; add it to them")


_FITS = {
    Kind.STRING: _fit_string,
    Kind.CURRENCY: _fit_string,
    Kind.INTEGER: _fit_integer,
    Kind.NUMBER: _fit_number,
    Kind.DECIMAL: _fit_decimal,
    Kind.DATE: _fit_date,
    Kind.DATETIME: _fit_datetime,
    Kind.TIME: _fit_time,
    Kind.CHOICE: _fit_option,
    Kind.CONST: _fit_option,
}
