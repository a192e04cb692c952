"""Checkpoints that can write: a real autoregressive one, and tiny diffusion ones with random weights."""

import json
import random

import jsonschema
import openai
import pytest
from decoder_models import smollm, tiny_checkpoint
from server_helpers import TRIAGE, chat, schema_of, serving, structured, tool

from unmask.engine.engine import Engine
from unmask.engine.settings import EFFORTS, Settings
from unmask.engine.task import Task
from unmask.engine.writing.writer import Limits, Writer
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.record import Found
from unmask.server import grammars
from unmask.server.conversation import dialogue
from unmask.server.model import ServedModel
from unmask.server.request import ChatRequest

QUESTION = "What is the capital of France?"


def writer_server(checkpoint, limits=None):
    return serving(ServedModel("writer", Settings(), lambda: Engine(Writer(checkpoint, limits), Settings())))


@pytest.fixture(scope="module")
def real():
    with writer_server(smollm()) as client:
        yield client


@pytest.fixture(scope="module", params=["llada", "sdar"])
def tiny(request, tmp_path_factory):
    checkpoint = tiny_checkpoint(tmp_path_factory.mktemp("model"), request.param)
    with writer_server(checkpoint, Limits(value_tokens=12, list_tokens=24, rows=3)) as client:
        yield client


def test_plain_chat_and_its_stream(real):
    reply = real.inception.chat.completions.create(**chat(QUESTION, max_tokens=40))
    content = reply.choices[0].message.content
    assert ("Paris" in content, reply.choices[0].finish_reason) == (True, "stop")
    pieces = real.pieces(chat(QUESTION, max_tokens=40))
    assert (len(pieces) > 3, "".join(pieces)) == (True, content)


def test_max_tokens_and_stop_end_a_chat(real):
    cut = real.openai.chat.completions.create(**chat(QUESTION, max_completion_tokens=3))
    assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 3)
    assert cut.choices[0].message.content == "The capital of"
    *chunks, end, usage, _ = real.events(
        chat(QUESTION, stop="tal of", stream_options={"include_usage": True})
    )
    assert "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks) == "The capi"
    assert end["choices"][0]["finish_reason"] == "stop"
    assert usage["usage"]["prompt_tokens"] == cut.usage.prompt_tokens


def test_mercurys_triage_as_it_stands(real):
    text = "Triage this ticket: I was charged twice and nobody answers. Fix it today."
    reply = real.inception.chat.completions.create(**structured(TRIAGE, text, max_tokens=200))
    jsonschema.validate(json.loads(reply.choices[0].message.content), schema_of(TRIAGE))


def test_a_tool_is_called_and_its_result_answered(real):
    tools = [tool("get_weather", {"city": {"type": "string"}}, "Tells the weather")]
    request = chat("What is the weather in Paris?", tools=tools, max_tokens=24)
    message = real.openai.chat.completions.create(**request, tool_choice="required").choices[0].message
    assert json.loads(message.tool_calls[0].function.arguments) == {"city": "Paris"}
    request["messages"] += [
        message,
        {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain"},
    ]
    assert real.openai.chat.completions.create(**request, tool_choice="none").choices[0].message.content


def test_messages_beyond_the_context_are_refused(real):
    with pytest.raises(openai.BadRequestError, match="shorten") as raised:
        real.openai.chat.completions.create(**chat("word " * 9000))
    assert raised.value.code == "context_length_exceeded"


def test_streams_of_a_diffusion_model_add_up_to_its_plain_replies(tiny):
    chance = random.Random(0)
    flag, word = {"type": "boolean"}, {"type": "string", "maxLength": 4}
    rows = {"type": "array", "items": schema_of({"on": flag})}
    pool = {
        "flag": flag,
        "word": word,
        "size": {"enum": ["S", "M"]},
        "rows": rows,
        "box": schema_of({"rows": rows}),
    }
    requests = [chat(QUESTION, max_tokens=12, reasoning_effort=effort) for effort in EFFORTS]
    for number, effort in enumerate(EFFORTS * 2):
        fields = dict(chance.sample(sorted(pool.items()), 4))
        requests.append(structured(fields, f"Note {number}", strict=False, reasoning_effort=effort))
    for request in requests:
        content = tiny.content(request)
        assert "".join(tiny.pieces(request)) == content
        assert tiny.pieces({**request, "diffusing": True})[-1] == content


def test_a_structured_reply_past_max_tokens_has_no_content(tiny):
    [choice] = tiny.post(structured(max_tokens=3)).json()["choices"]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("length", None)


def test_a_reply_that_is_not_json_is_never_passed_off_as_a_json_object(tiny):
    [choice] = tiny.post(chat(response_format={"type": "json_object"}, max_tokens=4)).json()["choices"]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("length", None)


def test_a_pattern_with_a_vast_automaton_is_checked_but_does_not_guide(tiny, monkeypatch):
    monkeypatch.setattr(grammars, "GRAMMAR_SECONDS", 0.1)
    fields = {"code": {"type": "string", "pattern": "a([ab]?){0,900}[ab]{30}$"}}
    assert "code" in tiny.error(structured(fields))["message"]
    guided = grammars.with_grammars(Task(compile_json_schema(schema_of(fields)), "", Settings()))
    assert not guided.plan.root.fields[0].rules
    assert guided.finish({"code": Found("b", "b", None, None, 1)}).error_code == "pattern_mismatch"


def test_any_conversation_becomes_one_system_message_and_alternating_turns():
    call = {"id": "1", "function": {"name": "add", "arguments": '{"a": 1}'}}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": "Add."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "2"},
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Well?"},
    ]
    assert dialogue(ChatRequest(messages=messages).messages, "Use JSON.") == [
        ("system", "Be brief.\n\nBe kind.\n\nUse JSON."),
        ("user", "Add."),
        ("assistant", 'I call add with {"a": 1}'),
        ("user", "add returned:\n2\n\nWell?"),
    ]
