import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.crash_recovery import snapshot
from graphwright.errors import ConflictError, RefusedError
from graphwright.files import Workspace
from graphwright.tools import FileTools, WorkspaceTools, reading
from tests.files.trees import build, texts


@pytest.fixture(params=["draft", "workspace"])
def tools(request, ws):
    return FileTools(ws) if request.param == "draft" else WorkspaceTools(ws, overwrite=True)


def test_a_tour_of_the_tools(ws, tools):
    tools.write_file("src/a.py", "one\n")
    tools.append_file("src/a.py", "two\nthree\n")
    tools.edit_file("src/a.py", "two", "2")
    tools.create_directory("src/empty")
    tools.write_file("b.py", "two\n")
    tools.move_file("src", "lib/core")
    tools.move_file("b.py", "B.py")
    assert tools.read_file("lib/core/a.py") == "one\n2\nthree\n"
    assert tools.read_file("lib/core/a.py", 2, 2) == "2\n"
    assert tools.list_files() == tools.glob("**/*.py") == ["B.py", "lib/core/a.py"]
    assert (tools.glob("*.py"), tools.list_files("lib")) == (["B.py"], ["lib/core/a.py"])
    assert tools.grep("(?i)^T") == "B.py:1:two\nlib/core/a.py:3:three"
    assert (tools.file_exists("lib/core/empty"), tools.file_exists("src")) == (True, False)
    tools.delete_file("lib", recursive=True)
    assert list(snapshot(ws)) == ["B.py"]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (("read_file", "missing"), "does not exist"),
        (("read_file", "d"), "is a folder"),
        (("read_file", "a", 9), "ends before line 9"),
        (("read_file", "a", 0), "counted from 1"),
        (("read_file", "binary"), "binary is a binary file"),
        (("read_file", "latin"), "latin is not UTF-8"),
        (("edit_file", "latin", "caf", "x"), "latin is not UTF-8"),
        (("write_file", "latin", "x"), "latin is not UTF-8"),
        (("append_file", "latin", "x"), "latin is not UTF-8"),
        (("write_file", "a", "\ud800"), "for a is not text"),
        (("write_file", "a", None), "must be text"),
        (("write_file", "a", "é" * 1_000_001), "limit"),
        (("write_file", "A", "x"), "letter case"),
        (("write_file", "D/new", "x"), "letter case"),
        (("write_file", "a/b", "x"), "is a file"),
        (("edit_file", "a", "x", "y"), "more than once"),
        (("edit_file", "a", "z", "y"), "is not in a"),
        (("edit_file", "a", "", "y"), "empty"),
        (("move_file", "a", "latin"), "already exists"),
        (("move_file", "d", "d/e"), "into itself"),
        (("move_file", "a", ".env"), "protected"),
        (("move_file", "keys", "open"), "protected"),
        (("delete_file", "d"), "recursive"),
        (("delete_file", "keys", True), "protected"),
        (("delete_file", ".", True), "empty path"),
        (("create_directory", "a"), "already exists"),
        (("glob", "../*"), "outside"),
        (("grep", "("), "regular expression"),
        (("grep", "x{999}" * 100), "too complex"),
        (("grep", "x", "missing"), "does not exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_refusal_names_its_cause_and_changes_nothing(ws, tools, call, reason):
    before = snapshot(build(ws, {"a": "x x\n", "binary": b"\0", "latin": b"caf\xe9", "d/f": "", "keys/id_rsa": "x"}))
    with pytest.raises(RefusedError, match=reason):
        getattr(tools, call[0])(*call[1:])
    assert snapshot(ws) == before


@pytest.mark.parametrize(
    ("old", "call", "new"),
    [
        ("a\r\nb\r\n", ("write_file", "a\nc\n"), "a\r\nc\r\n"),
        ("a\nb\n", ("write_file", "a\r\nc\r\n"), "a\nc\n"),
        ("a\r\nb\nc\n", ("write_file", "a\nx\nc\n"), "a\r\nx\nc\n"),
        ("\ufeffa\r\n", ("write_file", "b\n"), "\ufeffb\r\n"),
        ("\ufeffa\r\n", ("append_file", "b\n"), "\ufeffa\r\nb\r\n"),
        ("a\r\nb\r\nc\r\nd\n", ("edit_file", "\nb\n", "\nx\ny\n"), "a\r\nx\r\ny\r\nc\r\nd\n"),
        ("a\r\nb\r\n", ("edit_file", "b", "x"), "a\r\nx\r\n"),
    ],
)
def test_line_ends_bom_and_mode_stay(ws, tools, old, call, new):
    (build(ws, {"f": old}) / "f").chmod(0o750)
    getattr(tools, call[0])("f", *call[1:])
    assert (texts(ws), (ws / "f").stat().st_mode & 0o777) == ({"f": new}, 0o750)


def test_parallel_edits_to_one_file_all_land(ws, tools):
    build(ws, {"f": "".join(f"<{number}>" for number in range(12))})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: tools.edit_file("f", f"<{number}>", "."), range(12)))
    assert texts(ws) == {"f": "." * 12}


