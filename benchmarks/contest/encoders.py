"""unmask's whole job, and the naive path over the same tokens. Each function wants a fresh process."""

import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from contest.workloads import Run, Sample, peak_gigabytes

_NAIVE_BATCH = 8
_WARM_UP_CHARACTERS = 1500


def run_unmask(sample: Sample, effort: str, precision: str | None = None) -> Run:
    """From a table on disk to a finished Parquet file, with the model loaded and warm."""
    if precision:
        os.environ["UNMASK_PRECISION"] = precision
    from unmask import run
    from unmask.engine.settings import Settings

    began = time.perf_counter()
    import torch

    imported = time.perf_counter()
    from unmask.engine.devices import pick_precision
    from unmask.engine.engine import Engine

    Engine.load(Settings(device="cpu"))
    facts = {"import_torch_seconds": imported - began, "load_seconds": time.perf_counter() - imported}

    def job(texts: list[str]) -> tuple[float, list[dict[str, Any]]]:
        import pyarrow.parquet as pq

        with tempfile.TemporaryDirectory() as folder:
            source, output = Path(folder, "in.jsonl"), Path(folder, "out.parquet")
            source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
            report = run(source, sample.schema, output, text_column="text", effort=effort, device="cpu")
            if report.errors:
                raise RuntimeError(f"unmask failed on a document: {report.errors[0]}")
            return report.seconds, pq.read_table(output).sort_by("_row").to_pylist()

    recorder = _TokenRecorder()
    job([sample.texts[-1][:_WARM_UP_CHARACTERS]])
    recorder.passes.clear()
    seconds, records = job(sample.texts)
    if not recorder.passes:
        raise RuntimeError("no pass of the model was seen, so its tokens cannot be counted")
    return Run(
        documents=len(records),
        seconds=seconds,
        gigabytes=peak_gigabytes(),
        precision=str(pick_precision(torch.device("cpu"))).removeprefix("torch."),
        records=records,
        passes=recorder.passes,
        facts=facts | {"tokens": sum(map(len, recorder.passes))},
    )


class _TokenRecorder:
    """Notes every token that the span model computes, by window."""

    def __init__(self) -> None:
        from torch.nn.modules.module import register_module_forward_pre_hook

        self.passes: list[list[int]] = []
        self._windows: WeakKeyDictionary[Any, list[int]] = WeakKeyDictionary()
        self._search = register_module_forward_pre_hook(self._find_model)

    def _find_model(self, module: Any, _: Any) -> None:
        from unmask.engine.span_model import SpanModel

        if isinstance(module, SpanModel):
            self._search.remove()  # a hook on every module would slow the timed job
            module.register_forward_pre_hook(self._note)

    def _note(self, model: Any, arguments: Any) -> None:
        for request in arguments[0]:
            window = request.window
            if window not in self._windows:
                self.passes.append(self._windows.setdefault(window, []))
            ids = self._windows[window]
            if window.keys is None:
                ids += [model.tokenizer.cls, *window.tokens.ids.tolist(), model.tokenizer.sep]
            ids += [token for canvas in request.canvases for line in canvas for token in line.ids]


def base_model_folder() -> Path:
    from unmask.engine.adapter import BUILTIN, AdapterCard
    from unmask.engine.hub import base_folder

    card = AdapterCard.read(BUILTIN)
    return base_folder(card.base, card.revision)


def run_naive(passes: list[list[int]], documents: int) -> Run:
    """The encoder alone: it is spared tokenising, the vocabulary head, decoding and writing."""
    import torch
    import transformers
    from torch.nn.utils.rnn import pad_sequence

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(base_model_folder(), dtype=torch.float32).eval()
    padding = model.config.pad_token_id

    @torch.inference_mode()
    def forward(batch: list[list[int]]) -> None:
        ids = pad_sequence([torch.tensor(row) for row in batch], batch_first=True, padding_value=padding)
        model(input_ids=ids, attention_mask=ids != padding)

    ordered = sorted(passes, key=len)
    forward(ordered[:1])
    began = time.perf_counter()
    for start in range(0, len(ordered), _NAIVE_BATCH):
        forward(ordered[start : start + _NAIVE_BATCH])
    seconds = time.perf_counter() - began
    return Run(documents=documents, seconds=seconds, gigabytes=peak_gigabytes(), precision="float32")
