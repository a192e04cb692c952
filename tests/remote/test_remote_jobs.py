import json
import logging
import os
import pickle
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from scripted_server import completion, error, first_word

import unmask
from unmask.engine.remote.endpoint import public_url
from unmask.schemas.errors import UsageError

KEY = "sk-test-0123456789abcdef"
_MAIN = """
import atexit, sys
atexit.register(lambda: print("torch" in sys.modules))
from unmask.cli import main
main()
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "t.csv").write_text("text\nAnn wrote\nBo called\n")
    return tmp_path / "t.csv"


def command(server, table):
    arguments = "extract t.csv --text-column text -s name -o out/ --report r.json --model large --base-url"
    return subprocess.run(
        [sys.executable, "-c", _MAIN, *arguments.split(), server.url],
        cwd=table.parent,
        env=os.environ | {"UNMASK_API_KEY": KEY},
        capture_output=True,
        text=True,
    )


def stored(folder):
    rows = pq.read_table(folder / "out").to_pylist()
    return repr(rows).encode() + b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_bad_key_stops_the_command_and_it_resumes_without_torch(server, table):
    server.script = [error(401, f"Incorrect API key: {KEY}")]
    refused = command(server, table)
    assert refused.returncode == 2 and "refused the key" in refused.stderr
    assert KEY not in refused.stderr + (table.parent / "r.json").read_text()

    done = command(server, table)
    assert (done.returncode, done.stdout) == (0, "False\n"), done.stderr
    assert "Remote: 2 requests, 20 prompt tokens, 6 completion tokens" in done.stderr
    assert "0.5 there means unknown" in done.stderr
    assert json.loads((table.parent / "r.json").read_text())["usage"]["prompt_tokens"] == 20
    assert pq.read_table(table.parent / "out")["_model"].to_pylist() == ["large", "large"]
    assert server.seen[-1].headers["Authorization"] == f"Bearer {KEY}"


def test_a_key_that_the_server_quotes_reaches_no_output_or_log(server, table, monkeypatch, caplog):
    monkeypatch.setenv("UNMASK_API_KEY", f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    server.respond = lambda seen: (completion if "Bo" in seen.text else lambda t: error(500, t))(
        f"got {seen.headers}"
    )
    report = unmask.run(
        table, "name", f"{table.parent}/out/", text_column="text", model="m", base_url=server.url
    )
    assert report.statuses["error"] == 2 and "[key]" in repr(report)
    assert KEY not in repr(report) + caplog.text and KEY.encode() not in stored(table.parent)
    assert KEY.encode() not in pickle.dumps(server.stream())


def test_the_address_is_recorded_without_its_credentials(server, table, caplog):
    caplog.set_level(logging.DEBUG)

    def run(base_url):
        return unmask.run(
            table, "name", f"{table.parent}/out/", text_column="text", model="m", base_url=base_url
        )

    run(server.url.replace("//", "//ann:hunter22@") + "?token=swordfish")
    assert server.seen[0].path == "/v1/chat/completions?token=swordfish"
    assert server.seen[0].headers["Authorization"].startswith("Basic ")
    everything = stored(table.parent) + caplog.text.encode()
    assert (
        server.url.encode() in everything and b"hunter22" not in everything and b"swordfish" not in everything
    )
    assert run(server.url + "/").unchanged == 2
    with pytest.raises(UsageError, match="--base-url"):
        run(server.url + "/other")


def test_a_failed_document_is_sent_again_by_the_next_run_and_no_other(server, table):
    def run():
        return unmask.run(
            table, "name", f"{table.parent}/out/", text_column="text", model="m", base_url=server.url
        )

    server.respond = lambda seen: error(500) if "Bo" in seen.text else first_word(seen)
    assert run().statuses["error"] == 1
    server.respond, server.seen = first_word, []
    assert run().statuses["ok"] == 1 and [seen.text for seen in server.seen] == ["Bo called"]


def test_the_mercury_preset(server, monkeypatch):
    with pytest.raises(UsageError, match="INCEPTION_API_KEY"):
        server.stream(model="mercury-2")
    monkeypatch.setenv("INCEPTION_API_KEY", KEY)
    server.extract("Ann", model="mercury-2", effort="instant", seed=3)
    [seen] = server.seen
    assert seen.headers["Authorization"] == f"Bearer {KEY}"
    assert {name: seen.body[name] for name in seen.body.keys() - {"messages", "response_format"}} == {
        "model": "mercury-2",
        "reasoning_effort": "instant",
        "temperature": 0.5,
        "max_completion_tokens": 16_384,
    }


def test_no_other_services_key_is_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("INCEPTION_API_KEY", KEY)
    server.extract("Ann", temperature=0.7, seed=3)
    assert "Authorization" not in server.seen[0].headers
    assert (server.seen[0].body["temperature"], server.seen[0].body["seed"]) == (0.7, 3)


def test_an_empty_text_is_not_sent_and_a_used_stream_can_be_pickled(server):
    stream = server.stream()
    assert dict(stream([(0, " "), (1, "Ann")]))[0].status == "empty" and len(server.seen) == 1
    assert dict(pickle.loads(pickle.dumps(stream))([(0, "Bo")]))[0].values == {"name": "Bo"}


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_as_people_type_it(ending):
    assert public_url(f" http://localhost:8080{ending}") == "http://localhost:8080/v1"


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "localhost:8080"},
        {"base_url": "http://ann:secret@localhost:port"},
        {"base_url": ""},
        {"model": None},
        {"concurrency": 0},
        {"rate_limit": 0},
        {"model": "mercury-2", "escalate": "larger"},
    ],
)
def test_a_wrong_call_is_refused_before_any_request(server, settings):
    with pytest.raises(UsageError) as raised:
        server.stream(**settings)
    assert "secret" not in str(raised.value)
