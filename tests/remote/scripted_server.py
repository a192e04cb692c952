"""An OpenAI-compatible server on loopback that answers, and fails, as a test tells it to."""

import json
import math
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from unmask.engine.settings import Settings
from unmask.pipelines.extraction import RecordStream
from unmask.schemas.loading import load_plan

HANG_UP = object()


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def text(self):
        return self.body["messages"][-1]["content"]


def completion(content, finish="stop", prompt_tokens=10):
    """`content` is text, a record, or a list of tokens with their probabilities."""
    choice = {"finish_reason": finish}
    if isinstance(content, list):
        choice["logprobs"] = {"content": [{"token": t, "logprob": math.log(p)} for t, p in content]}
        content = "".join(token for token, _ in content)
    choice["message"] = {"content": json.dumps(content) if isinstance(content, dict) else content}
    return 200, {}, {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 3}}


def error(status, message="no", headers=None):
    return status, headers or {}, {"error": {"message": message}}


def first_word(seen):
    return completion({"name": seen.text.split()[0]})


class ScriptedServer(ThreadingHTTPServer):
    """Gives the responses in `script` in turn, and after them what `respond` makes of each request."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.respond, self.seen = [], first_word, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stream(self, schema="name", **settings):
        return RecordStream(
            load_plan(schema), Settings(**{"model": "large", "base_url": self.url} | settings)
        )

    def extract(self, *texts, schema="name", **settings):
        records = dict(self.stream(schema, **settings)(enumerate(texts)))
        return [records[index] for index in range(len(texts))]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen = Seen(self.path, dict(self.headers), body, time.monotonic())
        self.server.seen.append(seen)
        response = self.server.script.pop(0) if self.server.script else self.server.respond(seen)
        if response is HANG_UP:
            return
        status, headers, content = response
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
