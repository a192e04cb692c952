"""The declared facts about each family of checkpoints, and which family a checkpoint belongs to."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from unmask.engine.decoder import shape, templates, weights
from unmask.engine.decoder.shape import Config, Shape
from unmask.engine.decoder.templates import Template
from unmask.engine.decoder.weights import Names

FAMILY_KEY = "unmask_family"


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    model_types: tuple[str, ...]
    read_shape: Callable[[Config], Shape]
    names: Names = weights.QWEN
    template: Template | None = templates.CHATML  # None: whichever the tokenizer has the tokens for
    block: int | None = None
    shifted: bool = False
    mask: str | None = None  # the token, for a checkpoint whose config.json gives no mask_token_id
    fill: str | None = None  # None: the tokenizer's end-of-sequence token
    context: int | None = None  # where config.json gives more positions than the model was trained on


def _autoregressive(name: str, read_shape: Callable[[Config], Shape]) -> Family:
    return Family(name=name, model_types=(name,), read_shape=read_shape, template=None, block=1, shifted=True)


_ALL = (
    Family(
        name="llada",
        model_types=("llada",),
        read_shape=shape.llada_shape,
        names=weights.LLADA,
        template=templates.LLAMA3,
        mask="<|mdm_mask|>",
    ),
    Family(
        name="llada2",
        model_types=("llada2_moe",),
        read_shape=shape.llada2_shape,
        names=weights.LLADA2,
        template=templates.ROLES,
        block=32,
        mask="<|mask|>",
    ),
    Family(
        name="dream",
        model_types=("Dream",),
        read_shape=shape.qwen2_shape,
        template=replace(templates.CHATML, system="You are a helpful assistant."),
        shifted=True,
        mask="<|mask|>",
        fill="<|endoftext|>",
        context=2048,
    ),
    Family(
        name="mdlm",
        model_types=("a2d-qwen3",),
        read_shape=shape.qwen3_shape,
        template=templates.CHATML_WITHOUT_THINKING,
        mask="<|mask|>",
        fill="<|endoftext|>",
    ),
    Family(
        name="bd3lm",
        model_types=("a2d-qwen3",),
        read_shape=shape.qwen3_shape,
        template=templates.CHATML_WITHOUT_THINKING,
        block=32,
        mask="<|mask|>",
    ),
    Family(name="sdar", model_types=("sdar",), read_shape=shape.qwen3_shape, block=4, mask="<|MASK|>"),
    _autoregressive("llama", shape.llama_shape),
    _autoregressive("qwen2", shape.qwen2_shape),
    _autoregressive("qwen3", shape.qwen3_shape),
)
FAMILIES = {family.name: family for family in _ALL}


def family_of(config: Config, name: str) -> Family:
    """`name` is the repository's or folder's. It settles what config.json leaves open."""
    model_type = config.get("model_type")
    fitting = [family for family in _ALL if model_type in family.model_types]
    if not fitting:
        known = ", ".join(dict.fromkeys(kind for family in _ALL for kind in family.model_types))
        raise ValueError(
            f"its architecture, {model_type!r}, is not one of {known}. "
            "Run it in an OpenAI-compatible server, and pass --base-url"
        )
    family = fitting[0] if len(fitting) == 1 else _named(fitting, config.get(FAMILY_KEY) or name)
    if family.block in (None, 1):
        return family
    suffix = re.search(r"-b(\d+)$", name)
    block = config.get("block_size") or (int(suffix[1]) if suffix else family.block)
    if not isinstance(block, int) or block < 1:
        raise ValueError(f"its block_size is {block!r}")
    return replace(family, block=block)


def _named(families: list[Family], name: str) -> Family:
    named = [family for family in families if family.name in name.lower()]
    if len(named) != 1:
        choices = " or ".join(f'"{FAMILY_KEY}": "{family.name}"' for family in families)
        raise ValueError(
            f"neither its name nor its config.json says how it attends. Add {choices} to that file"
        )
    return named[0]
