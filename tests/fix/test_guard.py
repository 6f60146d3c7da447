import asyncio
from pathlib import Path

import pytest

from graphwright.checks.pytest_run import TestResult
from graphwright.errors import UsageError
from graphwright.fix.guard import Guard
from graphwright.fix.unrun import lack_in_set_up
from graphwright.sandbox import Environment
from graphwright.toolchains.python.users_environment import users_python, with_import_paths
from tests.fix.support import BUGGY, CALC, FIXED, project_of

DOCTEST = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 2\n'
FILES = {
    **CALC,
    "doc.py": DOCTEST,
    "check.py": "",
    "odd_name.py": "",
    ".gitignore": "local.py\n",
    "local.py": "x = 1\n",
}


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("tests/test_calc.py", "", "read-only"),
        ("conftest.py", "collect_ignore = ['tests']", "read-only"),
        ("pyproject.toml", "", "read-only"),
        ("ruff.toml", "", "read-only"),
        (".github/workflows/ci.yml", "", "read-only"),
        ("check.py", "pass", "read-only"),
        ("odd_name.py", "pass", "read-only"),
        ("calc.py", f"import pytest\n{FIXED}", "works around the tests"),
        ("doc.py", DOCTEST.replace("    1", "    2"), "doctest"),
        ("local.py", "x = 2\n", "ignored by git"),
        ("Calc.py", FIXED, "alc.py"),
    ],
)
def test_refused_changes(ws, path, text, reason):
    with project_of(ws, FILES) as project:
        guard = Guard(project, [], "python check.py")
        guard.add_tests(["odd_name.py::test_a", "doc.py::doc.one"])
        assert reason in guard.objection({path: text}, {})
        assert guard.objection({"calc.py": FIXED, "doc.py": DOCTEST.replace("return 2", "return 1")}, {}) is None


def test_only_narrows_what_may_change(ws):
    with project_of(ws, FILES) as project:
        assert "outside" in Guard(project, ["doc.py"], None).objection({"calc.py": FIXED}, {})
        assert Guard(project, ["calc.py"], "python calc.py").may_change("calc.py")
        with pytest.raises(UsageError, match="matches no file"):
            Guard(project, ["lib/**"], None)


def test_only_new_findings_under_the_projects_rules_count(ws):
    files = {"calc.py": f"print(1)\n{BUGGY}", "broken.py": "print(1)\nx = (\n", "ruff.toml": 'lint.select = ["T20"]\n'}
    with project_of(ws, files) as project:

        def codes(path, text):
            return [(f.line, f.code) for f in asyncio.run(Guard(project, [], None).new_findings({path: text}, {}))]

        assert codes("calc.py", f"import os\nprint(1)\n{FIXED}") == []
        assert codes("calc.py", f"print(2)\nprint(1)\n{FIXED}") == [(1, "T201")]
        assert codes("broken.py", "print(1)\nx = ()\n") == []


FLAKE8 = """[flake8]
max-line-length = 100
extend-ignore = E731  # we like them
exclude = ./gen/
per-file-ignores =
    */__init__.py: F401, F403
    late.py:E402
"""
STYLED = f"import os\nfrom typing import List\nf: List = lambda: '{'x' * 75}'\n"


@pytest.mark.parametrize(
    ("settings", "path", "text", "codes"),
    [
        ({"setup.cfg": FLAKE8}, "a.py", STYLED, ["F401"]),
        ({"setup.cfg": FLAKE8, "pyproject.toml": "[tool.ruff]\n"}, "pkg/__init__.py", STYLED, []),
        ({"api/.flake8": FLAKE8}, "api/gen/a.py", STYLED, []),
        ({"tox.ini": "[flake8]\nignore = F,E7\n"}, "a.py", STYLED, ["E501"]),
        ({}, "a.py", STYLED + "print(missing)\n", ["F821"]),
        ({}, "a.py", "type Pair[T] = tuple[T, T]\n", []),
    ],
)
def test_ruffs_defaults_have_no_say_in_a_project_that_did_not_choose_ruff(ws, settings, path, text, codes):
    with project_of(ws, {**settings, "b.py": ""}) as project:
        assert [each.code for each in asyncio.run(Guard(project, [], None).new_findings({path: text}, {}))] == codes


def test_the_interpreter_is_the_chosen_then_the_projects_then_the_active(ws, tmp_path, monkeypatch):
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert users_python(ws, None, or_active=True) is None
    for folder in (tmp_path / "active", ws / ".venv"):
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/python").touch()
        assert users_python(ws, None, or_active=True) == folder / "bin/python"
    assert str(users_python(ws, "python3.12", or_active=True)) == "python3.12"


def test_an_editable_install_is_mapped_into_the_draft(ws, tmp_path):
    packages = tmp_path / "env/lib/python3/site-packages"
    packages.mkdir(parents=True)
    (packages / "own.pth").write_text(f"{ws}/lib\n/elsewhere\nimport x\n")
    (packages / "__editable___b_finder.py").write_text(f"MAPPING = {{'b': '{ws}/python/b'}}")
    found = with_import_paths(Environment(tmp_path / "env/bin/python", ()), {}, ws, Path("/draft"))
    assert dict(found.variables) == {"PYTHONPATH": "/draft/lib:/draft/python:/draft"}


@pytest.mark.parametrize(
    ("message", "need"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "not installed"),
        ("ModuleNotFoundError: No module named 'local'", "local.py, which stays out"),
        ("ModuleNotFoundError: No module named 'cacl'", None),
    ],
)
def test_a_lack_in_the_set_up_is_told_from_a_bug(ws, message, need):
    with project_of(ws, FILES) as project:
        found = lack_in_set_up(TestResult("t.py", "error", message=message), project)
    assert need in found if need else found is None
