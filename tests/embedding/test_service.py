"""The graph in a server: FastAPI, and LangGraph's own."""

import asyncio
import json
import runpy
import sys
import threading
import traceback
from contextlib import contextmanager

import httpx
import pytest

from examples import web_service
from examples.demo import greeter, project
from graphwright.testing import ScriptedModel
from tests.embedding.support import JOB, PATHS, best_status, greeting_in
from tests.mock_server import MockServer

BLOCKING = ("open", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "os.remove", "fcntl.flock", "subprocess.Popen")


@pytest.fixture(scope="module")
def watching_this_thread():
    """Collects the blocking work done on the calling thread. A hook cannot be removed, so it idles between uses."""
    watched = {}

    def hook(event, arguments):
        if watched and event in BLOCKING and (found := watched.get(threading.get_ident())) is not None:
            stack = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
            is_import = any("importlib" in code.co_filename for code in stack)
            if not is_import and not isinstance(arguments[0], int):  # a number is a pipe
                found.append((event, arguments[0], [code.co_name for code in stack[1:5]]))

    sys.addaudithook(hook)

    @contextmanager
    def watch():
        try:
            yield watched.setdefault(threading.get_ident(), [])
        finally:
            watched.clear()

    return watch


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


def test_the_example_answers_fifty_requests(ws, capsys):
    asyncio.run(web_service.main(ws))
    assert capsys.readouterr().out.splitlines() == [f"p{number} {PATHS}" for number in range(50)]
    assert {greeting_in(ws / f"p{number}") for number in range(50)} == {"Hello, Ada!"}


def test_another_request_is_served_while_fifty_wait_for_the_model(ws):
    async def scenario():
        all_waiting, release = asyncio.Barrier(51), asyncio.Event()

        async def respond(_):
            await all_waiting.wait()
            await release.wait()
            return project()

        async with client_of(web_service.create_app(ScriptedModel(respond=respond), ws, verify=False)) as client:
            fifty = [asyncio.create_task(client.post(f"/projects/p{number}", json=JOB)) for number in range(50)]
            await all_waiting.wait()
            other = await client.post("/projects/other", json={"requirement": " "})
            assert (other.status_code, "empty" in other.text) == (422, True)
            assert not any(request.done() for request in fifty)
            release.set()
            return await asyncio.gather(*fifty)

    responses = asyncio.run(asyncio.wait_for(scenario(), 120))
    assert [response.json()["written_files"] for response in responses] == [PATHS] * 50


def test_a_verified_run_does_its_blocking_work_off_the_loop(ws, watching_this_thread):
    async def scenario():
        async with client_of(web_service.create_app(greeter(), ws)) as client:
            await client.post("/projects/first", json=JOB)  # loads the prompts and builds the environment, once
            with watching_this_thread() as found:
                (ws / "control").mkdir()
                return (await client.post("/projects/second", json=JOB)).json(), found

    result, (control, *found) = asyncio.run(scenario())
    assert result["status"] == best_status()
    assert control[:2] == ("os.mkdir", str(ws / "control"))
    assert not found, "\n".join(map(str, found))


def test_langgraph_json_loads_with_no_key_and_names_a_working_graph(ws, monkeypatch, pytestconfig):
    manifest = json.loads((pytestconfig.rootpath / "langgraph.json").read_text())
    path, name = manifest["graphs"]["graphwright"].split(":")
    monkeypatch.chdir(ws)
    make_graph = runpy.run_path(str(pytestconfig.rootpath / path))[name]
    assert not list(ws.iterdir())

    with MockServer(lambda _: project()) as server:
        (ws / ".env").write_text(f"OPENAI_BASE_URL={server.url}\nGRAPHWRIGHT_MODEL=mock\n")
        graph = asyncio.run(make_graph())
        assert graph is asyncio.run(make_graph())
        assert asyncio.run(graph.ainvoke(JOB))["status"] == best_status()
    assert greeting_in(ws / "workspace") == "Hello, Ada!"
    assert graph.get_input_jsonschema()["required"] == ["requirement"]
    assert "written_files" in graph.get_output_jsonschema()["properties"]
