"""What a person types or selects, as a value of a field, and where that value is printed."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from heapq import nsmallest
from typing import Any

from unmask.pipelines.documents import valid_unicode
from unmask.review.fields import NUMBERS, parse_shown
from unmask.schemas.plan import Kind, Slot
from unmask.schemas.rules import Rejected, accept
from unmask.schemas.spans import read_span
from unmask.schemas.values import Reading, ValueReader

Span = tuple[int, int]

_TOKEN = re.compile(r"\d+|[^\W\d]+|[^\w\s]")
_PLACES_TRIED = 20_000
_EXPECTED = {
    Kind.INTEGER: "a whole number, such as 12",
    Kind.NUMBER: "a number, such as 1234.5",
    Kind.DECIMAL: "a number, such as 1234.50",
    Kind.DATE: "a date, such as 2026-03-31",
    Kind.DATETIME: "a date and time, such as 2026-03-31T14:30+01:00",
    Kind.TIME: "a time, such as 14:30",
    Kind.CURRENCY: "a currency, such as EUR",
    Kind.CHOICE: "one of the options",
}


class Misfit(Exception):
    """The message tells a person what is wrong with their input."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.span = span


class Reader:
    """For one document, by the rules and with the locale that the run had."""

    def __init__(self, text: str, settings: Mapping[str, Any]) -> None:
        self.text = text
        self._conventions = {name: settings.get(name) for name in ("locale", "timezone")}
        self._values = ValueReader(text, **self._conventions)

    def selected(self, slot: Slot, span: Span) -> tuple[Any, Span]:
        reading = self._read(slot, span)
        printed = self.text[span[0] : span[1]].strip()
        if reading is None:
            _checked(slot, printed if slot.kind is Kind.STRING else None, printed)
            raise Misfit("Select the value's text.")
        if reading.problem:
            advice = f"{reading.problem.split(';')[0]}. Type {_EXPECTED.get(slot.kind, 'the value')}."
            raise Misfit(advice, (reading.start, reading.end))
        return _checked(slot, reading.value, printed), (reading.start, reading.end)

    def typed(self, slot: Slot, text: str) -> Any:
        """Takes the form that the page shows, and any that a document might print."""
        text = valid_unicode(text if slot.kind is Kind.CHOICE else text.strip())
        value = parse_shown(slot, text)
        if value is None and slot.kind not in (Kind.CHOICE, Kind.CONST):
            value = self._as_printed(slot, text.upper() if slot.kind is Kind.CURRENCY else text)
        return _checked(slot, value, text)

    def stands_at(self, slot: Slot, value: Any, span: Span) -> bool:
        """Whether this text is the value, or is an ambiguous one that a person has settled."""
        if not 0 <= span[0] < span[1] <= len(self.text):
            return False
        if slot.kind is Kind.STRING:
            return _letters(self.text[span[0] : span[1]]) == _letters(str(value))
        reading = self._read(slot, span)
        return reading is not None and (reading.problem is not None or _is_value(slot, reading, value))

    def place_of(self, slot: Slot, value: Any, near: int) -> Span | None:
        """The nearest place where the value is printed."""
        if slot.kind is Kind.STRING:
            return min(self._printed(value), key=lambda span: abs(span[0] - near), default=None)
        if slot.kind in (Kind.CHOICE, Kind.CONST):
            return None
        tokens = (token.span() for token in _TOKEN.finditer(self.text))
        for span in nsmallest(_PLACES_TRIED, tokens, key=lambda span: abs(span[0] - near)):
            if (reading := self._read(slot, span)) and _is_value(slot, reading, value):
                return reading.start, reading.end
        return None

    def other_reading(self, slot: Slot, value: Any, text: str) -> Any:
        """What the document means by the typed text, if that is another number: there, 1.498 may be 1498."""
        for span in self._printed(text.strip()) if slot.kind in NUMBERS else ():
            reading = self._read(slot, span)
            if reading and reading[1:4] == (*span, None) and not _is_value(slot, reading, value):
                return reading.value
        return None

    def _read(self, slot: Slot, span: Span) -> Reading | None:
        return read_span(slot, self._values, self.text, *span)

    def _printed(self, value: str) -> Iterator[Span]:
        words = r"\s+".join(map(re.escape, value.split()))
        # Not inside a longer word or number, in scripts that have spaces.
        edge = "[0-9A-Za-zÀ-ɏ]"
        pattern = rf"(?!(?<={edge}){edge}){words}(?!(?<={edge}){edge})"
        exact = [found.span() for found in re.finditer(pattern, self.text)]
        yield from exact or (found.span() for found in re.finditer(pattern, self.text, re.IGNORECASE))

    def _as_printed(self, slot: Slot, text: str) -> Any:
        alone = ValueReader(text, **self._conventions)
        reading = alone.read(slot.kind, 0, len(text))
        if reading is None:
            return None
        for start, end in ((0, reading.start), (reading.end, len(text))):
            is_unit = slot.kind in NUMBERS and alone.read(Kind.CURRENCY, start, end)
            if _letters(text[start:end]) and not is_unit:
                return None
        if reading.problem is None:
            return reading.value
        # The document may settle what the text alone leaves open.
        for span in self._printed(text):
            if (settled := self._read(slot, span)) and not settled.problem:
                return settled.value
        raise Misfit(f"{reading.problem.split(';')[0]}. Type {_EXPECTED[slot.kind]}.")


def _checked(slot: Slot, value: Any, text: str) -> Any:
    quoted = f"“{text if len(text) <= 40 else text[:39] + '…'}”"
    if value is None:
        raise Misfit(f"{quoted} is not {_EXPECTED.get(slot.kind, 'a value of this field')}.")
    try:
        return accept(slot, value)
    except Rejected as rejection:
        # What follows the semicolon is advice for the schema's author.
        raise Misfit(f"{quoted} {rejection.message.rsplit('; ', 1)[0]}.") from None


def _is_value(slot: Slot, reading: Reading, value: Any) -> bool:
    try:
        return reading.problem is None and accept(slot, reading.value) == value
    except Rejected:
        return False


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text).casefold())) or text.strip("() \t.")
