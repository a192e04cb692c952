"""A decoder's sizes, read from any of the supported dialects of config.json."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Config = Mapping[str, Any]

MAX_LAYERS = 1000


@dataclass(frozen=True, kw_only=True)
class Experts:
    count: int
    active: int  # for each token
    width: int
    shared: int  # experts that every token goes through
    groups: int
    active_groups: int
    scale: float
    first_layer: int  # earlier layers are dense


@dataclass(frozen=True, kw_only=True)
class Shape:
    vocabulary: int
    hidden: int
    width: int  # of a dense feed-forward layer
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    positions: int
    norm_eps: float = 1e-6
    rope_theta: float = 10_000.0
    rope_share: float = 1.0  # of a head's dimensions that are rotated
    rope_scaling: Config = field(default_factory=dict)  # Llama 3's; empty for none
    qkv_bias: bool = False
    out_bias: bool = False
    qk_norm: bool = False
    tied: bool = False
    experts: Experts | None = None

    def __post_init__(self) -> None:
        for name in (
            "vocabulary",
            "hidden",
            "width",
            "layers",
            "heads",
            "kv_heads",
            "head_size",
            "positions",
        ):
            if not isinstance(size := getattr(self, name), int) or size < 1:
                raise ValueError(f"its size {name!r} is {size!r}")
        for name in ("norm_eps", "rope_theta", "rope_share"):
            if not isinstance(number := getattr(self, name), int | float) or number <= 0:
                raise ValueError(f"its {name} is {number!r}")
        if self.layers > MAX_LAYERS:
            raise ValueError(f"it has {self.layers} layers, and the limit is {MAX_LAYERS}")
        if self.heads % self.kv_heads:
            raise ValueError(f"its {self.heads} heads cannot share {self.kv_heads} key heads")


def llama_shape(config: Config) -> Shape:
    _require(config, mlp_bias=False)
    bias = config.get("attention_bias", False)
    return _standard(config, qkv_bias=bias, out_bias=bias)


def qwen2_shape(config: Config) -> Shape:
    return _standard(config, qkv_bias=True)


def qwen3_shape(config: Config) -> Shape:
    bias = config.get("attention_bias", False)
    return _standard({"head_dim": 128, **config}, qkv_bias=bias, out_bias=bias, qk_norm=True)


def llada2_shape(config: Config) -> Shape:
    _require(config, score_function="sigmoid", norm_topk_prob=True, norm_head=False)
    experts = Experts(
        count=config["num_experts"],
        active=config["num_experts_per_tok"],
        width=config["moe_intermediate_size"],
        shared=config.get("num_shared_experts") or 0,
        groups=config.get("n_group", 8),
        active_groups=config.get("topk_group", 4),
        scale=config.get("routed_scaling_factor", 2.5),
        first_layer=config.get("first_k_dense_replace", 0),
    )
    return _standard(
        {"partial_rotary_factor": 0.5, "rms_norm_eps": 1e-5, **config},
        qkv_bias=config.get("use_qkv_bias", False),
        out_bias=config.get("use_bias", True),
        qk_norm=config.get("use_qk_norm", True),
        experts=experts,
    )


def llada_shape(config: Config) -> Shape:
    _require(config, block_type="llama", activation_type="silu", layer_norm_type="rms", rope=True)
    _require(config, alibi=False, include_bias=False, attention_layer_norm=False, input_emb_norm=False)
    _require(config, scale_logits=False, bias_for_layer_norm=False, multi_query_attention=False)
    _require(config, block_group_size=1, layer_norm_with_affine=True)
    return Shape(
        vocabulary=config.get("embedding_size") or config["vocab_size"],
        hidden=config["d_model"],
        width=config.get("mlp_hidden_size") or config["mlp_ratio"] * config["d_model"],
        layers=config["n_layers"],
        heads=config["n_heads"],
        kv_heads=config.get("n_kv_heads") or config["n_heads"],
        head_size=config["d_model"] // config["n_heads"],
        positions=config["max_sequence_length"],
        norm_eps=config.get("rms_norm_eps", 1e-5),
        rope_theta=config.get("rope_theta", 10_000.0),
        qkv_bias=config.get("include_qkv_bias") or False,
        tied=config.get("weight_tying", True),
    )


def _standard(config: Config, **extras: Any) -> Shape:
    _require(config, hidden_act="silu", use_sliding_window=False)
    # transformers 5 moved every rotary setting into `rope_parameters`.
    rope = {**config, **(config.get("rope_parameters") or {}), **(config.get("rope_scaling") or {})}
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind not in ("default", "llama3"):
        raise ValueError(f"its rotary scaling, {kind!r}, is not supported")
    scaling = ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings")
    heads = config["num_attention_heads"]
    return Shape(
        vocabulary=config["vocab_size"],
        hidden=config["hidden_size"],
        width=config["intermediate_size"],
        layers=config["num_hidden_layers"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=config.get("head_dim") or config["hidden_size"] // heads,
        positions=config["max_position_embeddings"],
        norm_eps=config.get("rms_norm_eps", 1e-6),
        rope_theta=rope.get("rope_theta", 10_000.0),
        rope_share=rope.get("partial_rotary_factor") or 1.0,
        rope_scaling={name: rope[name] for name in scaling} if kind == "llama3" else {},
        tied=config.get("tie_word_embeddings", False),
        **extras,
    )


def _require(config: Config, **supported: Any) -> None:
    """A setting that the decoder ignored would give wrong answers without a sign."""
    for name, value in supported.items():
        if config.get(name) not in (None, value):
            raise ValueError(f"it sets {name} to {config[name]!r}, and only {value!r} is supported")
