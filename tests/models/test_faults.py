import asyncio
import json
import socket
import threading
import time
import traceback
from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

from graphwright import build_graph
from graphwright.errors import ModelAccessError, ModelError
from graphwright.models import ContextError, DeclinedError, Patience, open_gateway
from graphwright.settings import Settings
from graphwright.testing import ScriptedModel
from tests.mock_server import DROP, STALL, Answer, Failure, MockServer
from tests.models.helpers import QUICK, ask, ask_many, both_ways, gateway_to, ignore, profile_of, request


@both_ways
def test_passing_faults_are_retried_and_only_the_reply_is_counted(stream):
    faults = [Failure(500), Failure(503, body=b"<html>busy</html>"), DROP, Failure(429), Answer("x", [], "error")]
    with MockServer([*faults, Answer("x = 1", usage=(7, 3))]) as server:
        gateway = gateway_to(server, stream=stream)
        assert ask(gateway).text == "x = 1"
    assert len(server.requests) == 6
    assert gateway.usage == {"calls": 1, "input_tokens": 7, "output_tokens": 3}


@pytest.mark.parametrize(
    "body", [b"<html>sign in</html>", {"choices": None}, {"choices": []}, {"error": {"code": 502}}]
)
@both_ways
def test_http_200_with_no_completion_is_retried(body, stream):
    with MockServer([Failure(200, body=body), "x = 1"]) as server:
        assert ask(gateway_to(server, stream=stream)).text == "x = 1"


def test_there_is_one_retry_layer():
    with MockServer(Failure(500, "on\nfire")) as server, pytest.raises(ModelError, match=r"8 tries.*HTTP 500: on fire"):
        ask(gateway_to(server))
    assert len(server.requests) == QUICK.tries


def test_retry_after_is_obeyed():
    arrivals = []

    def respond(_):
        arrivals.append(time.monotonic())
        return "ok" if arrivals[-1] - arrivals[0] >= 0.1 else Failure(429, headers={"Retry-After": "0.1"})

    with MockServer(respond) as server:
        assert ask(gateway_to(server)).text == "ok"
    assert len(arrivals) == 2


@pytest.mark.parametrize("wait", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_of_hours_is_reported_at_once(wait):
    with MockServer(Failure(429, headers={"Retry-After": wait})) as server:
        with pytest.raises(ModelAccessError, match="asks for a wait"):
            ask(gateway_to(server))
        assert len(server.requests) == 1


def test_endless_429s_end_every_waiting_call():
    with MockServer(Failure(429)) as server:
        results = ask_many(gateway_to(server, patience=replace(QUICK, throttled_seconds=0.02), max_in_flight=2), 200)
    assert all(isinstance(result, ModelAccessError) for result in results)
    assert len(server.requests) < 200


def test_the_limit_follows_a_server_that_takes_two_calls_at_once():
    room, paid = threading.Semaphore(2), []

    def respond(body):
        if not room.acquire(blocking=False):
            return Failure(429, headers={"Retry-After": "0.01"})
        time.sleep(0.02)
        paid.append(body["messages"][0]["content"])
        room.release()
        return "ok"

    with MockServer(respond) as server:
        replies = ask_many(gateway_to(server, max_in_flight=16), 30)
    assert [reply.text for reply in replies] == ["ok"] * 30
    assert len(paid) == len(set(paid)) == 30
    assert len(server.requests) < 70


@both_ways
def test_silence_ends_at_the_deadline(stream):
    patience = Patience(call_seconds=0.3, reply_seconds=0.1, silence_seconds=0.05, first_pause=0.001, tries=99)
    with MockServer(STALL) as server, pytest.raises(ModelError, match=r"deadline of 0\.3 s"):
        ask(gateway_to(server, patience=patience, stream=stream))


def test_a_stalled_stream_is_started_again():
    seen = []
    with MockServer([STALL, *["y = 2"] * 7]) as server:  # a busy machine may stall a second try too
        reply = ask(gateway_to(server, patience=replace(QUICK, silence_seconds=0.3)), on_text=seen.append)
    assert (seen[0], seen[-1], reply.text) == ("x = ", "y = 2", "y = 2")


def test_a_trickle_does_not_outlast_the_timeout_setting():
    with MockServer(Answer("x" * 9000, pause=0.02)) as server, pytest.raises(ModelError, match="deadline"):
        ask(open_gateway(settings=replace(server.settings, timeout=0.2)), on_text=ignore)


def test_a_stream_with_no_finish_reason_is_never_a_reply():
    with MockServer([Answer("x = 1", finish_reason=None), "x = 12"]) as server:
        assert ask(gateway_to(server), on_text=ignore).text == "x = 12"


@both_ways
@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_cut_reply_says_so_and_calls_no_tool(stream, reason):
    with MockServer(Answer("x = 1", [("write_file", '{"content": "def f(')], reason)) as server:
        reply = ask(gateway_to(server, stream=stream), schema={"type": "object"})
    assert (reply.text, reply.complete) == ("x = 1", False)
    assert reply.message.tool_calls == reply.message.invalid_tool_calls == []


@both_ways
def test_cut_arguments_are_not_closed_even_if_the_server_says_stop(stream):
    with MockServer(Answer("", [("write_file", '{"content": "def f('), ("list_files", {})])) as server:
        message = ask(gateway_to(server, stream=stream)).message
    assert [call["name"] for call in message.tool_calls] == ["list_files"]
    assert [call["name"] for call in message.invalid_tool_calls] == ["write_file"]


def test_a_stream_far_past_its_cap_is_cut_off():
    with MockServer("loop " * 5000) as server:
        reply = ask(gateway_to(server), on_text=ignore, max_tokens=10)
    assert not reply.complete
    assert len(reply.text) < 500


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (Failure(401, "Incorrect API key provided: hunter2-secret"), "refused the API key"),
        (Failure(400, body=[{"error": {"message": "API key not valid: hunter2-secret"}}]), "refused the API key"),
        (Failure(402, "Insufficient Balance"), "no credit"),
        (Failure(429, "You exceeded your current quota", "insufficient_quota"), "no credit"),
        (Failure(429, "Limit reached", "project_spend_limit_exceeded"), "no credit"),
        (Failure(400, "Your credit balance is too low"), "no credit"),
        (Failure(200, body={"error": {"code": 402, "message": "Pay up"}}), "no credit"),
        (Failure(404, "The model does not exist", "model_not_found"), "does not serve mock"),
    ],
)
def test_what_no_retry_can_mend_fails_at_once_without_the_key(failure, cause):
    key = "hunter2-secret"
    with MockServer(failure) as server, pytest.raises(ModelAccessError, match=cause) as caught:
        ask(open_gateway(settings=replace(server.settings, api_key=key)))
    assert len(server.requests) == 1
    assert caught.value.__context__ is None or "hunter2" not in repr(caught.value.__context__)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_bad_key_fails_the_queue_but_not_later_calls():
    with MockServer([Failure(401), "ok"]) as server:
        gateway = gateway_to(server, max_in_flight=1)
        assert all(isinstance(result, ModelAccessError) for result in ask_many(gateway, 20))
        assert ask(gateway).text == "ok"


