"""Node projects, judged for real."""

import asyncio
import json
import os
import shutil
from functools import partial

import pytest

from graphwright import build_fix_graph, build_graph
from graphwright.files import Change, Draft
from graphwright.judge import verdict
from graphwright.judge.judge import Judge
from graphwright.testing import ScriptedModel
from graphwright.toolchains.base import Setup
from tests.sandbox.helpers import write
from tests.toolchains.projects import check, said

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node 20 and npm")]

RIGHT = "exports.add = function add(a, b) {\n  return a + b;\n};\n"
WRONG = RIGHT.replace("a + b", "a.b.c")
CASES = """describe('calc', () => {
  it('adds', () => assert.equal(add(2, 3), 5));
  it('is there', () => assert.ok(add));
});
"""
LOADS = "const assert = require('node:assert');\nconst {add} = require('../calc.js');\n"
RUNNERS = {
    "node": ("node --test --test-reporter=tap", {}, "const {describe, it} = require('node:test');\n"),
    "mocha": ("mocha --reporter dot test", {"mocha": "^10"}, ""),
    "jest": ("jest", {"jest": "^29"}, ""),
    "vitest": ("vitest --globals", {"vitest": "^3", "vite": "^6"}, ""),
}


def project(runner="node", code=RIGHT, **more):
    script, packages, head = RUNNERS[runner]
    manifest = {"name": "calc", "scripts": {"test": script}, "devDependencies": packages}
    manifest |= more | {"scripts": manifest["scripts"] | more.get("scripts", {})}
    return {"package.json": json.dumps(manifest), "calc.js": code, "test/calc.test.js": head + LOADS + CASES}


def findings(report):
    return [finding for each in report["checks"] for finding in each["findings"]]


def generate(ws, *replies, **job):
    model = ScriptedModel(replies=[[{"path": path, "content": text} for path, text in r.items()] for r in replies])
    return build_graph(model, workspace=ws).invoke({"requirement": "Add two numbers", **job}), model


@pytest.mark.parametrize("runner", RUNNERS)
def test_each_runner_reports_single_tests(tmp_path, runner):
    assert "2 passed" in said(report := check(tmp_path, project(runner)))
    assert report["status"] == "verified"
    (finding,) = findings(check(tmp_path, project(runner, WRONG)))
    assert (finding["test"], finding["path"]) == ("test/calc.test.js::calc::adds", "calc.js")
    assert "calc.js:2" in finding["message"]


@pytest.mark.parametrize("runner", RUNNERS)
def test_the_users_tests_drive_a_repair(ws, runner):
    files = project(runner, WRONG)
    tests = [{"path": "test/calc.test.js", "content": files.pop("test/calc.test.js")}]
    state, model = generate(ws, files, {"calc.js": RIGHT}, tests=tests)
    assert state["status"] == "verified", state["final_answer"]
    assert "your tests: 2 passed" in state["final_answer"]
    assert "calc.js:2" in model.requests[1][-1].text
    assert not (ws / "node_modules").exists()


def test_another_runner_counts_by_its_exit_code(tmp_path):
    files = project(scripts={"test": "node test/calc.test.js"}) | {
        "test/calc.test.js": LOADS + "assert(add(2, 3) == 5)"
    }
    assert (report := check(tmp_path, files))["status"] == "verified"
    assert "exit code alone" in said(report)
    assert check(tmp_path, files | {"calc.js": WRONG})["status"] == "failing"
    assert check(tmp_path, project(scripts={"test": "echo no test yet"}))["status"] == "unverified"


def test_a_file_that_crashes_or_does_not_parse_is_named(tmp_path):
    report = check(tmp_path, project(code="throw new Error('at once');") | {"unused.js": "let = = 1;"})
    assert {finding["path"] for finding in findings(report)} == {"calc.js", "unused.js"}
    assert "at once" in said(report)


@pytest.mark.parametrize("runner", ["node", "mocha"])
def test_code_that_exits_early_is_not_verified(tmp_path, runner):
    files = project(runner, "exports.add = () => process.exit(0);")
    assert check(tmp_path, files)["status"] != "verified"


def test_a_type_error_has_its_file_and_line(tmp_path):
    typed = {"tsconfig.json": '{"files": ["a.ts"]}', "a.ts": "\nexport const a: number = 'one';\n"}
    (finding,) = findings(check(tmp_path, project(devDependencies={"typescript": "^5"}) | typed))
    assert finding["path"] == "a.ts"
    assert finding["message"].startswith("line 2: TS2322")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("console.error('usage: calc A B'); process.exit(2);", "verified"),
        ("require('./absent.js');", "failing"),
    ],
)
def test_a_program_must_start(tmp_path, code, status):
    assert check(tmp_path, project(bin="cli.js") | {"cli.js": code})["status"] == status


