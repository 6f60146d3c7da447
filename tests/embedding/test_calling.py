"""invoke, ainvoke, batch, streams and callbacks."""

import asyncio
import json

import pytest
from langchain_openai import ChatOpenAI
from pydantic import TypeAdapter

from examples import callbacks, model_tokens, progress_events, running_loop, several_jobs, two_graphs
from examples.demo import greeter, project
from graphwright import build_graph
from graphwright.errors import UsageError
from graphwright.events import Event
from graphwright.files import Workspace
from graphwright.testing import ScriptedModel
from tests.embedding.support import JOB, PATHS, best_status, greeting_in
from tests.mock_server import Answer, MockServer, prompt_of

PLAN = {"files": [{"path": path} for path in PATHS]}


def test_progress_events_follow_each_file_and_check(ws, capsys):
    progress_events.main(ws)
    lines = capsys.readouterr().out.splitlines()
    assert lines.index("greet.py: generated") < lines.index("syntax: passed") < lines.index("greet.py: written")
    assert lines[-2].startswith(f"{best_status()}: ")
    assert greeting_in(ws) == "Hello, Ada!"


def test_events_match_their_types_and_arrive_while_the_model_still_works(ws):
    async def scenario():
        heard = asyncio.Event()

        async def respond(messages):
            await heard.wait()
            return project()

        graph = build_graph(ScriptedModel(replies=[PLAN], respond=respond), ws, verify=False)
        events = []
        async for event in graph.astream(JOB, stream_mode="custom"):
            events.append(event)
            heard.set()
        return events

    events = asyncio.run(asyncio.wait_for(scenario(), 60))
    assert TypeAdapter(list[Event]).validate_python(events, strict=True) == events
    stages = [event["stage"] for event in events if event.get("path") == "greet.py"]
    assert stages == ["planned", "generating", "generated", "written"]


def test_the_models_text_streams_in_pieces(ws, capsys):
    model_tokens.main(ws)
    pieces = [line.removeprefix("generate_files: ") for line in capsys.readouterr().out.splitlines()]
    assert len(pieces) > 1
    assert json.loads("".join(pieces)) == project()


@pytest.mark.parametrize("finish_reason", ["stop", "length"])
def test_a_servers_text_streams_and_a_cut_reply_is_still_not_written(ws, finish_reason):
    with MockServer(Answer(json.dumps(project()), finish_reason=finish_reason)) as server:
        graph = build_graph(ChatOpenAI(model="mock", base_url=server.url, api_key="key"), ws, verify=False)
        chunks = [chunk.text for chunk, _ in graph.stream(JOB, stream_mode="messages") if chunk.text]
    assert len(chunks) > len(server.requests)
    assert "".join(chunks) == json.dumps(project()) * len(server.requests)
    assert (ws / "greet.py").exists() == (finish_reason == "stop")


def test_invoke_works_inside_a_running_loop(ws):
    asyncio.run(running_loop.main(ws))
    assert greeting_in(ws / "sync") == greeting_in(ws / "async") == "Hello, Ada!"


def test_one_graph_serves_one_loop_after_another(ws):
    with MockServer(lambda _: project()) as server:
        graph = build_graph(ChatOpenAI(model="mock", base_url=server.url, api_key="key"), ws, verify=False)
        results = [asyncio.run(graph.ainvoke(JOB | {"project": name})) for name in "ab"] + [graph.invoke(JOB)]
    assert [result["written_files"] for result in results] == [PATHS] * 3
    assert len(server.requests) == 3


def test_batch_keeps_its_order_and_contains_a_bad_job(ws, capsys):
    several_jobs.main(ws)
    assert capsys.readouterr().out.split() == ["first", "UnsafePathError", "second"]
    assert greeting_in(ws / "first") == greeting_in(ws / "second") == "Hello, Ada!"
    assert not (ws.parent / "outside").exists()


def test_abatch_gives_each_job_its_own_run_and_account(ws):
    results = asyncio.run(build_graph(greeter(), ws, verify=False).abatch([JOB | {"project": p} for p in "abc"]))
    assert [(result["project"], result["usage"]["calls"]) for result in results] == [("a", 1), ("b", 1), ("c", 1)]
    assert len({result["run_id"] for result in results}) == 3


def test_callbacks_see_generation_and_repair(ws, capsys):
    callbacks.main(ws)
    assert capsys.readouterr().out == "2 calls: ['generate_files', 'repair']\n"
    assert greeting_in(ws) == "Hello, Ada!"


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
@pytest.mark.parametrize("given_as", ["name", "object"])
def test_callbacks_see_each_parallel_call_to_a_server_once(ws, monkeypatch, method, given_as):
    log = callbacks.CallLog()
    with MockServer(lambda body: project() if "<plan>" in prompt_of(body) else PLAN) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        model = "mock" if given_as == "name" else ChatOpenAI(model="mock", base_url=server.url, api_key="key")
        result = getattr(build_graph(model, ws, verify=False), method)(JOB, {"callbacks": [log]})
        result = asyncio.run(result) if method == "ainvoke" else result
    assert log.nodes == ["generate_files"] * 3
    assert len(server.requests) == result["usage"]["calls"] == 3


def test_two_graphs_share_nothing(ws, capsys):
    asyncio.run(two_graphs.main(ws))
    assert capsys.readouterr().out == "english 1\nfrench 1\n"
    assert [greeting_in(ws / name) for name in ("english", "french")] == ["Hello, Ada!", "Bonjour, Ada!"]
    assert [len(list(Workspace(ws / name).runs())) for name in ("english", "french")] == [1, 1]


def test_a_forgotten_key_names_both_choices_and_downloads_nothing(ws, monkeypatch):
    monkeypatch.chdir(ws)
    with pytest.raises(UsageError, match=r"OPENAI_API_KEY.*embedded"):
        build_graph()
    assert not list(ws.iterdir())
