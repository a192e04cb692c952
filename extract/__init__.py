"""Folders of documents in, validated Parquet out, with a masked-diffusion language model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unmask.api import extract, extract_batches, run
    from unmask.extractor import ExtractionError, Extractor, expr
    from unmask.pipelines.report import Report
    from unmask.schemas.errors import SchemaError, SchemaWarning, UnfinishedError, UnmaskError, UsageError

__all__ = [
    "ExtractionError",
    "Extractor",
    "Report",
    "SchemaError",
    "SchemaWarning",
    "UnfinishedError",
    "UnmaskError",
    "UsageError",
    "expr",
    "extract",
    "extract_batches",
    "run",
]

# Names are imported when first used: the engine has to run where pyarrow and polars are not installed.
_HOMES = {
    "extract": "api",
    "extract_batches": "api",
    "run": "api",
    "ExtractionError": "extractor",
    "Extractor": "extractor",
    "expr": "extractor",
    "Report": "pipelines.report",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("unmask")
    if name not in __all__:
        raise AttributeError(f"module 'unmask' has no attribute {name!r}")
    return getattr(import_module(f"unmask.{_HOMES.get(name, 'schemas.errors')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