@pytest.mark.parametrize(("answer", "status"), [("[]", "verified"), ("notes", "failing")])
def test_a_server_must_not_give_500(tmp_path, answer, status):
    server = f"const app = require('express')();\napp.get('/notes', (q, r) => r.json({answer}));\napp.listen(3000);\n"
    files = project(scripts={"start": "node app.js"}, dependencies={"express": "^4"}) | {"app.js": server}
    report = check(tmp_path, files)
    assert report["status"] == status
    assert [finding["path"] for finding in findings(report)] == ([] if status == "verified" else ["app.js"])


def test_workspaces_see_each_other(tmp_path):
    user = project(dependencies={"adder": "*"}, code="module.exports = require('adder');")
    files = {
        "package.json": '{"workspaces": ["packages/*"]}',
        "packages/adder/package.json": '{"name": "adder", "version": "1.0.0"}',
        "packages/adder/index.js": RIGHT,
        **{f"packages/calc/{path}": text for path, text in user.items()},
    }
    assert (report := check(tmp_path, files))["status"] == "verified", said(report)


def test_a_change_may_not_turn_the_tests_off(tmp_path, sandbox):
    write(tmp_path, project())
    changed = project(code=WRONG, scripts={"test": "node -e 0"})
    changes = [Change(path, changed[path].encode(), None) for path in ("package.json", "calc.js")]
    judgement = asyncio.run(Judge(partial(Draft.take, tmp_path), Setup(sandbox, tmp_path)).examine(changes))
    assert verdict.status_of(judgement.checks) == "failing"


@pytest.mark.parametrize(
    ("code", "first", "second", "status"),
    [
        (RIGHT, "node --test spec/", "node --test", "verified"),
        (RIGHT, "node --test spec/", "node calc.js", "failing"),
        (WRONG, "node --test", "node --test --test-name-pattern=there", "failing"),
    ],
)
def test_a_repair_may_mend_only_a_test_script_that_ran_no_test(ws, code, first, second, status):
    before, after = (project(code=code, scripts={"test": script}) for script in (first, second))
    state, _ = generate(ws, before, after, after, after)
    assert state["status"] == status, state["errors"]


SERVER = "require('http').createServer((_, response) => { response.statusCode = %d; response.end(); }).listen(3000);"


def monorepo(code=RIGHT, status=200):
    """Its library is compiled, and its workspaces are named as on Windows."""
    library = project(code=code, main="built.js", scripts={"build": "cp calc.js built.js"})
    library["test/calc.test.js"] = library["test/calc.test.js"].replace("../calc.js", "../built.js")
    api = {"package.json": '{"name": "api", "scripts": {"start:prod": "node api.js"}}', "api.js": SERVER % status}
    members = {
        f"packages/{name}/{p}": text for name, files in (("calc", library), ("api", api)) for p, text in files.items()
    }
    return members | {"package.json": json.dumps({"private": True, "workspaces": ["packages\\*"]})}


def test_workspaces_are_built_and_tested_and_their_servers_are_started(tmp_path, sandbox):
    report = check(tmp_path, monorepo())
    assert report["status"] == "verified", said(report)
    assert "2 passed" in said(report)
    if sandbox.name == "bubblewrap":
        assert "GET / gives 500" in said(check(tmp_path, monorepo(status=500)))


def test_fix_runs_a_workspaces_test_by_that_workspaces_script(ws):
    member = project(code=WRONG, scripts={"test": "node --require ./setup.js --test"}) | {
        "setup.js": "global.five = 5;"
    }
    member["test/calc.test.js"] = member["test/calc.test.js"].replace(", 5)", ", five)")
    write(ws, {f"calc/{path}": text for path, text in member.items()} | {"package.json": '{"workspaces": ["calc"]}'})
    model = ScriptedModel(replies=[[{"path": "calc/calc.js", "content": RIGHT}]])
    result = build_fix_graph(model, workspace=ws).invoke({"tests": ["calc/test/calc.test.js"]})
    assert result["status"] == "verified", result["final_answer"]


def test_a_prepare_script_that_compiles_is_the_build(tmp_path):
    files = project(main="built.js", scripts={"prepare": "npm run compile", "compile": "cp calc.js built.js"})
    files["test/calc.test.js"] = files["test/calc.test.js"].replace("../calc.js", "../built.js")
    assert (report := check(tmp_path, files))["status"] == "verified", said(report)
    (finding,) = findings(check(tmp_path, {"calc.js": "throw new Error('the true cause');"}))
    assert "the true cause" in finding["message"]


def test_npm_is_given_no_setting_that_it_warns_of(tmp_path):
    report = check(tmp_path, project(), command="! npm test 2>&1 | grep -i 'npm warn'")
    assert report["status"] == "verified", said(report)


def test_each_call_of_pnpm_is_told_not_to_fetch_itself(tmp_path, monkeypatch):
    write(tmp_path, {"bin/pnpm": '#!/bin/sh\n[ "$npm_config_manage_package_manager_versions" = false ]\n'})
    (tmp_path / "bin/pnpm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    nested = "npm_config_manage_package_manager_versions= pnpm lint && node --test"
    assert (report := check(tmp_path / "a", project(scripts={"test": nested})))["status"] == "verified", said(report)
