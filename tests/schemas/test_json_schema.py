import copy
import subprocess
import sys
from datetime import date

import pyarrow as pa
import pytest
from schema_strategies import violations

from unmask.schemas.arrow import arrow_fields
from unmask.schemas.errors import SchemaError
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.plan import Kind

STRING = {"type": "string"}
NULL = {"type": "null"}


def plan_of(field, name="x", **rest):
    return compile_json_schema({"type": "object", "properties": {name: field}, "required": [name], **rest})


def node_of(field, **rest):
    return plan_of(field, **rest).root.fields[0]


@pytest.mark.parametrize(
    ("field", "column"),
    [
        (STRING, pa.string()),
        ({"description": "untyped"}, pa.string()),
        ({"type": "integer"}, pa.int64()),
        ({"type": "number"}, pa.float64()),
        ({"type": ["integer", "number"]}, pa.float64()),
        ({"anyOf": [{"type": "integer"}, {"type": "number"}]}, pa.float64()),
        ({"type": "boolean"}, pa.bool_()),
        ({"type": "number", "format": "decimal"}, pa.decimal128(38, 9)),
        ({"type": "string", "format": "decimal", "multipleOf": 0.01}, pa.decimal128(38, 2)),
        ({"anyOf": [{"type": "number"}, STRING]}, pa.decimal128(38, 9)),
        ({"type": "string", "format": "date"}, pa.date32()),
        ({"type": "string", "format": "date-time"}, pa.timestamp("us", "UTC")),
        ({"type": "string", "format": "time"}, pa.time64("us")),
        ({"enum": [1, 2]}, pa.int64()),
        ({"enum": [1, 2.5]}, pa.float64()),
        ({"type": "number", "enum": [1, 2]}, pa.float64()),
        ({"const": True}, pa.bool_()),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, pa.list_(pa.string())),
        ({"items": {"properties": {"n": {"type": "integer"}}}}, pa.list_(pa.struct({"n": pa.int64()}))),
    ],
)
def test_column_types(field, column):
    assert arrow_fields(plan_of(field)) == [pa.field("x", column)]


@pytest.mark.parametrize(
    "field",
    [
        {"type": ["string", "null"]},
        {"type": ["string", None]},
        {"type": "string", "nullable": True},
        {"type": "string", "x-nullable": True},
        {"anyOf": [STRING, NULL]},
        {"oneOf": [{"const": None}, STRING]},
        {"enum": ["a", "b", None]},
        {"type": ["string", "null"], "enum": ["a", "b"]},
        {"type": "string", "enum": ["a", "b"], "nullable": True},
        {"allOf": [{"$ref": "#/$defs/S"}], "nullable": True},
    ],
)
def test_every_spelling_of_nullable(field):
    original = copy.deepcopy(field)
    plan = plan_of(field, **{"$defs": {"S": STRING}})
    assert plan.root.fields[0].nullable
    assert None not in plan.root.fields[0].options
    assert violations(plan.json_schema, {"x": None}) == violations(plan.json_schema, {"x": "a"}) == []
    assert field == original


@pytest.mark.parametrize(
    "field",
    [
        {"type": "string", "enum": ["a", "b", None]},
        {"allOf": [{"type": ["string", "null"]}, STRING]},
        {"oneOf": [{"type": ["string", "null"]}, NULL]},
    ],
)
def test_null_must_pass_every_part(field):
    assert not node_of(field).nullable


@pytest.mark.parametrize(
    ("rules", "options"),
    [
        ({"minimum": 1, "maximum": 5}, (1, 2, 3, 4, 5)),
        ({"minimum": 0, "maximum": 10}, tuple(range(11))),
        ({"exclusiveMinimum": 0, "exclusiveMaximum": 3.5}, (1, 2, 3)),
        ({"minimum": 0, "exclusiveMinimum": True, "maximum": 2}, (1, 2)),
        ({"minimum": 1, "maximum": 100, "multipleOf": 25}, (25, 50, 75, 100)),
        ({"minimum": 1, "maximum": 100}, ()),
        ({"minimum": 1}, ()),
    ],
)
def test_small_ranges_are_judged_and_wide_ones_copied(rules, options):
    slot = node_of({"type": "integer", **rules})
    assert (slot.kind, slot.options) == (Kind.CHOICE if options else Kind.INTEGER, options)


def test_all_of_keeps_every_field_and_the_tightest_rules():
    base = {"properties": {"n": {"type": "number", "minimum": 0, "multipleOf": 4}}, "required": ["n"]}
    more = {"properties": {"n": {"type": "integer", "minimum": 5, "multipleOf": 6}, "s": STRING}}
    n, s = compile_json_schema(
        {"definitions": {"a/b": base}, "allOf": [{"$ref": "#/definitions/a~1b"}, more]}
    ).root.fields
    assert (n.kind, n.required, n.rules) == (Kind.INTEGER, True, {"minimum": 5, "multipleOf": 12})
    assert not s.required


def test_the_nearest_description_wins_and_a_title_can_stand_in():
    definitions = {"$defs": {"S": {**STRING, "description": "far"}}}
    assert node_of({"$ref": "#/$defs/S", "description": "near"}, **definitions).description == "near"
    assert node_of({**STRING, "title": "Tax number"}).description == "Tax number"
    assert node_of({**STRING, "title": "X"}).description == ""


