"""The five top-level modules, run from a copy so that the real workspace/ stays clean."""

import importlib
import json
import runpy
import shutil
import sys

import pytest

import graphwright
from examples.demo import REQUIREMENT, greeter, project
from graphwright.models.embedded.backend import EmbeddedBackend
from tests.embedding.support import JOB, PATHS, best_status, greeting_in
from tests.mock_server import MockServer, prompt_of
from tests.project.support import ROOT, output_of

MODULES = ("app", "chains", "graph", "state", "tools")


@pytest.fixture
def checkout(tmp_path, ws, monkeypatch):
    """The working directory is another, empty folder: the modules are bound to their own."""
    folder = tmp_path / "a checkout"
    (folder / "workspace").mkdir(parents=True)
    for name in (*(f"{module}.py" for module in MODULES), "workspace/.gitkeep"):
        shutil.copy(ROOT / name, folder / name)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(ws)
    yield folder
    for module in MODULES:
        sys.modules.pop(module, None)
    assert not list(ws.iterdir())


@pytest.fixture
def server(checkout):
    with MockServer(lambda _: project()) as mock:
        (checkout / ".env").write_text(f"OPENAI_BASE_URL={mock.url}\nGRAPHWRIGHT_MODEL=mock\n")
        yield mock


def test_app_runs_the_example_when_given_no_requirement(checkout, server):
    result = json.loads(output_of(sys.executable, checkout / "app.py", "--json"))
    assert "生成一个 FastAPI Hello World 项目" in prompt_of(server.requests[0])
    assert result["status"] == best_status()
    assert greeting_in(checkout / "workspace" / result["project"]) == "Hello, Ada!"


def test_app_has_the_other_commands_on_the_same_workspace(checkout, server, monkeypatch):
    def app(*arguments):
        monkeypatch.setattr(sys, "argv", ["app.py", *arguments])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(checkout / "app.py"), run_name="__main__")
        assert not stop.value.code
        return list((checkout / "workspace").glob("*/greet.py"))

    assert len(app(REQUIREMENT, "--no-verify")) == 1
    assert app("undo") == []


def test_graph_uses_the_checkouts_settings_and_workspace(checkout, server):
    result = importlib.import_module("graph").build_graph(verify=False).invoke(JOB)
    assert (result["written_files"], len(server.requests)) == (PATHS, 1)
    assert importlib.import_module("tools").list_files() == PATHS


def test_graph_takes_a_model_and_a_workspace(checkout, tmp_path):
    importlib.import_module("graph").build_graph(greeter("Hi"), tmp_path / "other", False, False).invoke(JOB)
    assert greeting_in(tmp_path / "other") == "Hi, Ada!"
    assert importlib.import_module("tools").list_files() == []


def test_chains_generates_and_writes_nothing(checkout, server):
    assert importlib.import_module("chains").generate_files(REQUIREMENT) == project()
    assert [path.name for path in (checkout / "workspace").iterdir()] == [".gitkeep"]


@pytest.mark.parametrize("settings", ["", (ROOT / ".env.example").read_text()], ids=["empty", "example"])
def test_with_no_key_the_model_is_the_embedded_one(checkout, settings):
    (checkout / ".env").write_text(settings)
    assert isinstance(importlib.import_module("chains").checkout_model()._backend, EmbeddedBackend)


def test_state_has_the_packages_own_types(checkout):
    state = importlib.import_module("state")
    assert (state.ToolState, state.FileArtifact) == (graphwright.ToolState, graphwright.FileArtifact)
    assert {"files_to_write", "written_files", "errors", "final_answer"} <= state.ToolState.__annotations__.keys()


def test_tools_replace_a_file_only_when_told_to(checkout):
    tools = importlib.import_module("tools")
    tools.write_file("notes/一.txt", "first")
    with pytest.raises(graphwright.GraphwrightError, match="overwrite"):
        tools.write_file("notes/一.txt", "second")
    assert tools.read_file("notes/一.txt") == "first"
    tools.write_file("notes/一.txt", "second", overwrite=True)
    assert tools.safe_path("notes/一.txt") == checkout / "workspace/notes/一.txt"
    assert (tools.safe_path("notes/一.txt").read_text(), tools.list_files()) == ("second", ["notes/一.txt"])


@pytest.mark.parametrize("path", ["../app.py", "{checkout}/app.py", "link/app.py", ".env", ""])
def test_tools_stay_inside_the_workspace(checkout, path):
    tools = importlib.import_module("tools")
    (checkout / "workspace/link").symlink_to(checkout)
    for tool in (tools.safe_path, tools.read_file, lambda name: tools.write_file(name, "", overwrite=True)):
        with pytest.raises(ValueError, match=r"\w"):
            tool(path.format(checkout=checkout))
    assert (checkout / "app.py").read_bytes() == (ROOT / "app.py").read_bytes()
