"""Stand-ins for the built-in model: a tiny random one, and one that follows regular expressions."""

import re
from functools import cache
from itertools import accumulate

import torch

from unmask.engine.adapter import AdapterCard
from unmask.engine.canvas import Scribe, Sizes
from unmask.engine.engine import Engine
from unmask.engine.holes import compile_form
from unmask.engine.hub import base_folder
from unmask.engine.modernbert import ModernBert, Shape
from unmask.engine.settings import Settings
from unmask.engine.span_model import Request, SpanModel, Window
from unmask.engine.span_search import SpanScores
from unmask.engine.tokens import Tokenizer
from unmask.schemas.loading import load_plan

TINY = Shape(50368, hidden_size=32, intermediate_size=48, num_hidden_layers=4, num_attention_heads=2)
SMALL_WINDOWS = Sizes(window=120, overlap=40, span=24)
TEXTS = ["Plot 17 needs a gate, says Ilse.", "Order 5512: two lamps at 19.90 each.\nThanks! " * 12, "x"]


def base():
    return base_folder(AdapterCard().base, AdapterCard().revision)


@cache
def tokenizer():
    return Tokenizer(base() / "tokenizer.json")


def tiny_model(sizes=None):
    torch.manual_seed(0)
    encoder = ModernBert(TINY).requires_grad_(False)
    for name, parameter in encoder.named_parameters():
        if "norm" not in name:
            parameter.normal_(std=0.15)
    return SpanModel(AdapterCard(rank=2, first_layer=1, tap=2, sizes=sizes or Sizes()), encoder, tokenizer())


def extract(model, schema, texts, effort="medium", budget=None):
    engine = Engine(model, Settings(effort=effort), budget)
    found = list(engine.extract(load_plan(schema), enumerate(texts)))
    assert sorted(index for index, _ in found) == list(range(len(texts)))
    return [record for _, record in sorted(found, key=lambda item: item[0])]


def request(model, text):
    form = compile_form(load_plan("who, plot: integer, mood: glad|sad, things: [string]").root)
    lines = [line for hole in form.holes for line in model.scribe.masked(hole)]
    return Request(Window(model.tokenizer.document(text)), [lines[:1], lines[1:]])


def chances(scores):
    parts = [(s.table().flatten() if isinstance(s, SpanScores) else s).softmax(0) for s in scores.values()]
    return torch.cat(parts).cpu()


class ScriptedModel:
    """`script` maps a field's name to {pattern: logit}, or to a function of the filled lines that gives that.

    A copied value is a pattern's first group. An option's pattern is `option=pattern`.
    """

    device = torch.device("cpu")

    def __init__(self, script, sizes=None):
        self.script, self.tokenizer = script, tokenizer()
        self.card = AdapterCard(sizes=sizes or Sizes())
        self.scribe = Scribe(self.tokenizer, self.card.sizes)
        self.passes = []  # for each: its tokens, the windows first read in it, its masked fields
        self.windows = []

    def __call__(self, requests):
        fresh = [request.window for request in requests if request.window.keys is None]
        masked = [line.hole.path[-1] for r in requests for c in r.canvases for line in c if line.masks]
        self.passes.append((sum(request.size for request in requests), len(fresh), masked))
        for window in fresh:
            window.keys = window.cache = window.tokens
            self.windows.append(window)
        return [
            {
                line: self._score(request.window.tokens, line, canvas)
                for canvas in request.canvases
                for line in canvas
                if line.masks
            }
            for request in requests
        ]

    def link(self, tokens, anchor, rows, column):
        lines = torch.from_numpy(tokens.lines)
        return torch.stack([-30.0 * (lines - lines[first]).abs().clamp(max=3) for first, _ in rows])

    def _score(self, tokens, line, canvas):
        patterns = self.script.get(line.hole.path[-1], {})
        if callable(patterns):
            patterns = patterns("".join(spell(i) for other in canvas if not other.masks for i in other.ids))
        pieces = [spell(token) for token in tokens.ids.tolist()]
        text = "".join(pieces)
        if line.answers:
            quoted = re.match(r' "(.*?)"', "".join(map(spell, line.ids)))
            logits = torch.tensor([0.0 if answer is None else -5.0 for answer in line.answers])
            for rule, logit in patterns.items():
                option, pattern = rule.split("=")
                if option in map(str, line.answers) and re.search(pattern, quoted[1] if quoted else text):
                    logits[list(map(str, line.answers)).index(option)] = logit
            return logits
        ends = torch.tensor(list(accumulate(map(len, pieces))))
        start, end, inside = (torch.full((len(pieces),), -40.0) for _ in range(3))
        for pattern, logit in patterns.items():
            for match in re.finditer(pattern, text):
                first, last = (int((ends <= at).sum()) for at in (match.start(1), match.end(1) - 1))
                start[first], end[last], inside[first : last + 1] = logit, 0, 0
        # Doubles, as sums this large would lose the logits' small differences in floats.
        running = inside.double().cumsum(0)
        return SpanScores(
            (start - running + inside).masked_fill(~torch.from_numpy(tokens.opens), -torch.inf),
            (end + running).masked_fill(~torch.from_numpy(tokens.closes), -torch.inf),
            torch.zeros(self.card.sizes.span),
            torch.zeros(1),
        ).search(line.hole.is_list)


@cache
def spell(token):
    return tokenizer()._pieces.decode([token])
