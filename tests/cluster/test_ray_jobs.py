"""On a real Ray cluster of a head and two workers, on loopback. Its GPUs exist only in Ray's accounts."""

import os
import secrets
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import ray
import scripted_model
from click.testing import CliRunner
from doc_examples import examples_in, run_examples
from job_helpers import stored, write, write_table
from ray.cluster_utils import Cluster
from scripted_model import ScriptedStream, wait_for

import unmask
from unmask.cli import main
from unmask.pipelines import extraction, file_documents, table_documents
from unmask.pipelines.cluster.session import private_cluster
from unmask.pipelines.cluster.shipping import PackedPlan
from unmask.schemas.loading import load_plan

PATIENCE = 900
ON_A_SLOW_MACHINE = {
    "worker_niceness": 0,
    "worker_register_timeout_seconds": PATIENCE,
    "agent_register_timeout_ms": PATIENCE * 1000,
    "gcs_server_request_timeout_seconds": PATIENCE,
    "prestart_worker_first_driver": 0,
    "enable_worker_prestart": 0,
    "enable_metrics_collection": 0,
}


def add_node(cluster, attempts=10, **resources):
    """A node dies if its agents take over 15 seconds to start, and Ray has no setting for more."""
    try:
        cluster.add_node(**resources)
    except Exception as error:
        if attempts == 1 or "timed out during startup" not in str(error):
            raise
        add_node(cluster, attempts - 1, **resources)


@pytest.fixture(scope="module")
def cluster():
    # Not pytest's folder: a socket's path must be short.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
        private_cluster(),
    ):
        patch.setenv("RAY_TMPDIR", folder)
        for name, value in ON_A_SLOW_MACHINE.items():
            patch.setenv(f"RAY_{name}", str(value))
        patch.setenv("PYTHONPATH", os.path.dirname(scripted_model.__file__), prepend=os.pathsep)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # so that none is written to the home folder
        cluster = Cluster()
        try:
            add_node(cluster, num_cpus=0, include_dashboard=False, no_monitor=True, include_log_monitor=False)
            for _ in range(2):
                add_node(cluster, num_cpus=1, num_gpus=1)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


@pytest.fixture(autouse=True)
def scripted(monkeypatch, tmp_path):
    monkeypatch.setattr(extraction, "RecordStream", ScriptedStream)
    monkeypatch.chdir(tmp_path)


def forbid_reading_here(monkeypatch):
    def refuse(*_):
        raise AssertionError("the driver opened a document")

    monkeypatch.setattr(file_documents, "_bytes_of", refuse)
    monkeypatch.setattr(table_documents, "read_chunks", refuse)


def rows_of(output):
    rows = [row | {"_extracted_at": None} for row in stored(output)]
    return sorted(rows, key=lambda row: (row["_source"], row.get("_row")))


def test_a_cluster_goes_on_from_a_local_run_with_the_same_rows(cluster, monkeypatch, tmp_path):
    inbox, seen = tmp_path / "inbox", tmp_path / "seen"
    inbox.mkdir()
    write(inbox, same=f"name: Same\nsign {seen}", changed="name: Old", gone="name: Gone")
    unmask.run(inbox, "name", "out/")
    (inbox / "gone.txt").unlink()
    write(inbox, changed="name: New", blank="", labelled="name: Wrong")
    write(inbox, **{f"twin{number}": f"name: Twin\nsign {seen}" for number in range(3)})
    for name in ("broken", "broken_too"):
        (inbox / f"{name}.pdf").write_bytes(b"%PDF-1.4 cut short")
    Path("labels.jsonl").write_text('{"file": "inbox/labelled.txt", "record": {"name": "Right"}}')

    with monkeypatch.context() as patch:
        forbid_reading_here(patch)
        options = [
            "-s",
            "name",
            "-o",
            "out/",
            "--prune",
            "--labels",
            "labels.jsonl",
            "--ray",
            cluster.address,
        ]
        result = CliRunner().invoke(main, ["extract", "inbox", *options])
    assert (result.exit_code, result.stdout) == (1, ""), result.stderr
    assert "5 ok, 1 empty, 2 error; 1 unchanged; 2 identical to another; 1 removed" in result.stderr
    assert not ray.is_initialized()
    local, worker = seen.read_text().split()  # nothing was extracted twice
    assert local == str(os.getpid()) != worker

    assert unmask.run(inbox, "name", "out/", labels="labels.jsonl").documents == 0
    unmask.run(inbox, "name", "local/", labels="labels.jsonl")
    assert rows_of("out") == rows_of("local")


def test_the_cluster_listens_on_loopback_only(cluster):
    nodes = cluster.list_all_nodes()
    own = [psutil.Process(each.process.pid) for node in nodes for [each] in node.all_processes.values()]
    own += [child for process in own for child in process.children()]
    hosts = {
        socket.laddr.ip
        for socket in psutil.net_connections()
        if socket.status == psutil.CONN_LISTEN and socket.pid in {process.pid for process in own}
    }
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "dashboard" not in cluster.head_node.all_processes


def test_the_ray_examples_in_the_docs(cluster, tmp_path):
    cluster.connect()  # and it stays connected, as in a user's own Ray job
    run_examples(examples_in("docs/cluster.md", needing="Ray"), tmp_path)
    assert ray.is_initialized()


def test_losing_a_machine_mid_job_loses_and_doubles_no_row(cluster, monkeypatch, tmp_path):
    Path("code").mkdir()
    Path("code/manners.py").write_text("def greet(name): return f'Dear {name}'")
    Path("code/models.py").write_text(
        "from typing import Annotated\nfrom pydantic import AfterValidator, BaseModel\n"
        "from manners import greet\n"
        "class Invoice(BaseModel):\n    name: Annotated[str, AfterValidator(greet)]\n"
    )
    plan = load_plan("code/models.py:Invoice")
    signed, freed = tmp_path / "signed", tmp_path / "freed"
    rows = [(f"{number:03}", f"name: N{number % 250}", number % 7) for number in range(300)]
    rows[120] = ("120", f"name: Slow\nsign {signed}\nthink until {freed}", 0)
    write_table(tmp_path / "t.csv", [*rows, ("300", "one", "too", "many")], ("id", "body", "queue"))
    options = {"text_column": "body", "id_column": "id", "keep": "queue", "device": "cpu"}
    freed.touch()
    unmask.run("t.csv", plan, "local/", **options)
    freed.unlink()
    signed.unlink()

    # The workers share this disk, so the user's code has to be out of their reach.
    shipped = PackedPlan.of(plan)
    monkeypatch.setattr(PackedPlan, "of", lambda _: shipped)
    monkeypatch.delitem(sys.modules, "manners")
    shutil.rmtree("code")
    forbid_reading_here(monkeypatch)

    def kill_the_machine_that_has_the_slow_row():
        try:
            [model] = wait_for(lambda: signed.exists() and signed.read_text().split(), PATIENCE)
            process = psutil.Process(int(model))
            raylets = {node.all_processes["raylet"][0].process.pid: node for node in cluster.worker_nodes}
            node = raylets[process.ppid()]
            process.suspend()
            cluster.remove_node(node, allow_graceful=False)
            process.kill()
        finally:
            freed.touch()

    with ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_the_machine_that_has_the_slow_row)
        report = unmask.run("t.csv", plan, "out/", ray=cluster.address, **options)
        killing.result()
    assert len(set(signed.read_text().split())) == 2
    assert (report.documents, report.statuses["error"]) == (301, 1)
    assert rows_of("out") == rows_of("local")
    assert rows_of("out")[120]["name"] == "Dear Slow"
