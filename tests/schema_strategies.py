"""Generated schemas and drafts, and an independent check of the records that come of them."""

import json
import re
from datetime import UTC, datetime, time
from decimal import Decimal, localcontext

import jsonschema
import pyarrow as pa
from hypothesis import strategies as st

from unmask.schemas.arrow import arrow_fields
from unmask.schemas.plan import Array, Kind, Struct
from unmask.schemas.record import Found, Status
from unmask.schemas.validation import to_json

NAMES = ["name", "total", "due date", "größe", "items", "type", "kind", "code"]
WORDS = ["a", "AB-12", "paid", "Zoë Adler", "ann@example.org", "https://example.org/a?b=1", "10.0.0.1", "42"]
WORDS += ["123e4567-e89b-12d3-a456-426614174000", "a b@c", "http://a b"]


def _some(always, **optional):
    return st.fixed_dictionaries({key: st.just(value) for key, value in always.items()}, optional=optional)


_pick = st.sampled_from
_BOUNDS = {"minimum": _pick([-5, 0, 0.5]), "exclusiveMaximum": _pick([11, 100.5, 10**6])}
_LEAVES = st.one_of(
    _some({"type": "string"}, minLength=st.integers(0, 3), maxLength=st.integers(3, 20)),
    _some({"type": "string"}, pattern=_pick([r"^[A-Z]{2}-\d+$", "a", r"^\w+$"])),
    _some({"type": "string"}, format=_pick(["email", "uri", "uuid", "ipv4"])),
    _some({"type": "string"}, format=_pick(["date", "date-time", "time", "currency", "decimal"])),
    _some({"type": "integer"}, **_BOUNDS, multipleOf=_pick([2, 5])),
    _some({"type": "number"}, **_BOUNDS, multipleOf=_pick([0.01, 0.25]), format=st.just("decimal")),
    _some({"type": "integer", "minimum": 1, "maximum": 5}),
    _some({"type": "boolean"}),
    _pick([["low", "mid", "high"], [1, 2, 3], [0.5, 2]]).map(lambda options: {"enum": options}),
    _some({"oneOf": [{"const": "in"}, {"const": "out"}]}),
    _pick(["v1", 7, True]).map(lambda value: {"const": value}),
)


@st.composite
def json_schemas(draw, max_depth=2):
    """Supported schemas in standard spellings, so that any validator reads them as unmask does."""
    definitions = {}

    def spelled(schema):
        spelling = draw(_pick(["plain", "plain", "types", "anyOf", "oneOf", "ref", "allOf"]))
        if spelling == "types" and isinstance(schema.get("type"), str):
            return {**schema, "type": [schema["type"], "null"]}
        if spelling in ("anyOf", "oneOf"):
            return {spelling: [schema, {"type": "null"}]}
        if spelling == "ref":
            name = f"D{len(definitions)}"
            definitions[name] = schema
            return {"$ref": f"#/$defs/{name}"}
        if spelling == "allOf" and "additionalProperties" not in schema:
            return {"allOf": [{key: value} for key, value in schema.items()]}
        return schema

    def an_object(depth):
        names = draw(st.lists(_pick(NAMES), min_size=1, max_size=3, unique=True))
        return {
            **draw(_some({"type": "object"}, additionalProperties=st.just(False))),
            "properties": {name: a_field(depth + 1) for name in names},
            "required": [name for name in names if draw(st.booleans())],
        }

    def a_field(depth, listed=False):
        shapes = ["leaf", "leaf"] + ["object"] * (depth <= max_depth) + ["list"] * (not listed)
        shape = draw(_pick(shapes))
        if shape == "list":
            rules = {
                "minItems": st.integers(0, 2),
                "maxItems": st.integers(2, 3),
                "uniqueItems": st.booleans(),
            }
            return spelled({**draw(_some({"type": "array"}, **rules)), "items": a_field(depth, listed=True)})
        return spelled(an_object(depth) if shape == "object" else draw(_LEAVES))

    root = an_object(0)
    return {**root, "$defs": definitions} if definitions else root


_NUMBERS = st.one_of(
    st.integers(-10, 120).map(Decimal),
    st.decimals(-10, 120, places=2),
    _pick(["1e400", "9007199254740993", "0.1234567890123456789", "1E+3", "-0.0", "9" * 30]).map(Decimal),
)
_VALUES = {
    Kind.STRING: _pick(WORDS) | st.text(max_size=6),
    Kind.CURRENCY: _pick(["EUR", "USD"]),
    Kind.INTEGER: st.integers(-10, 120) | _pick([2**63 - 1, 2**63, -(2**63) - 1]),
    Kind.NUMBER: _NUMBERS,
    Kind.DECIMAL: _NUMBERS,
    Kind.DATE: st.dates(),
    Kind.DATETIME: st.datetimes(timezones=_pick([UTC, UTC, None])),
    Kind.TIME: st.times(),
}


@st.composite
def drafts(draw, node):
    """Anything that a model could find for a node, rule-breaking and rejected values included."""
    if isinstance(node, Struct):
        children = [child for child in node.fields if getattr(child, "kind", None) is not Kind.CONST]
        return {child.name: draw(drafts(child)) for child in children}
    if isinstance(node, Array):
        return draw(st.lists(drafts(node.item), max_size=4))
    luck = draw(st.integers(0, 11))
    if luck in (9, 10):
        return None
    if luck == 11:
        return Found(None, "07/02", 0, 5, 0.5, "it is ambiguous", "ambiguous_date")
    if node.kind is Kind.CHOICE:
        return Found(draw(_pick(node.options)), "", None, None, 0.9)
    value = draw(_VALUES[node.kind])
    return Found(value, str(value), 0, 1, 0.9)


_FORMATS = jsonschema.FormatChecker(["email", "uuid", "ipv4", "date"])
_FORMATS.checks("uri")(lambda v: not isinstance(v, str) or re.fullmatch(r"[a-zA-Z][\w+.-]*:[!-~]+", v))
_FORMATS.checks("date-time", ValueError)(lambda v: not isinstance(v, str) or datetime.fromisoformat(v).tzinfo)
_FORMATS.checks("time", ValueError)(lambda v: not isinstance(v, str) or time.fromisoformat(v))


def _with_decimals(value):
    """The validator divides floats, by which 19.99 is no multiple of 0.01."""
    if isinstance(value, dict):
        return {key: _with_decimals(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_decimals(item) for item in value]
    return value if isinstance(value, Decimal) else json.loads(json.dumps(value), parse_float=Decimal)


def violations(schema, document):
    """What the `jsonschema` package finds wrong with a JSON value."""
    validator = jsonschema.Draft202012Validator(_with_decimals(schema), format_checker=_FORMATS)
    with localcontext(prec=1000):
        return [error.message for error in validator.iter_errors(_with_decimals(document))]


def value_at(values, path):
    """The value that an evidence path points at; None if something on the way is null."""
    for name, index in re.findall(r"([^.\[\]]+)|\[(\d+)\]", path):
        values = None if values is None else values[name or int(index)]
    return values


def assert_sound(plan, record):
    """A record survives Arrow unchanged, its evidence points at its values, and if `ok` it validates."""
    table = pa.Table.from_pylist([record.values], schema=pa.schema(arrow_fields(plan)))
    assert table.to_pylist() == [record.values]
    for evidence in record.evidence:
        assert (value_at(record.values, evidence.field) is None) == (evidence.problem is not None)
    if record.status is Status.OK:
        assert violations(plan.json_schema, to_json(plan, record.values)) == []
        assert record.error is None and not any(evidence.problem for evidence in record.evidence)
    else:
        assert record.error and record.error_code
