"""Run one tool on one requirement, against a server of the benchmark's, within a time limit."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import sys
import time
from asyncio.subprocess import Process
from dataclasses import dataclass
from pathlib import Path

from starlette.types import ASGIApp

from benchmarks import task_sets
from benchmarks.contenders import Contender
from benchmarks.loopback import base_url, listen, serving
from graphwright.errors import SandboxError

NAMESPACE_PORT = 8000
GRACE_SECONDS = 5


@dataclass(frozen=True)
class Attempt:
    project: Path
    stdout: str
    exit_code: int | None  # None: ended by the time limit
    seconds: float


async def attempt(tool: Contender, requirement: str, folder: Path, app: ASGIApp, model: str, limit: float) -> Attempt:
    """Leave `project/`, `stdout.txt` and `stderr.txt` in a new folder."""
    folder = folder.resolve()
    project = folder / "project"
    project.mkdir(parents=True)
    if tool.requirement_file:
        (project / tool.requirement_file).write_text(requirement, encoding="utf-8")
    task_sets.write_files(project, tool.given_files)
    command = tool.arguments(requirement=requirement, folder=str(project), model=model)
    async with contextlib.AsyncExitStack() as stack:
        if tool.isolated:
            process, listener = await _start_isolated(tool, command, folder, model)
        else:
            listener = listen()
            process = await _start(tool, command, folder, {**os.environ, **_settings(base_url(listener), model)})
        started = time.perf_counter()
        await stack.enter_async_context(serving(app, listener))
        stack.push_async_callback(_end, process)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(tool.stdin.encode()), limit)
        exit_code, seconds = process.returncode, time.perf_counter() - started
    stdout = (folder / "stdout.txt").read_text("utf-8", "replace")
    return Attempt(project / tool.subfolder, stdout, exit_code, seconds)


def _settings(url: str, model: str) -> dict[str, str]:
    return {
        "OPENAI_BASE_URL": url,
        "OPENAI_API_BASE": url,
        "OPENAI_API_KEY": "unused",
        "OPENAI_MODEL": model,
        "LANGSMITH_TRACING": "false",
        "LANGCHAIN_TRACING_V2": "false",
    }


async def _start(
    tool: Contender, command: list[str], folder: Path, variables: dict[str, str], pass_fds: tuple[int, ...] = ()
) -> Process:
    with (folder / "stdout.txt").open("wb") as stdout, (folder / "stderr.txt").open("wb") as stderr:
        return await asyncio.create_subprocess_exec(
            *command,
            cwd=folder / "project",
            env={**variables, **tool.variables},
            stdin=asyncio.subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=True,
        )


async def _start_isolated(
    tool: Contender, command: list[str], folder: Path, model: str
) -> tuple[Process, socket.socket]:
    """Start a peer with loopback only, none of the user's variables, and nothing writable but its project and home."""
    if not shutil.which("bwrap"):
        raise SandboxError("peers run in a network namespace, which needs bubblewrap")
    home, project = folder / "home", folder / "project"
    home.mkdir()
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}
    variables |= _settings(f"http://127.0.0.1:{NAMESPACE_PORT}/v1", model)
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            wrapped = [
                "bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev",
                "--proc", "/proc", "--tmpfs", task_sets.FOLDER, "--bind", project, project, "--bind", home, home,
                "--chdir", project, sys.executable, "-IS", Path(__file__).with_name("inside_namespace.py"),
                theirs.fileno(), NAMESPACE_PORT, *command,
            ]  # fmt: skip
            process = await _start(tool, list(map(str, wrapped)), folder, variables, (theirs.fileno(),))
        _, descriptors, _, _ = socket.recv_fds(ours, 1, 1)
    if not descriptors:
        await process.wait()
        raise SandboxError(f"no network namespace: {(folder / 'stderr.txt').read_text().strip()}")
    return process, socket.socket(fileno=descriptors[0])


async def _end(process: Process) -> None:
    """Let the tool clean up, then end whatever is left of its process group."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, ending)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), GRACE_SECONDS)
