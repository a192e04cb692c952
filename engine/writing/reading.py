"""Turns what a model wrote in a hole into typed values."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import accumulate
from typing import Any

from unmask.engine.writing.automaton import DEAD, Vocabulary
from unmask.engine.writing.grammar import NUMBER_KINDS, unruled_automaton
from unmask.engine.writing.hole import Pick
from unmask.schemas.findings import explain
from unmask.schemas.plan import Kind, Slot
from unmask.schemas.record import Found
from unmask.schemas.rules import Rejected

OVERRULED = "overruled"

_STRING = rb'"(?:[^"\\]|\\.)*"'
_VALUE = re.compile(rb'%b|(?:[^\s,\]{}"]|,(?=\d))+' % _STRING)
_ITEM = re.compile(rb'%b|[^\s,\[\]{}"]+|\]' % _STRING)
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_MOMENTS: dict[Kind, Any] = {Kind.DATE: date, Kind.TIME: time, Kind.DATETIME: datetime}
_BENT = Rejected(
    OVERRULED,
    "is what the field's rules left of a value that breaks them; check the document, or relax the rules",
)


def read_hole(
    slot: Slot, many: bool, picks: Sequence[Pick], vocabulary: Vocabulary
) -> tuple[bytes, list[Found]]:
    """What an ended hole holds without the punctuation after it, and its values without their offsets."""
    pieces = [vocabulary.pieces[pick.token] for pick in picks]
    written, ends = b"".join(pieces), list(accumulate(map(len, pieces)))
    bent = set(_bent(slot, many, picks, vocabulary))
    is_list = written.lstrip().startswith(b"[")
    found = []
    for match in (_ITEM if is_list else _VALUE).finditer(written):
        if match[0] not in (b"]", b"null"):
            # A number's end is decided by the token after it.
            stop = match.end() + match[0][-1:].isdigit() if is_list else len(written)
            own = [at for at, end in enumerate(ends) if end > match.start() and end - len(pieces[at]) < stop]
            confidence = min(picks[at].chance for at in (own if is_list else range(len(picks))))
            if item := _typed(slot, match[0].decode(), confidence, not bent.isdisjoint(own)):
                found.append(item)
        if match[0] == b"]" or not is_list:
            break
    return written[: match.end()], found


def _bent(slot: Slot, many: bool, picks: Sequence[Pick], vocabulary: Vocabulary) -> Iterator[int]:
    """Where the rules, and not the type, changed a number, or made a string end sooner or later."""
    if slot.kind in (Kind.DATE, Kind.DATETIME):  # the digits of 12/03 also fit a year
        wishes = [b"" if pick.overruled is None else vocabulary.pieces[pick.overruled] for pick in picks]
        yield from (at for at, wish in enumerate(wishes) if wish.startswith((b"/", b".")))
    if all(pick.overruled is None for pick in picks) or not (unruled := unruled_automaton(slot, many=many)):
        return
    state = unruled.start
    for at, pick in enumerate(picks):
        piece = vocabulary.pieces[pick.token]
        wanted = b"" if pick.overruled is None else vocabulary.pieces[pick.overruled]
        matters = slot.kind is not Kind.STRING or (b'"' in piece) != (b'"' in wanted)
        if wanted and matters and unruled.walk(state, wanted) != DEAD:
            yield at
        state = unruled.walk(state, piece)


def _typed(slot: Slot, written: str, confidence: float, is_bent: bool) -> Found | None:
    text = json.loads(written) if written.startswith('"') else written
    value: Any
    if slot.kind is Kind.CHOICE:
        value = json.loads(written)
    elif slot.kind in NUMBER_KINDS:
        text = text.rstrip(",")
        if "," in text and not _GROUPED.fullmatch(text):
            problem = f"{text!r:.60} has commas that do not mark thousands; check the document"
            return Found(None, text, None, None, confidence, problem, "ambiguous_number")
        value = Decimal(text.replace(",", ""))
    elif not text.strip():
        return None
    elif slot.kind in _MOMENTS:
        value = _MOMENTS[slot.kind].fromisoformat(text)
    else:  # a stray space comes of a token such as ` Leeds`, unless a rule asked for it
        value = text = text if slot.rules.keys() & {"pattern", "minLength"} else text.strip()
    text = text.encode(errors="replace").decode()  # an escape may give half a surrogate pair
    if is_bent:
        return Found(value, text, None, None, confidence, explain(text, _BENT), OVERRULED)
    return Found(value, text, None, None, confidence)