def test_an_unreachable_server_gives_one_line():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        settings = Settings(base_url=f"http://me:pass-word-1@{address}/v1")
        with pytest.raises(ModelAccessError, match=rf"\Acannot reach http://{address}/v1 \(.*\)\Z"):
            ask(open_gateway(settings=settings, patience=replace(QUICK, tries=10**6)))


def test_a_server_that_has_answered_is_waited_for():
    with MockServer("before") as first:
        gateway = gateway_to(first, patience=Patience(first_pause=0.005, tries=12))
        assert ask(gateway).text == "before"

    async def across_a_restart():
        call = asyncio.ensure_future(gateway.session().ask(request()))
        await asyncio.sleep(0.15)
        with MockServer("after", port=first.port):
            return await call

    assert asyncio.run(across_a_restart()).text == "after"


def test_a_proxy_variable_does_not_divert_loopback_calls(monkeypatch):
    with MockServer("proxy") as proxy, MockServer("direct") as server:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY", "OPENAI_PROXY", "OPENAI_API_BASE"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert ask(gateway_to(server)).text == "direct"
    assert proxy.requests == proxy.gets == []


def test_input_that_the_server_dropped_is_named():
    with MockServer(Answer("nonsense", usage=(2048, 5))) as server:
        gateway = gateway_to(server)
        assert ask(gateway, "word " * 1700).complete
        with pytest.raises(ContextError, match=r"cut the input: it read 2,048 of about 10,0.*OLLAMA_CONTEXT_LENGTH"):
            ask(gateway, "word " * 8000)
        assert profile_of(gateway).context_tokens == 2048
    assert gateway.usage["calls"] == 2


def test_text_that_is_not_unicode_does_not_fail_the_call():
    with MockServer("ok") as server:
        assert ask(gateway_to(server), "a lone \udc80 surrogate").text == "ok"


@both_ways
@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
def test_a_refusal_is_shown_and_paid_for_once(stream, responses):
    with MockServer(Answer(extra={"refusal": "I cannot\nhelp with that."})) as server:
        model = ChatOpenAI(model="mock", base_url=server.url, api_key="key", use_responses_api=responses)
        gateway = open_gateway(model, stream=stream)
        with pytest.raises(DeclinedError, match=r"refused: I cannot help with that\.$"):
            ask(gateway)
    assert len(server.requests) == gateway.usage["calls"] == 1


def test_a_refusal_ends_a_run_with_its_words(ws):
    model = ScriptedModel(replies=[AIMessage("Not this one.", response_metadata={"stop_reason": "refusal"})])
    result = build_graph(model, ws, verify=False).invoke({"requirement": "A lock pick"})
    assert (result["status"], len(model.requests)) == ("aborted", 1)
    assert "Not this one." in str(result)


@pytest.mark.parametrize("status", [400, 200])
@pytest.mark.parametrize(
    "raw", [json.dumps({"error": {"message": "Duplicate id, sk-0123456789"}}), "Duplicate id, sk-0123456789"]
)
def test_the_cause_that_openrouter_wraps_is_shown(status, raw):
    error = {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw, "provider_name": "Mistral"}}
    with MockServer(Failure(status, body={"error": error})) as server:
        with pytest.raises(ModelError, match=r"HTTP 400: Mistral: Duplicate id, \[key\]"):
            ask(gateway_to(server))
        assert len(server.requests) == 1
