import threading
import time
from email.utils import formatdate

import pytest
from scripted_server import HANG_UP, completion, error, first_word

from unmask.engine.remote import pacing, transport
from unmask.schemas.errors import UnfinishedError, UsageError


@pytest.mark.parametrize(
    "fault",
    [
        error(500),
        error(503),
        error(408),
        error(429),
        HANG_UP,
        (200, {}, "<html>Gateway</html>"),
        (200, {"Content-Length": 999}, '{"choices": ['),
        (200, {}, {"choices": []}),
        completion(None),
        completion("I cannot find it."),
    ],
)
def test_a_passing_fault_is_tried_again(server, fault):
    server.script = [fault, fault]
    [record] = server.extract("Ann wrote")
    assert (record.status, record.values, record.usage["requests"]) == ("ok", {"name": "Ann"}, 3)


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (error(500), "remote_failed"),
        (error(400, "odd text"), "remote_refused"),
        (error(400, "This model's maximum context length is 4096 tokens"), "text_too_long"),
        (error(400, "cannot read: my invalid API key"), "remote_refused"),
        (error(413), "text_too_long"),
        (completion(None, "content_filter"), "remote_refused"),
        (completion(" "), "reply_empty"),
        (completion(None, "length"), "reply_truncated"),
        (completion('{"x": {"name": "Bo"}, "name": "B', "length"), "reply_truncated"),
        (completion('{"name": "Bo"} or {"name": "Cy"}'), "bad_reply"),
        (completion({"person": {"name": "Bo"}}), "bad_reply"),
        (completion('{"name": ' + "[" * 100_000), "bad_reply"),
    ],
)
def test_one_bad_document_costs_one_row(server, fault, code):
    server.respond = lambda seen: fault if seen.text == "bad" else first_word(seen)
    records = server.extract("Ann", "bad", "Cy", concurrency=1)
    assert [record.error_code for record in records] == [None, code, None]
    assert records[1].values == {"name": None}
    assert server.seen[-1].body["response_format"]["type"] == "json_schema"


def test_a_cut_answer_gets_more_room_and_both_are_counted(server):
    server.script = [completion('{"name": "A', "length")]
    [record] = server.extract("Ann")
    assert record.values == {"name": "Ann"} and record.usage["prompt_tokens"] == 20
    assert [seen.body["max_tokens"] for seen in server.seen] == [4096, 16_384]


def test_a_prompt_that_the_server_shortened_is_an_error(server):
    server.script = [completion({"name": "word"}, prompt_tokens=2048)]
    assert server.extract("word " * 3000)[0].error_code == "text_too_long"


def test_a_text_that_fits_only_without_an_answer_limit_is_sent_without(server):
    server.script = [error(400, "'max_tokens' is too large: 4096. The maximum context length is 4096 tokens")]
    assert [record.status for record in server.extract("Ann", "Bo", concurrency=1)] == ["ok", "ok"]
    assert ["max_tokens" in seen.body for seen in server.seen] == [True, False, True]


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("response_format", error(400, "Structured outputs are not supported for diffusion models")),
        ("response_format", error(500, "failed to parse grammar")),
        ("response_format", error(422, ["bad request"])),
        ("logprobs", error(400, "logprobs is not supported")),
        ("temperature", error(400, "temperature is not supported")),
        ("max_tokens", error(400, "Use 'max_completion_tokens' instead of 'max_tokens'")),
    ],
)
def test_what_the_server_refuses_is_left_out_from_then_on(server, name, refusal):
    server.respond = lambda seen: refusal if name in seen.body else first_word(seen)
    records = server.extract("Ann", "Bo", "Cy", "Di", concurrency=1)
    assert [record.values["name"] for record in records] == ["Ann", "Bo", "Cy", "Di"]
    assert records[-1].usage["requests"] == 1
    assert ("unconstrained" in records[-1].usage) == (name == "response_format")
    assert '"name"' in server.seen[-1].body["messages"][0]["content"]


