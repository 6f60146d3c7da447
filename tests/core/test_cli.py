import io
import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from rich.console import Console

from graphwright import build_graph
from graphwright.cli import main, progress
from graphwright.cli.outcome import show_outcome
from graphwright.testing import ScriptedModel
from tests.core.projects import GOOD, REQUIREMENT, RIGHT, SANDBOX, TEST, array, on_disk
from tests.mock_server import Failure, MockServer, prompt_of
from tests.sandbox.helpers import processes_with

ESCAPE = "\x1b]0;title\x07\x1b[2J"


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with MockServer(lambda _: array(GOOD)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", server.settings.api_key)
        monkeypatch.setenv("GRAPHWRIGHT_MODEL", "mock")
        yield server


@pytest.fixture
def run(server, capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_run_ends_with_the_tree_the_evidence_the_cost_and_the_command(run, tmp_path):
    (tmp_path / "mine.py").write_text(TEST)
    code, out, err = run(REQUIREMENT, "--sandbox", SANDBOX, "--tests", "mine.py")
    assert code == 0
    for part in (
        "workspace/calc-add-b/\n├── calc.py\n└── tests/\n    ├── test_calc.py\n    └── test_mine.py\n",
        "verified: your tests: 1 passed; model's tests: 1 passed",
        "1 model call, ",
        "Run it: cd workspace/calc-add-b && python -m pydoc calc",
    ):
        assert part in out
    assert "calc.py: generated\n" in err
    assert "your tests: passed (1 passed)\n" in err


def test_the_printed_command_stops_at_a_step_that_fails(tmp_path, capsys):
    (tmp_path / ".env").write_text("KEY=mine\n")
    (tmp_path / ".env.example").write_text("KEY=\n")
    files = {"main.py": "print(1)\n", ".env.example": "KEY=\n"}
    model = ScriptedModel(replies=[[{"path": path, "content": text} for path, text in files.items()]])
    show_outcome(build_graph(model, tmp_path / "out", verify=False).invoke({"requirement": "Print 1."}), "")
    command = capsys.readouterr().out.partition("Run it: ")[2]
    assert "cp .env.example .env" in command
    (tmp_path / "out").rename(tmp_path / "moved")
    assert subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True).returncode
    assert (tmp_path / ".env").read_text() == "KEY=mine\n"


def test_the_requirement_is_an_argument_a_file_or_stdin_and_each_run_has_its_folder(run, server, tmp_path):
    text = "写 calc"
    (tmp_path / "spec.md").write_text(text, encoding="utf-8-sig")
    for arguments in ([text], ["spec.md"], ["new", "-"], []):
        code, out, _ = run(*arguments, "--no-verify", "--json", stdin=text.encode())
        assert (code, json.loads(out)["requirement"]) == (0, text)
        assert text in prompt_of(server.requests[-1])
    assert {path.name for path in (tmp_path / "workspace").glob("c*")} == {"calc", "calc-2", "calc-3", "calc-4"}


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ([" "], b"", "empty"),
        (["-"], b"", "empty"),
        (["-"], b"caf\xe9", "UTF-8"),
        (["-"], b"x" * 5_000_000, "1,000,000"),
        (["missing.txt"], b"", "no file missing.txt"),
        (["bacth"], b"", "did you mean batch"),
        (["x", "--tests", "missing"], b"", "no test file"),
        (["x", "--no-verify", "--check", "true"], b"", "--no-verify"),
        (["x", "-w", "file/ws"], b"", "cannot write"),
        (["x", "--tests", f"a\n{ESCAPE}"], b"", r"\x1b"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_usage_is_one_line_and_costs_nothing(run, server, tmp_path, arguments, stdin, cause):
    (tmp_path / "file").touch()
    code, out, err = run(*arguments, stdin=stdin)
    assert (code, out, err.count("\n"), server.requests) == (2, "", 1, [])
    assert cause in err


@pytest.mark.skipif(os.geteuid() == 0, reason="root writes anywhere")
def test_a_read_only_folder(run, server, ws):
    ws.chmod(0o500)
    code, _, err = run("x", "-w", ws)
    assert (code, err.count("\n"), server.requests) == (2, 1, [])


def test_a_bad_key_is_named_but_not_shown(run, server, tmp_path):
    server.respond = lambda _: Failure(401, f"Incorrect API key provided: {server.settings.api_key}")
    code, out, err = run("x")
    assert (code, out, on_disk(tmp_path)) == (2, "", {})
    _which_model, error = err.splitlines()
    assert "key" in error
    assert server.settings.api_key not in err


def test_an_unreachable_server(run, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://{address}/v1")
        code, out, err = run("x")
    _which_model, error = err.splitlines()
    assert (code, out) == (2, "")
    assert address in error


def test_failing_exits_1_and_a_models_control_characters_stay_text(run, server):
    server.respond = lambda _: array({"a.py": f"x = ({ESCAPE}\n"})
    code, out, err = run("x", "--sandbox", SANDBOX)
    assert code == 1
    assert r"\x1b]0;title" in out
    assert not {"\x1b", "\x07"} & set(out + err)


def test_a_conflict_exits_3_and_the_commands_that_it_names_work(run, ws):
    (ws / "calc.py").write_text("mine\n")
    code, out, err = run(REQUIREMENT, "-w", ws, "--no-verify")
    assert (code, err.splitlines()[-1][:6]) == (3, "error:")
    assert "-mine" in run(*out.partition("first: graphwright ")[2].splitlines()[0].split())[1]
    assert run(*out.split("`")[1].split()[1:], "--overwrite")[0] == 0
    assert (ws / "calc.py").read_text() == RIGHT


def test_a_dry_run_then_apply(run, tmp_path):
    assert run(REQUIREMENT, "--dry-run", "--no-verify")[0] == 0
    assert on_disk(tmp_path) == {}
    assert run("apply")[0] == 0
    assert on_disk(tmp_path / "workspace/calc-add-b") == GOOD


@pytest.mark.parametrize(("answer", "code", "content"), [(b"y\n", 0, RIGHT), (b"n\n", 3, "mine\n"), (b"", 3, "mine\n")])
def test_at_a_terminal_a_replacement_is_shown_and_asked_about(run, ws, monkeypatch, answer, code, content):
    monkeypatch.setattr("graphwright.cli.terminal.is_interactive", lambda: True)
    (ws / "calc.py").write_text("mine\n")
    exit_code, _, err = run(REQUIREMENT, "-w", ws, "--no-verify", stdin=answer)
    assert (exit_code, (ws / "calc.py").read_text()) == (code, content)
    assert "-mine" in err
    assert "The draft is unverified. It changes calc.py and adds 1 file." in err
    assert "def test_add" not in err


def test_the_live_display_fits_the_screen_and_obeys_no_markup():
    board = progress._Board()
    board.note({"type": "check", "name": "your check", "outcome": "failed", "summary": f"[/red]{ESCAPE}\n" + "x" * 200})
    for number in range(50):
        board.note({"type": "file", "path": f"{number}.py", "stage": "generated" if number else "generating"})
    console = Console(file=io.StringIO(), width=60, height=12)
    console.print(board)
    lines = console.file.getvalue().splitlines()
    assert len(lines) < 12
    assert "0.py" in lines[1]
    assert r"✗ your check [/red]\x1b" in lines[-1]


def test_version(run):
    assert run("--version")[1].startswith("graphwright 0.")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_an_interrupt_leaves_no_project_process_or_scratch_folder(server, ws, tmp_path, number):
    marker = f"600.{os.getpid()}"
    server.respond = lambda _: array({"run.sh": f"sleep {marker} &\nsleep {marker}\n"})
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "graphwright", "x", "-w", ws, "--check", "sh run.sh", "--sandbox", SANDBOX]
    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(scratch)},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        while process.poll() is None and not processes_with(marker):
            time.sleep(0.05)
        process.send_signal(number)
        err = process.communicate()[1]
    assert (process.returncode, on_disk(ws), processes_with(marker)) == (130, {}, [])
    assert not [path for path in scratch.rglob("*") if path.is_file()]
    assert err.splitlines()[-1].startswith("Interrupted")
    assert "Traceback" not in err


def test_a_planner_prices_and_no_workspace(run, server, tmp_path):
    code, out, _ = run(REQUIREMENT, "--no-verify", "--no-workspace", "--planner", "wise", "--prices", 1, 2)
    result = json.loads(out)
    assert (code, result["files_to_write"], list(tmp_path.iterdir())) == (0, array(GOOD), [])
    assert result["cost"] > 0 and [request["model"] for request in server.requests] == ["wise"]
    code, out, _ = run(REQUIREMENT, "--prices", 1000, 1000, "--max-cost", 0.01)
    assert (code, len(server.requests)) == (3, 1) and "would pass the cap of 0.0100" in out


@pytest.mark.skipif(SANDBOX == "none", reason="a template needs a sandbox")
def test_a_template_alone_needs_no_model_and_a_bad_answer_reaches_none(run, server, tmp_path, monkeypatch):
    (tmp_path / "house").mkdir()
    (tmp_path / "house/copier.yml").write_text("app_name:\n  type: str\n")
    (tmp_path / "house/NAME.jinja").write_text("{{ app_name }}")
    for answers in ([], ["--data", "app_name"], ["--data", "app_name=a", "--data", "app_name=b"]):
        code, _, err = run(REQUIREMENT, "--template", "house", *answers)
        assert (code, server.requests) == (2, []) and "app_name" in err
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    assert run("new", "", "--template", "house", "--data", "app_name=billing_api")[0] == 0
    assert on_disk(tmp_path / "workspace") == {"billing_api/NAME": "billing_api"}
