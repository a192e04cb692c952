import numpy as np
import pytest
from engine_models import SMALL_WINDOWS, tokenizer
from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.engine.layout import BUCKETS
from unmask.engine.windows import cut_windows


def words(text):
    tokens = tokenizer().document(text)
    starts, ends = tokens.starts[tokens.opens], tokens.ends[tokens.closes]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RM33.92 (Inc.),", ["RM", "33", ".", "92", "(", "Inc", ".", ")", ","]),
        ("📦 交给Omar𠮷祥", ["📦", "交", "给", "Omar", "𠮷", "祥"]),
        ("cafe\u0301 Zoe\u0308, NETHERFIELD", ["cafe\u0301", "Zoe\u0308", ",", "NETHERFIELD"]),
        ("\ufeff  a\r\n\r\n\tb\xa0c", ["a", "b", "c"]),
    ],
)
def test_spans_open_and_close_at_word_edges_counted_in_code_points(text, expected):
    assert words(text) == expected


def test_special_tokens_in_a_text_are_text():
    ids = tokenizer().document("[MASK] [SEP] [CLS] <|endoftext|> [unused0] |||IP_ADDRESS|||").ids
    assert not {tokenizer().mask, tokenizer().sep, tokenizer().cls} & set(ids.tolist())
    assert "MASK" in words("[MASK] shows")


@pytest.mark.parametrize(
    "saved", ["Total:  5\r\nZoë\r\n", "\ufeffTotal:\t5  \n  Zoe\u0308", "Total:     5\rZoë"]
)
def test_spacing_and_normal_form_do_not_change_what_the_model_sees(saved):
    clean, other = tokenizer().document("Total:\t5\nZoë"), tokenizer().document(saved)
    assert other.ids.tolist() == clean.ids.tolist()
    assert other.layout.tolist() == clean.layout.tolist()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters() | st.sampled_from(" \n\t|.aA1\u0301\u200b"), min_size=1, max_size=30))
def test_any_text_gives_offsets_in_order(text):
    tokens = tokenizer().document(text)
    assert (np.diff(tokens.starts) >= 0).all()
    assert ((tokens.starts >= 0) & (tokens.starts < tokens.ends) & (tokens.ends <= len(text))).all()
    assert not any(text[start].isspace() for start in tokens.starts[tokens.opens])
    assert ((tokens.layout >= 0) & (tokens.layout < BUCKETS)).all()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 90), min_size=1, max_size=25))
def test_every_span_lies_whole_and_clear_of_the_cuts_in_some_window(line_lengths):
    tokens = tokenizer().document("\n".join("word " * length for length in line_lengths))
    cuts = cut_windows(tokens, SMALL_WINDOWS)
    assert all(cut.stop - cut.first <= SMALL_WINDOWS.window for cut in cuts)
    for first in range(len(tokens)):
        last = min(first + SMALL_WINDOWS.span, len(tokens)) - 1
        assert any(
            cut.first <= first and cut.margin(first - cut.first, last - cut.first) >= cut.guard
            for cut in cuts
        )
