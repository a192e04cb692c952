import re
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal
from uuid import UUID

import pyarrow as pa
import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    NaiveDatetime,
    create_model,
    field_validator,
    model_validator,
)
from schema_strategies import assert_sound

from unmask.schemas.arrow import arrow_fields
from unmask.schemas.errors import SchemaError
from unmask.schemas.loading import load_plan
from unmask.schemas.record import Found, Status
from unmask.schemas.validation import finish, instance


def as_draft(value):
    if isinstance(value, dict):
        return {name: as_draft(item) for name, item in value.items()}
    return list(map(as_draft, value)) if isinstance(value, list) else Found(value, str(value), 0, 1, 0.9)


def finished(model, **values):
    plan = load_plan(model)
    record = finish(plan, as_draft(values))
    assert_sound(plan, record)
    return record


def rejected(record):
    return [item.field for item in record.evidence if item.problem]


def model_of(annotation, *validators):
    if validators:
        annotation = Annotated[annotation, *map(AfterValidator, validators)]
    return create_model("Model", x=(annotation, ...))


class Terms(Enum):
    CASH = "cash"
    CREDIT = "credit"


class Line(BaseModel):
    name: str
    amount: Decimal = Field(decimal_places=2)
    unit: str = "piece"

    @field_validator("name")
    @classmethod
    def mark(cls, name):
        if name == "bad":
            raise KeyError(name)
        return name + "!"


