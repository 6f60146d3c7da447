import errno
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import crash_recovery, limits
from benchmarks.crash_recovery import Trial, in_child, killed_at, snapshot
from graphwright.errors import ConflictError, LimitError, RefusedError, UnsafePathError, UsageError, WriteError
from graphwright.files import Change, Workspace, find_clashes, transaction
from graphwright.tools import FileTools
from tests.files.trees import build, changes_to, commit, texts


@pytest.fixture
def run(ws):
    build(ws, {"a.py": "old a", "src/b.py": "old b"})
    return Workspace(ws).begin("new", "")


def test_creating_is_free_and_replacing_needs_consent(ws, run, real_sync):
    changes = changes_to(ws, {"new.py": "new", "a.py": "new a", "src/b.py": None})
    for overwrite, refused in [(False, {"a.py", "src/b.py"}), (["a.py"], {"src/b.py"})]:
        with pytest.raises(ConflictError, match=r"overwrite.*project") as caught:
            run.commit(changes, overwrite)
        assert set(caught.value.paths) == refused
        assert not (ws / "new.py").exists()
    assert sorted(run.commit(changes, ["a.py", "src/b.py"])) == ["a.py", "new.py", "src/b.py"]
    assert texts(ws) == {"a.py": "new a", "new.py": "new"}


def test_identical_content_is_a_no_op(ws, run):
    before = (ws / "a.py").stat()
    assert run.commit([Change("a.py", b"old a", None), Change("missing", None, None)]) == []
    assert (ws / "a.py").stat().st_ctime_ns == before.st_ctime_ns


@pytest.mark.parametrize("path", ["a.py", "new.py", "src/b.py"])
@pytest.mark.parametrize("moment", ["before", "during"])
def test_the_users_edit_is_never_overwritten(ws, run, monkeypatch, path, moment):
    changes = changes_to(ws, {"a.py": "new a", "new.py": "new", "src/b.py": None})
    expected = texts(ws) | {path: "mine"}
    if moment == "before":
        build(ws, {path: "mine"})
    else:
        stage = transaction._stage
        monkeypatch.setattr(transaction, "_stage", lambda *args: (stage(*args), build(ws, {path: "mine"})))
    with pytest.raises(ConflictError, match=path):
        run.commit(changes, overwrite=True)
    assert texts(ws) == expected


def test_a_link_swapped_in_during_a_transaction_rolls_it_back(tmp_path, ws, run, monkeypatch):
    build(tmp_path, {"outside/b.py": "old b"})
    stage = transaction._stage

    def stage_then_swap(*arguments):
        stage(*arguments)
        (ws / "src").rename(tmp_path / "moved")
        (ws / "src").symlink_to(tmp_path / "outside")

    monkeypatch.setattr(transaction, "_stage", stage_then_swap)
    with pytest.raises(UnsafePathError):
        run.commit(changes_to(ws, {"a.py": "new a", "src/b.py": "new b"}), overwrite=True)
    assert (texts(tmp_path / "outside"), (ws / "a.py").read_text()) == ({"b.py": "old b"}, "old a")


@pytest.mark.parametrize(
    ("paths", "error", "reason"),
    [
        (["x", "./x"], RefusedError, "twice"),
        (["X.py", "x.py"], RefusedError, "letter case"),
        (["x", "x/y"], RefusedError, "both a file and a folder"),
        (["A.py"], ConflictError, "letter case"),
        (["SRC/c.py"], ConflictError, "letter case"),
        (["a.py/x"], ConflictError, "is a file"),
        (["src"], ConflictError, "is a folder"),
        ([str(number) for number in range(501)], LimitError, "500"),
    ],
)
def test_clashes_have_no_silent_winner(ws, run, paths, error, reason):
    before = snapshot(ws)
    with pytest.raises(error, match=reason):
        run.commit([Change(path, path.encode(), None) for path in paths], overwrite=True)
    assert snapshot(ws) == before


def test_modes_stay_and_a_large_binary_is_welcome(ws, run):
    (ws / "a.py").chmod(0o750)
    run.commit([*changes_to(ws, {"a.py": "new"}), Change("blob", bytes(3_000_000), None, 0o4755)], overwrite=True)
    assert [(ws / path).stat().st_mode & 0o7777 for path in ("a.py", "blob")] == [0o750, 0o755]


def test_a_full_disk_leaves_no_project_folder(ws):
    run = Workspace(ws).begin("new", "", "project")

    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        with pytest.raises(WriteError, match="nothing was changed"):
            run.commit([Change("a", b"a", None), Change("b", b"b" * 20_000, None)])

    assert not in_child(fill)
    assert snapshot(ws) == {}


def test_a_file_system_without_hard_links_works(ws, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "no hard links")

    monkeypatch.setattr(os, "link", refuse)
    commit(ws, {"a": "1"})
    commit(ws, {"a": "2"})
    Workspace(ws).undo()
    assert texts(ws) == {"a": "1"}


def test_an_unusable_workspace_is_named(ws):
    build(ws, {"file": ""})
    with pytest.raises(UsageError, match="not a folder"):
        Workspace(ws / "file").prepare()


NAMES = st.sampled_from(["a", "A", "b", "a/b", "a/c", "b/c/d", "b/c"])
TREES = st.dictionaries(NAMES, st.sampled_from(["", "1", "2\r\n"]), max_size=4).filter(lambda t: not find_clashes(t))


