"""Turns the runs into rows and targets, and prints them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from contest.peer import PEERS
from contest.workloads import Run, Sample


@dataclass
class Results:
    machine: dict[str, Any]
    samples: dict[str, Sample] = field(default_factory=dict)
    runs: dict[tuple[str, str], Run] = field(default_factory=dict)  # by workload and contender
    limits: dict[str, dict[str, float]] = field(default_factory=dict)  # by precision
    slot_trials: dict[str, dict[int, float]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {
            "machine": self.machine,
            "runs": [self._row(*key) for key in self.runs],
            "limits": self.limits,
            "slot_trials": self.slot_trials,
            "targets": [*self._speed_targets(), *self._cost_targets()],
        }

    def _row(self, workload: str, contender: str) -> dict[str, Any]:
        run = self.runs[workload, contender]
        shared = [
            other.documents for (name, who), other in self.runs.items() if name == workload and who in PEERS
        ]
        return {
            "workload": workload,
            "contender": contender,
            "precision": run.precision,
            "documents": run.documents,
            "seconds": run.seconds,
            "documents_per_second": run.rate,
            "f1": self._f1(workload, run),
            "f1_on_peer_documents": self._f1(workload, run, min(shared)) if shared else None,
            "peak_gigabytes": run.gigabytes,
            "share_of_limit": self._share_of_limit(run),
            **run.facts,
        }

    def _f1(self, workload: str, run: Run, count: int | None = None) -> float | None:
        sample = self.samples.get(workload)
        return sample.f1(run.records[:count]) if sample and run.records else None

    def _share_of_limit(self, run: Run) -> float | None:
        if not run.passes or run.precision not in self.limits:
            return None
        return float(run.facts["tokens"] / run.seconds / self.limits[run.precision]["tokens_per_second"])

    def _speed_targets(self) -> Iterator[dict[str, Any]]:
        medium, instant, naive, peer = (
            self.runs.get(("receipts", name)) for name in ("medium", "instant", "naive", "peer-360m")
        )
        if medium and peer:
            count = min(medium.documents, peer.documents)
            ours, theirs = (self.samples["receipts"].f1(run.records[:count]) for run in (medium, peer))
            yield _target("Documents/s against peer-360m, receipts", medium.rate / peer.rate, "at least", 7)
            yield _target("F1 above peer-360m's, on the same receipts", ours - theirs, "over", 0)
        if instant and naive:
            wide = {"avx512_vnni", "avx512_bf16"} & set(self.machine["features"])
            ratio = instant.rate / naive.rate
            yield _target("instant against the naive path, receipts", ratio, "at least", 2.5 if wide else 1.1)
        if medium and (share := self._share_of_limit(medium)):
            yield _target(f"Share of the limit in {medium.precision}, receipts", share, "at least", 0.7)
        if medium and instant:
            yield _target(
                "medium's time against instant's, receipts", instant.rate / medium.rate, "at most", 1.3
            )

    def _cost_targets(self) -> Iterator[dict[str, Any]]:
        if ours := [run for (_, name), run in self.runs.items() if name in ("instant", "medium")]:
            yield _target("Peak memory of any run, GB", max(run.gigabytes for run in ours), "under", 2)
            loading = median(run.facts["load_seconds"] / run.facts["import_torch_seconds"] for run in ours)
            yield _target("Loading the model against importing torch", loading, "at most", 1)
        for workload, sample in self.samples.items():
            fast, exact = (self.runs.get((workload, name)) for name in ("medium", "float32"))
            if fast and exact:
                cost = sample.f1(exact.records) - sample.f1(fast.records)
                yield _target(
                    f"F1 lost by {fast.precision} against {exact.precision}, {workload}", cost, "at most", 1
                )


def _target(name: str, value: float, relation: str, bound: float) -> dict[str, Any]:
    met = {
        "at least": value >= bound,
        "over": value > bound,
        "at most": value <= bound,
        "under": value < bound,
    }
    return {"name": name, "value": value, "target": f"{relation} {bound:g}", "met": met[relation]}


_COLUMNS = {
    "Workload": "{workload}",
    "Contender": "{contender}",
    "Precision": "{precision}",
    "Documents": "{documents}",
    "Documents/s": "{documents_per_second:.3g}",
    "F1": "{f1:.1f}",
    "F1 on the peers' documents": "{f1_on_peer_documents:.1f}",
    "Peak GB": "{peak_gigabytes:.2f}",
    "Share of limit": "{share_of_limit:.0%}",
}


def render(results: dict[str, Any]) -> str:
    machine = results["machine"]
    lines = [
        "{cpu} ({0}), {threads} threads, {memory_gigabytes} GB, torch {torch}".format(
            ", ".join(machine["features"]), **machine
        ),
        "",
        *_table(
            list(_COLUMNS), [[_cell(form, row) for form in _COLUMNS.values()] for row in results["runs"]]
        ),
        *_notes(results),
        "",
    ]
    targets = [
        [item["name"], f"{item['value']:.2f}", item["target"], "met" if item["met"] else "short"]
        for item in results["targets"]
    ]
    return "\n".join([*lines, *_table(["Target", "Measured", "Wanted", "Verdict"], targets)])


def _notes(results: dict[str, Any]) -> Iterator[str]:
    for precision, limit in results["limits"].items():
        yield (
            f"Limit in {precision}: {limit['operations_per_second'] / 1e9:,.0f} billion operations/s over "
            f"{limit['operations_per_token'] / 1e6:.0f} million a token is "
            f"{limit['tokens_per_second']:,.0f} tokens/s."
        )
    for peer, rates in results["slot_trials"].items():
        trial = ", ".join(f"{rate:.2f} with {slots}" for slots, rate in rates.items())
        yield f"{peer}, short answers a second by number of slots: {trial}."
    if peer := next((row for row in results["runs"] if row["contender"] in PEERS), None):
        yield "peer-360m is about three times the size of unmask's model; peer-135m is the match in size."
        yield f"llama-server {peer['build']} was compiled for: {' '.join(peer['cpu_features'])}."
        if "avx2" in results["machine"]["features"] and "AVX2" not in peer["cpu_features"]:
            yield (
                "That build leaves this CPU's AVX2 unused, which flatters unmask. "
                "Name a native build in UNMASK_LLAMA_SERVER."
            )


def _cell(form: str, row: dict[str, Any]) -> str:
    return "" if row[form.strip("{}").partition(":")[0]] is None else form.format(**row)


def _table(names: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in [names, ["---"] * len(names), *rows]] + [""]
