import re
from itertools import product

import pytest
import torch

from unmask.engine.writing import grammar, odds
from unmask.engine.writing.automaton import Spelling, Vocabulary
from unmask.engine.writing.search import best_row
from unmask.schemas.plan import Kind, Slot

PIECES = [b"", b' "', b"a", b"ab", b"b", b'",', b"1", b"5", b"\n", b" null"]
# A slot's rules, and every text that it allows, as far as these pieces can spell it.
CASES = [
    ({"kind": Kind.CHOICE, "options": ("ab", "ba", "aab")}, [' "ab"', ' "ba"', ' "aab"']),
    ({"kind": Kind.CHOICE, "options": (1, 15, 51), "nullable": True}, ["1\n", "15\n", "51\n", " null"]),
    (
        {"kind": Kind.STRING, "rules": {"pattern": "^(ab|b1)5?$"}},
        [' "ab"', ' "ab5"', ' "b1"', ' "b15"', " null"],
    ),
    (
        {"kind": Kind.STRING, "rules": {"pattern": "^[ab]+$", "minLength": 2, "maxLength": 2}},
        [' "aa"', ' "ab"', ' "ba"', ' "bb"', " null"],
    ),
]


def is_legal(row, texts):
    """A row begins with a whole text, or is the beginning of one. Written without the automaton."""
    written = ""
    for token in row:
        written += PIECES[token].decode()
        if not PIECES[token]:
            return False
        if any(re.fullmatch(re.escape(text) + '[,\n" ]*', written) for text in texts):
            return True
    return any(text.startswith(written) for text in texts)


@pytest.mark.parametrize(("slot", "texts"), CASES)
@pytest.mark.parametrize("best_few", [2, 16])
def test_the_search_equals_brute_force(slot, texts, best_few, monkeypatch):
    monkeypatch.setattr(odds, "BEST_FEW", best_few)
    rule = Spelling(grammar.value_automaton(Slot(name="x", **slot), many=False), Vocabulary(PIECES))
    rows = torch.tensor([row for row in product(range(len(PIECES)), repeat=4) if is_legal(row, texts)])
    generator, greedy_failures = torch.Generator().manual_seed(0), 0
    for trial in range(60):
        logits = 3 * torch.randn(4, len(PIECES), generator=generator)
        positions = odds.rank(lambda hidden: hidden, logits, [None] * 4, len(PIECES))
        allowed = rows
        if trial % 2:  # one position is committed already
            at, token = trial % 3, int(rows[trial * 7 % len(rows), trial % 3])
            positions[at], allowed = token, rows[rows[:, at] == token]
            logits[at] = 0
        best = allowed[logits[range(4), allowed].sum(1).argmax()].tolist()
        found = best_row(rule, rule.start, positions).tokens
        assert found == best[: len(found)]
        assert len(found) == 4 or is_legal([*found, 0], texts)  # shorter only if it has ended
        greedy_failures += not is_legal(logits.argmax(1).tolist(), texts)
    assert greedy_failures > 30


def test_there_is_no_row_where_the_vocabulary_cannot_spell_one():
    slot = Slot(name="x", kind=Kind.CHOICE, options=("z",))
    rule = Spelling(grammar.value_automaton(slot, many=False), Vocabulary(PIECES))
    positions = odds.rank(lambda hidden: hidden, torch.zeros(2, len(PIECES)), [None] * 2, len(PIECES))
    assert best_row(rule, rule.start, positions) is None


def test_noise_samples_tokens_as_often_as_their_probability_at_that_temperature():
    logits = torch.tensor([2.0, 1.0, 0.0])
    noises = [odds.Noise(2.0, seed) for seed in range(2000)]
    ranked = odds.rank(lambda hidden: hidden, logits.expand(2000, 3), noises, 3)
    shares = torch.tensor([each.tokens[0] for each in ranked]).bincount() / 2000
    assert shares.tolist() == pytest.approx((logits / 2).softmax(0).tolist(), abs=0.03)
    assert ranked[0].all_scores()[ranked[0].tokens].tolist() == pytest.approx(ranked[0].scores)
