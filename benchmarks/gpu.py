"""The built-in model's GPU path on generated receipts, with no network and only the engine's dependencies.

    python benchmarks/gpu.py [--documents 4096] [--real] [--json]
    python benchmarks/gpu.py --device cpu --documents 16

In one run:

  limit    the device's rate on the model's widest matrix product, over the operations of a receipt
  single   the encoder, a receipt at a time
  passes   packed passes with heads, span search and the copy to the host
  instant, medium   the engine's whole loop, from text to validated record

The weights are random, of the real shapes, unless --real. Random weights are never sure, so they take every
step of an effort and parse every candidate: the engine's figures are then a lower bound.
"""

import argparse
import json
import random
import string
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tokenizers
import torch

from unmask.engine.adapter import BUILTIN, AdapterCard
from unmask.engine.devices import pick_device, pick_precision, token_budget
from unmask.engine.engine import Engine
from unmask.engine.holes import compile_form
from unmask.engine.modernbert import ModernBert, Shape
from unmask.engine.settings import Settings
from unmask.engine.span_model import Request, SpanModel, Window
from unmask.engine.tokens import Tokenizer
from unmask.schemas.json_schema import compile_json_schema
from unmask.schemas.record import Status

BASE = Shape(50368, hidden_size=768, intermediate_size=1152, num_hidden_layers=22, num_attention_heads=12)
FIELDS = {"shop": {}, "address": {}, "date": {"format": "date"}, "total": {"type": "number"}}
PLAN = compile_json_schema(
    {"type": "object", "properties": {name: {"type": "string", **more} for name, more in FIELDS.items()}}
)


def receipts(count: int) -> list[str]:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 6))) for _ in range(300)]

    def receipt() -> str:
        prices = [rng.randint(50, 3000) / 100 for _ in range(rng.randint(10, 30))]
        items = [f"{' '.join(rng.sample(words, 3))}  1 x {price:.2f}" for price in prices]
        head = [
            f"{rng.choice(words).title()} Market",
            f"{rng.randint(1, 99)} {rng.choice(words).title()} Road",
        ]
        return "\n".join([*head, f"Date 2024-05-{rng.randint(10, 28)}", *items, f"Total {sum(prices):.2f}"])

    return [receipt() for _ in range(count)]


def random_model(texts: list[str]) -> SpanModel:
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE())
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    pieces.train_from_iterator([*texts[:200], " ".join(["", *FIELDS])], trainer)
    pieces.add_special_tokens(["[CLS]", "[SEP]", "[MASK]"])
    with tempfile.TemporaryDirectory() as folder:
        pieces.save(f"{folder}/tokenizer.json")
        tokenizer = Tokenizer(Path(folder, "tokenizer.json"))
    torch.manual_seed(0)
    encoder = ModernBert(BASE).requires_grad_(False)
    for name, parameter in encoder.named_parameters():
        if "norm" not in name:
            parameter.normal_(std=0.02)
    return SpanModel(AdapterCard(), encoder, tokenizer)


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """Of the second of two runs: the first compiles kernels."""
    for _ in range(2):
        began = time.perf_counter()
        work()
        getattr(torch, device.type).synchronize()
    return time.perf_counter() - began


@torch.inference_mode()
def measure(model: SpanModel, texts: list[str]) -> dict[str, float]:
    device, budget = model.device, token_budget(model.device)
    lines = [line for hole in compile_form(PLAN.root).holes for line in model.scribe.masked(hole)]
    documents = [model.tokenizer.document(text) for text in texts]

    def requests(first: int, count: int) -> list[Request]:
        return [Request(Window(tokens), [lines]) for tokens in documents[first : first + count]]

    def extract(effort: str) -> None:
        for _, record in Engine(model, Settings(effort=effort)).extract(PLAN, enumerate(texts)):
            if record.status is Status.ERROR:
                sys.exit(record.error)

    tokens = sum(request.size for request in requests(0, len(texts))) / len(texts)
    together, few = max(1, int(budget / tokens)), min(len(texts), 64)
    floats = model.encoder.vocabulary.dtype
    left, right = (torch.randn(rows, 768, device=device, dtype=floats) for rows in (budget, 2304))
    rate = (
        20 * 2 * budget * right.numel() / seconds(lambda: [(left @ right.T).shape for _ in range(20)], device)
    )
    operations = 2 * BASE.num_hidden_layers * 768 * (4 * 768 + 3 * BASE.intermediate_size) * tokens
    alone = seconds(lambda: [model.encoder(model.segments(one), 1) for one in requests(0, few)], device)
    packed = seconds(
        lambda: [len(model(requests(at, together))) for at in range(0, len(texts), together)], device
    )
    return {
        "limit": rate / operations,
        "single": few / alone,
        "passes": len(texts) / packed,
        "instant": len(texts) / seconds(lambda: extract("instant"), device),
        "medium": len(texts) / seconds(lambda: extract("medium"), device),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="auto")
    parser.add_argument("--documents", type=int, help="default: 4096 on CUDA, 16 elsewhere")
    parser.add_argument("--real", action="store_true", help="use the built-in model's weights")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    device = pick_device(options.device)
    texts = receipts(options.documents or (4096 if device.type == "cuda" else 16))
    model = SpanModel.load(BUILTIN) if options.real else random_model(texts)
    rates = measure(model.place(device, pick_precision(device), merge=True), texts)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    if options.json:
        print(json.dumps({"device": name, "real_weights": options.real, "receipts_per_second": rates}))
        return
    weights = "real" if options.real else "random"
    print(f"{name}, {pick_precision(device)}, {len(texts)} receipts, {weights} weights")
    for path, rate in rates.items():
        ratios = f"{rate / rates['single']:7.1f} x single {rate / rates['limit']:6.0%} of the limit"
        print(f"{path:8} {rate:10.1f} receipts/s {ratios}")


if __name__ == "__main__":
    main()
