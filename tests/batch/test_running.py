import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from graphwright.batch import Prices, arun_batch, run_batch
from graphwright.batch.ledger import Ledger
from graphwright.errors import ModelAccessError, ModelError, UsageError
from graphwright.files import Workspace
from graphwright.testing import ScriptedModel
from tests.batch.support import TESTS, asked, named, project, serve_project, statuses, word_model, word_of
from tests.mock_server import Answer, Failure, MockServer


class Crash(BaseException):
    """Nothing catches it, as nothing catches kill -9."""


def run(rows, ws, model=None, **options):
    return run_batch(rows, ws, model=model or word_model(), **{"verify": False} | options)


def changed(word):
    return [{"name": "a", "requirement": f"make {word}"}]


def test_each_job_gets_a_folder_and_a_result(ws):
    events = []
    result = run(named("a", "b"), ws, prices=Prices(1e6, 2e6), on_progress=events.append)
    assert (ws / "b/app.py").read_text() == 'WORD = "b"\n'
    assert [(event.done, event.total) for event in events] == [(0, 2), (1, 2), (2, 2)]
    saved = json.loads(result.results_file.read_text())
    assert (saved["version"], saved["counts"]["unverified"], result.exit_code) == (1, 2, 0)
    assert saved["jobs"] == list(result.jobs())
    assert {"app.py", "a.txt"} <= set(saved["jobs"][0]["files"])
    assert result.spent == result.usage
    assert [run.command for run in Workspace(ws).runs()] == ["batch", "batch"]
    assert result.cost == result.usage["input_tokens"] + 2 * result.usage["output_tokens"] > 0


def test_a_second_run_pays_only_for_new_rows(ws):
    run(named("a", "b"), ws)
    (ws / "a/app.py").write_text("mine")
    result = run(named("c", "b", "a"), ws, model := word_model())
    assert asked(model) == ["c"]
    assert [(job["row"], job["resumed"]) for job in result.jobs()] == [(1, False), (2, True), (3, True)]
    assert (result.spent["calls"], result.usage["calls"]) == (1, 3)
    assert (ws / "a/app.py").read_text() == "mine"


def test_a_finished_batch_needs_no_model(ws):
    run(named("a"), ws)
    assert run_batch(named("a"), ws).resumed == 1


def test_a_deleted_project_comes_back_for_free(ws):
    run(named("a"), ws)
    shutil.rmtree(ws / "a")
    run(named("a"), ws, model := word_model())
    assert (asked(model), (ws / "a/a.txt").read_text()) == ([], "a\n")


def test_a_changed_row_replaces_its_own_output_and_can_go_back(ws):
    run(changed("old"), ws)
    (ws / "a/notes.md").write_text("mine")
    assert run(changed("new"), ws).exit_code == 0
    assert {path.name for path in (ws / "a").iterdir()} == {"app.py", "new.txt", "notes.md"}
    run(changed("old"), ws, model := word_model())
    assert (asked(model), (ws / "a/app.py").read_text()) == ([], 'WORD = "old"\n')


@pytest.mark.parametrize("remedy", ["overwrite", "remove"])
def test_an_edit_is_a_conflict_that_costs_nothing_to_settle(ws, remedy):
    run(changed("old"), ws)
    (ws / "a/app.py").write_text("mine")
    result = run(changed("new"), ws)
    (job,) = result.jobs()
    assert (job["status"], job["files"], result.exit_code) == ("aborted", [], 3)
    assert "app.py" in job["errors"][0]
    assert (ws / "a/app.py").read_text() == "mine"
    if remedy == "remove":
        (ws / "a/app.py").unlink()
    assert run(changed("new"), ws, model := word_model(), overwrite=remedy == "overwrite").exit_code == 0
    assert (asked(model), (ws / "a/app.py").read_text()) == ([], 'WORD = "new"\n')


def test_an_edit_made_while_the_model_works_is_kept(ws):
    run(changed("old"), ws)

    def edit_meanwhile(word):
        (ws / "a/app.py").write_text("mine")
        return project(word)

    assert run(changed("new"), ws, word_model(edit_meanwhile), overwrite=True).exit_code == 3
    assert (ws / "a/app.py").read_text() == "mine"


@pytest.mark.parametrize("word", ["old", "new"])
@pytest.mark.parametrize("step", ["store_draft", "store_result"])
def test_a_crash_around_the_write_neither_pays_twice_nor_conflicts(ws, monkeypatch, step, word):
    def crash(*_):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Ledger, step, crash)
        asyncio.run(arun_batch(changed("old"), ws, model=word_model(), verify=False))
    assert run(changed(word), ws, model := word_model()).exit_code == 0
    assert asked(model) == ([] if word == "old" else ["new"])
    assert {path.name for path in (ws / "a").iterdir()} == {"app.py", f"{word}.txt"}


def test_one_failure_stops_no_other_job_and_is_retried(ws):
    (ws / "blocked").write_text("a file")
    replies = {"refused": ModelError("no"), "garbled": "no plan here", "odd": KeyError("odd")}
    rows = named("refused", "garbled", "odd", "blocked", "fine")
    result = run(rows, ws, word_model(lambda word: replies.get(word) or project(word)))
    assert list(statuses(result).values()) == [*["aborted"] * 4, "unverified"]
    (ws / "blocked").unlink()
    assert run(rows, ws, model := word_model()).exit_code == 0
    assert {"refused", "garbled", "odd"} <= set(asked(model)) <= {"refused", "garbled", "odd", "blocked"}


