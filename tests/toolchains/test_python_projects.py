"""Projects as people write them, under `graphwright check`."""

import json
import shutil

import pytest

from graphwright.cli import main
from graphwright.errors import MachineError, UsageError
from graphwright.sandbox import Loopback, choose_sandbox
from tests.toolchains.projects import CALC, check, said

DJANGO = {
    "requirements.txt": "django\n",
    "manage.py": """import os, sys
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_.settings")
from django.core.management import execute_from_command_line
execute_from_command_line(sys.argv)
""",
    "site_/__init__.py": "",
    "site_/settings.py": """SECRET_KEY = "x"
DEBUG = True
INSTALLED_APPS = ["notes"]
ROOT_URLCONF = "site_.urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
""",
    "site_/urls.py": """from django.http import JsonResponse
from django.urls import path
from notes.models import Note
urlpatterns = [path("count/", lambda request: JsonResponse({"count": Note.objects.count()}))]
""",
    "notes/__init__.py": "",
    "notes/models.py": "from django.db import models\nclass Note(models.Model):\n    text = models.TextField()\n",
    "notes/tests.py": """from django.test import TestCase
from notes.models import Note
class Notes(TestCase):
    def test_saved(self):
        Note.objects.create(text="a")
        self.assertEqual(Note.objects.count(), 1)
""",
}
PACKAGED = {
    "pyproject.toml": """[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "kit"
dynamic = ["version"]
dependencies = ["click<8.2"]
scripts = {kit = "kit.cli:main"}
[dependency-groups]
test = ["pytest", "pytest-asyncio", "pytest-cov"]
docs = ["zzinventedzz"]
[tool.hatch]
version.source = "vcs"
build.hooks.vcs.version-file = "src/kit/_version.py"
[tool.pytest.ini_options]
asyncio_mode = "auto"
addopts = "--cov"
""",
    "src/kit/__init__.py": "from importlib.metadata import version\nfrom kit._version import __version__\n",
    "src/kit/cli.py": "import click\n@click.command()\ndef main():\n    print('hello')\n",
    "docs/conf.py": "import some_theme\n",
    "benchmark.py": "import matplotlib\nwhile True:\n    pass\n",
    "tests/test_kit.py": """import subprocess
import kit
async def test_it():
    assert kit.version("kit") == kit.__version__ and kit.version("click") < "8.2"
    assert subprocess.check_output(["kit"]) == b"hello\\n"
""",
}
FLASK = """import os, sqlite3
from flask import Flask
app = Flask(__name__)
KEY = os.environ["KEY"]
def init_db():
    sqlite3.connect("app.db").execute("CREATE TABLE notes (text)")
app.cli.command("init-db")(init_db)
@app.get("/notes")
def notes():
    return list(sqlite3.connect("app.db").execute("SELECT * FROM notes"))
if __name__ == "__main__":
    init_db()
    app.run()
"""
SERVICE = {
    "backend/requirements.txt": "flask\n",
    "backend/.env.example": "KEY=change me\n",
    "backend/app/__init__.py": "",
    "backend/app/main.py": FLASK,
    "backend/tests/test_app.py": "from app.main import KEY\ndef test_key():\n    assert KEY == 'change me'\n",
    "frontend/notes.txt": "",
}
SOCKETS = """from fastapi import FastAPI
app = FastAPI()
@app.websocket("/ws")
async def talk(socket):
    pass
"""
NO_SERVER = pytest.param(True, id="no server")


def without_loopback(is_refused):
    sandbox = choose_sandbox() or choose_sandbox("none")
    if is_refused:
        sandbox.loopback = Loopback.REFUSED
    return sandbox


@pytest.mark.parametrize("is_refused", [False, NO_SERVER])
def test_django_is_migrated_tested_by_its_own_runner_and_served(ws, is_refused):
    report = check(ws, DJANGO, without_loopback(is_refused), command=None if is_refused else "python manage.py check")
    assert report["status"] == "verified" and "answers on" in said(report), said(report)
    assert report["recipes"][0]["test"] == "python manage.py test"


def test_a_failing_django_test_and_a_broken_page_are_named(ws):
    broken = {
        path: text.replace("count(), 1", "count(), 2").replace('"count": Note', '"count": Note.x')
        for path, text in DJANGO.items()
    }
    errors = check(ws, broken)["errors"]
    assert errors[0].startswith("smoke run: site_/urls.py: GET /count/ gives 500: it raises AttributeError")
    assert errors[1] == "the project's tests: notes/tests.py::Notes::test_saved: AssertionError: 1 != 2"


def test_a_package_is_installed_as_it_declares_and_only_its_entry_points_are_started(ws):
    assert check(ws, PACKAGED)["final_answer"] == "verified: the project's tests: 1 passed"
    dead = PACKAGED | {"pyproject.toml": PACKAGED["pyproject.toml"].replace("{kit =", '{old = "kit.gone:main", kit =')}
    assert "`old --help` raises ModuleNotFoundError" in check(ws, dead)["errors"][0]


@pytest.mark.parametrize(
    ("readme", "status", "is_refused"),
    [
        ("", "failing", False),
        ("", "failing", True),
        ("Run `python app/main.py`.", "verified", False),
        ("Run `python app/main.py`.", "verified", True),
        ("    $ flask --app app.main init-db\n", "verified", False),
    ],
)
def test_a_backend_gets_its_settings_and_a_500_counts_once_its_readme_was_tried(ws, readme, status, is_refused):
    report = check(ws, SERVICE | {"backend/README.md": readme}, without_loopback(is_refused))
    assert report["status"] == status, said(report)
    assert ("backend/app/main.py: GET /notes gives 500: it raises sqlite3.OperationalError" in said(report)) != bool(
        readme
    )


