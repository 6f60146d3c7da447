import pytest

from graphwright.errors import MachineError, UsageError
from graphwright.files import Workspace
from graphwright.new.derived import complete
from graphwright.new.spec import Spec
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.python.requirements_txt import install_without
from tests.core.projects import GOOD, RIGHT, TEST, check, generate, on_disk, script

INVENTED = "zzinventedzz"


def test_a_recipe_loses_only_the_packages_that_nobody_vouched_for():
    steps = ["pip install 'Ins>=2' install-it", "pip install -r requirements.txt", "pip install ins"]
    assert list(install_without(steps, ["ins"])) == ["pip install install-it", "pip install -r requirements.txt"]


@pytest.mark.parametrize(
    ("code", "requirement", "install"),
    [
        ("import sqlite3, os.path\nimport helper", "", []),
        ("def f():\n    import yaml", "", ["pyyaml"]),
        ("from fastapi import FastAPI\napp = FastAPI()", "with fastapi>=0.100", ["fastapi>=0.100", "uvicorn"]),
        ("try:\n    import ujson\nexcept ImportError:\n    ujson = None", "", []),
        ("try:\n    import yaml\nexcept ImportError:\n    raise SystemExit('install it')", "", ["pyyaml"]),
        ("import rare", "Build it using the rare library.", ["rare"]),
        ("import fitz", "Read it using PyMuPDF", ["pymupdf"]),
        ("import flask_mail, rq", "", ["flask-mail", "rq"]),
        ("from google.cloud import bigquery, storage", "", ["google-cloud-bigquery", "google-cloud-storage"]),
        ("import magic", "Use python-magic.", ["python-magic"]),
        ("import ruamel.yaml", "使用 ruamel.yaml", ["ruamel.yaml"]),
    ],
)
def test_packages_follow_from_the_imports(code, requirement, install):
    files = complete({"a.py": code, "helper.py": ""}, Spec(requirement)).files
    assert files.get("requirements.txt", "").split() == install


@pytest.mark.parametrize(
    "text",
    [
        *("A rare tool", "Do not use rare", "don't use the rare library", "不要用 rare", "调用 rare"),
        *("a.py uses rare, in rare.py", "Use rare and tables", "## Requirements\n- rare words are kept"),
        *("## Dependencies\n\nAvoid these:\n- rare", "## Libraries\n\nWe must not use:\n- rare"),
        "rare 1.1\nrare 1.2\nrare 1.3\n",
    ],
)
def test_a_word_in_the_requirement_is_not_leave_to_install_it(text):
    assert not Trust(text).allows("rare", "python")


@pytest.mark.parametrize(
    "text",
    [
        *("using `rare`", "rare>=2", "with the rare package", "pip install rare", "**Dependencies:** rich, rare"),
        *("## Dependencies\n\n- rich\n- rare (for tables)", "| Package | Use |\n|---|---|\n| rare | tables |"),
        *("Dependencies\n------------\n* rare", "__Dependencies__: rare", "## Dependencies\n```\nrare\nrich\n```"),
        *("## Libraries\n\nWe need:\n\n- rich\n\n- [rare](rare.md)", "## Dependencies/Libraries\n- rare library"),
        "Versions:\n```\npip   23.1.2\nrare  2.5.0\nrich  13.0\n```",
    ],
)
def test_a_name_that_stands_as_a_package_is_the_users(text):
    assert Trust(text).allows("rare", "python")


@pytest.mark.parametrize("module", ["utils", "config", "colours", INVENTED])
def test_an_imports_name_is_reported_and_never_looked_up(ws, installs, module):
    result = generate(ws, script(GOOD | {"calc.py": f"import {module}\n{RIGHT}"}), "Use colours and tables")
    assert (result["status"], installs) == ("failing", [])
    assert f"--allow-package {module}" in result["errors"][0]
    assert (ws / "requirements.txt").read_text().startswith("#")


def test_the_note_goes_when_the_import_does(ws):
    result = generate(ws, script(GOOD | {"calc.py": f"import {INVENTED}\n{RIGHT}"}, {"calc.py": RIGHT}))
    assert (result["status"], on_disk(ws)) == ("verified", GOOD)


