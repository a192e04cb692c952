import datetime

import pydantic
import pytest
from engine_models import SMALL_WINDOWS, ScriptedModel, extract, tiny_model
from hypothesis import HealthCheck, given, settings
from schema_strategies import assert_sound, json_schemas

from unmask.engine.settings import EFFORTS
from unmask.schemas.loading import load_plan

TICKET = "Agent Bo Lind called customer Ada Voss about order 4411, worth 150 or 90 after the discount."


def one(script, schema, text=TICKET, effort="medium", sizes=None):
    return extract(ScriptedModel(script, sizes), schema, [text], effort)[0]


def table(**columns):
    return {"type": "array", "items": {"type": "object", "properties": columns}}


def record(**fields):
    return {"type": "object", "properties": fields}


STRING, INTEGER = {"type": "string"}, {"type": "integer"}
# The customer is taken for the agent until the agent is on the canvas.
ROLES = {
    "agent": {"(Bo Lind)": 9},
    "customer": lambda filled: {"(Ada Voss)": 9} if "agent: Bo" in filled else {"(Bo Lind)": 3},
}


@pytest.mark.parametrize(
    ("effort", "customer", "asked"),
    [
        ("instant", "Bo Lind", [["customer", "agent"]]),
        *((effort, "Ada Voss", [["customer", "agent"], ["customer"]]) for effort in EFFORTS[1:]),
    ],
)
def test_the_surest_value_is_committed_first_and_informs_the_rest(effort, customer, asked):
    model = ScriptedModel(ROLES)
    (found,) = extract(model, "customer, agent", [TICKET], effort)
    assert found.values == {"customer": customer, "agent": "Bo Lind"}
    assert [masked for *_, masked in model.passes] == asked


def test_high_effort_masks_a_doubtful_commit_again():
    script = {
        "customer": lambda filled: {"(Ada Voss)": 9} if "agent:" in filled else {"(Bo Lind)": 1},
        "agent": {"(Bo Lind)": 0.5},
    }
    assert one(script, "customer, agent").values["customer"] == "Bo Lind"
    assert one(script, "customer, agent", effort="high").values["customer"] == "Ada Voss"


class Order(pydantic.BaseModel):
    worth: int

    @pydantic.field_validator("worth")
    @classmethod
    def modest(cls, worth):
        if worth > 100:
            raise ValueError("too much")
        return worth


@pytest.mark.parametrize("schema", [Order, record(worth={"type": "integer", "maximum": 100})])
def test_high_effort_replaces_a_rejected_value_only_with_a_plausible_one(schema):
    close, far = {"worth": {"(150)": 5, "(90)": 4}}, {"worth": {"(150)": 15, "(90)": 4}}
    assert one(close, schema).status == "invalid"
    assert one(close, schema, effort="high").values == {"worth": 90}
    kept = one(far, schema, effort="high")
    assert (kept.status, kept.values, kept.evidence[0].text) == ("invalid", {"worth": None}, "150")


def test_an_ambiguous_date_is_flagged_and_never_traded_for_another():
    found = one(
        {"due": {"(07/02/2025)": 5, "(3 May 2025)": 4}}, "due: date", "07/02/2025, 3 May 2025", "high"
    )
    assert (found.status, found.evidence[0].text) == ("invalid", "07/02/2025")


def test_only_legal_spans_are_written():
    script = {"due": {"(Ada Voss)": 5, "(3 May 2025)": 4.5}, "code": {"(order 4411)": 9, "(4411)": 7}}
    schema = record(due={**STRING, "format": "date"}, code={**STRING, "pattern": r"^\d{4}$"})
    found = one(script, schema, TICKET + " Due 3 May 2025.")
    assert found.values["due"] == datetime.date(2025, 5, 3)
    assert found.values["code"] == "4411"


def test_a_sure_span_of_the_wrong_type_is_reported():
    found = one({"due": {"(next week)": 9}}, "due: date", "It is due next week.")
    assert (found.status, found.error_code, found.evidence[0].text) == ("invalid", "wrong_type", "next week")


def test_nothing_is_invented_for_a_required_field():
    found = one({}, {**record(vet=STRING), "required": ["vet"]})
    assert (found.status, found.values) == ("incomplete", {"vet": None})


def test_a_value_past_the_length_limit_is_flagged_and_not_cut():
    script = {"clause": {r"<([^>]*)>": 50}}
    found = one(script, "clause", "<" + "word " * 29 + "word>", sizes=SMALL_WINDOWS)
    assert (found.status, found.error_code, found.values) == ("invalid", "value_too_long", {"clause": None})


