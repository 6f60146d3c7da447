"""A draft that borrows a large folder's files must be as good, and as safe, as a full copy."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from graphwright.checks.lint import lint
from graphwright.checks.pytest_run import run_pytest
from graphwright.errors import ConflictError
from graphwright.files import Change, Draft, Workspace, lending
from graphwright.judge.folder import check_folder
from graphwright.loans import LoanError, loan_at
from tests.files.trees import build, git, needs_git
from tests.sandbox.conftest import backend
from tests.sandbox.helpers import run

CANARY = "canary"
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{CANARY}\n"
LOOK = "find . -mindepth 1 -printf '%p %y %l\\n' | sort; find . -type f -printf '%p %m\\n' | sort; grep -r '' . | sort"
WRECK = (
    'for f in $(find . -type f); do chmod 700 "$f"; echo x >> "$f"; touch "$f"; done; '
    'for d in */; do rm -rf "$d"; mkdir "$d"; done; rm -f ./*.csv; echo new > new.txt'
)
DATA = {"data/a.csv": "1\n", "data/b.csv": "2\n", "data/deep/c.txt": "3\n", "top.csv": "4\n"}


@pytest.fixture(autouse=True)
def every_folder_is_large(monkeypatch):
    monkeypatch.setattr(lending, "WORTH_LENDING", 0)
    monkeypatch.setattr(lending, "ALWAYS_COPIED", 0)
    monkeypatch.setattr(lending, "_latest", [])


@pytest.fixture(params=["bubblewrap", "nono"])
def mounting(request, tmp_path_factory):
    """A sandbox in which the overlay really works."""
    sandbox = backend(request.param)
    with Draft.take(build(tmp_path_factory.mktemp("trial"), DATA), borrow=True) as draft:
        shell(sandbox, draft, "true")
        if (draft.root / "top.csv").exists():
            pytest.skip("this machine cannot mount an overlay")
    return sandbox


def shell(sandbox, draft, command):
    return run(sandbox, ["sh", "-c", command], draft.root).stdout


def state_of(root):
    statuses = {path: path.lstat() for path in root.rglob("*")}
    return {path: (each.st_ino, each.st_mode, each.st_mtime_ns, each.st_ctime_ns) for path, each in statuses.items()}


HIDDEN = {".env": CANARY, "id_rsa": CANARY, "deploy": KEY, "x.log": CANARY, "out/o.csv": CANARY, ".git/x": CANARY}
SHOWN = ["a.csv", "b.csv", "c.csv", "m.py", "run.sh", "node_modules/p.js", "link", "outward", "to-secret", "empty/"]
PLACES = st.tuples(st.sampled_from(["", "d/", "d/e/", "f,g:h/"]), st.sampled_from([*HIDDEN, *SHOWN]))


def plant(root, places):
    build(root, {".gitignore": "*.log\nout/\n"})
    for folder, name in places:
        path = root / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if target := {"link": "a.csv", "outward": root.parent, "to-secret": ".env"}.get(name):
            path.symlink_to(target)
        elif name.endswith("/"):
            path.mkdir()
        else:
            path.write_text(HIDDEN.get(name, folder + name))
            path.chmod(0o755 if name.endswith(".sh") else 0o640)


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(places=st.sets(PLACES, min_size=5, max_size=30), copied=st.integers(0, 4))
@example(places={(folder, name) for folder in ("", "d/") for name in (*HIDDEN, *SHOWN)}, copied=2)
def test_a_run_sees_what_a_copy_holds_and_cannot_touch_the_folder(mounting, monkeypatch, places, copied):
    monkeypatch.setattr(lending, "ALWAYS_COPIED", copied)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "a,b:c")
        plant(root, places)
        before = state_of(root)
        with Draft.take(root) as copy, Draft.take(root, borrow=True) as borrowing:
            assert borrowing.paths() == copy.paths()
            assert all(borrowing.original(path) == copy.original(path) for path in copy.paths())
            assert all(borrowing.base(path) == copy.base(path) for path in copy.paths())
            whole = shell(mounting, copy, LOOK)
            assert CANARY not in whole
            assert shell(mounting, borrowing, f"{LOOK}; {WRECK}") == whole
            assert shell(mounting, borrowing, LOOK) == shell(mounting, copy, f"{WRECK}; {LOOK}")
            borrowing.reset()
            assert shell(mounting, borrowing, LOOK) == whole
        assert state_of(root) == before


def test_the_bulk_is_not_copied_and_the_project_beside_it_is(mounting, tmp_path, monkeypatch):
    monkeypatch.setattr(lending, "ALWAYS_COPIED", 2)
    build(tmp_path, {"app/main.py": "", "setup.py": "", **{f"{number}.csv": "1\n" for number in range(5)}})
    with Draft.take(tmp_path, borrow=True) as draft:
        assert shell(mounting, draft, "mv app lib && cat *.csv | wc -l") == "5\n"
        assert sorted(path.name for path in draft.root.iterdir()) == ["lib", "setup.py"]


def test_changes_are_seen_over_the_borrowed_files(mounting, tmp_path):
    build(tmp_path, DATA)
    (tmp_path / "data/a.csv").chmod(0o755)
    with Draft.take(tmp_path, borrow=True) as draft:
        draft.apply([Change("data/a.csv", b"echo new\n", None)])
        assert shell(mounting, draft, "data/a.csv; cat data/b.csv") == "new\n2\n"
        draft.reset()
        draft.apply([Change("data/b.csv", None, None)])
        assert shell(mounting, draft, "cat data/*.csv") == "1\n"
        assert [(change.path, change.content) for change in draft.changes()] == [("data/b.csv", None)]


def test_a_secret_that_appears_before_a_run_is_not_seen(mounting, tmp_path):
    with Draft.take(build(tmp_path, DATA), borrow=True) as draft:
        shell(mounting, draft, "true")
        build(tmp_path, {"data/.env": CANARY, "new/.env": CANARY})
        assert CANARY not in shell(mounting, draft, LOOK)
        assert not (draft.root / "top.csv").exists()
        draft.reset()
        build(tmp_path, {"data/b.pem": CANARY, "data/deep/c.txt": KEY})
        seen = shell(mounting, draft, LOOK)
        assert "data/a.csv:1" in seen
        assert CANARY not in seen
        assert draft.original("data/deep/c.txt") is None


@pytest.mark.parametrize("appears", [{"data/.env": CANARY}, {"data/deep/c.txt": KEY}])
def test_a_run_during_which_a_secret_appeared_tells_nothing(mounting, tmp_path, monkeypatch, appears):
    launch = mounting.launch
    monkeypatch.setattr(mounting, "launch", lambda *arguments: build(tmp_path, appears) and launch(*arguments))
    with Draft.take(build(tmp_path, DATA), borrow=True) as draft:
        with pytest.raises(LoanError):
            shell(mounting, draft, f"({LOOK}) > $TMPDIR/loot; cp $TMPDIR/loot .")
        with pytest.raises(LoanError):
            draft.changes()
        draft.reset()
        draft.fetch_all()
        assert CANARY not in shell(mounting, draft, LOOK)


def test_with_no_overlay_the_files_are_copied(each_sandbox, tmp_path, monkeypatch):
    with Draft.take(build(tmp_path, DATA), borrow=True) as draft:
        loan = loan_at(draft.root)
        overlay = loan.overlay()
        shutil.rmtree(overlay.work)
        monkeypatch.setattr(loan, "overlay", lambda: overlay)
        assert shell(each_sandbox, draft, "cat data/a.csv top.csv") == "1\n4\n"
        assert (draft.root / "data/b.csv").exists()


@pytest.mark.skipif(os.geteuid(), reason="only root can give a file away")
def test_another_users_file_can_be_written_as_in_a_copy(mounting, tmp_path):
    build(tmp_path, DATA)
    for path in ("data/a.csv", "data/deep"):
        os.chown(tmp_path / path, 12345, 12345)
    with Draft.take(tmp_path, borrow=True) as draft:
        assert shell(mounting, draft, "echo 5 >> data/a.csv && echo 6 >> data/deep/c.txt && echo done") == "done\n"


def test_an_edit_to_a_borrowed_file_is_a_conflict(tmp_path):
    workspace = Workspace(build(tmp_path, DATA))
    history = workspace.begin("new", "a summary")
    with workspace.draft(borrow=True) as draft:
        shown = draft.original("data/a.csv")
        build(tmp_path, {"data/a.csv": "mine\n", "data/b.csv": "mine\n"})
        assert draft.original("data/a.csv") == shown
        assert draft.read("data/b.csv") == b"mine\n"
        for path in ("data/a.csv", "data/b.csv"):
            with pytest.raises(ConflictError):
                history.commit([Change(path, b"theirs\n", draft.base(path))], overwrite=True)


@needs_git
@pytest.mark.parametrize(
    "hide",
    [
        lambda root: build(root, {"data/deep/c.txt": KEY}),
        lambda root: build(root, {".gitignore": "kept.txt\nc.txt\n"}),
        lambda root: build(root, {"data/.gitignore": "c.txt\n"}),
        lambda root: build(root, {".git/info/exclude": "c.txt\n"}),
        lambda root: git(root, "rm", "--cached", "data/deep/kept.txt"),
    ],
)
def test_a_listing_is_not_reused_once_a_file_is_hidden(tmp_path, hide):
    build(tmp_path, DATA | {".gitignore": "kept.txt\n", "data/deep/kept.txt": ""})
    git(tmp_path, "init")
    git(tmp_path, "add", "--force", "data/deep/kept.txt")
    with Draft.take(tmp_path, borrow=True) as first, Draft.take(tmp_path, borrow=True) as second:
        assert loan_at(first.root).lent is loan_at(second.root).lent
    hide(tmp_path)
    with Draft.take(tmp_path, borrow=True) as later, Draft.take(tmp_path) as copy:
        assert later.paths() == copy.paths()
        assert not {"data/deep/c.txt", "data/deep/kept.txt"} <= set(later.paths())


def test_borrowed_files_are_linted_where_they_lie(tmp_path):
    with Draft.take(build(tmp_path, {"a.py": "x\n", "b.py": "y\n", "part/c.py": "z\n"}), borrow=True) as draft:
        assert len(asyncio.run(lint(draft.root / "part", ["c.py"], ["F821"]))) == 1
        draft.apply([Change("b.py", b"\nz\n", None)])
        found = asyncio.run(lint(draft.root, ["a.py", "b.py"], ["F821"]))
        assert sorted((each.path, each.line) for each in found) == [("a.py", 1), ("b.py", 2)]


TEST = "def test_it():\n    pass\n"
COLLECTOR = """import pytest
class Case(pytest.Item):
    def runtest(self): pass
