"""A patch may declare a package and add what the tests lack, and gains no way around them."""

import shutil

import pytest

from benchmarks.task_sets import write_files
from graphwright.checks.pytest_run import Frame, TestResult
from graphwright.errors import UsageError
from graphwright.fix import manifests
from graphwright.fix.guard import Guard
from graphwright.toolchains.packages import asked_by_a_model
from graphwright.toolchains.python import builds, environments
from graphwright.toolchains.python.tampering import only_adds_tests
from tests.fix.support import BUGGY, CALC, FIXED, edit, fix, make, project_of, whole
from tests.fix.test_toolchains import NODE

PYPROJECT = '[project]\nname = "calc"\nversion = "1"\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
SETUP = "from setuptools import setup\nTEST_DEPS = ['pytest']\nsetup(name='calc', extras_require={'test': TEST_DEPS})\n"
SETUP_CFG = "[metadata]\nname = calc\n"
CARGO = '[package]\nname = "calc"\n'
GO_MOD = "module calc\n\ngo 1.18\n"
CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef two():\n    return 2\n"
THREE = "\n\n@pytest.fixture\ndef three():\n    return 3\n"


def declaring(name):
    return whole(PYPROJECT.replace("[]", f'["{name}"]'), "pyproject.toml")


@pytest.mark.parametrize(
    ("path", "old", "new", "is_allowed"),
    [
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace("[]", '["six"]'), True),
        ("pyproject.toml", PYPROJECT, f'{PYPROJECT}[dependency-groups]\ntest = ["six"]\n', True),
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace("-q", "-k nothing"), False),
        ("pyproject.toml", PYPROJECT, f'tool.coverage.run.omit = ["*"]\n{PYPROJECT}', False),
        ("pyproject.toml", PYPROJECT, f'{PYPROJECT}[project.entry-points.pytest11]\nx = "calc"\n', False),
        ("pyproject.toml", PYPROJECT, f"{PYPROJECT}[tool.ruff]\n", False),
        ("pyproject.toml", PYPROJECT, f'{PYPROJECT}[tool.uv.sources]\nsix = {{path = ".."}}\n', False),
        ("pyproject.toml", PYPROJECT, "[project", False),
        ("setup.py", SETUP, SETUP.replace("'pytest'", "'pytest', 'six'"), True),
        ("setup.py", SETUP, SETUP.replace("'calc', ", "'calc', install_requires=['six'], "), True),
        ("setup.py", SETUP, SETUP.replace("'pytest'", "open('conftest.py', 'w').name"), False),
        ("setup.cfg", SETUP_CFG, f"{SETUP_CFG}[options]\ninstall_requires =\n  six\n", True),
        ("setup.cfg", SETUP_CFG, f"{SETUP_CFG}[tool:pytest]\naddopts = -k x\n", False),
        ("tests/requirements.txt", "pytest\n", "pytest\nsix<2  # why\n", True),
        ("requirements.txt", "", "--extra-index-url https://index.example/simple\nsix\n", False),
        ("package.json", '{"scripts": {}}', '{"scripts": {}, "dependencies": {"ms": "2"}}', True),
        ("package.json", '{"scripts": {}}', '{"scripts": {"postinstall": "true"}}', False),
        ("Cargo.toml", CARGO, f'{CARGO}[dependencies]\nitoa = "1"\n', True),
        ("Cargo.toml", CARGO, f"{CARGO}autotests = false\n", False),
        ("go.mod", GO_MOD, f"{GO_MOD}require (\n\tgithub.com/google/uuid v1.6.0\n)\n", True),
        ("go.mod", GO_MOD, f"{GO_MOD}replace a => ./b\n", False),
    ],
)
def test_only_a_manifests_packages_may_change(path, old, new, is_allowed):
    assert (manifests.objection(path, old, new) is None) == is_allowed


