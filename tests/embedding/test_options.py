"""planner=, checks=, prices= and workspace=None."""

import asyncio
import tempfile

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from examples import allowed_packages, cost, host_checks, no_workspace, planner
from examples.demo import greeter, project
from graphwright import build_graph
from graphwright.errors import ModelAccessError, UsageError
from graphwright.files import Workspace, recent
from graphwright.testing import ScriptedModel
from tests.embedding.support import JOB, PATHS, THREAD, best_status, greeting_in

NOTE = [{"path": "note.txt", "content": "draft\n"}]
FINAL = [{"path": "note.txt", "content": "final\n"}]


def billed(text, input_tokens, output_tokens):
    total = input_tokens + output_tokens
    counts = {"input_tokens": input_tokens, "output_tokens": output_tokens, "total_tokens": total}
    return AIMessage(text, usage_metadata=counts)


def is_final(files):
    """note.txt must say final"""
    return files["note.txt"] == "final\n"


def as_list(files):
    return [] if is_final(files) else [{"path": "note.txt", "message": "note.txt must say final"}]


async def as_coroutine(files):
    return None if is_final(files) else "note.txt must say final"


async def as_async_generator(files):
    for finding in as_list(files):
        yield finding


def test_a_hosts_check_drives_a_repair(ws, capsys):
    host_checks.main(ws)
    assert capsys.readouterr().out.startswith(best_status())
    assert (ws / "greet.py").read_text() == host_checks.DOCUMENTED


@pytest.mark.parametrize("check", [is_final, as_list, as_coroutine, as_async_generator])
def test_every_form_of_check_reaches_the_model_and_proves_nothing(check):
    model = ScriptedModel(replies=[NOTE, FINAL])
    result = build_graph(model, None, checks=[check]).invoke(JOB)
    assert (result["status"], result["files_to_write"]) == ("unverified", FINAL)
    assert "note.txt must say final" in model.requests[1][-1].text


def test_a_finding_that_stays_replaces_nothing(ws):
    (ws / "note.txt").write_text("mine\n")
    result = build_graph(ScriptedModel(respond=lambda _: NOTE), ws, overwrite=True, checks=is_final).invoke(JOB)
    assert (result["status"], (ws / "note.txt").read_text()) == ("failing", "mine\n")


def test_a_check_is_spared_files_that_do_not_parse():
    broken = [{"path": "greet.py", "content": "def greet(:\n"}]
    model = ScriptedModel(replies=[broken, [{"path": "greet.py", "content": host_checks.DOCUMENTED}]])
    result = build_graph(model, None, checks=[host_checks.has_docstrings]).invoke(JOB)
    assert (result["status"], result["errors"]) == ("unverified", [])


@pytest.mark.parametrize(
    ("check", "said"), [(lambda files: files["absent"], "raised KeyError: 'absent'"), (lambda _: 7, "gave 7")]
)
def test_a_check_that_breaks_is_named_and_loses_nothing(ws, check, said):
    with pytest.raises(UsageError, match=f"the check <lambda> {said}.*graphwright apply") as raised:
        build_graph(ScriptedModel(replies=[NOTE]), ws, checks=[check]).invoke(JOB)
    assert raised.value.files_to_write == NOTE
    assert not (ws / "note.txt").exists()
    assert Workspace(ws).apply() == ["note.txt"]


def test_the_planner_makes_only_the_plan(ws, capsys):
    planner.main(ws)
    assert capsys.readouterr().out.endswith("planner: 1 call, writer: 2 calls\n")
    assert greeting_in(ws) == "Hello, Ada!"


def test_a_small_model_writes_what_a_planner_planned():
    plan = {"files": [["shop/__init__.py", "empty"], ["shop/cart.py", "prices", "total(prices: list) -> int"]]}
    code = "def total(prices):\n    return sum(prices)\n"
    small = ScriptedModel(model_name="tiny-1b", respond=lambda _: f"```python\n{code}```")
    result = build_graph(small, None, planner=ScriptedModel(replies=[plan]), verify=False).invoke(JOB)
    files = {file["path"]: file["content"] for file in result["files_to_write"]}
    assert (files["shop/__init__.py"], files["shop/cart.py"]) == ("", code)
    assert "total(prices: list) -> int" in small.requests[0][-1].text


