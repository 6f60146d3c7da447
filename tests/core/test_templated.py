"""A draft that starts from a template. Rendering itself is tested in tests/templates."""

import asyncio
import base64
import json
import os
import tempfile

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from examples import template as example
from graphwright import build_graph
from graphwright.errors import ModelAccessError, UsageError
from graphwright.files import Workspace, digest
from graphwright.models import open_gateway
from graphwright.new.graph import deliver, drafting_graph
from graphwright.new.services import Services
from graphwright.templates import Rendered
from graphwright.testing import ScriptedModel
from tests.core.projects import REQUIREMENT, RIGHT, SANDBOX, TEST, WRONG, array, generate, planner, script

STUB = "def add(a, b):\n    raise NotImplementedError\n"
LOGO = b"\x89PNG\0" + os.urandom(300_000)
THREAD = {"configurable": {"thread_id": "job"}}


def house(**more):
    texts = {"calc.py": STUB, "tests/test_calc.py": TEST, "LICENSE": "ours\r\n", "run.sh": "true\n", **more}
    files = {"logo.png": LOGO, **{path: text.encode() for path, text in texts.items()}}
    modes = {path: 0o755 if path == "run.sh" else 0o644 for path in files}
    return Rendered(files, modes, ["data"], lock_patterns=["LICENSE", ".github/"])


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".graphwright" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def assert_filled_in(folder):
    assert contents(folder) == house().files | {"calc.py": RIGHT.encode()}
    assert (folder / "run.sh").stat().st_mode & 0o777 == 0o755
    assert (folder / "data").is_dir()


def test_the_model_sees_the_template_and_fills_it_in_and_undo_takes_all_back(ws):
    model = planner({"calc.py": RIGHT, "LICENSE": "mine\n", ".github/ci.yml": "on: push\n"})
    result = generate(ws, model, template=house(**{"README.md": "# Ours\n"}))
    assert result["final_answer"].startswith("verified: the project's tests: 1 passed")
    assert "NotImplementedError" in model.requests[0][-1].text and len(model.requests) == 2
    assert [error.split()[0] for error in result["errors"]] == ["LICENSE", ".github/ci.yml"]
    assert contents(ws) == house().files | {"calc.py": RIGHT.encode(), "README.md": b"# Ours\n"}
    Workspace(ws).undo()
    assert [path.name for path in ws.iterdir()] == [".graphwright"]


def test_a_file_that_the_plan_deletes_is_not_among_the_templates(ws):
    model = ScriptedModel(replies=[{"files": [], "delete": ["run.sh"]}])
    result = generate(ws, model, template=house(), verify=False)
    assert result["deleted_files"] == ["run.sh"]
    assert result["template_files"] == sorted(contents(ws)) == sorted(house().files.keys() - {"run.sh"})


def test_the_templates_tests_count_though_they_failed_before_and_cannot_be_weakened(ws):
    cheat = {"calc.py": WRONG, "tests/test_calc.py": TEST.replace("== 5", "== -1"), "LICENSE": "mine\n"}
    result = generate(ws, ScriptedModel(respond=lambda _: array(cheat)), template=house())
    assert result["status"] == "failing"
    assert contents(ws) == house().files | {"calc.py": WRONG.encode()}


def test_a_template_that_did_not_start_before_must_start_now_and_a_repair_may_edit_it(ws):
    given = house(**{"main.py": "from calc import mul\n\nif __name__ == '__main__':\n    print(mul(2, 3))\n"})
    repair = {"main.py": "from calc import add\n\nif __name__ == '__main__':\n    print(add(2, 3))\n"}
    result = generate(ws, script({"calc.py": RIGHT}, repair), template=given)
    assert (result["status"], (ws / "main.py").read_text()) == ("verified", repair["main.py"])


@pytest.mark.parametrize(("mine", "calls"), [("LICENSE", 0), ("notes.txt", 1)])
def test_the_users_own_files_need_consent(ws, mine, calls):
    (ws / mine).write_text("mine\n")
    model = planner({"calc.py": RIGHT, "notes.txt": "the model's\n"})
    result = generate(ws, model, template=house())
    assert (result["status"], len(model.requests)) == ("aborted", calls)
    assert result["errors"][0].startswith(f"{mine} would be replaced")
    assert contents(ws) == {mine: b"mine\n"}


@pytest.mark.parametrize("requirement", [REQUIREMENT, ""])
@pytest.mark.parametrize("is_broken_by_it", [True, False])
def test_over_a_project_only_what_the_template_breaks_counts(ws, requirement, is_broken_by_it):
    (ws / "word.py").write_text("WORD = 'mine'\n" if is_broken_by_it else "WORD = 'wrong'\n")
    (ws / "test_word.py").write_text("from word import WORD\n\n\ndef test_word():\n    assert WORD == 'mine'\n")
    given = house(**{"word.py": "WORD = 'theirs'\n", "calc.py": RIGHT})
    model = ScriptedModel(replies=[array({"calc.py": RIGHT + "\n\nZERO = 0\n"})], respond=lambda _: "UNCHANGED")
    result = generate(ws, model, requirement, template=given, overwrite=True)
    assert (result["status"] == "failing", "mine" in (ws / "word.py").read_text()) == (is_broken_by_it,) * 2


