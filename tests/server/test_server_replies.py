"""Structured output, as Mercury's and OpenAI's callers ask for it."""

import json
from decimal import Decimal
from typing import Literal

import inceptionai
import instructor
import openai
import pytest
from pydantic import BaseModel, field_validator
from server_helpers import ANSWER, FIELDS, RANGED_TRIAGE, TICKET, TRIAGE, chat, structured


class Ticket(BaseModel):
    customer: str
    order: int
    sentiment: Literal["positive", "neutral", "negative"]
    city: str | None = None


@pytest.mark.parametrize("client", ["openai", "inception"])
def test_both_clients_parse_a_reply_into_a_class(server, client):
    reply = getattr(server, client).chat.completions.parse(**chat(), response_format=Ticket)
    assert reply.choices[0].message.parsed == Ticket(**ANSWER)
    assert (reply.object, reply.model, reply.choices[0].finish_reason) == (
        "chat.completion",
        "scripted",
        "stop",
    )
    usage = reply.usage
    assert min(usage.prompt_tokens, usage.completion_tokens) > 10
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens


def test_models_are_listed_with_or_without_v1_in_the_base_url(server):
    for url in (server.url, f"{server.url}/v1"):
        assert [model.id for model in server.openai.with_options(base_url=url).models.list()] == ["scripted"]
        assert server.inception.with_options(base_url=url).models.list().data[0].id == "scripted"
    assert server.openai.models.retrieve("mercury-2").id == "scripted"
    assert server.http.get("/v1/chat/completions/models").json()["data"][0]["id"] == "scripted"


@pytest.mark.parametrize("mode", ["TOOLS", "JSON_SCHEMA", "JSON"])
def test_instructor(server, mode):
    client = instructor.from_openai(server.openai, mode=instructor.Mode[mode])
    assert (
        client.chat.completions.create(**chat(), response_model=Ticket).model_dump(exclude_none=True)
        == ANSWER
    )
    *_, last = client.chat.completions.create_partial(**chat(), response_model=Ticket)
    assert last.model_dump(exclude_none=True) == ANSWER


def test_instructors_complaint_does_not_become_the_document(server):
    seen = []

    class Picky(BaseModel):
        city: str | None

        @field_validator("city")
        @classmethod
        def refuse_once(cls, city):
            seen.append(city)
            assert len(seen) > 1, "it is not in Oslo"
            return city

    instructor.from_openai(server.openai).chat.completions.create(
        **chat(), response_model=Picky, max_retries=2
    )
    assert seen == [None, None]


def test_triage_works_once_urgency_has_a_range(server):
    with pytest.raises(inceptionai.BadRequestError, match=r"urgency.*`minimum` and `maximum`"):
        server.inception.chat.completions.create(**structured(TRIAGE))
    answer = json.loads(server.content(structured(RANGED_TRIAGE)))
    assert answer == {"sentiment": "negative", "topics": ["broken", "refund"], "urgency": 3}


def test_an_urgency_that_is_printed_needs_no_range(start):
    server = start({"urgency": {r"Urgency: (\d+)": 9}})
    assert server.content(structured({"urgency": TRIAGE["urgency"]}, "Urgency: 40")) == '{"urgency": 40}'


@pytest.mark.parametrize(
    ("field", "code", "fix"),
    [
        ({"city": {"type": "string"}}, "missing_field", "let it be null"),
        ({"order": {"type": "integer", "maximum": 99}}, "out_of_range", "relax `maximum`"),
    ],
)
def test_a_misfit_is_an_error_if_strict_and_otherwise_a_null_with_a_warning(server, field, code, fix):
    [name] = field
    error = server.error(structured(field))
    assert error["code"] == code
    assert name in error["message"] and fix in error["message"]
    reply = server.inception.chat.completions.create(**structured(field, strict=False))
    assert json.loads(reply.choices[0].message.content) == {name: None}
    assert reply.warning == error["message"]


def test_only_the_users_messages_are_the_document(server):
    parts = [{"type": "text", "text": "From: Zoë Berg"}, {"type": "text", "text": "Hello."}]
    messages = [
        {"role": "system", "content": "We are in Paris."},
        {"role": "developer", "content": [{"type": "text", "text": "We are in Paris."}]},
        {"role": "user", "content": parts, "name": "zoe"},
        {"role": "assistant", "content": "Are you in Oslo?", "tool_calls": None, "refusal": None},
        {"role": "user", "content": "Order 4411 came late \ud83d and I am furious."},
    ]
    reply = server.post(
        structured({**FIELDS, "city": {"type": ["string", "null"]}}, messages=messages)
    ).json()
    assert json.loads(reply["choices"][0]["message"]["content"]) == {**ANSWER, "city": None}
    assert "system messages" in reply["warning"]


def test_fields_that_change_nothing_here_are_accepted(server):
    extras = {
        "top_p": 0.9,
        "user": "u",
        "realtime": True,
        "n": 1,
        "logprobs": False,
        "stop": '"',
        "tools": [],
    }
    nulls = dict.fromkeys(("max_tokens", "temperature", "tool_choice", "stream", "stream_options"))
    assert json.loads(server.content(structured(**extras, **nulls))) == ANSWER


@pytest.mark.parametrize(("effort", "passes"), [("instant", 1), ("minimal", 1), ("medium", 3), (None, 3)])
def test_reasoning_effort_is_the_step_budget(server, effort, passes):
    server.content(structured(reasoning_effort=effort))
    assert len(server.model.passes) == passes


def test_temperature_and_seed_reach_the_engine(start, monkeypatch):
    from unmask.server.engine_thread import EngineThread

    seen, submit = [], EngineThread.submit
    monkeypatch.setattr(
        EngineThread, "submit", lambda *given: (seen.append(given[1].settings), submit(*given))
    )
    server = start()
    for seed in (7, None, None):
        server.post(structured(temperature=0.75, seed=seed))
    assert (seen[0].temperature, seen[0].seed) == (0.75, 7)
    assert seen[1].seed != seen[2].seed


def test_max_tokens_is_exact_and_the_newer_name_wins(server):
    needed = server.post(structured()).json()["usage"]["completion_tokens"]
    assert json.loads(server.content(structured(max_tokens=1, max_completion_tokens=needed))) == ANSWER
    reply = server.post(structured(max_tokens=needed - 1)).json()
    assert (reply["choices"][0]["finish_reason"], reply["choices"][0]["message"]["content"]) == (
        "length",
        None,
    )
    assert reply["usage"]["completion_tokens"] == needed - 1
    with pytest.raises(openai.LengthFinishReasonError):
        server.openai.chat.completions.parse(**chat(max_tokens=2), response_format=Ticket)


def test_a_decimal_keeps_all_its_digits(server):
    fields = {"total": {"type": "number", "format": "decimal"}}
    content = server.content(structured(fields, "Total 12345678901234567890.12"))
    assert json.loads(content, parse_float=Decimal) == {"total": Decimal("12345678901234567890.12")}


@pytest.mark.parametrize("more", [{}, {"stream": True}, {"response_format": {"type": "json_object"}}])
def test_a_model_that_cannot_write_says_so(server, more):
    with pytest.raises(openai.BadRequestError, match=r"cannot write.*json_schema.*--model") as raised:
        server.openai.chat.completions.create(**chat(TICKET, **more))
    assert raised.value.code == "cannot_write"
