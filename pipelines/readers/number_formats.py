"""A spreadsheet's number as its format code displays it."""

import math
import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

# The formats that files name by number only. The short date depends on the computer that opens the
# file, so it is written in the one order that cannot be misread.
BUILT_IN_FORMATS = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)"),
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    **dict.fromkeys((20, 32, 34), "h:mm"),
    **dict.fromkeys((21, 33, 35), "h:mm:ss"),
    22: "yyyy-mm-dd h:mm",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
}
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.I | re.S)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_TIME_TOKEN = re.compile(r"[ymdhs]+|\[(?:h+|m+|s+)\]", re.I)
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Tokens = tuple[str, ...]


def display_number(value: float, code: str, from_1904: bool = False) -> str:
    if not math.isfinite(value) or len(code) > 255:
        return str(value)
    tokens, signed = _choose_section(value, _sections(code))
    if any(map(_TIME_TOKEN.fullmatch, tokens)):
        try:
            return _display_moment(value, tokens, from_1904).strip()
        except OverflowError:
            return _general(value)
    text = _display_amount(abs(value), tokens).strip()
    return f"-{text}" if signed and value < 0 and re.search("[1-9]", text) else text


@lru_cache(maxsize=1024)
def _sections(code: str) -> tuple[Tokens, ...]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return tuple(tuple(section) for section in sections[:3] if "@" not in section) or (("General",),)


def _choose_section(value: float, sections: tuple[Tokens, ...]) -> tuple[Tokens, bool]:
    """The section that applies, and whether a minus sign must be added to it."""
    conditions = [next(filter(None, map(_CONDITION.match, section)), None) for section in sections]
    if any(conditions):
        for section, condition in zip(sections, conditions, strict=True):
            if not condition or _COMPARE[condition[1]](value, float(condition[2])):
                return section, not {"-", "\\-", "(", "\\("} & set(section[:3])
        return ("General",), True
    if value < 0 and len(sections) > 1:
        # Where only the colour says "negative", the text needs a sign.
        return sections[1], not re.search(r"[-−(▲△]|CR|DR", "".join(map(_literal, sections[1])), re.I)
    return sections[2] if value == 0 and len(sections) > 2 else sections[0], True


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].split("-")[0]
    if token[0] == '"':
        return token[1:-1]
    return {"[": "", "*": " ", "_": "", "\\": token[1:]}.get(token[0], token)


def _decimal(value: float) -> Decimal:
    return Decimal(int(value)) if abs(value) < 2**53 and value == int(value) else Decimal(f"{value:.15g}")


def _general(value: float) -> str:
    return f"{_decimal(value):f}" if value == 0 or 1e-10 < abs(value) < 1e21 else f"{value:.15G}"


def _display_amount(value: float, tokens: Tokens) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(_general(value) if token.lower() == "general" else _literal(token) for token in tokens)
    number = _decimal(value).scaleb(2 * tokens.count("%"))
    if fraction := re.search(r"([#0?] +)?[#0?]+/([1-9]\d*|[#0?]+)", "".join(tokens).replace("\\", "")):
        return _display_fraction(Fraction(number), bool(fraction[1]), fraction[2])
    for index, token in enumerate(tokens):
        if token.lower() in ("e+", "e-"):
            decimals = sum(place < index for place in places if "." in tokens[:place])
            mantissa, exponent = f"{float(number):.{decimals}E}".split("E")
            return f"{mantissa}E{int(exponent):+03}"

    point = tokens.index(".") if "." in tokens else len(tokens)
    whole_places = [place for place in places if place < point]
    decimal_places = [place for place in places if place > point]
    output = ["" if token in (",", *_DIGITS) else _literal(token) for token in tokens]
    for last in whole_places[-1:] + decimal_places[-1:]:  # each comma after the digits means thousands
        while tokens[last + 1 : last + 2] == (",",):
            number, last = number.scaleb(-3), last + 1
    rounded = number.quantize(Decimal(1).scaleb(-len(decimal_places)), context=_EXACT)
    whole, _, decimals_text = f"{rounded:f}".partition(".")

    whole = whole.lstrip("0").zfill(sum(tokens[place] == "0" for place in whole_places))
    if whole_places and "," in tokens[whole_places[0] : whole_places[-1]]:
        whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)
    for place in reversed(whole_places[1:]):
        whole, output[place] = whole[:-1], whole[-1:]
    first = whole_places[0] if whole_places else point
    output[first] = whole + output[first]
    for position, (place, digit) in enumerate(zip(decimal_places, decimals_text, strict=True)):
        if tokens[place] == "0" or decimals_text[position:].strip("0"):
            output[place] = digit
    return "".join(output)


def _display_fraction(number: Fraction, mixed: bool, denominator_code: str) -> str:
    whole = int(number) if mixed else 0
    if denominator_code[0] in _DIGITS:
        denominator = (number - whole).limit_denominator(10 ** len(denominator_code) - 1).denominator
    else:
        denominator = int(denominator_code)
    numerator = round((number - whole) * denominator)
    if mixed and numerator in (0, denominator):
        return str(whole + numerator // denominator)
    return f"{whole or ''} {numerator}/{denominator}"


def _display_moment(days: float, tokens: Tokens, from_1904: bool) -> str:
    lowered = [token.lower() for token in tokens]
    decimals = min(lowered.count("0"), 3)
    elapsed = timedelta(seconds=round(abs(days) * 86_400, decimals))
    # Excel counts a 29 February 1900 that never was.
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    moment = epoch + elapsed
    hour = (moment.hour % 12 or 12) if {"am/pm", "a/p"} & set(lowered) else moment.hour
    units = {
        index: token.strip("[]")[0] for index, token in enumerate(lowered) if _TIME_TOKEN.fullmatch(token)
    }
    sequence = ["", *units.values(), ""]
    minutes = {index for at, index in enumerate(units) if sequence[at] == "h" or sequence[at + 2] == "s"}
    fraction = iter(f"{moment.microsecond:06}")

    output = ["-"] if days < 0 else []
    for index, token in enumerate(lowered):
        unit, width = units.get(index), len(token.strip("[]"))
        if unit and token[0] == "[":
            output.append(f"{int(elapsed.total_seconds()) // {'h': 3600, 'm': 60, 's': 1}[unit]:0{width}}")
        elif unit == "y":
            output.append(str(moment.year)[-2 if width <= 2 else 0 :])
        elif unit in ("m", "d") and width > 2:
            name = _MONTHS[moment.month - 1] if unit == "m" else _DAYS[moment.weekday()]
            output.append(name if width == 4 else name[:3])
        elif unit:
            month_or_minute = moment.minute if index in minutes else moment.month
            number = {"m": month_or_minute, "d": moment.day, "h": hour, "s": moment.second}[unit]
            output.append(f"{number:0{min(width, 2)}}")
        elif token in ("am/pm", "a/p"):
            output.append("AM" if moment.hour < 12 else "PM")
        else:
            output.append(next(fraction, "0") if token == "0" else _literal(tokens[index]))
    return "".join(output)
