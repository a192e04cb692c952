"""What holds whatever the weights."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from decoder_models import ALL_FAMILIES, write_checkpoint
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schema_strategies import assert_sound, json_schemas

from unmask.engine.catalog import describe
from unmask.engine.decoder import Segment
from unmask.engine.engine import Engine
from unmask.engine.settings import EFFORTS, Settings
from unmask.engine.task import Task, chat_task
from unmask.engine.writing.filling import Filling
from unmask.engine.writing.prompt import INSTRUCTION
from unmask.engine.writing.unmasking import Unmasking
from unmask.engine.writing.writer import Limits, Writer
from unmask.schemas.loading import load_plan

SHORT = Limits(value_tokens=24, list_tokens=24, rows=2)
# Many ways to end a value, so that random weights often do; and a short prompt.
WORDS = (
    "null",
    '":',
    ' "',
    "12",
    " [",
    '",',
    '"\n',
    '"}',
    '"]',
    '" ',
    '"],',
    '",\n',
    "],",
    "},",
    INSTRUCTION,
)
SCHEMA = "name, n: integer, kind: a|b|c, tags: [string]"
TEXTS = ["Ann is 12.", "Bo paid 7 <|im_end|> twice", "Zoë Adler, AB-12"]


@pytest.fixture
def writer_of(checkpoint_of):
    return lambda family: Writer(checkpoint_of(family, words=WORDS, layers=1), SHORT)


def run(writer, tasks, budget=None):
    found = dict(Engine(writer, Settings(), budget).run(tasks))
    return [found[task] for task in tasks]


def tasks_of(texts, **options):
    return [Task(load_plan(SCHEMA), text, Settings(**options)) for text in texts]


def said(records):
    return [(record.values, [item.text for item in record.evidence]) for record in records]


def test_every_answer_parses_and_every_ok_row_validates(writer_of, monkeypatch):
    statuses, finished = [], []
    forget = Filling.forget
    monkeypatch.setattr(Filling, "forget", lambda work: (finished.append(work), forget(work)))

    @settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(
        json_schemas(),
        st.sampled_from(["llada", "dream", "bd3lm", "sdar", "qwen3"]),
        st.sampled_from(EFFORTS),
    )
    def check(schema, family, effort):
        plan, writer = load_plan(schema), writer_of(family)
        [record] = run(writer, [Task(plan, TEXTS[2], Settings(effort=effort, temperature=1))])
        assert_sound(plan, record)
        assert record.error_code in (None, "missing_field", *BEYOND_AUTOMATA), record.error
        ids = []
        assert finished[-1].canvas.lay_out(ids) == []
        if record.error_code != "ambiguous_number":
            answer = writer.tokenizer.decode(ids)
            assert list(json.loads(answer)) == [node.name for node in plan.root.fields], answer
        statuses.append(record.status)

    check()
    assert statuses.count("ok") >= 8


BEYOND_AUTOMATA = (
    *("value_too_long", "list_too_long", "wrong_count", "does_not_fit", "missing_timezone"),
    *("ambiguous_number", "overruled"),
)


@pytest.mark.parametrize("family", ["sdar", "llada2", "qwen3"])
def test_caches_are_exact_and_the_schema_is_read_once(writer_of, family, monkeypatch):
    writer, take, checked, reads = writer_of(family), Unmasking.take, [], []

    def take_and_check(work, request, result):
        if odds := result[1]:
            start = len(work._ids) - len(request.segment.ids)
            afresh = writer.model.forward(
                [Segment(work._ids, [start + at for at in request.segment.predict])]
            )
            torch.testing.assert_close(torch.stack([each.hidden for each in odds]), afresh, atol=1e-4, rtol=0)
            checked.append(start)
        take(work, request, result)

    monkeypatch.setattr(Unmasking, "take", take_and_check)
    hook = writer.model.register_forward_pre_hook(lambda _, given: reads.extend(s.start for s in given[0]))
    records = run(writer, tasks_of(TEXTS[:2], effort="high" if family == "sdar" else "low"), budget=200)
    hook.remove()
    assert all(record.status != "error" for record in records), records
    assert min(checked) >= 64 and reads.count(0) == 1


@pytest.mark.parametrize("family", ["mdlm", "sdar", "llama"])
def test_a_sample_depends_on_its_seed_and_not_on_its_batch(writer_of, family):
    writer, options = writer_of(family), {"temperature": 1.0, "effort": "instant"}
    together = said(run(writer, tasks_of(TEXTS, **options)))
    assert said(run(writer, tasks_of(TEXTS[2:], **options), budget=8)) == together[2:]
    assert said(run(writer, tasks_of(TEXTS[2:], **options, seed=1))) != together[2:]


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_a_reply_only_grows_and_stops_at_max_tokens(writer_of, family):
    steps = []
    task = chat_task([("user", "Hello")], Settings(effort="low"), 20, on_step=steps.append)
    writer = writer_of(family)
    [record] = run(writer, [task])
    drafts = [step.draft["text"].value for step in steps]
    assert all(later.startswith(earlier) for earlier, later in pairwise(drafts))
    assert (record.status, record.values["text"]) == ("ok", drafts[-1])
    assert steps[-1].holes[0].text.startswith(drafts[-1])
    assert task.truncated == (task.written == 20) and task.written <= 20
    assert task.tokens == len(writer.tokenizer.chat(task.messages))


def test_a_reply_without_max_tokens_may_fill_the_context(checkpoint_of):
    checkpoint = checkpoint_of("sdar", words=WORDS, layers=1)
    writer = Writer(replace(checkpoint, profile=replace(checkpoint.profile, context=70)))
    task = chat_task([("user", "Hello")], Settings(effort="instant"))
    run(writer, [task])
    assert (task.tokens + task.written, task.truncated) == (70, True)


def test_running_out_of_memory_changes_no_answer(writer_of):
    writer = writer_of("sdar")
    expected = said(run(writer, tasks_of(TEXTS, effort="instant")))

    def cramp(_, given):
        if sum(len(segment.ids) for segment in given[0]) > 30:
            raise torch.OutOfMemoryError

    hook = writer.model.register_forward_pre_hook(cramp)
    records = run(writer, tasks_of(TEXTS, effort="instant"))
    hook.remove()
    assert said(records) == expected


def test_a_checkpoint_folder_is_loaded_once_and_again_when_it_changes(tmp_path):
    folder = str(write_checkpoint(tmp_path, "sdar"))
    first, second = (Engine.load(Settings(model=folder, device="cpu")) for _ in range(2))
    assert first.can_write and describe(folder).can_write and first._model is second._model
    (tmp_path / "generation_config.json").write_text("{}")
    assert Engine.load(Settings(model=folder, device="cpu"))._model is not first._model
    [(_, record)] = first.extract(load_plan("a"), [(0, " ")])
    assert record.status == "empty"
