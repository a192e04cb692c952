"""Reads spans of one document as typed values."""

from __future__ import annotations

from functools import cached_property

from unmask.schemas.plan import Kind
from unmask.schemas.values.currencies import Currencies
from unmask.schemas.values.dates import Dates
from unmask.schemas.values.document import Document
from unmask.schemas.values.locales import conventions_of
from unmask.schemas.values.moments import Moments
from unmask.schemas.values.numbers import Numbers
from unmask.schemas.values.reading import Reading
from unmask.schemas.values.times import Times
from unmask.schemas.values.zones import load_timezone

MAX_SPAN = 300


def check_locale(locale: str | None, timezone: str | None) -> None:
    """Raises UsageError for a locale or a time zone that is not known."""
    if locale:
        conventions_of(locale)
    if timezone:
        load_timezone(timezone)


class ValueReader:
    """Each kind of value is looked for in the whole text once, at its first `read`."""

    def __init__(self, text: str, *, locale: str | None = None, timezone: str | None = None) -> None:
        self._text = text
        self._locale = locale
        self._timezone = timezone

    def read(self, kind: Kind, start: int, end: int) -> Reading | None:
        """The one value of this kind that text[start:end] holds or cuts, or None."""
        start, end = max(start, 0), min(end, len(self._text))
        if not 0 < end - start <= MAX_SPAN:
            return None
        match kind:
            case Kind.INTEGER | Kind.NUMBER | Kind.DECIMAL:
                return self._numbers.read(start, end, whole=kind == Kind.INTEGER)
            case Kind.DATE:
                return self._dates.read(start, end)
            case Kind.TIME:
                return self._times.read(start, end)
            case Kind.DATETIME:
                return self._moments.read(start, end)
            case Kind.CURRENCY:
                return self._currencies.read(start, end)
        raise ValueError(f"{kind} is not a kind of printed value")

    @cached_property
    def _document(self) -> Document:
        return Document(self._text, self._locale)

    @cached_property
    def _numbers(self) -> Numbers:
        return Numbers(self._document, self._dates)

    @cached_property
    def _dates(self) -> Dates:
        return Dates(self._document)

    @cached_property
    def _times(self) -> Times:
        return Times(self._document, self._dates)

    @cached_property
    def _moments(self) -> Moments:
        return Moments(self._document, self._dates, self._times, self._timezone)

    @cached_property
    def _currencies(self) -> Currencies:
        return Currencies(self._document)