def test_secrets_are_neither_listed_nor_searched(ws, tools):
    build(ws, {".env": "KEY", "d/.git/config": "KEY", "d/k.pem": "KEY", ".env.example": "KEY", "blob": b"\0KEY"})
    (ws / "alias").symlink_to(".env")
    assert tools.list_files() == tools.glob("**") == [".env.example", "blob"]
    assert tools.grep("KEY") == ".env.example:1:KEY"


@pytest.mark.parametrize("destination", ["node_modules/a", "d/__pycache__/a", ".coverage"])
def test_a_move_in_a_draft_never_turns_into_a_deletion(ws, destination):
    with Workspace(build(ws, {"a": "1"})).draft() as draft:
        with pytest.raises(RefusedError, match="would be lost"):
            FileTools(draft.root).move_file("a", destination)
        assert draft.changes() == []


def test_a_scope_narrows_every_tool(ws):
    build(ws, {"src/a.txt": "x", "lib/b.py": "x", "lib/c.txt": "x"})
    (ws / "src/alias").symlink_to("../lib/c.txt")
    tools = FileTools(ws, scope=["src/**", "*.py"])
    tools.write_file("src/new/d.txt", "y")
    assert tools.list_files() == ["lib/b.py", "src/a.txt", "src/new/d.txt"]
    assert "c.txt" not in tools.grep("x")
    for name, *arguments in [
        ("read_file", "lib/c.txt"),
        ("read_file", "src/alias"),
        ("write_file", "e.txt", ""),
        ("move_file", "src/a.txt", "a.txt"),
        ("move_file", "src/new", "new"),
        ("delete_file", "lib", True),
    ]:
        with pytest.raises(RefusedError, match="scope"):
            getattr(tools, name)(*arguments)


def test_patterns_that_backtrack_elsewhere_end(ws):
    tools = FileTools(build(ws, {"a/" * 20 + "a" * 200: "a" * 5000 + "!\n", "many": "hit\n" * 1000}))
    assert tools.grep("(a+)+$") == ""
    assert tools.glob("**/" * 30 + "*a" * 30 + "b") == []
    assert tools.grep("hit").endswith("[stopped after 200 matches; narrow the pattern or the path]")


@given(st.lists(st.sampled_from(["a\n", "ba\r\n", "\n", "é\n"]), min_size=1), st.integers(0, 9), st.integers(0, 9))
def test_ranges_and_matches_are_right_across_blocks(lines, skip, more):
    content, start = "".join(lines).encode(), min(skip + 1, len(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "BLOCK_BYTES", 5)
        read = reading.read_lines(io.BytesIO(content), "f", start, start + more)
        search = reading.Search("a$|^$")
        search.scan(io.BytesIO(content), "f")
    assert read.decode() == "".join(lines[start - 1 : start + more])
    assert search.lines == [f"f:{n}:{line.strip()}" for n, line in enumerate(lines, 1) if line != "é\n"]


def test_workspace_tools_ask_before_changing_and_can_be_undone(ws):
    tools = WorkspaceTools(ws / "fresh")
    assert tools.list_files() == []
    tools.write_file("a", "1")
    for call in (lambda: tools.write_file("a", "2"), lambda: tools.delete_file("a"), lambda: tools.move_file("a", "b")):
        with pytest.raises(ConflictError, match="overwrite"):
            call()
    tools.write_file("a", "2", overwrite=True)
    tools.workspace.undo()
    assert tools.read_file("a") == "1"


def test_a_model_gets_refusals_as_text_and_cannot_empty_a_file(tmp_path, ws):
    build(ws, {"a": "precious\n", "long": "a line\n" * 20_000})
    run = Workspace(tmp_path / "real").begin("agent", "")
    tools = {tool.name: tool for tool in FileTools(ws, run=run).as_langchain_tools()}
    assert len(tools) == 11
    assert tools["write_file"].tool_call_schema.model_json_schema()["required"] == ["path", "content"]
    for arguments in [{"path": "a"}, {"path": "a", "content": ""}, {"path": "../a", "content": "x"}, {"file": "a"}]:
        message = tools["write_file"].invoke({"type": "tool_call", "id": "1", "name": "write_file", "args": arguments})
        assert (message.status, message.content[:9]) == ("error", "Refused: ")
    assert tools["read_file"].invoke({"path": "a"}) == "precious\n"
    assert tools["read_file"].invoke({"path": "long"}).endswith("read on with start_line]")
    assert tools["write_file"].invoke({"path": "pkg/__init__.py", "content": ""}) == "Created pkg/__init__.py"
    assert tools["file_exists"].invoke({"path": "b"}) == "false"
    lines = map(json.loads, (tmp_path / "real/.graphwright/log.jsonl").read_text().splitlines())
    assert [line["outcome"] for line in lines if line["event"] == "write_file"] == ["refused"] * 4 + ["ok"]
