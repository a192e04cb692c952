"""Every Python example in the README and the docs, on the built-in model. tests/cluster runs Ray's."""

import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec

import pytest
from doc_examples import ROOT, all_examples, examples_in, pages, run_examples

import unmask
from unmask.engine.settings import Settings

NEEDS = sorted({(page, example.needs or "") for page in pages() for example in all_examples(page)})
# Too heavy for the test extra; their examples run wherever they are installed.
PACKAGES = {"Daft": "daft", "Spark": "pyspark"}
LOCAL_SERVER = re.compile(r"http://(?:127\.0\.0\.1|localhost):\d+")


def start_server(cleanup, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "server")
    from server_helpers import serving

    from unmask.server.model import ServedModel

    return cleanup.enter_context(serving(ServedModel.load(Settings()))).url


@pytest.mark.parametrize(("page", "needs"), [need for need in NEEDS if need != ("docs/cluster.md", "Ray")])
def test_the_examples_of_a_page_run(page, needs, tmp_path, monkeypatch):
    examples = examples_in(page, needs or None)
    if needs and not (needs in PACKAGES and find_spec(PACKAGES[needs])):
        for example in examples:
            compile(example.code, page, "exec")
        pytest.skip(f"it needs {needs}")
    code = "\n".join(example.code for example in examples)
    hosts = set(re.findall(r"\b(?:https?|s3)://[^/:\s\"']+", code)) - {"http://127.0.0.1", "http://localhost"}
    assert not hosts and "mercury" not in re.findall(r"(?:model|escalate)=\"(\w+)\"", code), (
        "an example that calls an outside service must start with `# Needs ...`"
    )
    monkeypatch.setenv("DO_NOT_TRACK", "true")  # Daft's
    monkeypatch.setenv("DAFT_ANALYTICS_ENABLED", "0")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    with ExitStack() as cleanup:
        if LOCAL_SERVER.search(code):
            url = start_server(cleanup, monkeypatch)
            examples = [replace(each, code=LOCAL_SERVER.sub(url, each.code)) for each in examples]
        if "read_parquet(" in code and "unmask.run(" not in code:
            (tmp_path / "note.txt").write_text("")
            unmask.run(tmp_path / "note.txt", "number", tmp_path / "out")
        run_examples(examples, tmp_path)


def test_the_examples_are_found():
    assert {("README.md", ""), ("docs/python.md", ""), ("docs/cluster.md", "Ray")} <= set(NEEDS)
