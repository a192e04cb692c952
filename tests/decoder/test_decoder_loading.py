"""Checkpoints that cannot run get a message, and from a hub they get it before their weights come."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import torch
from decoder_models import write_checkpoint
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from unmask.engine.decoder import load_checkpoint, memory
from unmask.schemas.errors import UnfinishedError, UsageError

SHARD = "model-00001-of-00002.safetensors"
COMMIT = "c0ffee" + "0" * 34


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if v is not None}))


class Hub(BaseHTTPRequestHandler):
    """Serves the server's folder as the repository acme/tiny."""

    def do_HEAD(self):
        repository, _, rest = self.path.partition("/resolve/")
        revision, _, name = rest.partition("/")
        self.server.asked.append(name)
        file, body, headers = self.server.folder / name, b"", {"X-Repo-Commit": COMMIT}
        if name in self.server.failing:
            status, headers = 400, {}
        elif repository == "/acme/gated":
            status, headers = 403, {"X-Error-Code": "GatedRepo"}
        elif repository != "/acme/tiny":
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif revision not in ("main", "v1", COMMIT):
            status, headers = 404, {"X-Error-Code": "RevisionNotFound"}
        elif file.is_file():
            status, body = 200, file.read_bytes()
            headers["ETag"] = hashlib.sha1(body).hexdigest()
        else:
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        self.send_response(status)
        for header, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked, server.failing = write_checkpoint(tmp_path / "served"), [], set()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def asked_for_weights(hub):
    assert "config.json" in hub.asked
    return [name for name in hub.asked if name.endswith(".safetensors")]


@pytest.mark.parametrize("name", ["acme/tiny", "acme/tiny@v1"])
def test_a_hub_id_is_downloaded_once_and_its_code_never(hub, name):
    (hub.folder / "modeling.py").write_text("raise SystemExit")
    edit_config(hub.folder, auto_map={"AutoModel": "modeling.Model"})
    downloaded = load_checkpoint(name, "cpu").model
    torch.testing.assert_close(downloaded.state_dict(), load_checkpoint(hub.folder, "cpu").model.state_dict())
    assert SHARD in hub.asked and "modeling.py" not in hub.asked
    hub.asked.clear()
    load_checkpoint(name, "cpu")
    assert hub.asked == []


def test_a_broken_download_goes_on_where_it_stopped(hub):
    hub.failing.add(last := "model-00002-of-00002.safetensors")
    with pytest.raises(UnfinishedError, match=f"could not download {last} of acme/tiny"):
        load_checkpoint("acme/tiny", "cpu")
    hub.failing.clear()
    hub.asked.clear()
    load_checkpoint("acme/tiny", "cpu")
    assert set(hub.asked) == {last}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"model_type": "diffusion_gemma"},
            "architecture, 'diffusion_gemma', is not one of llada, .*--base-url",
        ),
        (
            {"model_type": "llada", "architectures": ["LLaDAMoEModel"]},
            "LLaDAMoEModel.* not a known kind of llada",
        ),
        ({"model_type": "a2d-qwen3"}, "unmask_family.* mdlm, bd3lm"),
        ({"model_type": "qwen3", "mask_token_id": 5}, "says how it attends"),
        ({"unmask_family": "sadr"}, "'sadr', is not one of"),
        ({"quantization_config": {"bits": 4}}, "quantised"),
        ({"rope_scaling": {"type": "yarn"}}, "'yarn', is not supported"),
        ({"use_sliding_window": True}, "use_sliding_window"),
        ({"hidden_size": "32"}, "'hidden' is '32'"),
        ({"rope_theta": "n/a"}, "rope_theta is 'n/a'"),
        ({"num_hidden_layers": 10**9}, "limit is 1000"),
        ({"mask_token_id": 10**6}, "no mask token"),
        ({"vocab_size": 100}, "only 100 tokens"),
        (
            {"hidden_size": 2**20, "intermediate_size": 2**22},
            r"billion parameters need [\d.]+ GB, and cpu has",
        ),
    ],
)
def test_a_model_that_cannot_run_is_refused_before_its_weights(hub, changes, message):
    edit_config(hub.folder, **changes)
    with pytest.raises(UsageError, match=f"cannot load the model acme/tiny: .*{message}"):
        load_checkpoint("acme/tiny", "cpu")
    assert not asked_for_weights(hub)


