"""A real uvicorn server on loopback, around the real engine and a model that a test can hold still."""

import json
import socket
import threading
import time
from contextlib import closing, contextmanager
from functools import cached_property

import httpx
import inceptionai
import openai
from engine_models import ScriptedModel

from unmask.engine.candidates import EXPECTED
from unmask.engine.engine import Engine
from unmask.engine.settings import Settings
from unmask.server.app import create_app
from unmask.server.gate import Gate
from unmask.server.listening import Server, bind, url_of
from unmask.server.model import ServedModel

PATIENCE = 120

TICKET = "From: Zoë Berg\nOrder 4411 came broken, and I am furious. I need a refund today."
# The logits fall from field to field, so that the fields are committed one step after another.
SCRIPT = {
    "customer": {r"From: (.+)": 9},
    "order": {r"Order (\d+)": 1.0 - EXPECTED},
    "sentiment": {"negative=furious": -3.9, "positive=thanks": 5},
    "urgency": {"3=today": 5},
    "topics": {r"(refund|broken)": 5},
    "city": {r"in (Paris|Oslo)": 9},
    "total": {r"Total (\S+)": 9},
}
FIELDS = {
    "customer": {"type": "string"},
    "order": {"type": "integer"},
    "sentiment": {"type": "string", "enum": ["positive", "neutral", "negative"]},
}
ANSWER = {"customer": "Zoë Berg", "order": 4411, "sentiment": "negative"}
# Mercury's ticket triage.
TRIAGE = {
    "sentiment": {"type": "string", "enum": ["positive", "neutral", "negative"]},
    "topics": {"type": "array", "items": {"type": "string"}},
    "urgency": {"type": "integer"},
}
RANGED_TRIAGE = {**TRIAGE, "urgency": {"type": "integer", "minimum": 1, "maximum": 3}}


def schema_of(fields):
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def chat(text=TICKET, **more):
    return {"model": "mercury-2", "messages": [{"role": "user", "content": text}], **more}


def structured(fields=FIELDS, text=TICKET, strict=True, **more):
    named = {"name": "Reply", "strict": strict, "schema": schema_of(fields)}
    return chat(text, response_format={"type": "json_schema", "json_schema": named}, **more)


def tool(name, fields, description="", **more):
    function = {"name": name, "description": description, "parameters": schema_of(fields), **more}
    return {"type": "function", "function": function}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "what the test waits for never happened"
        time.sleep(0.01)


class HeldModel(ScriptedModel):
    """While `hold` is in force, each pass waits for `allow`."""

    def __init__(self, script, sizes=None):
        super().__init__(script, sizes)
        self._permits = None
        self.fault, self.is_waiting = None, False

    def hold(self):
        self._permits = threading.Semaphore(0)

    def allow(self):
        self._permits.release()

    def release(self):
        permits, self._permits = self._permits, None
        if permits:
            permits.release()

    def __call__(self, requests):
        if permits := self._permits:
            self.is_waiting = True
            assert permits.acquire(timeout=PATIENCE)
            self.is_waiting = False
        if fault := self.fault:
            self.fault = None
            raise fault
        return super().__call__(requests)


class Client:
    def __init__(self, url):
        self.url = url
        self.http = httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False)

    @cached_property
    def openai(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="key", max_retries=0, timeout=PATIENCE)

    @cached_property
    def inception(self):
        return inceptionai.Inception(base_url=self.url, api_key="key", max_retries=0, timeout=PATIENCE)

    def post(self, body, **options):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return self.http.post("/v1/chat/completions", content=content, **options)

    def content(self, body):
        response = self.post(body)
        assert response.status_code == 200, response.text
        return response.json()["choices"][0]["message"]["content"]

    def error(self, body, status=400, **options):
        response = self.post(body, **options)
        assert response.status_code == status, response.text
        assert set(response.json()["error"]) == {"message", "type", "param", "code"}
        return response.json()["error"]

    def events(self, body):
        response = self.post({**body, "stream": True})
        assert response.headers["content-type"].startswith("text/event-stream"), response.text
        data = [event.removeprefix("data: ") for event in response.text.split("\n\n")[:-1]]
        return [text if text == "[DONE]" else json.loads(text) for text in data]

    def pieces(self, body):
        *chunks, done = self.events(body)
        assert done == "[DONE]", done
        deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
        return [delta["content"] for delta in deltas if "content" in delta]

    def health(self):
        return self.http.get("/health").json()

    def held(self):
        health = self.health()
        return health["waiting"] + health["running"]

    def open(self, body):
        """Sends a request, and leaves its connection to the caller."""
        address, content = httpx.URL(self.url), json.dumps(body).encode()
        connection = socket.create_connection((address.host, address.port), timeout=PATIENCE)
        head = (
            f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        connection.sendall(head.encode() + content)
        return connection


@contextmanager
def serving(served, gate=None, max_queue=64, grace_seconds=PATIENCE):
    ready = threading.Event()
    with closing(served), bind("127.0.0.1", 0) as listener:
        client = Client(url_of(listener))
        client.server = Server(create_app(served, gate or Gate(), max_queue), ready.set, grace_seconds)
        thread = threading.Thread(target=client.server.run, args=([listener],))
        thread.start()
        try:
            assert ready.wait(PATIENCE)
            yield client
        finally:
            client.http.close()
            client.server.should_exit = True
            thread.join()


@contextmanager
def scripted_server(script=SCRIPT, sizes=None, **options):
    model = HeldModel(script, sizes)
    served = ServedModel("scripted", Settings(), lambda: Engine(model, Settings()))
    with serving(served, **options) as client:
        client.model = model
        try:
            yield client
        finally:
            model.release()