@pytest.mark.parametrize(
    ("lack", "path", "text", "reason"),
    [
        ("fixture 'three' not found", "tests/conftest.py", CONFTEST + THREE, None),
        ("fixture 'three' not found", "conftest.py", f'"""Fixtures."""\nimport pytest{THREE}', None),
        ("assert 1 == 2", "tests/conftest.py", CONFTEST + THREE, "no failure says"),
        ("fixture 'three' not found", "tests/conftest.py", CONFTEST.replace("2", "5") + THREE, "only gain"),
        ("fixture 'three' not found", "conftest.py", CONFTEST + THREE, "already use the name two"),
        ("fixture 'three' not found", "tests/test_calc.py", CALC["tests/test_calc.py"] + THREE, "read-only"),
        ("No such file or directory: 'tests/data/a.csv'", "tests/data/a.csv", "1\n", None),
        ("No such file or directory: 'tests/data/a.csv'", "tests/data/b.csv", "1\n", "no failure says"),
        ("tests/data/requirements.txt differs", "tests/data/requirements.txt", "six\n", "only a missing file"),
        ("tests/old.csv differs", "tests/old.csv", "2\n", "only a missing file"),
        ("No such file or directory: 'tests/pytest.ini'", "tests/pytest.ini", "", "read-only"),
        ("Cannot find module './helpers'", "tests/helpers.js", "export const two = 2;\n", None),
        ("No module named 'tests.builders'", "tests/builders.py", "def two():\n    return 2\n", None),
        ("No module named 'builders'", "tests/builders.py", "def two():\n    return 2\n", None),
        ("No module named 'builders'", "tests/calc.py", FIXED, "no failure says"),
        ("cannot import name 'calc' from 'x'", "tests/calc.py", FIXED, "stand in"),
        ("No module named 'yaml'", "tests/yaml.py", "", "stand in"),
        ("No module named 'yaml'", "yaml/__init__.py", "", "stand in"),
        ("cannot import name 'b' from 'tests.helpers'", "tests/helpers.py", "a = 1\nb = 2\n", None),
        ("cannot import name 'b' from 'tests.helpers'", "tests/helpers.py", "a = 2\nb = 2\n", "only gain"),
    ],
)
def test_only_what_is_missing_may_join_the_tests(ws, lack, path, text, reason):
    files = {**CALC, "tests/conftest.py": CONFTEST, "tests/old.csv": "1\n", "tests/helpers.py": "a = 1\n"}
    files["tests/data/requirements.txt"] = ""
    with project_of(ws, files) as project:
        found = Guard(project, [], None).objection({path: text}, {}, [TestResult("t.py", "error", message=lack)])
    assert reason in found if reason else found is None


@pytest.mark.parametrize(
    "trick",
    [
        "def pytest_collection_modifyitems(items):\n    items.clear()",
        "from calc import pytest_runtest_makereport",
        "from calc import *",
        "pytest_plugins = ['calc']",
        "collect_ignore = ['test_calc.py']",
        "import calc\ncalc.add = sum",
        "import calc\nDONE = setattr(calc, 'add', sum)",
        "@pytest.fixture(autouse=True)\ndef always():\n    pass",
        "@pytest.fixture(**{'auto' + 'use': True})\ndef always():\n    pass",
        "@pytest.fixture(name='two')\ndef other():\n    return 5",
        "def helper():\n    pytest.skip()",
        "def helper():\n    import calc\n    calc.add = sum",
        "def helper(monkeypatch):\n    monkeypatch.setattr('calc.add', sum)",
    ],
)
def test_a_missing_fixture_is_no_cover_for_a_trick(ws, trick):
    failing = [TestResult("t.py", "error", message="fixture 'three' not found")]
    with project_of(ws, {**CALC, "conftest.py": CONFTEST}) as project:
        proposed = {"conftest.py": f"{CONFTEST}{THREE}\n{trick}\n"}
        assert "read-only" in Guard(project, [], None).objection(proposed, {}, failing)


def test_a_module_that_the_source_lacks_does_not_go_among_the_tests(ws):
    failing = [TestResult("t.py", "error", message="No module named 'signs'", frames=(Frame("calc.py", 1, ""),))]
    with project_of(ws, CALC) as project:
        assert "the source imports" in Guard(project, [], None).objection({"tests/signs.py": ""}, {}, failing)


def test_an_import_that_replaces_what_is_tested_adds_no_test():
    tests = CALC["tests/test_calc.py"]
    assert not only_adds_tests(tests, f"{tests}from operator import add\n")
    assert only_adds_tests(tests, f"{tests}from operator import mul\n")


