"""The agent's draft borrows a large folder's files, and nothing that the model sees or writes shows it."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from graphwright.errors import GraphwrightError, RefusedError
from graphwright.files import Draft, lending
from graphwright.files.borrowing import DraftLoan
from graphwright.tools import FileTools
from tests.agent.script import SANDBOX, call, files, observations, run
from tests.files.trees import build
from tests.sandbox.test_borrowing import CANARY, DATA, HIDDEN, KEY, SHOWN, every_folder_is_large, plant  # noqa: F401

FOLDERS = ("", "d/", "d/e/")
NAMES = ("a.csv", "A.csv", "m.py", "link", "empty", "new.txt", "x.log", "deploy", ".gitignore", "pyvenv.cfg", "e", "d")
PATHS = st.builds(str.__add__, st.sampled_from([*FOLDERS, "D/", "new/"]), st.sampled_from(NAMES))
TEXTS = st.sampled_from(["", "text", "*.csv\n", "d/b.csv"])  # the last is the content of a file that others cannot read
CALLS = st.one_of(
    st.tuples(st.sampled_from(["read_file", "file_exists", "list_files", "create_directory"]), PATHS),
    st.tuples(st.sampled_from(["write_file", "append_file"]), PATHS, TEXTS),
    st.tuples(st.just("move_file"), PATHS, PATHS),
    st.tuples(st.just("delete_file"), PATHS, st.booleans()),
    st.tuples(st.sampled_from(["grep", "glob"]), st.sampled_from([".", "**/a.csv"])),
)


def outcomes(draft, calls):
    tools, said = FileTools(draft.root), []
    for name, *arguments in [*calls, ("list_files",)]:
        try:
            said.append(getattr(tools, name)(*arguments))
        except GraphwrightError as error:
            said.append(str(error))
    return said, draft.changes(), draft.leavings()


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(calls=st.lists(CALLS, max_size=6), copied=st.sampled_from([0, 8]))
@example(calls=[("write_file", "new.txt", "d/b.csv"), ("write_file", "d/A.csv", ""), ("grep", ".")], copied=0)
@example(calls=[("append_file", "d/link", "text"), ("move_file", "d", "new"), ("delete_file", "a.csv")], copied=0)
def test_the_tools_do_the_same_as_on_a_copy(monkeypatch, calls, copied):
    monkeypatch.setattr(lending, "ALWAYS_COPIED", copied)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "folder")
        plant(root, [(folder, name) for folder in FOLDERS for name in (*HIDDEN, *SHOWN)])
        with Draft.take(root) as copy, Draft.take(root, borrow=True) as borrowing:
            assert outcomes(borrowing, calls) == outcomes(copy, calls)


def test_a_file_that_has_become_a_key_is_not_read(tmp_path):
    build(tmp_path, {"deploy": "harmless\n", **DATA})
    with Draft.take(tmp_path, borrow=True) as draft:
        (tmp_path / "deploy").write_text(KEY)
        assert FileTools(draft.root).grep(CANARY) == ""
        with pytest.raises(RefusedError):
            FileTools(draft.root).read_file("deploy")


def test_searching_and_editing_copy_no_other_file(ws, monkeypatch):
    monkeypatch.delattr(DraftLoan, "call_in")
    build(ws, DATA)
    edit = call("edit_file", path="data/b.csv", old="2", new="twenty")
    result = run(ws, call("grep", pattern="3"), edit, "Done", overwrite=True, sandbox=SANDBOX)
    assert observations(result)[0] == "data/deep/c.txt:1:3"
    assert files(ws) == DATA | {"data/b.csv": "twenty\n"}


def test_what_a_command_does_to_borrowed_files_is_kept(ws):
    build(ws, DATA)
    run(
        ws,
        call("run_command", command="cat top.csv >> data/a.csv; rm top.csv"),
        "Done",
        overwrite=True,
        sandbox=SANDBOX,
    )
    assert files(ws) == {"data/a.csv": "1\n4\n", "data/b.csv": "2\n", "data/deep/c.txt": "3\n"}
