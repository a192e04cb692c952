"""A large diffusion decoder on random weights, so it needs no network: its passes, then whole extractions.

    python benchmarks/gpu_decoder.py [--shapes sdar-8b llada-8b llada2-mini] [--documents 64] [--json]
    python benchmarks/gpu_decoder.py --shapes tiny --device cpu --documents 4

For each shape, in one run:

  limit       the device's rate on the model's widest matrix product
  packed      denoising on a fixed schedule, as unmask runs it: packed, cached where exact, masks projected
  naive       the same schedule and weights, a document at a time, uncached, every position projected
  extraction  the engine's whole loop under a schema, constrained search included

Random weights are never sure, so extraction takes as many steps as its effort allows, and says nothing
about accuracy. The exit status is 1 if a document fails.
"""

import argparse
import json
import random
import string
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from unmask.engine.decoder import Cache, ChatTokenizer, Checkpoint, Decoder, Profile, Segment, Shape
from unmask.engine.decoder.families import FAMILIES
from unmask.engine.decoder.shape import Experts
from unmask.engine.decoder.templates import CHATML
from unmask.engine.devices import float_precision, pick_device
from unmask.engine.engine import Engine
from unmask.engine.settings import EFFORTS, Settings
from unmask.engine.writing.prompt import extraction_messages
from unmask.engine.writing.writer import Writer
from unmask.schemas.loading import load_plan

_8B = Shape(
    vocabulary=151_936,
    hidden=4096,
    width=12_288,
    layers=36,
    heads=32,
    kv_heads=8,
    head_size=128,
    positions=4096,
)
_EXPERTS = Experts(
    count=256, active=8, width=512, shared=1, groups=8, active_groups=4, scale=2.5, first_layer=1
)
_MINI = replace(_8B, vocabulary=157_184, hidden=2048, width=5120, layers=20, heads=16, kv_heads=4)
SHAPES = {
    "sdar-8b": ("sdar", replace(_8B, qk_norm=True)),
    "llada-8b": ("llada", replace(_8B, vocabulary=126_464, layers=32, kv_heads=32)),
    "llada2-mini": ("llada2", replace(_MINI, qk_norm=True, rope_share=0.5, experts=_EXPERTS)),
    "tiny": (
        "sdar",
        replace(_8B, vocabulary=2048, hidden=32, width=64, layers=2, heads=2, kv_heads=1, head_size=16),
    ),
}
SCHEMA = {
    "type": "object",
    "properties": {
        "number": {"type": "string", "pattern": "^INV-[0-9]{5}$"},
        "vendor": {"type": "string", "maxLength": 24},
        "issued": {"type": "string", "format": "date"},
        "items": {"type": "integer", "minimum": 1, "maximum": 99},
        "status": {"enum": ["paid", "due", "overdue"]},
    },
}
ANSWER_TOKENS, TOKENS_PER_STEP, NAIVE_DOCUMENTS = 64, 4, 4


def invoices(count: int) -> list[str]:
    rng, goods = random.Random(0), ["paper", "toner", "cable", "desk lamp", "coffee", "repairs", "delivery"]
    return [
        f"Invoice INV-{rng.randrange(10**5):05}\nAcme Supplies, 2025-03-{rng.randrange(1, 29):02}\n"
        + "".join(
            f"{rng.randrange(1, 9)} x {rng.choice(goods)} at {rng.uniform(1, 500):.2f}\n"
            for _ in range(rng.randrange(10, 50))
        )
        for _ in range(count)
    ]


