"""Scale words and suffixes after digits: "1.2 million", "$4.5M", "90k"."""

from __future__ import annotations

import re
from typing import NamedTuple

from unmask.schemas.values.document import Document
from unmask.schemas.values.folding import LETTER, any_of
from unmask.schemas.values.number_lexicon import CJK_SCALES, SCALES
from unmask.schemas.values.numerals import MONEY_AFTER, MONEY_BEFORE

_WORD = re.compile(rf"(?:[ -]|[ ]?\n(?=[mb]illion))?(?P<word>{any_of(' '.join(SCALES))})(?!{LETTER})")
_CJK = re.compile(rf" ?({any_of(' '.join(CJK_SCALES))})(?![克米瓦卡])")
_SUFFIX = re.compile(r"(?P<gap> ?)(?P<letters>mm|md|cr|[kmbt])(?:(?=eur\b|usd\b|[sn][eo]k\b|kr\b)|(?!\w))")
_SUFFIXES = {"k": 10**3, "m": 10**6, "mm": 10**6, "cr": 10**7, "b": 10**9, "md": 10**9, "t": 10**12}
_LARGER = re.compile(r" (thousand|million|billion|crores?)\b")
_LINE_END = re.compile(r" *(?:\n|\Z)")
_RUPEES = re.compile(r"(?:₹|\brs\.?|\binr) ?\Z")
_CAPITALS_BEFORE = re.compile(r"[A-Z]{3}\W{1,2}\Z")
_NAME_AFTER = re.compile(r" [A-Z]|-\w")
_NAMED_PLACE = re.compile(r"(?:\b(?:apt|apartment|unit|flat|room|seat|gate|suite|no)\.? |#|[a-z])\Z")
# Short forms that are also words or names, and the languages in which they scale.
_ONLY_IN = {"mia": ("da", "de"), "tis": ("cs",), "mill": ("nb", "da", "es", "de"), "mila": ("it",)}
_ONLY_IN |= {"rb": ("id",), "jt": ("id",), "tn": (), "lac": (), "mn": ()}
_LONG_SCALE = ("de", "fr", "da", "nb")


class Scale(NamedTuple):
    factor: int
    end: int


def scale_after(document: Document, start: int, end: int, *, money: bool = False) -> Scale | None:
    """The scale of the digits at start:end. `money` says that they end a range of sums."""
    text = document.folded
    if found := _CJK.match(text, end):
        return Scale(CJK_SCALES[found[1]], found.end())
    found = _WORD.match(text, end) or _SUFFIX.match(text, end)
    if not found:
        return None
    at = found.end() + text.startswith(".", found.end())
    money_after = MONEY_AFTER.match(text[at : at + 12])
    money = money or bool(money_after or document.before(MONEY_BEFORE, start))
    if found.re is _WORD:
        factor = _word_factor(document, found["word"].replace(" ", "_"), money)
    elif found["letters"] == "t" and money_after:  # the German "TEUR" and "T€"
        factor = 1000
    else:
        factor = _SUFFIXES[found["letters"]] if _is_suffix(document, start, found, money) else None
    if factor and (larger := _LARGER.match(text, found.end())) and SCALES[larger[1]] > factor:
        return Scale(factor * SCALES[larger[1]], larger.end())
    return Scale(factor, found.end()) if factor else None


def _word_factor(document: Document, word: str, money: bool) -> int | None:
    if word in _ONLY_IN and not money and not set(_ONLY_IN[word]) & set(document.languages):
        return None
    if word == "mil" and document.languages[:1] == ("en",):  # slang for million, or a unit of thickness
        return 10**6 if money else None
    if word in ("billion", "billions") and document.language in _LONG_SCALE:
        return 10**12
    return SCALES[word]


def _is_suffix(document: Document, start: int, suffix: re.Match[str], money: bool) -> bool:
    digits = document.folded[start : suffix.start()]
    printed = document.text[suffix.start("letters") : suffix.end()]
    has_cents = digits[-3:-2] in (".", ",")
    if suffix["letters"] == "cr":  # crore, unless it marks a credit
        is_short = len(digits) <= 6 and "," not in digits
        if document.before(_RUPEES, start):
            return is_short and (printed != "CR" or not has_cents)
        return is_short and not money and not has_cents and "en_IN" in document.places
    if money:
        # Till receipts end a line with a tax letter: "$4.99 T", "$4.99T", "$2.49 B".
        is_tax_letter = suffix["letters"] == "t" or (suffix["letters"] == "b" and suffix["gap"])
        return not (has_cents and is_tax_letter and _LINE_END.match(document.folded, suffix.end()))
    if suffix["gap"] or document.before(_NAMED_PLACE, start):
        return False
    if suffix["letters"] == "k":  # but not kelvins, or the pension plan
        return digits != "401" and not (printed == "K" and len(digits) >= 4 and digits.isdigit())
    if printed not in ("M", "B") or _NAME_AFTER.match(document.text, suffix.end()):
        return False
    if printed == "B":
        return digits[-2:-1] == "."
    # Text in capitals writes metres as M.
    return not _CAPITALS_BEFORE.search(document.text, max(0, start - 6), start)
