import gzip
import json
import os
import random
import socket
import subprocess
import sys
from itertools import count

import pytest
import torch
from engine_models import extract, tiny_model, tokenizer

from unmask.engine.adapter import BUILTIN, AdapterCard
from unmask.engine.span_model import SpanModel
from unmask.engine.training.__main__ import lessons_from
from unmask.engine.training.alignment import Aligner
from unmask.engine.training.corpus import Corpus, read_source
from unmask.engine.training.lessons import LessonWriter
from unmask.engine.training.trainer import Trainer
from unmask.schemas.errors import UsageError
from unmask.schemas.loading import load_plan
from unmask.schemas.score import score_record

STRING = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "plot": STRING,
        "crops": {"type": "array", "items": {"type": "object", "properties": {"crop": STRING, "kg": STRING}}},
    },
}


def harvest(seed):
    rng = random.Random(seed)
    crops = [
        {"crop": crop, "kg": str(rng.randint(1, 99))} for crop in rng.sample(["beans", "corn", "rice"], 2)
    ]
    plot = str(rng.randint(100, 200))
    text = f"Plot {plot}\n" + "\n".join(f"{row['crop']} {row['kg']} kg" for row in crops)
    return {"id": f"written-{seed}", "text": text, "schema": SCHEMA, "record": {"plot": plot, "crops": crops}}


def write_set(folder, name, rows):
    with gzip.open(folder / f"{name}.jsonl.gz", "wt") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def test_training_teaches_values_and_rows_of_unseen_documents(tmp_path):
    model = tiny_model()
    unseen = [harvest(-seed) for seed in range(1, 11)]

    def f1():
        records = extract(model, SCHEMA, [row["text"] for row in unseen])
        pairs = zip(records, unseen, strict=True)
        return sum(score_record(load_plan(SCHEMA), record.values, row["record"]) for record, row in pairs).f1

    before = f1()
    lessons = (
        LessonWriter(harvest(n), tokenizer(), model.scribe, random.Random(n)).write() for n in count(11)
    )
    Trainer(model, tmp_path, pace=3).run(filter(None, lessons), 30_000, print, lambda: False)
    assert before < 40 < 90 < f1()


def test_a_stopped_run_resumes_to_the_same_adapter_and_records_its_data(tmp_path):
    write_set(tmp_path, "written", map(harvest, range(60)))

    def train(folder, most_steps):
        trainer = Trainer(tiny_model(), tmp_path / folder)
        trainer.resume()
        lessons = lessons_from(Corpus(tmp_path, trainer.model.card.trained_on), trainer.model)
        trainer.run(lessons, 3000, print, lambda: trainer.steps >= most_steps)
        return trainer

    whole = train("whole", 99)
    assert train("parts", 2).tokens < whole.tokens
    for name, tensor in train("parts", 99).model.adapter().items():
        torch.testing.assert_close(tensor, whole.model.adapter()[name])
    recorded = AdapterCard.read(tmp_path / "parts").trained_on
    assert sum(source["tokens"] for source in recorded.values()) == whole.tokens
    assert recorded["written"]["examples"] > 0


def test_public_test_rows_and_validation_texts_are_not_trained_on(tmp_path):
    write_set(tmp_path, "cebab", ({**harvest(n // 2), "id": f"cebab-{n}"} for n in range(700)))
    training, validation = read_source(tmp_path, "cebab")
    assert validation
    assert {row["text"] for row in training}.isdisjoint(row["text"] for row in validation)
    assert {row["id"] for row in training + validation} >= {"cebab-623", "cebab-625"}
    assert "cebab-624" not in {row["id"] for row in training + validation}


def test_equal_cells_are_aligned_to_their_own_row_and_column():
    text = "Order 1\n2 pens 1.50 3.00\n1 ink 3.00 3.00\n1 ink 3.00 3.00\nTotal 9.00"
    rows = [("pens", 2, "3.00", "1.50"), ("ink", 1, "3.00", "3.00"), ("ink", 1, "3.00", "3.00")]
    tokens = tokenizer().document(text)
    aligner = Aligner(text, tokens, 24)
    aligned = aligner.rows([[aligner.places(cell) for cell in row] for row in rows])
    starts = [[int(tokens.starts[first]) for first, _ in row] for row in aligned]
    assert starts == [[10, 8, 20, 15], [27, 25, 36, 31], [43, 41, 52, 47]]


def test_a_damaged_or_newer_adapter_is_refused(tmp_path):
    model = tiny_model()
    model.save(tmp_path, model.adapter())
    with (tmp_path / "adapter.safetensors").open("ab") as file:
        file.write(b"x")
    with pytest.raises(UsageError, match=r"adapter\.safetensors is missing or damaged"):
        SpanModel.load(tmp_path)
    model.card.canvas += 1
    model.save(tmp_path, model.adapter())
    with pytest.raises(UsageError, match="newer unmask"):
        SpanModel.load(tmp_path)
    with pytest.raises(UsageError, match="not an adapter folder"):
        SpanModel.load(BUILTIN.parent)


def test_offline_the_error_names_the_local_folder_setting(tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
        environment["HF_ENDPOINT"] = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        environment.pop("UNMASK_BASE_MODEL", None)
        (tmp_path / "a.txt").write_text("Plot 17")
        command = [sys.executable, "-m", "unmask", "extract", str(tmp_path / "a.txt"), "--schema", "plot"]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 3
    assert "UNMASK_BASE_MODEL" in result.stderr
    assert "Traceback" not in result.stderr
