"""`graphwright mcp` as a process, driven by the official client."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types

from examples.demo import REQUIREMENT, project
from graphwright.files import Workspace
from tests.agent.script import SANDBOX, files
from tests.mock_server import STALL, MockServer

COMMAND = ["-m", "graphwright", "mcp", "--sandbox", SANDBOX]
GREETER = {each["path"]: each["content"] for each in project()}


def write(folder, contents):
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


@asynccontextmanager
async def client(ws, *arguments, model=None, **variables):
    strays = []

    async def on_message(message):
        if isinstance(message, Exception):
            strays.append(message)

    variables |= {"OPENAI_BASE_URL": model.url, "GRAPHWRIGHT_MODEL": "mock"} if model else {}
    program = StdioServerParameters(
        command=sys.executable, args=[*COMMAND, "-w", str(ws), *arguments], env=os.environ | variables, cwd=ws.parent
    )
    async with (
        asyncio.timeout(300),
        stdio_client(program, sys.__stderr__) as streams,
        ClientSession(*streams, message_handler=on_message) as session,
    ):
        await session.initialize()
        yield session
    assert strays == [], "only protocol may reach stdout"


async def result_of(session, tool, progress=None, **arguments):
    async def note(_step, _total, line):
        progress.append(line)

    result = await session.call_tool(tool, arguments, progress_callback=None if progress is None else note)
    assert not result.isError, result.content
    assert json.loads(result.content[0].text) == result.structuredContent
    return result.structuredContent


async def refusal_of(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.isError
    return result.content[0].text


def test_new_then_check_then_fix(ws):
    async def main(model):
        async with client(ws, model=model) as session:
            assert [tool.name for tool in (await session.list_tools()).tools] == ["new", "fix", "check"]
            progress = []
            made = await result_of(session, "new", progress, requirement=REQUIREMENT, folder="app")
            assert made["status"] == "verified" and "greet.py" in made["written_files"]
            assert "greet.py: written" in progress

            write(ws, {"app/greet.py": GREETER["greet.py"].replace("Hello", "Bye")})
            checked = await result_of(session, "check", folder=str(ws / "app"))
            assert checked["status"] == "failing" and "test_greet" in str(checked["errors"])

            assert '+    return f"Hello' in (await result_of(session, "fix", folder="app"))["patch"]
            assert "Bye" in (ws / "app/greet.py").read_text()
            assert (await result_of(session, "fix", folder="app", apply=True))["written_files"] == ["greet.py"]

    with MockServer([project(), project()[:1], project()[:1]]) as model:
        asyncio.run(main(model))
    assert (ws / "app/greet.py").read_text() == GREETER["greet.py"]


def test_it_stays_in_its_folder_and_keeps_secrets_from_the_caller(ws, tmp_path):
    write(tmp_path / "other", GREETER)
    write(ws, GREETER | {"server.key": "hunter2", ".env": "TOKEN=hunter2"})
    (ws / "link").symlink_to(tmp_path / "other")

    async def main():
        async with client(ws) as session:
            for tool, more in [("check", {}), ("fix", {}), ("new", {"requirement": REQUIREMENT})]:
                for folder in ("../other", str(tmp_path / "other"), f"{ws}/../other", "link", "link/new", "~", ".git"):
                    assert repr(folder) in await refusal_of(session, tool, folder=folder, **more)
            assert "no folder" in await refusal_of(session, "check", folder="absent")
            assert "allow_package" in await refusal_of(session, "check", allow_package=["anything"])
            assert "requirement" in await refusal_of(session, "new")
            assert (await result_of(session, "check"))["status"] == "verified"
            shown = str(await result_of(session, "check", check="cat greet.py server.key .env"))
            assert "Hello" in shown and "hunter2" not in shown

    asyncio.run(main())
    assert files(tmp_path / "other") == GREETER


@pytest.mark.skipif(SANDBOX == "none", reason="a template needs a sandbox")
def test_only_the_servers_flag_offers_a_template(ws, tmp_path):
    for folder in (tmp_path / "house", ws / "callers"):
        write(folder, GREETER | {"copier.yml": "owner:\n  type: str\n", "LICENSE.jinja": "{{ owner }}"})

    async def main():
        async with client(ws, "--template", "house") as session:
            for source in ("callers", str(ws / "callers")):
                assert "it has house" in await refusal_of(session, "new", template=source, folder="app")
            assert "owner" in await refusal_of(session, "new", template="house", folder="app")
            made = await result_of(session, "new", template="house", data={"owner": "{{ 7 * 7 }}"}, folder="app")
            assert (made["status"], made["usage"]["calls"]) == ("verified", 0)

    asyncio.run(main())
    assert (ws / "app/LICENSE").read_text() == "{{ 7 * 7 }}"


def test_only_the_servers_flag_vouches_for_a_package(ws):
    name = "quux-greeter-kit"
    wanted = [*project(), {"path": "requirements.txt", "content": f"{name}\n"}]

    async def main(model, index):
        write(ws / "listed", GREETER | {"requirements.txt": f"--index-url {index.url}\n{name}\n"})
        write(ws / "linked", GREETER | {"requirements.txt": f"six @ {index.url}/six-1.0-py3-none-any.whl\n"})
        write(ws / "indexed", GREETER | {"requirements.txt": f"--index-url {index.url}\npytest\n"})
        async with client(ws, "--allow-package", "another", model=model) as session:
            assert f"--allow-package {name}" in str((await result_of(session, "check", folder="listed"))["errors"])
            assert "never followed" in str((await result_of(session, "check", folder="linked"))["errors"])
            assert (await result_of(session, "check", folder="indexed"))["status"] == "verified"
            made = await result_of(session, "new", folder="made", requirement=f"{REQUIREMENT}. pip install {name}")
            assert made["status"] == "failing" and f"--allow-package {name}" in str(made["errors"])
            assert f"--allow-package {name}" in str(await session.call_tool("fix", {"folder": "listed"}))
        assert index.gets == []
        async with client(ws, "--allow-package", name, UV_DEFAULT_INDEX=index.url) as session:
            await session.call_tool("check", {"folder": "listed"})
        assert index.gets

    with MockServer(lambda _: wanted) as model, MockServer("") as index:
        asyncio.run(main(model, index))


def test_a_cancelled_call_stops_and_the_server_goes_on(ws):
    async def main(model):
        async with client(ws, model=model) as session:
            call = asyncio.create_task(session.call_tool("new", {"requirement": REQUIREMENT}))
            while not model.requests:
                await asyncio.sleep(0.02)
            cancel = types.CancelledNotification(params=types.CancelledNotificationParams(requestId=1))
            await session.send_notification(types.ClientNotification(cancel))
            with pytest.raises(McpError, match="cancelled"):
                await call
            while Workspace(ws).runs()[0].status != "aborted":
                await asyncio.sleep(0.02)
            assert files(ws) == {}
            assert (await result_of(session, "new", requirement=REQUIREMENT))["status"] == "verified"

    with MockServer([STALL, project()]) as model:
        asyncio.run(main(model))


def test_a_signal_ends_an_idle_server(ws):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *COMMAND], cwd=ws, **pipes) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGTERM)
        server.wait(30)
        assert server.stdout.read() == ""
