"""Text to tokens and back, such that only the chat template can write a special token."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from unmask.engine.decoder.templates import Template, recognise

# Dream ships a vocabulary and merges only, and splits words as Qwen2 does.
_QWEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class ChatTokenizer:
    """A byte-level BPE tokenizer. `size` is the width of the model's logits, which may exceed its own."""

    def __init__(self, folder: Path, settings: Mapping[str, Any], template: Template | None, size: int):
        self._plain, self.special = _read(folder)
        for token_id, token in settings.get("added_tokens_decoder", {}).items():
            self.special[token["content"]] = int(token_id)
        if (highest := max([*self._plain.get_vocab().values(), *self.special.values()])) >= size:
            raise ValueError(f"its tokenizer has a token {highest}, and its model only {size} tokens")
        self.size = size
        self.start_id = self.special.get(_content(settings.get("bos_token")))
        self.end_id = self.special.get(_content(settings.get("eos_token")))
        self.template = template or recognise(self.special, _template_source(folder, settings))
        if self.template.end not in self.special:
            raise ValueError(f"its tokenizer lacks {self.template.end}; use an instruction-tuned checkpoint")
        longest_first = sorted(self.special, key=len, reverse=True)
        self._markup = re.compile(f"({'|'.join(map(re.escape, longest_first))})")

    def encode(self, text: str) -> list[int]:
        """Never gives a special token, whatever the text looks like."""
        return self._plain.encode(_LONE_SURROGATE.sub("\ufffd", text), add_special_tokens=False).ids

    def decode(self, ids: Iterable[int]) -> str:
        """Leaves special tokens out."""
        return b"".join(self.token_bytes[token] or b"" for token in ids).decode(errors="replace")

    def chat(self, messages: Sequence[tuple[str, str]]) -> list[int]:
        """The prompt for (role, content) pairs, up to where the assistant's answer starts."""
        ids = [self.start_id] if self.template.begins and self.start_id is not None else []
        text = ""
        for piece, is_markup in self.template.render(messages):
            for part in self._markup.split(piece) if is_markup else [piece]:
                if is_markup and part in self.special:
                    ids += [*self.encode(text), self.special[part]]
                    text = ""
                else:
                    text += part
        return ids + self.encode(text)

    @cached_property
    def token_bytes(self) -> list[bytes | None]:
        """What each of the `size` tokens writes (maybe part of a character); None if special or unused."""
        byte_of = _byte_alphabet()
        special = set(self.special.values())
        table: list[bytes | None] = [None] * self.size
        for token, token_id in self._plain.get_vocab().items():
            if token_id not in special and byte_of.keys() >= set(token):
                table[token_id] = bytes(map(byte_of.__getitem__, token))
        return table


def _read(folder: Path) -> tuple[Tokenizer, dict[str, int]]:
    """A tokenizer that knows no added tokens, and those tokens."""
    whole = folder / "tokenizer.json"
    try:
        return _from_description(whole) if whole.is_file() else (_from_merges(folder), {})
    except Exception as error:  # the tokenizers library raises plain Exceptions
        files = whole.name if whole.is_file() else "vocab.json and merges.txt"
        raise ValueError(f"its {files} cannot be used ({error})") from error


def _from_description(file: Path) -> tuple[Tokenizer, dict[str, int]]:
    described = json.loads(file.read_bytes())
    if '"ByteLevel"' not in json.dumps(described["decoder"]):
        raise ValueError("only byte-level BPE is supported")
    added = {token["content"]: token["id"] for token in described["added_tokens"]}
    described.update(added_tokens=[], post_processor=None, truncation=None, padding=None)
    return Tokenizer.from_str(json.dumps(described)), added


def _from_merges(folder: Path) -> Tokenizer:
    plain = Tokenizer(models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt")))
    plain.normalizer = normalizers.NFC()
    plain.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_QWEN_WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    plain.decoder = decoders.ByteLevel()
    return plain


def _content(token: Any) -> str:
    return token["content"] if isinstance(token, dict) else token or ""


def _template_source(folder: Path, settings: Mapping[str, Any]) -> str:
    file = folder / "chat_template.jinja"
    return file.read_text(encoding="utf-8") if file.is_file() else str(settings.get("chat_template", ""))


def _byte_alphabet() -> dict[str, int]:
    """Printable bytes stand for themselves, and the others for the characters from U+0100 on."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(others)}
