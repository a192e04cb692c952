"""Each family's logits against an independent implementation, on the same tiny seeded weights.

reference_logits.npz holds, for each diffusion family, 100 token ids (some masked) and every 16th column of
the logits that the model code named in docs/models.md gave for them, with its sampler's attention mask and
logit shift, on the folder that `write_checkpoint` writes by default.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from decoder_models import DIFFUSION_FAMILIES, SMOLLM, smollm, tiny_checkpoint, write_checkpoint

from unmask.engine.decoder import Cache, Decoder, Segment, load_checkpoint
from unmask.engine.decoder.families import family_of

REFERENCE = np.load(Path(__file__).with_name("reference_logits.npz"))
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}


def reference(family):
    return REFERENCE[f"{family}_ids"].tolist(), torch.from_numpy(REFERENCE[f"{family}_logits"])


@pytest.mark.parametrize("family", DIFFUSION_FAMILIES)
def test_logits_equal_the_reference(family, tmp_path):
    model = tiny_checkpoint(tmp_path, family).model
    ids, expected = reference(family)
    logits = model.project(model([Segment(ids, range(len(ids)))]))
    torch.testing.assert_close(logits[:, ::16], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["llada2", "bd3lm", "sdar"])
def test_logits_equal_the_reference_block_by_block_through_the_cache(family, tmp_path):
    model = tiny_checkpoint(tmp_path, family).model
    ids, expected = reference(family)
    cache, hidden = Cache(), []
    for start in range(0, len(ids), model.profile.block):
        block = ids[start : start + model.profile.block]
        hidden.append(model([Segment(block, range(len(block)), cache, model.profile.cacheable(len(block)))]))
    logits = model.project(torch.cat(hidden), torch.arange(0, model.shape.vocabulary, 16))
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("llama", {"attention_bias": True}),
        ("llama", {"rope_scaling": LLAMA3_ROPE, "tie_word_embeddings": True}),
        ("qwen2", {}),
        ("qwen3", {}),
    ],
)
def test_autoregressive_logits_equal_transformers(family, config, tmp_path):
    peer = transformers.AutoModelForCausalLM.from_pretrained(write_checkpoint(tmp_path, family, **config))
    ids, _ = reference("sdar")
    expected = peer(torch.tensor([ids])).logits[0]
    for _ in ("as published", "as today's transformers saves it"):
        model = load_checkpoint(tmp_path, "cpu", torch.float32).model
        logits = model.project(model([Segment(ids, range(1, len(ids) + 1))]))
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
        peer.save_pretrained(tmp_path)
    assert "rope_parameters" in json.loads((tmp_path / "config.json").read_text())


def test_real_smollm_writes_what_transformers_writes():
    checkpoint, steps = smollm(), 12
    model, system = checkpoint.model, ("system", "You answer in one short sentence.")
    questions = ["What is the capital of France?", "Who pays?\nInvoice 17: Zoë Müller owes Acme €1,200.50."]
    prompts = [checkpoint.tokenizer.chat([system, ("user", question)]) for question in questions]

    shared, length = Cache(), 12
    assert prompts[0][:length] == prompts[1][:length]
    model([Segment(prompts[0][:length], cache=shared, keep=length)])
    caches, fresh, written = [shared.fork(), shared.fork()], [prompt[length:] for prompt in prompts], []
    for _ in range(steps):
        segments = [
            Segment(ids, [len(ids)], cache, len(ids)) for ids, cache in zip(fresh, caches, strict=True)
        ]
        written.append(model.project(model(segments)).argmax(-1))
        fresh = written[-1][:, None].tolist()

    peer = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    for prompt, ours in zip(prompts, torch.stack(written, dim=1).tolist(), strict=True):
        theirs = peer.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=steps)[
            0, len(prompt) :
        ]
        assert len(theirs) > 5
        assert ours[: len(theirs)] == theirs.tolist()
    assert "Paris" in checkpoint.tokenizer.decode(int(tokens[0]) for tokens in written)


@pytest.mark.parametrize(
    ("model_type", "name", "stated", "family", "block"),
    [
        ("a2d-qwen3", "Qwen3-0.6B-diffusion-mdlm-v0.1", {}, "mdlm", None),
        ("a2d-qwen3", "Qwen3-0.6B-diffusion-bd3lm-v0.1", {}, "bd3lm", 32),
        ("a2d-qwen3", "from-mdlm", {"unmask_family": "bd3lm", "block_size": 16}, "bd3lm", 16),
        ("qwen3", "converted", {"unmask_family": "sdar", "mask_token_id": 5}, "sdar", 4),
        ("sdar", "SDAR-8B-Chat", {}, "sdar", 4),
        ("sdar", "SDAR-8B-Chat-b32", {}, "sdar", 32),
        ("llada", "tuned-b16", {"block_size": 8}, "llada", None),
    ],
)
def test_the_name_settles_what_the_config_leaves_open(model_type, name, stated, family, block):
    found = family_of({"model_type": model_type, **stated}, name)
    assert (found.name, found.block) == (family, block)


def test_all_experts_at_once_equal_one_at_a_time(tmp_path):
    mixture = tiny_checkpoint(tmp_path, "llada2").model.layers[1].feed
    rows = torch.randn(40, 32, generator=torch.Generator().manual_seed(0))
    by_expert = torch.tensor([1] * 9 + [2] + [7] * 27 + [14] * 3)
    torch.testing.assert_close(mixture.run_grouped(rows, by_expert), mixture.run_in_turn(rows, by_expert))


def test_half_precision_keeps_the_routing_bias_exact(tmp_path):
    model = tiny_checkpoint(tmp_path, "llada2").model
    half = Decoder.empty(model.shape, model.profile, torch.device("cpu"), torch.bfloat16)
    assert half.layers[1].feed.router_bias.dtype == torch.float32
    assert half.embedding.dtype == torch.bfloat16
