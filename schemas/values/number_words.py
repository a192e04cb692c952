"""Numbers that are spelled out: "twenty-five", "two and a half million", "dreihundertzwölf"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from unmask.schemas.values.document import Document
from unmask.schemas.values.folding import LETTER, any_of
from unmask.schemas.values.number_lexicon import CARDINALS, ENGLISH_ORDINALS, JOINERS

_COMPOUNDING = ("de", "nl", "it", "sv", "es")
_UNITS_BEFORE_TENS = ("de", "nl")
_JOIN = -1
_MAX_WORDS = 40
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_ENGLISH = CARDINALS["en"]
_ENGLISH_OPENERS = frozenset([*_ENGLISH, *ENGLISH_ORDINALS, "half", "quarter", "dozen"])

_DIGIT_WORD = any_of("zero oh one two three four five six seven eight nine")
_PART = rf"(?P<part>{any_of(' '.join(_PARTS))})s?\b"
_NEXT_WORD = re.compile(rf"(?:-|,? ?\n?)({LETTER}+)")
_POINT = re.compile(rf" point((?: {_DIGIT_WORD}\b){{1,20}})")
_AND_PART = re.compile(rf"[ -]and[ -](?P<count>an?|{_DIGIT_WORD})[ -]{_PART}")
# "three quarters of" and "one-third" are fractions, "three quarters" of a year are not.
_OF_PARTS = re.compile(rf"(?:-| (?=half|\w+ of\b|(?!quarter|halves))){_PART}")
_SCALE = re.compile(r"(?: of)?(?: a)?[ -](hundred|thousand|lakh|million|crore|billion|trillion|dozen)\b")
_ORDINAL_UNIT = re.compile(r"(?:-| (?!second))(first|second|third|fourth|fifth|sixth|seventh|eighth|ninth)\b")
_AND_ORDINAL = re.compile(rf" and ({any_of(' '.join(ENGLISH_ORDINALS))})\b")
_ORDINAL_SCALE = re.compile(r" (hundred|thousand|million)th\b(?! of)")
_HUNDREDTHS = re.compile(rf"(?: {LETTER}+)?? (?:and |con |y |& )?(\d\d|no|xx)/100\b")
_MAIN_UNIT = re.compile(r" (?:dollars?|euros?|pounds?|rupees?),? (?:and )?")
_MINOR_UNIT = re.compile(r" (?:cents?|pence|paise)\b")
_ARTICLE = re.compile(r"\ba \Z")
_MINUS = re.compile(r"\b(?:minus|negative|moins|menos|meno) \Z")


class Spelled(NamedTuple):
    start: int
    end: int
    value: Fraction
    # Ordinals, "half" and the foreign "one" are mostly plain words: "first 30 days", "une remise de 5%".
    faint: bool = False


@lru_cache(maxsize=len(_COMPOUNDING))
def _morphemes(language: str) -> re.Pattern[str]:
    return re.compile(any_of(" ".join([*CARDINALS[language], JOINERS.get(language, "")])))


def _values_in(word: str, language: str) -> list[int]:
    """The numbers that a word is made of; empty for any other word."""
    cardinals = CARDINALS[language]
    if word in cardinals:
        return [cardinals[word]]
    if word == JOINERS.get(language):
        return [_JOIN]
    if language not in _COMPOUNDING or not _morphemes(language).match(word):
        return []
    parts = _morphemes(language).findall(word)
    values = [cardinals.get(part, _JOIN) for part in parts]
    return values if "".join(parts) == word and _JOIN not in (values[0], values[-1]) else []


def _add_up(values: list[int], language: str) -> int | None:
    """The number that the words make together, or None if they are not one number."""
    scaled: list[int] = []
    small, previous = 0, None
    for value in values:
        if value == _JOIN:
            if previous is None or previous == _JOIN or (language == "en" and previous < 100):
                return None
        elif previous == 0 or (value == 0 and previous is not None):
            return None
        elif value >= 1000:
            while scaled and scaled[-1] < value:
                small += scaled.pop()
            if previous == _JOIN or (scaled and (small or 1) * value >= scaled[-1]):
                return None
            if scaled and scaled[-1] % (value * 10) and scaled[-1] < value * 1000:
                return None  # "two thousand and one thousand"
            scaled.append((small or 1) * value)
            small = 0
        elif value == 100 and 0 < small < 100 and previous != _JOIN:
            small *= 100
        elif language == "fr" and value == 20 and small % 100 == 4:
            small += 76
        elif _may_follow(small, value, previous == _JOIN, language):
            small += value
        else:
            return None
        previous = value
    return sum(scaled) + small


def _may_follow(small: int, value: int, joined: bool, language: str) -> bool:
    rest = small % 100
    if value >= 100 or rest == 0:
        return small == 0 or value < 100
    if language in _UNITS_BEFORE_TENS:
        return joined and rest < 10 and value >= 20
    if language == "fr" and ((rest in (60, 80) and value < 20) or (rest == 10 and 7 <= value <= 9)):
        return True
    return rest >= 20 and rest % 10 == 0 and value < 10


def _cardinal(text: str, start: int, language: str) -> tuple[int, int] | None:
    """The value and end of the longest whole number that begins at `start`."""
    values: list[int] = []
    longest, end = None, start
    for _ in range(_MAX_WORDS):
        word = _NEXT_WORD.match(text, end)
        more = _values_in(word[1], language) if word else []
        if not word or not more or (word[0][0] == "," and values and values[-1] < 1000):
            break
        values += more
        if (value := _add_up(values, language)) is None:
            if values[-1] >= 100 and _JOIN in values:
                return _before_joiner(text, start, language) or longest
            break
        end = word.end()
        if more != [_JOIN]:
            longest = value, end
    return longest


def _before_joiner(text: str, start: int, language: str) -> tuple[int, int] | None:
    """In "one hundred and two hundred", the "two" belongs to a second number."""
    stop = text.find(f" {JOINERS[language]} ", start, start + 400)
    first = _cardinal(text[start:stop], 0, language) if stop > 0 else None
    return (first[0], start + first[1]) if first else None


def _english(document: Document, word: re.Match[str]) -> Spelled | None:
    text, (start, end) = document.folded, word.span()
    if word[0] in ENGLISH_ORDINALS:
        return Spelled(start, end, Fraction(ENGLISH_ORDINALS[word[0]]), faint=True)
    if word[0] in ("half", "quarter"):
        value = Fraction(1, _PARTS[word[0]])
        if not _SCALE.match(text, end):
            return Spelled(start, end, value, faint=True) if word[0] == "half" else None
    elif word[0] == "dozen":
        value = Fraction(12)
    elif whole := _cardinal(text, start, "en"):
        value, end = Fraction(whole[0]), whole[1]
        if value >= 20 and value % 10 == 0 and (unit := _ORDINAL_UNIT.match(text, end)):
            return Spelled(start, unit.end(), value + ENGLISH_ORDINALS[unit[1]], faint=True)
        if value % 100 == 0 and (unit := _AND_ORDINAL.match(text, end)):
            return Spelled(start, unit.end(), value + ENGLISH_ORDINALS[unit[1]], faint=True)
        if unit := _ORDINAL_SCALE.match(text, end):
            return Spelled(start, unit.end(), value * _ENGLISH[unit[1]], faint=True)
        value, end = _with_fraction(text, value, end)
    else:
        return None
    while (scale := _SCALE.match(text, end)) and value < 1000:
        value, end = value * _ENGLISH.get(scale[1], 12), scale.end()
    if _ENGLISH.get(word[0], 100) >= 100 and (article := document.before(_ARTICLE, start)):
        start = article.start()
    return Spelled(start, end, value)


def _with_fraction(text: str, whole: Fraction, end: int) -> tuple[Fraction, int]:
    if tail := _POINT.match(text, end):
        digits = "".join(str(_ENGLISH.get(digit, 0)) for digit in tail[1].split())
        return whole + Fraction(int(digits), 10 ** len(digits)), tail.end()
    if tail := _AND_PART.match(text, end):
        # "a million and a half" adds half a million.
        unit = 10 ** (len(str(whole)) - 1) if whole >= 10**6 else 1
        return whole + unit * Fraction(_ENGLISH.get(tail["count"], 1), _PARTS[tail["part"]]), tail.end()
    if (tail := _OF_PARTS.match(text, end)) and whole < _PARTS[tail["part"]]:
        return whole / _PARTS[tail["part"]], tail.end()
    tail = _MAIN_UNIT.match(text, end)
    if tail and (cents := _cardinal(text, tail.end(), "en")) and _MINOR_UNIT.match(text, cents[1]):
        return whole + Fraction(cents[0], 100), cents[1]
    is_century = whole in (18, 19, 20) and text[end : end + 1] == " "
    if is_century and (year := _cardinal(text, end, "en")) and 10 <= year[0] < 100:
        return whole * 100 + year[0], year[1]
    return whole, end


def find_spelled(document: Document) -> Iterator[Spelled]:
    """Numbers in English, and in the language of the text or of the locale."""
    text = document.folded
    for language in dict.fromkeys(("en", *document.languages)):
        if language not in CARDINALS:
            continue
        openers = _ENGLISH_OPENERS
        if language != "en":
            openers = frozenset(word for word in document.words if _values_in(word, language))
        done = 0
        for word in document.occurrences(openers):
            if word.start() < done:
                continue
            found = _english(document, word) if language == "en" else foreign(text, word.start(), language)
            if not found:
                continue
            if cheque := _HUNDREDTHS.match(text, found.end):
                cents = Fraction(int(cheque[1]) if cheque[1].isdigit() else 0, 100)
                found = Spelled(found.start, cheque.end(), found.value + cents)
            if minus := document.before(_MINUS, found.start):
                found = Spelled(minus.start(), found.end, -found.value)
            done = found.end
            yield found


def foreign(text: str, start: int, language: str) -> Spelled | None:
    whole = _cardinal(text, start, language)
    return Spelled(start, whole[1], Fraction(whole[0]), faint=whole[0] == 1) if whole else None
