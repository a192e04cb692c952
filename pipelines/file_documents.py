"""Each file is a document. Threads fetch and hash the files, and hand them to reader processes."""

import os
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

from unmask.pipelines.documents import Document, content_hash, unreadable, valid_unicode
from unmask.pipelines.ledger import Ledger
from unmask.pipelines.locations import Location
from unmask.pipelines.readers import MAX_FILE_BYTES, ReadError
from unmask.pipelines.results import Results
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.sources import Listing, SourceFile, locate
from unmask.pipelines.stamps import Stamps
from unmask.pipelines.workers import ReaderPool
from unmask.schemas.errors import UsageError

# How far reading may run ahead of one slow file, whose row the later ones may have to wait for.
_LEAD = 1000
_POLL_SECONDS = 0.2


def default_workers() -> int:
    """A quarter of the cores, since the model needs them more; two at least, in case one hangs."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(cores // 4, 2), 8)


class FileDocuments:
    def __init__(self, ledger: Ledger, results: Results, stamps: Stamps, pool: ReaderPool) -> None:
        self._ledger = ledger
        self._results = results
        self._stamps = stamps
        self._pool = pool

    def read(self, files: Iterable[SourceFile], workers: int) -> Generator[list[Document], None, None]:
        """The files that need work, as they become ready. Empty lists come while there is a wait."""
        pending: dict[Future[Document | None], int] = {}
        threads = ThreadPoolExecutor(workers, "unmask-read")
        try:
            for position, file in enumerate(files):
                while pending and (len(pending) >= 2 * workers or position - min(pending.values()) > _LEAD):
                    yield _collect(pending)
                pending[threads.submit(self._load, file, position)] = position
            while pending:
                yield _collect(pending)
        finally:
            self._pool.stop()
            threads.shutdown(cancel_futures=True)
            self._pool.close()

    def _load(self, file: SourceFile, position: int) -> Document | None:
        document = Document(file.source, position, hash=self._stamps.hash_of(file))
        data = None
        if file.error:
            document.fail(file.error)
        elif document.hash is None:
            data = self._fetch(file, document)
        if not self._ledger.needs_work(document):
            return None
        if document.error or self._results.has(document):
            return document
        if data is None:
            data = self._fetch(file, document)
        if data is not None:
            read_text(self._pool, data, file, document)
        return document

    def _fetch(self, file: SourceFile, document: Document) -> bytes | None:
        data = fetch(file, document)
        if data is not None and document.hash is not None:
            self._stamps.remember(file, document.hash)
        return data


def fetch(file: SourceFile, document: Document) -> bytes | None:
    """Gives the document its hash, or else its error."""
    try:
        data = _bytes_of(file)
    except ReadError as error:
        # The content is never read, so its size has to stand for it.
        document.hash = content_hash(f"too large: {file.size}".encode())
        document.fail(error)
        return None
    except OSError as error:
        document.fail(unreadable(file.source, error))
        return None
    digest = content_hash(data)
    if document.hash not in (None, digest):  # it has changed since its label was chosen
        document.correction, document.acceptance = None, ""
    document.hash = digest
    return data


def read_text(pool: ReaderPool, data: bytes, file: SourceFile, document: Document) -> None:
    """Gives the document its text, or else its error."""
    try:
        read = pool.read(data, file.source)
        document.text, document.page_starts = valid_unicode(read.text), read.page_starts
    except ReadError as error:
        document.fail(error)


def text_of(source: str) -> str:
    """The text of one file, read as a job reads it. Raises `ReadError`."""
    pool = ReaderPool()
    with ExitStack() as cleanup:
        cleanup.callback(pool.close)
        files = Listing(cleanup.enter_context(closing(Scratch())), cleanup, skip=lambda _: False)
        [located] = locate([source])
        if isinstance(located, Location) and located.is_folder():
            raise UsageError(f"{located} is a folder; name one file")
        if (count := files.add(located)) != 1:
            raise UsageError(f"{located} names {count} documents; name one file")
        [file] = files
        try:
            data = _bytes_of(file)
        except OSError as error:
            raise unreadable(file.source, error) from error
        return valid_unicode(pool.read(data, file.source).text)


def _bytes_of(file: SourceFile) -> bytes:
    if file.size > MAX_FILE_BYTES:
        message = f"it has more than {MAX_FILE_BYTES:,} bytes, the limit; split the file"
        raise ReadError("too_large", message).about(file.source)
    return file.location.read()


def _collect(pending: dict[Future[Document | None], int]) -> list[Document]:
    done = sorted(wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done, key=pending.__getitem__)
    for future in done:
        del pending[future]
    return [document for future in done if (document := future.result())]
