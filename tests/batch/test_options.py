"""planner=, checks= and max_cost= in a batch."""

import json

import pytest

from graphwright.batch import run_batch
from graphwright.errors import UsageError
from graphwright.sandbox import choose_sandbox
from graphwright.testing import ScriptedModel
from tests.batch.support import command, named, statuses, use_server, word_model, write_jobs
from tests.embedding.test_options import billed, is_final
from tests.mock_server import MockServer
from tests.templates.support import copier_template

PLAN = '{"files": [["note.txt"]]}'


def models():
    """At these prices a plan costs 2 and a body 1."""
    return {
        "planner": ScriptedModel(respond=lambda _: billed(PLAN, 500, 500)),
        "model": ScriptedModel(respond=lambda _: billed("```\ntext\n```", 500, 500)),
        "prices": (1000, 1000),
        "planner_prices": (2000, 2000),
        "verify": False,
    }


def test_a_planner_plans_each_job_at_its_own_prices_in_a_later_run_too(ws):
    options = models()
    result = run_batch(named("a", "b"), ws, **options)
    assert (len(options["planner"].requests), len(options["model"].requests)) == (2, 2)
    assert (result.spent["calls"], result.spent_cost, result.cost) == (4, 6, 6)
    assert (ws / "a/note.txt").read_text() == "text\n"

    again = run_batch(named("a", "b"), ws, **options)
    assert (again.spent_cost, [job["cost"] for job in again.jobs()]) == (0, [3, 3])
    assert "planner_usage" not in again.results_file.read_text()


@pytest.mark.parametrize("cap", [{"max_cost": 9}, {"max_tokens": 5000}])
def test_a_cap_covers_both_models_and_the_next_runs_pay_only_for_the_rest(ws, cap):
    rows, options = named(*"abcdef"), models()
    first = run_batch(rows, ws, **options, **cap)
    assert first.counts["pending"]
    assert first.stopped
    assert first.spent_cost <= 10

    rest = run_batch(rows, ws, **options)
    assert (rest.exit_code, first.spent_cost + rest.spent_cost) == (0, 18)


def test_the_command_takes_a_planner_and_a_cap(tmp_path, ws, monkeypatch, capsys):
    jobs = write_jobs(tmp_path, named("a"))
    options = [jobs, "-w", ws, "--no-verify", "--planner", "strong", "--prices", 1, 1, "--json"]
    with MockServer(lambda body: PLAN if body["model"] == "strong" else "```\ntext\n```") as server:
        use_server(monkeypatch, server)
        assert command(tmp_path, *options, "--max-cost", 1e-9) == 3
        assert "cap of" in json.loads(capsys.readouterr().out)["stopped"]
        assert command(tmp_path, *options, "--max-cost", 1) == 0
    assert [body["model"] for body in server.requests] == ["strong", "mock"]


def test_checks_drive_a_repair_and_one_that_raises_stops_the_batch_without_loss(ws):
    model = ScriptedModel(replies=[[{"path": "note.txt", "content": f"{word}\n"}] for word in ("draft", "final")])
    with pytest.raises(UsageError, match="raised KeyError"):
        run_batch(named("a"), ws, model=model, checks=lambda files: files["absent"])

    assert statuses(run_batch(named("a"), ws, model=model, checks=[is_final])) == {"a": "unverified"}
    assert ((ws / "a/note.txt").read_text(), len(model.requests)) == ("final\n", 2)


@pytest.mark.skipif(choose_sandbox() is None, reason="needs a sandbox")
def test_checks_hold_back_a_roll_out(tmp_path, ws):
    source = copier_template(tmp_path / "t", {"word": ""}, {"note.txt.jinja": "{{ word }}\n"})
    for word, status in [("final", "unverified"), ("draft", "failing")]:
        result = run_batch([{"name": "a", "word": word}], ws, template=source, checks=[is_final])
        assert statuses(result) == {"a": status}
    assert (ws / "a/note.txt").read_text() == "final\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_cost": 1}, "need the model's `prices`"),
        ({"checks": [is_final], "verify": False}, "verification off"),
        ({"checks": [is_final], "scheduler": "tcp://127.0.0.1:1"}, "not on a cluster"),
        ({"max_cost": 1, "prices": (1, 1), "scheduler": "tcp://127.0.0.1:1"}, "use `max_tokens`"),
        ({"planner": word_model(), "scheduler": "tcp://127.0.0.1:1"}, "must be a name"),
    ],
)
def test_what_cannot_work_is_refused(ws, options, cause):
    with pytest.raises(UsageError, match=cause):
        run_batch(named("a"), ws, model="mock", **options)