@settings(max_examples=40)
@given(old=TREES, new=TREES)
def test_any_tree_becomes_any_other_and_comes_back(tmp_path_factory, old, new):
    root = build(tmp_path_factory.mktemp("ws"), old)
    workspace, before = Workspace(root), snapshot(root)
    with workspace.draft() as draft:
        for path in list(draft.root.iterdir()):
            FileTools(draft.root).delete_file(path.name, recursive=True)
        expected = snapshot(build(draft.root, new))
        workspace.begin("agent", "").commit(draft.changes(), overwrite=True)
    assert snapshot(root) == expected
    if old != new:
        workspace.undo()
    assert snapshot(root) == before


def test_threads_and_processes_lose_no_update(ws):
    def count_up():
        done = 0
        while done < 8:
            seen = None
            with suppress(ConflictError), Workspace(ws).draft() as draft:
                seen = [draft.original(path) for path in "ab"]
                if seen[0] and seen[0] == seen[1]:
                    # No writer's content equals another's, which would be a no-op.
                    content = seen[0] + os.urandom(8).hex().encode() + b"\n"
                    changes = [Change(path, content, draft.base(path)) for path in "ab"]
                    done += bool(Workspace(ws).begin("count", "").commit(changes, overwrite=True))

    build(ws, {"a": "start\n", "b": "start\n"})
    child = os.fork()
    if child == 0:
        try:
            count_up()
        finally:
            os._exit(0)
    with ThreadPoolExecutor() as pool:
        for future in [pool.submit(count_up) for _ in range(2)]:
            future.result()
    os.waitpid(child, 0)
    assert texts(ws)["a"] == texts(ws)["b"]
    assert texts(ws)["a"].count("\n") == 1 + 3 * 8


def test_kills_leave_a_workspace_wholly_old_or_new(ws):
    trial = Trial(ws, 4)
    at_random, in_turn = crash_recovery.random_kills(trial, 5, seed=1), crash_recovery.kills_at_every_step(trial)
    assert (at_random["mixed"], in_turn["mixed"]) == (0, 0)
    assert in_turn["old"] > 15 and in_turn["new"] > 0


@pytest.mark.parametrize("lasting", [False, True])
def test_errors_leave_a_workspace_wholly_old_or_new(ws, lasting):
    counts = crash_recovery.errors_at_every_step(Trial(ws, 4), crash_recovery.CHANGING_CALLS, lasting)
    assert (counts["mixed"], counts["misreported"]) == (0, 0)
    assert counts["old"] > 15


def crash_before_the_commit(ws, files):
    run = Workspace(ws).begin("new", "")
    changes = changes_to(ws, files)
    renames = 1 + sum(change.base is not None for change in changes)  # the plan, then each old file
    assert killed_at(renames, lambda: run.commit(changes, overwrite=True), ["rename"])
    assert texts(ws) == {path: text for path, text in files.items() if text is not None}
    return run


def test_recovery_spares_edits_made_after_the_crash(ws):
    build(ws, {"edited": "old", "untouched": "old", "deleted": "old"})
    run = crash_before_the_commit(ws, {"edited": "new", "untouched": "new", "deleted": None, "d/1": "1", "d/2": "2"})
    build(ws, {"edited": "mine", "deleted": "mine", "d/1": "mine"})
    notes = Workspace(ws).recover()
    assert texts(ws) == {"edited": "mine", "untouched": "old", "deleted": "mine", "d/1": "mine"}
    assert (ws / f".graphwright/runs/{run.id}/rescued/edited").read_text() == "old"
    assert any("rescued/edited" in note for note in notes)


def test_recovery_can_itself_be_killed_anywhere(tmp_path):
    for step in count():
        root = build(tmp_path / str(step), {"a": "old", "b": "old"})
        crash_before_the_commit(root, {"a": "new", "b": None, "c/d": "new"})
        killed = killed_at(step, Workspace(root).recover)
        with Workspace(root).draft() as draft:
            assert texts(draft.root) == texts(root) == {"a": "old", "b": "old"}
        if not killed:
            break
    assert step > 5


def test_undo_is_all_or_nothing_too(ws):
    trial = Trial(ws, 4)
    trial.commit()
    for step in count():
        if not killed_at(step, Workspace(ws).undo, ["rename", "link"]):
            break
        Workspace(ws).recover()
        assert trial.state() == "new"
    assert step > 5
    assert trial.state() == "old"


@pytest.mark.parametrize("case", ["large_file_read", "large_file_in_a_draft"])
def test_huge_files_are_refused_under_a_memory_cap(case):
    assert limits.capped("--case", case)["refused"]


@pytest.mark.parametrize("case", ["many_files", "large_text_committed", "large_file_edited", "deep_path", "long_path"])
def test_limits_are_named(ws, case):
    assert limits.refusal(case, ws)["refused"]


@pytest.mark.parametrize("job", limits.JOBS.values(), ids=limits.JOBS)
def test_a_scaling_job_does_its_work(ws, job):
    assert job(5, ws)["peak resident kB"] > 0


def test_the_package_is_light_to_import():
    script = "import sys, graphwright.files; print({'asyncio', 'pydantic', 'pathspec'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
