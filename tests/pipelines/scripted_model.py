"""A stand-in for the model, and for a file reader, that a document can give orders to.

Run as a script, this is the real command line with the stand-in in the model's place.
"""

import os
import re
import signal
import sys
import time
from itertools import islice
from pathlib import Path

from unmask.pipelines.readers import ReadError, read_document
from unmask.schemas.record import Found, Status
from unmask.schemas.spans import read_span
from unmask.schemas.validation import blank, finish
from unmask.schemas.values import ValueReader


class ScriptedStream:
    """Copies `name: value` lines. It takes texts three at a time and answers the last first."""

    model_name = "scripted@1"
    load_seconds = 0.0

    def __init__(self, plan, settings=None):
        self.plan = plan
        self.tokens = 0
        self.seen = []

    def __call__(self, texts):
        texts = iter(texts)
        while batch := list(islice(texts, 3)):
            for key, text in reversed(batch):
                yield key, self.record(text)

    def record(self, text):
        if not text.strip():
            return blank(self.plan, Status.EMPTY)
        self.seen.append(text)
        self.tokens += len(text.split())
        if order := re.search(r"say (\S+)", text):
            Path(order[1]).touch()
        if order := re.search(r"sign (\S+)", text):
            with open(order[1], "a") as file:
                print(os.getpid(), file=file)
        if order := re.search(r"think for ([\d.]+)", text):
            time.sleep(float(order[1]))
        if order := re.search(r"think until (\S+)", text):
            wait_for(Path(order[1]).exists, 300)
        if (order := re.search(r"fail until (\S+)", text)) and not Path(order[1]).exists():
            return blank(self.plan, Status.ERROR, "the model failed", "model_error")
        reader = ValueReader(text)
        return finish(self.plan, {node.name: self.fill(node, text, reader) for node in self.plan.root.fields})

    def fill(self, node, text, reader):
        slot = getattr(node, "item", node)
        found = []
        for line in re.finditer(rf"(?m)^{re.escape(node.name)}: ([^\r\n]+)", text):
            value, start, end, *problem = read_span(slot, reader, text, *line.span(1))
            found.append(Found(value, text[start:end], start, end, 0.9, *problem))
        return found if slot is not node else next(iter(found), None)


def scripted_reader(data, name):
    if data.startswith(b"crash"):
        os.kill(os.getpid(), signal.SIGSEGV)
    if data.startswith(b"hang"):
        Path(name + ".pid").write_text(str(os.getpid()))
        re.fullmatch(r"(a+)+b", "a" * 80)
    if data.startswith(b"raise"):
        raise KeyError("surprise")
    if data.startswith(b"needs ") and not Path(data.split()[1].decode()).exists():
        raise ReadError("needs_extra", f"{name}: install something", passing=True)
    print("a library's chatter")
    return read_document(data, name)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "what the test waits for never happened"
        time.sleep(0.005)
    return outcome


if __name__ == "__main__":
    from unmask.cli import main
    from unmask.pipelines import extraction

    extraction.RecordStream = ScriptedStream
    main(sys.argv[1:], prog_name="unmask")