class Invoice(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    number: Annotated[str, AfterValidator(lambda text: "#" + text)] = Field(alias="Invoice No")
    version: Literal[2] = 2
    terms: Terms | None = None
    lines: list[Line] = []
    total: Decimal | None = Field(None, ge=0, validation_alias=AliasChoices("sum", "gross"))

    @model_validator(mode="after")
    def adds_up(self):
        if self.total is not None and self.total != sum(line.amount for line in self.lines):
            raise ValueError("the lines do not add up")
        return self


NUMBER = {"Invoice No": "7"}
TEA = {"name": "tea", "amount": Decimal("0.10")}


def test_columns():
    line = pa.struct({"name": pa.string(), "amount": pa.decimal128(38, 2), "unit": pa.string()})
    assert {field.name: field.type for field in arrow_fields(load_plan(Invoice))} == {
        "Invoice No": pa.string(),
        "version": pa.int64(),
        "terms": pa.string(),
        "lines": pa.list_(line),
        "sum": pa.decimal128(38, 9),
    }
    assert load_plan(Invoice).warnings == ()


def test_a_models_own_json_schema_compiles_with_decimals():
    (field,) = arrow_fields(load_plan(model_of(Decimal | None).model_json_schema()))
    assert field.type == pa.decimal128(38, 9)


def test_validators_transform_once_and_defaults_reach_only_the_instance():
    record = finished(Invoice, **NUMBER, terms="cash", lines=[TEA] * 3, sum=Decimal("0.30"))
    assert record.values == {
        "Invoice No": "#7",
        "version": 2,
        "terms": "cash",
        "lines": [{"name": "tea!", "amount": Decimal("0.10"), "unit": None}] * 3,
        "sum": Decimal("0.30"),
    }
    invoice = instance(load_plan(Invoice), record)
    assert (type(invoice), invoice.number, invoice.terms) == (Invoice, "#7", Terms.CASH)
    assert (invoice.lines[0].name, invoice.lines[0].unit, str(invoice.total)) == ("tea!", "piece", "0.30")


def test_any_exception_nulls_only_its_value():
    record = finished(Invoice, **NUMBER, lines=[TEA, {**TEA, "name": "bad"}])
    assert (record.status, record.error_code, rejected(record)) == (
        "invalid",
        "validator_failed",
        ["lines[1].name"],
    )
    assert "KeyError" in record.error
    assert record.values["Invoice No"] == "#7"
    assert [line["name"] for line in record.values["lines"]] == ["tea!", None]
    with pytest.raises(ValueError, match="no instance"):
        instance(load_plan(Invoice), record)


def test_validators_run_on_incomplete_rows_too():
    record = finished(Invoice, lines=[TEA, {"name": "jam"}])
    assert record.status is Status.INCOMPLETE
    assert [line["name"] for line in record.values["lines"]] == ["tea!", "jam!"]


def test_a_model_validator_rejects_the_fields_that_it_uses():
    record = finished(Invoice, **NUMBER, lines=[TEA], sum=Decimal(5))
    assert rejected(record) == ["lines[0].name", "lines[0].amount", "sum"]
    assert "do not add up" in record.error and record.values["Invoice No"] == "#7"


def test_a_nested_model_validator_leaves_other_rows_alone():
    class Stay(BaseModel):
        guest: str
        first: date
        last: date

        @model_validator(mode="after")
        def in_order(self):
            if self.first > self.last:
                raise RuntimeError("backwards")
            return self

    early, late = date(2024, 1, 1), date(2024, 1, 2)
    stays = [{"guest": "A", "first": early, "last": late}, {"guest": "B", "first": late, "last": early}]
    assert rejected(finished(model_of(list[Stay]), x=stays)) == ["x[1].first", "x[1].last"]


def test_validators_may_work_out_missing_values():
    class Price(BaseModel):
        net: int
        gross: int
        tax: int | None = None

        @model_validator(mode="before")
        @classmethod
        def add_gross(cls, data):
            data.setdefault("gross", data["net"] * 2)
            return data

        @model_validator(mode="after")
        def add_tax(self):
            self.tax = self.gross - self.net
            return self

    record = finished(Price, net=3)
    assert (record.values, record.status) == ({"net": 3, "gross": 6, "tax": 3}, Status.OK)
    assert finished(Price).status is Status.INCOMPLETE


@pytest.mark.filterwarnings("ignore")
def test_a_model_validator_that_returns_nothing():
    class Forgetful(BaseModel):
        x: int

        @model_validator(mode="after")
        def check(self):
            pass

    assert "must return the model" in finished(Forgetful, x=1).error


@pytest.mark.parametrize(
    ("validator", "code"),
    [
        (lambda n: n**99, "does_not_fit"),
        (str, "wrong_type"),
        (lambda n: object(), "wrong_type"),
        (lambda n: -n, "out_of_range"),
        (lambda n: None, "missing_field"),
        (lambda n: __import__("sys").exit(1), "validator_failed"),
    ],
)
def test_what_a_validator_returns_must_fit(validator, code):
    record = finished(model_of(Annotated[int, Field(ge=0)], validator), x=5)
    assert (record.values, record.error_code) == ({"x": None}, code)


@pytest.mark.parametrize(
    ("model", "output", "texts"),
    [
        (model_of(list[int], lambda items: sorted(items, reverse=True)), [3, 2, 1], "321"),
        (model_of(list[int], lambda items: items[1:]), [2, 3], "23"),
        (model_of(list[int], lambda items: [n + 1 for n in items]), [2, 3, 4], "123"),
        (model_of(set[int]), [1, 2, 3], "123"),
        (model_of(tuple[int, ...]), [1, 2, 3], "123"),
    ],
)
def test_evidence_follows_items_that_a_validator_moves(model, output, texts):
    record = finished(model, x=[1, 2, 3])
    assert record.values["x"] == output
    assert {item.field: item.text for item in record.evidence} == {
        f"x[{n}]": text for n, text in enumerate(texts)
    }


def test_evidence_follows_sorted_rows():
    model = model_of(list[Line], lambda lines: sorted(lines, key=lambda line: line.name))
    record = finished(model, x=[TEA, {**TEA, "name": "jam"}])
    assert {item.field: item.text for item in record.evidence}["x[0].name"] == "jam"


@dataclass
class Point:
    east: int
    north: int = 0


@pytest.mark.parametrize(
    ("annotation", "value", "output"),
    [
        (UUID, "123e4567-e89b-12d3-a456-426614174000", "123e4567-e89b-12d3-a456-426614174000"),
        (HttpUrl, "https://example.org/a", "https://example.org/a"),
        (Annotated[str, Field(pattern=re.compile("^ab$", re.IGNORECASE))], "AB", "AB"),
        (Point, {"east": 1}, {"east": 1, "north": None}),
    ],
)
def test_other_types(annotation, value, output):
    record = finished(model_of(annotation), x=value)
    assert (record.values["x"], record.status) == (output, Status.OK)


class Tree(BaseModel):
    x: "list[Tree]"


class Opaque(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    x: memoryview


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Tree, "recursive"),
        (Opaque, "no column type"),
        (model_of(dict[str, int]), "free-form"),
        (model_of(int | str), "one type"),
        (model_of(float | str), "one type"),
        (model_of(Line | Invoice), "one type"),
        (model_of(tuple[int, str]), "prefixItems"),
        (model_of(timedelta), "durations"),
        (model_of(NaiveDatetime), "UTC"),
        (model_of(Annotated[int, Field(validation_alias=AliasPath("a", 0))]), "AliasPath"),
    ],
)
def test_refusals(model, cause):
    with pytest.raises(SchemaError, match=f"{model.__name__}: field 'x.*{cause}"):
        load_plan(model)
