import json

import pytest
from server_helpers import ANSWER, FIELDS, SCRIPT, TICKET, chat, scripted_server, structured, tool

CITY = {"city": {"type": "string"}}
TOOLS = [tool("forecast", CITY, "Tells the weather"), tool("refund", FIELDS), tool("hang_up", {})]
CHOICES = {
    "forecast: Tells the weather=rain": 5,
    "refund=refund": 5,
    "hang_up=Goodbye": 5,
    "something else=joke": 9,
}


@pytest.fixture(scope="module")
def server():
    with scripted_server({**SCRIPT, "intent": CHOICES}) as running:
        yield running


def call_of(reply):
    [choice] = reply.choices
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.type) == ("tool_calls", None, "function")
    return call.function.name, json.loads(call.function.arguments)


@pytest.mark.parametrize("client", ["openai", "inception"])
@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("Will it rain in Oslo?", ("forecast", {"city": "Oslo"})),
        (TICKET, ("refund", ANSWER)),
        ("Goodbye.", ("hang_up", {})),
    ],
)
def test_the_tool_is_judged_and_its_arguments_are_filled(server, client, text, call):
    completions = getattr(server, client).chat.completions
    assert call_of(completions.create(**chat(text, tools=TOOLS))) == call
    with completions.stream(**chat(text, tools=TOOLS)) as stream:
        assert call_of(stream.until_done().get_final_completion()) == call


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "function", "function": {"name": "forecast"}},
        {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": TOOLS[:1]}},
    ],
)
def test_a_named_tool_is_called_whatever_the_text(server, choice):
    reply = server.openai.chat.completions.create(
        **chat("A refund in Paris", tools=TOOLS, tool_choice=choice)
    )
    assert call_of(reply) == ("forecast", {"city": "Paris"})


def test_when_no_tool_fits_none_is_called_unless_one_is_required(server):
    text = "Tell me a joke about rain in Paris."
    reply = server.inception.chat.completions.create(**chat(text, tools=TOOLS))
    assert (reply.choices[0].finish_reason, reply.choices[0].message.tool_calls) == ("stop", None)
    assert "No tool fits" in reply.warning
    assert server.content(structured(CITY, text, tools=TOOLS)) == '{"city": "Paris"}'
    required = server.openai.chat.completions.create(**chat(text, tools=TOOLS, tool_choice="required"))
    assert call_of(required)[0] == "forecast"


def test_tool_choice_none_leaves_the_response_format(server):
    assert json.loads(server.content(structured(tools=TOOLS, tool_choice="none"))) == ANSWER


def test_a_tools_result_is_answered_from_and_the_call_is_not_repeated(server):
    request = chat("Will it rain here?", tools=TOOLS)
    message = server.openai.chat.completions.create(**request).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Showers in Oslo"}
    request["messages"] += [message.model_dump(), result]
    assert server.error(request)["code"] == "cannot_write"
    assert server.content(structured(CITY, **request)) == '{"city": "Oslo"}'


def test_a_strict_tool_validates_or_fails(server):
    error = server.error(chat(tools=[tool("forecast", CITY, strict=True)], tool_choice="required"))
    assert (error["code"], error["param"]) == ("missing_field", "tools[0].function.parameters")
    assert "city" in error["message"]


def test_arguments_append_even_when_diffusing(server):
    chunks = server.openai.chat.completions.create(
        **chat(tools=TOOLS), stream=True, extra_body={"diffusing": True}
    )
    pieces = [call.function.arguments for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ()]
    assert len(pieces) > 2
    assert json.loads("".join(pieces)) == ANSWER
