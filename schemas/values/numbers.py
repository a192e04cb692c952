"""Reads a span as a number."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import gcd
from typing import NamedTuple
from unicodedata import numeric

from unmask.schemas.values.dates import Dates
from unmask.schemas.values.document import Document, agreed
from unmask.schemas.values.folding import WORD, any_of
from unmask.schemas.values.number_lexicon import CARDINALS, CJK_SCALES
from unmask.schemas.values.number_words import Spelled, find_spelled, foreign
from unmask.schemas.values.numerals import MONEY, MONEY_BEFORE, NumberStyle, interpretations
from unmask.schemas.values.reading import Index, Reading
from unmask.schemas.values.scales import scale_after
from unmask.schemas.values.signs import negative_form

MAX_DIGITS = 120
_EXACT = Context(prec=3 * MAX_DIGITS)
_ROUNDED = Context(prec=28)

_CJK_SCALE = any_of(" ".join(CJK_SCALES))
_NUMERAL = re.compile(
    r"(?=[\d.¼-¾⅐-⅞])(?:"
    r"(?P<vulgar>(?:\d{1,6} ?)?[¼-¾⅐-⅞])"
    r"|(?P<fraction>(?<![/\d])(?:(?P<units>\d{1,3})[ -])?(?P<above>[1-9]\d?)[/⁄](?P<below>[1-9]\d{0,2})"
    r"(?![\d/]|[.,]\d))"
    rf"|(?P<myriads>(?:\d{{1,4}}{_CJK_SCALE}){{1,4}}\d{{1,4}}{_CJK_SCALE}?(?![\d.,]))"
    r"|(?P<digits>(?:\d+|(?<![\w.,)%])\.\d+)(?:[.,٫]\d+|'\d{3}(?!\d))*)"
    r"(?P<power>e[-+]?\d{1,2}(?![\w-])| ?[x×] ?10(?:\^-?\d{1,2}(?!\d)|⁻?[⁰¹²³⁴-⁹]{1,2}))?)"
)
_POWER = re.compile(r"(?:e|10\^?)([-+]?\d+)\Z")
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_MYRIAD = re.compile(rf"(\d+)({_CJK_SCALE})?")
_MEASURING_PARTS = (2, 3, 4, 8, 16, 32, 64)
_COUNTER = re.compile(r"\b(?:pages?|p|pg|seite|pagina|blatt|sheet|part|step|box|rated|rating|score)\W{1,3}\Z")
_AREA_UNIT = re.compile(r"[\d/] ?(?:[ckm]?m|ft)\Z")
_CLOCK_BEFORE = re.compile(r"(?<![\d.,])\d\d?:\Z")
_CLOCK_AFTER = re.compile(r":[0-5]\d(?!\d)")
_LIST_ITEM = re.compile(r"[^,]+")
_HEAD = re.compile(r"\d{3}|[1-9]\d?")
_GROUP = re.compile(r"\d{3}(?:[.,]\d+)?")
_NEXT_CELL = re.compile(rf"(?: ?{MONEY})? (?:{MONEY} ?)?\d")
_CELL_BEFORE = re.compile(rf"(?:[\d:| ] |\t|{MONEY} ?)\Z")
_TIGHT_COMMA = re.compile(r"[a-z],[a-z\d]|\d,[a-z]")
_RANGE = re.compile(
    rf"(?: ?[-~] ?| (?P<word>{any_of('to bis à a tot till al or and und et y e')}) )(?:{MONEY} ?)?"
    r"(?P<high>\d{1,4}(?:[.,]\d{1,3})?)"
)
_BETWEEN = re.compile(rf"\b(?:between|zwischen|entre|tra) (?:{MONEY} ?)?\Z")


class Numeral(NamedTuple):
    start: int
    end: int
    value: Decimal | None = None  # set if it does not depend on the decimal mark


def _decimal(value: Fraction) -> Decimal:
    context = _EXACT if 10**30 % value.denominator == 0 else _ROUNDED
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


def _scaled(value: Decimal, factor: Decimal | int) -> Decimal:
    product = _EXACT.multiply(value, factor)
    return Decimal(int(product)) if product == int(product) else product.normalize(_EXACT)


class Numbers:
    def __init__(self, document: Document, dates: Dates) -> None:
        self._document = document
        self._dates = dates
        self._numerals = Index(self._find_numerals())
        self._style = NumberStyle(document, ((start, end) for start, end, _ in self._numerals.items))

    def read(self, start: int, end: int, *, whole: bool) -> Reading | None:
        numerals = self._numerals.touching(start, end)
        spelled = self._spelled.touching(start, end) if WORD.search(self._document.folded, start, end) else []
        reading = self._in_digits(numerals, (start, end), whole) if numerals else None
        if reading:
            others = [w for w in spelled if not w.faint and (w.start < reading.start or w.end > reading.end)]
            # "thirty (30) days" prints one number twice.
            if any(_decimal(other.value) != reading.value for other in others):
                return None
            if others and len(others) == 1:
                start, end = (others[0].end, end) if others[0].start < reading.start else (start, reading.end)
        elif len(spelled) == 1 and all(spelled[0].start <= n.start < spelled[0].end for n in numerals):
            reading = self._in_words(spelled[0], (start, end), whole)
        elif not numerals:
            firm = [word for word in spelled if not word.faint] or self._in_any_language(start, end)
            reading = self._in_words(firm[0], (start, end), whole) if len(firm) == 1 else None
        if not reading or not self._document.has_few_other_words(start, end, reading.start, reading.end):
            return None
        if not whole or reading.problem:
            return reading
        if reading.value == int(reading.value):
            return Reading(int(reading.value), reading.start, reading.end)
        return self._problem(reading.start, reading.end, "is not a whole number", "not_integer")

    @cached_property
    def _spelled(self) -> Index[Spelled]:
        return Index(find_spelled(self._document))

    def _problem(self, start: int, end: int, problem: str, code: str) -> Reading:
        return Reading(None, start, end, f'"{self._document.text[start:end]}" {problem}', code)

    def _in_words(self, word: Spelled, span: tuple[int, int], whole: bool) -> Reading | None:
        # The "million" of "1.2 million" is part of that number.
        for numeral in self._numerals.touching(word.start - 2, word.start):
            scale = scale_after(self._document, numeral.start, numeral.end)
            if scale and scale.end > word.start:
                return self._in_digits([numeral], span, whole)
        return Reading(_decimal(word.value), word.start, word.end)

    def _in_any_language(self, start: int, end: int) -> list[Spelled]:
        """A text too short to show its language may still be just "zwölf"."""
        text = self._document.folded
        if self._document.language or self._document.language_scores["en"]:
            return []
        found = (foreign(text, start, language) for language in CARDINALS)
        word = agreed(word for word in found if word and word.end == end)
        earlier = WORD.findall(text, max(0, start - 20), start)[-1:]
        is_tail = any(previous in cardinals for previous in earlier for cardinals in CARDINALS.values())
        return [word] if word and not is_tail else []

    def _in_digits(self, numerals: list[Numeral], span: tuple[int, int], whole: bool) -> Reading | None:
        document = self._document
        numeral = self._with_groups(numerals)
        if not numeral or numeral.end - numeral.start > MAX_DIGITS or self._is_fragment(numeral):
            return None
        start, end, value = numeral
        values = interpretations(document.folded[start:end]) if value is None else {".": value}
        if not values:
            return None
        value = agreed(values.values())
        scale = scale_after(document, start, end)
        if value is None:
            mark = self._style.decimal_mark(start, end, whole=whole and not scale)
            if mark is None:
                low, high = sorted(values.values())
                advice = f"could be {low} or {high}; set --locale, such as en_US or de_DE"
                return self._problem(start, scale.end if scale else end, advice, "ambiguous_number")
            value = values[mark]
        if scale:
            value, end = _scaled(value, scale.factor), scale.end
        elif factor := self._scale_of_range(start, end, value):
            value = _scaled(value, factor)
        if negative := negative_form(document, start, end, span):
            return Reading(value.copy_negate() if value else value, *negative)
        return Reading(value, start, end)

    def _is_fragment(self, numeral: Numeral) -> bool:
        """Whether the digits belong to a date, a time or a spelled sum. A year is a number of its own."""
        document, (start, end, _) = self._document, numeral
        text = document.folded
        if end - start <= 2 and _CLOCK_AFTER.match(text, end):
            return True
        is_pair = len(text[start:end].partition(".")[0]) == 2
        if is_pair and text[start - 1 : start] == ":" and document.before(_CLOCK_BEFORE, start):
            return True
        if "/100" in text[start - 1 : end + 4] and self._spelled.touching(start, end):
            return True
        return end - start <= 2 and self._dates.covers(start, end)

    def _scale_of_range(self, start: int, end: int, low: Decimal) -> int | None:
        """The 90 of "90-110k" shares the scale of the other end."""
        document = self._document
        other = _RANGE.match(document.folded, end)
        if not other or not any(low < high for high in interpretations(other["high"]).values()):
            return None
        if other["word"] in ("and", "und", "et", "y", "e") and not document.before(_BETWEEN, start):
            return None
        money = bool(document.before(MONEY_BEFORE, start))
        scale = scale_after(document, *other.span("high"), money=money)
        return scale.factor if scale else None

    def _with_groups(self, numerals: list[Numeral]) -> Numeral | None:
        """Joins the groups of "1 234 567" that the span covers or cuts; None for two separate numbers."""
        start, end, value = numerals[0]
        if value is not None:
            return numerals[0] if len(numerals) == 1 else None
        group = numerals[0]
        while end - start <= MAX_DIGITS and (left := self._numerals.touching(start - 2, start - 1)):
            if not self._is_group_after(left[0], group) or not self._must_join(left[0].start, start - 1, end):
                break
            group = left[0]
            start = group.start
        for earlier, later in pairwise(numerals):
            if not self._is_group_after(earlier, later):
                return None
        group = numerals[-1]
        while group.end - start <= MAX_DIGITS and (
            right := self._numerals.touching(group.end, group.end + 2)
        ):
            if not self._is_group_after(group, right[0]):
                break
            same_space = self._document.text[group.end] in self._document.text[start : group.end]
            if not same_space and not self._must_join(start, group.end, right[0].end):
                break
            group = right[0]
        return Numeral(start, group.end)

    def _is_group_after(self, earlier: Numeral, later: Numeral) -> bool:
        text = self._document.folded
        return bool(
            text[earlier.end : later.start] == " "
            and _HEAD.fullmatch(text, earlier.start, earlier.end)
            and _GROUP.fullmatch(text, later.start, later.end)
        )

    def _must_join(self, start: int, space: int, end: int) -> bool:
        """Whether a space that the span does not cover is a group mark all the same."""
        text = self._document.folded
        if self._is_fragment(Numeral(start, space)):
            return False
        if self._document.text[space] != " " or text[space + 1] == "0":
            return True
        if not self._style.groups_with_spaces or self._is_code(start):
            return False
        # In a row such as "4 210,00 840,00", a first number with more to follow is the quantity.
        is_row = not text[space + 1 : end].isdigit() and _NEXT_CELL.match(text, end)
        return not is_row or bool(self._document.before(_CELL_BEFORE, start))

    def _is_code(self, start: int) -> bool:
        return "a" <= self._document.folded[start - 1 : start] <= "z" and not self._document.before(
            MONEY_BEFORE, start
        )

    def _find_numerals(self) -> Iterator[Numeral]:
        document, text = self._document, self._document.folded
        at = 0
        while found := _NUMERAL.search(text, at):
            start, at = found.span()
            if found["vulgar"]:
                part = Fraction(numeric(found[0][-1])).limit_denominator(10)
                yield Numeral(start, at, _decimal(int(found[0][:-1] or 0) + part))
            elif found["fraction"]:
                if self._is_fraction(found):
                    part = Fraction(int(found["above"]), int(found["below"]))
                    yield Numeral(start, at, _decimal(int(found["units"] or 0) + part))
                else:
                    at = found.end("units" if found["units"] else "above")
                    yield Numeral(start, at)
            elif found["myriads"]:
                yield Numeral(start, at, _myriads(found[0]))
            elif found["power"] and (value := self._with_power(found)) is not None:
                yield Numeral(start, at, value)
            else:
                at = found.end("digits")
                if found["digits"] not in ("2", "3") or not document.before(_AREA_UNIT, start):
                    yield from self._list_items(start, at)

    def _is_fraction(self, found: re.Match[str]) -> bool:
        """Tells "3/4 cup" from the two numbers of "4/5 stars" or "page 1/2"."""
        above, below = int(found["above"]), int(found["below"])
        if "⁄" in found[0]:
            return True
        if above >= below or gcd(above, below) > 1 or self._document.before(_COUNTER, found.start()):
            return False
        return below in _MEASURING_PARTS or self._document.folded.startswith(" of ", found.end())

    def _with_power(self, found: re.Match[str]) -> Decimal | None:
        values = interpretations(found["digits"][:MAX_DIGITS])
        power = _POWER.search(found["power"].translate(_SUPERSCRIPTS))
        if not values or not power or self._is_code(found.start()):
            return None
        return _scaled(min(values.values()), Decimal(f"1e{power[1]}"))

    def _list_items(self, start: int, end: int) -> Iterator[Numeral]:
        """Splits the "3,4.50,13.50" of a comma-separated row."""
        if "," in self._document.folded[start:end] and self._is_list(start, end):
            items = _LIST_ITEM.finditer(self._document.folded, start, end)
            yield from (Numeral(*item.span()) for item in items)
        else:
            yield Numeral(start, end)

    def _is_list(self, start: int, end: int) -> bool:
        text = self._document.folded
        in_row = text[start - 1 : start] == "," or re.match(r",\S", text[end : end + 2])
        if not interpretations(text[start:end]):
            return bool(in_row) or not re.search(r"[.,]\d{3}", text[start:end])
        if in_row and self._has_comma_rows:
            return True
        return self._dates.covers(start, start + 1) or self._dates.covers(end - 1, end)

    @cached_property
    def _has_comma_rows(self) -> bool:
        return len(_TIGHT_COMMA.findall(self._document.folded)) >= 3


def _myriads(printed: str) -> Decimal:
    """Adds up "3億5000万" or "1万2千"."""
    parts: list[int] = []
    for digits, word in _MYRIAD.findall(printed):
        scale, count = CJK_SCALES.get(word, 1), int(digits)
        while parts and parts[-1] < scale:
            count += parts.pop()
        parts.append(count * scale)
    return Decimal(sum(parts))
