"""What is read from a Node project's files. None of this needs Node."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphwright.checks.tree import Tree
from graphwright.errors import MachineError
from graphwright.toolchains.node import errors, policy, roles, runners
from graphwright.toolchains.node.order import PlaceError, bare_lock, order_for
from graphwright.toolchains.node.programs import Node
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.registry import find_parts
from tests.toolchains.projects import CALC, check

TEST = "import {add} from './calc.js';\ntest('adds', () => {\n  expect(add(2, 3)).toBe(5);\n});\n"
PAGE = "<!doctype html><h1>Hello</h1>"


def manifest(**data):
    return {"package.json": json.dumps(data)}


def inside(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def parts(files):
    return find_parts(Tree.of(files), Tree.of(files))


VITE = manifest(scripts={"dev": "vite", "build": "vite build"}, devDependencies={"vite": "6"}) | {"index.html": PAGE}
TOOLS = manifest(scripts={"build": "tailwindcss", "test": "eslint ."}, devDependencies={"tailwindcss": "3"})
EXPRESS = manifest(scripts={"start": "node app.js"}, dependencies={"express": "4"}) | {"app.js": "app.listen(80)"}
JEST = manifest(scripts={"test": "jest"}) | {"calc.js": "", "calc.test.js": TEST}


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (CALC | TOOLS | {"static/app.js": "", "templates/index.html": PAGE}, ["python:"]),
        (CALC | inside("theme", TOOLS | {"tailwind.config.js": ""}), ["python:"]),
        (CALC | {"pkg/__init__.py": ""} | inside("pkg/ui", VITE), ["python:"]),
        (CALC | JEST, ["python:", "node:"]),
        (inside("backend", CALC) | inside("frontend", VITE), ["python:backend", "node:frontend"]),
        (EXPRESS | {"public/index.html": PAGE} | inside("examples/one", VITE), ["node:"]),
        (EXPRESS | inside("client", VITE), ["node:", "node:client"]),
        (manifest(workspaces=["packages/*"]) | inside("packages/a", JEST), ["node:"]),
        ({"index.html": PAGE, "about/index.html": PAGE, "app.js": ""}, ["web:"]),
        ({"index.html": PAGE, "a.test.js": f"import test from 'node:test';\n{TEST}"}, ["node:"]),
        ({"index.html": "---\nlayout: home\n---\n<html>"}, []),
    ],
)
def test_which_folders_are_projects(files, found):
    assert [f"{part.toolchain.name}:{part.folder}" for part in parts(files)] == found


@pytest.mark.parametrize(
    ("files", "prepare", "start"),
    [
        (VITE, (), "npm run dev"),
        (EXPRESS, (), "npm start"),
        (manifest(scripts={"build": "tsc", "start": "node dist/a.js"}) | {"a.ts": ""}, ("npm run build",), "npm start"),
        (manifest(bin="./cli.js") | {"cli.js": ""}, (), "node cli.js --help"),
        (manifest(files=["a.js"], scripts={"start": "tsc --watch"}) | {"a.js": "", "index.html": PAGE}, (), ""),
    ],
)
def test_the_recipe_follows_the_manifest(files, prepare, start):
    (part,) = parts(files)
    assert (part.recipe.prepare, part.recipe.start) == (prepare, start)


def refusals(files, users=None, trust=None):
    return policy.refusals(policy.needs_of(files), policy.needs_of(users or {}), trust or Trust())


@pytest.mark.parametrize(
    "data",
    [
        {"dependencies": {"left-padd-x": "1"}},
        {"peerDependencies": {"left-padd-x": "1"}},
        {"dependencies": {"react": "npm:left-padd-x@1"}},
        {"overrides": {"express": {"qs": "npm:left-padd-x"}}},
    ],
)
def test_an_invented_name_is_refused_wherever_it_stands(data):
    files = manifest(**data)
    assert [finding["package"] for finding in refusals(files)] == ["left-padd-x"]
    assert not refusals(files, files)
    assert not refusals(files, trust=Trust(allowed=["left-padd-x"]))
    assert not refusals(files, trust=Trust("Build it using the left-padd-x package."))
    edited = policy.without_packages(files, ["left-padd-x"])
    assert "left-padd-x" in json.loads(edited["package.json"])["//"]
    assert not policy.needs_of(edited)


def test_a_name_must_be_spelt_as_the_known_one_is():
    assert not refusals(manifest(dependencies={"lodash.merge": "^4.6 || 5.x", "@types/node": "latest"}))
    assert refusals(manifest(dependencies={"lodash_merge": "4"}), trust=Trust(allowed=["lodash.merge"]))


@pytest.mark.parametrize("spec", ["a/b", "github:a/b", "http://127.0.0.1/a", "file:../a", "..", "a.tgz", "npm:qs@a/b"])
def test_a_place_is_refused(spec):
    (finding,) = refusals(manifest(dependencies={"react": spec}))
    assert "is not followed" in finding["message"]


def test_a_workspace_is_not_looked_up():
    member = inside("packages/a", manifest(name="my-own-a", version="1.0.0"))
    assert not refusals(member | manifest(workspaces=["packages/*"], dependencies={"my-own-a": "^1.0.0"}))
    assert refusals(member | manifest(workspaces=["packages/*"], dependencies={"my-own-a": "^2.0.0"}))


def test_a_lock_loses_its_addresses_and_may_name_no_place():
    def lock(place):
        return json.dumps({"packages": {"": {"name": "mine"}, "node_modules/a": {"resolved": place, "integrity": "x"}}})

    bare = json.loads(bare_lock(lock("https://mirror.example/a/-/a-1.0.0.tgz"), [""]))
    assert bare == {"packages": {"": {}, "node_modules/a": {"integrity": "x"}}}
    for place in ("git+ssh://git.example/a.git#1", "https://files.example/a.tgz", "../a"):
        with pytest.raises(PlaceError):
            bare_lock(lock(place), [""])


_KEYS = st.sampled_from(
    ["scripts", "test", "bin", "main", "dependencies", "workspaces", "packages", "pnpm", "overrides"]
)
_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=6) | _KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(_JSON)
def test_any_json_can_be_read_as_a_manifest(data):
    files = JEST | {"package.json": json.dumps(data)}
    assert [part.toolchain.name for part in parts(files)] == ["node"]
    assert not refusals(files, files)


@pytest.mark.parametrize(
    ("versions", "is_older"),
    [(">=22", True), ("^20.19 || >=22", True), ("^18 || >=22", False), ("14.x", False), ("<25", False), ("", False)],
)
def test_only_a_range_above_this_node_stops_it(versions, is_older):
    assert Node(Path("node"), "20.11.1").is_older_than(versions) is is_older


def test_a_missing_node_is_named_with_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("graphwright.toolchains.node.programs.shutil", type("Empty", (), {"which": lambda _: None}))
    with pytest.raises(MachineError, match=r"needs Node 20 or later.*nodejs\.org"):
        check(tmp_path, JEST)


@pytest.mark.parametrize(
    ("new", "only_adds"),
    [
        (TEST + "test('more', () => {\n  expect(add(1, 1)).toBe(2);\n});\n", True),
        (TEST.replace("{add}", "{add, sub}") + "it('subtracts', () => expect(sub(1, 1)).toBe(0));\n", True),
        (TEST.replace("5", "6"), False),
        (TEST.replace("  expect", "  return;\n  expect"), False),
        (TEST.replace("./calc.js", "./fake.js"), False),
        (TEST + "test.only('this', () => {});\n", False),
    ],
)
def test_adding_a_test_is_not_tampering(new, only_adds):
    assert roles.only_adds_tests(TEST, new) is only_adds


def test_source_may_not_ask_whether_it_is_tested():
    assert roles.workaround("", "if (process.env.JEST_WORKER_ID) return 5;")
    assert not roles.workaround("", "if (process.env.NODE_ENV !== 'test') app.listen(80);")


def test_chosen_files_run_with_the_scripts_options():
    script = "eslint . && TZ=UTC nyc --reporter=text mocha -r test/setup.js 'test/**/*.js' test"
    files = manifest(scripts={"test": "npm run unit", "unit": script}) | {"test/setup.js": "", "test/a.js": TEST}
    command = runners.command_for(runners.runner_of(files, ["test/a.js"]), files, ["test/a.js"])
    assert command == "TZ=UTC mocha -r test/setup.js ./test/a.js"


def test_frames_are_the_projects_own_with_the_outermost_first():
    stack = "Error: no\n    at Cart.add (src/a.js:3:9)\n    at other.js:1:1\n    at test/a.js:7:2"
    assert errors.frames_in(stack, {"src/a.js": "", "test/a.js": ""}) == (("test/a.js", 7, ""), ("src/a.js", 3, "add"))


@pytest.mark.parametrize(("locked", "manager"), [("ms@1", "yarn"), ("ms@0", "npm")])
def test_yarn_gets_only_a_lock_that_leaves_it_nothing_to_resolve(tmp_path, monkeypatch, locked, manager):
    monkeypatch.setattr("shutil.which", lambda name: name)
    files = Tree.of(manifest(dependencies={"ms": "1"}) | {"a.js": "", "yarn.lock": f'{locked}:\n  version "1.0.0"\n'})
    assert order_for(find_parts(files, files)[0], tmp_path).manager == manager
