"""`unmask serve`, on the real weights."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner
from server_helpers import PATIENCE, RANGED_TRIAGE, TRIAGE, Client, chat, schema_of, structured, tool

from unmask.cli import main
from unmask.server.listening import bind

DOCS = Path(__file__).parents[2] / "docs" / "server.md"


@pytest.fixture(scope="module")
def real():
    command = [sys.executable, "-m", "unmask", "serve", "--port", "0", "--allow-host", "LLM.example:443"]
    environment = {**os.environ, "UNMASK_SERVER_KEY": "key"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Serving"))
            client = Client(re.fullmatch(r"Serving \S+ at (http://127\.0\.0\.1:\d+)/v1\n", line)[1])
            client.http.headers["Authorization"] = "Bearer key"
            yield client
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 143
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


def test_the_key_and_the_hosts_come_from_the_command_line(real):
    assert real.http.get("/v1/models", headers={"Host": "llm.example"}).status_code == 200
    assert real.http.get("/v1/models", headers={"Host": "other.example"}).status_code == 403
    assert real.http.get("/v1/models", headers={"Authorization": "Bearer other"}).status_code == 401


def test_mercurys_triage(real):
    reply = real.inception.chat.completions.create(**structured(RANGED_TRIAGE), temperature=0.75)
    jsonschema.validate(json.loads(reply.choices[0].message.content), schema_of(RANGED_TRIAGE))
    assert reply.model.startswith("unmask-base@")
    assert "urgency" in real.error(structured(TRIAGE))["message"]
    assert real.error(chat("Hello"))["code"] == "cannot_write"


def test_a_tool_call(real):
    tools = [
        tool("refund_order", {"order_number": {"type": "integer"}}, "Refund a customer's order"),
        tool("get_weather", {"city": {"type": "string"}}, "Get the weather in a city"),
    ]
    reply = real.openai.chat.completions.create(**chat("What is the weather in Paris?", tools=tools))
    called = reply.choices[0].message.tool_calls[0].function
    assert (called.name, json.loads(called.arguments)) == ("get_weather", {"city": "Paris"})


def test_the_examples_in_the_docs_run(real):
    blocks = re.findall(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)
    code, names = "\n".join(blocks), {}
    assert code.count("http://127.0.0.1:8000") == code.count("base_url=") > 0
    exec(code.replace("http://127.0.0.1:8000", real.url).replace('"unused"', '"key"'), names)
    assert names["ticket"].order_number == 4411


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--api-key", ""], "not empty"),
        (["--model", "mercury-2"], "hosted"),
        (["--escalate", "other"], "No such option"),
        (["--locale", "nowhere"], "nowhere"),
        (["--model", "./absent"], "absent"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, words):
    result = CliRunner().invoke(main, ["serve", "--port", "0", *arguments])
    assert (result.exit_code, words in result.stderr) == (2, True), result.output


def test_a_port_that_is_taken_is_named():
    with bind("127.0.0.1", 0) as taken:
        taken.listen()
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(main, ["serve", "--port", port])
    assert (result.exit_code, port in result.stderr) == (2, True)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[serve]"' in CliRunner().invoke(main, ["serve", "--port", "0"]).stderr
