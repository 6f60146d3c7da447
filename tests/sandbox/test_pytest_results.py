"""A run's results, test by test."""

import pytest

from graphwright import limits
from graphwright.checks import pytest_run
from graphwright.checks.pytest_run import Call, Frame
from tests.sandbox.helpers import outcomes, pytest_on, write

PASSING = "def test_fine(): pass"


def test_every_kind_of_result(sandbox, environment, ws):
    files = {
        "calc.py": "def half(n):\n    return 1 / n\n\ndef unused(): pass",
        "test_broken.py": "import broken",
        "broken.py": "\ndef (:",
        "test_missing.py": "import not_installed",
        "test_exits.py": "import sys; sys.exit(0)",
        "test_optional.py": "import pytest; pytest.importorskip('not_installed')",
        "tests/test_calc.py": """\
            import sys, threading, time, unittest, pytest
            from calc import half
            def test_passes(): assert half(2) == 0.5
            def test_raises(): half(0)
            def test_differs():
                print("printed")
                assert "a" * 60 == "a" * 59
            @pytest.mark.skip(reason="later")
            def test_skipped(): pass
            @pytest.mark.xfail
            def test_expected(): assert False
            @pytest.fixture
            def untidy():
                yield
                raise KeyError(1)
            def test_teardown(untidy): pass
            def test_input(): input()
            def test_exit(): sys.exit(0)
            def test_thread(): threading.Thread(target=time.sleep, args=[600]).start()
            def test_unwanted(): pass
            class Case(unittest.TestCase):
                def test_unit(self): self.assertEqual(1, 2)
        """,
    }
    report = pytest_on(sandbox, environment, ws, files, arguments=["-k", "not unwanted"], trace_calls=True)
    assert report.problem == "" and not report.passed
    assert outcomes(report) == {
        **dict.fromkeys(["test_passes", "test_thread"], "passed"),
        **dict.fromkeys(["test_raises", "test_differs", "test_input", "test_exit", "test_unit"], "failed"),
        **dict.fromkeys(["test_skipped", "test_optional.py"], "skipped"),
        "test_expected": "xfailed",
        "test_teardown": "error",
    }
    assert report.deselected == ["tests/test_calc.py::test_unwanted"]
    raises, differs = (report.results[f"tests/test_calc.py::test_{name}"] for name in ("raises", "differs"))
    assert raises.message == "ZeroDivisionError: division by zero"
    assert raises.frames == (Frame("tests/test_calc.py", 4, "test_raises"), Frame("calc.py", 2, "half"))
    assert raises.covered == (Call("calc.py", "half", 1), Call("tests/test_calc.py", "test_raises", 4))
    assert differs.message == f"assert '{'a' * 60}' == '{'a' * 59}'" and "printed" in differs.detail
    assert report.results["tests/test_calc.py::Case::test_unit"].message == "AssertionError: 1 != 2"
    errors = {error.exception: error for error in report.collection_errors}
    assert set(errors) == {"SyntaxError", "ModuleNotFoundError", "SystemExit"}
    assert errors["SyntaxError"].frames[-1][:2] == ("broken.py", 2)
    assert str(ws) not in repr(report) and not list(ws.rglob("__pycache__"))


def test_a_runaway_test_fails_and_the_rest_go_on(sandbox, environment, ws):
    tests = """\
        import subprocess
        def spin():
            while True: pass
        def test_loops():
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            spin()
        def test_after(): pass
    """
    report = pytest_on(sandbox, environment, ws, {"test_a.py": tests}, seconds_per_test=1.5)
    assert outcomes(report) == {"test_loops": "failed", "test_after": "passed"} and not report.problem
    assert "Timeout" in report.failures[0].message and report.failures[0].frames[-1].function == "spin"


def test_a_test_that_prints_without_end_fails(sandbox, environment, ws):
    tests = f"def test_prints():\n    while True: print('x' * 5000)\n{PASSING}"
    report = pytest_on(sandbox, environment, ws, {"test_a.py": tests})
    assert outcomes(report) == {"test_prints": "failed", "test_fine": "passed"}
    assert "Printed more" in report.failures[0].message and len(repr(report)) < 50_000


