"""Starts and stops llama.cpp's server on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAM_VARIABLE = "UNMASK_LLAMA_SERVER"
NOT_INSTALLED = f"llama-server is not on PATH or in {PROGRAM_VARIABLE}; install llama.cpp from conda-forge"
_START_SECONDS = 300
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def find_program() -> str | None:
    return shutil.which(os.environ.get(PROGRAM_VARIABLE) or "llama-server")


@dataclass(frozen=True)
class Server:
    url: str
    log: Path

    def ask(self, route: str, body: dict[str, Any] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + route, data, {"Content-Type": "application/json"})
        with _DIRECT.open(request) as reply:
            return json.load(reply)


@contextmanager
def serve(model: Path, *options: object) -> Iterator[Server]:
    program = find_program()
    if program is None:
        raise RuntimeError(NOT_INSTALLED)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        server = Server(f"http://127.0.0.1:{port}", Path(folder) / "log")
        command = [program, "-m", model, "--host", "127.0.0.1", "--port", port, "--slot-save-path", folder]
        with server.log.open("wb") as log:
            process = subprocess.Popen([*map(str, [*command, *options])], stdout=log, stderr=log)
        try:
            _wait_until_ready(server, process)
            yield server
        finally:
            process.kill()
            process.wait()


def _wait_until_ready(server: Server, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            server.ask("/health")
            return
        time.sleep(0.1)
    raise RuntimeError(f"llama-server did not start:\n{server.log.read_text(errors='replace')[-2000:]}")
