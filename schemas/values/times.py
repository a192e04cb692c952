"""Finds the times of day that a document prints, and reads a span as one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import time
from functools import cached_property

from unmask.schemas.values.date_forms import RANGE_WORDS
from unmask.schemas.values.dates import Dates
from unmask.schemas.values.document import Document
from unmask.schemas.values.folding import any_of
from unmask.schemas.values.number_lexicon import CARDINALS
from unmask.schemas.values.reading import Index, Reading
from unmask.schemas.values.zones import Zone, zone_at

_HOUR_WORDS = {word: hour for word, hour in CARDINALS["en"].items() if 1 <= hour <= 12}
_FIXED = {"noon": 12, "midday": 12, "midi": 12, "midnight": 0, "minuit": 0, "mitternacht": 0}
_LEADS = {"half past": 30, "quarter past": 15, "quarter to": -15}
_LEADS |= {"twenty-five past": 25, "five past": 5, "ten past": 10, "twenty past": 20}

_CLOCK = re.compile(
    r"(?<!\d)(?:(?<!\d[:.])|(?<=\d{4}:))(?:"
    r"(?P<packed>[0-2]\d[0-5]\d(?:[0-5]\d)?)(?!\d|[.,:]\d)"
    r"|(?P<hour>[0-2]?\d)(?:"
    r"(?P<mark>[:.])(?P<minute>[0-5]\d)(?:(?P=mark)(?P<second>[0-5]\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r"|(?P<letter> ?[hu] ?)(?P<after_letter>[0-5]\d)(?! ?m(?:in|n)?\b)"
    r"| uhr (?P<after_uhr>[0-5]\d)"
    r"| ?(?P<cjk>[時时点시])(?:(?P<half>半)"
    r"| ?(?P<cjk_minute>[0-5]?\d)[分분](?: ?(?P<cjk_second>[0-5]?\d)[秒초])?)?"
    r")?(?:(?<!\d)|(?!\d|[.:]\d))"
    rf"|\b(?P<word>{any_of(' '.join(_HOUR_WORDS))})(?:[ -](?P<word_minute>fifteen|thirty|forty-five))?\b"
    rf"|\b(?:12(?::00)? ?)?(?<!apres-)(?P<fixed>{any_of(' '.join(_FIXED))})\b)"
)
_UNIT = re.compile(r" ?(?:o'? ?clock|uhr|uur|hrs?|hours|heures?|horas|hs|h)\b")
_HALF_DAY = re.compile(
    r" ?(?P<letter>[ap])(?:\. ?m\b\.?|m\b)|(?<=:\d\d)(?P<short>[ap])\b"
    r"| (?:(?P<morning>in the morning|du matin|morgens|de la manana)"
    r"|(?P<night>at night|tonight)|in the (?:afternoon|evening)|du soir|de l'apres-midi|abends|nachmittags"
    r"|de la tarde)\b"
)
_HALF_DAY_BEFORE = re.compile(r"(?:(?P<morning>午前|上午|早上|凌晨|清晨|오전)|午後|下午|晚上|中午|오후) ?\Z")
_LEAD = re.compile(rf"\b({'|'.join(_LEADS)}) \Z")
_CUE = re.compile(r"\b(?:kl|klo|ore|alle|las|godz|um|om)\.? \Z")
_AT = re.compile(r"(?:\bat|@) ?\Z")
_DURATION = re.compile(r" ?(?:hrs?|hours|heures?|horas)\b")
BETWEEN_TIMES = re.compile(rf" ?[-~] ?| {RANGE_WORDS} ")


@dataclass(frozen=True, slots=True)
class PrintedTime:
    start: int
    end: int
    value: time
    afternoon: bool | None = None  # as printed; None without "am" or "pm"
    zone: Zone | None = None
    ends_day: bool = False  # "24:00"
    # "14.30" and "1430" are times only where one is asked for; a bare "2" only in "2-4pm".
    faint: bool = False
    bare: bool = False

    @property
    def end_with_zone(self) -> int:
        return max(self.end, self.zone.end) if self.zone else self.end


def _in_half_day(hour: int, afternoon: bool) -> int:
    return hour if hour > 12 else hour % 12 + 12 * afternoon


class Times:
    def __init__(self, document: Document, dates: Dates) -> None:
        self._document = document
        self._dates = dates

    @cached_property
    def printed(self) -> Index[PrintedTime]:
        found = list(self._find())
        for index in reversed(range(len(found) - 1)):
            first, last = found[index], found[index + 1]
            if not last.bare and BETWEEN_TIMES.fullmatch(self._document.folded, first.end, last.start):
                found[index] = self._first_end(first, last)
                # "9:00-5:30" ends in the afternoon, "22:00-06:00" in the morning.
                is_open = last.afternoon is None and self._document.folded[last.start] != "0"
                if is_open and not first.bare and 0 < last.value.hour < first.value.hour <= 12:
                    found[index + 1] = replace(last, value=last.value.replace(hour=last.value.hour + 12))
        return Index(one for one in found if not one.bare)

    def under(self, start: int, end: int) -> list[PrintedTime]:
        found = self.printed.touching(start, end)
        return [one for one in found if not one.faint] or found

    def read(self, start: int, end: int) -> Reading | None:
        found = self.under(start, end)
        if len(found) != 1:
            return None
        clock = found[0]
        # The date beside a time does not count as other words.
        extents = [(day.start, day.end) for day in self._dates.printed.touching(start, end)[:1]]
        starts, ends = zip((clock.start, clock.end_with_zone), *extents, strict=True)
        if not self._document.has_few_other_words(start, end, min(starts), max(ends)):
            return None
        return Reading(clock.value, clock.start, clock.end)

    @staticmethod
    def _first_end(first: PrintedTime, last: PrintedTime) -> PrintedTime:
        """The "2" of "2-4pm EST" shares the half of the day and the zone."""
        value = first.value
        if first.afternoon is None and last.afternoon is not None and 1 <= value.hour <= 12:
            value = value.replace(hour=_in_half_day(value.hour, last.afternoon))
            if value > last.value:
                value = value.replace(hour=(value.hour + 12) % 24)
        zone = first.zone or (last.zone._replace(end=first.end) if last.zone else None)
        return replace(first, value=value, zone=zone, bare=False, faint=first.faint and last.faint)

    def _find(self) -> Iterator[PrintedTime]:
        at = 0
        while found := _CLOCK.search(self._document.folded, at):
            at = found.end()
            if clock := self._parse(found):
                at = clock.end_with_zone
                yield clock

    def _parse(self, found: re.Match[str]) -> PrintedTime | None:
        document, text = self._document, self._document.folded
        start, end = found.span()
        is_decimals = text[start - 1 : start] == "," and text[max(0, start - 2) : start - 1].isdigit()
        if found["mark"] != ":" and (is_decimals or self._is_in_date(start, end)):
            return None
        hour, minute, second = self._digits(found)
        has_minutes = found["minute"] or found["after_letter"] or found["after_uhr"] or found["cjk"]
        firm = bool(found["fixed"] or (has_minutes and found["mark"] != "."))
        if (unit := _UNIT.match(text, end)) and (
            has_minutes or found["packed"] or not _DURATION.match(text, end)
        ):
            end, firm = unit.end(), True
        afternoon = None
        if half := _HALF_DAY.match(text, end):
            # "um 10:00 am Montag": in German, "am" is a preposition.
            if not (half[0] == " am" and document.language == "de"):
                is_small_hour = half["night"] and hour % 12 < 5
                afternoon = not (half["morning"] or "a" in (half["letter"], half["short"]) or is_small_hour)
                end, firm = half.end() - (half[0].endswith("m.") and "." not in half[0][:-1]), True
        elif not document.text.isascii() and (half := document.before(_HALF_DAY_BEFORE, start)):
            start, afternoon, firm = half.start(), not half["morning"], True
        if afternoon is not None:
            hour = _in_half_day(hour, afternoon)
        if not has_minutes and (lead := document.before(_LEAD, start, 20)):
            hour, minute = divmod((hour * 60 + _LEADS[lead[1]]) % (24 * 60), 60)
            start, firm = lead.start(), True
        is_stamp = text[start - 1 : start] == "t" and text[max(0, start - 2) : start - 1].isdigit()
        is_bare = not (firm or has_minutes or found["packed"])
        zone = None if is_bare else zone_at(document, end, machine_made=is_stamp or bool(found["second"]))
        firm = firm or is_stamp or bool(zone) or bool(not found["word"] and document.before(_CUE, start))
        ends_day = (hour, minute, second) == (24, 0, 0)
        if hour > 23 and not ends_day:
            return None
        value = time(hour % 24, minute, second, int((found["part"] or "").ljust(6, "0")[:6]))
        if found["packed"] and not firm and found[0][:2] in ("19", "20") and not document.before(_AT, start):
            return None  # a year
        bare = is_bare and not firm
        return PrintedTime(start, end, value, afternoon, zone, ends_day, faint=not firm, bare=bare)

    def _is_in_date(self, start: int, end: int) -> bool:
        """Digits such as 10.11.12 can be either, and count as both."""
        days = [day for day in self._dates.printed.touching(start, end) if day.is_whole or day.day]
        return any(day.mark != "." or (day.start, day.end) != (start, end) for day in days)

    @staticmethod
    def _digits(found: re.Match[str]) -> tuple[int, int, int]:
        if packed := found["packed"]:
            return int(packed[:2]), int(packed[2:4]), int(packed[4:] or 0)
        if found["fixed"]:
            return _FIXED[found["fixed"]], 0, 0
        if found["word"]:
            minutes = {None: 0, "fifteen": 15, "thirty": 30, "forty-five": 45}
            return _HOUR_WORDS[found["word"]], minutes[found["word_minute"]], 0
        minute = found["minute"] or found["after_letter"] or found["after_uhr"] or found["cjk_minute"]
        second = found["second"] or found["cjk_second"]
        return int(found["hour"]), 30 if found["half"] else int(minute or 0), int(second or 0)
