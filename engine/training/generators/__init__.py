"""Seeded generators of labelled training documents. They need the `train` extra.

Each takes a `random.Random` and returns `text`, `schema`, `record` and `spans`. Copied values are strings as
printed. `spans` gives the `[start, end]` of every copied cell in a list of objects, by its path.
"""

from collections.abc import Callable
from random import Random
from typing import Any

from unmask.engine.training.generators.invoice import invoice
from unmask.engine.training.generators.receipt import receipt
from unmask.engine.training.generators.scales import scales
from unmask.engine.training.generators.statement import statement
from unmask.engine.training.generators.table import table

GENERATORS: dict[str, Callable[[Random], dict[str, Any]]] = {
    "receipt": receipt,
    "invoice": invoice,
    "table": table,
    "scales": scales,
    "statement": statement,
}
