"""The JSON numbers that obey a field's bounds and `multipleOf`."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from unmask.engine.writing.languages import DIGITS, singly
from unmask.schemas.rules import exact

# For each bound: the outcomes of comparing a number with it that are allowed.
_ALLOWED = {"minimum": (0, 1), "maximum": (-1, 0), "exclusiveMinimum": (1,), "exclusiveMaximum": (-1,)}
_EXPONENT = {"e": "e1", "e+": "e1", "e1": "e2", "e2": "e3"}  # at most three digits
_COMPLETE = ("zero", "whole", "comma", "fraction", "e1", "e2", "e3")


class _Bound(NamedTuple):
    number: Decimal
    whole: str  # the digits of its size, without leading or trailing zeros
    fraction: str
    allowed: tuple[int, ...]


class _State(NamedTuple):
    place: str
    negative: bool = False
    digits: int = 0  # read in the whole part, or in the fraction; counted only as far as it matters
    orders: tuple[int, ...] = ()  # how those digits compare with each bound's
    remainder: int = 0


def _sign(difference: Any) -> int:
    return int(difference > 0) - int(difference < 0)


def _bound(number: Decimal, allowed: tuple[int, ...]) -> _Bound:
    whole, _, fraction = format(number.copy_abs(), "f").partition(".")
    return _Bound(number, whole.lstrip("0"), fraction.rstrip("0"), allowed)


class Numerals:
    """With `commas`, the whole part may hold them, or end in one: small models copy `1,250` as printed."""

    def __init__(self, rules: Mapping[str, Any], *, whole: bool = False, commas: bool = False) -> None:
        self._bounds = [_bound(exact(rules[key]), fine) for key, fine in _ALLOWED.items() if key in rules]
        self._commas = commas
        # A multiple, moved `_places` to the left, is a whole multiple of `_modulus`.
        self._places: int | None = None
        self._modulus = 1
        if whole:
            self._places, self._modulus = 0, exact(rules.get("multipleOf", 1)).as_integer_ratio()[0]
        elif "multipleOf" in rules:
            step = _bound(exact(rules["multipleOf"]), ())
            self._places, self._modulus = len(step.fraction), int(step.whole + step.fraction)
        self._most_whole = max((len(bound.whole) + 1 for bound in self._bounds), default=0)
        self._most_places = max([self._places or 0, *(len(bound.fraction) for bound in self._bounds)])
        self.start: Any = _State("start", orders=(0,) * len(self._bounds))
        self.charsets = singly(DIGITS + "-+.,eE")

    def step(self, state: _State, char: str) -> Any:
        place = state.place
        if char in DIGITS:
            return self._digit(state, char)
        if char == "-" and place == "start":
            return state._replace(place="sign", negative=True)
        if char == "." and place in ("zero", "whole"):
            return state._replace(place="point", digits=0, orders=self._whole_orders(state))
        if char == "," and place == "whole" and self._commas:
            return state._replace(place="comma")
        if char in "eE" and place in ("whole", "fraction") and not self._bounds and self._places is None:
            return _State("e")
        return _State("e+") if char in "+-" and place == "e" else None

    def _digit(self, state: _State, char: str) -> _State | None:
        place, count = state.place, state.digits
        if place in ("zero", "e3"):
            return None
        if place in _EXPONENT:
            return _State(_EXPONENT[place])
        if char == "0" and place in ("start", "sign"):
            return state._replace(place="zero")
        remainder = (state.remainder * 10 + int(char)) % self._modulus
        if place in ("point", "fraction"):
            if self._places is not None and count >= self._places:
                if char != "0":
                    return None
                remainder = state.remainder
            place, most, theirs = "fraction", self._most_places, [bound.fraction for bound in self._bounds]
        else:
            place, most, theirs = "whole", self._most_whole, [bound.whole for bound in self._bounds]
        orders = tuple(
            order or _sign(int(char) - int(digits[count : count + 1] or 0))
            for order, digits in zip(state.orders, theirs, strict=True)
        )
        return _State(place, state.negative, min(count + 1, most), orders, remainder)

    def _whole_orders(self, state: _State) -> tuple[int, ...]:
        return tuple(
            _sign(state.digits - len(bound.whole)) or order
            for order, bound in zip(state.orders, self._bounds, strict=True)
        )

    def accepts(self, state: _State) -> bool:
        if state.place not in _COMPLETE:
            return False
        places, orders = (
            (state.digits, state.orders) if state.place == "fraction" else (0, self._whole_orders(state))
        )
        if state.remainder * 10 ** max((self._places or 0) - places, 0) % self._modulus:
            return False
        sign = -1 if state.negative else 1
        for order, bound in zip(orders, self._bounds, strict=True):
            sizes = order or -(places < len(bound.fraction))
            if (sign if _sign(bound.number) == -sign else sign * sizes) not in bound.allowed:
                return False
        return True
