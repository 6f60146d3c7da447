"""The package as others get it: away from the checkout, with and without each extra."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from examples.demo import REQUIREMENT, project
from tests.embedding.support import greeting_in
from tests.mock_server import Answer, MockServer
from tests.project.support import ROOT, output_of
from tests.templates.support import cookiecutter_template, copier_template, write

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

ON_A_CLUSTER = """
from distributed import LocalCluster
from graphwright import run_batch

quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
with LocalCluster(n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", **quiet) as cluster:
    print(run_batch("jobs.txt", "on-a-cluster", scheduler=cluster.scheduler_address).counts["verified"])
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


def test_the_wheel_holds_the_toolchains_tables_and_probes(wheel):
    """Taken from the disk, as git would not list a file that `.gitignore` hides by mistake."""
    found = (path for path in (ROOT / "graphwright/toolchains").rglob("*") if path.is_file() and path.suffix != ".pyc")
    needed = {path.relative_to(ROOT).as_posix() for path in found}
    with zipfile.ZipFile(wheel) as archive:
        assert "graphwright/toolchains/python/well_known.txt" in needed <= set(archive.namelist())


@pytest.fixture(params=["wheel", "git"])
def install(request, wheel, repository, tmp_path, ws, monkeypatch):
    """Installs into one new environment, and gives the folder of its programs."""
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.delenv("XDG_CACHE_HOME")  # uv's usual cache has these packages already
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # else each command compiles LangChain anew
    monkeypatch.chdir(ws)
    source = wheel.as_uri() if request.param == "wheel" else f"git+{repository.as_uri()}"
    programs, pins = tmp_path / "venv/bin", ["--constraint", ROOT / "requirements.txt"]
    output_of(find_uv_bin(), "venv", "--python", sys.executable, programs.parent)

    def with_extra(extra=""):
        wanted = f"graphwright[{extra}] @ {source}"
        output_of(find_uv_bin(), "pip", "install", "--exact", "--python", programs / "python", *pins, wanted)
        return programs

    return with_extra


def refusal_of(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def test_without_an_extra_one_line_names_it_and_with_it_the_job_runs(install, ws):
    program = install() / "graphwright"
    assert not list(program.parents[1].glob("lib/*/site-packages/numpy"))
    assert '".[embedded]"' in refusal_of(program, REQUIREMENT)
    assert '".[embedded]"' in refusal_of(program, REQUIREMENT, "--model", "absent.gguf")
    assert '".[mcp]"' in refusal_of(program, "mcp")
    assert '".[mcp]"' in refusal_of(program, "agent", "Look", "--mcp", "servers.json")

    install("embedded")
    assert "there is no model file" in refusal_of(program, REQUIREMENT, "--model", "absent.gguf")
    output_of(program.with_name("python"), "-c", "import xllamacpp, graphwright.models.embedded.repack")
    output_of(program.with_name("python"), "-c", "import graphwright.models.embedded.server")

    install("mcp")  # our agent, as the client of our server
    variables = {name: f"${{{name}}}" for name in os.environ if name.isidentifier()}  # for the index and the cache
    ours = {"command": str(program), "args": ["mcp", "-w", "greeter"], "env": variables, "timeout": 300}
    (ws / "servers.json").write_text(json.dumps({"mcpServers": {"ours": ours}}))
    for file in project():
        (ws / "greeter" / file["path"]).parent.mkdir(parents=True, exist_ok=True)
        (ws / "greeter" / file["path"]).write_text(file["content"])
    with MockServer([Answer(tool_calls=[("check", {})]), "It works."]) as server:
        (ws / ".env").write_text(f"OPENAI_BASE_URL={server.url}\nGRAPHWRIGHT_MODEL=mock\n")
        output_of(program, "agent", "Check it", "--mcp", "servers.json")
        assert '"status": "verified"' in server.requests[-1]["messages"][-1]["content"]
    assert '".[web]"' in refusal_of(program, "agent", "Look", "--tools", "web_fetch")

    install("web")
    with MockServer(["Nothing to do."]) as server:
        (ws / ".env").write_text(f"OPENAI_BASE_URL={server.url}\nGRAPHWRIGHT_MODEL=mock\n")
        output_of(program, "agent", "Look", "--tools", "web_fetch")
        assert server.requests[0]["tools"][0]["function"]["name"] == "web_fetch"


def test_a_template_and_a_cluster_each_need_their_extra(install, tmp_path, ws):
    copier_template(tmp_path / "copier", {"port": 80}, {"port.jinja": "{{ port }}"})
    cookiecutter_template(tmp_path / "cookiecutter", {"port": 80}, {"port": "{{ cookiecutter.port }}"})
    write(ws, {"jobs.csv": "name,port\ncart,81\n", "jobs.txt": f"{REQUIREMENT}\n"})
    program = install() / "graphwright"
    assert '".[templates]"' in refusal_of(program, "batch", "jobs.csv", "--template", tmp_path / "copier")
    assert '".[templates]"' in refusal_of(program, "new", "--template", tmp_path / "copier")
    assert '".[dask]"' in refusal_of(program, "batch", "jobs.txt", "--scheduler", "tcp://127.0.0.1:1")

    install("templates")
    output_of(program, "batch", "jobs.csv", "-w", "out", "--template", tmp_path / "copier")
    output_of(program, "new", "-w", "one", "--template", tmp_path / "cookiecutter", "--data", "port=82")
    assert ((ws / "out/cart/port").read_text(), (ws / "one/port").read_text()) == ("81", "82")

    install("dask")
    with MockServer(lambda _: project()) as server:
        (ws / ".env").write_text(f"OPENAI_BASE_URL={server.url}\nGRAPHWRIGHT_MODEL=mock\n")
        assert output_of(program.with_name("python"), "-c", ON_A_CLUSTER) == "1\n"


def test_it_installs_and_runs_beside_a_hosts_modules(install, ws):
    programs = install()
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
