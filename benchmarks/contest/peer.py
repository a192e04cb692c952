"""The autoregressive peer: llama-server with a JSON-schema grammar and a warm prompt cache."""

import json
import re
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from contest.llama import Server, serve
from contest.workloads import Run, Sample, peak_gigabytes

PEERS = {
    "peer-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "peer-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
SLOT_COUNTS = (1, 4, 8)
_CONTEXT = 8192
_ANSWER_TOKENS = 384
# Slots speed up writing alone, so the trial reads little and writes a fixed amount.
_TRIAL_CHARACTERS, _TRIAL_TOKENS = 40, 16


def best_slots(model: Path, sample: Sample, threads: int) -> tuple[int, dict[int, float]]:
    """The fastest count, and the answers a second with each."""
    rates = {}
    with _warm_server(model, sample, max(SLOT_COUNTS), threads) as server:
        texts = (f"{number} {text[:_TRIAL_CHARACTERS]}" for number, text in enumerate(sample.texts * 99))
        for slots in SLOT_COUNTS:
            batch = [next(texts) for _ in range(max(slots, 2))]
            began = time.perf_counter()
            _ask_all(server, sample, batch, slots, _TRIAL_TOKENS)
            rates[slots] = len(batch) / (time.perf_counter() - began)
    return max(rates, key=rates.__getitem__), rates


def run_peer(model: Path, sample: Sample, slots: int, threads: int) -> Run:
    slots = min(slots, len(sample.texts))
    with _warm_server(model, sample, slots, threads) as server:
        began = time.perf_counter()
        replies = _ask_all(server, sample, sample.texts, slots, _ANSWER_TOKENS)
        seconds = time.perf_counter() - began
        system = re.search(r"system_info:.*CPU : (.*)", server.log.read_text(errors="replace"))
        build = server.ask("/props").get("build_info")
    counts = {
        name: sum(reply["timings"][key] for reply in replies)
        for name, key in (("cached", "cache_n"), ("read", "prompt_n"), ("written", "predicted_n"))
    }
    features = re.findall(r"(\w+) = 1", system[1]) if system else []
    return Run(
        documents=len(replies),
        seconds=seconds,
        gigabytes=peak_gigabytes(resource.RUSAGE_CHILDREN),
        precision="Q8_0",
        # An answer that ran out of tokens is credited with what it had written.
        records=[
            from_json(reply["choices"][0]["message"]["content"], allow_partial=True) for reply in replies
        ],
        facts={"slots": slots, "tokens": counts, "build": build, "cpu_features": features},
    )


@contextmanager
def _warm_server(model: Path, sample: Sample, slots: int, threads: int) -> Iterator[Server]:
    """Every slot already holds the prompt's shared start, as it would in a long job."""
    characters = len(json.dumps(_messages(sample, max(sample.texts, key=len))))
    context = min(_CONTEXT, characters + _ANSWER_TOKENS)
    with serve(model, "--parallel", slots, "--ctx-size", slots * context, "--threads", threads) as server:
        server.ask("/v1/chat/completions", _request(sample, "", 1) | {"id_slot": 0})
        server.ask("/slots/0?action=save", {"filename": "start"})
        for slot in range(1, slots):
            server.ask(f"/slots/{slot}?action=restore", {"filename": "start"})
        yield server


def _ask_all(server: Server, sample: Sample, texts: list[str], slots: int, limit: int) -> list[Any]:
    def ask(text: str) -> Any:
        return server.ask("/v1/chat/completions", _request(sample, text, limit))

    with ThreadPoolExecutor(slots) as pool:
        return list(pool.map(ask, texts))


def _request(sample: Sample, text: str, limit: int) -> dict[str, Any]:
    schema = {"name": "record", "schema": _all_required(sample.schema)}
    return {
        "messages": _messages(sample, text),
        "response_format": {"type": "json_schema", "json_schema": schema},
        "temperature": 0,
        "max_tokens": limit,
        "cache_prompt": True,
    }


def _messages(sample: Sample, text: str) -> list[dict[str, str]]:
    instruction = (
        "Extract the fields from the user's document. Copy values exactly as they are printed, use null for "
        f"a value that is not there, and answer with one line of JSON. Schema: {json.dumps(sample.schema)}"
    )
    turns = [("system", instruction)]
    if sample.example:
        turns += [("user", sample.example[0]), ("assistant", json.dumps(sample.example[1]))]
    return [{"role": role, "content": content} for role, content in [*turns, ("user", text)]]


def _all_required(schema: dict[str, Any]) -> dict[str, Any]:
    """Otherwise the grammar lets a small model answer `{}`."""
    if "items" in schema:
        return schema | {"items": _all_required(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {name: _all_required(child) for name, child in schema["properties"].items()}
    return schema | {"properties": properties, "required": list(properties), "additionalProperties": False}
