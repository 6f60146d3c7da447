"""A change to a folder that has tests of its own."""

import pytest

from graphwright.checks import results
from graphwright.checks.pytest_run import TestReport
from graphwright.files import Workspace
from graphwright.judge.baseline import baseline_of, without_old_findings
from tests.core.projects import GOOD, RIGHT, TEST, WRONG, check, generate, on_disk, planner, script
from tests.sandbox.helpers import write

TWICE = {"twice.py": "def twice(n):\n    return 2 * n\n"}
TWICE_TEST = {"tests/test_twice.py": "from twice import twice\n\n\ndef test_twice():\n    assert twice(2) == 4\n"}


@pytest.mark.parametrize(
    "change",
    [
        {"calc.py": WRONG},
        {"calc.py": WRONG, "tests/test_calc.py": TEST.replace("5", "-1")},
        {"conftest.py": "collect_ignore_glob = ['*calc*']\n"},
    ],
    ids=["broken", "broken with its test", "hidden"],
)
def test_a_change_that_harms_a_test_of_the_users_replaces_nothing(ws, change):
    write(ws, GOOD)
    result = generate(ws, script(TWICE | TWICE_TEST | change), overwrite=True)
    assert result["status"] == "failing" and "tests/test_calc.py::test_add" in str(result["errors"])
    assert GOOD.items() <= on_disk(ws).items()


def test_an_old_failure_is_reported_and_not_counted(ws):
    write(ws, GOOD | {"calc.py": WRONG})
    result = generate(ws, script(TWICE | TWICE_TEST))
    assert result["status"] == "verified"
    assert (
        "failing as before the change: tests/test_calc.py::test_add" in check(result, "the project's tests")["summary"]
    )


def test_old_tests_do_not_verify_a_file_that_is_only_added(ws):
    write(ws, GOOD)
    assert generate(ws, script(TWICE))["status"] == "unverified"


def test_the_same_failing_project_is_failing_the_second_time_too(ws):
    assert [generate(ws, script(GOOD | {"calc.py": WRONG}))["status"] for _ in range(2)] == ["failing"] * 2


def test_nothing_is_added_that_would_change_how_the_users_tests_import(ws):
    mine = {"tests/helpers.py": "x = 1\n", "tests/test_x.py": "from helpers import x\ndef test_x():\n    assert x\n"}
    write(ws, mine | {"README.md": "Mine\n"})
    assert generate(ws, planner(GOOD), overwrite=True)["status"] == "verified"
    assert on_disk(ws) == mine | GOOD | {"README.md": "Mine\n"}


def test_what_the_user_wrote_around_our_block_of_a_readme_is_kept(ws):
    generate(ws, planner(GOOD), verify=False)
    (ws / "README.md").write_text(f"My notes\n{(ws / 'README.md').read_text()}\nMore notes\n")
    generate(ws, planner({"calc.py": f"import yaml\n{RIGHT}"}), verify=False, overwrite=True)
    readme = (ws / "README.md").read_text()
    assert readme.startswith("My notes\n") and readme.endswith("More notes\n") and "-r requirements.txt" in readme


@pytest.mark.parametrize("model", [script, planner])
def test_an_ignored_file_is_never_replaced(ws, model):
    mine = {".gitignore": "calc.py\n", "calc.py": "SECRET = 1\n"}
    write(ws, mine)
    assert (generate(ws, model(GOOD), overwrite=True)["status"], on_disk(ws)) == ("aborted", mine)


def test_code_that_could_not_be_run_replaces_nothing(ws, monkeypatch):
    monkeypatch.setattr("graphwright.new.graph.choose_sandbox", lambda _: None)
    write(ws, {"calc.py": "mine = 1\n"})
    result = generate(ws, script(GOOD), overwrite=True)
    assert (result["status"], on_disk(ws)) == ("aborted", {"calc.py": "mine = 1\n"})
    assert "calc.py" in Workspace(ws).record(result["run_id"]).kept


@pytest.mark.parametrize(
    ("after", "is_new"),
    [
        (["line 9: undefined name x1"], False),
        (["line 9: undefined name x2"], True),
        (["line 3: undefined name x1", "line 9: undefined name x1"], True),
    ],
    ids=["moved", "another name", "once more"],
)
def test_an_old_finding_excuses_only_itself(after, is_new):
    def names(messages):
        return results.result("names", [{"path": "a.py", "message": message} for message in messages])

    before = baseline_of(TestReport(), [names(["line 3: undefined name x1"])])
    assert bool(without_old_findings(before, names(after))["findings"]) == is_new