@pytest.mark.parametrize(
    "wrap",
    [
        lambda s: {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": s}},
        lambda s: {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": s}}},
        lambda s: {"type": "function", "function": {"name": "n", "parameters": s}},
    ],
)
def test_wrapped_schemas(wrap):
    schema = {"properties": {"schema": {"$ref": "#/$defs/S"}}, "$defs": {"S": STRING}}
    assert compile_json_schema(wrap(schema)) == compile_json_schema(schema)


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"$ref": "#"}, "recursive"),
        ({"type": "array", "items": {"$ref": "#/properties/x"}}, "recursive"),
        ({"$ref": "other.json#/a"}, "outside"),
        ({"$ref": "#/$defs/Gone"}, "points at nothing"),
        ({"type": "object"}, "free-form"),
        ({"type": "object", "additionalProperties": STRING}, "free-form"),
        ({"properties": {"_id": STRING}}, "starting with `_`"),
        ({"properties": {"a": STRING}, "required": ["b"]}, "not in `properties`"),
        (
            {
                "allOf": [
                    {"properties": {"a": STRING}, "additionalProperties": False},
                    {"properties": {"b": STRING}},
                ]
            },
            "no value",
        ),
        ({"type": ["string", "integer"]}, "one type"),
        ({"oneOf": [{"properties": {"a": STRING}}, {"properties": {"b": STRING}}]}, "one type"),
        ({"enum": ["a", 1]}, "one type"),
        ({"type": "string", "enum": ["yes", False]}, "not of the field's type"),
        ({"enum": [2**70, 1]}, "64-bit"),
        ({"items": {"type": "array"}}, "list of lists"),
        ({"type": "array", "items": [STRING]}, "one schema"),
        ({**STRING, "not": {"const": "a"}}, "`not` is not supported"),
        ({"type": "array", "contains": STRING}, "`contains` is not supported"),
        ({**STRING, "format": "regex"}, "not supported"),
        ({**STRING, "pattern": "(a"}, "not a regular expression"),
        ({**STRING, "pattern": "((a{1000}){1000}){1000}"}, "repeats"),
        ({**STRING, "required": True}, "list of names"),
        ({"type": "date"}, '"format": "date"'),
        ({"type": "number", "minimum": 5, "maximum": 1}, "no value has"),
        ({"type": "number", "minimum": "5"}, "must be a number"),
        (NULL, "no value"),
        ("string", "expected a schema"),
    ],
)
def test_refusals_name_the_field(field, cause):
    with pytest.raises(SchemaError, match=r"^field 'x") as refusal:
        plan_of(field)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("schema", [{}, {"name": "string"}, {"type": "array", "items": STRING}, [STRING]])
def test_the_root_must_have_fields(schema):
    with pytest.raises(SchemaError, match="object with"):
        compile_json_schema(schema)


def test_limits():
    deep = STRING
    for _ in range(17):
        deep = {"properties": {"a": deep}}
    doubling = {f"D{n}": {"allOf": [{"$ref": f"#/$defs/D{n + 1}"}] * 2} for n in range(25)} | {"D25": STRING}
    cyclic = {"properties": {}}
    cyclic["properties"]["a"] = cyclic
    for schema, cause in [
        (deep, "16 deep"),
        ({"properties": {f"f{n}": STRING for n in range(2001)}}, "2,000 fields"),
        ({"properties": {"a": {"$ref": "#/$defs/D0"}}, "$defs": doubling}, "50,000 parts"),
        (cyclic, "contains itself"),
    ]:
        with pytest.raises(SchemaError, match=cause):
            compile_json_schema(schema)


def test_the_recorded_schema_is_plain_json():
    assert (
        plan_of({"enum": (date(2024, 1, 2), "never")}).json_schema["properties"]["x"]["enum"][0]
        == "2024-01-02"
    )


@pytest.mark.parametrize(
    ("name", "field", "fix"),
    [
        ("callSummary", STRING, "cannot write new text"),
        ("issue", {**STRING, "description": "Summarise the complaint"}, "cannot write new text"),
        ("urgency", {"type": "integer"}, "urgency: 1..5"),
        ("sentiment_score", {"type": "number", "minimum": -1, "maximum": 1}, "range"),
        ("sentiment", STRING, "list its options"),
        ("code", {**STRING, "maxlength": 3}, "did you mean `maxLength`"),
        ("tags", {"type": "array", "items": STRING, "pattern": "a"}, "does nothing on this type"),
        ("phone", {**STRING, "format": "phone"}, "unchecked"),
    ],
)
def test_warnings_say_the_fix(name, field, fix):
    (warning,) = plan_of(field, name).warnings
    assert name in warning and fix in warning


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("summary_date", STRING),
        ("summary", {**STRING, "description": "The summary, as printed"}),
        ("description", STRING),
        ("priority", STRING),
        ("rating", {"type": "number"}),
        ("urgency", {"type": "integer", "minimum": 1, "maximum": 5}),
        ("sentiment", {"enum": ["good", "bad"], "x-order": 1, "examples": ["good"]}),
    ],
)
def test_no_false_alarms(name, field):
    assert plan_of(field, name).warnings == ()


def test_what_the_engine_uses_needs_no_heavy_package():
    code = (
        "import sys, unmask.schemas.json_schema, unmask.schemas.spans, unmask.schemas.validation;"
        "print(*{'pydantic', 'pyarrow', 'polars', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
