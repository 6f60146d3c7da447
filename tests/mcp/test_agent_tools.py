"""`agent --mcp`, with a real server process."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from graphwright.agent import build_agent
from graphwright.agent.mcp_tools import mcp_servers
from graphwright.cli import main, terminal
from graphwright.errors import GraphwrightError, UsageError
from graphwright.models import open_gateway
from graphwright.testing import ScriptedModel
from tests.agent.script import call, observations, run
from tests.mock_server import LLAMA_CPP, Answer, MockServer

NOTES = str(Path(__file__).with_name("notes_server.py"))


def servers_file(folder, name="servers.json", **entry):
    notes = {"command": sys.executable, "args": [NOTES, str(folder)]} | entry
    (folder / name).write_text(json.dumps({"mcpServers": {"notes": notes, "off": {"command": "x", "disabled": True}}}))
    return folder / name


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    return tmp_path_factory.mktemp("outside")


@pytest.fixture(scope="module")
def servers(outside):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NOTES_TOKEN", "given")
        with mcp_servers(servers_file(outside, env={"TOKEN": "${NOTES_TOKEN}"})) as started:
            yield started
    with pytest.raises(ProcessLookupError):
        os.kill(int((outside / "pid").read_text()), 0)


def seen(ws, servers, *calls, **options):
    return observations(run(ws, *calls, "Done.", mcp=servers, **options))


def test_a_server_gets_only_its_own_variables_and_its_results_are_cut_and_logged(ws, servers):
    asks = [call("notes_read_file", variable=name) for name in ("TOKEN", "NOTES_TOKEN")]
    given, other, flood = seen(ws, servers, *asks, call("flood"))
    assert given == "given" and other.startswith("Failed") and len(flood) < 60_000
    log = (ws / ".graphwright/log.jsonl").read_text()
    assert log.count("notes_read_file") >= 2 and "flood" in log


def test_a_tool_that_acts_runs_only_if_it_is_allowed_and_approved(ws, servers, outside):
    save = call("save", config="a")
    assert "nobody is here to approve" in seen(ws, servers, save)[0]
    assert "not a tool here" in seen(ws, servers, save, overwrite=True, allow=["flood"])[0]
    assert "not a tool here" in seen(ws, servers, save, overwrite=True, read_only=True)[0]
    with pytest.raises(UsageError, match="a read-only agent cannot have save"):
        seen(ws, servers, allow=["save"], read_only=True)
    assert not (outside / "saved").exists()
    assert [seen(ws, servers, save, overwrite=True) for _ in range(2)] == [["1 saved"], ["2 saved"]]


def test_a_model_without_tool_calling_can_use_them(ws, servers):
    actions = [{"name": "notes_read_file", "arguments": {"variable": "TOKEN"}}]
    with MockServer([*actions, {"name": "finish", "arguments": {"answer": "Read."}}], LLAMA_CPP) as model:
        agent = build_agent(open_gateway("tiny", settings=model.settings), ws, mcp=servers)
        assert observations(agent.invoke({"task": "Look up the token"})) == ["given"]
    assert "notes_read_file" in json.dumps(model.requests[0])


def command(ws, monkeypatch, script, *arguments):
    monkeypatch.chdir(ws)
    with MockServer(script) as model, pytest.raises(SystemExit) as ended:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        main(["agent", "Take notes", "--model", "mock", *map(str, arguments)])
    return ended.value.code


def test_at_a_terminal_each_call_is_shown_and_asked_about(ws, tmp_path, monkeypatch, capsys):
    answers = iter([True, False, True])
    monkeypatch.setattr("graphwright.cli.agent.is_interactive", lambda: True)
    monkeypatch.setattr(terminal, "confirm", lambda _: next(answers))
    script = [*(Answer(tool_calls=[("save", {"config": note})]) for note in "abc"), "Saved."]
    assert command(ws, monkeypatch, script, "--mcp", servers_file(tmp_path)) == 0
    assert (tmp_path / "saved").read_text() == "a c"
    assert 'save {"config": "b"}' in capsys.readouterr().err


def test_a_projects_own_file_is_not_loaded(ws, monkeypatch):
    for name in (".mcp.json", "mcp.json"):
        servers_file(ws, name)
    assert command(ws, monkeypatch, ["Nothing to do."]) == 0
    assert not (ws / "pid").exists()


def test_a_server_that_dies_is_named_and_the_turn_goes_on(ws, tmp_path):
    with mcp_servers(servers_file(tmp_path, autoApprove=["save"])) as servers:
        saved, *failures = seen(ws, servers, call("save", config="a"), call("die"), call("flood"))
    assert saved == "1 saved" and len(failures) == 2
    assert all("'notes' failed" in each and "it has ended (its last words: out of ink)" in each for each in failures)


def test_a_server_that_hangs_is_given_up_on_and_ended(ws, tmp_path):
    with mcp_servers(servers_file(tmp_path)) as servers:
        servers.connections[0].entry.timeout = 0.2
        assert "'notes' gave no answer in hang" in seen(ws, servers, call("hang"))[0]
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_call_that_is_cut_short_is_logged(ws, tmp_path):
    async def interrupt(servers):
        agent = build_agent(ScriptedModel(replies=[call("hang")]), ws, mcp=servers)
        turn = asyncio.ensure_future(agent.ainvoke({"messages": [("user", "Wait")]}))
        while not (turn.done() or (tmp_path / "hanging").exists()):
            await asyncio.sleep(0.02)
        turn.cancel()
        await asyncio.wait([turn])

    with mcp_servers(servers_file(tmp_path)) as servers:
        asyncio.run(interrupt(servers))
    lines = map(json.loads, (ws / ".graphwright/log.jsonl").read_text().splitlines())
    assert ("hang", "interrupted") in [(line["event"], line["outcome"]) for line in lines]


def test_a_server_over_http(ws, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    file = servers_file(tmp_path, command="", url=f"http://127.0.0.1:{port}/mcp")
    with subprocess.Popen([sys.executable, NOTES, tmp_path, str(port)], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("running on" in line for line in server.stderr)
            with mcp_servers(file) as servers:
                assert seen(ws, servers, call("save", config="a"), overwrite=True) == ["1 saved"]
        finally:
            server.kill()
    with pytest.raises(GraphwrightError, match="'notes' failed while starting"), mcp_servers(file):
        pass


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"command": "/no/such/program"}, "'notes' failed while starting: .*No such file"),
        ({"args": ["-c", "exit('no licence')"]}, r"'notes' failed while starting: .*no licence"),
        ({"args": ["-c", "import sys; sys.stdin.read()"], "timeout": 0.2}, "'notes' gave no answer while starting"),
        ({"command": ""}, "mcpServers.notes: .*either a command or a url"),
        ({"args": "--help"}, "mcpServers.notes.args: "),
        ({"env": {"TOKEN": "${NOT_SET_ANYWHERE}"}}, "NOT_SET_ANYWHERE is not set"),
    ],
)
def test_what_keeps_a_server_from_starting_is_named(tmp_path, entry, message):
    with pytest.raises(GraphwrightError, match=message) as raised, mcp_servers(servers_file(tmp_path, **entry)):
        pass
    assert raised.value.exit_code == 2
