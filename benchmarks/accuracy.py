"""F1 on labelled sets, how far confidence can be trusted, and what each effort's steps mend and break.

    python benchmarks/accuracy.py DATA [--invoices FOLDER] [--sets sroie cord] [--model DIR]

DATA holds each set as NAME.jsonl.gz. FOLDER holds documents with `labels.jsonl` and `schema.json`.
The scores are those of `unmask eval`.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from unmask.engine.settings import EFFORTS, Settings
from unmask.evaluation import Evaluation, evaluate
from unmask.pipelines.labels import Label, read_labels
from unmask.schemas.loading import load_plan

ROWS = {
    "everyday": 100,
    "sroie": 100,
    "cord": 100,
    "kleister_nda": 20,
    "crossner_ai": 100,
    "crossner_literature": 100,
    "crossner_politics": 100,
    "mit_restaurant": 100,
    "e2e_venues": 100,
}
SURE = 0.9


def score(labels: Sequence[Label], model: str | None, effort: str = "medium") -> Evaluation:
    return evaluate(labels, Settings(model=model, effort=effort), lambda: None)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def f1(evaluation: Evaluation) -> str:
    summary = evaluation.summary(0)
    return "{:.1f} ({:.0f} to {:.0f})".format(summary["f1"], *summary["f1_interval"])


def report(name: str, evaluation: Evaluation) -> None:
    summary = evaluation.summary(0)
    sure = next((level for level in summary["confidence"] if level["threshold"] == SURE), {})
    shares = summary["precision"], summary["recall"], sure.get("precision"), sure.get("coverage")
    cells = ("" if share is None else f"{share:.0f}" for share in (*shares, summary["absent"]["null"]))
    row(name, evaluation.documents, f1(evaluation), *cells)


def right_values(evaluation: Evaluation) -> Counter[tuple[str, str, str]]:
    """Without rows' numbers, which shift when a row is gained or lost."""
    return Counter(
        (value.label.name, value.outcome.column, repr(value.outcome.expected))
        for value in evaluation.values
        if value.outcome.verdict == "matched"
    )


def compare_efforts(name: str, labels: Sequence[Label], model: str | None, medium: Evaluation) -> None:
    runs = {effort: medium if effort == "medium" else score(labels, model, effort) for effort in EFFORTS}
    first = right_values(runs["instant"])
    for effort, run in runs.items():
        right, time = right_values(run), run.seconds / runs["instant"].seconds
        row(name, effort, f1(run), f"{time:.2f}", (right - first).total(), (first - right).total())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--invoices", type=Path, metavar="FOLDER")
    parser.add_argument("--sets", nargs="+", default=list(ROWS))
    parser.add_argument("--efforts-on", nargs="*", default=["everyday"], help="sets to score at every effort")
    parser.add_argument("--model")
    options = parser.parse_args()
    sets = {
        name: list(islice(read_labels(options.data / f"{name}.jsonl.gz"), ROWS.get(name, 100)))
        for name in options.sets
    }
    if folder := options.invoices:
        sets["invoices"] = list(read_labels(folder / "labels.jsonl", load_plan(folder / "schema.json")))

    sure = f"Right at {SURE} or more", f"Share at {SURE} or more"
    header("Set", "Documents", "F1 (95%)", "Precision", "Recall", *sure, "Null when absent")
    results, pooled = {}, Evaluation()
    for name, labels in sets.items():
        result = results[name] = score(labels, options.model)
        report(f"`{name}`", result)
        pooled.counts += result.counts
        pooled.values += result.values
        pooled.absent += result.absent
    report("All values", pooled)

    header("Set", "Effort", "F1 (95%)", "Time", "Values mended", "Values broken")
    for name in sets:
        if name in options.efforts_on:
            compare_efforts(f"`{name}`", sets[name], options.model, results[name])


if __name__ == "__main__":
    main()
