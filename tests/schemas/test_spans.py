from datetime import date

import pytest

from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.spans import read_span
from unmask.schemas.values import ValueReader


def slot_of(**field):
    return compile_json_schema({"properties": {"x": {"type": "string", **field}}}).root.fields[0]


def read(text, **field):
    return read_span(slot_of(**field), ValueReader(text), text, 0, len(text))


def test_strings_are_as_printed_but_on_one_line():
    assert read(" 12  Mill Lane, \r\n  Leeds\n")[:3] == ("12  Mill Lane, Leeds", 1, 25)
    assert read(" \n") is None


def test_bounds_are_left_to_validation():
    assert read("too long", maxLength=3).value == "too long"
    assert read("900", type="integer", maximum=100).value == 900


def test_typed_values_are_read():
    assert read("2024-03-05", format="date").value == date(2024, 3, 5)
    assert read("soon", format="date") is None


def test_every_pattern_must_match():
    both = {"allOf": [{"pattern": r"^\p{Lu}"}, {"pattern": r"\d$"}]}
    assert [bool(read(text, **both)) for text in ("Ä1", "Äb", "a1")] == [True, False, False]


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [
        ("email", ["a.b+c@mail.example.org"], ["a@b", "to a@b.org", "a@b.org.", "a..b@c.org", "<a@b.org>"]),
        (
            "uri",
            ["https://example.org/a?b=1#c", "http://[::1]:80/", "mailto:a@b.org"],
            ["example.org", "Web:"],
        ),
        ("uri", ["urn:isbn:123"], ["http://", "http://a b", "http://a/%zz", "http://a:b/", "http://ü.de"]),
        ("uuid", ["123e4567-e89b-12d3-a456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
        ("ipv4", ["10.0.0.1"], ["10.0.0.256", "::1"]),
        ("hostname", ["a-b.example.org"], ["-a.org", "a_b.org"]),
        ("duration", ["P1DT2H", "P3W"], ["P", "PT", "3 days"]),
    ],
)
def test_formats(form, good, bad):
    assert [text for text in good + bad if read(text, format=form)] == good


def test_a_runaway_pattern_is_given_up_for_that_document_only():
    slot, text = slot_of(pattern=r"^(a|aa)+$"), "a" * 80 + "!"
    reader = ValueReader(text)
    readings = [read_span(slot, reader, text, start, len(text)) for start in range(10)]
    assert {reading.problem_code for reading in readings} == {"pattern_timeout"}
    assert read_span(slot, reader, text, 0, 2).problem_code == "pattern_timeout"
    assert read_span(slot, ValueReader("aa"), "aa", 0, 2).value == "aa"
