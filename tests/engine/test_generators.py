import json
import os
import re
import subprocess
import sys
from functools import cache
from random import Random

import jsonschema
import pytest

pytest.importorskip("faker")

from unmask.engine.training.generators import GENERATORS
from unmask.engine.training.generators.page import Page

each_generator = pytest.mark.parametrize("name", GENERATORS)


@cache
def rows(name):
    return [GENERATORS[name](Random(seed)) for seed in range(80)]


def leaves(schema, value, path=""):
    if schema["type"] == "object":
        assert list(value) == list(schema["properties"])
        for key, child in schema["properties"].items():
            yield from leaves(child, value[key], f"{path}.{key}".lstrip("."))
    elif schema["type"] == "array":
        for index, item in enumerate(value):
            yield from leaves(schema["items"], item, f"{path}[{index}]")
    else:
        yield path, schema, value


def copied(row):
    found = leaves(row["schema"], row["record"])
    return {path: value for path, schema, value in found if isinstance(value, str) and "enum" not in schema}


@each_generator
def test_the_same_state_gives_the_same_row_whatever_came_before(name):
    expected = rows(name)
    for seed in reversed(range(30)):
        assert GENERATORS[name](Random(seed)) == expected[seed]
    assert len({row["text"] for row in expected}) == len(expected)


def test_rows_are_the_same_in_another_process():
    script = (
        "import json, random; from unmask.engine.training.generators import GENERATORS as G;"
        "print(json.dumps({n: [g(random.Random(s)) for s in range(25)] for n, g in G.items()}))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert json.loads(output) == {name: rows(name)[:25] for name in GENERATORS}


@each_generator
def test_copied_values_occur_in_the_text(name):
    for row in rows(name):
        assert not re.search("[\ue000\U000f0000-\U000fffff{}]", row["text"])
        for value in copied(row).values():
            assert value and value == value.strip() and "\t" not in value
            assert value in row["text"]


@each_generator
def test_every_copied_cell_has_a_span_that_slices_to_it(name):
    for row in rows(name):
        cells = {path: value for path, value in copied(row).items() if "]." in path}
        assert {path: row["text"][start:end] for path, (start, end) in row["spans"].items()} == cells
        assert len({tuple(span) for span in row["spans"].values()}) == len(cells)


@each_generator
def test_records_validate(name):
    for row in rows(name):
        jsonschema.Draft202012Validator(row["schema"]).validate(row["record"])


@each_generator
def test_some_fields_are_absent_and_most_are_not(name):
    values = [value for row in rows(name) for value in row["record"].values()]
    assert 0.1 < sum(value in (None, []) for value in values) / len(values) < 0.35


def test_a_value_cut_by_a_neighbouring_block_is_not_asked_for():
    page = Page(Random(0))
    left = [page.mark("address", f"1 High St\n{page.mark('city', 'Leeds')}")]
    text, places = page.render(page.beside(left, [page.mark("number", "17"), "Paid"]))
    assert page.unclear == {"address"}
    assert {key: text[slice(*spans[0])] for key, spans in places.items()} == {"city": "Leeds", "number": "17"}