@pytest.mark.parametrize(
    ("path", "manifest", "left"),
    [
        ("requirements.txt", f"rich\n{INVENTED}==1\n", "rich\n"),
        ("requirements.txt", f"rich\n{INVENTED} @ file:///x\n", "rich\n"),
        (
            "pyproject.toml",
            f'[project]\nname = "a"\ndependencies = ["{INVENTED}>=1", "rich"]\n',
            '[project]\nname = "a"\ndependencies = ["rich"]\n',
        ),
    ],
)
def test_the_model_is_asked_once_and_then_the_name_is_left_as_a_comment(ws, installs, path, manifest, left):
    model = script(GOOD | {path: manifest}, {"calc.py": f"# again\n{RIGHT}"}, {path: left})
    result = generate(ws, model)
    assert (result["status"], len(model.requests)) == ("failing", 2)
    assert INVENTED not in str(installs)
    assert (ws / path).read_text() == f"{left}# not installed, as it is not a known package: {INVENTED}\n"


@pytest.mark.parametrize("options", [{"allow_packages": [INVENTED]}, {"vouch": lambda names: names == [INVENTED]}])
def test_the_user_may_vouch_for_a_package(ws, installs, options):
    project = GOOD | {"requirements.txt": f"{INVENTED}==1\n"}
    result = generate(ws, script(project, project), **options)
    assert (result["status"], on_disk(ws), installs[-1]) == ("verified", project, [f"{INVENTED}==1"])


def test_a_no_at_the_terminal_installs_nothing(ws, installs):
    asked = []
    result = generate(ws, script(GOOD | {"requirements.txt": f"{INVENTED}\n"}), vouch=asked.append)
    assert (result["status"], asked) == ("failing", [[INVENTED]]) and INVENTED not in str(installs)


@pytest.mark.parametrize(
    ("imports", "overwrite", "added"), [("", False, ""), ("", True, ""), ("import yaml\n", True, "pyyaml\n")]
)
def test_a_folders_own_requirements_are_installed_and_lose_no_line(ws, installs, imports, overwrite, added):
    mine = "# ours\nour-kit==14.0\n"
    (ws / "requirements.txt").write_text(mine)
    result = generate(ws, script(GOOD | {"calc.py": imports + RIGHT}), overwrite=overwrite)
    assert (result["status"], installs[0][0]) == ("verified", "our-kit==14.0")
    assert "not well known: our-kit" in check(result, "dependencies")["summary"]
    assert (ws / "requirements.txt").read_text() == mine + added


def test_a_models_list_in_the_place_of_the_users_keeps_their_lines(ws):
    (ws / "requirements.txt").write_text("# ours\nrich==14.0\n")
    generate(ws, script(GOOD | {"requirements.txt": "rich\npyyaml\n"}), overwrite=True)
    assert (ws / "requirements.txt").read_text() == "# ours\nrich==14.0\npyyaml\n"


@pytest.mark.parametrize("options", [{}, {"tests": TEST}, {"check": "true"}])
def test_an_index_out_of_reach_costs_no_repair_and_replaces_nothing(ws, monkeypatch, options):
    async def offline(*_):
        raise MachineError("packages cannot be installed: connection refused")

    monkeypatch.setattr("graphwright.toolchains.python.environments.build_environment", offline)
    (ws / "calc.py").write_text("mine = 1\n")
    model = script(GOOD)
    with pytest.raises(MachineError, match=r"connection refused.*graphwright apply"):
        generate(ws, model, overwrite=True, **options)
    assert (len(model.requests), on_disk(ws)) == (1, {"calc.py": "mine = 1\n"})
    assert "calc.py" in Workspace(ws).next_to_apply().kept


def test_a_check_that_cannot_start_is_the_machines_fault(ws):
    model = script(GOOD)
    with pytest.raises(MachineError, match="no-such-checker is not installed"):
        generate(ws, model, check="no-such-checker .")
    assert (len(model.requests), on_disk(ws)) == (1, {})


def test_a_malformed_manifest_is_the_users_to_mend_or_the_models(ws, tmp_path):
    (ws / "pyproject.toml").write_text("[project\n")
    with pytest.raises(UsageError, match=r"pyproject\.toml cannot be read"):
        generate(ws, script(GOOD))
    result = generate(tmp_path / "b", script(GOOD | {"pyproject.toml": "[project\n"}, {"pyproject.toml": "\n"}))
    assert (result["status"], result["usage"]["calls"]) == ("verified", 2)
