"""A roll-out against a loop of `copier update` and each project's tests.

    python -m benchmarks.rollout [--projects 200] [--packaged] [--keep DIR]

The template, the model's code and the people's edits are written here. Both sides start from the same projects, and
must end with the same files. The loop installs nothing: it runs pytest from this environment, with no plugins.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from graphwright.batch import run_batch
from graphwright.testing import ScriptedModel
from tests.templates.support import PNG, commit, copier_template, tree, write

QUESTIONS = {"name": {"type": "str"}, "owner": {"type": "str"}, "port": 8000, "_locked": ["LICENSE", ".github/"]}
BUILD = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n\n'
WHEEL = '\n[tool.hatch.build.targets.wheel]\npackages = ["service"]\n'
PROJECT = '[project]\nname = "{{ name }}"\nversion = "0.1.0"\ndependencies = []\n'
PYTEST = '\n[tool.pytest.ini_options]\npythonpath = ["."]\n'
EDIT = "Ask the owner before a release.\n"


def template_files(version, packaged):
    return {
        "pyproject.toml.jinja": BUILD + PROJECT + WHEEL + PYTEST if packaged else PROJECT + PYTEST,
        "README.md.jinja": f"# {{{{ name }}}}\n\nHouse rules, edition {version}.\n\n## Owner\n\n{{{{ owner }}}}\n",
        "LICENSE.jinja": "Copyright {{ owner }}\n" + "All rights reserved.\n" * 20,
        "Dockerfile.jinja": f"FROM python:3.1{version}-slim\nCOPY . /app\nEXPOSE {{{{ port }}}}\n",
        ".github/workflows/ci.yml": f"on: push\njobs:\n  test:\n    timeout-minutes: {version}0\n",
        ".gitignore": "__pycache__/\n.pytest_cache/\n",
        "docs/logo.png": PNG,
        "scripts/test.sh": "#!/bin/sh\nexec python -m pytest\n",
        "service/__init__.py": "",
        "service/settings.py.jinja": f"PORT = {{{{ port }}}}\nRETRIES = {version}\n",
        "service/health.py": 'from service import settings\n\n\ndef health():\n    return {"port": settings.PORT}\n',
        "tests/test_health.py.jinja": (
            'from service.health import health\n\n\ndef test_health():\n    assert health() == {"port": {{ port }}}\n'
        ),
    } | ({"SECURITY.md.jinja": "Tell {{ owner }}.\n"} if version > 1 else {})


def logic(messages):
    factor = re.search(r"multiplies by (\d+)", "".join(message.text for message in messages))[1]
    test = f"from service.logic import scale\n\n\ndef test_scale():\n    assert scale(1) == {factor}\n"
    return [
        {"path": "service/logic.py", "content": f"def scale(number):\n    return number * {factor}\n"},
        {"path": "tests/test_logic.py", "content": test},
    ]


def prepare(root, count, packaged):
    """Projects from the first version, with a model's code and a person's edit; then the second version."""
    names = [f"service-{number}" for number in range(count)]
    rows = (f"{name},A function that multiplies by {n},team-{n % 7},{8000 + n}\n" for n, name in enumerate(names))
    write(root, {"jobs.csv": "name,requirement,owner,port\n" + "".join(rows)})
    commit(copier_template(root / "template", QUESTIONS, template_files(1, packaged)), "v1")
    model = ScriptedModel(respond=logic)
    run_batch(root / "jobs.csv", root / "ours", model=model, template=root / "template", verify=False)
    for name in names:
        with (root / "ours" / name / "README.md").open("a") as readme:
            readme.write(EDIT)
        commit(shutil.copytree(root / "ours" / name, root / "loop" / name))
    commit(copier_template(root / "template", QUESTIONS, template_files(2, packaged)), "v2")
    return names


def timed(commands):
    """Seconds by the clock, and of CPU."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for folder, arguments in commands:
        subprocess.run([sys.executable, "-m", *arguments], cwd=folder, env=variables, check=True, capture_output=True)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return {"seconds": round(time.monotonic() - began, 1), "cpu_seconds": round(cpu, 1)}


def measure(root, count, packaged):
    names = prepare(root, count, packaged)
    batch = ["graphwright", "batch", root / "jobs.csv", "-w", root / "ours", "--template", root / "template"]
    ours = timed([(Path.cwd(), batch)])
    steps = (["copier", "update", "--defaults", "--quiet"], ["pytest", "-q"])
    loop = timed((root / "loop" / name, step) for name in names for step in steps)
    results = json.loads((root / "ours/results.json").read_text())

    def files(side, name):
        return {path: each for path, each in tree(root / side / name).items() if "cache" not in path}

    return {
        "projects": count,
        "roll_out": ours,
        "loop": loop,
        "ratio": {key: round(ours[key] / loop[key], 2) for key in ours},
        "model_calls": results["spent"]["calls"],
        "verified": results["counts"]["verified"],
        "edits_kept": sum((root / "ours" / name / "README.md").read_text().endswith(EDIT) for name in names),
        "same_files_as_the_loop": sum(files("ours", name) == files("loop", name) for name in names),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=200)
    parser.add_argument("--packaged", action="store_true", help="each project has a build system")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure((options.keep or Path(scratch)).resolve(), options.projects, options.packaged)))
