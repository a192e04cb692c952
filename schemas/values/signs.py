"""What makes a printed number negative: a minus before or after it, brackets, or CR."""

from __future__ import annotations

import re
from typing import NamedTuple

from unmask.schemas.values.document import Document
from unmask.schemas.values.folding import any_of
from unmask.schemas.values.number_lexicon import CARDINALS
from unmask.schemas.values.numerals import CURRENCY_SIGN, MONEY, MONEY_BEFORE

_MINUS = re.compile(rf"-(?P<gap> ?)(?:{MONEY} ?)?\Z")
# A hyphen after one of these joins a range or a code. Scripts without spaces are left out.
_JOINED = re.compile(rf"(?:[a-z\dß-ӿ%°'\")\]/_+-]|(?<!\.)\.|\d ?{CURRENCY_SIGN})\Z")
_MONEY_FIRST = re.compile(rf"(?<!\d)(?<!\d ){MONEY}\Z")
_MINUS_WORD = re.compile(rf"(?<!\d )\b(?:minus|negative|moins|menos|meno) (?:{MONEY} ?)?\Z")
_DEGREES = re.compile(r" ?(?:°|degrees?|grad|degres)")
_CENTS = re.compile(r"[.,]\d\d\Z")
_TRAILING_MINUS = re.compile(rf"(?: ?{CURRENCY_SIGN})?-(?![\w(-]|{CURRENCY_SIGN}|[.,]\d)")
_CELL_END = re.compile(r" *(?:\Z|[\t|]|\n(?![\da-z]))|  ")
_CREDIT = re.compile(r" ?cr\b")
_OPEN = re.compile(rf"(?P<outer>{MONEY} ?)?\( ?(?P<inner>{MONEY} ?)?\Z")
_CLOSE = re.compile(rf" ?(?P<unit>%|{MONEY})? ?\)")
_CELL_BEFORE = re.compile(r"(?:\A|[\t|:=]|  |\.\.|[\d)%] ) *\Z")
_CELL_AFTER = re.compile(rf"%? *(?:\Z|[\t\n|])|  | (?:{MONEY} ?)?\(?\d")
_NUMBER_BEFORE = re.compile(r"\d\)?[ \t|]+\Z")
_NOT_AN_AMOUNT = re.compile(r"(?:19|20)\d\d\)|0\d*\)|\d{3}\) ?\d{3}[ -]?\d{4}")
_SPELLED_BEFORE = re.compile(
    rf"(?:\b{any_of(' '.join(CARDINALS['en']) + ' dollars euros pounds cents percent only')}|/100) \Z"
)


class Negative(NamedTuple):
    """Where a negative number is printed, its sign included."""

    start: int
    end: int


def negative_form(document: Document, start: int, end: int, span: tuple[int, int]) -> Negative | None:
    text = document.folded
    lead = text[max(0, start - 12) : start]
    if "-" in lead and (minus := document.before(_MINUS, start)) and _is_minus(document, minus, end):
        return Negative(minus.start(), end)
    if "(" in lead and (brackets := _brackets(document, start, end, span)):
        return brackets
    has_cents = _CENTS.search(text, start, end)
    if minus := _TRAILING_MINUS.match(text, end):
        is_code = text[start - 1 : start] == "-"
        if not is_code and (has_cents or _CELL_END.match(document.text, minus.end())):
            return Negative(start, minus.end())
    elif (credit := _CREDIT.match(text, end)) and (has_cents or document.before(MONEY_BEFORE, start)):
        return Negative(start, credit.end())
    # "the total minus $50" is a subtraction, so the word only counts inside the span or before degrees.
    if ("nus " in lead or span[0] < start) and (word := document.before(_MINUS_WORD, start)):
        return Negative(word.start(), end) if span[0] <= word.start() or _DEGREES.match(text, end) else None
    return None


def _is_minus(document: Document, minus: re.Match[str], end: int) -> bool:
    at, printed = minus.start(), document.text[minus.start()]
    if printed in "—―":
        return False
    if document.before(_MONEY_FIRST, at):  # "€-5", "CHF-5.00", but not "RM-204"
        is_word = document.folded[at - 1].isalpha()
        return not minus["gap"] and (not is_word or not document.folded[minus.end() : end].isdigit())
    if minus["gap"] and (printed != "−" or document.folded[max(0, at - 2) : at].strip().isdigit()):
        return False
    return not document.before(_JOINED, at)


def _brackets(document: Document, start: int, end: int, span: tuple[int, int]) -> Negative | None:
    """Brackets negate an amount in accounts, and only set it aside in prose."""
    text = document.folded
    opening, closing = document.before(_OPEN, start), _CLOSE.match(text, end)
    if not opening or not closing or document.before(_SPELLED_BEFORE, opening.start()):
        return None
    negative = Negative(text.index("(", opening.start()), closing.end())
    if opening["outer"] and not text[max(0, opening.start() - 2) : opening.start()].strip().isdigit():
        return negative
    if _NOT_AN_AMOUNT.match(text, start):
        return None
    opens_cell = document.before(_CELL_BEFORE, negative.start)
    closes_cell = _CELL_AFTER.match(text, negative.end)
    covered = span[0] <= negative.start and span[1] >= negative.end
    if closing["unit"] == "%":  # "VAT (20%) 4.00" and "120 (45%)" are shares
        alone = opens_cell and not opens_cell[0].strip(" \t|:=")
        return negative if alone and closes_cell else None
    if opening["inner"] or closing["unit"] or not text[start:end].isdigit():
        if opens_cell and opens_cell[0][:1].isdigit() and not closes_cell:
            return None
        if opening["inner"] and opens_cell and opens_cell[0][:1].isdigit():
            return None if _is_conversion(document, opening) else negative
        return negative if opens_cell or closes_cell else None
    if end - start == 1:  # as often the number of a note or of an item
        return negative if closes_cell and document.before(_NUMBER_BEFORE, negative.start) else None
    return negative if closes_cell and (opens_cell or covered) else None


def _is_conversion(document: Document, opening: re.Match[str]) -> bool:
    """In "€100 ($108)", the brackets hold the same sum in other money."""
    earlier = re.findall(MONEY, document.folded[max(0, opening.start() - 20) : opening.start()])
    return bool(earlier) and earlier[-1] != opening["inner"].strip()
