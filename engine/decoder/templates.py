"""Chat templates, as data: a checkpoint's own template is a program, and is never run."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Template:
    header: str  # opens a turn; {role} stands for the role's name
    end: str  # the token that closes a turn
    gap: str = ""  # follows `end`
    roles: tuple[str, str, str] = ("system", "user", "assistant")
    answer: str = ""  # follows the header of the turn that the model writes
    system: str | None = None  # the system message of a chat that has none
    system_suffix: str = ""  # a line that ends the system message
    begins: bool = False  # with the tokenizer's start token
    trims: bool = False

    def render(self, messages: Sequence[tuple[str, str]]) -> Iterator[tuple[str, bool]]:
        """The pieces of a prompt, each with whether it is the template's own markup."""
        names = dict(zip(("system", "user", "assistant"), self.roles, strict=True))
        turns = list(messages)
        if turns and turns[0][0] == "system":
            if self.system_suffix:
                turns[0] = ("system", f"{turns[0][1]}\n{self.system_suffix}")
        elif default := self.system or self.system_suffix:
            turns.insert(0, ("system", default))
        for role, content in turns:
            yield self.header.format(role=names[role]), True
            yield content.strip() if self.trims else content, False
            yield self.end + self.gap, True
        yield self.header.format(role=names["assistant"]) + self.answer, True


CHATML = Template(header="<|im_start|>{role}\n", end="<|im_end|>", gap="\n")
CHATML_WITHOUT_THINKING = replace(CHATML, answer="<think>\n\n</think>\n\n")
LLAMA3 = Template(
    header="<|start_header_id|>{role}<|end_header_id|>\n\n", end="<|eot_id|>", begins=True, trims=True
)
ROLES = Template(
    header="<role>{role}</role>",
    end="<|role_end|>",
    roles=("SYSTEM", "HUMAN", "ASSISTANT"),
    system_suffix="detailed thinking off",
)

_DEFAULT_SYSTEM = re.compile(r"<\|im_start\|>system(?:\\n|\n)([^<{}'\"\\]+)<\|im_end\|>")


def recognise(tokens: Collection[str], source: str) -> Template:
    """The template of a checkpoint with these added tokens, whose own template has this source."""
    usable = {end for end in (CHATML.end, LLAMA3.end) if end in tokens and (end in source or not source)}
    if not usable:
        raise ValueError(
            "its chat format is neither ChatML nor Llama 3's; use an instruction-tuned checkpoint"
        )
    if CHATML.end not in usable:
        return LLAMA3
    default = _DEFAULT_SYSTEM.search(source)
    template = CHATML_WITHOUT_THINKING if "enable_thinking" in source else CHATML
    return replace(template, system=default[1] if default else None)
