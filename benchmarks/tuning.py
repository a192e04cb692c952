"""What tuning gains from 50 labelled documents: F1 on a set's first 100 rows, before and after.

    python benchmarks/tuning.py DATA [--sets sroie cord] [--tokens 150000]

DATA holds `sroie.jsonl.gz` and `cord.jsonl.gz` in the labels format. `unmask tune` gets a set's last 50 rows,
and none of those that are scored. The exit status is 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from unmask.pipelines.jsonl import read_json_lines

TARGETS = {"sroie": 90, "cord": 80}
MOST_TOKENS = 150_000


def unmask(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "unmask", *map(str, arguments), "--json"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def f1(scores: dict[str, Any]) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(scores["f1"], *scores["f1_interval"])


def measure(name: str, options: argparse.Namespace, folder: Path) -> bool:
    source = options.data / f"{name}.jsonl.gz"
    rows = [row for _, row in read_json_lines(source)]
    if len(rows) < options.scored + options.labelled:
        sys.exit(f"{source} has too few rows to keep the labelled ones apart from the scored ones")
    labels, adapter = folder / f"{name}.jsonl", folder / name
    labels.write_text("".join(json.dumps(row) + "\n" for row in rows[-options.labelled :]))
    model = ["--model", options.model] if options.model else []
    before = unmask("eval", source, "--limit", options.scored, *model)
    began = time.perf_counter()
    run = unmask("tune", labels, "-o", adapter, "--tokens", options.tokens, *model)
    minutes = (time.perf_counter() - began) / 60
    after = unmask("eval", source, "--limit", options.scored, "--model", adapter)
    target = TARGETS.get(name)
    print(
        f"| `{name}` | {f1(before)} | {f1(after)} | {target or ''} | {run['tokens']:,} | {minutes:.1f} |",
        flush=True,
    )
    return after["f1"] >= (target or 0)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=list(TARGETS))
    parser.add_argument("--tokens", type=int, default=MOST_TOKENS)
    parser.add_argument("--labelled", type=int, default=50, help="the last rows, to tune on")
    parser.add_argument("--scored", type=int, default=100, help="the first rows, to score on")
    parser.add_argument("--model", help="an adapter to start from, in place of the built-in one")
    options = parser.parse_args()
    print("| Set | F1 before (95%) | F1 after (95%) | Target | Tokens | Minutes |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(name, options, Path(folder)) for name in options.sets]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
