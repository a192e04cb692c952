"""Digits with group and decimal marks, and which mark a document uses for what."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property

from unmask.schemas.values.document import Document, agreed
from unmask.schemas.values.folding import any_of
from unmask.schemas.values.locales import conventions_of

CURRENCY_SIGN = "[$€£¥₹₩₽₺₪₫₴₦₱฿¢]"
_CODES = any_of(
    "usd eur gbp chf jpy cny rmb inr cad aud nzd sek nok dkk pln czk huf ron brl mxn zar sgd hkd aed sar rub "
    "idr myr thb krw ils rs rp rm kr zł kč"
)
# What marks digits as money, before or after them.
MONEY = rf"(?:(?:(?<![a-z])[a-z]{{1,3}})?{CURRENCY_SIGN}|(?<![a-z]){_CODES}(?![a-z])\.?)"
MONEY_BEFORE = re.compile(rf"{MONEY} ?[-+(]?\Z")
MONEY_AFTER = re.compile(rf" ?(?:{MONEY}|(?:euros?|dollars?|pounds)\b)")


def _layout(group: str, point: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    indian = rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}" if group == "," else western
    spaced = r"[1-9]\d{0,2}(?:[ ']\d{3})+"
    return re.compile(rf"({western}|{indian}|{spaced}|\d*)(?:[{point}٫](\d+))?")


_LAYOUTS = {".": _layout(",", "."), ",": _layout(r"\.", ",")}
_NO_MARKS = str.maketrans("", "", "., '")
_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-4]\d|25[0-5])\.){3}(?:1\d\d|2[0-4]\d|25[0-5])")
_LABEL_BEFORE = re.compile(
    r"(?:\b(?:v|ver|version|section|clause|art|article|no|nr|kl|klo|um|at|rev|ziffer|punkt|pos)\.? ?|§ ?"
    r"|\d[:/]|[a-z]{3}-)\Z"
)
_LABEL_AFTER = re.compile(r" ?(?:uhr|uur|h|[ap]\.?m)\b|-\d\d?\.\d\d ?(?:uhr|uur)")
_DAY_AND_MONTH = re.compile(r"(?:[0-2]?\d|3[01])\.(?:0?\d|1[0-2])\.")
_HEADING = re.compile(r"\d\d?\.\d\d?\.?[ \t]+[^\W\d]{4}")
_WHOLE_MONEY = re.compile(r"(?:\b(?:rp|idr|jpy|krw|clp|cop|vnd|huf)\.?|[¥₩₫]) ?\Z")
_WHOLE_MONEY_AFTER = re.compile(r"[.,]-| ?(?:[₫円원]|(?:idr|jpy|krw|clp|cop|vnd|huf)\b)")
_DOT_MONEY = re.compile(r"(?:(?<!r)\$|[£₹]|\b(?:usd|gbp|inr|rs)\.?) ?\Z")
_ONE_DECIMAL = re.compile(r"\d*[.,]\d")
_MEASURE = re.compile(r" ?(?:%|(?:[km]?g|[kcm]?m|m?l|t|s|lbs?|oz|in|gal|tonnes?|kwh)\b)")
_BILL_WORDS = frozenset(("total", "subtotal", "cash", "tunai", "jumlah"))
_PER_UNIT = re.compile(r" ?\S{0,4} ?(?:/|per |pro |par )")
_SPACED = re.compile(r"(?<![\d.,+])(?<!\d )[1-9]\d{0,2}(?: \d{3})+(?!\d)(?P<cents>[.,]\d\d(?!\d))?")
_COLON = re.compile(r": *\Z")
_MORE_DIGITS = re.compile(r" +\d")
_MARK_GROUPED = re.compile(r"\d(?:,\d{3}[.,]|\.\d{3}[.,]|'\d{2})\d")


def interpretations(numeral: str) -> dict[str, Decimal]:
    """A numeral's value under each decimal mark that fits it. Empty if it is no number, like 1.2.3."""
    values = {}
    for mark, layout in _LAYOUTS.items():
        if parts := layout.fullmatch(numeral):
            whole = parts[1].translate(_NO_MARKS) or "0"
            values[mark] = Decimal(f"{whole}.{parts[2]}" if parts[2] else whole)
    return values


