"""Tiny checkpoints, and a stand-in for one that wants to write a given text."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from decoder_models import tiny_checkpoint

from unmask.engine.engine import Engine
from unmask.engine.settings import Settings
from unmask.engine.task import Task
from unmask.engine.writing.writer import Writer
from unmask.schemas.loading import load_plan


@pytest.fixture(scope="session")
def checkpoint_of(tmp_path_factory):
    @cache
    def load(family, **options):
        return tiny_checkpoint(tmp_path_factory.mktemp(family), family, **options)

    return load


class Parrot:
    """A diffusion decoder over bytes. Each mask gets the byte at its line and column of the wanted answer.

    `want(document, answer so far)` gives the lines; one may be a pair of a line and its logit.
    """

    device = torch.device("cpu")

    def __init__(self, checkpoint, want):
        self._tokenizer, self._mask, self._want = checkpoint.tokenizer, checkpoint.profile.mask_id, want
        self.projected = []

    def __call__(self, segments):
        self.projected.append(sum(len(segment.predict) for segment in segments))
        return torch.cat([self._logits(segment) for segment in segments])

    def project(self, hidden):
        return hidden

    def _logits(self, segment):
        pieces = self._tokenizer.token_bytes
        assert all(segment.ids[index] == self._mask for index in segment.predict)
        shown = b"".join(b"_" if token == self._mask else pieces[token] or b"\0" for token in segment.ids)
        start = shown.rindex(b"\0assistant\0\n\n") + 13
        document = shown[shown.rindex(b"\0user\0\n\n") + 8 : start - 14].decode()
        lines = self._want(document, shown[start:].decode(errors="replace"))
        logits = torch.zeros(len(segment.predict), len(pieces))
        for row, index in enumerate(segment.predict):
            *earlier, own = shown[start:index].split(b"\n")
            line = lines[min(len(earlier), len(lines) - 1)]
            text, logit = (line, 12) if isinstance(line, str) else line
            logits[row, pieces.index(text.encode()[len(own) : len(own) + 1] or b"\n")] = logit
        return logits


@pytest.fixture
def parrot(checkpoint_of):
    """Runs one task. `want` is the lines between the outer braces, or a function that gives them."""

    def run(schema, text, want, *, limits=None, context=4096, task=None, **settings):
        checkpoint = checkpoint_of("llada", words=())
        model = Parrot(checkpoint, lambda *seen: ["{", *(want(*seen) if callable(want) else want), "}"])
        profile = replace(checkpoint.profile, context=context)
        writer = Writer(replace(checkpoint, model=model, profile=profile), limits)
        run.model, run.task = model, Task(load_plan(schema), text, Settings(**settings), **(task or {}))
        [(_, record)] = Engine(writer, Settings()).run([run.task])
        return record

    return run
