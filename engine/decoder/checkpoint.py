"""Loads a checkpoint. Whatever can refuse it is checked before the weights are downloaded."""

from __future__ import annotations

import os
from dataclasses import dataclass

import torch

from unmask.engine.decoder.families import Family, family_of
from unmask.engine.decoder.model import Decoder
from unmask.engine.decoder.profile import Profile
from unmask.engine.decoder.shape import Config, Shape
from unmask.engine.decoder.tokenizer import ChatTokenizer
from unmask.engine.decoder.weights import load_weights
from unmask.engine.devices import pick_device, pick_precision
from unmask.engine.hub import ModelFiles
from unmask.schemas.errors import UsageError


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as the user gave it
    model: Decoder
    profile: Profile
    tokenizer: ChatTokenizer


def load_checkpoint(
    name: str | os.PathLike[str], device: str | torch.device = "auto", dtype: torch.dtype | None = None
) -> Checkpoint:
    """`name` is a folder, or a hub id with an optional `@revision`. No code of the checkpoint's is run.

    Raises UsageError for a checkpoint that cannot run here, and UnfinishedError for a failed download.
    """
    name, device = os.fspath(name), pick_device(str(device))
    files = ModelFiles(name)
    try:
        config = files.read_json("config.json")
        family = family_of(config, files.title)
        shape = family.read_shape(config)
        tokenizer = _tokenizer(files, family, shape)
        profile = _profile(family, config, shape, tokenizer)
        model = Decoder.empty(shape, profile, device, dtype or pick_precision(device))
        load_weights(model, family.names, files.weights())
    except ValueError as error:
        raise UsageError(f"cannot load the model {name}: {error}") from error
    return Checkpoint(name, model, profile, tokenizer)


def _tokenizer(files: ModelFiles, family: Family, shape: Shape) -> ChatTokenizer:
    settings = files.read_json("tokenizer_config.json")
    if not files.find("tokenizer.json"):
        files.find("vocab.json")
        files.find("merges.txt")
    if family.template is None:
        files.find("chat_template.jinja")
    return ChatTokenizer(files.folder, settings, family.template, shape.vocabulary)


def _profile(family: Family, config: Config, shape: Shape, tokenizer: ChatTokenizer) -> Profile:
    mask_id = None
    if family.mask:
        mask_id = config.get("mask_token_id", tokenizer.special.get(family.mask))
        if not isinstance(mask_id, int) or not 0 <= mask_id < shape.vocabulary:
            raise ValueError(f"its tokenizer lacks {family.mask}, and config.json gives no mask_token_id")
    turn_end = tokenizer.special[tokenizer.template.end]
    stops = [turn_end, tokenizer.end_id, tokenizer.special.get("<|endoftext|>")]
    fill_id = tokenizer.special.get(family.fill) if family.fill else tokenizer.end_id
    return Profile(
        family=family.name,
        block=family.block,
        shifted=family.shifted,
        mask_id=mask_id,
        stop_ids=tuple(dict.fromkeys(stop for stop in stops if stop is not None)),
        fill_id=turn_end if fill_id is None else fill_id,
        context=min(shape.positions, family.context or shape.positions),
    )
