"""Wrong requests, and requests that must not get in."""

import copy
import json
import random

import openai
import pytest
from server_helpers import ANSWER, FIELDS, chat, schema_of, structured, tool

from unmask.server.exchange import MAX_BODY_BYTES
from unmask.server.formats import MAX_SCHEMA_BYTES
from unmask.server.gate import Gate

SCHEMA = "response_format.json_schema.schema"
RUNAWAY = r"^(a|aa)+$"
TOOL = tool("refund", FIELDS)


def with_schema(schema):
    return chat(response_format={"type": "json_schema", "json_schema": {"name": "x", "schema": schema}})


@pytest.mark.parametrize(
    ("body", "param", "words"),
    [
        (b"", None, "not JSON"),
        (b'{"messages": "\xff"}', None, "not JSON"),
        (b"[" * 100_000, None, "nests too deeply"),
        ([], None, "must be an object"),
        ({}, "messages", "is required"),
        (structured(messages=[]), "messages", "at least 1"),
        (structured(messages=[{"role": "robot"}]), "messages[0].role", "'user'"),
        (structured(text=" \n"), "messages", "no text"),
        (structured(text=7), "messages[0].content", "must be a string"),
        (structured(text=[{"type": "image_url", "image_url": {}}]), "messages[0].content", "only text"),
        (structured(temperature=3), "temperature", "2"),
        (structured(temperature=float("nan")), "temperature", "must be"),
        (structured(max_tokens=0), "max_tokens", "1"),
        (structured(reasoning_effort="huge"), "reasoning_effort", "'instant'"),
        (structured(n=2), "n", "a request for each"),
        (structured(logprobs=True), "logprobs", "not supported"),
        (structured(diffusing=True), "diffusing", "`stream`"),
        (chat(functions=[TOOL["function"]]), "functions", "`tools`"),
        (chat(tools=[TOOL, TOOL]), "tools[1].function.name", "Two tools"),
        (chat(tool_choice="required"), "tool_choice", "no `tools`"),
        (chat(tools=[TOOL], tool_choice={"function": {"name": "other"}}), "tool_choice", "'other'"),
        (chat(tools=[TOOL], tool_choice="refund"), "tool_choice", '"required"'),
        (chat(tools=[tool("x", {"a": {"type": "object"}})]), "tools[0].function.parameters", "field 'a'"),
        (chat(response_format={"type": "json_schema", "schema": {}}), "response_format.json_schema", "send"),
        (structured({"a": {"type": "str"}}), SCHEMA, "field 'a'"),
        (structured({"a": {"$ref": "#"}}), SCHEMA, "recursive"),
        (structured({"a": {"description": "x" * MAX_SCHEMA_BYTES}}), SCHEMA, "256 KiB"),
        (structured({"a": {"pattern": "(" * 40 + "a" + ")+" * 40}}), SCHEMA, "repeats"),
        (structured({"a": {"pattern": "(?x)(a{9000}) {9000}"}}), SCHEMA, "dialect"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_is_told_where_and_why(server, body, param, words):
    error = server.error(body)
    assert (error["type"], error["param"]) == ("invalid_request_error", param)
    assert words in error["message"]


def test_no_value_anywhere_in_a_request_breaks_the_server(server):
    def places(value):
        for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
            yield value, key
            yield from places(value[key])

    chance = random.Random(0)
    odd = [None, True, -1, 1e400, 10**30, "", "\ud800", [], [[]], {}, {"type": {}}, {"$ref": "\ud800"}]
    request = structured(tools=[TOOL], tool_choice={"type": "function", "function": {"name": "refund"}})
    request |= {"stop": ["x"], "seed": 1, "max_tokens": 99, "stream_options": {"include_usage": True}}
    for _ in range(150):
        body = copy.deepcopy(request)
        holder, key = chance.choice(list(places(body)))
        holder[key] = chance.choice(odd)
        assert server.post(body).status_code in (200, 400), body


def test_a_schema_reaches_no_file_and_no_address(server, tmp_path):
    (tmp_path / "ticket.json").write_text(json.dumps(schema_of(FIELDS)))
    (tmp_path / "models.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for target in (
        (tmp_path / "ticket.json").as_uri(),
        str(tmp_path / "ticket.json"),
        f"{server.url}/health",
    ):
        assert "outside the schema" in server.error(structured({"a": {"$ref": target}}))["message"]
    assert server.error(with_schema(f"{tmp_path / 'models.py'}:Ticket"))["param"] == SCHEMA
    assert not (tmp_path / "ran").exists()


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(server):
    assert server.error(b" " * (MAX_BODY_BYTES + 1), 413)["code"] == "request_too_large"
    pieces = (b" " * 2**20 for _ in range(MAX_BODY_BYTES // 2**20 + 1))
    assert server.http.post("/v1/chat/completions", content=pieces).status_code == 413


def test_runaway_patterns_share_one_allowance_and_spare_the_next_request(start):
    # With a limit only on each match, these two requests would take minutes.
    fields = {f"code{n}": {"type": "string", "pattern": f"{RUNAWAY}|b{n}"} for n in range(300)}
    server = start({name: {r"(a+!)": 9} for name in fields})
    error = server.error(structured(fields, "a" * 80 + "!", reasoning_effort="instant"))
    assert (error["code"], "code0" in error["message"]) == ("pattern_timeout", True)
    options = ["a" * 80 + f"!{n}" for n in range(2000)]
    error = server.error(structured({"code0": {"enum": ["aa", *options], "pattern": RUNAWAY}}))
    assert "takes too long" in error["message"]
    assert server.content(structured({"code0": {"pattern": "^a+!$"}}, "aa!")) == '{"code0": "aa!"}'


def test_the_key_guards_all_but_the_health_route(start):
    server = start(gate=Gate(api_key="key"))
    for header in (b"", b"Bearer", b"Bearer ke", b"Bearer keys", b"Basic key", b"key", b"Bearer k\xe9y"):
        assert (
            server.error(structured(), 401, headers={b"Authorization": header})["code"] == "invalid_api_key"
        )
    for path in ("/v1/models", "/models", "/v1/v1/models", "/v1/models/x"):
        assert server.http.get(path).status_code == 401
    with pytest.raises(openai.AuthenticationError):
        server.openai.with_options(api_key="other").models.list()
    assert (
        json.loads(server.openai.chat.completions.create(**structured()).choices[0].message.content) == ANSWER
    )
    assert server.health()["status"] == "ok"


def test_only_this_machines_names_and_allowed_ones_get_in(start):
    server = start(gate=Gate(hosts={"llm.example"}))
    for host in ("localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:8000", "llm.example:443"):
        assert server.http.get("/v1/models", headers={"Host": host}).status_code == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "[", ""):
        assert server.error(structured(), 403, headers={"Host": host})["code"] == "host_not_allowed"
    for origin in ("https://other.example", "null"):
        assert server.error(structured(), 403, headers={"Origin": origin})["code"] == "host_not_allowed"


@pytest.mark.parametrize(
    ("path", "status"), [("/v1/responses", 404), ("/docs", 404), ("/v1/chat/completions", 405)]
)
def test_a_wrong_route_lists_the_right_ones(server, path, status):
    response = server.http.get(path)
    assert response.status_code == status
    assert "POST /v1/chat/completions" in response.json()["error"]["message"]
