from datetime import date

import pytest
from llama_server import llama_server

import unmask
from unmask.schemas.errors import UsageError

KEY = "local-test-key-0123456789"
SCHEMA = "name, city, age: integer"
TEXT = "Name: Maria Lopez\nCity: Madrid\nAge: 34"


@pytest.fixture(scope="module")
def base_url():
    with llama_server("--ctx-size", 1024, "--parallel", 2, "--api-key", KEY) as url:
        yield url


@pytest.fixture
def extract(base_url, monkeypatch):
    monkeypatch.setenv("UNMASK_API_KEY", KEY)
    return lambda texts, schema=SCHEMA: unmask.extract(
        texts=texts, schema=schema, model="smol", base_url=base_url
    )


def test_values_come_with_offsets_and_the_servers_probabilities(extract):
    [row] = extract([TEXT]).to_dicts()
    assert (row["name"], row["city"], row["age"], row["_status"]) == ("Maria Lopez", "Madrid", 34, "ok")
    assert [TEXT[item["start"] : item["end"]] for item in row["_evidence"]] == ["Maria Lopez", "Madrid", "34"]
    confidences = {item["confidence"] for item in row["_evidence"]}
    assert len(confidences) == 3 and all(0 < confidence <= 1 for confidence in confidences)


def test_the_servers_grammar_takes_our_schema(extract):
    [row] = extract(["Paid on 2025-03-04."], "paid: boolean, mood: calm|angry, day: date").to_dicts()
    assert isinstance(row["paid"], bool) and row["mood"] in ("calm", "angry")
    assert row["day"] in (date(2025, 3, 4), None)


def test_a_text_beyond_the_context_is_an_error_row(extract):
    assert extract(["word " * 2000])["_error_code"].to_list() == ["text_too_long"]


def test_a_wrong_key_stops_the_job(extract, monkeypatch):
    monkeypatch.setenv("UNMASK_API_KEY", "wrong")
    with pytest.raises(UsageError, match="refused the key"):
        extract([TEXT])
