"""The training loop. Its folder is an adapter at every moment, and holds the state to resume from."""

from __future__ import annotations

import os
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from unmask.engine.span_model import SpanModel
from unmask.engine.training.lessons import Lesson
from unmask.engine.training.losses import lesson_losses
from unmask.schemas.errors import UsageError

STATE_FILE, STATE_VERSION = "state.pt", 1
STEP_TOKENS = 900
WARMUP_STEPS = 30
DECAY_SHARE = 0.4  # the rate falls to a tenth over this last part of the run
AVERAGE_STEPS = 100
ROUNDING_STEPS = 40
SAVE_SECONDS = 120
RATES = {
    "lora_down": 1.1e-3,
    "lora_up": 1.3e-3,
    ".tables.": 4e-3,
    "link.": 7e-4,
    "answers.": 4e-4,
    "head.": 2e-4,
}


class Trainer:
    def __init__(self, model: SpanModel, folder: Path, pace: float = 1.0) -> None:
        """`pace` multiplies the learning rates."""
        self.model, self._folder, self._pace = model, folder, pace
        groups: dict[float, list[Tensor]] = defaultdict(list)
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                groups[next(rate for part, rate in RATES.items() if part in name)].append(parameter)
        self._rates = list(groups)
        self._optimizer = torch.optim.AdamW(
            [{"params": group} for group in groups.values()], betas=(0.9, 0.99), weight_decay=0.0, fused=True
        )
        self._average = {name: tensor.clone() for name, tensor in model.adapter().items()}
        self.steps = self.tokens = 0

    def resume(self) -> bool:
        path = self._folder / STATE_FILE
        if not path.is_file():
            return False
        state = torch.load(path, map_location=self.model.device, weights_only=True)
        if state["version"] > STATE_VERSION:
            raise UsageError(f"{path} was written by a newer unmask; upgrade to resume it")
        self.model.set_adapter(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._average, self.steps, self.tokens = state["average"], state["steps"], state["tokens"]
        self.model.card.trained_on.clear()
        self.model.card.trained_on.update(state["trained_on"])
        return True

    def save(self) -> None:
        self.model.save(self._folder, self._average)
        state = {
            "version": STATE_VERSION,
            "weights": self.model.adapter(),
            "average": self._average,
            "optimizer": self._optimizer.state_dict(),
            "steps": self.steps,
            "tokens": self.tokens,
            "trained_on": self.model.card.trained_on,
        }
        torch.save(state, self._folder / f"{STATE_FILE}.part")
        os.replace(self._folder / f"{STATE_FILE}.part", self._folder / STATE_FILE)

    @torch.no_grad()
    def measure_states(self, lessons: list[Lesson]) -> None:
        """Sets a new head's input scaling from what the encoder gives on these lessons."""
        states: tuple[list[Tensor], list[Tensor]] = [], []
        for lesson in lessons:
            segments = self.model.segments(lesson.request)
            both = torch.cat(self.model.encoder(segments, self.model.card.tap), dim=1)
            for segment, part in zip(segments, both.split([len(s.ids) for s in segments]), strict=True):
                states[segment.is_canvas].append(part)
        for row, parts in enumerate(states):
            spread, self.model.head.center[row] = torch.std_mean(torch.cat(parts), dim=0)
            self.model.head.spread[row] = spread + 0.1 * spread.median()
        self._average = {name: tensor.clone() for name, tensor in self.model.adapter().items()}

    def run(
        self, lessons: Iterator[Lesson], budget: int, report: Callable[[str], None], stop: Callable[[], bool]
    ) -> None:
        """Trains until this folder's run has seen `budget` tokens, or until `stop`."""
        losses: dict[str, list[float]] = defaultdict(list)
        since, tokens_then = time.monotonic(), self.tokens
        first_step = self.steps
        while self.tokens < budget and not stop():
            if self.steps == first_step or self.steps % ROUNDING_STEPS == 0:
                self._round_weights()
            batch = [next(lessons)]
            while sum(lesson.request.size for lesson in batch) < STEP_TOKENS:
                batch.append(next(lessons))
            left = (1 - self.tokens / budget) / DECAY_SHARE
            self._step(batch, min((self.steps + 1) / WARMUP_STEPS, 0.1 + 0.9 * left, 1), losses)
            if (elapsed := time.monotonic() - since) > SAVE_SECONDS:
                self.save()
                means = " ".join(f"{kind} {fmean(losses[kind]):.2f}" for kind in sorted(losses))
                report(
                    f"{self.tokens:,} tokens, {(self.tokens - tokens_then) / elapsed:.0f}/s, loss: {means}"
                )
                losses.clear()
                since, tokens_then = time.monotonic(), self.tokens
        self.save()

    def _round_weights(self) -> None:
        if self.model.precision is torch.int8:
            luck = torch.Generator().manual_seed(self.steps // ROUNDING_STEPS)
            for projection in self.model.encoder.projections():
                projection.quantise_for_training(luck)

    def _step(self, batch: list[Lesson], pace: float, log: dict[str, list[float]]) -> None:
        self.tokens += sum(lesson.request.size for lesson in batch)
        rng = random.Random(self.steps)
        losses = []
        for lesson, scores in zip(batch, self.model.score([lesson.request for lesson in batch]), strict=True):
            for kind, loss in lesson_losses(self.model, lesson, scores, rng):
                losses.append(loss)
                log[kind].append(loss.item())
        (torch.stack(losses).sum() / max(len(losses), 16)).backward()
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * pace * self._pace
        parameters = [parameter for group in self._optimizer.param_groups for parameter in group["params"]]
        if torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            self._optimizer.step()
        self._optimizer.zero_grad()
        self.steps += 1
        for name, tensor in self.model.adapter().items():
            self._average[name].lerp_(tensor, 1 / min(1 + self.steps / 8, AVERAGE_STEPS))
