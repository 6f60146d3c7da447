import json
import os

import pytest

from graphwright.cli import terminal
from graphwright.files import ApprovalError, Workspace
from tests.files.trees import build, commit, keep, texts


def test_log_lists_runs_and_shows_a_diff_byte_for_byte(tmp_path, cli):
    workspace = build(tmp_path / "workspace", {"p/a": "old\r\n"})
    first, second = commit(workspace, {"a": "new\r\n"}, "p"), keep(workspace, {"b": "kept\n"}, "q")
    code, out, _ = cli("log")
    assert (code, [line.split()[0] for line in out.splitlines()]) == (0, [second.id, first.id])
    assert "-old\r\n+new\r\n" in cli("log", first.id[-8:])[1]
    assert [run["kept"] for run in json.loads(cli("log", "--json")[1])["runs"]] == [["q/b"], []]
    assert "+kept" in json.loads(cli("log", second.id, "--json")[1])["diff"]


def test_an_undo_is_not_said_to_have_written_files(tmp_path, cli):
    commit(tmp_path / "workspace", {"a": "1"})
    cli("undo")
    assert "1 restored" in cli("log")[1].splitlines()[0]


def test_what_a_model_wrote_cannot_drive_the_terminal(ws, cli):
    Workspace(ws).begin("new", "\x1b]0;title\x07\nsecond line")
    out = cli("log", "-w", ws)[1]
    assert "\x1b" not in out and out.count("\n") == 1


def test_with_no_history_nothing_is_made(tmp_path, cli):
    assert cli("log")[:2] == (0, "")
    for arguments in [["undo"], ["apply"], ["log", "../x"], ["log", "-w", "missing"]]:
        code, _, err = cli(*arguments)
        assert (code, err.count("\n"), err[:6]) == (2, 1, "error:")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("last", ["", "workspace"])
def test_the_history_used_last_is_the_default(tmp_path, cli, last):
    runs = {name: commit(tmp_path / name, {"a": "1"}) for name in ("", "workspace")}
    other = "" if last else "workspace"
    os.utime(tmp_path / other / ".graphwright/log.jsonl", (1, 1))
    assert cli("undo")[0] == 0
    assert not (tmp_path / last / "a").exists() and (tmp_path / other / "a").exists()
    assert cli("undo", runs[other].id)[0] == 0


def test_a_project_finds_its_own_runs_in_the_history_above(ws, cli, monkeypatch):
    first = commit(ws, {"a": "1"}, "p")
    commit(ws, {"a": "1"}, "p2")
    assert [line.split()[0] for line in cli("log", "-w", ws / "p")[1].splitlines()] == [first.id]
    assert cli("undo", "-w", ws / "p")[:2] == (0, "p/a\n")
    keep(ws, {"b": "1"}, "not-yet")
    assert cli("apply", "-w", ws / "not-yet")[0] == 0
    monkeypatch.chdir(ws / "p2")
    assert cli("undo")[0] == 0
    assert texts(ws) == {"not-yet/b": "1"}


@pytest.mark.parametrize("answer", [None, False, True])
def test_apply_asks_before_replacing(ws, cli, monkeypatch, answer):
    keep(build(ws, {"a": "old\n"}), {"a": "new\n", "b": "new\n"})
    shown = []
    monkeypatch.setattr(terminal, "is_interactive", lambda: answer is not None)
    monkeypatch.setattr(terminal, "approve", lambda diff: shown.append(diff) or answer)
    code, _, err = cli("apply", "-w", ws)
    assert ["-old\n+new\n" in diff for diff in shown] == [True] * (answer is not None)
    if not answer:
        assert (code, texts(ws)) == (3, {"a": "old\n"}) and "--overwrite" in err
        assert cli("apply", "-w", ws, "--overwrite")[0] == 0
    assert texts(ws) == {"a": "new\n", "b": "new\n"}


def test_apply_never_overwrites_a_later_edit(ws, cli):
    keep(build(ws, {"a.py": "old"}), {"a.py": "new"})
    build(ws, {"a.py": "mine"})
    code, _, err = cli("apply", "-w", ws, "--overwrite")
    assert (code, texts(ws)) == (3, {"a.py": "mine"}) and "a.py" in err


def test_a_change_that_needs_consent_names_the_flag(ws):
    (ws / "a").write_text("mine")
    with pytest.raises(ApprovalError, match=r"would replace or delete a; .*--overwrite"):
        Workspace(ws).apply(keep(ws, {"a": "new"}).id)
