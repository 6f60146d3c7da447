import json
import signal
from unittest import mock

import pytest

from graphwright.batch import drafting
from graphwright.files import Workspace
from tests.agent.test_skills import write_skill
from tests.batch.support import (
    command,
    named,
    serve_project,
    start_command,
    use_server,
    wait_until,
    word_of,
    write_jobs,
)
from tests.mock_server import STALL, Failure, MockServer, prompt_of


def test_progress_goes_to_stderr_and_the_summary_to_stdout(tmp_path, monkeypatch, capsys):
    path = write_jobs(tmp_path, named("good", "bad"))
    with MockServer(
        lambda body: Failure(400, "no\x1b[2J") if word_of(body) == "bad" else serve_project(body)
    ) as server:
        use_server(monkeypatch, server)
        assert command(tmp_path, path, "--no-verify", "--prices", 1, 2) == 3
    out, err = capsys.readouterr()
    assert "[2/2]" in err and "ETA" in err
    assert all(text in out for text in ["unverified       1", "row 2: aborted bad", "cost", "report.html"])
    assert "retry the aborted jobs" in out and "--retry-failed" not in out
    assert "\x1b" not in out + err
    assert (tmp_path / "workspace/good/app.py").exists()


def test_the_report_is_named_from_the_current_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with MockServer(serve_project) as server:
        use_server(monkeypatch, server)
        assert command(tmp_path, write_jobs(tmp_path, named("a")), "-w", "out", "--no-verify") == 0
    assert "Report     out/report.html\n" in capsys.readouterr().out


def test_json_is_the_results_file_and_a_skill_reaches_every_job(tmp_path, ws, monkeypatch, capsys):
    (tmp_path / "skills/house").mkdir(parents=True)
    (tmp_path / "skills/house/SKILL.md").write_text("---\nname: house\ndescription: Our style\n---\nUse teal tabs.\n")
    options = ["-w", ws, "--no-verify", "--json", "--skill", "house", "--skills", tmp_path / "skills"]
    with MockServer(serve_project) as server:
        use_server(monkeypatch, server)
        assert command(tmp_path, write_jobs(tmp_path, named("a", "b")), *options) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((ws / "results.json").read_text())
    assert ["Use teal tabs." in prompt_of(body) for body in server.requests] == [True, True]


def test_a_bad_row_stops_everything_before_the_workspace_exists(tmp_path, capsys):
    assert command(tmp_path, write_jobs(tmp_path, named("a", "A"))) == 2
    assert "row 2" in capsys.readouterr().err
    assert not (tmp_path / "workspace").exists()


def test_each_bad_row_has_a_line(tmp_path, capsys):
    assert command(tmp_path, write_jobs(tmp_path, [*named("a", "A"), {"name": "b"}])) == 2
    assert [line[:8] for line in capsys.readouterr().err.splitlines()] == ["error: j", "  row 2:", "  row 3:"]


def test_a_skill_comes_from_the_workspace_or_else_the_current_folder(tmp_path, ws, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with MockServer(serve_project) as server:
        use_server(monkeypatch, server)
        for word, folder in {"here": tmp_path, "there": ws}.items():
            write_skill(folder / ".agents/skills", "house", f"The style from {word}.")
            assert command(tmp_path, write_jobs(tmp_path, named(word)), "-w", ws, "--no-verify", "--skill=house") == 0
            assert f"The style from {word}." in prompt_of(server.requests[-1])


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes(tmp_path, ws, monkeypatch, ending):
    words = [f"w{number}" for number in range(20)]
    arguments = [write_jobs(tmp_path, named(*words)), "-w", ws, "-j", 3, "--no-verify"]
    with MockServer(lambda body: serve_project(body) if word_of(body) in words[:6] else STALL) as server:
        use_server(monkeypatch, server)
        with start_command(tmp_path, *arguments) as process:
            try:
                wait_until(lambda: process.poll() is not None or all((ws / word).exists() for word in words[:6]))
            finally:
                process.send_signal(ending)
            assert "Traceback" not in process.stderr.read()
    if ending == signal.SIGINT:
        assert process.returncode == 130
        assert json.loads((ws / "results.json").read_text())["counts"]["pending"] == 14
    with MockServer(serve_project) as server:
        use_server(monkeypatch, server)
        assert command(tmp_path, *arguments) == 0
    assert sorted(map(word_of, server.requests)) == sorted(words[6:])


def test_allowed_packages_reach_the_graph_and_the_jobs_are_one_group(tmp_path, ws, monkeypatch):
    options = ["-w", ws, "--no-verify", "--allow-package", "one", "--allow-package", "two"]
    with (
        MockServer(serve_project) as server,
        mock.patch.object(drafting, "drafting_graph", wraps=drafting.drafting_graph) as made,
    ):
        use_server(monkeypatch, server)
        assert command(tmp_path, write_jobs(tmp_path, named("a", "b")), *options) == 0
    (services,) = made.call_args.args
    assert services.allow_packages == ("one", "two")
    assert services.group and [run.group for run in Workspace(ws).runs()] == [services.group] * 2
