"""Projects as people keep them. Those with no environment get one from the package index."""

import asyncio

import pytest

from benchmarks.task_sets import write_files
from graphwright.errors import UsageError
from graphwright.toolchains.python.environments import interpreter_for
from tests.fix.support import BUGGY, CALC, FIXED, TESTS, edit, fix, make, whole
from tests.toolchains.test_python_projects import DJANGO

MEND = edit("a - b", "a + b")
SETUP = """from pathlib import Path
from setuptools import setup
Path("kit/_version.py").write_text("VERSION = '1'")
setup(name="kit", version="1", packages=["kit"], extras_require={"test": ["pytest", "six"]})
"""
LOCK = """version = 1
[[package]]
name = "pytest"
version = "8.3.4"
source = { registry = "https://index.example/simple" }
"""
PINNED = '[project]\nname = "calc"\nversion = "1"\n[dependency-groups]\ndev = ["pytest"]\n'


def test_extras_in_setup_py_and_a_generated_version_are_no_bugs(ws):
    files = {"setup.py": SETUP, ".gitignore": "_version.py\n", "kit/__init__.py": "from kit._version import VERSION\n"}
    write_files(
        ws, {**files, "kit/calc.py": BUGGY, "tests/test_a.py": "import six\n" + TESTS.replace("calc", "kit.calc")}
    )
    result, _ = fix(ws, [edit("a - b", "a + b", "kit/calc.py")], python=None)
    assert (result["targets"], result["files_to_write"]) == (["tests/test_a.py::test_add"], whole(FIXED, "kit/calc.py"))


def test_a_project_in_a_subfolder_gets_the_pytest_of_its_lock(ws):
    pinned = "import pytest\n\n\ndef test_pinned():\n    assert pytest.__version__ == '8.3.4'\n"
    files = {**CALC, "pyproject.toml": PINNED, "uv.lock": LOCK, "tests/test_pinned.py": pinned}
    write_files(ws, {"README.md": "", **{f"backend/{path}": text for path, text in files.items()}})
    result, prompts = fix(ws, [edit("a - b", "a + b", "backend/calc.py")], python=None)
    assert (result["status"], result["targets"]) == ("verified", ["backend/tests/test_calc.py::test_add"])
    assert "return a - b" in prompts[0]


def test_a_django_project_that_does_not_load_and_the_bug_behind_that(ws):
    models = DJANGO["notes/models.py"]
    swallowing = "    def save(self, **options):\n        pass\n"
    write_files(ws, {**DJANGO, "notes/models.py": models.replace("TextField", "TxtField") + swallowing})
    replies = [edit("TxtField", "TextField", "notes/models.py"), whole(models, "notes/models.py")]
    result, prompts = fix(ws, replies, python=None)
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["progress", "fixed"]
    assert "notes/tests.py::Notes::test_saved" in prompts[1]


def test_a_patch_may_use_the_syntax_of_the_projects_newer_python(ws):
    if not asyncio.run(interpreter_for(">=3.12")):
        pytest.skip("this machine has no Python 3.12")
    write_files(ws, {**CALC, "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.12"\n'})
    result, _ = fix(ws, [whole(FIXED.replace("add(a, b)", "add[T](a: T, b: T)"))], python=None)
    assert result["status"] == "verified"


def test_what_did_not_run_is_named(ws):
    skipped = "import pytest\n\n\ndef test_bug():\n    pytest.importorskip('optional_thing')\n"
    files = {
        "tests/test_bug.py": skipped,
        ".gitignore": "big.json\n",
        "tests/data/big.json": "",
        "tests/data/a.json": "",
    }
    make(ws, {**CALC, "calc.py": FIXED, **files})
    result, _ = fix(ws, [])
    assert result["status"] == "passing" and "nothing to do" not in result["final_answer"]
    assert "did not run: tests/test_bug.py::test_bug (could not import 'optional_thing'" in result["final_answer"]
    assert "tests/data/big.json, which git ignores" in result["final_answer"]
    (ws / "tests/test_calc.py").unlink()
    with pytest.raises(UsageError, match=r"no test ran.*test_bug.*optional_thing"):
        fix(ws, [])


def test_a_slow_test_is_no_target_and_ids_may_vary(ws):
    tests = """import time, pytest
from calc import add, double

@pytest.mark.parametrize("now", [time.time_ns()])
def test_add(now):
    assert add(now, 1) == now + 1

@pytest.mark.parametrize("now", [time.time_ns()])
def test_double(now):
    assert double(now) == now + now

def test_slow():
    time.sleep(1.3)
"""
    make(ws, {"calc.py": BUGGY, "test_calc.py": tests})
    result, _ = fix(ws, [MEND], timeout=12)
    assert [target.partition("[")[0] for target in result["targets"]] == ["test_calc.py::test_add"]
    assert (result["status"], result["flaky"], result["still_failing"]) == ("verified", [], [])


def test_a_case_that_a_patch_drops_does_not_pass(ws):
    tests = (
        "import pytest, sizes\n@pytest.mark.parametrize('n', sizes.ALL)\ndef test_it(n):\n    assert n > sizes.LEAST\n"
    )
    make(ws, {"sizes.py": "ALL = [1, 2, 3]\nLEAST = 1\n", "test_sizes.py": tests})
    texts = ["ALL = [2, 3]\nLEAST = 1\n", "ALL = [1, 2]\nLEAST = 0\n", "ALL = [1, 2, 3]\nLEAST = 0\n"]
    result, _ = fix(ws, [whole(text, "sizes.py") for text in texts])
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["failed", "failed", "fixed"]


def test_many_like_failures_hide_no_other_and_one_inside_a_library_blocks_no_patch(ws):
    tests = """import packaging.version, pytest
from calc import add, double

def test_outdated():
    packaging.version.Version("one")

@pytest.mark.parametrize("n", range(1, 7))
def test_add(n):
    assert add(0, n) == n

def test_double():
    assert double(1) == 2
"""
    make(ws, {"calc.py": BUGGY.replace("* 2", "* 3"), "test_calc.py": tests})
    result, prompts = fix(ws, [whole(FIXED)])
    assert "def test_double" in prompts[0] and prompts[0].count("def test_add") == 1
    assert (result["status"], result["still_failing"]) == ("verified", ["test_calc.py::test_outdated"])
