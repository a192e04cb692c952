"""Rows in input order, a batch at a time, for a caller that pulls them. No work goes on between batches."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from unmask.pipelines.documents import Document
from unmask.pipelines.rows import Layout, Row
from unmask.pipelines.runner import InOrder, Runner

_WRITE_SECONDS = 60.0


def in_batches(
    runner: Runner, layout: Layout, chunks: Iterable[list[Document]], size: int, *, on_this_thread: bool
) -> Iterator[pa.Table]:
    """Tables of `size` rows, and then one with the rest, which may be empty."""
    portions = _Portions(chunks)
    ready: list[Row] = []
    collect = InOrder(ready.extend)
    while not portions.exhausted:
        portion = portions.take(size)
        runner.run(list(portion) if on_this_thread else portion, collect, _WRITE_SECONDS)
        while len(ready) >= size:
            yield layout.table(ready[:size])
            del ready[:size]
    yield layout.table(ready) if ready else layout.schema.empty_table()


class _Portions:
    def __init__(self, chunks: Iterable[list[Document]]) -> None:
        self._chunks = iter(chunks)
        self._rest: list[Document] = []
        self.exhausted = False

    def take(self, count: int) -> Iterator[list[Document]]:
        while count:
            chunk: list[Document] | None = self._rest if self._rest else next(self._chunks, None)
            if chunk is None:
                self.exhausted = True
                return
            taken, self._rest = chunk[:count], chunk[count:]
            count -= len(taken)
            yield taken
