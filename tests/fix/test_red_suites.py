"""Failures that are not the job are reported, and block no patch."""

import subprocess

import pytest

from tests.files.trees import needs_git
from tests.fix.support import BUGGY, CALC, TESTS, edit, fix, make

MEND = edit("a - b", "a + b")
OUTDATED = "from calc import double\n\n\ndef test_outdated():\n    assert double(1) == 3\n"
OLD, NEW = "tests/test_a.py::test_outdated", "tests/test_calc.py::test_add"


def commit(folder):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*who, "commit", "-m", "Work"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("is_committed", [False, True])
@needs_git
def test_a_failure_that_predates_the_latest_work_is_tried_and_then_reported(ws, is_committed):
    make(ws / "project", {"calc.py": BUGGY, "tests/test_a.py": OUTDATED})
    commit(ws)
    (ws / "project/tests/test_calc.py").write_text(TESTS)
    if is_committed:
        commit(ws)
    result, prompts = fix(ws / "project", [MEND, "No patch can mend that."])
    assert prompts[0].index(NEW) < prompts[0].index(OLD) and OLD in prompts[1]
    assert (result["status"], result["targets"], result["still_failing"]) == ("verified", [NEW], [OLD])
    assert f"as at the {'commit before the last' if is_committed else 'last commit'}: {OLD}" in result["final_answer"]


@pytest.mark.parametrize("old_tests", [{}, {"tests/test_a.py": OUTDATED, "tests/test_calc.py": TESTS}])
@needs_git
def test_one_of_two_bugs_of_the_same_age_is_not_enough(ws, old_tests):
    make(ws, {"calc.py": BUGGY, **old_tests})
    commit(ws)
    make(ws, {**CALC, "tests/test_a.py": OUTDATED, "notes.txt": ""})
    result, _ = fix(ws, [MEND, *["That test is outdated."] * 3])
    assert (result["status"], result["patch"]) == ("failing", "")


def test_tests_that_trip_over_python_or_a_library_need_no_git(ws):
    files = {
        "tests/test_import.py": "from collections import Mapping\n",
        "tests/test_method.py": "import threading\n\n\ndef test_alive():\n    threading.Thread().isAlive()\n",
        "tests/test_name.py": "import calc, time\n\n\ndef test_clock():\n    assert calc.double(1) and time.clock()\n",
    }
    make(ws, {**CALC, **files})
    result, _ = fix(ws, [MEND])
    assert (result["status"], result["targets"]) == ("verified", [NEW])
    assert [test.partition("::")[0] for test in result["still_failing"]] == list(files)


def test_a_submodule_that_is_not_checked_out_is_neither_the_job_nor_made_up(ws):
    files = {
        ".gitmodules": '[submodule "cases"]\n\tpath = tests/cases\n',
        "tests/test_cases.py": "open('tests/cases/all.txt')\n",
    }
    make(ws, {**CALC, **files})
    result, _ = fix(ws, [edit("", "x = 1", "tests/cases/__init__.py"), MEND])
    assert result["attempts"][0]["outcome"] == "failed"
    assert (result["status"], result["still_failing"]) == ("verified", ["tests/test_cases.py"])


def test_a_description_narrows_the_job_to_the_failures_that_it_is_about(ws):
    make(ws, {**CALC, "tests/test_a.py": OUTDATED})
    result, _ = fix(ws, [MEND], {"description": "add(2, 3) is wrong"})
    assert (result["status"], result["targets"], result["still_failing"]) == ("verified", [NEW], [OLD])
