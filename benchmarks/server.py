"""The server with 32 clients against the batch job, on the same tickets and schemas.

    python benchmarks/server.py [--clients 32] [--seconds 30] [--model M]

The job runs half of its share before the server's turn and half after it, so that a machine that changes
speed favours neither. The exit status is 1 if a request is lost or the target is missed.
"""

import argparse
import csv
import http.client
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import pyarrow.parquet as pq

import unmask
from unmask.schemas.one_line import parse_one_line

LEAST_RATIO = 0.8
SCHEMAS = [
    parse_one_line("sentiment: positive|neutral|negative, topics: [string], urgency: 1..3"),
    parse_one_line("customer, order_number: integer, product, wants_refund: boolean"),
]
NAMES = ["Ana Ruiz", "Tom Okafor", "Mei Tanaka", "Lars Holm", "Priya Nair"]
PRODUCTS = ["kettle", "desk lamp", "rain jacket", "coffee grinder", "office chair"]
REMARKS = [
    "It arrived with a crack down one side.",
    "The courier left it at the wrong door.",
    "I was charged twice on my card.",
    "It works well, and the packaging was neat.",
    "Please send my money back this week.",
    "Could you tell me how long the warranty runs?",
]


class Ticket(NamedTuple):
    number: int
    text: str

    @property
    def schema(self) -> dict[str, Any]:
        return SCHEMAS[self.number % len(SCHEMAS)]


def tickets(count: int) -> list[Ticket]:
    chance = random.Random(0)
    return [
        Ticket(
            number,
            f"Hello, this is about the {chance.choice(PRODUCTS)} in order {10_000 + number}. "
            f"{' '.join(chance.sample(REMARKS, chance.randint(1, 4)))}\n{chance.choice(NAMES)}",
        )
        for number in range(count)
    ]


def run_job(
    work: Sequence[Ticket], schema: dict[str, Any], model: str | None
) -> tuple[float, dict[int, Any]]:
    """Seconds, and the records of the tickets that have this schema."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "tickets.csv"), Path(folder, "out.parquet")
        with source.open("w", newline="") as file:
            csv.writer(file).writerows(
                [("id", "body"), *(ticket for ticket in work if ticket.schema is schema)]
            )
        began = time.perf_counter()
        unmask.run(source, schema, output=output, text_column="body", id_column="id", model=model)
        seconds = time.perf_counter() - began
        rows = pq.read_table(output).to_pylist()
    return seconds, {int(row["_id"]): {name: row[name] for name in schema["properties"]} for row in rows}


@contextmanager
def server(model: str | None) -> Iterator[int]:
    command = [sys.executable, "-m", "unmask", "serve", "--port", "0", *(["--model", model] if model else [])]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                if found := re.search(r"^Serving .*:(\d+)/v1$", line):
                    yield int(found[1])
                    return
                print(line, end="", file=sys.stderr)
            raise SystemExit("the server did not start")
        finally:
            process.terminate()


def run_clients(work: Sequence[Ticket], port: int, clients: int) -> tuple[float, dict[int, Any], list[float]]:
    """Seconds, the records that came back, and each request's seconds. Nothing is retried."""
    waiting: SimpleQueue[Ticket] = SimpleQueue()
    for ticket in work:
        waiting.put(ticket)
    records, latencies = {}, []

    def client() -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            while True:
                try:
                    ticket = waiting.get_nowait()
                except Empty:
                    return
                sent = time.perf_counter()
                try:
                    records[ticket.number] = ask(connection, ticket)
                except (OSError, http.client.HTTPException) as error:
                    print(f"ticket {ticket.number}: {error!r}", file=sys.stderr)
                    connection.close()
                latencies.append(time.perf_counter() - sent)

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        for running in [pool.submit(client) for _ in range(clients)]:
            running.result()
    return time.perf_counter() - began, records, latencies


def ask(connection: http.client.HTTPConnection, ticket: Ticket) -> Any:
    request = {
        "model": "unmask",
        "messages": [{"role": "user", "content": ticket.text}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "Ticket", "schema": ticket.schema},
        },
    }
    connection.request("POST", "/v1/chat/completions", json.dumps(request).encode())
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise http.client.HTTPException(response.status, body)
    content = json.loads(json.loads(body)["choices"][0]["message"]["content"])
    return {name: content.get(name) for name in ticket.schema["properties"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=30, help="about how long each side runs")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    clients, model = arguments.clients, arguments.model

    trial = tickets(8)
    run_job(trial[:1], SCHEMAS[0], model)  # loads the model
    rate = len(trial) / sum(run_job(trial, schema, model)[0] for schema in SCHEMAS)
    work = tickets(max(round(rate * arguments.seconds), clients))

    with server(model) as port:
        run_clients(trial, port, clients)
        before, first_rows = run_job(work, SCHEMAS[0], model)
        served, replies, latencies = run_clients(work, port, clients)
        after, second_rows = run_job(work, SCHEMAS[1], model)
    rows, job = first_rows | second_rows, before + after

    print("| | Documents | Lost | Seconds | Documents/s |\n|---|---|---|---|---|")
    for label, seconds, found in (("Batch job", job, rows), (f"Server, {clients} clients", served, replies)):
        lost, speed = len(work) - len(found), len(found) / seconds
        print(f"| {label} | {len(work)} | {lost} | {seconds:.1f} | {speed:.2f} |")
    met = len(replies) == len(work) and job / served >= LEAST_RATIO
    same = sum(rows.get(number) == record for number, record in replies.items())
    print(
        f"\nThe server has {job / served:.2f} of the job's throughput (target {LEAST_RATIO} with none lost: "
        f"{'met' if met else 'missed'}). {same} of {len(work)} replies equal the job's rows. "
        f"The median request takes {statistics.median(latencies):.1f} s, the slowest {max(latencies):.1f} s."
    )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
