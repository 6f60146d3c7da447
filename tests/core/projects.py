"""Small projects, and a way to run the graph on them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from graphwright import build_graph
from graphwright.sandbox import choose_sandbox
from graphwright.testing import ScriptedModel

SANDBOX = "auto" if choose_sandbox() else "none"
REQUIREMENT = "Write calc.py with add(a, b)."
RIGHT = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a - b\n"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
GOOD = {"calc.py": RIGHT, "tests/test_calc.py": TEST}


def array(files):
    return [{"path": path, "content": content} for path, content in files.items()]


def planner(files, then=None):
    """A model that plans `files` and writes each on request. `then(question)` answers anything else."""

    def respond(messages):
        question = messages[-1].text
        if messages[0].text.startswith("You plan"):
            return {"files": [[path, ""] for path in files], "run": ""}
        if wanted := re.search(r"(?m)^Write (\S+)$", question):
            return f"````\n{files[wanted[1]]}````"
        return then(question) if then else "UNCHANGED"

    return ScriptedModel(respond=respond)


def script(*projects):
    """A model that gives each project in turn, as a JSON array."""
    return ScriptedModel(replies=[array(each) if isinstance(each, dict) else each for each in projects])


def generate(ws, model, requirement=REQUIREMENT, tests=None, **options):
    graph = build_graph(model, ws, **{"sandbox": SANDBOX, **options})
    return graph.invoke({"requirement": requirement, "tests": tests})


def check(result, name):
    return next(each for each in result["checks"] if each["name"] == name)


def on_disk(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and ".graphwright" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def readme_command(folder, heading):
    section = (folder / "README.md").read_text().partition(f"## {heading}\n")[2]
    return section.split("```")[1].strip().splitlines()[-1]


def user_variables():
    return {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def shell(command, folder):
    """Run a command as the project's user would."""
    done = subprocess.run(command, shell=True, cwd=folder, env=user_variables(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
