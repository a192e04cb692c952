"""Many clients, and clients and models that misbehave."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
from server_helpers import ANSWER, FIELDS, structured, wait_for


def test_32_clients_with_different_schemas_share_passes_and_get_their_own_replies(start):
    server = start()
    server.model.hold()
    names = [["customer"], ["order"], ["customer", "order"]]
    requests = [
        structured(
            {name: FIELDS[name] for name in names[n % 3]},
            f"From: Ann {n}\nOrder {n}",
            reasoning_effort="instant",
        )
        for n in range(32)
    ]
    with ThreadPoolExecutor(32) as pool:
        replies = pool.map(server.content, requests)
        wait_for(lambda: server.held() == 32)
        server.model.release()
        for n, reply in enumerate(replies):
            expected = {"customer": f"Ann {n}", "order": n}
            assert json.loads(reply) == {name: expected[name] for name in names[n % 3]}
    assert len(server.model.passes) <= 2
    assert server.health() == {"status": "ok", "requests": 0, "waiting": 0, "running": 0}


def test_a_full_queue_answers_429_and_recovers(start):
    server = start(max_queue=2)
    server.model.hold()
    with ThreadPoolExecutor() as pool:
        admitted = [pool.submit(server.content, structured()) for _ in range(2)]
        wait_for(lambda: server.held() == 2)
        with pytest.raises(openai.RateLimitError) as raised:
            server.openai.chat.completions.create(**structured(stream=True))
        assert raised.value.response.headers["retry-after"] == "1"
        server.model.release()
        assert [json.loads(reply.result()) for reply in admitted] == [ANSWER, ANSWER]
    assert json.loads(server.content(structured())) == ANSWER


@pytest.mark.parametrize("stream", [False, True])
def test_clients_that_hang_up_free_their_places_and_their_work(start, stream):
    server = start(max_queue=2)
    server.model.hold()
    with server.open(structured(stream=stream)):
        wait_for(lambda: server.model.is_waiting)
        with server.open(structured(stream=stream)):
            wait_for(lambda: server.health()["waiting"] == 1)
    wait_for(lambda: server.health()["requests"] == server.health()["waiting"] == 0)
    server.model.release()
    wait_for(lambda: server.held() == 0)
    assert len(server.model.passes) == 1  # of the six that the two would take
    assert json.loads(server.content(structured())) == ANSWER


def test_hanging_up_in_the_middle_of_a_stream_ends_its_work(start):
    server = start()
    server.model.hold()
    server.model.allow()
    with server.openai.chat.completions.create(**structured(), stream=True) as chunks:
        next(iter(chunks))
    wait_for(lambda: server.health()["requests"] == 0)
    server.model.release()
    wait_for(lambda: server.held() == 0)
    assert len(server.model.passes) < 3


@pytest.mark.parametrize(("fault", "status"), [(RuntimeError("bad kernel"), 500), (MemoryError(), 503)])
def test_a_failed_pass_is_a_server_error_and_the_next_request_works(start, fault, status):
    server = start()
    server.model.fault = fault
    assert server.error(structured(), status)["type"] == "server_error"
    assert json.loads(server.content(structured())) == ANSWER


def refuses_connections(server):
    try:
        server.http.get("/health", headers={"Connection": "close"})
    except httpx.TransportError as error:
        return isinstance(error, httpx.ConnectError)
    return False


def test_a_shutdown_finishes_the_requests_that_it_has(start):
    server = start()
    server.model.hold()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.content, structured())
        wait_for(lambda: server.held() == 1)
        server.server.should_exit = True
        wait_for(lambda: refuses_connections(server))
        server.model.release()
        assert json.loads(reply.result()) == ANSWER


def test_a_request_that_outlasts_the_shutdown_gets_503(start):
    server = start(grace_seconds=0)
    server.model.hold()
    with ThreadPoolExecutor() as pool:
        error = pool.submit(server.error, structured(), 503)
        wait_for(lambda: server.held() == 1)
        server.server.should_exit = True
        assert error.result()["code"] == "shutting_down"