def made_up_tokenizer(size: int, texts: Sequence[str]) -> ChatTokenizer:
    """Learned from the texts, then filled with random words, so the search meets a full vocabulary."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1024,
        special_tokens=["<|im_start|>", "<|im_end|>", "<|mask|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    described, rng = json.loads(tokenizer.to_str()), random.Random(0)
    vocabulary = described["model"]["vocab"]
    while len(vocabulary) < size:
        word = rng.choice(["", "Ġ"]) + "".join(rng.choices(string.ascii_lowercase, k=rng.randrange(2, 10)))
        vocabulary.setdefault(word, len(vocabulary))
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "tokenizer.json").write_text(json.dumps(described))
        return ChatTokenizer(Path(folder), {}, CHATML, size)


def random_checkpoint(name: str, device: torch.device, texts: Sequence[str]) -> Checkpoint:
    family, shape = SHAPES[name]
    tokenizer = made_up_tokenizer(shape.vocabulary, texts)
    end = tokenizer.special[CHATML.end]
    profile = Profile(
        family=family,
        block=FAMILIES[family].block,
        shifted=FAMILIES[family].shifted,
        mask_id=tokenizer.special["<|mask|>"],
        stop_ids=(end,),
        fill_id=end,
        context=shape.positions,
    )
    torch.manual_seed(0)
    model = Decoder.empty(shape, profile, device, float_precision(device))
    for label, parameter in model.named_parameters():
        parameter.normal_(mean=float("norm" in label), std=0.02)
    return Checkpoint(name, model, profile, tokenizer)


def timed(work: Callable[[], Any], device: torch.device) -> tuple[float, Any]:
    wait = torch.accelerator.synchronize if device.type != "cpu" else lambda _: None
    wait(device)
    began = time.perf_counter()
    result = work()
    wait(device)
    return time.perf_counter() - began, result


def canvas(settled: list[int], end: int, profile: Profile) -> list[int]:
    """The settled tokens, and masks to the end of their next block or, without blocks, of the answer."""
    if profile.block:
        end = profile.cacheable(len(settled)) + profile.block
    return settled + [profile.mask_id or 0] * (end - len(settled))


def denoise_packed(model: Decoder, prompts: Sequence[list[int]], shared: int, budget: int) -> int:
    """Returns the number of tokens that went through the layers."""
    profile, opening = model.profile, Cache()
    computed = profile.cacheable(shared)
    model([Segment(prompts[0][:computed], cache=opening, keep=computed)])
    waiting = [(list(prompt), len(prompt) + ANSWER_TOKENS, opening.fork()) for prompt in prompts]
    while waiting:
        segments, room = [], budget
        for settled, end, cache in waiting:
            ids, first = canvas(settled, end, profile)[len(cache) :], len(settled) - len(cache)
            if (room := room - len(ids)) < 0 and segments:
                break
            segments.append(Segment(ids, range(first, len(ids)), cache, profile.cacheable(first)))
        best = model.project(model(segments)).argmax(-1).cpu().split([len(s.predict) for s in segments])
        for (settled, _, _), tokens in zip(waiting, best, strict=False):
            settled += tokens[:TOKENS_PER_STEP].tolist()
        computed += sum(len(segment.ids) for segment in segments)
        waiting = [sequence for sequence in waiting if len(sequence[0]) < sequence[1]]
    return computed


def denoise_naively(model: Decoder, prompts: Sequence[list[int]]) -> None:
    for prompt in prompts:
        settled, end = list(prompt), len(prompt) + ANSWER_TOKENS
        while len(settled) < end:
            ids = canvas(settled, end, model.profile)
            best = model.project(model([Segment(ids, range(len(ids)))])).argmax(-1)
            settled += best[len(settled) :][:TOKENS_PER_STEP].tolist()


def matrix_rate(model: Decoder) -> float:
    shape, like = model.shape, model.embedding
    rows, weight = (like.new_empty(count, shape.hidden).normal_() for count in (8192, 2 * shape.width))
    seconds = min(timed(lambda: rows @ weight.T, model.device)[0] for _ in range(10))
    return 2 * len(rows) * weight.numel() / seconds


def operations_per_token(model: Decoder) -> int:
    """Two for each weight of the layers that a token uses. Attention and the head count as overhead."""
    experts = model.shape.experts
    return 2 * sum(
        weight.numel() * experts.active // experts.count if experts and weight.ndim == 3 else weight.numel()
        for weight in model.layers.parameters()
    )


def measure(name: str, device: torch.device, documents: int, effort: str) -> dict[str, Any]:
    texts, plan = invoices(documents), load_plan(SCHEMA)
    opening = extraction_messages(plan.root, "")
    checkpoint = random_checkpoint(name, device, [*texts, opening[0][1]])
    model, engine = checkpoint.model, Engine(Writer(checkpoint), Settings(effort=effort))
    prompts = [checkpoint.tokenizer.chat(extraction_messages(plan.root, text)) for text in texts]
    shared, few = len(checkpoint.tokenizer.encode(opening[0][1])), prompts[:NAIVE_DOCUMENTS]

    with torch.inference_mode():
        denoise_packed(model, few, shared, engine.budget)
        denoise_naively(model, few[:1])
        packed, computed = timed(lambda: denoise_packed(model, prompts, shared, engine.budget), device)
        naive, _ = timed(lambda: denoise_naively(model, few), device)
    list(engine.extract(plan, [(0, texts[0])]))  # builds the schema's automata
    passes: list[int] = []
    with model.register_forward_pre_hook(lambda _, inputs: passes.append(len(inputs[0]))):
        extraction, records = timed(lambda: list(engine.extract(plan, enumerate(texts))), device)

    return {
        "shape": name,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else str(device),
        "precision": str(model.embedding.dtype),
        "torch": str(torch.__version__),
        "billion_parameters": sum(weight.numel() for weight in model.parameters()) / 1e9,
        "prompt_tokens": sum(map(len, prompts)) / documents,
        "packed_documents_per_second": documents / packed,
        "naive_documents_per_second": len(few) / naive,
        "packed_over_naive": documents / packed / (len(few) / naive),
        "packed_share_of_limit": computed * operations_per_token(model) / packed / matrix_rate(model),
        "extraction_documents_per_second": documents / extraction,
        "extraction_steps_per_document": sum(passes) / documents,
        "extraction_statuses": dict(Counter(record.status.value for _, record in records)),
        "peak_gigabytes": torch.cuda.max_memory_allocated(device) / 1e9 if device.type == "cuda" else None,
    }


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["sdar-8b"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--documents", type=int, default=64)
    parser.add_argument("--effort", choices=EFFORTS, default="medium")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    options = parser.parse_args(arguments)
    if options.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("there is no GPU; --shapes tiny --device cpu runs without one")
    device, failed = pick_device(options.device), False
    for name in options.shapes:
        result = measure(name, device, options.documents, options.effort)
        lines = (f"{key:34}{f'{v:.3g}' if isinstance(v, float) else v}\n" for key, v in result.items())
        print(json.dumps(result) if options.json else "".join(lines), flush=True)
        failed |= "error" in result["extraction_statuses"]
        if device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(device)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
