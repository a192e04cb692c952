import json
import pickle
import subprocess
import sys

import pytest

from unmask.schemas.errors import SchemaError
from unmask.schemas.loading import load_plan
from unmask.schemas.plan import Kind

SCHEMA = {"type": "object", "properties": {"größe": {"type": "string", "description": "a // b, ]"}}}
JSON = json.dumps(SCHEMA, ensure_ascii=False, indent=1)
YAML = "type: object\nproperties:\n  größe:\n    type: string\n    description: a // b, ]\n"
MODELS = """
from __future__ import annotations
from pydantic import BaseModel
from neighbour_of_models import Line

class Invoice(BaseModel):
    lines: list[Line]
    seller: Party

class Party(BaseModel):
    name: str
"""


def load_file(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_plan(str(path))


def fields(line):
    return {node.name: node for node in load_plan(line).root.fields}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize(("name", "text"), [("s.json", JSON), ("s.YML", YAML), ("schema", YAML)])
def test_files_as_people_save_them(tmp_path, name, text, encoding):
    assert load_file(tmp_path, name, text.replace("\n", "\r\n").encode(encoding)).json_schema == SCHEMA


def test_json_with_comments_and_last_commas(tmp_path):
    assert load_file(tmp_path, "s.json", f"// mine\n{JSON[:-1]}, /* done */ }}").json_schema == SCHEMA


@pytest.mark.parametrize(("language", "text"), [("json", JSON), ("yaml", YAML)])
def test_a_schema_pasted_with_its_markdown_fence(tmp_path, language, text):
    assert load_file(tmp_path, f"s.{language}", f"```{language}\n{text}\n```\n").json_schema == SCHEMA


def test_yaml_keeps_words_and_codes_as_written(tmp_path):
    text = """
properties:
  on: &answer {type: string, enum: [yes, no, NO, true, 1.10, 010, 12:30, 2024-01-02]}
  2024: {<<: *answer, nullable: yes, description: 2024}
  n: {type: [number, null], maximum: 1e3}
required: [on, 2024]
"""
    on, year, number = load_file(tmp_path, "s.yaml", text).root.fields
    assert on.options == year.options == ("yes", "no", "NO", "true", "1.10", "010", "12:30", "2024-01-02")
    assert (on.name, on.nullable, year.name, year.nullable, year.required) == (
        "on",
        False,
        "2024",
        True,
        True,
    )
    assert number.nullable and number.rules == {"maximum": 1000}


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("s.json", '{"properties": {"a": {}, "a": {}}}', "'a' appears twice"),
        ("s.yaml", "properties:\n  a: {}\n  a: {}", "'a' appears twice"),
        ("s.json", '{\n"properties": {"a" {}}}', "line 2"),
        ("s.yaml", "properties:\n\ta: {}", "line 2"),
        ("s.yaml", "a: 1\n---\nb: 2", "one YAML document"),
        ("s.json", " \n", "empty"),
        ("s.json", '{"properties": {"a": {"maximum": NaN}}}', "not a JSON value"),
        ("s.json", '{"properties": {"сумма": {}}}'.encode("cp1251"), "save it as UTF-8"),
        pytest.param("s.json", "[" * 5000, "too deeply", id="deep"),
        ("s.yaml", "&a {properties: {x: *a}}", "contains itself"),
        pytest.param("s.yaml", ALIASES, "limit", id="aliases"),
        pytest.param("s.json", " " * (5 * 2**20), "4 MiB", id="large"),
    ],
)
def test_bad_files_name_the_file_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(SchemaError, match=name) as refusal:
        load_file(tmp_path, name, content)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    "name", ["invoice.json", "schemas/invoice", "invoice.jsno", "my, old.yaml", "models.py:A"]
)
def test_a_missing_file_is_not_taken_for_a_field(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SchemaError, match=r"(?i)no such file"):
        load_plan(name)


def test_json_given_inline():
    assert load_plan(JSON).json_schema == SCHEMA


