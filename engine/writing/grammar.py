"""The automaton of each kind of field."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from unmask.engine.writing.automaton import Automaton
from unmask.engine.writing.languages import AllOf, Delimited, Language, Length, ListOf, OneOf, Quoted, Words
from unmask.engine.writing.numerals import Numerals
from unmask.engine.writing.regular import Matching, TooComplex
from unmask.schemas.findings import may_be_absent
from unmask.schemas.formats import FORMATS
from unmask.schemas.plan import Kind, Slot

MAX_STATES = 10_000

NUMBER_KINDS = (Kind.INTEGER, Kind.NUMBER, Kind.DECIMAL)

_LEAP_YEAR = "[12][0-9](0[48]|[2468][048]|[13579][26])|(1[26]|2[048])00"
_YEAR = "[12][0-9]{3}"  # with any first digit, a model that starts on 03/03 would write the year 0303
_DAY = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_DATE = f"(({_YEAR})-({_DAY})|({_LEAP_YEAR})-02-29)"
_MINUTE = "([01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_MINUTE}(:[0-5][0-9](\.[0-9]{{1,6}})?)?(Z|[+-]{_MINUTE})?"
_KIND_PATTERNS = {
    Kind.DATE: _DATE,
    Kind.TIME: _TIME,
    Kind.DATETIME: f"{_DATE}[T ]{_TIME}",
    Kind.CURRENCY: "[A-Z]{3}",
}

_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_LABEL = "[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?"
_ATOM = "[A-Za-z0-9_!#$%&'*+/=?^`{|}~-]+"
_UUID = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_FORMAT_PATTERNS = {
    "email": rf"{_ATOM}(\.{_ATOM})*@({_LABEL}\.)+{_LABEL}",
    "hostname": rf"{_LABEL}(\.{_LABEL})*\.?",
    "ipv4": rf"{_OCTET}(\.{_OCTET}){{3}}",
    "ipv6": "[0-9a-fA-F:.]{2,45}",
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:[!#-;=?-\[\]_a-z~]+",
    "url": r"[A-Za-z][A-Za-z0-9+.-]*:\S+",
    **{name: _UUID for name in FORMATS if name.startswith("uuid")},
    "duration": "P([0-9]+W|([0-9]+Y)?([0-9]+M)?([0-9]+D)?(T([0-9]+H)?([0-9]+M)?([0-9]+S)?)?)",
}


def value_automaton(slot: Slot, *, many: bool) -> Automaton:
    """One value of the slot, or a list of them; or null, unless it is a choice that has to answer."""
    nullable = many or slot.kind is not Kind.CHOICE or may_be_absent(slot)
    rules = json.dumps({} if slot.options else dict(slot.rules), sort_keys=True, default=str)
    return _compiled(slot.kind, tuple(map(literal, slot.options)), rules, many, nullable)


def unruled_automaton(slot: Slot, *, many: bool) -> Automaton | None:
    """Any string, or any number, for a slot that allows only some of them."""
    if slot.kind is not Kind.INTEGER and not (slot.rules and slot.kind in (Kind.STRING, *NUMBER_KINDS)):
        return None
    return _compiled(Kind.STRING if slot.kind is Kind.STRING else Kind.NUMBER, (), "{}", many, True)


@cache
def opening_automaton() -> Automaton:
    """Whether a list of objects has a first row."""
    return Automaton(Delimited(Words(["[\n", "[ ", "[{", "[]", "null"])))


@cache
def closing_automaton() -> Automaton:
    """Whether another row follows this one."""
    return Automaton(Delimited(Words(["},\n", "}, ", "},{", "}\n", "} ", "}]"])))


def literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=512)
def _compiled(kind: Kind, options: tuple[str, ...], rules: str, many: bool, nullable: bool) -> Automaton:
    def whole(value: Language) -> Language:
        value = ListOf(value) if many else value
        return Delimited(OneOf(value, Words(["null"])) if nullable else value)

    if options:
        return Automaton(whole(Words(options)))
    for kept in _ever_fewer(json.loads(rules)):
        with suppress(TooComplex):
            return Automaton(whole(_value(kind, kept, many)), MAX_STATES)
    return Automaton(whole(_value(kind, {}, many)))


def _ever_fewer(rules: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A rule that would need too many states is left to validation."""
    for dropped in (
        (),
        ("maxLength", "multipleOf"),
        ("maxLength", "multipleOf", "minLength"),
        ("pattern", "allOf"),
    ):
        if rules and (not dropped or rules.keys() & dropped):
            yield {keyword: rule for keyword, rule in rules.items() if keyword not in dropped}


def _value(kind: Kind, rules: Mapping[str, Any], many: bool) -> Language:
    if kind in NUMBER_KINDS:
        whole = kind is Kind.INTEGER
        plain = Numerals(rules, whole=whole, commas=not many)
        return OneOf(plain, Quoted(Numerals(rules, whole=whole, commas=True)))
    patterns = [holder["pattern"] for holder in (rules, *rules.get("allOf", ())) if "pattern" in holder]
    if kind is not Kind.STRING:  # its rules are about the normalised value, which the model does not write
        patterns = patterns if kind in (Kind.DATE, Kind.CURRENCY) else []
        return Quoted(AllOf(Matching(f"^{_KIND_PATTERNS[kind]}$"), *map(Matching, patterns)))
    if form := _FORMAT_PATTERNS.get(rules.get("format", "")):
        patterns.append(f"^{form}$")
    length = Length(rules.get("minLength", 0), rules.get("maxLength"))
    return Quoted(AllOf(length, *map(Matching, patterns)), free=not patterns)
