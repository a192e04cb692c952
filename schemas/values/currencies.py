"""Reads a span as an ISO 4217 code, from a sign, a code or a name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from unmask.schemas.values.document import Document, agreed
from unmask.schemas.values.folding import any_of, fold, words_of
from unmask.schemas.values.locales import conventions_of, currency_codes, load_locale
from unmask.schemas.values.reading import Index, Reading

_PESOS = "MXN ARS CLP COP UYU DOP CUP"
_DOLLARS = "USD CAD AUD NZD SGD HKD TWD JMD TTD BBD BSD BMD BZD FJD XCD NAD KYD GYD BND"
# Signs and names, and the codes that each can mean. `_` stands for a space.
_MEANINGS = {
    "€ teur keur meur euro euros евро ευρώ 欧元 ユーロ": "EUR",
    "$": f"{_DOLLARS} {_PESOS} BRL",
    "dollar dollars dólar dólares dollaro dollari ¢": _DOLLARS,
    "£ pound pounds pfund": "GBP EGP GIP FKP LBP",
    "sterling pound_sterling pounds_sterling livres_sterling sterline quid pence 英镑": "GBP",
    "¥": "JPY CNY",
    "kr krone kroner krona kronor kronur kronen": "SEK NOK DKK ISK",
    "rs ₨ rupee rupees": "INR PKR LKR NPR MUR",
    "fr franc francs franken franchi": "CHF XOF XAF XPF",
    "peso pesos": f"{_PESOS} PHP",
    "dirham dirhams dhs": "AED MAD",
    "riyal riyals rial rials": "SAR QAR OMR IRR YER",
    "dinar dinars": "KWD BHD JOD IQD TND DZD RSD LYD",
    "shilling shillings": "KES TZS UGX",
    "us$ u$s $us us_$ u.s._dollar u.s._dollars us-dollar 美元": "USD",
    "c$ ca$ can$ cdn$ $ca": "CAD", "a$ au$ $au": "AUD", "nz$ $nz": "NZD", "hk$ 港元 港币": "HKD",
    "s$ sg$": "SGD", "nt$": "TWD", "mx$ mex$ m.n.": "MXN", "r$ reais": "BRL", "rd$": "DOP", "e£": "EGP",
    "yen 円 日元 jp¥": "JPY", "yuan renminbi rmb 元 人民币 cn¥": "CNY", "₩ 원 won": "KRW", "₹": "INR",
    "sfr": "CHF", "skr": "SEK", "nkr": "NOK", "dkr": "DKK", "zł zl złoty zloty zlotys złotych": "PLN",
    "kč koruna korun": "CZK", "ft forint": "HUF", "lei": "RON", "лв leva": "BGN", "₺ tl lira": "TRY",
    "₽ руб рублей рубля ruble rubles rouble roubles": "RUB", "₴ грн hryvnia": "UAH",
    "₪ shekel shekels nis": "ILS", "₫ dong": "VND", "฿ baht": "THB", "₱": "PHP", "₦ naira": "NGN",
    "rp rupiah": "IDR", "rm ringgit": "MYR", "r rand": "ZAR", "ksh": "KES", "s/": "PEN", "₵": "GHS",
    "৳ taka": "BDT", "₸ tenge": "KZT", "₾": "GEL", "₡": "CRC", "₲": "PYG", "p": "GBP",
}  # fmt: skip
_DEFAULTS = frozenset(("USD", "GBP", "JPY", "INR", "CHF"))
# Also words, units or initials: money only beside an amount, or when the span holds nothing else.
_EVERYDAY = frozenset(words_of("fr ft tl lei won dong rand rm rs rp nis pound pounds sterling kr 元 원"))
_EVERYDAY_CODES = frozenset(words_of("all top try cup pen mad gel bob sos mop cad php ron rub cop bam amd"))
_LOWER_CASE_CODES = frozenset(words_of("usd eur gbp chf jpy cny inr aud nzd sek nok dkk pln czk huf brl mxn"))
_NAMED_IN = ("en", "de", "fr", "es", "it", "pt", "nl")
_AMOUNT_BEFORE = re.compile(r"\d(?:[.,]-)? ?\Z")
_AMOUNT_AFTER = re.compile(r"\.? ?[-($]?\d")
_STATED = re.compile(r"\b(?:in|en|currency|wahrung|devise|moneda|valuta)\W{1,3}\Z|\(\Z")
_BETWEEN_SIGN_AND_CODE = re.compile(r" ?(?:-?\d[\d., ']{0,20}(?:[a-z]{1,8} )?\(?)?")


class PrintedCurrency(NamedTuple):
    start: int
    end: int
    codes: tuple[str, ...]
    faint: bool


@lru_cache(maxsize=1)
def _names() -> tuple[dict[str, tuple[str, ...]], re.Pattern[str]]:
    from babel.numbers import get_currency_name

    codes = currency_codes()
    names: dict[str, tuple[str, ...]] = {}
    for locale in map(load_locale, _NAMED_IN):
        for code in (code for code, in_use in codes.items() if in_use):
            for name in (get_currency_name(code, count, locale) for count in (None, 1, 2)):
                if " " in name or "-" in name:
                    names.setdefault(fold(name), (code,))
    for listing, meanings in _MEANINGS.items():
        names.update({name.replace("_", " "): tuple(meanings.split()) for name in words_of(listing)})
    # Only the first word or sign is searched for; the names that begin with it are then tried in turn.
    signs = any_of(" ".join(name for name in names if not name[0].isalpha() or name[0] > "\u0530"))
    return names, re.compile(rf"{signs}|[a-zß-ӿ]+")


@lru_cache(maxsize=1)
def _by_opening() -> dict[str, list[str]]:
    names, opening = _names()
    table: dict[str, list[str]] = {}
    for name in sorted(names, key=len, reverse=True):
        if first := opening.match(name):
            table.setdefault(first[0], []).append(name)
    return table


class Currencies:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._printed = Index(self._find())

    def read(self, start: int, end: int) -> Reading | None:
        found = self._printed.touching(start, end)
        whole_span = self._document.folded[start:end].strip(" .")
        found = [one for one in found if not one.faint or one.end - one.start >= len(whole_span)]
        if not found or not self._document.has_few_other_words(start, end, found[0].start, found[-1].end):
            return None
        shared = set.intersection(*(set(one.codes) for one in found))
        if not shared:
            return None
        best = min(found, key=lambda one: len(one.codes))
        if code := agreed(shared) or self._meaning(best):
            return Reading(code, best.start, best.end)
        printed, some = self._document.text[best.start : best.end], ", ".join(best.codes[:4])
        problem = f'"{printed}" could be any of {some}; set --locale with a region, such as sv_SE or es_MX'
        return Reading(None, best.start, best.end, problem, "ambiguous_currency")

    def _meaning(self, found: PrintedCurrency) -> str | None:
        document, codes = self._document, found.codes
        for other in self._printed.touching(found.start - 2, found.end + 32):  # "$5 CAD"
            gap = min(found.end, other.end), max(found.start, other.start)
            is_exact = len(other.codes) == 1 and other.codes[0] in codes
            if is_exact and _BETWEEN_SIGN_AND_CODE.fullmatch(document.folded, *gap):
                return other.codes[0]
        named = self._named.intersection(codes)
        from_locale = document.locale.currency if document.locale else None
        if len(named) > 1:
            return from_locale if from_locale in codes else codes[0] if codes[0] in _DEFAULTS else None
        from_places = agreed(code for code in self._local if code in codes)
        # Spanish and English are spoken in too many countries to name a currency.
        language = document.language if document.language not in ("en", "es", "pt") else None
        from_language = conventions_of(language).currency if language else None
        default = codes[0] if codes[0] in _DEFAULTS else None
        guesses = (agreed(named), from_places, from_language, from_locale, default)
        return next((code for code in guesses if code in codes), None)

    @cached_property
    def _named(self) -> set[str]:
        return {one.codes[0] for one in self._printed.items if len(one.codes) == 1 and not one.faint}

    @cached_property
    def _local(self) -> set[str | None]:
        return {conventions_of(place).currency for place in self._document.places}

    def _find(self) -> Iterator[PrintedCurrency]:
        document, text = self._document, self._document.folded
        (names, opening), by_opening, codes = _names(), _by_opening(), currency_codes()
        for word in opening.finditer(text):
            start = word.start()
            name = next((name for name in by_opening.get(word[0], ()) if self._is_at(name, start)), None)
            if name in ("r", "p", "s/"):
                if self._is_lone_letter(name, start):
                    yield PrintedCurrency(start, start + len(name), names[name], faint=False)
            elif name:
                end = start + len(name)
                faint = name in _EVERYDAY and not self._is_by_amount(start, end)
                faint = faint or document.text[start:end] == "ft"  # forints are "Ft"
                yield PrintedCurrency(start, end, names[name], faint)
            elif len(word[0]) == 3 and (code := word[0].upper()) in codes:
                if not document.text[start : word.end()].isupper() and word[0] not in _LOWER_CASE_CODES:
                    continue
                is_word = word[0] in _EVERYDAY_CODES or not codes[code]
                is_stated = self._is_by_amount(*word.span()) or document.before(_STATED, start)
                yield PrintedCurrency(*word.span(), (code,), faint=is_word and not is_stated)

    def _is_at(self, name: str, start: int) -> bool:
        text, end = self._document.folded, start + len(name)
        return text.startswith(name, start) and not (
            name[-1] <= "ӿ" and re.match("[a-zß-ӿ]{2}", text[end - 1 : end + 1])
        )

    def _is_by_amount(self, start: int, end: int) -> bool:
        return bool(
            self._document.before(_AMOUNT_BEFORE, start) or _AMOUNT_AFTER.match(self._document.folded, end)
        )

    def _is_lone_letter(self, name: str, start: int) -> bool:
        """Rand in "R 120.00", pence in "80p", soles in "S/ 45"."""
        text = self._document.text
        if name == "p":
            return text[start] == "p" and bool(
                re.search(r"(?<![\d:])\d\d?\Z", text[max(0, start - 3) : start])
            )
        return bool(re.match(r"R ?\d[\d ,]*[.,]\d\d|S/\.? ?\d", text[start : start + 20]))