def test_one_line_types_and_nulls():
    found = fields(
        "customer, order id, refund: boolean, mood: good|not so good, urgency: 1..3, due: date,"
        "total: decimal, money: currency, paid: bool?, size?: s|m, stars: 1|2|5,"
        "count: 1..100, n: int|None,"
    )
    assert {name: (slot.kind, slot.nullable, slot.options) for name, slot in found.items()} == {
        "customer": (Kind.STRING, True, ()),
        "order id": (Kind.STRING, True, ()),
        "refund": (Kind.CHOICE, False, (True, False)),
        "mood": (Kind.CHOICE, False, ("good", "not so good")),
        "urgency": (Kind.CHOICE, False, (1, 2, 3)),
        "due": (Kind.DATE, True, ()),
        "total": (Kind.DECIMAL, True, ()),
        "money": (Kind.CURRENCY, True, ()),
        "paid": (Kind.CHOICE, True, (True, False)),
        "size": (Kind.CHOICE, True, ("s", "m")),
        "stars": (Kind.CHOICE, False, (1, 2, 5)),
        "count": (Kind.INTEGER, False, ()),
        "n": (Kind.INTEGER, True, ()),
    }
    assert fields("total:number")["total"].kind is Kind.NUMBER


def test_one_line_lists_objects_and_descriptions():
    found = fields(
        'tags: ["a, b"|none], lines: [{name "as sold", price: number (net, (EUR))}], po (order): str'
    )
    assert found["tags"].item.options == ("a, b", "none")
    assert [slot.description for slot in found["lines"].item.fields] == ["as sold", "net, (EUR)"]
    assert found["po"].description == "order"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a: strng", "'strng' is not a type"),
        ("a, a", "named twice"),
        ("a: [b|c", "expected ]"),
        ("a: b|", "expected a type or an option"),
        ("a: 5..1", "no value has"),
        ("a: int|str", "one type"),
        ("a (open", "no closing"),
        ("a; b", "expected a comma"),
        ("a: " + "[" * 100, "16 deep"),
    ],
)
def test_one_line_refusals(line, cause):
    with pytest.raises(SchemaError, match="field 'a") as refusal:
        load_plan(line)
    assert cause in str(refusal.value)


@pytest.fixture
def models(tmp_path, monkeypatch):
    (tmp_path / "models.py").write_text(MODELS)
    (tmp_path / "neighbour_of_models.py").write_text(
        "import pydantic\nclass Line(pydantic.BaseModel):\n  n: int"
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("reference", ["models.py:Invoice", "models:Invoice"])
def test_a_class_from_a_file_unpickles_in_a_fresh_process(models, reference):
    path_before = list(sys.path)
    plan = load_plan(reference)
    assert sys.path == path_before and "models" not in sys.modules
    assert pickle.loads(pickle.dumps(plan)) == plan
    code = (
        "import pickle, sys; plan = pickle.load(sys.stdin.buffer);"
        "print(plan.model(lines=[{'n': '2'}], seller={'name': 'A'}))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(plan), cwd=models.parent
    )
    assert output.strip() == b"lines=[Line(n=2)] seller=Party(name='A')"


def test_a_class_in_a_package_may_import_relatively(tmp_path, monkeypatch):
    package = tmp_path / "shop_package"
    package.mkdir()
    (package / "__init__.py").write_text("from pydantic import BaseModel as Base")
    (package / "forms.py").write_text("from . import Base\nclass Order(Base):\n  code: str")
    assert list(fields(f"{package}/forms.py:Order")) == ["code"]
    monkeypatch.syspath_prepend(tmp_path)
    assert load_plan("shop_package.forms:Order").model is sys.modules["shop_package.forms"].Order


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("models.py:Invoce", "models.py:Invoice, models.py:Party"),
        ("models.py", "name a class"),
        ("broken.py:A", "ZeroDivisionError"),
        ("no_such.module:A", "could not be imported"),
        ("json:JSONDecoder", "not a Pydantic model"),
    ],
)
def test_bad_class_references(models, reference, cause):
    (models / "broken.py").write_text("1 / 0")
    with pytest.raises(SchemaError, match=cause):
        load_plan(reference)
