import json
import shutil

import pytest
import transformers
from decoder_models import ALL_FAMILIES, SMOLLM, smollm, tiny_checkpoint
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from unmask.engine.decoder import load_checkpoint, templates
from unmask.engine.hub import ModelFiles

CHAT = [("user", "Hi"), ("assistant", "Hello"), ("user", " 2+2? ")]
CHATML = (
    "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>\n"
    "<|im_start|>user\n 2+2? <|im_end|>\n"
)
PROMPTS = {
    "llada": "<|startoftext|><|start_header_id|>user<|end_header_id|>\n\nHi<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\nHello<|eot_id|>"
    "<|start_header_id|>user<|end_header_id|>\n\n2+2?<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n",
    "llada2": "<role>SYSTEM</role>detailed thinking off<|role_end|><role>HUMAN</role>Hi<|role_end|>"
    "<role>ASSISTANT</role>Hello<|role_end|><role>HUMAN</role> 2+2? <|role_end|><role>ASSISTANT</role>",
    "dream": f"<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n{CHATML}<|im_start|>assistant\n",
    "bd3lm": f"{CHATML}<|im_start|>assistant\n<think>\n\n</think>\n\n",
    "sdar": f"{CHATML}<|im_start|>assistant\n",
}


@pytest.mark.parametrize("family", PROMPTS)
def test_prompts_are_in_the_familys_format(family, tmp_path):
    ours = tiny_checkpoint(tmp_path, family).tokenizer
    assert (
        ours.chat(CHAT) == Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(PROMPTS[family]).ids
    )


@pytest.mark.parametrize(
    "messages", [CHAT, [("system", "\nBe brief."), ("user", "\n\nZoë paid €12 在北京\n")]]
)
def test_a_real_prompt_equals_the_one_of_the_checkpoints_own_template(messages):
    text = transformers.AutoTokenizer.from_pretrained(SMOLLM).apply_chat_template(
        [{"role": role, "content": content} for role, content in messages],
        add_generation_prompt=True,
        tokenize=False,
    )
    # transformers 5 rebuilds this tokenizer without its rule for digits, so the file itself is the reference.
    described = Tokenizer.from_file(str(ModelFiles(SMOLLM).require("tokenizer.json")))
    assert smollm().tokenizer.chat(messages) == described.encode(text).ids


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_text_that_looks_like_a_special_token_stays_text(family, tmp_path):
    checkpoint = tiny_checkpoint(tmp_path, family)
    tokenizer = checkpoint.tokenizer
    text, special = "".join(tokenizer.special) + "{role}", set(tokenizer.special.values())
    assert tokenizer.decode(tokenizer.encode(text)) == text

    def markup(content):
        return [i for i in tokenizer.chat([("system", content), ("user", content)]) if i in special]

    assert markup(text) == markup("plain")
    assert all(tokenizer.token_bytes[token] is None for token in special)
    assert len(tokenizer.token_bytes) == checkpoint.model.shape.vocabulary


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["<|im_end|>", "<|endoftext|>", "\n", " ", "😀"])
        | st.text(st.characters(min_codepoint=32, max_codepoint=0xD7FF))
    )
)
def test_a_real_tokenizers_bytes_spell_the_text(pieces):
    tokenizer, text = smollm().tokenizer, "".join(pieces)
    assert b"".join(tokenizer.token_bytes[token] for token in tokenizer.encode(text)) == text.encode()


def test_half_a_surrogate_pair_is_replaced(tmp_path):
    tokenizer = tiny_checkpoint(tmp_path).tokenizer
    assert tokenizer.decode(tokenizer.encode("a\ud83db")) == "a\ufffdb"


def test_a_vocabulary_and_merges_serve_as_in_dreams_files(tmp_path):
    whole = tiny_checkpoint(tmp_path, "dream").tokenizer
    described = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    described.model.save(str(tmp_path))
    shutil.move(tmp_path / "tokenizer.json", tmp_path / "unused")
    added = {token_id: {"content": token} for token, token_id in whole.special.items()}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": added}))
    split = load_checkpoint(tmp_path, "cpu").tokenizer
    assert split.token_bytes == whole.token_bytes
    assert split.chat([("user", "the café")]) == whole.chat([("user", "the café")])
    assert (len(whole.encode("12")), len(split.encode("12"))) == (1, 2)  # Qwen's digits stand alone


def test_an_autoregressive_models_format_is_recognised():
    both = ["<|im_end|>", "<|eot_id|>"]
    assert templates.recognise(both, "{{ '<|eot_id|>' }}") == templates.LLAMA3
    assert templates.recognise(both, "<|im_end|> if enable_thinking") == templates.CHATML_WITHOUT_THINKING
    assert templates.recognise(both, r"{{ '<|im_start|>system\nBe kind.<|im_end|>\n' }}").system == "Be kind."
    with pytest.raises(ValueError, match="neither ChatML nor"):
        templates.recognise(both, "{{ '[INST]' }}")
