"""What a program that imports unmask can count on. The model here is the real one."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import unmask

ROOT = Path(__file__).parents[2]

FIRST_USE = """
import csv, decimal, locale, logging, os, pickle, random, signal, sys
import numpy, polars, pyarrow, torch

def state():
    return {
        "environment": dict(os.environ),
        "folder": (os.getcwd(), list(sys.path)),
        "random": pickle.dumps([random.getstate(), numpy.random.get_state(), torch.get_rng_state().tolist()]),
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype(),
                  torch.get_float32_matmul_precision(), torch.is_inference_mode_enabled()),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": (logging.root.level, list(logging.root.handlers)),
        "limits": (csv.field_size_limit(), sys.getrecursionlimit(), pyarrow.cpu_count()),
        "numbers": (decimal.getcontext().prec, locale.setlocale(locale.LC_ALL)),
    }

before = state()
import unmask
rows = unmask.extract("t.csv", "order_id, total: decimal", text_column="body", temperature=0.5)
assert len(rows) == 1 and rows["_evidence"][0].len()
changed = [name for name, value in state().items() if value != before[name]]
assert not changed, changed
"""

TYPED = """
from typing import Any, assert_type
import unmask

class Invoice:
    number: str

assert_type(unmask.Extractor(Invoice, effort="low").one("text"), Invoice)
assert_type(unmask.Extractor("number").one("text"), dict[str, Any])
assert_type(unmask.run("inbox/", Invoice, "out/", ray=True), unmask.Report)
unmask.Extractor(Invoice).one("text").numbr  # wrong
unmask.extract("inbox/", Invoice, efort="low")  # wrong
"""


def test_the_first_use_prints_nothing_and_changes_no_global_state(tmp_path):
    unmask.Extractor("order_id")({"text": ["Order 1"]})  # a download may show its progress
    (tmp_path / "t.csv").write_text("body\nOrder ID: 58213. Total: 12.50\n")
    result = subprocess.run([sys.executable, "-c", FIRST_USE], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_threads_get_what_they_would_get_alone():
    shared = unmask.Extractor("order_id")

    def call(number):
        table = {"text": [f"Order ID: {58210 + number}"]}
        extractor = shared if number % 2 else unmask.Extractor("order_id")
        return extractor(table).select(["order_id", "_hash"]).to_pylist()

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(call, range(6)))
    assert together == list(map(call, range(6)))
    assert len({row["order_id"] for [row] in together}) == 6


def test_a_type_checker_sees_the_users_class_and_the_options(tmp_path):
    # As a wheel lays it out. What the public signatures do not mention is left out, for speed.
    package = tmp_path / "site" / "unmask"
    package.mkdir(parents=True)
    for entry in [
        *(ROOT / "extract").iterdir(),
        *(ROOT / name for name in ("engine", "pipelines", "schemas")),
    ]:
        (package / entry.name).symlink_to(entry)
    (tmp_path / "user.py").write_text(TYPED)
    followed = (
        "unmask,unmask.api,unmask.extractor,unmask.arguments,unmask.engine.settings,unmask.pipelines.report"
    )
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\nignore_missing_imports = True\nno_site_packages = True\n"
        f"[mypy-{followed}]\nfollow_imports = silent\n"
    )
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--cache-dir", os.devnull, "--no-error-summary", "user.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(package.parent)},
        capture_output=True,
        text=True,
    )
    wrong = [f"user.py:{number}" for number, line in enumerate(TYPED.split("\n"), 1) if "# wrong" in line]
    found = [line.partition(": error")[0] for line in result.stdout.splitlines() if ": error" in line]
    assert found == wrong, result.stdout + result.stderr