class NumberStyle:
    """Decides whether the mark in a numeral such as 1.234 parts thousands or decimals."""

    def __init__(self, document: Document, numerals: Iterable[tuple[int, int]]) -> None:
        self._document = document
        self._numerals = numerals

    def decimal_mark(self, start: int, end: int, *, whole: bool) -> str | None:
        document, numeral = self._document, self._document.folded[start:end]
        as_group = "," if "." in numeral else "."
        if document.before(_WHOLE_MONEY, start) or _WHOLE_MONEY_AFTER.match(document.folded, end):
            return as_group
        if mark := self._shown or self._implied or (document.locale and document.locale.decimal_mark):
            return mark if mark in _LAYOUTS else "."
        if document.language == "id" and not _MEASURE.match(document.folded, end):
            return as_group
        if document.before(_DOT_MONEY, start) and "," in numeral:
            return "."
        # Sums of money have two decimals; only prices per unit have three.
        money_after = MONEY_AFTER.match(document.folded, end)
        is_money = money_after or document.before(MONEY_BEFORE, start)
        if is_money and not _PER_UNIT.match(document.folded, end) and not document.before(_DOT_MONEY, start):
            return as_group
        if "," in numeral and (whole or numeral.endswith("000") or set(document.language_scores) == {"en"}):
            return "."
        return None

    @cached_property
    def _shown(self) -> str | None:
        """The mark that the document's other numbers show."""
        text = self._document.folded
        votes: Counter[str] = Counter()
        undecided = set()
        for start, end in self._numerals:
            numeral = text[start:end]
            values = {} if numeral.isdigit() else interpretations(numeral)
            if len(set(values.values())) == 2:
                if not _MEASURE.match(text, end):
                    undecided.add(numeral)
            elif len(values) == 1 and not self._is_label(start, end):
                # "2.5" turns up as a size or a version in any language.
                votes[next(iter(values))] += 1 if _ONE_DECIMAL.fullmatch(numeral) else 4
        (mark, most), (_, fewer) = [*votes.most_common(2), ("", 0), ("", 0)][:2]
        if most >= 4 and most > 2 * fewer:
            return mark
        # Sums that keep ending in round hundreds are thousands, in any language: 39.000, 12.500, 51.500.
        rounded = [numeral for numeral in undecided if numeral.endswith("00")]
        is_bill = len(rounded) >= 3 and not _BILL_WORDS.isdisjoint(self._document.words)
        if len(rounded) >= max(2, len(undecided) / 2) and (is_bill or self._implied is None):
            return agreed("," if "." in numeral else "." for numeral in rounded)
        return mark if most > 2 * fewer and self._implied is None else None

    def _is_label(self, start: int, end: int) -> bool:
        """Versions, clause numbers, times and addresses say nothing about decimals."""
        document, text = self._document, self._document.folded
        if "," in text[start:end]:
            return text[start - 1 : start] == "," or bool(re.match(r",\S", text[end : end + 2]))
        return bool(
            _ADDRESS.fullmatch(text, start, end)
            or document.before(_LABEL_BEFORE, start)
            or _LABEL_AFTER.match(text, end)
            or (document.language != "en" and _DAY_AND_MONTH.match(text, start))
            or (text[start - 1 : start] in ("", "\n") and _HEADING.match(text, start))
        )

    @cached_property
    def _implied(self) -> str | None:
        """The mark that goes with the document's language and country."""
        language, places = self._document.language, self._document.places
        if language and (own := [place for place in places if place.startswith(language)]):
            return agreed(conventions_of(place).decimal_mark for place in own)
        if language == "es":  # half of the Spanish-speaking world writes a decimal point
            return "," if "€" in self._document.text or {"eur", "euros"} & self._document.words else None
        if language == "id" or "id_ID" in places:  # tills there print thousands with either mark
            return None
        if language:
            return conventions_of(language).decimal_mark
        return agreed(conventions_of(place).decimal_mark for place in places)

    @cached_property
    def groups_with_spaces(self) -> bool:
        document, text = self._document, self._document.folded
        if _MARK_GROUPED.search(text):
            return False
        for number in _SPACED.finditer(text):
            start, end = number.span()
            is_money = number["cents"] or MONEY_AFTER.match(text, end)
            stands_alone = document.before(_COLON, start) and not _MORE_DIGITS.match(text, end)
            if (
                " " not in document.text[start:end]
                or " 000" in number[0]
                or document.before(MONEY_BEFORE, start)
                or (is_money and (stands_alone or " 0" in number[0]))
            ):
                return True
        return False
