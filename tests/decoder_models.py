"""Tiny seeded checkpoints, in each family's own file layout, with a small byte-level tokenizer."""

import json
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from unmask.engine.decoder import Decoder, Profile, load_checkpoint
from unmask.engine.decoder.families import FAMILIES
from unmask.engine.decoder.weights import places

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
DIFFUSION_FAMILIES = ("llada", "llada2", "dream", "mdlm", "bd3lm", "sdar")
ALL_FAMILIES = (*DIFFUSION_FAMILIES, "llama", "qwen2", "qwen3")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]

# Tokens beyond the 256 bytes; some straddle JSON's punctuation, as real ones do.
WORDS = (
    "null",
    "true",
    "false",
    '":',
    '",',
    '"}',
    '{"',
    ' "',
    "the",
    " the",
    "in",
    "er",
    "an",
    "00",
    "12",
    "é",
)
_CHATML = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
_HEADERS = ("<|endoftext|>", "<|startoftext|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>")
_SPECIAL = {
    "llada": (*_HEADERS, "<|mdm_mask|>"),
    "llada2": ("<|endoftext|>", "<|role_end|>", "<role>", "</role>", "<|mask|>"),
    "dream": (*_CHATML, "<|mask|>"),
    "mdlm": (*_CHATML, "<think>", "</think>", "<|mask|>"),
    "bd3lm": (*_CHATML, "<think>", "</think>", "<|mask|>"),
    "sdar": (*_CHATML, "<|MASK|>"),
    "llama": _HEADERS,
    "qwen2": _CHATML,
    "qwen3": _CHATML,
}


def tiny_checkpoint(folder, family="sdar", **options):
    """`write_checkpoint`, loaded on the CPU in float32."""
    return load_checkpoint(write_checkpoint(folder, family, **options), "cpu", torch.float32)


def write_checkpoint(folder, family="sdar", *, seed=0, hidden=32, layers=2, words=WORDS, std=0.2, **config):
    """Writes two shards and returns the folder. `config` overrides config.json: block_size=8, for one.

    Each of `words` becomes a token. The default `std` gives lively logits; to train, start from 0.02.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    size = _write_tokenizer(folder, family, tuple(words))
    config = _config(family, size + -size % 8, hidden, layers) | config
    (folder / "config.json").write_text(json.dumps(config))
    model = _skeleton(FAMILIES[family].read_shape(config))
    for name, place in places(model, FAMILIES[family].names).items():
        # NumPy promises that this generator's stream never changes.
        noise = np.random.RandomState(zlib.crc32(f"{seed} {name}".encode())).standard_normal(place.shape)
        is_norm = place.ndim == 1 and name.endswith("weight")
        place.copy_(torch.from_numpy(noise * std + is_norm))
    save_weights(model, family, folder)
    return folder


def save_weights(model, family, folder):
    """Replaces the folder's weights by the model's, after training for one."""
    tensors = {name: place.clone() for name, place in places(model, FAMILIES[family].names).items()}
    shard_of = {name: f"model-0000{1 + i % 2}-of-00002.safetensors" for i, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        held = {name: tensor for name, tensor in tensors.items() if shard_of[name] == shard}
        save_file(held, Path(folder) / shard, {"format": "pt"})
    index = {"metadata": {}, "weight_map": shard_of}
    (Path(folder) / "model.safetensors.index.json").write_text(json.dumps(index))


@cache
def smollm():
    """The real SmolLM2-135M-Instruct, loaded once for all tests."""
    return load_checkpoint(SMOLLM, "cpu", torch.float32)


def _skeleton(shape):
    profile = Profile(family="", block=None, shifted=False, mask_id=0, stop_ids=(), fill_id=0, context=1)
    return Decoder.empty(shape, profile, torch.device("cpu"), torch.float32)


def _write_tokenizer(folder, family, words):
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    vocabulary = {letter: i for i, letter in enumerate(sorted(spelling.alphabet()))}
    merges = []
    for word in words:
        [(letters, _)] = spelling.pre_tokenize_str(word)
        # Merge whatever pieces the earlier merges leave, so that the word does come out as one token.
        while len(pieces := models.BPE(vocabulary, merges).tokenize(letters)) > 1:
            merges.append((pieces[0].value, pieces[1].value))
            vocabulary.setdefault("".join(merges[-1]), len(vocabulary))
    tokenizer = Tokenizer(models.BPE(vocabulary, merges))
    tokenizer.pre_tokenizer, tokenizer.decoder = spelling, decoders.ByteLevel()
    tokenizer.add_special_tokens(list(_SPECIAL[family]))
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "bos_token": "<|startoftext|>" if "<|startoftext|>" in _SPECIAL[family] else None,
        "eos_token": "<|im_end|>" if family in ("mdlm", "bd3lm", "qwen2", "qwen3") else "<|endoftext|>",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return tokenizer.get_vocab_size()


def _config(family, vocabulary, hidden, layers):
    common = {"model_type": FAMILIES[family].model_type, "vocab_size": vocabulary, "rope_theta": 5000.0}
    if family == "llada":
        return common | {
            "embedding_size": vocabulary,
            "d_model": hidden,
            "mlp_hidden_size": 2 * hidden,
            "n_layers": layers,
            "n_heads": 4,
            "n_kv_heads": 4,
            "max_sequence_length": 4096,
            "block_type": "llama",
            "activation_type": "silu",
            "layer_norm_type": "rms",
            "rope": True,
            "include_bias": False,
            "weight_tying": False,
        }
    common |= {
        "hidden_size": hidden,
        "intermediate_size": 2 * hidden,
        "num_hidden_layers": layers,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 4096,
        "tie_word_embeddings": family in ("mdlm", "bd3lm"),
    }
    if family in ("mdlm", "bd3lm"):
        common["unmask_family"] = family
    if family == "llada2":
        common |= {
            "num_experts": 16,
            "num_experts_per_tok": 3,
            "num_shared_experts": 1,
            "moe_intermediate_size": hidden // 2,
            "n_group": 4,
            "topk_group": 2,
            "first_k_dense_replace": 1,
            "use_bias": False,
            "pad_token_id": 0,
        }
    return common if family in ("dream", "qwen2", "llama") else common | {"head_dim": hidden // 2}