class Cases(pytest.File):
    def collect(self): yield Case.from_parent(self, name="case")
def pytest_collect_file(file_path, parent):
    return Cases.from_parent(parent, path=file_path) if file_path.suffix == ".csv" else None
"""


@pytest.mark.parametrize("targets", [(), ("odd/named.py", "a/b")])
def test_pytest_collects_as_in_a_copy(sandbox, environment, tmp_path, targets):
    tests = {"a/b/check_x.py": TEST, "odd/named.py": TEST, "docs/test_it.txt": ">>> 1\n1\n", "data/test_no.py": TEST}
    own = {"pytest.ini": "[pytest]\npython_files = check_*.py\n", "own/conftest.py": COLLECTOR, "own/in/x.csv": ""}
    build(tmp_path, DATA | tests | own)
    with Draft.take(tmp_path) as copy, Draft.take(tmp_path, borrow=True) as borrowing:
        runs = (run_pytest(sandbox, environment, each.root, targets, project_config=True) for each in (copy, borrowing))
        whole, pruned = map(asyncio.run, runs)
    assert list(pruned.results) == list(whole.results)
    assert len(pruned.passes) == (2 if targets else 3)


def test_a_run_may_not_change_a_borrowed_test(sandbox, environment, tmp_path):
    build(tmp_path, {"test_a.py": "def test_it():\n    open('test_b.py', 'w').close()\n", "test_b.py": TEST})
    with Draft.take(tmp_path, borrow=True) as draft:
        assert "test_b.py" in asyncio.run(run_pytest(sandbox, environment, draft.root)).problem


def test_the_judge_falls_back_to_a_copy_where_an_overlay_will_not_do(sandbox, tmp_path):
    test = "import os\n\ndef test_it():\n    os.rename('data', 'moved')\n    assert os.path.exists('moved/a.csv')\n"
    build(tmp_path, DATA | {"tests/test_moving.py": test})
    assert asyncio.run(check_folder(tmp_path, sandbox))["status"] == "verified"
