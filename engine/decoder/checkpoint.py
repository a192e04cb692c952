"""Loads a checkpoint. Whatever can refuse it is checked before the weights are downloaded."""

from __future__ import annotations

import os
from dataclasses import dataclass

import torch

from unmask.engine.decoder.families import Family, family_of
from unmask.engine.decoder.memory import fitting_precision
from unmask.engine.decoder.model import Decoder
from unmask.engine.decoder.profile import Profile
from unmask.engine.decoder.shape import Config, Shape
from unmask.engine.decoder.tokenizer import ChatTokenizer
from unmask.engine.decoder.weights import load_weights
from unmask.engine.devices import is_out_of_memory, pick_device
from unmask.engine.hub import ModelFiles
from unmask.schemas.errors import UnfinishedError, UsageError

_TEXT_ENDS = ("<|endoftext|>", "<|end_of_text|>")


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
    try:
        files = ModelFiles(name)
        config = files.read_json("config.json")
        family = family_of(config, files.title)
        shape = _shape(family, config)
        tokenizer = _tokenizer(files, family, shape)
        profile = _profile(family, config, shape, tokenizer)
        with torch.device("meta"):
            parameters = sum(parameter.numel() for parameter in Decoder(shape, profile).parameters())
        precision = fitting_precision(parameters, device, dtype)
        weights = files.weights(least_bytes=2 * parameters)
        model = Decoder.empty(shape, profile, device, precision)
        load_weights(model, family.names, weights)
    except ValueError as error:
        raise UsageError(f"cannot load the model {name}: {error}") from error
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise UnfinishedError(f"{device} ran out of memory while loading {name}; free some") from error
        raise
    return Checkpoint(name, model, profile, tokenizer)


def _shape(family: Family, config: Config) -> Shape:
    try:
        return family.read_shape(config)
    except KeyError as error:
        named = config.get("architectures") or "its architecture"
        raise ValueError(f"{named} is not a known kind of {family.name}: config.json lacks {error}") from None
    except (TypeError, ZeroDivisionError) as error:
        raise ValueError(f"its config.json holds a value of the wrong kind ({error})") from None


def _tokenizer(files: ModelFiles, family: Family, shape: Shape) -> ChatTokenizer:
    settings = files.read_json("tokenizer_config.json")
    if files.require("tokenizer.json", "vocab.json").name == "vocab.json":
        files.require("merges.txt")
    if family.template is None and "chat_template" not in settings:
        files.find("chat_template.jinja")
    return ChatTokenizer(files.folder, settings, family.template, shape.vocabulary)


def _profile(family: Family, config: Config, shape: Shape, tokenizer: ChatTokenizer) -> Profile:
    mask_id = None
    if family.mask:
        stated = config.get("mask_token_id")
        mask_id = tokenizer.special.get(family.mask) if stated is None else stated
        if not isinstance(mask_id, int) or not 0 <= mask_id < shape.vocabulary:
            raise ValueError(f"it has no mask token: neither {family.mask} nor a usable mask_token_id")
    turn_end = tokenizer.special[tokenizer.template.end]
    stops = [turn_end, tokenizer.end_id, *map(tokenizer.special.get, _TEXT_ENDS)]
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
