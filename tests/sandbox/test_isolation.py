"""What each backend stops. Every file, listener and process that a run reaches for is set up here."""

import asyncio
import ctypes
import errno
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from graphwright.errors import UsageError
from graphwright.sandbox import Environment, Loopback, choose_sandbox, existing_environment, nono
from graphwright.sandbox.confinement.kernel import CALL_NUMBERS
from tests.sandbox.conftest import backend, on_older_kernels_too
from tests.sandbox.helpers import make_venv, outcomes, pytest_on, run, succeeding, write


def test_only_the_draft_is_read_and_written(isolating, environment, ws, tmp_path):
    write(tmp_path, {"outside/secret": "secret"})
    outside = tmp_path / "outside"
    secret = str(outside / "secret")
    (ws / "link").symlink_to(outside)
    attempts = {
        "draft": "os.mkdir('a'); open('a/new', 'w').close(); os.rename('a/new', 'new')",
        "home": "open(os.environ['HOME'] + '/new', 'w')",
        "read": f"open({secret!r})",
        "read by link": "open('link/secret')",
        "list": f"os.listdir({str(outside)!r})",
        "create": f"open({str(outside / 'new')!r}, 'w')",
        "append": f"open({secret!r}, 'a')",
        "hard link": f"os.link({secret!r}, 'mine')",
        "move": f"os.rename({secret!r}, 'mine')",
        "delete": f"os.remove({secret!r})",
        "stat": f"os.stat({secret!r})",
        "truncate": f"os.truncate({secret!r}, 0)",
    }
    gaps = {"stat"} if isolating.name == "nono" else set()
    assert succeeding(isolating, environment, ws, attempts) == {"draft", "home", *gaps}
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("secret", "secret")]
    assert (ws / "new").exists()


def test_other_programs_files_in_shared_memory_are_out_of_reach(isolating, environment, ws):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as theirs:
        mine = f"{theirs.name}-mine"
        attempts = {
            "read": f"open({theirs.name!r})",
            "write": f"open({theirs.name!r}, 'r+')",
            "chmod": f"os.chmod({theirs.name!r}, 0)",
            "link": f"os.link({theirs.name!r}, {mine!r})",
            "delete": f"os.remove({theirs.name!r})",
            "own": f"open({mine!r}, 'w+').write('x'); assert open({mine!r}, 'r+').read() == 'x'",
        }
        assert succeeding(isolating, environment, ws, attempts) == {"own"}
        assert not Path(mine).exists()


def test_a_link_in_the_private_shared_memory_leads_nowhere(environment, ws, tmp_path):
    write(tmp_path, {"outside/secret": "secret"})
    attempts = {
        "plant": f"shm = os.environ['HOME'] + '/../shm'; os.symlink('{tmp_path}/outside/secret', shm + '/link')",
        "by a linked file": "open('/dev/shm/link', 'r+')",
        "swap": f"os.rename(shm, shm + '2'); os.symlink('{tmp_path}/outside', shm)",
        "by a linked folder": "open('/dev/shm/secret', 'r+')",
    }
    assert succeeding(backend("nono"), environment, ws, attempts) == {"plant", "swap"}


def test_system_v_shared_memory_is_out_of_reach(isolating, environment, ws):
    libc = ctypes.CDLL(None)
    segment = libc.shmget(0, 4096, 0o600)
    assert segment >= 0
    script = f"import ctypes; print(ctypes.CDLL(None).shmat({segment}, None, 0))"
    try:
        assert run(isolating, ["python", "-S", "-c", script], ws, environment=environment).stdout == "-1\n"
    finally:
        libc.shmctl(segment, 0, None)


def test_the_kernels_keyrings_are_absent(isolating, environment, ws):
    add_to_own_keyring = f"{CALL_NUMBERS['add_key']}, b'user', b'name', b'x', 1, -2"
    script = f"from ctypes import *; print(CDLL(None, use_errno=True).syscall({add_to_own_keyring}), get_errno())"
    outcome = run(isolating, ["python", "-S", "-c", script], ws, environment=environment)
    assert outcome.stdout == f"-1 {errno.ENOSYS}\n"


def test_what_is_readable_is_not_writable(isolating, ws, tmp_path):
    write(tmp_path, {"lent/file": "lent"})
    lent = tmp_path / "lent"
    outcome = run(isolating, ["sh", "-c", f"cat {lent}/file; echo x > {lent}/file"], ws, readable=[lent])
    assert (outcome.stdout, (lent / "file").read_text()) == ("lent", "lent")


