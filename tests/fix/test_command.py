import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from graphwright.cli import main
from graphwright.fix.runner import Runner
from tests.files.trees import needs_git
from tests.fix.support import BUGGY, CALC, FIXED, contents, make, whole
from tests.mock_server import MockServer, prompt_of

EXAMPLES = Path(__file__).parents[2] / "examples" / "ci"
CHECK = ("--check", "sh check.sh")


@pytest.fixture
def run(ws, monkeypatch, capfdbinary):
    """Run a command in the workspace; the model gives `replies`."""
    monkeypatch.chdir(ws)

    def run(*arguments, replies=()):
        with MockServer(list(replies)) as server, pytest.raises(SystemExit) as ended:
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            main([*arguments, "--model", "mock"])
        run.prompts = [prompt_of(body) for body in server.requests]
        out, err = capfdbinary.readouterr()
        return ended.value.code or 0, out, err.decode()

    return run


@needs_git
def test_stdout_is_a_patch_that_git_applies_from_a_subfolder(ws, run, tmp_path):
    make(ws, CALC)
    original = f"# \x1b[1m é\n{BUGGY}".replace("\n", "\r\n").encode()
    (ws / "calc.py").write_bytes(original)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    before = contents(ws)
    reply = whole(FIXED.replace("a * 2", "(a*2)"))
    code, out, err = run("fix", "--python", sys.executable, "--summary", "../summary.md", replies=[reply])
    assert (code, contents(ws)) == (0, before)
    assert "1 attempt, 1 model call" in err.splitlines()[-1]
    assert "+    return a + b" in (tmp_path / "summary.md").read_text()
    subprocess.run(["git", "apply"], input=out, check=True, capture_output=True)
    assert (ws / "calc.py").read_bytes() == original.replace(b"a - b", b"a + b")


def test_apply_undo_and_memory(ws, run):
    make(ws, {"greet.sh": "echo helo\n", "check.sh": "sh greet.sh | grep hello || { echo wrong greeting; exit 1; }\n"})
    mend = whole("echo hello\n", "greet.sh")
    assert run("fix", *CHECK, replies=[mend])[0] == 0
    assert run("apply", "--overwrite")[0] == 0
    assert run("fix", *CHECK)[:2] == (0, b"")
    assert run("undo")[0] == 0

    code, out, err = run("fix", *CHECK, replies=[whole("exit 0\n", "check.sh"), whole("echo hi\n", "greet.sh"), "?"])
    assert (code, out) == (1, b"")
    assert "+echo hello" in run.prompts[0]
    assert "read-only" in err
    assert "+echo hi" in err

    assert run("fix", *CHECK, "--apply", replies=[mend])[0] == 0
    assert (ws / "greet.sh").read_text() == "echo hello\n"
    assert b"wrong greeting" in run("memory", "list")[1]
    assert run("memory", "clear")[0] == 0
    assert json.loads(run("memory", "--json")[1])["fixes"] == []


def test_a_green_suite_leaves_no_trace(ws, run):
    code, out, _ = run("fix", "--check", "true", "--json")
    assert (code, json.loads(out)["status"], run.prompts, list(ws.iterdir())) == (0, "passing", [], [])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-w", "absent"], "no folder"),
        (["--log", "absent.log"], "cannot read the log"),
        (["--summary", "absent/summary.md"], "cannot write the summary"),
        (["--python", "absent"], "No Python interpreter"),
        (["--check", "no-such-runner"], "could not start"),
        (["--check", "true", "--test", "a.py"], "does not go with"),
        (["--timeout", "0"], "positive"),
        (["x" * 1_000_001], "past the limit"),
    ],
)
def test_bad_input_is_named(run, arguments, cause):
    code, out, err = run("fix", *arguments)
    assert (code, out) == (2, b"")
    assert cause in err.splitlines()[-1]


@pytest.mark.parametrize(("name", "draft"), [("github-actions.yml", "--draft"), ("gitlab-ci.yml", "title=Draft:")])
def test_the_ci_examples_open_a_draft(name, draft):
    text = (EXAMPLES / name).read_text()
    assert yaml.safe_load(text)
    assert draft in text
    assert "pr merge" not in text
    assert "auto_merge" not in text


def test_a_package_that_is_not_well_known_needs_the_flag(ws, run, monkeypatch):
    make(ws, {**CALC, "requirements.txt": ""})
    monkeypatch.setattr(Runner, "add_packages", lambda *_: None)  # the name is made up, so no index is asked for it
    replies = [whole(FIXED) + whole("calc-helperz\n", "requirements.txt")] * 2
    code, out, err = run("fix", "--python", sys.executable, replies=replies)
    assert (code, out) == (1, b"") and "--allow-package calc-helperz" in err
    code, out, _ = run("fix", "--python", sys.executable, "--allow-package", "calc-helperz", replies=replies)
    assert code == 0 and b"+calc-helperz" in out