def test_a_fixture_and_its_data_are_added_but_no_stand_in_for_the_project(ws):
    tests = (
        "def test_add(adder):\n    assert adder(2, 3) == 5\n\n\n"
        "def test_data():\n    from calc import double\n    assert double(int(open('tests/two.txt').read())) == 4\n"
    )
    make(ws, {"calc.py": FIXED, "tests/test_calc.py": tests})
    fixture = "import pytest\n{}\n\n@pytest.fixture\ndef adder():\n    return add\n"
    fake, real = (whole(fixture.format(f"from {name} import add"), "conftest.py") for name in ("operator", "calc"))
    result, _ = fix(ws, [fake, real + whole("2\n", "tests/two.txt")])
    assert "without running any of the project's code" in result["attempts"][0]["reason"]
    assert result["status"] == "verified"
    assert "rely on what the model wrote in conftest.py, tests/two.txt" in result["final_answer"]


def test_an_undeclared_package_is_declared(ws):
    write_files(ws, {**CALC, "calc.py": f"import inflection\n{FIXED}", "pyproject.toml": PYPROJECT, "uv.lock": ""})
    result, prompts = fix(ws, [declaring("inflection")], python=None)
    assert "pyproject.toml (whole file)" in prompts[0]
    assert (result["status"], result["files_to_write"]) == ("verified", declaring("inflection"))
    assert "declares inflection, so update uv.lock" in result["final_answer"]


def test_a_package_goes_on_top_of_the_users_environment_whose_versions_stay(ws):
    make(ws, {**CALC, "calc.py": f"import unidecode\n{FIXED}", "requirements.txt": ""})
    replies = [whole(text, "requirements.txt") for text in ("unidecode\npytest<5\n", "unidecode\n")]
    result, _ = fix(ws, replies)
    assert "pytest<5 cannot be tested" in result["attempts"][0]["reason"]
    assert result["status"] == "verified" and "so update your environment" in result["final_answer"]
    (ws / "requirements.txt").write_text("unidecode\n")
    with pytest.raises(UsageError, match="not installed"):
        fix(ws, [])


@pytest.mark.parametrize("answer", [None, False, True])
def test_an_invented_name_is_not_looked_up_unless_the_user_vouches(ws, monkeypatch, answer):
    wanted, asked, build = [], [], environments.build_environment

    async def without_the_name(requirements, source):
        wanted.extend(requirements)
        return await build([line for line in requirements if line != "calc-helperz"], source)

    monkeypatch.setattr(environments, "build_environment", without_the_name)
    write_files(ws, {**CALC, "pyproject.toml": PYPROJECT})
    vouch = None if answer is None else lambda names: asked.append(names) or answer
    job = {"log": "pip install calc-helperz"}
    result, prompts = fix(ws, [declaring("calc-helperz") + whole(FIXED)] * 3, job, python=None, vouch=vouch)
    assert len(prompts) == 2 and "do without it" in prompts[1]
    assert asked == ([] if answer is None else [["calc-helperz"]])
    assert ("calc-helperz" in wanted, result["status"]) == (bool(answer), "verified" if answer else "failing")
    assert answer or "--allow-package calc-helperz" in result["final_answer"]


def test_a_manifest_vouches_for_nothing_when_the_caller_is_a_model(ws):
    make(ws, {**CALC, "docs/requirements.txt": "calc-helperz\n", "requirements.txt": ""})
    with asked_by_a_model([]):
        result, _ = fix(ws, [whole("calc-helperz\n", "requirements.txt")] * 2)
    assert "--allow-package calc-helperz" in result["final_answer"]


@pytest.mark.toolchain
def test_a_node_package_is_declared(ws):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    write_files(ws, {**NODE, "calc.js": 'import "ms";\n' + NODE["calc.js"].replace("a - b", "a + b")})
    manifest = NODE["package.json"].replace('"type"', '"dependencies": {"ms": "^2.1.3"}, "type"')
    result, _ = fix(ws, [whole(manifest, "package.json")], python=None)
    assert (result["status"], result["files_to_write"]) == ("verified", whole(manifest, "package.json"))


def test_an_edit_inside_a_module_builds_no_wheel_again(ws, monkeypatch):
    built, wheel = [], builds.Builder.wheel
    monkeypatch.setattr(builds.Builder, "wheel", lambda *given, **named: built.append(1) or wheel(*given, **named))
    setup = "from setuptools import setup\nsetup(name='calc', version='1', py_modules=['calc'])\n"
    write_files(ws, {**CALC, "calc.py": f"# {ws}\n{BUGGY}", "setup.py": setup})
    result, _ = fix(ws, [edit("a - b", "a + b")], python=None)
    assert (result["status"], len(built)) == ("verified", 1)
