"""Reads a span as a date, and settles the order of day and month."""

from __future__ import annotations

import re
from collections import defaultdict
from datetime import date
from functools import cached_property

from unmask.schemas.values.calendar_names import calendar_names, meanings
from unmask.schemas.values.date_forms import PrintedDate, find_dates, full_year
from unmask.schemas.values.document import Document, agreed
from unmask.schemas.values.folding import LETTER, any_of
from unmask.schemas.values.locales import conventions_of
from unmask.schemas.values.reading import Index, Reading

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "dmy", "mdy", "ymd"

_WEEKDAY_BEFORE = re.compile(rf"(?<!{LETTER})({LETTER}{{2,12}})\.?,? (?:the |den |le )?\Z")
_WEEKDAY_AFTER = re.compile(rf" \(({LETTER}{{2,12}})\.?\)")
_STATED_ORDERS = {
    DAY_FIRST: re.compile(r"\b(?:dd|tt|jj|gg)[./-]mm[./-](?:yy|jj|aa)"),
    MONTH_FIRST: re.compile(r"\bmm[./-]dd[./-]yy"),
    YEAR_FIRST: re.compile(r"\byy[./-]mm[./-]dd"),
}
_RELATIVE = any_of("today tomorrow yesterday tonight heute morgen gestern demain hier hoy mañana ayer")
_VAGUE = re.compile(rf"(?:(?:in|on|next|last|this|by) )?(?:(?P<known>(?:19|20)\d\d|{_RELATIVE})|({LETTER}+))")
_PROSE_DAY_FIRST = re.compile(r"\d\d?(?:st|nd|rd|th)? [a-z]{4,9},? \d{4}")
_PROSE_MONTH_FIRST = re.compile(r"[a-z]{3,9}\.? \d\d?, \d{4}")