def test_a_long_list_of_options_is_split_over_lines_and_compared_whole():
    schema = record(topic={"enum": [f"t{number}" for number in range(70)]})
    assert one({"topic": {"t3=order": 2, "t61=discount": 4}}, schema).values == {"topic": "t61"}


def test_repeated_names_are_one_item_and_repeated_numbers_two():
    found = one(
        {"who": {r"(?i)\b(ada|bo)\b": 9}, "n": {r"(\d)": 9}}, "who: [string], n: [integer]", "Ada 5 Bo 5 ADA"
    )
    assert found.values == {"who": ["Ada", "Bo"], "n": [5, 5]}


def test_rows_keep_their_own_cells_even_without_the_anchor():
    script = {
        "name": {r"(pear|fig)": 9},
        "count": {r"x(\d)": 4},
        "price": {r"\$(\d+)": 4},
        "tags": {r"#(\w+)": 9},
        "ripe": {"True=green": -9, "False=green": 9, "True=soft": 9},
    }
    columns = {"name": STRING, "count": INTEGER, "price": INTEGER, "ripe": {"type": ["boolean", "null"]}}
    schema = record(fruit=table(**columns, tags={"type": "array", "items": STRING}))
    text = "pear x2 $10 green #a #b\nfig $7 soft\nx3 $5 #c\npear\nfig"
    assert [tuple(row.values()) for row in one(script, schema, text).values["fruit"]] == [
        ("pear", 2, 10, False, ["a", "b"]),
        ("fig", None, 7, True, []),
        (None, 3, 5, None, ["c"]),
        ("pear", None, None, None, []),
        ("fig", None, None, None, []),
    ]


@pytest.mark.parametrize(("last", "logit", "rows"), [(17, 0.5, 2), (18, 0.5, 3), (17, 4, 3)])
def test_a_doubtful_row_that_sums_the_others_is_a_total(last, logit, rows):
    script = {"name": {r"(pear|fig)": 9, r"(net)": logit}, "price": {r"\$(10|7)": 9, r"net \$(\d+)": logit}}
    schema = record(fruit=table(name=STRING, price=INTEGER))
    assert len(one(script, schema, f"pear $10\nfig $7\nnet ${last}").values["fruit"]) == rows


@pytest.mark.parametrize(
    ("required", "logit", "value"), [(["who"], -1, "Ilse"), ([], -1, None), (["who"], -4, None)]
)
def test_a_required_field_takes_a_doubtful_value_but_not_an_unlikely_one(required, logit, value):
    schema = {"type": "object", "properties": {"who": STRING}, "required": required}
    assert one({"who": {"(Ilse)": logit}}, schema, "Ask Ilse").values == {"who": value}


def test_rows_inside_rows_go_to_the_row_above_them():
    schema = record(boxes=table(label=STRING, things=table(thing=STRING)))
    script = {"label": {r"Box (\w)": 9}, "thing": {r"- (\w+)": 9}}
    boxes = one(script, schema, "Box A\n- cup\n- pot\nBox B\nBox C\n- cup").values["boxes"]
    assert [(box["label"], [row["thing"] for row in box["things"]]) for box in boxes] == [
        ("A", ["cup", "pot"]),
        ("B", []),
        ("C", ["cup"]),
    ]


def test_rows_of_judged_cells_only_open_one_for_each_option_that_applies():
    schema = record(views=table(about={"enum": ["food", "staff", "view"]}, mood={"enum": ["good", "bad"]}))
    script = {"about": {"food=soup": 9, "staff=waiter": 9}, "mood": {"good=food": 9, "bad=staff": 9}}
    assert one(script, schema, "Fine soup, rude waiter").values["views"] == [
        {"about": "food", "mood": "good"},
        {"about": "staff", "mood": "bad"},
    ]


@pytest.fixture(scope="module")
def random_model():
    return tiny_model(SMALL_WINDOWS)


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(schema=json_schemas())
def test_whatever_the_weights_ok_rows_validate_and_evidence_slices_the_text(random_model, schema):
    text = "AB-12 paid 10.25 EUR on 3 May 2025 at 10:30 UTC\nann@example.org 4 of 50\n[MASK] 客户 📦"
    plan = load_plan(schema)
    for found in extract(random_model, plan, [text, text * 4], "high"):
        assert found.status != "error", found.error
        assert_sound(plan, found)
        assert all((text * 4)[e.start : e.end] == e.text for e in found.evidence if e.start is not None)
