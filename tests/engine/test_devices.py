import inspect
import subprocess
import sys
from itertools import pairwise

import pytest
import torch
from engine_models import TEXTS, chances, request, tiny_model
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.attention import varlen

from unmask.engine import attention, devices, span_model
from unmask.engine.fusion import Fuser
from unmask.schemas.errors import UsageError

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
needs_mps = pytest.mark.skipif(not torch.mps.is_available(), reason="no GPU")
needs_int8 = pytest.mark.skipif(not devices._has_int8(CPU), reason="not an x86 CPU with AVX2")


@torch.no_grad()
def two_steps(model):
    """A pass that reads every text, and one that mixes their caches with a new text."""
    asked = [request(model, text) for text in TEXTS]
    passes = model(asked), model([asked[1], request(model, TEXTS[0]), asked[0]])
    return torch.cat([chances(scores) for results in passes for scores in results])


def plain_attention(query, key, value, query_starts, key_starts, most_queries, most_keys, *, window_size):
    assert query_starts.dtype == key_starts.dtype == torch.int32
    assert (query_starts.diff().max(), key_starts.diff().max()) == (most_queries, most_keys)
    parts = []
    for rows, columns in zip(pairwise(query_starts), pairwise(key_starts), strict=True):
        scores = (
            torch.einsum("qhd,khd->hqk", query[slice(*rows)], key[slice(*columns)]) / query.shape[2] ** 0.5
        )
        if window_size != (-1, -1):
            distance = torch.arange(scores.shape[1])[:, None] - torch.arange(scores.shape[2])
            scores = scores.masked_fill(
                (distance > window_size[0]) | (-distance > window_size[1]), -torch.inf
            )
        parts.append(torch.einsum("hqk,khd->qhd", scores.softmax(2), value[slice(*columns)]))
    return torch.cat(parts)


@pytest.mark.parametrize(
    ("device", "precision", "tolerance"),
    [
        ("cpu", torch.bfloat16, 0.03),
        pytest.param("cpu", torch.int8, 0.08, marks=needs_int8),
        pytest.param("cuda", torch.bfloat16, 0.03, marks=needs_cuda),
        pytest.param("cuda", torch.float32, 1e-3, marks=needs_cuda),
        pytest.param("mps", torch.float32, 1e-3, marks=needs_mps),
    ],
)
def test_other_devices_and_precisions_agree_with_float32(device, precision, tolerance):
    model = tiny_model()
    expected = two_steps(model)
    model.place(torch.device(device), precision, merge=True)
    torch.testing.assert_close(two_steps(model), expected, atol=tolerance, rtol=0)


@needs_int8
@torch.no_grad()
def test_8_bit_products_do_not_depend_on_batch_mates():
    projection = tiny_model().place(CPU, torch.int8, merge=True).encoder.projections()[0]
    rows = torch.randn(9, 32)
    assert torch.equal(projection(torch.cat([rows, 1000 * rows]))[:9], projection(rows))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(1, 12))
def test_blocks_equal_plain_attention_in_a_band(lengths, reach):
    query, key, value = torch.randn(3, sum(lengths), 2, 4, generator=torch.Generator().manual_seed(0))
    starts = torch.tensor([0, *lengths]).cumsum(0).int()
    expected = plain_attention(
        query, key, value, starts, starts, *[max(lengths)] * 2, window_size=(reach, reach)
    )
    torch.testing.assert_close(
        attention.Band([lengths[:1], lengths[1:]], reach, CPU, torch.float32)(query, key, value), expected
    )


def test_the_variable_length_kernel_is_asked_for_the_same_attention(monkeypatch):
    model, signature, calls = tiny_model(), inspect.signature(varlen.varlen_attn), []
    expected = two_steps(model)

    def kernel(*arguments, **options):
        calls.append(signature.bind(*arguments, **options))
        return plain_attention(*arguments, **options)

    monkeypatch.setattr(attention, "has_flash", lambda *_: True)
    monkeypatch.setattr(varlen, "varlen_attn", kernel)
    torch.testing.assert_close(two_steps(model), expected)
    assert len(calls) == 2 * len(model.encoder.layers)


def test_a_pass_copies_to_the_host_once(monkeypatch):
    copies, to_host = [], span_model.to_host
    monkeypatch.setattr(span_model, "to_host", lambda tensors: copies.append(1) or to_host(tensors))
    two_steps(tiny_model())
    assert len(copies) == 2


def test_compiled_layers_agree_and_serve_every_length():
    model, graphs = tiny_model().place(CPU, torch.float32, merge=True), []
    expected = two_steps(model)
    model.encoder.fuser = Fuser(0, backend=lambda graph, _: graphs.append(graph) or graph)
    torch.testing.assert_close(two_steps(model), expected)
    compiled = len(graphs)
    with torch.no_grad():
        for repeats in (7, 19, 33):
            model([request(model, TEXTS[0] * repeats)])
    assert len(graphs) == compiled > 0


def test_without_a_compiler_layers_run_as_they_are():
    def broken(*_):
        raise RuntimeError("no compiler")

    model = tiny_model()
    expected = two_steps(model)
    model.encoder.fuser = Fuser(0, backend=broken)
    torch.testing.assert_close(two_steps(model), expected)


@needs_cuda
def test_layers_compiled_for_the_gpu_agree_with_the_cpu(caplog):
    model = tiny_model()
    expected = two_steps(model)
    model.place(torch.device("cuda"), torch.bfloat16, merge=True).encoder.fuser = Fuser(0)
    with caplog.at_level("INFO", "unmask"):
        torch.testing.assert_close(two_steps(model), expected, atol=0.03, rtol=0)
    assert "uncompiled" not in caplog.text


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "10000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_a_containers_quota_is_read(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert devices.cpu_quota(tmp_path) == cores


def test_threads_follow_the_quota_only_during_a_pass(monkeypatch):
    counts = []
    monkeypatch.setattr(devices, "cpu_quota", lambda: 2)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    two_steps(tiny_model())
    assert counts == [2, 64, 2, 64]


def test_an_unknown_precision_lists_the_known_ones(monkeypatch):
    monkeypatch.setenv("UNMASK_PRECISION", "fp4")
    with pytest.raises(UsageError, match="float32, bfloat16, int8"):
        devices.pick_precision(CPU)


def test_the_engine_needs_neither_pydantic_nor_data_frames():
    program = "import sys; sys.modules.update(dict.fromkeys(['pydantic', 'polars', 'pyarrow']))\n"
    program += "import unmask.engine.engine, unmask.schemas.json_schema"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