def test_a_full_disk_is_noticed_before_the_weights(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=20_000))
    with pytest.raises(UnfinishedError, match="set HF_HOME"):
        load_checkpoint("acme/tiny", "cpu")
    assert not asked_for_weights(hub)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("acme/tinny", "no folder or hub repository"),
        ("acme/gated", "gated"),
        ("acme/tiny@v9", "no revision v9"),
        ("./no/such/folder", "neither a folder nor a hub id"),
    ],
)
def test_a_wrong_name_is_a_wrong_call(hub, name, message):
    with pytest.raises(UsageError, match=message):
        load_checkpoint(name, "cpu")


def reshard(folder, change):
    save_file(
        change({name: tensor.clone() for name, tensor in load_file(folder / SHARD).items()}), folder / SHARD
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / SHARD).unlink(), f"no {SHARD}"),
        (lambda f: (f / SHARD).write_bytes((f / SHARD).read_bytes()[:-9]), f"{SHARD} is damaged"),
        (lambda f: (f / SHARD).write_text("version https://git-lfs.github.com/spec/v1\n"), "is damaged"),
        (lambda f: (f / "model.safetensors.index.json").unlink(), "no model.safetensors"),
        (
            lambda f: (f / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../b"}}'),
            "beside it",
        ),
        (lambda f: (f / "config.json").write_text("{"), "config.json cannot be read"),
        (lambda f: (f / "config.json").write_text("[]"), "not a JSON object"),
        (lambda f: (f / "tokenizer.json").write_text("{}"), "tokenizer.json cannot be used"),
        (lambda f: (f / "tokenizer.json").unlink(), "no tokenizer.json or vocab.json"),
        (lambda f: edit_config(f, num_hidden_layers=1), "has no place for"),
        (lambda f: edit_config(f, num_hidden_layers=3), "lack 11 of the weights"),
        (lambda f: edit_config(f, intermediate_size=48), "has the shape"),
        (
            lambda f: reshard(f, lambda held: {name: t.to(torch.int8) for name, t in held.items()}),
            "quantised",
        ),
    ],
)
def test_a_damaged_folder_is_named_with_the_cause(damage, message, tmp_path):
    damage(write_checkpoint(tmp_path))
    with pytest.raises(UsageError, match=message) as raised:
        load_checkpoint(tmp_path, "cpu")
    assert str(tmp_path) in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_by_a_windows_editor_loads(encoding, tmp_path):
    file = write_checkpoint(tmp_path, block_size=8) / "config.json"
    file.write_text(file.read_text(), encoding=encoding)
    assert load_checkpoint(tmp_path, "cpu").profile.block == 8


def test_a_snapshot_in_the_hubs_cache_goes_by_its_repositorys_name(tmp_path):
    folder = write_checkpoint(tmp_path / "models--acme--tiny-bd3lm" / "snapshots" / COMMIT, "bd3lm")
    edit_config(folder, unmask_family=None)
    assert load_checkpoint(folder, "cpu").profile.family == "bd3lm"


def test_half_precision_is_the_last_resort(monkeypatch):
    cpu = torch.device("cpu")
    monkeypatch.setattr(memory, "float_precision", lambda _: torch.float32)
    monkeypatch.setattr(memory, "free_memory", lambda _: 20 * 10**9)
    assert memory.fitting_precision(4 * 10**9, cpu, None) == torch.float32
    with pytest.warns(RuntimeWarning, match="only in bfloat16"):
        assert memory.fitting_precision(8 * 10**9, cpu, None) == torch.bfloat16
    with pytest.raises(ValueError, match=r"need 35\.2 GB, and cpu has 20\.0 GB"):
        memory.fitting_precision(16 * 10**9, cpu, None)


def test_a_containers_limit_counts(tmp_path):
    (groups := tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/meminfo").write_text("MemTotal: 900 kB\nMemAvailable:   500 kB\n")
    (groups / "memory.stat").write_text("anon 1000\nfile 7000\n")
    for limit, expected in (("max", 512_000), ("9000", 8000)):
        (groups / "memory.max").write_text(f"{limit}\n")
        assert memory.host_memory(tmp_path) == expected
