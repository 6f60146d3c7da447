import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI

from graphwright.errors import BudgetError, ModelError, UsageError
from graphwright.models import Patience, SharedBudgetError, ToolsRefusedError, open_gateway
from graphwright.models.throttle import Throttle
from graphwright.testing import ScriptedModel
from tests.mock_server import Answer, Failure, MockServer
from tests.models.helpers import QUICK, READ_FILE, SCHEMA, ask, ask_many, gateway_to, ignore, profile_of, request


def test_a_script_gives_each_kind_of_reply_and_then_a_clear_error():
    files = [{"path": "a.py", "content": "é"}]
    call = AIMessage("", tool_calls=[{"name": "read_file", "args": {"path": "a.py"}, "id": "1"}])
    model = ScriptedModel(replies=["text", files, call, ConnectionResetError(), "again", KeyError("boom")])
    gateway = open_gateway(model, patience=QUICK)
    assert model.invoke("first").text == "text"
    assert json.loads(ask(gateway, schema=SCHEMA).text) == files
    assert '"required": ["a"]' in model.requests[1][-1].text
    assert ask(gateway, on_text=ignore, tools=[READ_FILE]).message.tool_calls == call.tool_calls
    assert ask(gateway).text == "again"
    with pytest.raises(ModelError, match="boom"):
        ask(gateway)
    with pytest.raises(ModelError, match="script ran out"):
        ask(gateway)


@pytest.mark.parametrize(
    "model",
    [
        FakeListChatModel(responses=["x = 1"]),
        FakeListChatModel(responses=["x = 1"]).bind(stop=["never"]),
        GenericFakeChatModel(messages=iter(["x = 1"])),
    ],
)
def test_langchains_fakes_work_with_no_finish_reason_or_usage(model):
    gateway, seen = open_gateway(model), []
    reply = ask(gateway, on_text=seen.append, temperature=0.5, max_tokens=9)
    assert (reply.text, reply.complete, seen) == ("x = 1", True, ["x = 1"])
    assert gateway.usage == {"calls": 1, "input_tokens": 3, "output_tokens": 2}
    assert not profile_of(gateway).streams
    with pytest.raises(ToolsRefusedError):
        ask(gateway, tools=[READ_FILE])


def test_a_callers_chatopenai_is_hardened_and_left_as_it_was():
    with MockServer([Answer("{", finish_reason="length"), *[Failure(500)] * 20]) as server:
        options = {"max_tokens": 77, "temperature": 0.1, "extra_body": {"top_k": 4}, "default_headers": {"x-team": "a"}}
        model = ChatOpenAI(model="mine", base_url=server.url, api_key="sk-callers-key", **options)
        before = dict(vars(model))
        gateway = open_gateway(model, patience=Patience(first_pause=0.001, tries=2))
        assert not ask(gateway, schema=SCHEMA, temperature=0.9).complete
        with pytest.raises(ModelError):
            ask(gateway)  # on a second event loop
    assert len(server.requests) == 3
    assert [server.requests[0][key] for key in ("model", "max_tokens", "temperature", "top_k")] == ["mine", 77, 0.1, 4]
    assert (server.headers[0]["authorization"], server.headers[0]["x-team"]) == ("Bearer sk-callers-key", "a")
    assert (type(model), vars(model), model.root_async_client.max_retries) == (ChatOpenAI, before, 2)


def test_streamed_text_grows_and_hides_reasoning():
    seen = []
    gateway = open_gateway(ScriptedModel(replies=[f"<think>{'hm ' * 30}</think>\n{'x' * 90}"] * 2))
    assert ask(gateway, on_text=seen.append).text == seen[-1] == "x" * 90
    assert len(seen) > 1
    assert set("".join(seen)) == {"x"}
    assert not profile_of(open_gateway(ScriptedModel(), stream=False)).streams


def test_one_limit_holds_across_threads_and_loops():
    async def run(gateway):
        return await asyncio.gather(*(gateway.session().ask(request(), ignore) for _ in range(4)))

    with MockServer("ok") as server, ThreadPoolExecutor(3) as threads:
        gateway = gateway_to(server, max_in_flight=2)
        list(threads.map(lambda _: asyncio.run(run(gateway)), range(3)))
    assert server.peak <= 2
    assert (gateway.usage["calls"], server.gets) == (12, ["/v1/models"])


def test_the_limit_grows_back_after_a_429():
    throttle = Throttle(64)
    throttle.refused()
    assert throttle.slots.size == 1
    for _ in range(64):
        throttle.succeeded()
    assert throttle.slots.size == 64


def test_queueing_costs_no_deadline_and_a_cancelled_call_frees_its_slot():
    async def respond(messages):
        await asyncio.sleep(60 if messages[0].text == "hang" else 0.05)
        return "ok"

    async def run():
        gateway = open_gateway(ScriptedModel(respond=respond), max_in_flight=1, max_tokens=900, patience=Patience(2))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(gateway.session().ask(request("hang")), 0.02)
        return await asyncio.gather(*(gateway.session().ask(request()) for _ in range(45)))

    assert [reply.text for reply in asyncio.run(run())] == ["ok"] * 45


def test_the_shared_cap_holds_with_many_calls_in_flight():
    with MockServer(Answer("ok", usage=(100, 900))) as server:
        gateway = gateway_to(server, max_in_flight=64, max_tokens=5000)
        results = ask_many(gateway, 64)
    assert gateway.usage == {"calls": 5, "input_tokens": 500, "output_tokens": 4500}
    assert sum(isinstance(result, SharedBudgetError) for result in results) == 59


def test_a_session_counts_on_from_earlier_usage():
    earlier = {"calls": 1, "input_tokens": 90, "output_tokens": 9}
    gateway = open_gateway(ScriptedModel(respond=lambda _: "ok"))
    session = gateway.session(earlier, max_tokens=100)
    asyncio.run(session.ask(request()))
    with pytest.raises(BudgetError, match="100 tokens") as caught:
        asyncio.run(session.ask(request()))
    assert not isinstance(caught.value, SharedBudgetError)
    assert (earlier["calls"], session.usage["calls"], gateway.usage["calls"]) == (1, 2, 1)


def test_a_journal_pays_for_nothing_twice(tmp_path):
    def rerun(**options):
        session = gateway_to(server).session(journal=tmp_path / "journal")
        reply = asyncio.run(session.ask(request(tools=[READ_FILE], **options)))
        return reply.text, reply.message.tool_calls, session.usage

    with MockServer([Answer("one", [("read_file", {"path": "a"})]), "two", "three"]) as server:
        assert rerun() == rerun()
        (entry,) = (tmp_path / "journal").iterdir()
        assert server.settings.api_key not in entry.read_text()
        assert rerun(sample=1)[0] == "two"
        entry.write_text('{"version": 1, "te')
        assert rerun()[0] == "three"
        entry.write_text('{"version": 2}')
        with pytest.raises(UsageError, match="version 2"):
            rerun()


def test_the_hosts_callbacks_see_each_call_and_no_key():
    class Recorder(BaseCallbackHandler):
        def on_chat_model_start(self, *args, **kwargs):
            started.append(repr((args, kwargs)))

    async def node(_):
        await gateway.session().ask(request())
        await gateway.session().ask(request(), ignore)

    started = []
    with MockServer("ok") as server:
        gateway = gateway_to(server)
        asyncio.run(RunnableLambda(node).ainvoke(None, {"callbacks": [Recorder()]}))
    assert server.headers[0]["authorization"] == f"Bearer {server.settings.api_key}"
    assert len(started) == 2
    assert server.settings.api_key not in "".join(started)
