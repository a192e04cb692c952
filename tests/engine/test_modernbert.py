from dataclasses import asdict

import torch
import transformers
from engine_models import TEXTS, TINY, base, chances, request, tiny_model, tokenizer

from unmask.engine.modernbert import ModernBert
from unmask.engine.packing import Cache, Segment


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
