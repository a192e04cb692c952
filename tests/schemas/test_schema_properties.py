from collections import Counter

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schema_strategies import assert_sound, drafts, json_schemas, violations

from unmask.schemas.errors import SchemaError
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.keywords import TYPES
from unmask.schemas.one_line import parse_one_line
from unmask.schemas.record import Status
from unmask.schemas.score import score_record
from unmask.schemas.validation import finish, to_json

seeded = settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def test_ok_records_validate_and_all_records_fit_arrow():
    statuses = Counter()

    @seeded
    @given(json_schemas(), st.data())
    def check(schema, data):
        plan = compile_json_schema(schema)
        assert plan.json_schema == schema
        record = finish(plan, data.draw(drafts(plan.root)))
        statuses[record.status] += 1
        assert_sound(plan, record)
        as_json = to_json(plan, record.values)
        if record.status is Status.INCOMPLETE:
            assert violations(schema, as_json)
        assert {outcome.verdict for outcome in score_record(plan, record.values, as_json).outcomes} <= {
            "matched"
        }

    check()
    assert min(statuses[status] for status in (Status.OK, Status.INVALID, Status.INCOMPLETE)) >= 10


_KEYWORDS = [
    "type",
    "properties",
    "items",
    "enum",
    "const",
    "anyOf",
    "oneOf",
    "allOf",
    "$ref",
    "required",
    "a",
]
_KEYWORDS += [
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "multipleOf",
    "pattern",
    "format",
    "nullable",
    "minItems",
]
_JUNK = st.recursive(
    st.sampled_from(
        [None, True, False, 0, -1, 2.5, 1e308, 10**400, "", "#", "#/properties", "(", "decimal", *TYPES]
    ),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYWORDS), inner, max_size=4)
    ),
    max_leaves=8,
)


@seeded
@given(st.dictionaries(st.sampled_from(_KEYWORDS), _JUNK, max_size=3))
def test_any_json_compiles_or_is_refused_by_field(field):
    try:
        plan = compile_json_schema({"properties": {"x": field}})
    except SchemaError as error:
        assert str(error).startswith("field 'x")
    else:
        assert_sound(plan, finish(plan, {}))


@seeded
@given(
    st.lists(st.sampled_from([*'ab,:|?[]{}()" \n', "1..3", "date", "null", "bool"]), max_size=12).map("".join)
)
def test_any_line_compiles_or_is_refused(line):
    try:
        plan = compile_json_schema(parse_one_line(line))
    except SchemaError as error:
        assert str(error).startswith(("field ", "the schema"))
    else:
        assert_sound(plan, finish(plan, {}))
