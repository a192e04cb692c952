import json
import random
import re
from datetime import date
from decimal import Decimal
from itertools import product

import pytest
import regex

from unmask.engine.writing import grammar
from unmask.engine.writing.automaton import DEAD, Automaton, Vocabulary
from unmask.engine.writing.regular import Matching
from unmask.schemas.plan import Kind, Slot
from unmask.schemas.rules import Rejected, check_number


def allows(automaton, text):
    return automaton.accepts(automaton.walk(automaton.start, text.encode()))


def hole(kind, many=False, options=(), **rules):
    return grammar.value_automaton(Slot(name="x", kind=kind, rules=rules, options=options), many=many)


def strings(letters, longest):
    return ["".join(each) for length in range(longest + 1) for each in product(letters, repeat=length)]


@pytest.mark.parametrize("kind", [Kind.INTEGER, Kind.NUMBER])
@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"minimum": 0},
        {"exclusiveMinimum": 0, "maximum": 105},
        {"minimum": -15, "exclusiveMaximum": -0.5},
        {"minimum": 0.05, "maximum": 10.5, "multipleOf": 0.25},
        {"exclusiveMinimum": -1.05, "exclusiveMaximum": 0},
        {"multipleOf": 15, "minimum": -100},
        {"multipleOf": 1.5},
    ],
)
def test_a_number_is_allowed_just_when_validation_would_accept_it(kind, rules):
    def is_valid(text):
        if not re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text):
            return False
        try:
            check_number(rules, Decimal(text))
        except Rejected:
            return False
        return kind is Kind.NUMBER or Decimal(text) % 1 == 0

    automaton = hole(kind, **rules)
    texts = strings("-.015", 5)
    assert [text for text in texts if allows(automaton, f" {text}\n")] == list(filter(is_valid, texts))


@pytest.mark.parametrize(
    "pattern",
    [
        *("ab", "^a", "b$", "^a|b$", "^$", r"^(a|bé)*\d{2}$", r"^[^a]{1,2}?a+$", r"^\w{2,}$", "(?i)^AÉ?$"),
        *(r"^\p{L}\.?(?P<n>1|b){,2}$", r"^[]a-b]+\x31$", r"^(a*)*b?$", r"\Aa.\Z", "^(?:a|)(^b)?$"),
    ],
)
def test_a_pattern_allows_the_strings_that_it_matches(pattern):
    automaton, texts = Automaton(Matching(pattern)), strings("abé1.", 4)
    assert [text for text in texts if allows(automaton, text)] == [
        t for t in texts if regex.search(pattern, t)
    ]


@pytest.mark.parametrize(
    "pattern", [r"^(?!ab)\w+$", r"\ba\b", r"^(a|b)\1$", "(?x) a b", "(a|b)*a(a|b){14}$|^1"]
)
def test_a_pattern_beyond_an_automaton_forbids_no_valid_string(pattern, monkeypatch):
    monkeypatch.setattr(grammar, "MAX_STATES", 300)
    automaton = hole(Kind.STRING, pattern=pattern)
    valid = [text for text in strings("ab1 ", 3) if regex.search(pattern, text)]
    assert valid and all(allows(automaton, json.dumps(text)) for text in valid)


def test_only_days_of_the_calendar_are_dates():
    automaton = hole(Kind.DATE)
    for year, month, day in product((0, 303, 1900, 2000, 2023, 2024, 3032), range(14), range(33)):
        try:
            exists = 1000 <= date(year, month, day).year < 3000
        except ValueError:
            exists = False
        assert allows(automaton, f' "{year:04}-{month:02}-{day:02}",') == exists


@pytest.mark.parametrize(
    ("automaton", "legal", "illegal"),
    [
        (hole(Kind.STRING), [' "a\\"\\u00e9日",\n', "null}"], [' "a\n"', ' "\\x"', ' "a"b', " a", ' "a']),
        (hole(Kind.STRING, minLength=2, maxLength=3), ['"日本"', '"a\\nb"'], ['"日"', '"abcd"']),
        (hole(Kind.STRING, format="email"), ['"a.b@c.org"'], ['"a b@c.org"', '"a@c"']),
        (hole(Kind.NUMBER), [" 1,250.5\n", " 1e-3,", ' "12"', " 7, "], [" 1", " 01\n", " 1 250", " 1,"]),
        (hole(Kind.CHOICE, options=(1, 10, "a")), [" 1,", " 10}", ' "a"'], [" 1", " 11,", " null", ' "b"']),
        (hole(Kind.INTEGER, many=True, maximum=5), [" []", " [1,2]", " [\n  5\n]"], [" [6]", " [1,]", " 1,"]),
    ],
)
def test_each_type_is_spelled_as_json(automaton, legal, illegal):
    assert [text for text in legal + illegal if allows(automaton, text)] == legal


def test_bytes_are_allowed_just_when_they_begin_utf8():
    automaton = hole(Kind.STRING)
    inside = automaton.walk(automaton.start, b'"')
    edges = [0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xE0, 0xED, 0xF0, 0xF4, 0xF5]
    for piece in map(bytes, product(edges, repeat=3)):
        endings = (
            piece + tail for tail in (b"", b"\x80", b"\xa0\x80", b"\x80\x80", b"\x90\x80\x80", b"\x80" * 3)
        )
        is_fine = any(each.decode(errors="ignore").encode() == each for each in endings)
        assert (automaton.walk(inside, piece) != DEAD) == is_fine, piece


def test_walking_a_whole_vocabulary_equals_walking_each_token():
    chance = random.Random(0)
    text = ' "Zoë 日本-12",\n"😀a\\n"]'.encode()
    pieces = [b"", *(text[at : at + length] for at in range(len(text)) for length in range(1, 6))]
    vocabulary = Vocabulary(pieces)
    for automaton in (hole(Kind.STRING, pattern=r"^[\w ]+-\d"), hole(Kind.STRING, many=True, maxLength=4)):
        state = automaton.walk(automaton.start, b" [") or automaton.start
        for _ in range(30):
            after = [automaton.walk(state, piece) if piece else DEAD for piece in pieces]
            assert automaton.walk_all(state, vocabulary).tolist() == after
            state = chance.choice([each for each in after if each != DEAD] or [automaton.start])
