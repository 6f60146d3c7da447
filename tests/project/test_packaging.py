"""The package as others get it: with no extras, away from the checkout, beside a host's modules of the same names."""

import json
import shutil
import sys
import zipfile

import pytest
from uv import find_uv_bin

from examples.demo import REQUIREMENT, project
from tests.embedding.support import greeting_in
from tests.mock_server import MockServer
from tests.project.support import ROOT, output_of

pytestmark = pytest.mark.packaging

HOST = f"""
import sys
import chains, graph, state, tools
import graphwright
from graphwright.testing import ScriptedModel

assert chains.OWNER == graph.OWNER == state.OWNER == tools.OWNER == "host"
assert graphwright.__file__.startswith(sys.prefix)
assert all(getattr(graphwright, name) for name in graphwright.__all__)
app = graphwright.build_graph(ScriptedModel(replies=[{project()!r}]), "from-library")
print(app.invoke({{"requirement": {REQUIREMENT!r}}})["status"])
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it stands, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        output_of(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder, repository)  # by way of an sdist
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == set(output_of("git", "ls-files", "graphwright", cwd=repository).splitlines())


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_beside_a_hosts_modules(source, wheel, repository, tmp_path, ws, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.chdir(ws)
    programs, pins = tmp_path / "venv/bin", ["--constraint", ROOT / "requirements.txt"]
    output_of(sys.executable, "-m", "venv", programs.parent)
    if source == "wheel":
        output_of(find_uv_bin(), "pip", "install", "--python", programs / "python", *pins, wheel)
    else:
        output_of(programs / "pip", "install", "--no-compile", *pins, f"git+{repository.as_uri()}")
    for name in ("chains", "graph", "state", "tools"):
        (ws / f"{name}.py").write_text('OWNER = "host"\n')
    (ws / "app.py").write_text(HOST)

    assert output_of(programs / "python", "app.py") == "verified\n"
    with MockServer(lambda _: project("Hi")) as server:
        (ws / ".env").write_text(f"OPENAI_BASE_URL={server.url}\nGRAPHWRIGHT_MODEL=mock\n")
        result = json.loads(output_of(programs / "graphwright", REQUIREMENT, "-w", "from-command", "--json"))
    assert result["status"] == "verified"
    assert [greeting_in(ws / name) for name in ("from-library", "from-command")] == ["Hello, Ada!", "Hi, Ada!"]
    assert result["run_id"] in output_of(programs / "python", "-m", "graphwright", "log", "-w", "from-command")
