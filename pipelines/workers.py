"""File readers in processes of their own, so that a crash or a hang costs one document.

These are plain subprocesses: `multiprocessing` would run the user's script again, or fork beside torch.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from unmask.pipelines.readers import DocumentText, ReadError, read_document
from unmask.schemas.errors import UnfinishedError

Reader = Callable[[bytes, str], DocumentText]

DEFAULT_READ_TIMEOUT = 900.0
_PR_SET_PDEATHSIG = 1
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from unmask.pipelines.workers import serve; serve()"
)


class ReaderPool:
    """Each thread that calls `read` gets one process, started when it is first needed."""

    def __init__(self, reader: Reader = read_document, timeout: float = DEFAULT_READ_TIMEOUT) -> None:
        self._reader = reader
        self._timeout = timeout
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def read(self, data: bytes, name: str) -> DocumentText:
        process = self._own_process()
        timed_out = threading.Event()

        def give_up() -> None:
            timed_out.set()
            process.kill()

        timer = threading.Timer(self._timeout, give_up)
        timer.daemon = True
        timer.start()
        try:
            answer = _ask(process, (data, name))
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)  # for the status that it died with
            _end(process)
            answer = self._explain(process.returncode, timed_out.is_set()).about(name)
        finally:
            timer.cancel()
        if not isinstance(answer, DocumentText):
            raise answer
        return answer

    def stop(self) -> None:
        """Make every `read` return at once."""
        with self._lock:
            self._stopped = True
            for process in self._processes.values():
                process.kill()

    def close(self) -> None:
        """Call when no thread is reading."""
        for process in self._processes.values():
            _end(process)

    def _explain(self, status: int, timed_out: bool) -> ReadError:
        if timed_out:
            advice = "raise --read-timeout and use --retry-errors"
            return ReadError("reader_timeout", f"reading took more than {self._timeout:g} seconds; {advice}")
        if os.name == "posix" and status == -signal.SIGKILL:
            return ReadError(
                "reader_killed", "its reader was killed, perhaps for lack of memory", passing=True
            )
        return ReadError("reader_crashed", f"its reader crashed (status {status}); the file may be damaged")

    def _own_process(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._stopped:
                raise UnfinishedError("the job was stopped")
            process = self._processes.get(threading.get_ident())
            if process is not None:
                if process.poll() is None:
                    return process
                _end(process)
            process = self._processes[threading.get_ident()] = subprocess.Popen(
                [sys.executable, "-P", "-c", _START],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the job to handle
            )
        try:
            _ask(process, [folder for folder in sys.path if folder], self._reader)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            _end(process)
            raise UnfinishedError(f"a reader process did not start (status {process.returncode})") from error
        return process


def _ask(process: subprocess.Popen[bytes], *messages: object) -> DocumentText | ReadError:
    assert process.stdin and process.stdout
    for message in messages:
        pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
    process.stdin.flush()
    return pickle.load(process.stdout)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    for pipe in (process.stdin, process.stdout):
        if pipe:
            with suppress(OSError):
                pipe.close()


def serve() -> None:
    """The worker's side: answer requests until the pipe closes."""
    _die_with_parent()
    # A service manager signals every process; the file being read must not be blamed for that.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    reader: Reader = pickle.load(sys.stdin.buffer)
    answer: DocumentText | ReadError = DocumentText("")
    while True:
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        try:
            data, name = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            answer = reader(data, name)
        except ReadError as error:
            answer = error
        except MemoryError:
            answer = ReadError("reader_killed", f"{name}: its reader ran out of memory", passing=True)
        except Exception as error:
            answer = ReadError("reader_crashed", f"{name}: its reader failed ({error!r})")


def _die_with_parent() -> None:
    if sys.platform == "linux":  # works even while a C library holds the interpreter
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    parent = os.getppid()
    threading.Thread(target=watch, daemon=True).start()