def test_a_template_without_a_system_role_gets_one_message(server):
    server.script = [error(400, "System role not supported"), completion({"name": "Ann"})]
    assert server.extract("Ann")[0].status == "ok"
    assert [message["role"] for message in server.seen[-1].body["messages"]] == ["user"]


@pytest.mark.parametrize(
    ("fault", "raised", "words"),
    [
        (error(401), UsageError, "wants a key.*UNMASK_API_KEY"),
        (error(403), UsageError, "wants a key"),
        (error(404), UsageError, "does not serve large"),
        (error(400, "model 'large' not found"), UsageError, "does not serve large"),
        (error(307, headers={"Location": "/elsewhere"}), UsageError, "redirects"),
        (error(402), UnfinishedError, "payment"),
        (error(429, headers={"Retry-After": "86400"}), UnfinishedError, "86400 s"),
    ],
)
def test_a_fault_that_every_document_would_meet_stops_the_job_at_once(
    server, monkeypatch, fault, raised, words
):
    monkeypatch.setattr(pacing, "_SCOUT_SECONDS", 600)
    server.respond = lambda _: fault
    with pytest.raises(raised, match=words):
        server.extract(*(f"text {number}" for number in range(50)))
    assert len(server.seen) == 1


@pytest.mark.parametrize("status", [429, 500])
def test_a_server_that_never_recovers_leaves_the_job_unfinished(server, status):
    server.respond = lambda _: error(status)
    with pytest.raises(UnfinishedError):
        server.extract(*(f"text {number}" for number in range(100)), concurrency=2)
    assert len({seen.text for seen in server.seen}) < 15


def test_a_run_of_bad_documents_does_not_stop_the_job(server):
    server.respond = lambda seen: error(400) if seen.text.startswith("bad") else first_word(seen)
    assert server.extract(*["bad"] * 9, "Ann", concurrency=1)[-1].values == {"name": "Ann"}


def test_a_server_that_is_down_is_named(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(UnfinishedError, match=f"cannot reach {server.url}"):
        server.extract("Ann")


def test_a_request_that_hangs_is_given_up(server):
    release = threading.Event()
    server.respond = lambda _: release.wait(60) and HANG_UP
    [record] = server.extract("Ann", request_timeout=0.05)
    release.set()
    assert record.error_code == "remote_failed" and "--request-timeout" in record.error


def test_an_endless_reply_is_refused(server, monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 1000)
    server.script = [completion({"name": "A" * 2000})]
    assert server.extract("Ann")[0].error_code == "bad_reply"


def test_retry_after_holds_back_every_request(server, monkeypatch):
    monkeypatch.setattr(pacing, "_SCOUT_SECONDS", 600)
    server.script = [error(429, headers={"Retry-After": "0.3"})]
    server.extract("Ann", "Bo", "Cy")
    assert min(seen.at for seen in server.seen[1:]) - server.seen[0].at >= 0.3


def test_retry_after_has_several_forms():
    assert transport.retry_after({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert 500 < transport.retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) <= 600
    assert transport.retry_after({"retry-after": "soon"}) is None


def test_the_rate_limit_spaces_requests(server):
    began = time.monotonic()
    server.extract(*"abcde", rate_limit=600)
    assert server.seen[-1].at - began >= 0.4


def test_requests_overlap_up_to_the_bound_and_input_is_pulled_no_further(server):
    together, pulled, ahead = threading.Barrier(3, timeout=60), [], []
    server.script = [completion({"name": "first"})]
    server.respond = lambda seen: (together.wait(), first_word(seen))[1]

    def texts():
        for number in range(10):
            pulled.append(number)
            yield number, f"text {number}"

    for done, (_, record) in enumerate(server.stream(concurrency=3)(texts())):
        assert record.usage["requests"] == 1
        ahead.append(len(pulled) - done)
    assert max(ahead) == 3 and len(pulled) == 10
