import random

import pytest
from engine_models import SMALL_WINDOWS, tokenizer

from unmask.engine.canvas import Scribe, Sizes
from unmask.engine.settings import Settings
from unmask.engine.training.alignment import Placed
from unmask.engine.training.examples import ExampleWriter
from unmask.engine.training.lessons import LessonWriter
from unmask.schemas.loading import load_plan


def example(schema, text, record, spans=None, sizes=None, **settings):
    writer = ExampleWriter(text, tokenizer(), sizes or Sizes(), Settings(**settings))
    return writer.write(load_plan(schema), record, spans or {})


def taught(row):
    """What a lesson asks for: each field's places, as text."""
    scribe, tokens = Scribe(tokenizer(), Sizes()), tokenizer().document(row["text"])
    lessons = (LessonWriter(row, tokenizer(), scribe, random.Random(seed)).write() for seed in range(9))
    lesson = max(
        filter(None, lessons), key=lambda lesson: (len(lesson.request.window.tokens), len(lesson.spans))
    )
    return {
        line.hole.path[-1]: [
            row["text"][tokens.starts[a] : tokens.ends[b]] for spans in values for a, b in spans
        ]
        for line, values in lesson.spans.items()
    }


@pytest.mark.parametrize(
    ("kind", "value", "text", "printed", "code"),
    [
        ("date", "2026-03-03", "Sown on March 3rd, 2026, in rain", "March 3rd, 2026", None),
        ("date", "2026-02-07", "Sown 07/02/2026 in rain", "07/02/2026", "ambiguous"),
        ("number", 1498, "Summe 1.498,00 EUR", "1.498,00", None),
        ("integer", 25, "We picked twenty-five plums", "twenty-five", None),
        ("decimal", "-5.5", "Balance -5.50", "-5.50", None),
        ("currency", "EUR", "Rent 5 € a week", "€", None),
        ("time", "16:40:00", "Gate shuts at 4:40 pm today", "4:40 pm", None),
        ("datetime", "2026-03-03T15:40:00Z", "Sent 3 March 2026 16:40 CET", "3 March 2026 16:40 CET", None),
        ("string", "Kale & Co, Ltd.", "From KALE &\nCO LTD today", "KALE &\nCO LTD", None),
        ("string", "9", "Lot 19 costs 9.00 now", "9.00", None),
        ("string", "$1200.5", "Total 1,200.50", "1,200.50", None),
        ("string", "12 Orchard Lane, Ely", "At 12 Orchand Lane Ely now", "12 Orchand Lane Ely", "near"),
    ],
)
def test_a_typed_value_is_taught_where_it_is_printed(kind, value, text, printed, code):
    found = example(f"value: {kind}", text, {"value": value})
    assert taught(found.answered[0]) == {"value": [printed]}
    assert [remark.code for remark in found.remarks] == ([code] if code else [])


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("900", "Total 9.00"),
        ("100", "Total 100.000"),
        ("INV-2026-000123", "INV-2026-000124"),
        ("ale", "Kale"),
    ],
)
def test_a_look_alike_is_not_taught(value, text):
    found = example("value, plot", f"{text} for plot A", {"value": value, "plot": "A"})
    assert [remark[:3] for remark in found.remarks] == [("value", value, "missing")]
    assert taught(found.answered[0]) == {"plot": ["A"]}


def test_null_is_taught_and_an_unlabelled_field_is_not():
    found = example("plot, owner, gate, paid: boolean", "Plot 7, Ann", {"plot": "7", "gate": None})
    assert taught(found.answered[0]) == {"plot": ["7"], "gate": []}
    assert list(found.answered[0]["schema"]["properties"]) == ["plot", "gate"]


def test_a_missing_cell_costs_its_column_and_not_the_table():
    rows = [{"crop": "kale", "kg": 2, "bed": "north"}, {"crop": "leek", "kg": 2, "bed": "south"}]
    found = example("rows: [{crop, kg: integer, bed}]", "kale 2 north\nleek 2", {"rows": rows})
    assert taught(found.answered[0]) == {"crop": ["kale", "leek"], "kg": ["2", "2"]}
    assert [row["kg"].places for row in found.answered[0]["record"]["rows"]] == [[(5, 6)], [(18, 19)]]
    assert [remark.field for remark in found.remarks] == ["rows[1].bed"]


@pytest.mark.parametrize(("chosen", "places"), [((14, 15), [(14, 15)]), ((0, 4), [(5, 6), (14, 15)])])
def test_a_chosen_place_counts_only_if_it_holds_the_value(chosen, places):
    found = example("total: number", "Rent 5, total 5", {"total": 5}, {"total": chosen})
    assert found.answered[0]["record"]["total"].places == places


@pytest.mark.parametrize("seed", range(8))
def test_a_value_anywhere_in_a_long_document_is_taught_in_its_window(seed):
    rng = random.Random(seed)
    words = rng.choices(["soil", "rain\n", "naïve", "beds,", "土"], k=400)
    words.insert(rng.randrange(401), "Ann Okafor")
    record = {"owner": "ann okafor", "paid": True}
    found = example("owner, paid: boolean", " ".join(words), record, sizes=SMALL_WINDOWS)
    assert found.answered and found.blank
    for row in found.answered:
        assert isinstance(row["record"]["owner"], Placed)
        assert taught(row) == {"owner": ["Ann Okafor"]}
    assert all(row["record"] == {"owner": None} for row in found.blank)
    assert [remark.code for remark in found.remarks] == ["long_document"]