def test_each_model_is_priced_by_its_own_prices_through_a_repair():
    strong = ScriptedModel(replies=[billed('{"files": [["note.txt"]]}', 1000, 100)])
    cheap = ScriptedModel(replies=[billed(f"note.txt\n```\n{word}\n```", 2000, 200) for word in ("draft", "final")])
    graph = build_graph(cheap, None, planner=strong, checks=[is_final], prices=(1, 2), planner_prices=(10, 20))
    result = graph.invoke(JOB)
    assert result["usage"] == {"calls": 3, "input_tokens": 5000, "output_tokens": 500}
    assert result["cost"] == pytest.approx(0.012 + 2 * 0.0024)
    assert build_graph(greeter(), None, verify=False).invoke(JOB)["cost"] is None


def test_a_cap_stops_a_run_before_a_call_that_would_pass_it(ws, capsys):
    cost.main(ws)
    roomy, tight = capsys.readouterr().out.splitlines()
    assert roomy.startswith("unverified")
    assert tight.startswith("aborted, cost 0.0000: the next call would pass the cap of 0.0001")


def test_a_cap_holds_for_bodies_in_parallel_and_keeps_what_was_paid_for(ws):
    plan = billed(str({"files": [[f"{number}.txt"] for number in range(12)]}).replace("'", '"'), 1000, 1000)
    model = ScriptedModel(respond=lambda _: billed("```\ntext\n```", 1000, 1000))
    graph = build_graph(model, ws, planner=ScriptedModel(respond=lambda _: plan), prices=(500, 500), max_cost=4)
    for name in ("first", "second"):  # each run has a cap of its own
        result = graph.invoke({**JOB, "project": name})
        assert (result["status"], result["cost"]) == ("aborted", 4)
        assert len(Workspace(ws).apply(result["run_id"])) == 3


def test_a_cap_ends_repair_with_the_best_attempt(ws):
    model = ScriptedModel(replies=[billed(str(NOTE).replace("'", '"'), 1_000_000, 0)])
    result = build_graph(model, ws, checks=[is_final], prices=(1, 1), max_cost=1).invoke(JOB)
    assert (result["status"], result["written_files"], len(model.requests)) == ("failing", ["note.txt"], 1)
    assert "would pass the cap" in result["final_answer"]


@pytest.mark.parametrize(
    "options",
    [
        {"max_cost": 1},
        {"prices": (1, 2), "max_cost": 0},
        {"prices": (1, 2), "max_cost": float("nan")},
        {"prices": (1, -2)},
        {"prices": "12"},
        {"prices": (1, 2), "planner_prices": (1, 2)},
        {"checks": "ruff check"},
        {"checks": [is_final], "verify": False},
        {"workspace": None, "dry_run": True},
        {"workspace": None, "approve": True},
    ],
    ids=",".join,
)
def test_options_that_make_no_sense_are_refused_at_once(options):
    with pytest.raises(UsageError):
        build_graph(greeter(), **options)


def test_the_examples_without_a_workspace(capsys):
    no_workspace.main()
    assert capsys.readouterr().out.startswith(f"{best_status()}\ngreet.py: ")
    allowed_packages.main()
    verdicts = [line for line in capsys.readouterr().out.splitlines() if line.startswith("allowed")]
    assert best_status() == "unverified" or [line.split()[-1] for line in verdicts] == ["failing", "verified"]


def test_with_no_workspace_nothing_is_left_after_success_error_or_cancel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    async def scenario():
        checking = asyncio.Event()

        async def hang(_):
            checking.set()
            await asyncio.Event().wait()

        model = ScriptedModel(respond=lambda messages: project("Hi" if "Hi" in messages[-1].text else "Yo"))
        graph = build_graph(model, None, checkpointer=InMemorySaver())
        hi, yo = await asyncio.gather(
            graph.ainvoke({"requirement": "Say Hi"}, THREAD),
            graph.ainvoke({"requirement": "Say Yo"}, {"configurable": {"thread_id": "job-2"}}),
        )
        assert (hi["files_to_write"], yo["files_to_write"]) == (project("Hi"), project("Yo"))
        assert (hi["status"], hi["written_files"], hi["folder"], hi["run_id"]) == (best_status(), [], "", "")

        with pytest.raises(ModelAccessError):
            denied = ScriptedModel(replies=[{"files": PATHS}], respond=lambda _: ModelAccessError("no credit"))
            await build_graph(denied, None).ainvoke(JOB)
        run = asyncio.ensure_future(build_graph(ScriptedModel(replies=[NOTE]), None, checks=[hang]).ainvoke(JOB))
        await checking.wait()
        run.cancel()
        await asyncio.wait([run])

    asyncio.run(scenario())
    assert list(tmp_path.iterdir()) == []
    assert str(tmp_path) not in str(recent.uses())  # other tests add to this list meanwhile
