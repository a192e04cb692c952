"""Finds the dates that a document prints, whole or partial."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from unmask.schemas.values.calendar_names import DAY_WORDS, ROMAN_MONTHS, calendar_names, meanings
from unmask.schemas.values.document import Document
from unmask.schemas.values.folding import LETTER, any_of
from unmask.schemas.values.reading import Index

YEAR_PIVOT = 50  # two-digit years run from 1950 to 2049
_BUDDHIST_ERA = 543

RANGE_WORDS = any_of(
    "to through thru until till and & bis bis_zum und au et al a y e ate tot t/m en do to_the and_the"
)
_RANGE = rf"(?: ?[-~] ?| {RANGE_WORDS} )"
_SPACE = r"[ \t]{0,3}\n?[ \t]{0,3}"
_YEAR = r"(?P<year>[12]\d{3}|9999)(?!\d|[.,]\d\d(?![\d:]|[.,]\S))"
_ORDINAL = r"(?:st|nd|rd|th|er|re|ste|de|e|\.?°|o|-?го|:[ae])"
_NUMBER = r"(?P<day>[0-2]?\d|3[01])"
_DAY_WORD = rf"(?P<word>{any_of(' '.join(word.replace(' ', '_') for word in DAY_WORDS))})"
_DAY_FIRST = rf"(?:(?<!\d)(?<!\d[.:]){_NUMBER}{_ORDINAL}?|\b{_DAY_WORD})"
_DAY_LAST = rf"(?:{_NUMBER}(?:st|nd|rd|th)?(?![\da-z]|[.:]\d\d(?!\d)|,\d{{3}}(?!\d))|{_DAY_WORD}\b)"
_TO_YEAR = rf"\.?(?:{_SPACE}(?:[,/-]|(?:de|del|of|del ano|in the year)\b))?{_SPACE}"

_DAY_BEFORE = re.compile(rf"{_DAY_FIRST}(?P<gap>\.?{_SPACE}(?:(?:day of|of|de|di|d'|[/-]){_SPACE})?)\Z")
_DAY_AFTER = re.compile(rf"\.?(?:[/-]|{_SPACE})(?:the )?{_DAY_LAST}")
_YEAR_AFTER = re.compile(_TO_YEAR + _YEAR)
_YEAR_BEFORE = re.compile(r"(?<![\d/.-])(?P<year>[12]\d{3})(?:\.? |[/-]|\. gada | m\. |)\Z")
_SHORT_YEAR = re.compile(
    r"(?P<gap>\.?(?:[/.-]|,? ?'|,? |))(?P<year>\d\d)(?![\d%]|[.,:/]\d| ?(?:[ap]\.?m|h|uhr)\b)"
)
_CLOCK_THEN_YEAR = re.compile(rf" \d\d:\d\d(?::\d\d)?(?: [a-z]{{3,4}}| [+-]\d{{4}})? {_YEAR}")
_FIRST_DAY = re.compile(rf"{_DAY_FIRST}(?P<dot>\.?){_RANGE}\Z")
_LAST_DAY = re.compile(_RANGE + _DAY_LAST)
_BETWEEN_ENDS = re.compile(rf"\.?{_RANGE}(?:{LETTER}{{2,10}}\.?,? )?")
_NEXT_WORD = re.compile(rf" ({LETTER}+)")

_NUMERIC = re.compile(
    r"(?<!\d)(?P<a>\d{4}|\d\d?)(?:"
    r" ?(?P<mark>[./-]) ?(?P<b>\d\d?) ?(?P=mark) ?(?P<c>\d{4}|\d\d?)(?!\d|(?P=mark)\d{1,3}(?![\d:]))"
    r"|[/.](?P<nordic_month>\d\d?)-(?P<nordic_year>[12]\d{3})(?!\d)"
    r"|(?<=\d\d) (?P<spaced_b>[0-3]\d) (?P<spaced_c>(?:19|20)\d\d|[0-3]\d)(?![.,:]?\d| \d{2,4}(?![\d:]))"
    r"|[ .-] ?(?P<roman>[ivx]{1,4})[ .-] ?(?P<roman_year>[12]\d{3})(?!\d)"
    r"|(?<=\d{4})(?P<packed>[01]\d[0-3]\d)(?![.,]?\d))"
)
_CJK = re.compile(r"(?<!\d)(?:(\d{4}|\d\d) ?[年년] ?)?(\d\d?) ?[月월](?: ?(\d\d?) ?[日일号]?)?")
_VIETNAMESE = re.compile(r"(?<!\d)(\d\d?) (?:thang|thg) (\d\d?)(?:,| nam)? (\d{4})(?!\d)")
_NUMERIC_PART = re.compile(
    r"(?<![\d/.,])(?:(?:[0-3]?\d/(?:[0-3]?\d|\d\d|[12]\d{3})|[01]\d[.-][12]\d{3}|[12]\d{3}[/-][01]\d)"
    r"(?![\d/]|[.,]\d)|[0-3]?\d\.[01]?\d\.(?!\d))"
)
_NUMERIC_FIRST_END = re.compile(rf"(?<![\d/.,-])(?P<own>(?P<a>\d\d?)(?:[./](?P<b>\d\d?))?\.?){_RANGE}\Z")


@dataclass(frozen=True, slots=True)
class PrintedDate:
    start: int
    end: int
    year: int | None = None
    months: tuple[int, ...] = ()  # several if languages disagree about the name
    day: int | None = None
    # For a date in digits whose order is not plain from its form.
    parts: tuple[str, ...] = ()
    mark: str = ""
    # For the first end of a range in digits, such as "3.-5.5.2026": the other end.
    completed_by: PrintedDate | None = None
    # A bare day at one end of a range, or digits that may well be a code.
    faint: bool = False

    @property
    def is_whole(self) -> bool:
        return len(self.parts) == 3 or bool(self.year and self.months and self.day)


def full_year(printed: str) -> int:
    year = int(printed)
    if len(printed) == 2:
        return year + (2000 if year < YEAR_PIVOT else 1900)
    return year - _BUDDHIST_ERA if 2450 <= year <= 2650 else year


def find_dates(document: Document) -> Index[PrintedDate]:
    """Where forms overlap, whole dates win over the ends of ranges, and those over partial dates."""
    numeric = Index(_numeric(document))
    named = [date for date in _named(document) if not _clashes(date, numeric)]
    dates = _adding(Index(date for date in named if date.is_whole), numeric.items)
    dates = _adding(dates, (date for date in named if not date.is_whole))
    dates = Index(_share_years(document, dates.items))
    return _adding(_adding(dates, _first_ends(document, dates.items)), _numeric_parts(document))


def _clashes(date: PrintedDate, numeric: Index[PrintedDate]) -> bool:
    return any(not other.faint for other in numeric.touching(date.start, date.end))


def _adding(dates: Index[PrintedDate], more: Iterable[PrintedDate]) -> Index[PrintedDate]:
    fitting = [date for date in more if not dates.touching(date.start, date.end)]
    return Index([*dates.items, *fitting]) if fitting else dates


def _numeric(document: Document) -> Iterator[PrintedDate]:
    text, at = document.folded, 0
    while found := _NUMERIC.search(text, at):
        date = _from_digits(text, found)
        at = found.end() if date else found.end("a")
        if date:
            yield date
    if {"thang", "thg"} & document.words:
        for found in _VIETNAMESE.finditer(text):
            yield PrintedDate(*found.span(), int(found[3]), (int(found[2]),), int(found[1]))


def _from_digits(text: str, found: re.Match[str]) -> PrintedDate | None:
    (start, end), a, mark = found.span(), found["a"], found["mark"] or " "
    b = found["b"] or found["spaced_b"] or found["nordic_month"]
    c = found["c"] or found["spaced_c"] or found["nordic_year"]
    if found["packed"]:
        month, day = divmod(int(found["packed"]), 100)
        is_date = a[:2] in ("19", "20") and 1 <= month <= 12 and 1 <= day <= 31
        return PrintedDate(start, end, int(a), (month,), day, faint=True) if is_date else None
    if found["roman"]:
        roman = ROMAN_MONTHS.get(found["roman"])
        return PrintedDate(start, end, int(found["roman_year"]), (roman,), int(a)) if roman else None
    # Longer chains of digits are phone numbers, versions and codes.
    if mark != " " and text[start - 1 : start] == mark and text[max(0, start - 2) : start - 1].isdigit():
        follows_date = text[max(0, start - 5) : start - 1].isdigit() or len(a) == 4
        if not follows_date:
            return None
    if len(a) == 4:
        is_date = len(c) <= 2 and a[0] in "129" and 1 <= min(int(b), int(c)) <= 12
        if not is_date or max(int(b), int(c)) > 31:
            return None
        month, day = (int(b), int(c)) if int(b) <= 12 else (int(c), int(b))
        return PrintedDate(start, end, full_year(a), (month,), day, faint=bool(found["spaced_b"]))
    # Korean dates, such as "19. 5. 3.", end in a day.
    is_year_or_day = {1: ". " in found[0], 2: True, 4: c[0] in "12" or c == "9999"}
    if not is_year_or_day[len(c)]:
        return None
    if found["spaced_b"] and len(c) != 4:
        return None
    if not 1 <= int(b) <= 31 or (min(int(a), int(b)) > 12) or (len(c) == 4 and not 1 <= int(a) <= 31):
        return None
    return PrintedDate(start, end, parts=(a, b, c), mark=mark, faint=bool(found["spaced_b"]))


def _numeric_parts(document: Document) -> Iterator[PrintedDate]:
    return (PrintedDate(*found.span(), faint=True) for found in _NUMERIC_PART.finditer(document.folded))


def _day(found: re.Match[str]) -> int:
    return int(found["day"]) if found["day"] else DAY_WORDS[found["word"]]


def _named(document: Document) -> Iterator[PrintedDate]:
    text = document.folded
    if not document.text.isascii():
        for found in _CJK.finditer(text):
            year = full_year(found[1]) if found[1] and len(found[1]) == 4 else None
            yield PrintedDate(*found.span(), year, (int(found[2]),), int(found[3]) if found[3] else None)
    names = calendar_names(document.locale_name).months
    for name in document.occurrences(names):
        languages = names[name[0]]
        months = tuple(sorted(meanings(languages, document.languages)))
        # "set", "out" and "ago" are months too, but not in English.
        is_native = "en" in languages or document.language != "en" or len(name[0]) > 4
        for date in _around_month(document, *name.span(), months):
            if is_native or (date.is_whole and not date.faint):
                yield replace(date, faint=False) if date.is_whole else date


def _around_month(document: Document, start: int, end: int, months: tuple[int, ...]) -> list[PrintedDate]:
    text = document.folded
    before, after = document.before(_DAY_BEFORE, start, 32), _DAY_AFTER.match(text, end)
    year = _YEAR_AFTER.match(text, end)
    if before and year:
        return [PrintedDate(before.start(), year.end(), full_year(year["year"]), months, _day(before))]
    if after:
        first = PrintedDate(start, after.end(), None, months, _day(after))
        if year := _YEAR_AFTER.match(text, after.end()) or _CLOCK_THEN_YEAR.match(text, after.end()):
            return [replace(first, end=year.end(), year=full_year(year["year"]))]
        last = _LAST_DAY.match(text, after.end())
        if last and _day(last) > _day(after) and not _month_at(document, last.end()):
            at = last.start("day" if last["day"] else "word")
            if year := _YEAR_AFTER.match(text, last.end()):
                first = replace(first, year=full_year(year["year"]))
                return [first, replace(first, start=at, end=year.end(), day=_day(last))]
            if not before and text[end] != "-":
                return [first, replace(first, start=at, end=last.end(), day=_day(last))]
    if (day := after or before) and (lead := document.before(_YEAR_BEFORE, start if after else day.start())):
        is_latvian = "gada" in lead[0]
        if after or is_latvian:
            return [PrintedDate(lead.start(), max(end, day.end()), int(lead["year"]), months, _day(day))]
    if before and (short := _SHORT_YEAR.match(text, end)) and _is_short_year(document, before, short):
        year_number, loose = full_year(short["year"]), short["gap"].endswith(" ")
        return [PrintedDate(before.start(), short.end(), year_number, months, _day(before), faint=loose)]
    if after and (short := _SHORT_YEAR.match(text, after.end())) and short["gap"][-1:] in ("/", "-", "'"):
        return [PrintedDate(start, short.end(), full_year(short["year"]), months, _day(after))]
    if before and "\n" not in before["gap"]:
        return [PrintedDate(before.start(), end, None, months, _day(before))]
    if after:
        return [first]
    return [PrintedDate(start, year.end(), full_year(year["year"]), months)] if year else []


def _month_at(document: Document, at: int) -> bool:
    word = _NEXT_WORD.match(document.folded, at)
    return bool(word and word[1] in calendar_names(document.locale_name).months)


def _is_short_year(document: Document, day: re.Match[str], year: re.Match[str]) -> bool:
    """Tells "3 May 19" from "3 May 19 people came" and "3 May-19 June"."""
    if _month_at(document, year.end()):
        return False
    if year["gap"].endswith("'"):
        return True
    if not year["gap"].endswith(" "):
        return year["gap"][-1:] in day["gap"] and not document.folded[year.end() : year.end() + 1].isalpha()
    following = document.text[year.end() : year.end() + 2]
    return "," not in year["gap"] and not re.match(r" ?[a-z]|-\d", following)


def _share_years(document: Document, dates: list[PrintedDate]) -> list[PrintedDate]:
    """Gives "March 3" the year of "April 5, 2026" when a range joins them, and the other way round."""
    shared = list(dates)
    for index in range(len(dates) - 1):
        first, last = shared[index], shared[index + 1]
        if not (first.day and last.day) or bool(first.year) == bool(last.year):
            continue
        if _BETWEEN_ENDS.fullmatch(document.folded, first.end, last.start):
            wraps = (first.months, first.day) > (last.months, last.day)
            if last.year:
                shared[index] = replace(first, year=last.year - wraps)
            elif first.year:
                shared[index + 1] = replace(last, year=first.year + wraps)
    return shared


def _first_ends(document: Document, dates: list[PrintedDate]) -> Iterator[PrintedDate]:
    """The "3" of "3-5 May 2026" and the "01.03." of "01.03.-05.04.2026"."""
    for date in dates:
        if date.parts and (first := document.before(_NUMERIC_FIRST_END, date.start, 20)):
            parts = (first["a"], first["b"]) if first["b"] else (first["a"],)
            yield PrintedDate(*first.span("own"), parts=parts, completed_by=date, faint=True)
        elif (
            date.day and (first := document.before(_FIRST_DAY, date.start, 28)) and 0 < _day(first) < date.day
        ):
            leads = document.folded[date.start].isdigit() or first["word"]
            if leads and not document.folded[date.start : date.start + 4].isdigit():
                yield replace(date, start=first.start(), end=first.start("dot"), day=_day(first), faint=True)
