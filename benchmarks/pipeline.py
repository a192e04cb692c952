"""The pipeline without a model: rows a second, and how time and memory grow with ten times the documents.

    python benchmarks/pipeline.py [--rows 20000] [--files 2000]
    python benchmarks/pipeline.py --pages FOLDER --schema SCHEMA

Each job runs in a fresh process, from a source on disk to a finished output. The exit status is 1 if a
target is missed. With --pages, it times the readers and the built-in model instead, for docs/cluster.md.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from unmask.schemas.record import Evidence, Record, Status

SCHEMA = "customer, order_id: integer, refund: boolean"
MOST_MEMORY_GROWTH = 1.2
MOST_TIME_GROWTH = 11
FEWEST_ROWS_PER_SECOND = 5000
FILES_PER_FOLDER = 1000


class NoModel:
    """Gives each text a record of ordinary size, at almost no cost."""

    model_name = "none"
    tokens = 0
    load_seconds = 0.0

    def __call__(self, texts: Iterable[tuple[Any, str]]) -> Iterator[tuple[Any, Record]]:
        for key, text in texts:
            customer, order, _ = text.split(" ", 2)
            evidence = [
                Evidence("customer", customer, 0, len(customer), 0.9),
                Evidence("order_id", order, len(customer) + 1, len(customer) + 1 + len(order), 0.9),
                Evidence("refund", "true", None, None, 0.9),
            ]
            values = {"customer": customer, "order_id": int(order), "refund": True}
            yield key, Record(values, Status.OK, evidence=evidence)


def ticket(number: int) -> str:
    return f"Customer{number % 977} {number} arrived with a cracked lid, and I would like my money back."


def write_table(folder: Path, count: int) -> Path:
    with open(folder / "tickets.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "body"])
        writer.writerows([f"{number:08d}", ticket(number)] for number in range(count))
    return folder / "tickets.csv"


def write_files(folder: Path, count: int) -> Path:
    for number in range(count):
        file = folder / "inbox" / f"{number // FILES_PER_FOLDER:04d}" / f"{number:08d}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(ticket(number))
    return folder / "inbox"


def run_job(source: str, output: str) -> None:
    from unmask.pipelines.job import Job
    from unmask.pipelines.rows import Columns
    from unmask.schemas.loading import load_plan

    columns = Columns(text="body", id="id") if source.endswith(".csv") else Columns()
    began = time.process_time()
    report = Job(plan=load_plan(SCHEMA), stream=NoModel(), columns=columns).save_to([source], output)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    done = report.statuses["ok"] + report.unchanged
    print(
        json.dumps(
            {
                "documents": done,
                "seconds": report.seconds,
                "cpu": time.process_time() - began,
                "megabytes": peak / 1e6,
            }
        )
    )


def measure(label: str, source: Path, output: str, count: int) -> dict[str, float]:
    printed = subprocess.check_output([sys.executable, __file__, "--job", str(source), output])
    found = json.loads(printed)
    if found["documents"] != count:
        raise SystemExit(f"{label}: {found['documents']} rows for {count} documents")
    found["rate"] = count / found["seconds"]
    print(
        f"| {label} | {count:,} |",
        "{seconds:.1f} | {cpu:.1f} | {rate:,.0f} | {megabytes:.0f} |".format(**found),
    )
    return found


def measure_pages(folder: Path, schema: str) -> None:
    """In pages for each second of CPU time, which is what a core gives."""
    from unmask.engine.settings import Settings
    from unmask.pipelines.extraction import RecordStream
    from unmask.pipelines.readers import read_document
    from unmask.schemas.loading import load_plan

    files = [(file.read_bytes(), file.name) for file in sorted(folder.glob("*.pdf"))]
    if not files:
        raise SystemExit(f"{folder} has no PDF files")
    stream = RecordStream(load_plan(schema), Settings(device="cpu"))
    list(stream([(0, read_document(*files[0]).text)]))  # loads the reader and the model
    began, tokens = time.process_time(), stream.tokens
    documents = [read_document(*file) for file in files]
    read = time.process_time()
    list(stream(enumerate(document.text for document in documents)))
    seconds = {"The model": time.process_time() - read, "Reading": read - began}
    pages = sum(len(document.page_starts) for document in documents)
    print(f"{pages:,} pages of {(stream.tokens - tokens) / pages:,.0f} tokens\n")
    print("| Work | Pages/s per core | Core-hours for 100 million |\n|---|---|---|")
    for work, spent in seconds.items():
        print(f"| {work} | {pages / spent:,.2f} | {1e8 * spent / pages / 3600:,.0f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000, help="table rows in the smaller job")
    parser.add_argument("--files", type=int, default=2_000, help="files in the smaller job; 0 for none")
    parser.add_argument("--pages", type=Path, metavar="FOLDER", help="PDF files with a text layer")
    parser.add_argument("--schema", default=SCHEMA, help="for --pages")
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.pages:
        measure_pages(arguments.pages, arguments.schema)
        return 0
    if arguments.job:
        run_job(*arguments.job)
        return 0

    print("| Job | Documents | Seconds | CPU seconds | Documents/s | Peak MB |\n|---|---|---|---|---|---|")
    table_jobs = {"CSV to dataset": "out/", "CSV to dataset, rerun": "out/", "CSV to one file": "out.parquet"}
    results: dict[str, list[dict[str, float]]] = {}
    for write, smaller, jobs in (
        (write_table, arguments.rows, table_jobs),
        (write_files, arguments.files, {"Files to dataset": "out/"}),
    ):
        for count in (smaller, 10 * smaller) if smaller else ():
            with tempfile.TemporaryDirectory() as folder:
                source = write(Path(folder), count)
                for label, output in jobs.items():
                    results.setdefault(label, []).append(measure(label, source, f"{folder}/{output}", count))

    print("\n| Ten times the documents | Time | Memory | Targets |\n|---|---|---|---|")
    missed = False
    for label, (small, large) in results.items():
        slower, larger = (large[key] / small[key] for key in ("seconds", "megabytes"))
        fast = label not in table_jobs or large["rate"] >= FEWEST_ROWS_PER_SECOND
        met = fast and slower <= MOST_TIME_GROWTH and larger <= MOST_MEMORY_GROWTH
        missed = missed or not met
        print(f"| {label} | {slower:.1f}x | {larger:.2f}x | {'met' if met else 'missed'} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
