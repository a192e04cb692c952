from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from schema_strategies import assert_sound

from unmask.schemas.arrow import arrow_fields
from unmask.schemas.loading import load_plan
from unmask.schemas.record import Found, Status
from unmask.schemas.validation import blank, finish, instance, to_json

STRING = {"type": "string"}
DECIMAL = {"type": "string", "format": "decimal"}
AMBIGUOUS = Found(
    None, "03/04/2025", 5, 15, 0.8, "day and month are ambiguous; set --locale", "ambiguous_date"
)


def found(value):
    return Found(value, str(value), 0, 1, 0.9)


def judged(value):
    return Found(value, str(value), None, None, 0.9)


def finished(schema, **draft):
    plan = load_plan(schema)
    record = finish(plan, draft)
    assert_sound(plan, record)
    return record


def one(field, draft, required=True):
    return finished({"properties": {"x": field}, "required": ["x"] if required else []}, x=draft)


@pytest.mark.parametrize(
    ("field", "value", "code"),
    [
        ({"type": "integer"}, 2**63, "does_not_fit"),
        ({"type": "integer"}, Decimal("1.5"), "not_integer"),
        ({"type": "integer", "format": "int32"}, 2**31, "out_of_range"),
        ({"type": "number"}, Decimal(2**53 + 1), "does_not_fit"),
        ({"type": "number"}, Decimal("1e400"), "does_not_fit"),
        ({"type": "number"}, Decimal("1e-400"), "does_not_fit"),
        (DECIMAL, Decimal("0.0000000001"), "does_not_fit"),
        (DECIMAL, Decimal(10**29), "does_not_fit"),
        ({**DECIMAL, "minimum": 0}, Decimal(-1), "out_of_range"),
        ({"type": "number", "exclusiveMinimum": 0.1}, Decimal("0.1"), "out_of_range"),
        ({"type": "number", "multipleOf": 0.05}, Decimal("19.99"), "not_multiple"),
        ({**STRING, "maxLength": 2}, "abc", "wrong_length"),
        ({**STRING, "pattern": "^a"}, "ba", "pattern_mismatch"),
        ({**STRING, "format": "email"}, "ba", "wrong_format"),
        ({**STRING, "format": "date-time"}, datetime(2024, 1, 1), "missing_timezone"),
        ({"enum": [0, 1]}, True, "not_an_option"),
    ],
)
def test_a_bad_value_is_null_and_keeps_its_printed_form(field, value, code):
    record = one(field, found(value))
    assert (record.values, record.status, record.error_code) == ({"x": None}, Status.INVALID, code)
    assert record.evidence[0].text == str(value)
    assert record.error == f"x: {record.evidence[0].problem}."


@pytest.mark.parametrize(
    ("field", "value", "output"),
    [
        ({"type": "integer"}, 2**53 + 1, 2**53 + 1),
        ({"type": "number"}, Decimal("1024.03125"), 1024.03125),
        ({"type": "number", "multipleOf": 0.01, "maximum": 19.99}, Decimal("19.99"), 19.99),
        (DECIMAL, Decimal("9" * 29 + ".123456789000"), Decimal("9" * 29 + ".123456789")),
        (
            {**STRING, "format": "date-time"},
            datetime(2024, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))),
            datetime(2024, 1, 1, tzinfo=UTC),
        ),
    ],
)
def test_good_values_stay_exact(field, value, output):
    record = one(field, found(value))
    assert (record.values, record.status) == ({"x": output}, Status.OK)


def test_invalid_comes_before_incomplete_and_both_are_told():
    schema = {"properties": {"a": STRING, "b": {**STRING, "format": "date"}}, "required": ["a"]}
    record = finished(schema, b=AMBIGUOUS)
    assert (record.status, record.error_code) == (Status.INVALID, "ambiguous_date")
    assert "--locale" in record.error and "Not found: a" in record.error
    assert finished(schema).status is Status.INCOMPLETE


