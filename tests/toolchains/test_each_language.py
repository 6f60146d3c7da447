"""`--tests`, `batch` and `agent` from end to end, and what a generated project tells its user."""

import json
import shutil

import pytest

from graphwright import build_graph
from graphwright.batch import run_batch
from graphwright.checks.tree import Tree
from graphwright.new.derived import complete
from graphwright.new.spec import Spec
from graphwright.new.user_tests import load_tests, placed_tests
from graphwright.testing import ScriptedModel
from tests.agent.script import SANDBOX, call, run
from tests.toolchains import test_go as go
from tests.toolchains import test_node_projects as node
from tests.toolchains import test_rust as rust
from tests.toolchains.projects import check
from tests.toolchains.test_go import as_reply, write

RUST_TEST = "#[test]\nfn adds() {\n    assert_eq!(calc::add(2, 3), 5);\n}\n"
NODE_TEST = node.project()["test/calc.test.js"]
# The program, a project with no test, its one source file, and the user's test with the place where it runs.
LANGUAGES = {
    "go": ({"go.mod": go.GO_MOD}, ("internal/calc/calc.go", go.ADD), ("internal/calc/calc_test.go", go.TEST)),
    "cargo": (
        {"Cargo.toml": '[workspace]\nmembers = ["calc"]\n', "calc/Cargo.toml": rust.MANIFEST},
        ("calc/src/lib.rs", rust.ADD),
        ("calc/tests/sums.rs", RUST_TEST),
    ),
    "npm": (
        {"web/package.json": node.project()["package.json"]},
        ("web/calc.js", node.RIGHT),
        ("web/tests/calc.test.js", NODE_TEST),
    ),
}


