"""The declared facts about each family of checkpoints, and which family a checkpoint belongs to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from unmask.engine.decoder import shape, templates, weights
from unmask.engine.decoder.shape import Config, Shape
from unmask.engine.decoder.templates import Template
from unmask.engine.decoder.weights import Names

FAMILY_KEY = "unmask_family"
_SERVE = "run it in an OpenAI-compatible server and pass --base-url"


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    model_type: str
    read_shape: Callable[[Config], Shape]
    names: Names = weights.QWEN
    template: Template | None = templates.CHATML  # None: whichever the tokenizer has the tokens for
    block: int | None = None
    shifted: bool = False
    mask: str | None = None  # the token, for a checkpoint whose config.json gives no mask_token_id
    fill: str | None = None  # None: the tokenizer's end-of-sequence token
    context: int | None = None  # where config.json gives more positions than the model was trained on


def _autoregressive(name: str, read_shape: Callable[[Config], Shape]) -> Family:
    return Family(name=name, model_type=name, read_shape=read_shape, template=None, block=1, shifted=True)


_ALL = (
    Family(
        name="llada",
        model_type="llada",
        read_shape=shape.llada_shape,
        names=weights.LLADA,
        template=templates.LLAMA3,
        mask="<|mdm_mask|>",
    ),
    Family(
        name="llada2",
        model_type="llada2_moe",
        read_shape=shape.llada2_shape,
        names=weights.LLADA2,
        template=templates.ROLES,
        block=32,
        mask="<|mask|>",
    ),
    Family(
        name="dream",
        model_type="Dream",
        read_shape=shape.qwen2_shape,
        template=replace(templates.CHATML, system="You are a helpful assistant."),
        shifted=True,
        mask="<|mask|>",
        fill="<|endoftext|>",
        context=2048,
    ),
    Family(
        name="mdlm",
        model_type="a2d-qwen3",
        read_shape=shape.qwen3_shape,
        template=templates.CHATML_WITHOUT_THINKING,
        mask="<|mask|>",
        fill="<|endoftext|>",
    ),
    Family(
        name="bd3lm",
        model_type="a2d-qwen3",
        read_shape=shape.qwen3_shape,
        template=templates.CHATML_WITHOUT_THINKING,
        block=32,
        mask="<|mask|>",
    ),
    Family(name="sdar", model_type="sdar", read_shape=shape.qwen3_shape, block=4, mask="<|MASK|>"),
    _autoregressive("llama", shape.llama_shape),
    _autoregressive("qwen2", shape.qwen2_shape),
    _autoregressive("qwen3", shape.qwen3_shape),
)
FAMILIES = {family.name: family for family in _ALL}


def family_of(config: Config, name: str) -> Family:
    """`name` is the repository's or folder's. It settles what config.json leaves open."""
    if config.get("quantization_config") or config.get("quantization"):
        raise ValueError(f"it is quantised. Use the unquantised checkpoint, or {_SERVE}")
    family = _stated(config[FAMILY_KEY]) if FAMILY_KEY in config else _implied(config, name)
    if family.block in (None, 1):
        return family
    suffix = re.search(r"-b(\d+)$", name)
    block = config.get("block_size") or (int(suffix[1]) if suffix else family.block)
    if not isinstance(block, int) or block < 1:
        raise ValueError(f"its block_size is {block!r}")
    return replace(family, block=block)


def _stated(name: object) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"its {FAMILY_KEY}, {name!r}, is not one of {', '.join(FAMILIES)}")
    return FAMILIES[name]


def _implied(config: Config, name: str) -> Family:
    model_type = config.get("model_type")
    fitting = [family for family in _ALL if family.model_type == model_type]
    if not fitting:
        known = ", ".join(dict.fromkeys(family.model_type for family in _ALL))
        raise ValueError(f"its architecture, {model_type!r}, is not one of {known}. You can {_SERVE}")
    if fitting[0].mask is None and config.get("mask_token_id") is not None:
        # A diffusion model saved under its base's type would run, and write nonsense.
        raise ValueError(_unclear(_ALL))
    named = fitting if len(fitting) == 1 else [family for family in fitting if family.name in name.lower()]
    if len(named) != 1:
        raise ValueError(_unclear(fitting))
    return named[0]


def _unclear(families: Sequence[Family]) -> str:
    return (
        f'neither its name nor its config.json says how it attends. In a local copy, set "{FAMILY_KEY}" in '
        f"config.json to one of {', '.join(family.name for family in families)}"
    )
