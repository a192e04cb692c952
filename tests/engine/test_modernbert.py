from dataclasses import asdict

import pytest
import torch
import transformers
from engine_models import TINY, base, tiny_model, tokenizer

from unmask.engine.holes import compile_form
from unmask.engine.modernbert import ModernBert
from unmask.engine.packing import Cache, Segment
from unmask.engine.span_head import SpanScores
from unmask.engine.span_model import Request, Window
from unmask.schemas.loading import load_plan

TEXTS = ["Plot 17 needs a gate, says Ilse.", "Order 5512: two lamps at 19.90 each.\nThanks! " * 12, "x"]


def logits(model, sequences):
    states = model([Segment(ids.tolist(), Cache(len(ids))) for ids in sequences], tap=1)[1]
    return model.token_logits(states).split([len(ids) for ids in sequences])


@torch.no_grad()
def test_packed_sequences_equal_transformers_one_at_a_time(tmp_path):
    torch.manual_seed(1)
    config = transformers.ModernBertConfig(**asdict(TINY), initializer_range=0.3)
    theirs = transformers.ModernBertForMaskedLM(config).eval()
    theirs.save_pretrained(tmp_path)
    sequences = [torch.randint(0, 50000, (length,)) for length in (5, 66, 200, 450)]
    for ids, ours in zip(sequences, logits(ModernBert.load(tmp_path), sequences), strict=True):
        torch.testing.assert_close(ours, theirs(ids[None]).logits[0], atol=2e-4, rtol=1e-4)


@torch.no_grad()
def test_real_weights_equal_transformers():
    ids = torch.tensor([tokenizer().cls, *tokenizer().ids(TEXTS[1]), tokenizer().mask, tokenizer().sep])
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(base()).eval()(ids[None]).logits[0]
    torch.testing.assert_close(logits(ModernBert.load(base()), [ids])[0], theirs, atol=5e-3, rtol=1e-3)


def request(model, text):
    form = compile_form(load_plan("who, plot: integer, mood: glad|sad, things: [string]").root)
    lines = [line for hole in form.holes for line in model.scribe.masked(hole)]
    return Request(Window(model.tokenizer.document(text)), [lines[:1], lines[1:]])


def chances(scores):
    parts = [(s.table().flatten() if isinstance(s, SpanScores) else s).softmax(0) for s in scores.values()]
    return torch.cat(parts).cpu()


@torch.no_grad()
def test_scores_do_not_depend_on_batch_mates():
    model = tiny_model()
    together = model([request(model, text) for text in TEXTS])
    for text, scores in zip(TEXTS, together, strict=True):
        torch.testing.assert_close(chances(scores), chances(model([request(model, text)])[0]))


@torch.no_grad()
def test_a_cached_window_costs_only_its_canvas_and_scores_the_same():
    model = tiny_model()
    asked = request(model, TEXTS[1])
    whole = asked.size
    first = chances(model([asked])[0])
    assert asked.size == whole - len(asked.window.tokens) - 2
    assert asked.window.cache.memory.shape[1] == 2  # the global layers
    torch.testing.assert_close(chances(model([request(model, TEXTS[0]), asked])[1]), first)


@torch.no_grad()
def test_merging_the_adapter_keeps_the_scores():
    model = tiny_model()
    plain = chances(model([request(model, TEXTS[0])])[0])
    for projection in model.encoder.projections(1):
        projection.lora_up.normal_(std=0.2)
    adapted = chances(model([request(model, TEXTS[0])])[0])
    model.place(torch.device("cpu"), torch.float32, merge=True)
    assert not torch.allclose(adapted, plain, atol=1e-3)
    torch.testing.assert_close(chances(model([request(model, TEXTS[0])])[0]), adapted)


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", torch.bfloat16),
        pytest.param(
            "cuda", torch.bfloat16, marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
        pytest.param(
            "mps", torch.float32, marks=pytest.mark.skipif(not torch.mps.is_available(), reason="no GPU")
        ),
    ],
)
@torch.no_grad()
def test_other_devices_and_precisions_agree_with_float32(device, precision):
    model = tiny_model()
    expected = chances(model([request(model, TEXTS[0])])[0])
    model.place(torch.device(device), precision, merge=True)
    torch.testing.assert_close(chances(model([request(model, TEXTS[0])])[0]), expected, atol=0.03, rtol=0)
