import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.schemas.plan import Kind
from unmask.schemas.values import ValueReader

KINDS = [kind for kind in Kind if kind not in (Kind.STRING, Kind.CHOICE, Kind.CONST)]
PIECES = [
    *"0123456789 .,-/:()'$€%½²٣万月時İß\n\u00a0",
    *("00", "000", "12", "31", "2025", "9999", "May", "million", "k", "pm", "T", "Z", "e9", "CR", " to "),
    *("one", "twenty", "hundred", " and ", "half", "first", "UTC", "kr", "1/2", "03.05.2019", "10:30", "  "),
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.data())
def test_any_span_gives_a_value_a_problem_or_nothing(pieces, data):
    text = "".join(pieces)
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    reader = ValueReader(text, timezone="Europe/Berlin")
    for reading in filter(None, (reader.read(kind, start, end) for kind in KINDS)):
        assert 0 <= reading.start < reading.end <= len(text)
        assert reading.start < end and reading.end > start
        assert (reading.value is None) == bool(reading.problem) == bool(reading.problem_code)


def test_offsets_count_code_points():
    text = "🧾👨‍🍳 İzmir 𠮷野家 Straße 47.25"
    reading = ValueReader(text).read(Kind.NUMBER, len(text) - 2, len(text))
    assert text[reading.start : reading.end] == "47.25"


def test_importing_loads_nothing_heavy():
    heavy = "{'babel', 'pydantic', 'polars', 'pyarrow', 'torch'}"
    code = f"import sys, unmask.schemas.values; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