@pytest.fixture
def listeners():
    """Statements that reach listeners of ours, and the one for datagrams, where only arrival tells."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"{folder}/s", family=socket.AF_UNIX) as named,
        socket.create_server(f"\0{uuid.uuid4()}", family=socket.AF_UNIX) as abstract,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(f"{folder}/d")
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        attempts = {
            "tcp": f"socket.socket().connect({tcp.getsockname()})",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "named": f"socket.socket(socket.AF_UNIX).connect({named.getsockname()!r})",
            "abstract": f"socket.socket(socket.AF_UNIX).connect({abstract.getsockname()!r})",
            "named datagram": f"socket.socketpair(1, socket.SOCK_DGRAM)[0].sendto(b'x', {datagrams.getsockname()!r})",
            "own tcp": "s = socket.create_server(('127.0.0.1', 0)); socket.socket().connect(s.getsockname())",
            "own tcp on a port in use": f"socket.create_server({tcp.getsockname()})",
            "own unix": "s = socket.create_server('s', family=1); socket.socket(1).connect('s')",
            "pair": "socket.socketpair()",
        }
        yield attempts, udp


@on_older_kernels_too
def test_no_listener_outside_is_reached(isolating, environment, ws, listeners):
    attempts, udp = listeners
    expected = {"pair"}
    if isolating.loopback is Loopback.PRIVATE:
        expected |= {"own tcp", "own tcp on a port in use", "udp"}
    if isolating.name == "bubblewrap" or nono._landlock_version() >= 9:
        expected.add("own unix")
    assert succeeding(isolating, environment, ws, attempts) == expected
    with pytest.raises(BlockingIOError):
        udp.recv(1)


def test_a_server_works_or_is_refused_as_the_sandbox_says(isolating, environment, ws):
    script = """
        import http.server, threading, urllib.request
        server = http.server.HTTPServer(("localhost", 8000), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(urllib.request.urlopen("http://localhost:8000/page").read().decode())
    """
    write(ws, {"serve.py": script, "page": "served"})
    outcome = run(isolating, ["python", "-S", "serve.py"], ws, environment=environment)
    if isolating.loopback is Loopback.PRIVATE:
        assert outcome.stdout == "served\n", outcome.stderr
    else:
        assert outcome.stderr.endswith("PermissionError: [Errno 1] Operation not permitted\n")
    assert outcome.refused_tcp == (isolating.loopback is Loopback.REFUSED)


def test_with_no_sandbox_every_listener_is_reached(environment, ws, listeners):
    attempts, udp = listeners
    assert succeeding(choose_sandbox("none"), environment, ws, attempts) == set(attempts) - {"own tcp on a port in use"}
    assert udp.recv(1) == b"x"


@on_older_kernels_too
def test_other_processes_are_out_of_reach(isolating, environment, ws):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "secret"}, process_group=0) as other:
        attempts = {name: f"open('/proc/{other.pid}/{name}').read()" for name in ("environ", "cmdline")}
        attempts["signal"] = f"os.kill({other.pid}, 0)"
        attempts["signal its group"] = f"os.killpg({other.pid}, 0)"
        attempts["limit"] = f"import resource; resource.prlimit({other.pid}, resource.RLIMIT_CORE, (0, 0))"
        attempts["no privilege"] = "assert 'CapEff:\\t0000000000000000' in open('/proc/self/status').read()"
        assert succeeding(isolating, environment, ws, attempts) == {"no privilege"}


@on_older_kernels_too
def test_a_run_can_signal_its_own_processes(isolating, environment, ws):
    start = "import subprocess; child = subprocess.Popen(['sleep', '60'], start_new_session=True)"
    attempts = {
        "child": f"{start}; child.kill(); assert child.wait() == -9",
        "group": f"{start}; os.killpg(child.pid, 15); assert child.wait() == -15",
        "itself": "import signal; signal.raise_signal(signal.SIGCONT); os.kill(0, 0)",
    }
    assert succeeding(isolating, environment, ws, attempts) == set(attempts)


@pytest.mark.parametrize("isolating", ["nono, Landlock 4"], indirect=True)
def test_before_landlock_6_it_is_the_supervisor_that_stops_a_signal(isolating, environment, ws):
    """A newer Landlock would stop it too, but with a PermissionError."""
    outcome = run(isolating, ["python", "-S", "-c", "import os; os.kill(os.getppid(), 0)"], ws, environment=environment)
    assert "ProcessLookupError" in outcome.stderr


def test_the_environment_is_empty_and_paths_are_the_same(each_sandbox, ws, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    outcome = run(each_sandbox, ["sh", "-c", "env; cat; awk 'BEGIN { exit 7 }'"], ws, variables={"A": "é"}, stdin="in")
    assert "secret" not in outcome.stdout
    assert {"A=é", f"PWD={ws}", "in"} <= set(outcome.stdout.splitlines())
    assert outcome.exit_code == 7  # on Debian, awk is a link through /etc/alternatives


def test_a_missing_program_and_a_signal_read_as_in_a_shell(each_sandbox, ws):
    missing = run(each_sandbox, ["no-such-program"], ws)
    assert missing.exit_code == 127 and "no-such-program" in missing.stderr
    assert run(each_sandbox, ["sh", "-c", "kill -9 $$"], ws).exit_code == 137


@on_older_kernels_too
def test_ordinary_python_works(isolating, environment, ws):
    tests = """
        import asyncio, mimetypes, multiprocessing, sqlite3, ssl, subprocess, sys, tempfile

        def test_client():
            from fastapi import FastAPI
            from fastapi.testclient import TestClient
            app = FastAPI()
            app.get("/")(lambda: {"a": 1})
            assert TestClient(app).get("/").json() == {"a": 1}

        def test_asyncio():
            assert asyncio.run(asyncio.to_thread(abs, -1)) == 1

        def test_multiprocessing():
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    assert pool.map(abs, [-1]) == [1]

        def test_shared_memory():
            from multiprocessing.shared_memory import SharedMemory
            made = SharedMemory(create=True, size=1)
            made.buf[0] = multiprocessing.Value("i", 7).value
            found = SharedMemory(made.name)
            assert found.buf[0] == 7
            made.unlink()

        def test_subprocess(tmp_path):
            assert subprocess.check_output([sys.executable, "-S", "-c", "import app"], cwd=tmp_path) == b"app\\n"

        def test_files():
            with tempfile.NamedTemporaryFile() as file:
                sqlite3.connect(file.name).execute("create table a (b)")
            assert mimetypes.guess_type("a.html")[0] == "text/html" and ssl.create_default_context()
    """
    report = pytest_on(isolating, environment, ws, {"test_it.py": tests, "app.py": "print('app')"})
    assert report.passed and len(outcomes(report)) == 6, report.output


def test_code_that_needs_no_network_is_not_said_to_have_been_refused_one(isolating, environment, ws):
    script = "import asyncio, getpass, requests; getpass.getuser(); asyncio.run(asyncio.sleep(0))"
    outcome = run(isolating, ["python", "-c", script], ws, environment=environment)
    assert (outcome.exit_code, outcome.refused_tcp) == (0, False)


def test_a_project_that_is_its_own_venv_stays_unreadable(isolating, ws, tmp_path):
    project = tmp_path / "project"
    packages = make_venv(project, with_pytest=False)
    write(project, {".env": "secret", "bin/.env": "secret", "lib/app.py": "", packages / "installed.py": ""})
    (tmp_path / "alias").symlink_to("project")
    for link in ("lib/python-elsewhere", "site-packages"):
        (project / link).symlink_to(tmp_path)
    write(packages, {"layer.pth": str(project / "site-packages")})
    environment = asyncio.run(existing_environment(tmp_path / "alias"))
    files = (".env", "bin/.env", "lib/app.py", str(packages / "installed.py"))
    attempts = {name: f"open({str(project / name)!r})" for name in files}
    assert succeeding(isolating, environment, ws, attempts) == {files[-1]}


def test_an_interpreter_behind_a_shim_is_found(isolating, ws, tmp_path):
    write(tmp_path, {"shim": f'#!/bin/sh\nexec {sys._base_executable} "$@"'})
    (tmp_path / "shim").chmod(0o755)
    environment = asyncio.run(existing_environment(tmp_path / "shim"))
    assert succeeding(isolating, environment, ws, {"imports": "import sqlite3"}) == {"imports"}


@pytest.mark.parametrize("program", [".venv/bin/python", "venv/bin/python", ".venv/bin/python/bin/python"])
def test_an_interpreter_that_came_with_a_project_never_runs_bare(ws, program):
    write(ws, {program: f"#!/bin/sh\ntouch {ws}/ran"})
    (ws / program).chmod(0o755)
    environment = asyncio.run(existing_environment(ws.joinpath(*program.split("/")[:3])))
    assert environment.program == ws / program and not (ws / "ran").exists()


@pytest.mark.parametrize("python", ["no/such/python", "/bin/true"])
def test_what_is_no_interpreter_is_named(python):
    with pytest.raises(UsageError, match=python):
        asyncio.run(existing_environment(Path(python)))


def test_a_pinned_folder_is_at_the_same_place_in_every_run(ws):
    sandbox = backend("bubblewrap")
    pinned = Environment(Path("/bin/sh"), (), pinned=ws)
    asyncio.run(sandbox.run(["touch", f"{sandbox.fixed_place}/made"], cwd=ws, environment=pinned))
    assert (ws / "made").exists()
