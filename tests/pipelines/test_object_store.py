"""Against moto, a real S3 server, on loopback."""

import logging
import os
import threading
import uuid
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from job_helpers import BY_ID, ended, run_job, save, write_table
from moto.server import ThreadedMotoServer
from pyarrow import fs
from scripted_model import wait_for

from unmask.pipelines import locations, locks
from unmask.pipelines.locations import Location
from unmask.schemas.errors import UnfinishedError, UsageError

KEY, SECRET, REGION = "test-key", "test-secret", "us-east-1"


@pytest.fixture(scope="module")
def address():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        address = f"127.0.0.1:{server.get_host_and_port()[1]}"
        patch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_REGION", REGION)
        yield address
        server.stop()


class Bucket:
    def __init__(self, address):
        self.name = uuid.uuid4().hex
        self.uri = f"s3://{self.name}"
        self.store = fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=address,
            scheme="http",
            allow_bucket_creation=True,
        )
        self.store.create_dir(self.name)

    def put(self, key, text):
        with self.store.open_output_stream(f"{self.name}/{key}") as file:
            file.write(text.encode())

    def keys(self, folder):
        found = self.store.get_file_info(fs.FileSelector(f"{self.name}/{folder}", allow_not_found=True))
        return [entry.path for entry in found if entry.is_file]

    def rows(self, folder, *columns):
        parts = [self.store.open_input_stream(key).read() for key in self.keys(folder)]
        rows = [
            row for part in parts for row in pq.ParquetFile(pa.BufferReader(part)).read(columns).to_pylist()
        ]
        return sorted(tuple(row.values()) for row in rows)


@pytest.fixture
def bucket(address):
    return Bucket(address)


def test_an_inbox_and_its_dataset(bucket):
    bucket.put("in/a b%20.txt", "name: Ann")
    bucket.put("in/sub/b.txt", "name: Bo")
    bucket.put("in/.hidden", "name: No")
    inbox, out = f"{bucket.uri}/in/", f"{bucket.uri}/out/"
    save(inbox, out)
    assert bucket.rows("out", "name", "_source") == [
        ("Ann", f"{inbox}a b%20.txt"),
        ("Bo", f"{inbox}sub/b.txt"),
    ]
    bucket.put("in/sub/b.txt", "name: Bea")
    bucket.store.delete_file(f"{bucket.name}/in/a b%20.txt")
    assert save(f"{inbox}**/*.txt", out, prune=True).stream.seen == ["name: Bea"]
    assert bucket.rows("out", "name") == [("Bea",)]


def test_overwriting_a_dataset(bucket):
    bucket.put("t.csv", "id,body\n1,town: Oslo\n")
    save(f"{bucket.uri}/t.csv", f"{bucket.uri}/out/", columns=BY_ID)
    save(f"{bucket.uri}/t.csv", f"{bucket.uri}/out/", "town", columns=BY_ID, overwrite=True)
    assert bucket.rows("out", "town") == [("Oslo",)]


def test_one_file_with_keys_in_the_uri_which_are_never_stored(bucket, address):
    def uri(key):
        return (
            f"s3://{KEY}:{SECRET}@{bucket.name}/{key}?endpoint_override={address}&scheme=http&region={REGION}"
        )

    bucket.put("t.csv", "id,body\n1,name: Ann\n")
    report = save(uri("t.csv"), uri("out/x.parquet"), columns=BY_ID).report
    assert report.output == f"{bucket.uri}/out/x.parquet"
    assert bucket.rows("out", "name", "_source") == [("Ann", f"{bucket.uri}/t.csv")]
    with pytest.raises(UsageError, match="no such file") as raised:
        save(uri("missing.csv"), uri("out/x.parquet"), columns=BY_ID)
    assert SECRET not in str(raised.value)


def test_one_file_too_large_for_the_store_to_rename(bucket, monkeypatch):
    def move_only_parts(source, target):
        assert target.name != "x.parquet"
        move(source, target)

    move = Location.move_to
    monkeypatch.setattr(Location, "move_to", move_only_parts)
    monkeypatch.setattr(locations, "_LARGEST_COPY", 100)
    for name in ("Ann", "Bo"):
        bucket.put("t.csv", f"id,body\n1,name: {name}\n")
        save(f"{bucket.uri}/t.csv", f"{bucket.uri}/out/x.parquet", columns=BY_ID)
        assert bucket.rows("out", "name") == [(name,)]


def test_a_failed_upload_leaves_the_old_object(bucket):
    bucket.put("out/a", "old")
    target = Location.parse(f"{bucket.uri}/out/a")
    with pytest.raises(KeyboardInterrupt), target.writing() as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (target.read(), target.parent.names()) == (b"old", ["a"])


def test_a_second_job_stops_and_a_killed_one_does_not_block(bucket, tmp_path, start):
    rows = [(id, f"name: N{id}") for id in range(3)] + [(3, f"name: N3\nthink until {tmp_path}/go")]
    table, out = write_table(tmp_path / "t.csv", rows), f"{bucket.uri}/out/"
    process = start(run_job, table, out, {"columns": BY_ID}, dict(os.environ))

    def three_are_stored():
        with suppress(OSError, pa.ArrowInvalid):  # a part may be replaced between the requests that read it
            return len(bucket.rows("out", "name")) == 3

    wait_for(three_are_stored)
    with pytest.raises(UnfinishedError, match="another job"):
        save(table, out, columns=BY_ID)
    process.kill()
    ended(process)
    (tmp_path / "go").touch()
    assert save(table, out, columns=BY_ID).report.documents == 1
    assert bucket.keys("out/_unmask/locks") == []


def test_another_machines_lease_holds_while_it_is_renewed(bucket, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.2)
    state, stop = Location.parse(f"{bucket.uri}/state"), threading.Event()

    def other_machine():
        while not stop.wait(0.2):
            bucket.put("state/locks/other.json", "{}")

    bucket.put("state/locks/other.json", "{}")
    renewing = threading.Thread(target=other_machine)
    renewing.start()
    try:
        with pytest.raises(UnfinishedError, match="another job"), locks.hold(state, state):
            pass
    finally:
        stop.set()
        renewing.join()

    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
    with locks.hold(state, state) as guard:
        [own] = bucket.keys("state/locks")
        assert not own.endswith("other.json")

        def notices_takeover():
            state.at(own).remove()
            try:
                return guard()
            except UnfinishedError as error:
                return str(error)

        assert "lost its lock" in wait_for(notices_takeover)
