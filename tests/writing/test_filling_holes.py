"""The loop's behaviour, with a model whose wishes are known."""

import re
from datetime import UTC, date, datetime

import pytest

from unmask.engine.writing.writer import Limits


def schema_of(**properties):
    return {"type": "object", "properties": properties}


def places(record, text):
    for item in record.evidence:
        assert item.start is None or text[item.start : item.end] == item.text
    return [(item.field, item.start) for item in record.evidence]


ORDER = schema_of(
    buyer=schema_of(name={"type": "string"}, version={"const": 2}),
    items={"type": "array", "items": schema_of(sku={"type": "string"}, count={"type": "integer"})},
    tags={"type": "array", "items": {"type": "string"}},
)


def order(document, _):
    rows = [
        ["    {", f'      "sku": "{sku}",', f'      "count": {count}', "    },"]
        for sku, count in re.findall(r"(\w-\d+) x (\d+)", document)
    ]
    lines = [line for row in rows for line in row]
    items = ['  "items": [', *lines[:-1], "    }", "  ],"] if rows else ['  "items": [],']
    name = '"Zoë Adler"' if "Zoë" in document else "null"
    tags = ", ".join(f'"{tag}"' for tag in re.findall(r"#(\w+)", document))
    return ['  "buyer": {', f'    "name": {name},', '    "version": 2', "  },", *items, f'  "tags": [{tags}]']


@pytest.mark.parametrize("effort", ["instant", "low", "medium", "high"])
def test_objects_rows_and_lists_are_filled_and_located(parrot, effort):
    text = "For Zoë Adler\nA-10 x 2\nB-20 x 2\nA-10 x 7\n#gift #rush"
    record = parrot(ORDER, text, order, effort=effort)
    assert record.status == "ok"
    assert record.values == {
        "buyer": {"name": "Zoë Adler", "version": 2},
        "items": [{"sku": "A-10", "count": 2}, {"sku": "B-20", "count": 2}, {"sku": "A-10", "count": 7}],
        "tags": ["gift", "rush"],
    }
    assert [start for _, start in places(record, text)] == [4, 14, 21, 23, 30, 32, 39, 42, 48]


def test_what_is_absent_is_null_or_empty(parrot):
    assert parrot(ORDER, "Nothing.", order).values == {"buyer": None, "items": [], "tags": []}
    record = parrot({**schema_of(a={"type": "string"}), "required": ["a"]}, "Nothing.", ['  "a": ""'])
    assert (record.status, record.values) == ("incomplete", {"a": None})


def test_a_sure_flat_record_takes_one_pass_and_only_its_masks_are_projected(parrot):
    record = parrot("a, b: integer", "Ann is 31", ['  "a": "Ann",', '  "b": 31'])
    assert record.values == {"a": "Ann", "b": 31}
    assert parrot.model.projected == [32]


def test_more_effort_commits_unsure_tokens_in_more_steps(parrot):
    steps = []
    for effort in ("instant", "low", "medium", "high"):
        want = [('  "a": "Ann Lee",', 6), ('  "b": "Bo Chan"', 6)]
        assert parrot("a, b", "text", want, effort=effort).values == {"a": "Ann Lee", "b": "Bo Chan"}
        steps.append(len(parrot.model.projected))
    assert steps[0] == 1 and steps == sorted(set(steps))


def test_a_hole_grows_for_free_text_and_says_when_it_meets_its_limit(parrot):
    summary = "The gate is broken and so the goats are out. " * 5 + "Fin"
    want = [f'  "summary": "{summary}",', '  "n": 3']
    record = parrot("summary, n: integer", "3 goats", want)
    assert record.values == {"summary": summary, "n": 3}
    assert places(record, "3 goats") == [("summary", None), ("n", 0)]
    record = parrot("summary, n: integer", "3 goats", want, limits=Limits(value_tokens=100))
    assert (record.values, record.error_code) == ({"summary": None, "n": 3}, "value_too_long")
    assert record.evidence[0].text == summary[:98]


def test_a_list_that_meets_its_limit_says_so(parrot):
    text = "\n".join(f"A-{number} x 1" for number in range(5))
    assert parrot(ORDER, text, order, limits=Limits(rows=5)).status == "ok"
    record = parrot(ORDER, text, order, limits=Limits(rows=4))
    assert (record.status, record.error_code, len(record.values["items"])) == ("invalid", "list_too_long", 4)


@pytest.mark.parametrize(
    ("rules", "printed", "written"),
    [
        ({"type": "integer", "maximum": 100}, "250 or 25", "250"),
        ({"type": "integer", "minimum": 100}, "25", "25"),
        ({"type": "integer"}, "2.5", "2.5"),
        ({"type": "string", "maxLength": 9}, "Ann Marie Lee", '"Ann Marie Lee"'),
        ({"type": "string", "pattern": r"^[A-Z]-\d{4}$"}, "A-12", '"A-12"'),
    ],
)
def test_a_value_that_the_rules_cut_or_stretch_is_not_passed_off_as_the_answer(
    parrot, rules, printed, written
):
    record = parrot(schema_of(a=rules), printed, [f'  "a": {written}'])
    assert record.values == {"a": None}
    assert record.status == "invalid" or not record.evidence


def test_a_pattern_may_pick_printed_text_out_of_more(parrot):
    record = parrot(
        schema_of(a={"type": "string", "pattern": r"^\d{5}$"}), "10115 Berlin", ['  "a": "10115 Berlin"']
    )
    assert (record.status, record.values) == ("ok", {"a": "10115"})


