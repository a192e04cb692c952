import csv
import json
import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from scripted_model import ScriptedStream

from unmask.pipelines import dataset
from unmask.pipelines.job import Job
from unmask.pipelines.rows import Columns
from unmask.schemas.loading import load_plan

BY_ID = Columns(text="body", id="id")

# Real processes that start in milliseconds, since the slow imports are done once.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["pandas", "pytest", "unmask.cli", "unmask.display", "unmask.pipelines.job"])


def job(schema="name", **options):
    plan = load_plan(schema)
    return Job(plan=plan, stream=ScriptedStream(plan), **{"workers": 1, **options})


def save(source, output, schema="name", **options):
    """Returns the finished job, for its `report` and for what its `stream` has `seen`."""
    finished = job(schema, **options)
    finished.save_to([source], output)
    return finished


def streamed(*sources, schema="name", **options):
    tables = []
    job(schema, **options).stream_to(sources, tables.append)
    return pa.concat_tables(tables)


def stored(output):
    """The rows that a reader of the output sees."""
    path = Path(output)
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    files = [path] if path.suffix else sorted(path.glob("*.parquet"))
    return [row for file in files for row in pq.ParquetFile(file).read().to_pylist()]


def names(output):
    return [row["name"] for row in stored(output)]


def by_file(output, column="name"):
    return sorted((Path(row["_source"]).name, row[column]) for row in stored(output))


def write(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def write_table(path, rows, header=("id", "body")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def run_job(source, output, options, environment=None):
    if environment is not None:
        os.environ.clear()
        os.environ.update(environment)
    dataset.PART_ROWS = 7
    job(commit_seconds=0.005, **options).save_to([source], output)


def run_command(arguments, largest_file=None):
    from unmask.cli import main
    from unmask.pipelines import extraction

    extraction.RecordStream = ScriptedStream
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    main(["extract", "-s", "name", "--text-column", "body", "--id-column", "id", *map(str, arguments)])


def ended(process):
    process.join(60)
    return process.exitcode
