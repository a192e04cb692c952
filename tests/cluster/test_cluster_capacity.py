import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unmask
from unmask.engine.settings import Settings
from unmask.pipelines import cluster
from unmask.pipelines.cluster.capacity import Capacity


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 200), min_size=1, max_size=5))
def test_models_on_cpus_fit_and_leave_room_for_a_reader(cores):
    capacity = Capacity.of([{}, *({"CPU": float(count)} for count in cores)], Settings())
    assert len(cores) <= capacity.models <= sum(count // capacity.model_cpus for count in cores)
    assert capacity.readers >= 1
    assert capacity.models * capacity.model_cpus + capacity.readers * capacity.reader_cpus <= sum(cores)
    assert capacity.model_cpus != capacity.reader_cpus  # or Ray would do the reading in the models' actors


@pytest.mark.parametrize(
    ("options", "models", "gpus"),
    [({}, 5, 1), ({"device": "cpu"}, 3, 0), ({"model": "m", "base_url": "http://127.0.0.1:1"}, 1, 0)],
)
def test_one_model_for_each_gpu_unless_it_would_not_use_it(options, models, gpus):
    capacity = Capacity.of([{"CPU": 16, "GPU": 4}, {"CPU": 8, "GPU": 1}], Settings(**options))
    assert (capacity.models, capacity.model_gpus) == (models, gpus)


@pytest.mark.parametrize(("node", "device"), [({"CPU": 4}, "cuda"), ({}, "auto")])
def test_a_cluster_that_could_never_do_the_job_is_refused(node, device):
    with pytest.raises(unmask.UsageError, match="start its workers"):
        Capacity.of([node], Settings(device=device))


def test_a_cluster_that_is_down_is_an_unfinished_job(tmp_path):
    (tmp_path / "a.txt").write_text("name: Ann")
    with socket.socket() as deaf, pytest.raises(unmask.UnfinishedError, match="cannot reach"):
        deaf.bind(("127.0.0.1", 0))
        unmask.run(tmp_path / "a.txt", "name", tmp_path / "out", ray=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_without_the_extra_the_error_has_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "find_spec", lambda _: None)
    with pytest.raises(unmask.UsageError, match=r"pip install .*\[ray\]"):
        unmask.run(tmp_path, "name", tmp_path / "out", ray=True)
