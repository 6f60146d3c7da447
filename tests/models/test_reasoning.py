import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

from graphwright.models import open_gateway
from graphwright.models.reasoning import SendBack, with_reasoning
from tests.mock_server import Answer, Failure, MockServer
from tests.models import providers
from tests.models.helpers import ask, both_ways, gateway_to, tool_loop

READ = [("read_file", {"path": "a.py"})]


@both_ways
@pytest.mark.parametrize("reasoning", ["Look.", ""])
def test_deepseeks_reasoning_is_sent_back_even_when_empty(reasoning, stream):
    with MockServer(providers.deepseek([Answer("", READ, extra={"reasoning_content": reasoning}), "done"])) as server:
        model = ChatOpenAI(model="mock", base_url=server.url, api_key="key")
        assert tool_loop(open_gateway(model, stream=stream)).text == "done"
    _, second = server.requests
    assert second["messages"][1]["reasoning_content"] == reasoning
    assert [message["role"] for message in second["messages"]] == ["user", "assistant", "tool"]


@pytest.mark.parametrize(("host", "requests"), [("api.deepseek.com", 2), ("proxy.test", 3)])
def test_deepseek_gets_the_field_on_messages_that_never_had_it(pose_as, host, requests):
    pose_as(host)
    with MockServer(providers.deepseek([Answer("", READ), "done"])) as server:
        assert tool_loop(gateway_to(server), [HumanMessage("Hi"), AIMessage("Hello")]).text == "done"
    assert len(server.requests) == requests


@both_ways
def test_geminis_signature_is_sent_back(stream):
    signature = {"google": {"thought_signature": "c2ln"}}
    with MockServer([Answer("", READ, call_extra={"extra_content": signature}), "done"]) as server:
        assert tool_loop(gateway_to(server, stream=stream)).text == "done"
    assert server.requests[1]["messages"][1]["tool_calls"][0]["extra_content"] == signature


@both_ways
def test_openrouters_details_are_sent_back_as_whole_blocks(stream):
    thought = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "data": data, "index": 0} for data in ("b25l", "dHdv")]
    details = [thought | {"text": "Let me\nlook.", "signature": "c2ln"}, *sealed]
    parts = [{"text": "Let me\n", "signature": ""}, {"text": "look."}, {"signature": "c2ln"}]
    deltas = [{"reasoning_details": [fragment]} for fragment in (*(thought | part for part in parts), *sealed)]
    with MockServer([Answer("", READ, extra={"reasoning_details": details}, deltas=deltas), "done"]) as server:
        assert tool_loop(gateway_to(server, stream=stream)).text == "done"
    assert server.requests[1]["messages"][1]["reasoning_details"] == details


def test_reasoning_is_held_back_from_a_server_that_refuses_it():
    call = Answer("", READ, extra={"reasoning_content": "Look."})
    with MockServer([call, Failure(400, "property 'reasoning_content' is unsupported"), "done"]) as server:
        assert tool_loop(gateway_to(server)).text == "done"
    assert "reasoning_content" not in server.requests[2]["messages"][1]


def test_a_broken_call_goes_back_with_the_message_that_answers_it():
    broken = AIMessage("", invalid_tool_calls=[{"name": "read_file", "args": "{", "id": "1", "error": None}])
    call, result = with_reasoning([broken, ToolMessage("Bad JSON", tool_call_id="1", name="x")], SendBack.ALWAYS)
    assert call["tool_calls"] == [{"type": "function", "id": "1", "function": {"name": "read_file", "arguments": "{"}}]
    assert result == {"role": "tool", "tool_call_id": "1", "content": "Bad JSON"}


local_servers = pytest.mark.parametrize(
    "pages",
    [providers.ollama_pages("mock:latest", "2.0B", ["thinking"]), providers.vllm_pages("mock")],
    ids=["ollama", "vllm"],
)


@local_servers
def test_a_small_model_is_told_not_to_think(pages):
    with MockServer(providers.thinker("x = 1"), pages) as server:
        assert ask(gateway_to(server, small=True), max_tokens=200).text == "x = 1"
    assert len(server.requests) == 1


@both_ways
@local_servers
@pytest.mark.parametrize("wanted", [200, None])
def test_one_that_thinks_anyway_gets_room_for_it(pages, wanted, stream):
    with MockServer(providers.thinker("x = 1", can_stop=False), pages) as server:
        gateway = gateway_to(server, small=True, stream=stream)
        assert [ask(gateway, max_tokens=wanted).text for _ in range(2)] == ["x = 1"] * 2
    assert len(server.requests) == 3


def test_thinking_that_outgrows_its_room_is_a_cut_reply():
    with MockServer(providers.thinker("x = 1", can_stop=False, thinking_tokens=10**6)) as server:
        assert not ask(gateway_to(server), max_tokens=200).complete
    assert len(server.requests) == 2


def test_a_capable_model_keeps_its_thinking():
    with MockServer(providers.thinker("x = 1"), providers.ollama_pages("mock:latest", "30.5B", ["thinking"])) as server:
        assert ask(gateway_to(server), max_tokens=200).text == "x = 1"
    (body,) = server.requests
    assert "reasoning_effort" not in body


def test_an_old_ollama_that_cannot_switch_thinking_off_still_answers():
    refusal = Failure(400, 'invalid think value: "none" (must be "high", "medium", "low", true, or false)')
    pages = providers.ollama_pages("mock:latest", "1B")
    with MockServer(lambda body: refusal if "reasoning_effort" in body else "ok", pages) as server:
        assert ask(gateway_to(server)).text == "ok"
