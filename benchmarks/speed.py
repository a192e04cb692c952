"""unmask beside an autoregressive server, the naive path and the machine's limit, in one run on the CPU.

    python benchmarks/speed.py DATA_FOLDER [--workloads receipts] [--contenders medium peer-360m] [--json]

DATA_FOLDER holds labels: sroie, banking77, cord and kleister_nda, each as NAME.jsonl.gz. The contenders are

  instant, medium  unmask's whole job at that effort, from a table on disk to a Parquet file
  float32          medium in full precision, to show what the default precision costs in F1
  naive            transformers' ModernBERT in float32, over the tokens that instant computed (receipts)
  long             medium on all of the contracts' text as one document, for its peak memory (contracts)
  limit            the matrix-multiply rate, in each precision that unmask used
  peer-360m, -135m llama-server with SmolLM2-Instruct at Q8_0, on the first few of the same documents

Each runs in a fresh process, and is timed once it is loaded and warm. Exit status 1: a target is short.
"""

import argparse
import json
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from contest import llama
from contest.encoders import base_model_folder, run_naive, run_unmask
from contest.gguf_export import cached_gguf
from contest.machine import describe_machine, measure_limit
from contest.peer import PEERS, best_slots, run_peer
from contest.results import Results, render
from contest.workloads import WORKLOADS, Run, Sample

T = TypeVar("T")
CONTENDERS = ("instant", "medium", "float32", "naive", "long", "limit", *PEERS)


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class Contest:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._slots: dict[str, int] = {}
        self._began = time.monotonic()
        self.results = Results(in_fresh_process(describe_machine))

    def run(self) -> None:
        options, chosen = self._options, set(self._options.contenders)
        if chosen - set(PEERS):
            base_model_folder()  # downloads it, so that no load time includes that
        for workload in options.workloads:
            count = options.documents or WORKLOADS[workload].documents
            sample = self.results.samples[workload] = Sample.read(options.data, WORKLOADS[workload], count)
            self._run_encoders(workload, sample, chosen)
            for peer in PEERS:
                if peer in chosen:
                    self._run_peer(workload, sample, peer)
        if "long" in chosen and "contracts" in options.workloads:
            contracts = Sample.read(options.data, WORKLOADS["contracts"], sys.maxsize)
            text = "\n".join(contracts.texts)[: options.long_characters]
            name = f"{len(text):,} characters"
            self._enter(name, "medium", run_unmask, Sample(contracts.schema, [text], []), "medium")
        if "limit" in chosen:
            for precision in sorted({run.precision for run in self.results.runs.values() if run.passes}):
                self.results.limits[precision] = in_fresh_process(measure_limit, precision)

    def _run_encoders(self, workload: str, sample: Sample, chosen: set[str]) -> None:
        naive = "naive" in chosen and workload == "receipts"
        if "instant" in chosen or naive:
            instant = self._enter(workload, "instant", run_unmask, sample, "instant")
            if naive:
                self._enter(workload, "naive", run_naive, instant.passes, instant.documents)
        if "medium" in chosen:
            self._enter(workload, "medium", run_unmask, sample, "medium")
        if "float32" in chosen:
            self._enter(workload, "float32", run_unmask, sample, "medium", "float32")

    def _run_peer(self, workload: str, sample: Sample, peer: str) -> None:
        options, threads = self._options, self.results.machine["threads"]
        model = in_fresh_process(cached_gguf, PEERS[peer])
        if not options.slots and peer not in self._slots:
            self._slots[peer], self.results.slot_trials[peer] = best_slots(model, sample, threads)
        first = sample.first(options.peer_documents or WORKLOADS[workload].peer_documents)
        self._enter(workload, peer, run_peer, model, first, options.slots or self._slots[peer], threads)

    def _enter(self, workload: str, contender: str, function: Callable[..., Run], *arguments: Any) -> Run:
        run = self.results.runs[workload, contender] = in_fresh_process(function, *arguments)
        clock = time.monotonic() - self._began
        print(f"{clock:4.0f} s  {workload}, {contender}: {run.rate:.3g} documents/s", file=sys.stderr)
        return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument(
        "--documents", type=int, metavar="N", help="for each workload, in place of its own count"
    )
    parser.add_argument("--peer-documents", type=int, metavar="N", help="how many of them the peers get")
    parser.add_argument(
        "--slots", type=int, metavar="N", help="the peers' parallel slots, in place of a trial"
    )
    parser.add_argument(
        "--long-characters", type=int, metavar="N", default=100_000, help="the size of `long`"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the tables")
    options = parser.parse_args()
    for workload in options.workloads:
        if not (file := options.data / f"{WORKLOADS[workload].file}.jsonl.gz").is_file():
            parser.error(f"the workload {workload} needs {file}")
    if set(options.contenders) & set(PEERS) and not llama.find_program():
        parser.error(f"{llama.NOT_INSTALLED}, or leave the peers out with --contenders")

    contest = Contest(options)
    contest.run()
    results = contest.results.to_dict()
    print(json.dumps(results, indent=1) if options.json else render(results))
    return int(not all(target["met"] for target in results["targets"]))


if __name__ == "__main__":
    sys.exit(main())
