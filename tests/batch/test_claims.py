"""Two batches in one workspace, and names that outlast a change in how they are made."""

import io
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from graphwright.batch import jobs, list_jobs, read_batch, run_batch
from tests.batch.support import asked, command, statuses, word_model

ONE = "name,requirement\ncart,make one\nkept,make kept\n"
EDITED = ONE.replace("one", "two")
OTHER = "name,requirement\ncart,make two\nextra,make extra\n"


@pytest.fixture
def run(tmp_path, ws, monkeypatch):
    """Save a batch under a name, or pipe it in, and run it. Gives the words that the model was asked for."""

    def run(name, text, **options):
        if name == "-":
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        else:
            (name := tmp_path / name).parent.mkdir(exist_ok=True)
            name.write_text(text)
        run.result = run_batch(name, ws, model=(model := word_model()), verify=False, **options)
        return asked(model)

    return run


def cart(ws):
    return {path.name for path in (ws / "cart").iterdir()} - {"app.py"}


def as_version_1(ws):
    """Version 2 added one table and changed no other."""
    with closing(sqlite3.connect(ws / ".graphwright/batch/ledger.sqlite")) as database:
        database.executescript("DROP TABLE claims; PRAGMA user_version = 1;")


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.parametrize(("first", "second"), [("a.csv", "b.csv"), ("a.csv", "b/a.csv"), ("a.csv", "-"), ("-", "-")])
def test_another_batch_with_the_same_name_is_a_conflict(run, ws, first, second):
    run(first, ONE)
    assert run(second, OTHER) == ["extra"]
    assert (statuses(run.result), run.result.exit_code) == ({"cart": "aborted", "extra": "unverified"}, 3)
    assert "another batch" in next(run.result.jobs())["errors"][0]
    assert cart(ws) == {"one.txt"}
    assert (run(first, ONE), run.result.exit_code) == ([], 0)


def test_a_deleted_batch_file_still_owns_its_projects(run, ws, tmp_path):
    run("a.csv", ONE)
    (tmp_path / "a.csv").unlink()
    assert (run("b.csv", OTHER), cart(ws)) == (["extra"], {"one.txt"})


def test_an_edited_copy_is_another_batch_and_the_original_still_regenerates(run, ws):
    run("a.csv", ONE)
    assert run("b.csv", ONE) == run("b.csv", EDITED) == []
    assert (run("a.csv", ONE.replace("one", "three")), cart(ws)) == (["three"], {"three.txt"})


@pytest.mark.parametrize("remedy", ["overwrite", "remove"])
def test_a_conflict_can_be_settled(run, ws, remedy):
    run("a.csv", ONE)
    if remedy == "remove":
        shutil.rmtree(ws / "cart")
    assert run("b.csv", OTHER, overwrite=remedy == "overwrite") == ["extra", "two"]
    assert (run("a.csv", ONE), run.result.exit_code, cart(ws)) == ([], 3, {"two.txt"})


@pytest.mark.parametrize(
    ("first", "second"), [("a.csv", "a.csv"), ("a.csv", "moved/b.csv"), ("-", "-"), ("-", "a.csv")]
)
def test_an_edited_row_regenerates_also_after_a_move_or_in_a_pipe(run, ws, tmp_path, first, second):
    run(first, ONE)
    (tmp_path / "a.csv").unlink(missing_ok=True)
    assert (run(second, EDITED), cart(ws)) == (["two"], {"two.txt"})


@pytest.mark.parametrize("version", [1, 2])
def test_an_unnamed_job_keeps_its_name_when_names_are_made_differently(run, ws, tmp_path, monkeypatch, version):
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "project_name", lambda _: "project")
        run("a.txt", "make one\n")
    (name,) = statuses(run.result)
    if version == 1:
        as_version_1(ws)
    assert [job.name for job in list_jobs(read_batch(tmp_path / "a.txt"), ws)] == [name]
    assert run("a.txt", "make one\nmake two\n") == ["two"]
    kept, new = statuses(run.result)
    assert kept == name and name.startswith("project-") and new.startswith("two-")


def test_list_items_that_were_run_with_their_bullets_are_not_run_again(run, ws):
    run_batch(["- make one", "2. make two"], ws, model=word_model(), verify=False)
    as_version_1(ws)
    assert run("a.md", "- make one\n2. make two\n") == []


def test_a_ledger_of_version_1_tells_its_own_batch_from_another(run, ws):
    run("a.csv", "name,requirement\ncart,make one\n")
    as_version_1(ws)
    assert (run("b.csv", OTHER), cart(ws)) == (["extra"], {"one.txt"})
    assert (run("a.csv", "name,requirement\ncart,make three\n"), cart(ws)) == (["three"], {"three.txt"})
    with closing(sqlite3.connect(ws / ".graphwright/batch/ledger.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)


def test_a_listing_needs_no_model_and_makes_no_workspace(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text('name,prompt,owner\ncart,"A cart\x1b[2J\nwith tax",Ann\n')
    assert command(tmp_path, "a.csv", "--list") == 0
    out, err = capsys.readouterr()
    assert out == "row 2: cart -> workspace/cart/\n    A cart\\x1b[2J\n    with tax\n\n1 job. Nothing was run.\n"
    assert "owner" in err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_listing_shows_conflicts_and_writes_nothing(run, ws, tmp_path, capsys, version):
    run("a.csv", ONE)
    if version == 1:
        as_version_1(ws)
    (tmp_path / "b.csv").write_text(OTHER)
    before = snapshot(ws)
    assert command(tmp_path, tmp_path / "b.csv", "-w", ws, "--list", "--json") == 0
    taken, free = json.loads(capsys.readouterr().out)["jobs"]
    assert "another batch" in taken["conflict"]
    assert (free["row"], free["folder"], free["requirement"], free["conflict"]) == (3, f"{ws}/extra", "make extra", "")
    assert snapshot(ws) == before