def test_a_websocket_route_needs_its_library(ws):
    assert "needs the package websockets" in said(
        check(ws, {"main.py": SOCKETS, "requirements.txt": "fastapi\nuvicorn\n"})
    )


@pytest.mark.parametrize(
    "files",
    [
        {"calc.py": CALC["calc.py"], "test.py": CALC["tests/test_calc.py"]},
        CALC | {"typing_test.py": "input()\nraise SystemExit(1)\n", "openapi_spec.py": "SPEC = {}\n"},
        CALC | {"alembic/env.py": "from alembic import context\ncontext.config\n", "requirements.txt": ""},
        CALC | {"main.py": "import sys\nprint(int(sys.argv[1]))\n"},
        CALC | {"main.py": "import json, sys\nprint(json.load(sys.stdin))\n"},
        CALC | {"tests/broken.json": "{", "tsconfig.json": "{/* fine */}", "stack.yaml": "a: !Ref b\n---\nc: 1\n"},
        CALC
        | {"tox.ini": "[testenv]\ncommands = pytest -m 'not slow' {posargs}\n"}
        | {"tests/test_slow.py": "import pytest\n@pytest.mark.slow\ndef test_it():\n    assert 0\n"},
        CALC | {"requirements.txt": "pytest-cov\n", "pytest.ini": "[pytest]\naddopts = --cov --cov-fail-under=100\n"},
        CALC
        | {"README.md": "Run `python init_data.py` once.", "init_data.py": "open('rates.txt', 'w').write('2')\n"}
        | {"tests/test_rates.py": "def test_it():\n    assert open('rates.txt').read() == '2'\n"},
        CALC
        | {"api/requirements.txt": "six\n", "api/names.py": "from six import text_type\n"}
        | {"api/test_names.py": "import names\ndef test_it():\n    assert names.text_type is str\n"},
        {"src/requirements.txt": "six\n", "src/names.py": "from six import text_type\n"}
        | {"src/main.py": "import names\nprint(names.text_type)\n"}
        | {"tests/test_names.py": "from src import names\ndef test_it():\n    assert names.text_type is str\n"},
    ],
    ids=[
        *("test.py", "a program named like a test", "alembic", "argv", "stdin", "data", "its own command"),
        *("a coverage threshold", "tests that need the README's set-up", "a project within a project"),
        "a manifest in src",
    ],
)
def test_what_works_is_verified(ws, files):
    report = check(ws, files)
    assert report["status"] == "verified", said(report)


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"main.py": "print({}['key'])\n"}, "`python main.py` raises KeyError"),
        ({"ab_test.py": "def ratio(a):\n    return a / total\n"}, "Undefined name `total`"),
        ({"data/a.json": '{"a": 1,}'}, "not valid JSON"),
        ({"a.toml": "a ="}, "not valid TOML"),
        ({"a.yml": "a: [1\nb: 2"}, "not valid YML"),
        ({"a.ipynb": '{"cells": []}'}, "not valid IPYNB"),
        pytest.param(
            {"run.sh": "if true; then\n"},
            "syntax error",
            marks=pytest.mark.skipif(not shutil.which("bash"), reason="needs bash"),
        ),
        pytest.param(
            {"static/app.js": "function ({\n"},
            "SyntaxError",
            marks=pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js"),
        ),
        ({"calc.py": f"import yaml\n{CALC['calc.py']}", "requirements.txt": ""}, "No module named 'yaml'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_broken_is_failing(ws, files, fault):
    report = check(ws, CALC | files)
    assert report["status"] == "failing" and fault in said(report), said(report)


def test_tests_that_need_an_absent_server_prove_nothing_and_fail_nothing(ws):
    needy = "def test_db():\n    raise OSError('could not connect to server: Connection refused')\n"
    report = check(ws, CALC | {"tests/test_db.py": needy})
    assert report["status"] == "unverified" and "without a database" in report["final_answer"]


def test_a_readmes_recipe_is_what_runs(ws):
    block = "<!-- graphwright recipe 1 for python -->\n## Prepare\n```sh\n{}\n```\n## Run\n```sh\npython main.py\n```\n"
    files = CALC | {"main.py": "import os\nassert os.path.isdir('data')\n"}
    assert (
        check(ws, files | {"README.md": block.format("mkdir data") + "<!-- end of recipe -->\n"})["status"]
        == "verified"
    )
    assert "`exit 3` fails" in said(check(ws, {"README.md": block.format("exit 3") + "<!-- end of recipe -->\n"}))
    with pytest.raises(UsageError, match="version 2"):
        check(ws, {"README.md": block.replace(" 1 ", " 2 ") + "<!-- end of recipe -->\n"})


def test_a_python_that_the_machine_lacks_is_no_fault_of_the_project(ws):
    with pytest.raises(MachineError, match=r"needs Python >=3\.99"):
        check(ws, CALC | {"pyproject.toml": '[project]\nname = "a"\nrequires-python = ">=3.99"\n'})


@pytest.mark.parametrize(
    ("files", "code", "status"),
    [(CALC, 0, "verified"), (CALC | {"calc.py": ""}, 1, "failing"), (CALC | {"requirements.txt": "a b\n"}, 2, "error")],
)
def test_the_command_prints_one_object_and_exits_by_its_status(ws, capsys, files, code, status):
    for path, text in files.items():
        (ws / path).parent.mkdir(exist_ok=True)
        (ws / path).write_text(text)
    with pytest.raises(SystemExit) as ended:
        main(["check", str(ws), "--json"])
    assert (ended.value.code, json.loads(capsys.readouterr().out)["status"]) == (code, status)
    assert not (ws / ".graphwright").exists()