def _valid(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _by_order(parts: tuple[str, ...]) -> dict[str, date]:
    """The date that three numbers make in each order that fits them."""
    a, b, c = parts
    tried = {YEAR_FIRST: _valid(full_year(a), int(b), int(c)) if len(a) == 2 and len(c) <= 2 else None}
    if len(c) > 1:
        tried[DAY_FIRST] = _valid(full_year(c), int(b), int(a))
        tried[MONTH_FIRST] = _valid(full_year(c), int(a), int(b))
    return {order: day for order, day in tried.items() if day}


class Dates:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._resolved: dict[int, Reading] = {}

    @cached_property
    def printed(self) -> Index[PrintedDate]:
        return find_dates(self._document)

    def covers(self, start: int, end: int) -> bool:
        """Whether start:end lies in what is surely a date."""
        return any(found.is_whole and not found.faint for found in self.printed.touching(start, end))

    def under(self, start: int, end: int) -> list[PrintedDate]:
        found = self.printed.touching(start, end)
        if len(found) > 1:  # an order number or a "1/2" beside a date is not a second date
            return [one for one in found if not one.faint or one.completed_by or self._is_end(one)] or found
        return found

    def read(self, start: int, end: int) -> Reading | None:
        found = self.under(start, end)
        if not found:
            return self._vague(start, end)
        if len(found) > 1 or not self._document.has_few_other_words(start, end, found[0].start, found[0].end):
            return None
        return self.resolve(found[0])

    def resolve(self, found: PrintedDate) -> Reading:
        if found.start not in self._resolved:
            self._resolved[found.start] = self._resolve(found)
        return self._resolved[found.start]

    @staticmethod
    def _is_end(found: PrintedDate) -> bool:
        return bool(found.day) and found.end - found.start < 8

    def _vague(self, start: int, end: int) -> Reading | None:
        """A year, a month or a weekday alone is a date too, only not enough of one."""
        text = self._document.folded
        found = _VAGUE.fullmatch(text, start, end)
        if not found or text[start - 1 : start].isalnum() or text[end : end + 1].isalnum():
            return None
        names, word = calendar_names(self._document.locale_name), found[2]
        languages = {*names.months.get(word, ()), *names.weekdays.get(word, ())}
        if found["known"] or languages & {"en", *self._document.languages}:
            return self._problem(PrintedDate(start, end), "is not a whole date", "partial_date")
        return None

    def _problem(self, found: PrintedDate, problem: str, code: str) -> Reading:
        printed = " ".join(self._document.text[found.start : found.end].split())
        return Reading(None, found.start, found.end, f'"{printed}" {problem}', code)

    def _resolve(self, found: PrintedDate) -> Reading:
        if found.completed_by:
            return self._first_end(found, found.completed_by)
        if found.parts:
            options = self._options(found)
            order = next(iter(options)) if agreed(options.values()) else self._order(found, options)
            days = {options[order]} if order in options else set(options.values())
        elif found.year and found.day:
            days = {day for month in found.months if (day := _valid(found.year, month, found.day))}
        else:
            lack = "has no year" if found.day else "has no day" if found.year else "is not a whole date"
            return self._problem(found, lack, "partial_date")
        if not days:
            return self._problem(found, "is not a day of the calendar", "invalid_date")
        if len(days) > 1:
            either = " or ".join(str(day) for day in sorted(days))
            advice = f"could be {either}; set --locale, such as en_GB or en_US"
            return self._problem(found, advice, "ambiguous_date")
        return Reading(days.pop(), found.start, found.end)

    def _first_end(self, found: PrintedDate, other: PrintedDate) -> Reading:
        last = self.resolve(other)
        if last.problem:
            return last._replace(start=found.start, end=found.end)
        day, month = int(found.parts[0]), last.value.month
        if len(found.parts) == 2:
            options = _by_order(other.parts)
            orders = [order for order in (DAY_FIRST, MONTH_FIRST) if options.get(order) == last.value]
            order = orders[0] if len(orders) == 1 else self._order(other, options)
            if order is None:
                return self._problem(found, "could begin with day or month; set --locale", "ambiguous_date")
            day, month = map(int, found.parts if order == DAY_FIRST else found.parts[::-1])
        first = _valid(last.value.year - (month > last.value.month), month, day)
        if first and first <= last.value:
            return Reading(first, found.start, found.end)
        return self._problem(found, "is not a whole date", "partial_date")

    def _options(self, found: PrintedDate) -> dict[str, date]:
        """A two-digit year comes last, unless that is impossible or the document puts years first."""
        options = _by_order(found.parts)
        if YEAR_FIRST in options and self._puts_year_first(found.mark):
            return {YEAR_FIRST: options[YEAR_FIRST]}
        if len(options) > 1 or int(found.parts[0]) <= 31:
            options.pop(YEAR_FIRST, None)
        return options

    def _puts_year_first(self, mark: str) -> bool:
        document = self._document
        if self._stated:
            return self._stated == YEAR_FIRST
        if document.language and conventions_of(document.language).year_first_mark == mark:
            return True
        return bool(document.locale and document.locale.year_first_mark == mark)

    def _order(self, found: PrintedDate, options: dict[str, date]) -> str | None:
        if order := self._by_weekday(found, options) or self._stated:
            return order
        locale = self._document.locale
        from_locale = (DAY_FIRST if locale.day_first else MONTH_FIRST) if locale else None
        if alike := self._shown.get(found.mark):
            # A document that shows both orders gets no benefit of the doubt.
            return agreed(alike) or from_locale
        if order := agreed(order for order, day in options.items() if day in self._unmistakable):
            return order
        if found.mark == ".":
            return DAY_FIRST if self._implied != MONTH_FIRST else from_locale
        others = agreed(order for mark, orders in self._shown.items() if mark != "." for order in orders)
        return others or self._implied or from_locale or self._spelled_order

    def _by_weekday(self, found: PrintedDate, options: dict[str, date]) -> str | None:
        document = self._document
        word = document.before(_WEEKDAY_BEFORE, found.start, 20) or _WEEKDAY_AFTER.match(
            document.folded, found.end
        )
        languages = calendar_names(document.locale_name).weekdays.get(word[1]) if word else None
        if not word or not languages:
            return None
        # Short names of other languages are everyday words.
        if len(word[1]) < 5 and not languages.keys() & {"en", *document.languages}:
            return None
        if len(word[1]) == 2 and not document.text[word.start()].isupper():
            return None
        weekdays = meanings(languages, document.languages)
        return agreed(order for order, day in options.items() if day.weekday() in weekdays)

    @cached_property
    def _stated(self) -> str | None:
        """The order in a legend such as "DD/MM/YYYY"."""
        return agreed(
            order for order, legend in _STATED_ORDERS.items() if legend.search(self._document.folded)
        )

    @cached_property
    def _shown(self) -> dict[str, set[str]]:
        """For each separator, the orders of the dates that can be read in only one way."""
        shown = defaultdict(set)
        for found in self.printed.items:
            if len(found.parts) != 3 or found.faint:
                continue
            a, b, c = found.parts
            if found.mark != "/" and len(a + b + c) < 6:  # as likely a version or a code
                continue
            options = self._options(found)
            order = next(iter(options)) if len(options) == 1 else self._by_weekday(found, options)
            if order in (DAY_FIRST, MONTH_FIRST):
                shown[found.mark].add(order)
        return dict(shown)

    @cached_property
    def _unmistakable(self) -> set[date | None]:
        return {
            _valid(found.year, found.months[0], found.day)
            for found in self.printed.items
            if found.year and found.day and len(found.months) == 1
        }

    @cached_property
    def _implied(self) -> str | None:
        """The order that goes with the document's language, addresses and money."""
        document = self._document
        sources = set(document.places)
        if document.language not in (None, "en"):
            sources = {document.language} | (sources & {"en_US"})
        elif "en_CA" in sources:  # Canada writes both
            return None
        votes = {conventions_of(source).day_first for source in sources if source}
        if "€" in document.text:
            votes.add(True)
        return agreed(DAY_FIRST if day_first else MONTH_FIRST for day_first in votes)

    @cached_property
    def _spelled_order(self) -> str | None:
        """Who writes "15 March 2025" writes 15/03, and who writes "March 15, 2025" writes 03/15."""
        text = self._document.folded
        styles = ((DAY_FIRST, _PROSE_DAY_FIRST), (MONTH_FIRST, _PROSE_MONTH_FIRST))
        return agreed(
            order
            for found in self.printed.items
            for order, style in styles
            if style.fullmatch(text, found.start, found.end)
        )