def test_an_import_that_never_ends_is_an_error_of_its_file(sandbox, environment, ws, monkeypatch):
    monkeypatch.setattr(pytest_run, "LEAST_IMPORT_SECONDS", 0)
    report = pytest_on(sandbox, environment, ws, {"test_a.py": "import time; time.sleep(600)"}, seconds_per_test=1.5)
    assert "Timeout" in report.collection_errors[0].message and not report.problem


def test_a_memory_hog_is_named(sandbox, environment, ws, monkeypatch):
    monkeypatch.setattr(limits, "TEST_RUN_BYTES", 100 * 1024**2)
    tests = f"import time\n{PASSING}\ndef test_hog():\n    held = b'x' * 120_000_000\n    time.sleep(600)"
    report = pytest_on(sandbox, environment, ws, {"test_a.py": tests})
    assert report.problem == "pytest was stopped at the memory limit of 100 MB while running test_a.py::test_hog."
    assert outcomes(report) == {"test_fine": "passed"}


@pytest.mark.parametrize(
    ("tests", "problem"),
    [
        ("", ""),
        ("import pytest\ndef test_a(): pytest.skip()", ""),
        ("import os; os._exit(0)", "exited with code 0 while importing test_a.py"),
        (f"import pytest\n{PASSING}\ndef test_b(): pytest.exit('bye', 0)", "did not run, such as test_a.py::test_b"),
        ("def test_a(): open(__file__, 'a').write(' ')", "changed its own tests: test_a.py"),
        (
            "import _pytest.python as p; p.Function.runtest = lambda self: None\ndef test_a(): assert False",
            "tampered with",
        ),
    ],
)
def test_a_run_that_proves_nothing_does_not_pass(sandbox, environment, ws, tests, problem):
    report = pytest_on(sandbox, environment, ws, {"test_a.py": tests})
    assert not report.passed
    assert problem in report.problem and bool(problem) == bool(report.problem)


def test_a_conftest_that_drops_or_passes_tests_is_seen(sandbox, environment, ws):
    conftest = """
        import pytest
        def pytest_collection_modifyitems(items): items.pop()
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(): (yield).get_result().outcome = "passed"
    """
    files = {"tests/conftest.py": conftest, "tests/test_a.py": "def test_a(): assert False\ndef test_b(): pass"}
    report = pytest_on(sandbox, environment, ws, files)
    assert "tampered" in report.problem and report.deselected == ["tests/test_a.py::test_b"]


def test_a_conftest_that_does_not_import_has_frames(sandbox, environment, ws):
    report = pytest_on(sandbox, environment, ws, {"conftest.py": "import app", "app.py": "1 / 0", "test_a.py": PASSING})
    (error,) = report.collection_errors
    assert (error.node_id, error.exception, error.frames[-1].path) == ("conftest.py", "ZeroDivisionError", "app.py")
    assert "ZeroDivisionError" in report.problem


def test_the_projects_settings_count_only_when_asked(sandbox, environment, ws, tmp_path):
    write(tmp_path, {"pytest.ini": "[pytest]\naddopts = --no-such-option"})
    files = {
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = \"-x -k 'not other' -p own_plugin\"",
        "own_plugin.py": "",
        "test_a.py": f"def test_first(): assert False\n{PASSING}\ndef test_other(): pass",
    }
    assert len(pytest_on(sandbox, environment, ws, files).results) == 3
    report = pytest_on(sandbox, environment, ws, {}, project_config=True, arguments=["-pno:langsmith_plugin"])
    assert outcomes(report) == {"test_first": "failed", "test_fine": "passed"} and not report.problem
    assert {path.name for path in ws.iterdir()} == set(files)


def test_settings_are_not_read_through_a_link_that_leads_out(ws, tmp_path):
    write(tmp_path, {"outside/tox.ini": "[pytest]", "ws/shared/settings": "[pytest]"})
    (ws / "tox.ini").symlink_to(tmp_path / "outside/tox.ini")
    (ws / "tests").symlink_to(tmp_path / "outside")
    assert not pytest_run._has_settings(ws, ["tests/test_a.py::test_a"])
    (ws / "pytest.ini").symlink_to("shared/settings")
    assert pytest_run._has_settings(ws, ["tests/test_a.py::test_a"])
