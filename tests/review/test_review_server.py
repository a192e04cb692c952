"""Whom the server answers, and with what."""

import json
import socket

import pytest
from click.testing import CliRunner
from review_helpers import ORDER

from unmask.cli import main
from unmask.review.server import MAX_BODY_BYTES


@pytest.fixture
def client(from_rows, review):
    return review(from_rows({"a": ORDER}))


def test_other_hosts_and_origins_are_refused(client, labels):
    body = json.dumps({"form": client.document("a")["extracted"]})
    accept = f"/api/documents/0/accept?run={client.run}"
    strangers = [
        {"Host": "example.test"},
        {"Host": f"localhost.example.test:{client.port}"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ]
    for headers in strangers:
        assert client.request("GET", "/api/run", **headers)[0] == 403
        assert client.request("POST", accept, body, Content_Type="application/json", **headers)[0] == 403
    assert client.request("POST", accept, body, Content_Type="text/plain")[0] == 415
    assert not labels.exists()
    tunnel = {"Host": "localhost:9", "Origin": "http://localhost:9", "Content_Type": "application/json"}
    assert client.request("POST", accept, body, **tunnel)[0] == 200


def test_only_the_page_and_the_runs_documents_are_served(client, tmp_path):
    status, content, headers = client.request("GET", "/")
    assert status == 200 and b"unmask" in content
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    for target in ("/../server.py", "/%2e%2e/server.py", "/static/main.js", f"{tmp_path}/t.csv"):
        assert client.request("GET", target)[0] == 404
    for path, status in [
        ("documents/1", 404),
        ("documents/-1", 400),
        ("documents/0/pages/0", 404),
        ("x", 404),
    ]:
        assert client.call(path)[0] == status


def test_bad_requests_get_a_message(client):
    read, json_type = f"/api/documents/0/read?run={client.run}", {"Content_Type": "application/json"}
    for body in ("{", "[]", "[" * 100_000, '{"path": "nothing", "text": "a"}', '{"path": "name"}'):
        status, content, _ = client.request("POST", read, body, **json_type)
        assert status == 400 and json.loads(content)["error"]
    assert client.request("POST", read, Content_Length=str(MAX_BODY_BYTES + 1), **json_type)[0] == 413
    assert client.call("documents", status="great")[0] == 400


def test_a_port_in_use_is_a_wrong_call(from_rows):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(main, ["review", from_rows({"a": ORDER}), "--port", port])
    assert result.exit_code == 2 and f"port {port}" in result.stderr
