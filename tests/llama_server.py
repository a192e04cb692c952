"""A real llama-server on loopback, with the smallest model that can follow an instruction."""

import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))

from contest import llama
from contest.gguf_export import cached_gguf

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def llama_server(*options):
    """Gives the base URL."""
    if llama.find_program() is None:
        pytest.skip(llama.NOT_INSTALLED)
    with llama.serve(cached_gguf(MODEL), "--threads", 1, "--no-warmup", *options) as server:
        yield f"{server.url}/v1"
