"""Reads spans of one document as typed values."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Kind
from unmask.schemas.values.reading import Reading

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = [
    re.compile(r"(?P<y>\d{4})-(?P<m>\d\d)-(?P<d>\d\d)"),
    re.compile(r"(?P<a>\d\d?)[./-](?P<b>\d\d?)[./-](?P<y>\d{4})"),
    re.compile(rf"(?P<d>\d\d?)(?:st|nd|rd|th)? {_NAME},? (?P<y>\d{{4}})", re.I),
    re.compile(rf"{_NAME} (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{{4}})", re.I),
]
_TIME = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")
_SIGNS = {"€": "EUR", "£": "GBP", "$": "USD", "EUR": "EUR", "GBP": "GBP", "USD": "USD"}


def check_locale(locale: str | None, timezone: str | None) -> None:
    from babel import Locale, UnknownLocaleError

    try:
        if locale:
            Locale.parse(locale.replace("-", "_"))
        if timezone:
            ZoneInfo(timezone)
    except (ValueError, KeyError, UnknownLocaleError) as error:
        raise UsageError(f"Unknown --locale or --timezone: {error}") from None


class ValueReader:
    def __init__(self, text: str, *, locale: str | None = None, timezone: str | None = None) -> None:
        self.text, self.locale, self.timezone = text, locale, timezone

    def read(self, kind: Kind, start: int, end: int) -> Reading | None:
        if kind is Kind.DATE:
            return self._date(start, end)
        if kind is Kind.TIME:
            m = _TIME.search(self.text, start, end)
            return Reading(time(int(m[1]), int(m[2]), int(m[3] or 0)), *m.span()) if m else None
        if kind is Kind.DATETIME:
            day, clock = self._date(start, end), self.read(Kind.TIME, start, end)
            if not day or not clock or day.problem:
                return day if clock else None
            if not self.timezone:
                return Reading(None, day.start, clock.end, "no time zone; set --timezone", "missing_timezone")
            moment = datetime.combine(day.value, clock.value, ZoneInfo(self.timezone))
            return Reading(moment.astimezone(UTC), day.start, clock.end)
        if kind is Kind.CURRENCY:
            for sign, code in _SIGNS.items():
                if (at := self.text.find(sign, start, end)) >= 0:
                    return Reading(code, at, at + len(sign))
            return None
        near = _NUMBER.finditer(self.text, max(0, start - 40), end + 40)
        found = [m for m in near if m.start() < end and m.end() > start]
        if len(found) != 1:
            return None
        printed, span = found[0][0], found[0].span()
        parts = re.fullmatch(r"(.*?)(?:[.,](\d\d?|\d{4,}))?", printed)
        assert parts
        value = Decimal(re.sub("[.,]", "", parts[1]) + (f".{parts[2]}" if parts[2] else ""))
        if kind is not Kind.INTEGER:
            return Reading(value, *span)
        if value != int(value):
            return Reading(None, *span, "not a whole number", "not_integer")
        return Reading(int(value), *span)

    def _date(self, start: int, end: int) -> Reading | None:
        for pattern in _DATES:
            if not (m := pattern.search(self.text, start, end)):
                continue
            if "a" in m.groupdict():
                day, month = max(int(m["a"]), int(m["b"])), min(int(m["a"]), int(m["b"]))
                if day <= 12 and day != month:
                    return Reading(None, *m.span(), "day or month first? Set --locale", "ambiguous_date")
            else:
                day = int(m["d"])
                month = int(m["m"]) if m["m"].isdigit() else _MONTHS.index(m["m"].lower()) + 1
            try:
                return Reading(date(int(m["y"]), month, day), *m.span())
            except ValueError:
                return None
        return None
