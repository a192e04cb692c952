from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.schemas.loading import load_plan
from unmask.schemas.pairing import best_pairs
from unmask.schemas.score import Counts, Outcome, Tally, score_record

seeded = settings(max_examples=100, derandomize=True, deadline=None)
ROWS = load_plan("rows: [{a, b: int}]")


def counts(line, predicted, gold):
    return score_record(load_plan(line), predicted, gold).counts


@pytest.mark.parametrize(
    ("kind", "predicted", "gold", "same"),
    [
        ("str", "ACME, Ltd.", "acme ltd", True),
        ("str", "Straße", "STRASSE", True),
        ("str", "काम", "कम", False),
        ("str", "9.00", "900", False),
        ("str", "9.00", "-9.00", False),
        ("str", "(9.00)", "-9", True),
        ("str", "$9.0", "9.00", True),
        ("str", "RM 1,200.50", "1.200,5", True),
        ("str", "12,50 EUR", "1250 EUR", False),
        ("str", "60.000", "60,000", True),
        ("str", "60.000", "60", False),
        ("str", "0.500", "0.5", True),
        ("str", "007", "7", False),
        ("str", "INV 12", "12", False),
        ("str", "555-0100", "5550100", True),
        ("str", "01.02.2024", "01/02/2024", True),
        ("number", 2.0, 2, True),
        ("number", 1.0, True, False),
        ("number", 1.0, "n/a", False),
        ("decimal", Decimal("19.990"), 19.99, True),
        ("decimal", Decimal("19.99"), "19.99", True),
        ("int", 2**53 + 1, 2**53, False),
        ("date", date(2024, 1, 2), "2024-01-02", True),
        ("date", date(2024, 1, 2), "2024-02-01", False),
        ("datetime", datetime(2024, 1, 2, 9, tzinfo=UTC), "2024-01-02T10:00:00+01:00", True),
        ("time", time(9, 30), "09:30", True),
        ("a|A", "a", "A", False),
        ("bool", False, False, True),
        ("bool", False, 0, False),
    ],
)
def test_leaves(kind, predicted, gold, same):
    assert counts(f"x: {kind}", {"x": predicted}, {"x": gold}) == Counts(int(same), 1, 1)


def test_nulls_and_missing_keys():
    predicted = {"both": None, "unscored": "x", "extra": "x", "missed": None, "o": {"a": "x"}}
    gold = {"both": None, "extra": None, "missed": "x", "o": None}
    assert counts("both, unscored, extra, missed, o: {a}", predicted, gold) == Counts(0, 2, 1)


def test_lists_of_scalars_are_sets():
    assert counts("x: [str]", {"x": ["b", "A", "a", None, "z"]}, {"x": ["a", "b", "b", "c", "d"]}) == Counts(
        2, 3, 4
    )


def test_rows_are_paired_for_the_best_total_and_keep_their_indexes():
    predicted = [{"a": "x", "b": 1}, {"a": "x", "b": 9}]
    tally = score_record(
        ROWS, {"rows": predicted}, {"rows": [{"a": "x", "b": 2}, {"a": "y", "b": 1}, {"a": "z"}]}
    )
    assert tally.outcomes == [
        Outcome("wrong", "rows[0].a", "rows.a", "x", "y"),
        Outcome("matched", "rows[0].b", "rows.b", 1, 1),
        Outcome("matched", "rows[1].a", "rows.a", "x", "x"),
        Outcome("wrong", "rows[1].b", "rows.b", 9, 2),
        Outcome("missed", "rows[].a", "rows.a", None, "z"),
    ]
    assert tally.fields == {"rows.a": Counts(1, 2, 3), "rows.b": Counts(1, 2, 2)}
    assert (tally.precision, tally.recall, tally.f1) == (50, 40, pytest.approx(400 / 9))


def test_extra_rows_are_wrong_in_the_labelled_columns():
    predicted = {"rows": [{"a": "x", "b": 1}] * 2}
    assert score_record(ROWS, predicted, {"rows": [{"a": "x"}]}).counts == Counts(1, 2, 1)
    assert score_record(ROWS, predicted, {"rows": []}).counts == Counts(0, 4, 0)


def test_tallies_add_up_to_a_micro_average():
    plan = load_plan("a, b, c")
    right = score_record(plan, dict.fromkeys("abc", "x"), dict.fromkeys("abc", "x"))
    wrong = score_record(plan, {"a": "y"}, {"a": "x"})
    running = Tally()
    running += right
    running += wrong
    assert (right + wrong).f1 == sum([right, wrong]).f1 == running.f1 == 75
    assert (right.f1, Tally().f1) == (100, 0)


@seeded
@given(
    st.integers(1, 5).flatmap(
        lambda n: st.lists(st.lists(st.integers(-3, 9), min_size=n, max_size=n), min_size=1, max_size=5)
    )
)
def test_pairing_equals_brute_force(gains):
    height, width = len(gains), len(gains[0])
    best = max(
        sum(gains[row][column] for row, column in enumerate(order) if row < height and column < width)
        for order in permutations(range(max(height, width)))
    )
    pairs = best_pairs(gains)
    assert len(set(pairs.values())) == min(height, width)
    assert sum(gains[row][column] for row, column in pairs.items()) == best


_rows = st.lists(
    st.fixed_dictionaries({}, optional={"a": st.sampled_from(["x", "y", None]), "b": st.integers(0, 2)}),
    max_size=4,
)


@seeded
@given(_rows, _rows)
def test_the_order_of_rows_never_moves_the_score(predicted, gold):
    forward = score_record(ROWS, {"rows": predicted}, {"rows": gold})
    assert score_record(ROWS, {"rows": predicted[::-1]}, {"rows": gold}).counts == forward.counts
    assert score_record(ROWS, {"rows": predicted}, {"rows": gold[::-1]}).counts == forward.counts