def needing(program):
    return [pytest.mark.toolchain, pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")]


each_language = pytest.mark.parametrize("program", [pytest.param(name, marks=needing(name)) for name in LANGUAGES])


def wrong(code):
    return code.replace("a + b", "a - b")


@each_language
def test_an_outside_test_runs_where_it_can_and_drives_a_repair(ws, tmp_path, program):
    manifests, (source, code), (place, test) = LANGUAGES[program]
    given = tmp_path / place.rpartition("/")[2]
    given.write_text(test)
    rigged = {source: wrong(code), place: test.replace("5", "-1")}
    model = ScriptedModel(replies=[as_reply(manifests | rigged), as_reply({source: code})])
    state = build_graph(model, workspace=ws).invoke({"requirement": "Add two numbers", "tests": given})
    assert state["status"] == "verified", state["final_answer"]
    assert "your tests: " in state["final_answer"]
    assert len(model.requests) == 2
    assert [path.read_text() for path in ws.rglob(given.name) if ".graphwright" not in path.parts] == [test]
    assert (ws / place).exists()


@each_language
def test_a_batch_judges_each_job_by_the_tests_in_its_row(ws, program):
    manifests, (source, code), (_, test) = LANGUAGES[program]

    def respond(messages):
        is_careless = any("carelessly" in message.text for message in messages)
        return as_reply(manifests | {source: wrong(code) if is_careless else code})

    jobs = [{"name": name, "requirement": f"Add {name}", "tests": test} for name in ("well", "carelessly")]
    results = {job["name"]: job for job in run_batch(jobs, ws, model=ScriptedModel(respond=respond)).jobs()}
    assert {name: job["status"] for name, job in results.items()} == {"well": "verified", "carelessly": "failing"}
    assert not [path for path in results["well"]["files"] if "target/" in path or "node_modules" in path]


@each_language
def test_an_agents_command_leaves_nothing_of_a_build(ws, program):
    manifests, (source, code), (place, test) = LANGUAGES[program]
    files = manifests | {source: wrong(code), place: test}
    write(ws, files)
    command = {"go": "go test ./...", "cargo": "cargo test", "npm": "cd web && npm test"}[program]
    mend = call("edit_file", path=source, old="a - b", new="a + b")
    state = run(ws, call("run_command", command=command), mend, "Done", sandbox=SANDBOX, overwrite=True)
    assert state["status"] == "verified", state["final_answer"]
    assert set(state["written_files"]) - {"Cargo.lock"} == {source}


MAIN = "package main\n\nfunc main() {}\n"
MAINS_TEST = go.TEST.replace("package calc", "package main")
BESIDE = NODE_TEST.replace("../calc.js", "./calc.js")


@pytest.mark.parametrize(
    ("given", "project", "places"),
    [
        ({"tests/a_test.go": go.TEST}, {}, ["a_test.go"]),
        ({"tests/a_test.go": go.TEST, "tests/testdata/in": ""}, {"c/c.go": go.ADD}, ["c/a_test.go", "c/testdata/in"]),
        ({"tests/a_test.go": go.TEST.replace("calc", "calc_test")}, {}, ["tests/a_test.go"]),
        ({"tests/a_test.go": go.TEST.replace("calc", "calc_test")}, {"c/c.go": go.ADD}, ["c/a_test.go"]),
        ({"a_test.go": go.TEST.replace("calc", "smoke")}, {"main.go": MAIN}, ["smoke/a_test.go"]),
        ({"tests/a_test.go": MAINS_TEST}, {"a/a.go": MAIN, "b/b.go": MAIN + "func Add() {}"}, ["b/a_test.go"]),
        ({"tests/b/a_test.go": MAINS_TEST}, {"cmd/a/a.go": MAIN, "cmd/b/b.go": MAIN}, ["cmd/b/a_test.go"]),
        ({"tests/a.rs": RUST_TEST}, {"Cargo.toml": rust.MANIFEST}, ["tests/a.rs"]),
        (
            {"tests/a.rs": RUST_TEST, "tests/common/mod.rs": ""},
            {"a/Cargo.toml": rust.MANIFEST.replace("calc", "cli"), "b/Cargo.toml": rust.MANIFEST},
            ["b/tests/a.rs", "b/tests/common/mod.rs"],
        ),
        ({"tests/a.test.js": NODE_TEST}, {"package.json": "{}", "calc.js": ""}, ["tests/a.test.js"]),
        ({"tests/a.test.js": BESIDE}, {}, ["a.test.js"]),
        ({"tests/a.test.js": BESIDE}, {"package.json": "{}", "src/calc.ts": ""}, ["src/a.test.js"]),
        (
            {"tests/a.test.js": BESIDE, "tests/calc.js": ""},
            {"package.json": "{}"},
            ["tests/a.test.js", "tests/calc.js"],
        ),
        ({"tests/test_a.py": "def test_a(): assert 1"}, {"backend/app.py": ""}, ["tests/test_a.py"]),
    ],
)
def test_where_a_given_test_goes(given, project, places):
    placed = placed_tests(given, Tree.of({}), project)
    assert list(placed) == places
    assert placed_tests(placed, Tree.of({}), project) == placed


def test_a_test_that_is_in_the_folder_already_stays():
    tests = {"tests/a_test.go": go.TEST}
    assert placed_tests(tests, Tree.of(tests), {"c/c.go": go.ADD}) == tests


def test_tests_given_as_text_are_named_by_their_language():
    names = [load_tests(text)[0]["path"] for text in (go.TEST, RUST_TEST, NODE_TEST, "import a\nassert a\n")]
    assert names == [
        f"tests/{n}" for n in ("acceptance_test.go", "acceptance.rs", "acceptance.test.js", "test_acceptance.py")
    ]


def planned(requirement, files):
    return Spec(requirement, plan=[{"path": path, "purpose": "", "signatures": []} for path in files])


@pytest.mark.parametrize(
    ("requirement", "title"),
    [
        ("Build a Node.js clock, with alarms", "A Node.js clock"),
        ("# Tides\n\nA table", "Tides"),
        ("A `wc` clone <img src=x>", "A wc clone"),
        ("做一个时钟。要有闹钟", "做一个时钟"),
        ("???", "project"),
    ],
)
def test_a_readme_is_titled_by_its_requirement(requirement, title):
    assert complete(go.CALC, planned(requirement, go.CALC)).files["README.md"].startswith(f"# {title}\n")


@pytest.mark.toolchain
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_mixed_project_tells_how_to_start_each_part_and_where_it_serves(ws, sandbox):
    flask = "from flask import Flask\n\napp = Flask(__name__)\n\n\n@app.get('/api')\ndef api():\n    return 'hi'\n"
    front = node.project(scripts={"start": "node serve.js"}) | {"serve.js": node.SERVER % 200}
    files = {"backend/app.py": flask, **{f"frontend/{path}": text for path, text in front.items()}}
    plan = {"packages": ["flask"], "files": [[path, "a part"] for path in files]}

    def respond(messages):
        asked = messages[-1].text.rpartition("</plan>")[2]
        return f"```\n{next(text for path, text in files.items() if path in asked)}\n```"

    state = build_graph(ScriptedModel(replies=[json.dumps(plan)], respond=respond), workspace=ws).invoke(
        {"requirement": "A greeter"}
    )
    assert "flask" in state["run_command"]
    assert state["other_parts"] == [["cd frontend", "npm start"]]
    readme = (ws / "README.md").read_text()
    if sandbox.name == "bubblewrap":
        assert "- `npm start` serves at <http://localhost:3000/>\n" in readme
        assert "serves at <http://localhost:5000/api>\n" in readme


@pytest.mark.parametrize(
    ("line", "status"), [("open('../backend/app.py')", "unverified"), ("assert 1 == 2", "failing")]
)
def test_a_browser_test_that_never_got_to_assert_shows_no_fault(tmp_path, line, status):
    test = f"def test_page():\n    {line}\n    import selenium\n"
    assert check(tmp_path, {"selenium.py": "", "tests/test_page.py": test})["status"] == status