@pytest.mark.parametrize(
    ("kind", "printed", "written", "settings", "expected"),
    [
        ("number", "$1,250.50", "1,250.50", {}, 1250.5),
        ("number", "1.250,50 €", "1.250,50", {}, 1250.5),
        ("number", "12,50 €", '"12,50"', {}, 12.5),
        ("date", "3 March 2024", '"2024-03-03"', {}, date(2024, 3, 3)),
        ("date", "03/04/2024", '"2024-03-04"', {"locale": "en_GB"}, date(2024, 4, 3)),
        ("date", "03/04/2024", '"2024-03-04"', {}, "ambiguous_date"),
        ("datetime", "2024-03-04 10:30", '"2024-03-04T10:30Z"', {}, "missing_timezone"),
        (
            *("datetime", "2024-03-04 10:30", '"2024-03-04T10:30"', {"timezone": "Europe/Berlin"}),
            datetime(2024, 3, 4, 9, 30, tzinfo=UTC),
        ),
        ("currency", "€", '"EUR"', {}, "EUR"),
        ("string", "ANN\nLEE", '"Ann Lee"', {}, "Ann Lee"),
    ],
)
def test_a_value_is_found_however_it_is_printed(parrot, kind, printed, written, settings, expected):
    text = f"It says {printed} 5" if kind == "currency" else f"It says {printed} here"
    record = parrot(f"a: {kind}", text, [f'  "a": {written}'], **settings)
    assert (record.error_code or record.values["a"]) == expected
    assert places(record, text)[0][1] in (8, 9)


def test_high_effort_masks_a_doubtful_value_again_with_the_others_in_view(parrot):
    def want(_, canvas):
        return [('  "a": "y",', 12) if '"late"' in canvas else ('  "a": "x",', 7), ('  "b": "late"', 6)]

    steps = []
    assert parrot("a, b", "text", want).values == {"a": "x", "b": "late"}
    record = parrot("a, b", "text", want, effort="high", task={"on_step": steps.append})
    assert record.values == {"a": "y", "b": "late"}
    states = [step.holes[0].state for step in steps]
    assert list(dict.fromkeys(states)) == ["masked", "committed", "remasked"] and states[-1] == "committed"
    assert steps[0].holes[1].text == "late" and steps[0].draft["b"] is None
    assert [step.number for step in steps] == list(range(1, len(steps) + 1))


def test_high_effort_masks_a_rejected_value_again(parrot):
    def want(_, canvas):
        return ['  "a": "fine",' if '"late"' in canvas else '  "a": "bad",', ('  "b": "late"', 6)]

    schema = schema_of(a={"type": "string", "pattern": "^(?!bad)"}, b={"type": "string"})
    assert parrot(schema, "text", want).error_code == "pattern_mismatch"
    assert parrot(schema, "text", want, effort="high").values == {"a": "fine", "b": "late"}


def test_a_document_longer_than_the_context_is_read_in_parts(parrot):
    lines = [f"A-{number} x 3" + " and so on" * 12 for number in range(24)]
    text = "\n".join([*lines[:15], "For Zoë Adler #gift", *lines[15:]])
    steps = []
    record = parrot(ORDER, text, order, context=2000, task={"on_step": steps.append})
    assert steps[0].windows > 2
    assert (record.status, record.values["buyer"]["name"], record.values["tags"]) == (
        "ok",
        "Zoë Adler",
        ["gift"],
    )
    assert record.values["items"] == [{"sku": f"A-{number}", "count": 3} for number in range(24)]
    assert None not in dict(places(record, text)).values()


def test_a_summary_of_one_part_is_not_passed_off_as_the_whole(parrot):
    record = parrot("summary", "word " * 400, ['  "summary": "Many."'], context=1000)
    assert (record.status, record.error_code) == ("invalid", "context_too_long")


def test_what_cannot_fit_the_context_is_refused(parrot):
    assert parrot("a", "text", [], context=300).error_code == "context_too_long"
    record = parrot("a", "", [], context=300, task={"messages": [("user", "x" * 300)]})
    assert (record.status, record.error_code) == ("error", "context_too_long")
    record = parrot("a", "", [f'  "a": "{"x" * 99}"'], context=300, task={"messages": [("user", "x" * 200)]})
    assert (record.status, record.error_code, parrot.task.truncated) == ("invalid", "context_too_long", True)


def test_messages_replace_the_prompt_and_max_tokens_bounds_the_answer(parrot):
    def ask(max_tokens):
        task = {"messages": [("user", "Ann")], "max_tokens": max_tokens}
        return parrot("a", "It is Ann", lambda document, _: [f'  "a": "{document}"'], task=task)

    whole = len('{\n  "a": "Ann"\n}')
    record = ask(whole)
    assert (record.values, record.evidence[0].start) == ({"a": "Ann"}, 6)
    assert (parrot.task.tokens, parrot.task.written, parrot.task.truncated) == (26, whole, False)
    for limit in (1, whole - 4, whole - 1):
        record = ask(limit)
        assert (record.status, record.error_code) == ("invalid", "max_tokens")
        assert (parrot.task.written, parrot.task.truncated) == (limit, True)


def test_logits_that_are_not_numbers_fail_the_document(parrot):
    assert parrot("a", "text", [('  "a": "x"', float("nan"))]).error_code == "model_failed"