def test_defaults_and_examples_never_fill_a_value_but_constants_do():
    assert one({**STRING, "default": "a", "examples": ["b"]}, None, required=False).values == {"x": None}
    assert one({"const": "v2"}, None).values == {"x": "v2"}


def test_an_absent_object_is_null_unless_it_is_required():
    place = {"type": "object", "properties": {"town": STRING, "v": {"const": 1}}, "required": ["town"]}
    assert one(place, {"town": None}, required=False).values == {"x": None}
    assert one({"anyOf": [place, {"type": "null"}]}, {"town": None}).status is Status.OK
    record = one(place, {"town": None})
    assert record.values == {"x": {"town": None, "v": 1}} and "x.town" in record.error


def test_a_forced_choice_does_not_conjure_its_object():
    pet = {"properties": {"name": STRING, "tame": {"type": "boolean"}}, "required": ["name", "tame"]}
    record = one(pet, {"tame": judged(False)}, required=False)
    assert (record.values, record.status, record.evidence) == ({"x": None}, Status.OK, [])
    assert finished("x: {tame: bool}?", x={"tame": judged(False)}).values == {"x": {"tame": False}}


def test_evidence_follows_the_indexes_of_the_output():
    rows = [{"d": None}, {"d": AMBIGUOUS}, {"d": found(date(2025, 1, 2))}, {"d": found(date(2025, 1, 2))}]
    record = finished("rows: [{d: date}], days: [date]", rows=rows, days=[None, AMBIGUOUS, rows[2]["d"]])
    assert [item.field for item in record.evidence] == [
        "rows[0].d",
        "rows[1].d",
        "rows[2].d",
        "days[0]",
        "days[1]",
    ]
    assert record.values["days"] == [None, date(2025, 1, 2)]


@pytest.mark.parametrize(
    ("rules", "items", "required", "output", "status"),
    [
        ({}, "", False, [], Status.OK),
        ({}, "aba", True, ["a", "b", "a"], Status.OK),
        ({"uniqueItems": True, "maxItems": 2}, "aab", True, ["a", "b"], Status.OK),
        ({"maxItems": 2}, "abc", True, None, Status.INVALID),
        ({"minItems": 2}, "a", True, None, Status.INVALID),
        ({"minItems": 1}, "", True, [], Status.INCOMPLETE),
        ({"minItems": 1}, "", False, None, Status.OK),
    ],
)
def test_lists(rules, items, required, output, status):
    record = one({"type": "array", "items": STRING, **rules}, list(map(found, items)), required)
    assert (record.values["x"], record.status) == (output, status)
    assert len(record.evidence) == len(output or items)


def test_the_json_form():
    number = {"type": "number", "format": "decimal"}
    properties = {"a": DECIMAL, "b": number, "c": {**STRING, "format": "date"}, "gone": STRING, "null": {}}
    plan = load_plan({"properties": properties, "required": ["null"]})
    record = finish(
        plan, {"a": found(Decimal("1.50")), "b": found(Decimal("2.5")), "c": found(date(2024, 1, 2))}
    )
    assert to_json(plan, record.values) == {"a": "1.50", "b": 2.5, "c": "2024-01-02", "null": None}
    assert instance(plan, record) == record.values


def test_parts_of_only_nulls_read_as_one_table_with_the_rest(tmp_path):
    plan = load_plan("n: int, day: date, kg: number, seen: [string], at: {town}?")
    full = {
        "n": found(2**53 + 1),
        "day": found(date(2025, 5, 1)),
        "seen": [found("moth")],
        "at": {"town": found("Ely")},
    }
    records = [blank(plan, Status.EMPTY), finish(plan, {}), finish(plan, full)]
    for index, record in enumerate(records):
        table = pa.Table.from_pylist([record.values], schema=pa.schema(arrow_fields(plan)))
        pq.write_table(table, tmp_path / f"{index}.parquet")
    assert pq.read_table(tmp_path).to_pylist() == [record.values for record in records]
