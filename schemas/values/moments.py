"""Reads a span as a moment: a date, a time and a zone, given in UTC."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

from unmask.schemas.values.date_forms import PrintedDate
from unmask.schemas.values.dates import Dates
from unmask.schemas.values.document import MAX_OTHER_WORDS, Document, agreed
from unmask.schemas.values.folding import LETTER, WORD, any_of
from unmask.schemas.values.reading import Reading
from unmask.schemas.values.times import BETWEEN_TIMES, PrintedTime, Times
from unmask.schemas.values.zones import declared_zones, load_timezone

_LINKS = any_of(
    "t at from by around between time um von ab gegen à de vers a_las a_la às alle alle_ore ore om kl klo "
    "o godz v в г r uhrzeit heure hora ora"
)
_DATE_TO_TIME = re.compile(rf"(?:[ \t,.:;@|_/()·-]|{_LINKS}(?!{LETTER})|\({LETTER}{{1,9}}\)){{0,8}}+")
_TIME_TO_DATE = re.compile(rf"[ \t,|-]{{1,3}}(?:(?:on|am|le|el|del|op|den) )?(?:{LETTER}+day,? )?(?:the )?")
_TIME_LABEL = re.compile(r" {0,3}\n {0,3}(?:time|uhrzeit|heure|hora|ora) ?:? {0,8}")
_REACH = 32


class Moments:
    def __init__(self, document: Document, dates: Dates, times: Times, timezone: str | None) -> None:
        self._document = document
        self._dates = dates
        self._times = times
        self._timezone = load_timezone(timezone) if timezone else None

    def read(self, start: int, end: int) -> Reading | None:
        days, clocks = self._dates.under(start, end), self._times.under(start, end)
        clocks = [clock for clock in clocks if all(clock.start != day.start for day in days)]
        if len(days) > 1 or len(clocks) > 1:
            return None
        day = days[0] if days else self._date_of(clocks[0]) if clocks else None
        clock = clocks[0] if clocks else self._time_of(days[0]) if days else None
        extents = [(day.start, day.end)] if day else []
        extents += [(clock.start, clock.end_with_zone)] if clock else []
        if not extents:
            return self._dates.read(start, end)
        first, last = min(extents)[0], max(end for _, end in extents)
        document = self._document
        if not document.has_few_other_words(start, end, first, last):
            return None
        if not day or not clock:
            if (day and not day.is_whole and day.faint) or (clock and clock.faint):
                return None
            lack = "has no time of day" if day else "has no date"
            return self._problem(first, last, lack, "partial_datetime")
        if len(WORD.findall(document.folded, min(extents)[1], max(extents)[0])) > MAX_OTHER_WORDS:
            return None
        if not days and len(self._times.under(first, last)) > 1:
            first, last = clock.start, clock.end_with_zone  # the far end of a range of times
        return self._combine(day, clock, first, last)

    def _are_joined(self, day: PrintedDate, clock: PrintedTime) -> bool:
        text = self._document.folded
        if clock.start >= day.end:
            gap = day.end, clock.start
            if clock.faint:  # "03.05.2019 12.50" is as likely a date and an amount
                return bool(_DATE_TO_TIME.fullmatch(text, *gap)) and text[slice(*gap)].strip(" ,").isalpha()
            return bool(_DATE_TO_TIME.fullmatch(text, *gap) or _TIME_LABEL.fullmatch(text, *gap))
        if clock.start > day.start:  # "Mar 3 10:00:00 2026"
            return True
        return not clock.faint and bool(_TIME_TO_DATE.fullmatch(text, clock.end_with_zone, day.start))

    def _time_of(self, day: PrintedDate) -> PrintedTime | None:
        after = self._times.printed.touching(day.start, day.end + _REACH)
        before = self._times.printed.touching(day.start - _REACH, day.start)[-1:]
        return next((clock for clock in (*after, *before) if self._are_joined(day, clock)), None)

    def _date_of(self, clock: PrintedTime, *, in_range: bool = False) -> PrintedDate | None:
        for day in self._dates.printed.touching(clock.start - _REACH, clock.end_with_zone + _REACH):
            if self._are_joined(day, clock):
                return day
        opening = None if in_range else self._opening(clock)
        return self._date_of(opening, in_range=True) if opening else None

    def _opening(self, clock: PrintedTime) -> PrintedTime | None:
        """The time that begins the range which this one ends."""
        for other in self._times.printed.touching(clock.start - _REACH, clock.start)[-1:]:
            if BETWEEN_TIMES.fullmatch(self._document.folded, other.end_with_zone, clock.start):
                return other
        return None

    def _combine(self, day: PrintedDate, clock: PrintedTime, start: int, end: int) -> Reading:
        date = self._dates.resolve(day)
        if date.problem:
            return date._replace(start=start, end=end)
        local = datetime.combine(date.value, clock.value)
        opening = self._opening(clock)
        is_overnight = bool(opening and opening.start > day.start and opening.value > clock.value)
        zone = self._zone_of(clock, local)
        if zone is None:
            lack = "names a zone that has several meanings" if clock.zone else "has no time zone"
            return self._problem(
                start, end, f"{lack}; set --timezone, such as Europe/Berlin", "missing_timezone"
            )
        try:
            local += timedelta(days=clock.ends_day or is_overnight)
            early, late = (local.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        except OverflowError:
            return self._problem(start, end, "is beyond the end of the calendar", "invalid_date")
        if early != late:
            happens = "twice" if early < late else "never"
            problem = f"occurs {happens} in {zone}, as the clocks change; give --timezone as an offset"
            return self._problem(start, end, problem, "ambiguous_time")
        return Reading(early, start, end)

    def _zone_of(self, clock: PrintedTime, local: datetime) -> tzinfo | None:
        if not clock.zone:
            return self._timezone or self._only_zone
        if self._timezone and (self._timezone.tzname(local) or "").lower() == clock.zone.name:
            return self._timezone
        return clock.zone.clock or self._timezone

    @cached_property
    def _only_zone(self) -> tzinfo | None:
        zones = [clock.zone for clock in self._times.printed.items if clock.zone]
        return agreed(zone.region for zone in (*zones, *declared_zones(self._document)))

    def _problem(self, start: int, end: int, problem: str, code: str) -> Reading:
        return Reading(
            None, start, end, f'"{" ".join(self._document.text[start:end].split())}" {problem}', code
        )
