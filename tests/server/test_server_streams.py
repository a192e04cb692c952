import json
import random

import openai
import pytest
from engine_models import SMALL_WINDOWS
from server_helpers import ANSWER, FIELDS, RANGED_TRIAGE, TICKET, structured

from unmask.engine.settings import EFFORTS
from unmask.engine.task import HoleView, Step
from unmask.schemas.record import Found
from unmask.server.drafts import before_stop, chat_draft


def test_a_field_arrives_while_the_next_is_still_masked(start):
    server = start()
    server.model.hold()
    server.model.allow()
    chunks = iter(server.openai.chat.completions.create(**structured(), stream=True))
    first = next(chunks).choices[0].delta
    assert (first.role, first.content) == ("assistant", '{"customer": "Zoë Berg"')
    server.model.allow()
    assert next(chunks).choices[0].delta.content == ', "order": 4411'
    server.model.allow()
    assert [chunk.choices[0].delta.content for chunk in chunks] == [', "sentiment": "negative"}', None]


def test_the_stream_ends_with_its_reason_its_usage_and_done(server):
    *chunks, usage, done = server.events(structured(stream_options={"include_usage": True}))
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None, None, None, "stop"]
    assert len({(chunk["id"], chunk["object"]) for chunk in [*chunks, usage]}) == 1
    assert (usage["choices"], usage["usage"], done) == (
        [],
        server.post(structured()).json()["usage"],
        "[DONE]",
    )


def test_any_stream_adds_up_to_the_plain_reply(server):
    chance = random.Random(0)
    rows = {"type": "array", "items": {"type": "object", "properties": {"order": {"type": "integer"}}}}
    pool = {
        **FIELDS,
        **RANGED_TRIAGE,
        "city": {"type": ["string", "null"]},
        "total": {"type": "number"},
        "kind": {"const": "ticket"},
        "sender": {"type": "object", "properties": FIELDS},
        "rows": rows,
    }
    for effort in EFFORTS * 5:
        fields = dict(chance.sample(sorted(pool.items()), chance.randint(1, 6)))
        request = structured(fields, strict=False, reasoning_effort=effort)
        request["response_format"]["json_schema"]["schema"]["required"] = [
            n for n in fields if chance.random() < 0.6
        ]
        content = server.content(request)
        assert "".join(server.pieces(request)) == content
        assert server.pieces({**request, "diffusing": True})[-1] == content


def test_a_value_that_a_later_window_overrules_is_never_sent(start):
    script = {"customer": {r"From: (Ann)": 3, r"From: (Bo)": 9}, "order": {r"Order (\d+)": 1}}
    server = start(script, SMALL_WINDOWS)
    text = "From: Ann\nOrder 1\n" + "and so on. " * 80 + "\nFrom: Bo\n"
    fields = {name: FIELDS[name] for name in script}
    assert "".join(server.pieces(structured(fields, text))) == '{"customer": "Bo", "order": 1}'


def test_each_diffusing_frame_is_the_whole_draft(server):
    *frames, end = server.inception.chat.completions.create(**structured(), stream=True, diffusing=True)
    drafts = [json.loads(frame.choices[0].delta.content) for frame in frames]
    assert drafts[0] == {"customer": "Zoë Berg", "order": None, "sentiment": None}
    assert drafts[-1] == ANSWER
    assert [frame.diffusion_meta["diffusion_progress"] for frame in frames] == [0.0] * (len(frames) - 1) + [
        1.0
    ]
    assert (end.choices[0].finish_reason, end.choices[0].delta.content) == ("stop", None)


def test_a_misfit_before_the_first_burst_has_its_http_status(server):
    assert server.error(structured(text="Order 1", stream=True))["code"] == "missing_field"


def test_a_misfit_after_the_first_burst_is_an_error_event(server):
    request = structured({**FIELDS, "order": {"type": "integer", "maximum": 99}}, TICKET, stream=True)
    received = []
    with pytest.raises(openai.APIError, match=r"order: '4411' is above"):
        received.extend(
            chunk.choices[0].delta.content for chunk in server.openai.chat.completions.create(**request)
        )
    assert received == ['{"customer": "Zoë Berg"']


def test_a_stream_stays_within_max_tokens(server):
    *chunks, _ = server.events(structured(max_tokens=12))
    assert [chunk["choices"][0]["delta"].get("content") for chunk in chunks] == [
        '{"customer": "Zoë Berg"',
        None,
    ]
    assert chunks[-1]["choices"][0]["finish_reason"] == "length"


def test_no_part_of_a_stop_sequence_is_ever_settled():
    chance = random.Random(1)
    for _ in range(500):
        text = "".join(chance.choices("abc", k=12))
        stops = ["".join(chance.choices("abc", k=chance.randint(1, 4))) for _ in range(2)]
        for end in range(len(text) + 1):
            step = Step(
                1, [HoleView("text", text, 1, "masked")], {"text": Found(text[:end], "", None, None, 1)}
            )
            draft, stopped = chat_draft(step, stops)
            assert before_stop(text, stops).startswith(draft.settled)
            assert not stopped or draft.settled == before_stop(text, stops)
