import random
import sys

import pytest
import regex

from unmask.schemas import patterns
from unmask.schemas.patterns import Allowance, Metered, pattern_fault, unmatched_pattern


@pytest.mark.parametrize(
    "pattern",
    [
        r"^INV-\d{4,}$",
        r"(?i)^[a-z0-9._%+-]+@(?:[a-z0-9-]+\.)+[a-z]{2,}$",
        r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$",
        r"^(?<area>\(\d{3}\) ?)?\p{Lu}+(?P<rest>[-:\w]{1,5000})$",
        r"(?is:a.b)",
    ],
)
def test_everyday_patterns_are_accepted_from_anyone(pattern):
    assert pattern_fault(Metered.of(pattern, Allowance(1))) is None


def test_what_is_accepted_from_a_stranger_compiles_small(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_PATTERN_REPEATS", 200)
    chance, accepted = random.Random(0), 0
    between = ["", "", "", "(?i)", "(?#c)", " ", "{e<=1}", "{1<=s<=2}", "[[:alpha:])]", r"\p{", "[)]", r"\)"]
    for _ in range(400):
        pattern = "a"
        for _ in range(chance.randint(1, 4)):
            repeat = chance.choice(["+", "+?", "*", "{1,2}", "{9}", "{9,}"])
            pattern = f"({pattern}{chance.choice(between)}){chance.choice(between)}{repeat}"
        pattern = chance.choice(["", "", "(?x)"]) + pattern
        if pattern_fault(Metered.of(pattern, Allowance(1))) is None:
            accepted += 1
            assert sys.getsizeof(regex.compile(pattern)) < 100_000, pattern
    assert accepted > 30


def test_a_spent_allowance_stops_compiling_and_matching():
    allowance = Allowance(0.01)
    runaway, sound = (Metered.of(pattern, allowance) for pattern in (r"^(a|aa)+$", "a"))
    for pattern in (runaway, sound):
        with pytest.raises(TimeoutError):
            unmatched_pattern({"pattern": pattern}, "a" * 80 + "!")
    assert allowance.too_slow == runaway
    assert "too long together" in pattern_fault(sound)
    assert unmatched_pattern({"pattern": "a"}, "a") is None