def test_failing_jobs_are_finished_until_retried(ws):
    rows = [row | {"tests": TESTS.format(row["name"])} for row in named("a", "b")]
    options = {"verify": True, "sandbox": "none"}
    first = run(rows, ws, ScriptedModel(respond=lambda _: project("a")), **options)
    assert (statuses(first), first.exit_code) == ({"a": "verified", "b": "failing"}, 1)
    assert run(rows, ws, model := word_model(), **options).exit_code == 1
    assert asked(model) == []
    assert statuses(run(rows, ws, model, retry_failed=True, **options)) == {"a": "verified", "b": "verified"}
    assert asked(model) == ["b"]


def test_a_bad_key_stops_the_batch_and_keeps_what_is_done(ws):
    rows = named("good", *(f"w{n}" for n in range(50)))
    run(rows[:1], ws)
    with MockServer(Failure(401, "bad key")) as server, pytest.raises(ModelAccessError):
        run_batch(rows, ws, settings=server.settings, verify=False, max_in_flight=2)
    assert len(server.requests) <= 4
    saved = json.loads((ws / "results.json").read_text())
    assert (saved["counts"]["unverified"], saved["counts"]["pending"]) == (1, 50)
    assert "401" in saved["stopped"]


def test_the_token_cap_leaves_jobs_pending_and_their_calls_paid(ws):
    def plan_then_bodies(body):
        is_plan = "You plan" in body["messages"][0]["content"]
        return Answer(json.dumps({"files": ["a.py", "b.py"]}) if is_plan else "X = 1", usage=(50, 50))

    rows = named(*"abcdef")
    with MockServer(plan_then_bodies) as server:
        first = run_batch(rows, ws, settings=server.settings, verify=False, max_in_flight=1, max_tokens=800)
        assert (first.spent["calls"], first.counts["aborted"], first.exit_code) == (8, 0, 3)
        assert first.counts["pending"] and "800 tokens" in first.stopped
        assert run_batch(rows, ws, settings=server.settings, verify=False).exit_code == 0
    assert len(server.requests) == 18
    assert not any(body.get("stream") for body in server.requests)


def test_no_job_is_lost_to_a_server_that_throttles(ws):
    def two_at_most(body):
        if server.in_flight > 2:
            return Failure(429, "slow down", headers={"Retry-After": "0.01"})
        server.closed.wait(0.02)
        return serve_project(body)

    rows = named(*"abcdefghijkl")
    with MockServer(two_at_most) as server:
        assert run_batch(rows, ws, settings=server.settings, verify=False).counts["unverified"] == 12
    assert {word_of(body) for body in server.requests} == set("abcdefghijkl")


def test_a_second_batch_on_the_folder_is_refused(ws):
    refusals = []

    def meanwhile(word):
        with pytest.raises(UsageError) as refusal:
            run(named("a"), ws)
        refusals.append(str(refusal.value))
        return project(word)

    assert run(named("a"), ws, word_model(meanwhile)).exit_code == 0
    assert "another batch is running" in refusals[0]


@pytest.mark.parametrize("name", ["report.html", "results.json"])
def test_the_users_own_report_is_never_replaced(ws, name):
    (ws / name).write_text("mine")
    with pytest.raises(UsageError, match=name):
        run(named("a"), ws, model := word_model())
    assert (asked(model), (ws / name).read_text()) == ([], "mine")


def test_a_newer_ledger_is_refused_by_its_version(ws):
    run(named("a"), ws)
    with closing(sqlite3.connect(ws / ".graphwright/batch/ledger.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="version 99"):
        run(named("a"), ws)


def test_a_newer_results_file_is_refused_by_its_version(ws):
    (ws / "results.json").write_text(newer := '{"format": "graphwright-batch", "version": 99}')
    with pytest.raises(UsageError, match="version 99"):
        run(named("a"), ws)
    assert (ws / "results.json").read_text() == newer


def test_a_stored_batch_of_version_1_resumes_and_keeps_its_results_format(ws):
    sample = Path(__file__).with_name("version_1")
    stored = json.loads(Path(shutil.copy(sample / "results.json", ws)).read_text())
    (ws / ".graphwright/batch").mkdir(parents=True)
    with closing(sqlite3.connect(ws / ".graphwright/batch/ledger.sqlite")) as database:
        database.executescript((sample / "ledger.sql").read_text())
    result = run(named("a"), ws, model := word_model())
    assert (asked(model), (ws / "a/app.py").read_text()) == ([], 'WORD = "a"\n')
    assert json.loads(result.results_file.read_text()).keys() == stored.keys()
    (job,) = result.jobs()
    assert job == stored["jobs"][0] | {"resumed": True, "run_id": job["run_id"], "seconds": job["seconds"]}


def test_a_link_among_the_records_is_not_written_through(ws, tmp_path):
    (tmp_path / "other.txt").write_text("mine")
    (ws / ".graphwright/batch").mkdir(parents=True)
    (ws / ".graphwright/batch/report.html").symlink_to(tmp_path / "other.txt")
    with pytest.raises(UsageError, match="is a link"):
        run(named("a"), ws)
    assert (tmp_path / "other.txt").read_text() == "mine"


def test_a_model_object_never_goes_to_a_cluster(ws):
    with pytest.raises(UsageError, match="must be a name"):
        run(named("a"), ws, scheduler="tcp://127.0.0.1:1")
