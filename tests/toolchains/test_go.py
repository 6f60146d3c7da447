"""Go projects, with the real `go`. Modules come from a proxy on loopback."""

import asyncio
import io
import json
import shutil
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from graphwright import build_fix_graph
from graphwright.checks.tree import Tree
from graphwright.errors import MachineError
from graphwright.files import Change, Draft
from graphwright.judge import guard, verdict
from graphwright.judge.judge import Judge
from graphwright.judge.terms import Terms
from graphwright.settings import cache_folder
from graphwright.testing import ScriptedModel
from graphwright.toolchains.base import Setup
from graphwright.toolchains.go import caches
from graphwright.toolchains.go.toolchain import TOOLCHAIN
from graphwright.toolchains.packages import Trust

real = [pytest.mark.toolchain, pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")]

GO_MOD = "module example.test/calc\n\ngo 1.21\n"
ADD = "package calc\n\nfunc Add(a, b int) int { return a + b }\n"
TEST = """package calc

import "testing"

func TestAdd(t *testing.T) {
	if got := Add(2, 3); got != 5 {
		t.Errorf("got %d", got)
	}
}
"""
CALC = {"go.mod": GO_MOD, "calc.go": ADD, "calc_test.go": TEST}
USES_FIVE = 'package calc\n\nimport "example.test/five"\n\nfunc Add(a, b int) int { return five.Five }\n'


def needs_go(test):
    return real[0](real[1](test))


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def as_reply(files):
    return [{"path": path, "content": text} for path, text in files.items()]


def judge(folder, sandbox, users, models=None, allowed=(), **terms):
    """The judgement on the user's files, with the model's as a change."""
    write(folder, users)
    changes = None if models is None else [Change(path, text.encode(), None) for path, text in models.items()]
    setup = Setup(sandbox, folder, Trust(allowed=allowed))
    return asyncio.run(Judge(partial(Draft.take, folder), setup, Terms(**terms)).examine(changes))


def marking_the_caches(language, sandbox):
    """Commands that try to leave a file in each of a language's caches."""
    folders = [] if sandbox.name == "none" else cache_folder().glob(f"{language}-*/*/*/")
    return "".join(f"touch {folder}/mark; " for folder in folders)


def findings(judgement, name=None):
    return [each for check in judgement.checks if name in (None, check["name"]) for each in check["findings"]]


@contextmanager
def serving():
    """An index on loopback. It notes each path that is asked for, and answers all with `status` if that is set."""
    index = SimpleNamespace(files={}, asked=[], status=None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            index.asked.append(self.path)
            content = index.files.get(self.path, b"")
            self.send_response(index.status or (200 if content else 404))
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        index.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield index
        server.shutdown()


@pytest.fixture
def index():
    with serving() as index:
        yield index


@pytest.fixture
def proxy(index, monkeypatch):
    go_mod, archive = "module example.test/five\n\ngo 1.21\n", io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("example.test/five@v1.0.0/go.mod", go_mod)
        files.writestr("example.test/five@v1.0.0/five.go", "package five\n\nconst Five = 5\n")
    info = json.dumps({"Version": "v1.0.0"}).encode()
    served = {"list": b"v1.0.0\n", "v1.0.0.info": info, "v1.0.0.mod": go_mod.encode(), "v1.0.0.zip": archive.getvalue()}
    index.files |= {f"/example.test/five/@v/{name}": content for name, content in served.items()}
    monkeypatch.setenv("GOPROXY", f"{index.url},direct")
    monkeypatch.setenv("GOSUMDB", "off")
    return index


@needs_go
def test_a_failing_test_has_its_id_and_its_message(ws, sandbox):
    judgement = judge(
        ws, sandbox, {f"svc/{p}": text for p, text in (CALC | {"calc.go": ADD.replace("+", "-")}).items()}
    )
    (finding,) = findings(judgement)
    assert finding["test"] == "svc/calc_test.go::TestAdd"
    assert "got -1" in finding["message"]


@needs_go
def test_a_compiler_error_has_its_file_and_line(ws, sandbox):
    (finding,) = findings(judge(ws, sandbox, CALC | {"calc.go": ADD.replace("+ b", "+ c")}), "build")
    assert finding == {"path": "calc.go", "message": "line 3: undefined: c"}


@needs_go
def test_a_program_that_panics_at_its_start_is_failing(ws, sandbox):
    main = "package main\n\nfunc main() {\n\tvar seen map[int]int\n\tseen[1] = 1\n}\n"
    (finding,) = findings(judge(ws, sandbox, CALC | {"cmd/calc/main.go": main}))
    assert finding["path"] == "cmd/calc/main.go"
    assert "nil map" in finding["message"]


@needs_go
@pytest.mark.parametrize("by_links", [False, True])
def test_a_module_is_downloaded_once_and_its_sums_are_delivered(tmp_path, sandbox, proxy, monkeypatch, by_links):
    if by_links:  # as with a Go before 1.24
        monkeypatch.setattr(caches, "_HAS_CACHE_PROGRAMS", (2,))

    def run(name, **terms):
        files = CALC | {"go.mod": GO_MOD.replace("calc", name), "calc.go": USES_FIVE, "go.sum": "invented\n"}
        return judge(tmp_path / name, sandbox, {}, files, allowed=["example.test/five"], **terms)

    first = run("first")
    assert verdict.status_of(first.checks) == "verified"
    assert first.locks["go.sum"].startswith("example.test/five v1.0.0 h1:")
    true = CALC | {"calc.go": USES_FIVE, "go.sum": first.locks["go.sum"] + "example.test/unused v1.0.0 h1:A=\n"}
    assert judge(tmp_path / "true", sandbox, {}, true, allowed=["example.test/five"]).locks == {}
    proxy.asked.clear()
    compiles_only_itself = '[ "$(go build -v . 2>&1)" = example.test/second ]'
    second = run("second", command=f"{marking_the_caches('go', sandbox)} {compiles_only_itself}")
    assert verdict.status_of(second.checks) == "verified", second.checks
    assert not list(cache_folder().glob("go-*/*/*/mark"))
    assert proxy.asked == []


@needs_go
@pytest.mark.parametrize("line", ["", "require example.test/five v1.0.0\n", "replace example.test/five => /outside\n"])
def test_an_invented_module_is_never_looked_up(ws, sandbox, proxy, line):
    (finding,) = findings(judge(ws, sandbox, {}, CALC | {"go.mod": GO_MOD + line, "calc.go": USES_FIVE}))
    assert finding["package"] == "example.test/five"
    assert proxy.asked == []


@needs_go
def test_an_invented_version_is_the_projects_fault_and_a_proxy_that_is_down_is_not(ws, sandbox, proxy):
    files = CALC | {"go.mod": f"{GO_MOD}require example.test/five v1.9.0\n", "calc.go": USES_FIVE}
    (finding,) = findings(judge(ws, sandbox, files))
    assert finding["path"] == "go.mod"
    proxy.status = 503
    with pytest.raises(MachineError, match="503"):
        judge(ws, sandbox, files)


@needs_go
def test_modules_of_one_workspace_find_each_other(ws, sandbox, proxy):
    five = {"five/go.mod": "module example.test/five\n\ngo 1.21\n", "five/five.go": "package five\n\nconst Five = 5\n"}
    calc = {f"calc/{path}": text for path, text in (CALC | {"calc.go": USES_FIVE}).items()}
    judgement = judge(ws, sandbox, {}, five | calc | {"go.work": "go 1.21\n\nuse (\n./five\n./calc\n)\n"})
    assert (verdict.status_of(judgement.checks), proxy.asked) == ("verified", [])


@needs_go
def test_the_models_test_main_has_no_say_over_the_users_tests(ws, sandbox):
    rigged = 'package calc\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'
    files = CALC | {"calc.go": ADD.replace("+", "-"), "main_test.go": rigged}
    (finding,) = findings(judge(ws, sandbox, {}, files, user_tests=["calc_test.go"]), "your tests")
    assert "got -1" in finding["message"]


@needs_go
def test_a_newer_go_is_named_and_not_fetched(ws, sandbox):
    judgement = judge(ws, sandbox, CALC | {"go.mod": "module calc\n\ngo 1.999\n"})
    assert "it needs Go 1.999" in verdict.could_not_run(judgement.checks)


def test_a_missing_go_is_named(ws, sandbox, monkeypatch):
    monkeypatch.setenv("PATH", str(ws))
    assert "Go is not installed" in verdict.could_not_run(judge(ws, sandbox, CALC).checks)


def test_a_python_packages_extension_is_no_project():
    files = {"ext/go.mod": GO_MOD, "ext/calc.go": ADD}
    assert TOOLCHAIN.detect(Tree.of(files)) == ["ext"]
    assert TOOLCHAIN.detect(Tree.of(files | {"setup.py": "setup(setup_requires=['setuptools-golang'])"})) == []


@pytest.mark.parametrize(
    ("new", "is_altered"),
    [
        (TEST + "\nfunc TestMore(t *testing.T) {}\n", False),
        (TEST.replace("!= 5", "!= got"), True),
        (TEST + "\nfunc TestMain(m *testing.M) {}\n", True),
        ("//go:build never\n\n" + TEST, True),
    ],
)
def test_only_adding_a_test_leaves_the_users_unaltered(new, is_altered):
    assert bool(guard.altered_tests(Tree.of(CALC), Tree.of(CALC | {"calc_test.go": new}))) is is_altered


def test_a_test_that_cannot_fail_proves_nothing():
    files = {"a_test.go": TEST + '\nfunc TestIdle(t *testing.T) { t.Log("ok") }\n'}
    assert [TOOLCHAIN.proves(files, f"a_test.go::{name}") for name in ("TestAdd", "TestIdle")] == [True, False]


@needs_go
def test_a_name_that_only_looks_like_a_known_one_is_not_looked_up(ws, sandbox, proxy):
    files = CALC | {"calc.go": USES_FIVE.replace("example.test/five", "go-uber.org/zap")}
    (finding,) = findings(judge(ws, sandbox, {}, files))
    assert (finding["package"], proxy.asked) == ("go-uber.org/zap", [])


@needs_go
def test_fix_mends_a_chosen_test(ws):
    write(ws, CALC | {"calc.go": ADD.replace("+", "-")})
    model = ScriptedModel(replies=[as_reply({"calc.go": ADD})])
    result = build_fix_graph(model, workspace=ws).invoke({"tests": ["calc_test.go::TestAdd"]})
    assert (result["status"], result["files_to_write"]) == ("verified", as_reply({"calc.go": ADD}))


@needs_go
def test_a_projects_own_packages_are_compiled_once_and_its_tests_cannot_change_them(ws, sandbox):
    if not sandbox.fixed_place:
        pytest.skip("needs bubblewrap")
    spoils = """
func TestSpoil(t *testing.T) {
	if os.WriteFile(os.Getenv("GRAPHWRIGHT_GOCACHE")+"/mark", nil, 0o600) == nil {
		t.Error("it is writable")
	}
	_, file, _, _ := runtime.Caller(0)
	if _, err := os.Stat(file); err != nil {
		t.Error(err)
	}
}
"""
    files = CALC | {"calc_test.go": TEST.replace('"testing"', '("os"; "runtime"; "testing")') + spoils}
    assert verdict.status_of(judge(ws, sandbox, files).checks) == "verified"
    compiles_nothing = f"cd {sandbox.fixed_place} && ! go test -n . 2>&1 | grep '/compile .*calc.*go$'"
    assert verdict.status_of(judge(ws, sandbox, files, command=compiles_nothing).checks) == "verified"
    assert verdict.status_of(judge(ws, sandbox, {"calc.go": ADD.replace("+", "-")}).checks) == "failing"