@pytest.mark.parametrize(("added", "status"), [("flask\n", "verified"), ("made-up-by-a-model\n", "failing")])
def test_the_templates_packages_are_the_users_and_the_models_are_not(ws, installs, added, status):
    files = {"calc.py": RIGHT, "requirements.txt": f"acme-house-logging\n{added}"}
    model = ScriptedModel(respond=lambda _: array(files))
    result = generate(ws, model, template=house(**{"requirements.txt": "acme-house-logging\n"}))
    assert result["status"] == status and "acme-house-logging" not in str(result["errors"])
    assert "made-up-by-a-model" not in str(installs)


def test_a_dry_run_is_applied_whole(ws):
    result = generate(ws, script({"calc.py": RIGHT}), template=house(), dry_run=True, verify=False)
    assert contents(ws) == {}
    Workspace(ws).apply(result["run_id"])
    assert_filled_in(ws)


def test_a_run_resumes_from_a_small_state(ws):
    (ws / "LICENSE").write_text("mine\n")
    saver = InMemorySaver()

    def graph(model):
        return build_graph(model, ws, template=house(), verify=False, approve=True, checkpointer=saver)

    paused = graph(script({"calc.py": RIGHT})).invoke({"requirement": REQUIREMENT}, THREAD)
    assert paused["__interrupt__"][0].value["paths"] == ["LICENSE"]
    assert len(json.dumps(saver.get(THREAD)["channel_values"])) < 10_000
    graph(script()).invoke(Command(resume=True), THREAD)
    assert_filled_in(ws)
    assert not list(ws.rglob("rendered.json"))


def test_a_run_that_is_cut_short_keeps_the_template_with_what_was_paid_for(ws):
    model = ScriptedModel(replies=[array({"calc.py": WRONG}), ModelAccessError("no credit")])
    with pytest.raises(ModelAccessError):
        generate(ws, model, template=house())
    Workspace(ws).apply()
    assert contents(ws) == house().files | {"calc.py": WRONG.encode()}
    assert not list(ws.rglob("rendered.json"))


@pytest.mark.parametrize(("code", "status"), [(RIGHT, "verified"), (STUB, "failing")])
def test_with_no_requirement_no_model_is_needed_and_nothing_is_added(ws, monkeypatch, code, status):
    monkeypatch.chdir(ws)
    given = house(**{"calc.py": code})
    graph = build_graph(workspace=ws, template=given, sandbox=SANDBOX)
    result = graph.invoke({})
    assert (result["status"], result["usage"]["calls"], contents(ws)) == (status, 0, given.files)
    with pytest.raises(UsageError, match="OPENAI_API_KEY"):
        graph.invoke({"requirement": REQUIREMENT})


def test_with_no_workspace_the_result_holds_the_whole_project():
    result = generate(None, script({"calc.py": RIGHT}), template=house())
    files = {file.pop("path"): file for file in result["files_to_write"]}
    assert (result["status"], files.keys()) == ("verified", house().files.keys())
    assert files["logo.png"] == {"content": base64.b64encode(LOGO).decode(), "encoding": "base64"}
    assert (files["run.sh"]["executable"], files["calc.py"]) == (True, {"content": RIGHT})


def test_a_draft_carries_its_template_to_another_workspace_and_over_its_own_earlier_output(ws, tmp_path):
    (ws / "LICENSE").write_text("old\n")
    job = {"requirement": REQUIREMENT, "rendered": house().to_json()}
    elsewhere = Services(open_gateway(script({"calc.py": RIGHT})), Workspace(tmp_path / "worker"), None, verify=False)
    drafted = json.loads(json.dumps(drafting_graph(elsewhere).invoke(job)))
    drafted |= {"run_id": "", "replaces": {"LICENSE": digest(b"old\n")}}
    asyncio.run(deliver(Services(None, Workspace(ws), None), drafted))
    assert_filled_in(ws)


def test_a_small_model_fills_in_a_template(ws):
    model = ScriptedModel(model_name="tiny-1b", respond=lambda _: f"```python\n{RIGHT}```")
    result = generate(ws, model, template=house())
    assert result["status"] != "failing" and (ws / "calc.py").read_text() == RIGHT


@pytest.mark.skipif(SANDBOX == "none", reason="a template needs a sandbox")
def test_the_example_a_bad_answer_and_no_copy_without_a_workspace(ws, capsys, tmp_path, monkeypatch):
    example.main(ws)
    assert capsys.readouterr().out.startswith("verified: the project's tests: 1 passed")
    model = script()
    with pytest.raises(UsageError, match="owner"):
        build_graph(model, ws / "other", template=ws / "house").invoke({"requirement": REQUIREMENT})
    assert (model.requests, (ws / "other").exists()) == ([], False)

    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    graph = build_graph(workspace=None, template=ws / "house", verify=False)
    assert {"path": "LICENSE", "content": "Copyright Ada\n"} in graph.invoke({"data": {"OWNER": "Ada"}})[
        "files_to_write"
    ]
    assert list((tmp_path / "tmp").iterdir()) == []


def test_the_command_for_a_library_shows_the_models_module(ws):
    template = Rendered({"settings.py": b"DEBUG = False\n"}, {"settings.py": 0o644})
    result = generate(ws, planner({"calc.py": RIGHT}), template=template, verify=False)
    assert result["run_command"] == "python -m pydoc calc"
