"""Packing, caching and precision change how a pass is computed, never what it gives."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from decoder_models import ALL_FAMILIES, DEVICES, tiny_checkpoint, write_checkpoint

from unmask.engine.decoder import Cache, Segment, attention, load_checkpoint


def tokens(rng, count):
    return [rng.randrange(256) for _ in range(count)]


def alone(model, ids):
    return model([Segment(ids, range(len(ids)))])


def mixed_pass(model, seed):
    """The rows of a pass over sequences that share a prefix, and each whole sequence with its indices."""
    rng, profile = random.Random(seed), model.profile
    prefix, shared = tokens(rng, 70), Cache()
    kept = profile.cacheable(len(prefix))
    model([Segment(prefix[:kept], cache=shared, keep=kept)])
    wholes = [prefix + tokens(rng, count) for count in (1, 2, 9, 9, rng.randrange(1, 60), 150)]
    caches = [shared.fork() for _ in wholes]
    for whole, cache in zip(wholes[:-1], caches, strict=False):
        more = profile.cacheable(rng.randrange(kept, len(whole))) - kept
        model([Segment(whole[kept : kept + more], cache=cache, keep=more)])
    wholes.append(tokens(rng, 11))
    caches.append(None)
    segments, asked = [], []
    for whole, cache in zip(wholes, caches, strict=True):
        start = len(cache or ())
        predict = [0, *rng.choices(range(len(whole) - start), k=4)]
        segments.append(Segment(whole[start:], predict, cache))
        asked.append((whole, [start + index for index in predict]))
    return model(segments), asked


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_a_packed_cached_pass_equals_each_sequence_alone(family, tmp_path):
    model = tiny_checkpoint(tmp_path, family).model
    for seed in range(3):
        rows, asked = mixed_pass(model, seed)
        expected = torch.cat([alone(model, whole)[indices] for whole, indices in asked])
        torch.testing.assert_close(rows, expected, atol=1e-4, rtol=0)
    assert model.pool.used == 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["llada", "dream", "llada2", "bd3lm", "sdar", "qwen3"])
def test_half_precision_takes_the_packed_path_to_nearly_the_same_rows(family, device, tmp_path):
    exact = tiny_checkpoint(tmp_path, family, hidden=64, std=0.1).model
    half = load_checkpoint(tmp_path, device, torch.bfloat16).model
    errors = (mixed_pass(half, 0)[0].cpu() - mixed_pass(exact, 0)[0]).norm(dim=1) / exact.shape.hidden**0.5
    # Rounding may send the odd token to another expert.
    assert errors.quantile(0.9 if family == "llada2" else 1.0) < 0.04


@pytest.mark.parametrize("family", ["sdar", "llama"])
def test_a_long_prompt_is_attended_in_pieces(family, tmp_path, monkeypatch):
    model, ids = tiny_checkpoint(tmp_path, family).model, tokens(random.Random(0), 103)
    whole = alone(model, ids)
    monkeypatch.setattr(attention, "_MASKED_ROWS", 17)
    torch.testing.assert_close(alone(model, ids), whole, atol=1e-4, rtol=0)


def test_a_shifted_model_predicts_from_its_cache_alone(tmp_path):
    model, cache = tiny_checkpoint(tmp_path, "llama").model, Cache()
    following = model([Segment([5, 6, 7], [3], cache, keep=3)])
    torch.testing.assert_close(model([Segment([], [0], cache)]), following)
    assert model([]).shape == (0, 32)


def test_a_shared_prefix_is_stored_once_and_lives_as_long_as_a_fork(tmp_path):
    model, shared = tiny_checkpoint(tmp_path, "sdar").model, Cache()
    model([Segment(range(40), cache=shared, keep=40)])
    forks = [shared.fork() for _ in range(5)]
    model([Segment(range(6), cache=fork, keep=4) for fork in forks])
    assert (len(shared), len(forks[0]), model.pool.used) == (40, 44, 60)
    del shared, forks[1:]
    model.pool.release()
    assert model.pool.used == 44
    expected = alone(model, [*range(40), *range(4), 9])[-1:]
    torch.testing.assert_close(model([Segment([9], [0], forks[0])]), expected)
    assert copy.deepcopy(model).pool.used == 0


def test_a_failed_pass_changes_no_cache(tmp_path):
    model, cache = tiny_checkpoint(tmp_path, "sdar").model, Cache()
    model([Segment(range(8), cache=cache, keep=8)])

    def fail(*_):
        raise MemoryError

    with model.layers[1].register_forward_pre_hook(fail), pytest.raises(MemoryError):
        model([Segment([1] * 400, cache=cache, keep=400)])
    assert (len(cache), model.pool.used) == (8, 8)
    torch.testing.assert_close(model([Segment([9], [0], cache)]), alone(model, [*range(8), 9])[-1:])


def test_threads_can_share_a_model(tmp_path):
    model = tiny_checkpoint(tmp_path, "sdar").model
    expected = [mixed_pass(model, seed)[0] for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda seed: mixed_pass(model, seed)[0], range(4)))
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("family", "segment", "message"),
    [
        ("sdar", Segment([1] * 8, cache=Cache(), keep=6), "would not be exact"),
        ("llada", Segment([1] * 8, cache=Cache(), keep=8), "would not be exact"),
        ("sdar", Segment([1] * 8, keep=4), "needs a cache"),
        ("sdar", Segment([1] * 8, [8]), "below 8"),
        ("llama", Segment([], [0]), "below 0"),
        ("dream", Segment([1] * 2049), "context of 2048"),
    ],
)
def test_a_pass_that_cannot_be_exact_is_refused(family, segment, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tiny_checkpoint(tmp_path, family).model([segment])


def test_two_segments_cannot_grow_one_cache(tmp_path):
    segment = Segment([1] * 4, cache=Cache(), keep=4)
    with pytest.raises(ValueError, match="fork"):
        tiny_checkpoint(tmp_path, "sdar").model([segment, segment])


@pytest.mark.parametrize("family", ["mdlm", "llada2"])
def test_gradients_reach_every_weight(family, tmp_path):
    model = load_checkpoint(write_checkpoint(tmp_path, family), "cpu", torch.float32).model.requires_grad_()
    model.project(alone(model, range(50))).logsumexp(-1).sum().backward()
    untouched = [
        name for name, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()
    ]
    assert untouched == (["layers.1.feed.router_bias"] if family == "llada2" else [])
