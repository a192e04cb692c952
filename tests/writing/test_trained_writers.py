"""Models that know something: a real autoregressive one, and a diffusion one that is trained here."""

import random
from datetime import date
from functools import cache

import torch
from decoder_models import SMOLLM, smollm, tiny_checkpoint

from unmask.engine.decoder import Segment
from unmask.engine.engine import Engine
from unmask.engine.settings import Settings
from unmask.engine.task import Task, chat_task
from unmask.engine.writing.canvas import Canvas
from unmask.engine.writing.prompt import extraction_messages
from unmask.engine.writing.writer import Writer
from unmask.schemas.loading import load_plan


@cache
def real_engine():
    return Engine(Writer(smollm()), Settings())


def test_chat_equals_the_greedy_output_of_transformers():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMOLLM)
    reference = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    questions = ["What is the capital of France?", "Write a poem about a café."]
    tasks = [chat_task([("user", question)], Settings(), 12) for question in questions]
    replies = dict(real_engine().run(tasks))
    for question, task in zip(questions, tasks, strict=True):
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
        )
        ids = reference.generate(**prompt, max_new_tokens=12, do_sample=False)[0, task.tokens :]
        assert replies[task].values["text"] == tokenizer.decode(ids, skip_special_tokens=True)
    assert [task.truncated for task in tasks] == [False, True]


def test_a_real_model_extracts_from_simple_documents():
    people, invoice = load_plan("name, age: integer, city"), load_plan("number, date: date, total: number")
    cases = [
        (people, "Maria Lopez is 34 years old and lives in Madrid.", ["Maria Lopez", 34, "Madrid"]),
        (people, "Tom Baker, 58, moved to Leeds last year.", ["Tom Baker", 58, "Leeds"]),
        (
            invoice,
            "Invoice number: INV-2041\nDate: March 3, 2024\nTotal: $1,250.00",
            ["INV-2041", date(2024, 3, 3), 1250],
        ),
    ]
    tasks = [Task(plan, text, Settings(), expected) for plan, text, expected in cases]
    for task, record in real_engine().run(tasks):
        assert (record.status, list(record.values.values())) == ("ok", task.key)
        assert [task.text[item.start : item.end] for item in record.evidence] == [
            item.text for item in record.evidence
        ]


FIRST, LAST, CITIES = ["Ann", "Bob", "Eve", "Max"], [" Lee", " Roy", " Fox"], ["Oslo", "Rome", "Lima", "Kyiv"]
TOY = load_plan("name, city, age: integer")


def toy_example(chance):
    """A document, its record, and the text of each hole."""
    name, age = chance.choice(FIRST) + chance.choice(LAST), chance.choice([12, 35, 47, 68])
    city = chance.choice([*CITIES, None])
    facts = [name, str(age), city or "?"]
    chance.shuffle(facts)
    holes = [f' "{name}",', f' "{city}",' if city else " null,", f" {age}\n"]
    return ";".join(facts), {"name": name, "city": city, "age": age}, holes


def train(writer, chance, steps):
    """Masked diffusion: a random share of the values' tokens is shown, and the rest is predicted."""
    model, encode = writer.model.requires_grad_(), writer.tokenizer.encode
    matrices = [weights for weights in model.layers.parameters() if weights.ndim == 2]
    optimizers = [
        torch.optim.Muon(matrices, 0.015, weight_decay=0, momentum=0.8),
        torch.optim.Adam([model.embedding, model.head], 0.015, betas=(0.8, 0.95)),
    ]
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1.0, 0.05, steps) for each in optimizers]
    canvas = Canvas(TOY.root, writer, writer.limits)
    for _ in range(steps):
        segments, targets = [], []
        for _ in range(8):
            text, _, answers = toy_example(chance)
            ids = writer.tokenizer.chat(extraction_messages(TOY.root, text))
            shown, labels = chance.random() ** 2, {}
            for (hole, start), answer in reversed(list(zip(canvas.lay_out(ids), answers, strict=True))):
                tokens = encode(answer)
                if chance.random() < shown / 2:  # a finished value gives up its spare masks
                    ids[start : start + len(hole.picks)] = tokens
                    continue
                for at, token in enumerate(tokens, start):
                    if chance.random() < shown / 2:
                        ids[at] = token
                    else:
                        labels[at - len(ids)] = token
            targets += labels.values()
            segments.append(Segment([*ids, writer.profile.stop_ids[0]], [len(ids) + at for at in labels]))
        model.zero_grad()
        torch.nn.functional.cross_entropy(model.project(model(segments)), torch.tensor(targets)).backward()
        for each in (*optimizers, *schedules):
            each.step()
    model.requires_grad_(False)


def test_a_diffusion_decoder_trained_here_is_right_in_fewer_steps_than_tokens(tmp_path):
    system = extraction_messages(TOY.root, "")[0][1]
    scaffold = [
        '{\n  "name":',
        '\n  "city":',
        '\n  "age":',
        ' "',
        '",',
        " null",
        "system",
        "user",
        "assistant",
    ]
    words = (*FIRST, *LAST, *CITIES, *scaffold, system)
    writer = Writer(tiny_checkpoint(tmp_path, "llada", words=words, std=0.1))
    train(writer, random.Random(0), 400)
    examples = [toy_example(random.Random(seed)) for seed in range(1, 31)]
    steps = []
    tasks = [Task(TOY, text, Settings(), record, steps.append) for text, record, _ in examples]
    right = sum(record.values == task.key for task, record in Engine(writer, Settings()).run(tasks))
    tokens = sum(len(writer.tokenizer.encode(hole)) for *_, holes in examples for hole in holes)
    assert right >= 28
    assert len(steps) < tokens / 3
