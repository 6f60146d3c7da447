"""The command, end to end: a mock server, real files and the real sandbox."""

import importlib.metadata
import io
import json
import sys
import zipfile
from pathlib import Path

import docx
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input

from graphwright.cli import main
from tests.agent.script import SANDBOX, files
from tests.agent.site import HTML, article, serve
from tests.mock_server import Answer, Failure, MockServer, prompt_of

SKILLS = Path(__file__).parents[2] / "examples" / "skills"


def use(tool, /, **arguments):
    return Answer(tool_calls=[(tool, arguments)])


def last_result(body):
    return body["messages"][-1]["content"]


@pytest.fixture
def agent(ws, monkeypatch, capsys):
    """Runs the command in the workspace. A step of the script may be a function of the last tool's result."""
    monkeypatch.chdir(ws)

    def run(script, *arguments):
        steps = iter(script)
        with MockServer(lambda body: step(last_result(body)) if callable(step := next(steps)) else step) as server:
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            with pytest.raises(SystemExit) as ended:
                main(["agent", *map(str, arguments), "--model", "mock", "--sandbox", SANDBOX])
        run.requests = server.requests
        return ended.value.code, *capsys.readouterr()

    return run


def test_sum_a_file_into_a_report(agent, ws):
    (ws / "data.txt").write_text("12\n30\n7\n")
    script = [
        use("run_command", command="t=0; while read n; do t=$((t+n)); done < data.txt; echo $t"),
        lambda result: use("write_file", path="report.md", content=f"Total: {result.split()[-1]}\n"),
        "The total is in report.md.",
    ]
    code, out, err = agent(script, "sum data.txt into report.md")
    assert (code, out) == (0, "The total is in report.md.\n\nWritten: report.md\n")
    assert '* write_file path="report.md"' in err and "unverified: 3 steps" in err
    assert "The total is in" not in err  # a terminal shows both streams, so the answer would be there twice
    assert (ws / "report.md").read_text() == "Total: 49\n"


def test_copy_the_error_lines_of_a_log_too_large_to_read(agent, ws):
    (ws / "app.log").write_text("ERROR first\n" + "INFO fine\n" * 400_000 + "ERROR last\n")
    script = [
        use("read_file", path="app.log"),
        use("grep", pattern="^ERROR", path="app.log"),
        use("read_file", path="app.log", start_line=400_002, end_line=400_002),
        use("run_command", command="grep ERROR app.log > errors.txt"),
        "Copied.",
    ]
    assert agent(script, "copy the ERROR lines of app.log to errors.txt")[0] == 0
    seen = [last_result(request) for request in agent.requests[1:4]]
    assert "use grep" in seen[0] and "app.log:400002:ERROR last" in seen[1] and seen[2] == "ERROR last\n"
    assert (ws / "errors.txt").read_text() == "ERROR first\nERROR last\n"


def test_a_named_file_that_the_draft_leaves_out_is_explained_to_the_user_and_the_model(agent, ws):
    for name, text in {".gitignore": "*.log\ncopy/\n", "app.log": "ERROR first\n", ".env": "K=1"}.items():
        (ws / name).write_text(text)
    (ws / "copy").mkdir()
    code, out, _ = agent([use("read_file", path="app.log"), "No log."], "copy the ERROR lines of app.log. Mind .env")
    assert code == 0 and "cannot see app.log: its draft leaves out what .gitignore lists" in out
    assert "cannot see .env: such paths are protected" in out
    assert all("cannot see app.log, .env," in prompt_of(request) for request in agent.requests)
    assert "ERROR first" not in prompt_of(agent.requests[-1])


def test_add_a_flag_to_a_project(agent, ws):
    (ws / "hello.py").write_text("def main(argv):\n    return 'hi'\n")
    (ws / "test_hello.py").write_text("from hello import main\n\ndef test_plain():\n    assert main([]) == 'hi'\n")
    test = "from hello import main\n\ndef test_json():\n    assert main(['--json']) == '\"hi\"'\n"
    script = [
        use("edit_file", path="hello.py", old="return 'hi'", new="return '\"hi\"' if '--json' in argv else 'hi'"),
        use("write_file", path="test_json_flag.py", content=test),
        use("run_tests"),
        "Added.",
    ]
    code, out, _ = agent(
        script, "add a --json flag to this project", "--overwrite", "--python", sys.executable, "--json"
    )
    result = json.loads(out)
    assert (code, result["status"], result["written_files"]) == (0, "verified", ["hello.py", "test_json_flag.py"])
    assert "the project's tests: 1 passed; model's tests: 1 passed" in result["report"]


@pytest.fixture
def local_wheels(tmp_path, monkeypatch):
    """Real installs with no index: wheels are packed again from this environment. pytest's is left empty."""
    (folder := tmp_path / "wheels").mkdir()
    for name in ("python_docx", "lxml", "typing_extensions", "pytest"):
        package = importlib.metadata.distribution(name)
        info = f"{name}-{package.version}.dist-info"
        with zipfile.ZipFile(folder / f"{name}-{package.version}-py3-none-any.whl", "w") as wheel:
            for file in package.files if name != "pytest" else ():
                if not file.parts[0].endswith(".dist-info") and file.suffix != ".pyc":
                    wheel.write(file.locate(), str(file))
            needs = "Requires-Dist: lxml\nRequires-Dist: typing_extensions\n" * (name == "python_docx")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {package.version}\n{needs}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    (tmp_path / "config/uv").mkdir(parents=True)
    (tmp_path / "config/uv/uv.toml").write_text(f'no-index = true\nfind-links = ["{folder}"]')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("GRAPHWRIGHT_CACHE_DIR", str(tmp_path / "cache"))


def test_make_a_resume_as_a_word_file(agent, ws, local_wheels):
    def write_script(page):
        lines = ["from docx import Document", "d = Document()", "d.add_heading('Résumé', 0)"]
        lines += [f"d.add_paragraph({page.splitlines()[0]!r})", "d.save('resume.docx')"]
        return use("write_file", path="make_document.py", content="\n".join(lines))

    script = [
        use("load_skill", name="word-document"),
        use("load_skill", name="word-document", path="reference.md"),
        use("web_search", query="Ada Example engineer"),
        lambda results: use("web_fetch", url=results.splitlines()[1]),
        write_script,
        use("run_command", command="python make_document.py"),
        use("delete_file", path="make_document.py"),
        use("glob", pattern="*.docx"),
        lambda found: f"Made {found}",
    ]
    pages = {"/ada": (200, HTML, article("Ada Example has built bridges since 2011."))}
    with serve(pages) as site:
        pages["/search"] = (200, {}, json.dumps({"results": [{"title": "Ada", "url": f"{site.url}/ada"}]}))
        web = ["--tools", "default,web_search,web_fetch", "--searxng", site.url, "--allow-host", site.host]
        code, out, _ = agent(script, "make a résumé as a Word file", "--skills", SKILLS, *web)
    assert (code, out) == (0, "Made resume.docx\n\nWritten: resume.docx\n")
    first = prompt_of(agent.requests[0])
    assert "word-document: Make a Word" in first and "python-docx" not in first
    paragraphs = [paragraph.text for paragraph in docx.Document(ws / "resume.docx").paragraphs]
    assert paragraphs == ["Résumé", "Ada Example has built bridges since 2011."]


def test_a_change_without_overwrite_exits_3_and_the_printed_command_applies_it(agent, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "a.txt").write_text("old")
    code, out, _ = agent([use("write_file", path="a.txt", content="new"), "Saved!"], "edit", "-w", other)
    assert (code, files(other)) == (3, {"a.txt": "old"}) and "Nothing was written" in out
    with pytest.raises(SystemExit, match="0"):
        main([*out.rpartition("graphwright ")[2].split(), "--overwrite"])
    assert files(other) == {"a.txt": "new"}


def test_only_the_named_tools_are_offered_and_a_loop_exits_1(agent):
    code, out, _ = agent([use("list_files")] * 3, "look", "--tools", "list_files, grep")
    assert [tool["function"]["name"] for tool in agent.requests[0]["tools"]] == ["list_files", "grep"]
    assert code == 1 and out.startswith("Stopped: the same list_files call")


def test_the_task_comes_from_a_pipe_and_the_models_text_stays_text(agent, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Say hi".encode("utf-8-sig"))))
    assert agent(["\x1b[2Jhi"])[:2] == (0, "\\x1b[2Jhi\n")
    assert last_result(agent.requests[0]) == "Say hi"


def test_a_task_that_is_not_utf8_is_refused(agent, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"caf\xe9")))
    assert agent([], "-") == (2, "", "error: standard input is not UTF-8 text; save it as UTF-8\n")


def test_the_prompt_remembers_turns_outlives_an_error_and_undoes(agent, ws, monkeypatch):
    monkeypatch.setattr("graphwright.cli.agent.is_interactive", lambda: True)
    script = ["Which name?", Failure(401), use("write_file", path="a.txt", content="a"), "Made.", "Hello."]
    with create_pipe_input() as keys, create_app_session(keys):
        keys.send_text("make a file\rgo on\ra.txt\r/undo\r/clear\rhi\r/exit\r")
        code, out, err = agent(script)
    assert (code, files(ws)) == (0, {}) and "Written: a.txt" in out and "401" in err and "Undone: a.txt" in err
    assert ["Which name?" in prompt_of(request) for request in agent.requests] == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("script", "arguments", "cause"),
    [([], [" "], "the task is empty"), ([], ["x", "--tools", "nope"], "nope"), ([Failure(401)], ["x"], "401")],
)
def test_bad_usage_exits_2_with_the_cause(agent, script, arguments, cause):
    code, out, err = agent(script, *arguments)
    assert (code, out) == (2, "") and cause in err.splitlines()[-1]
    assert "Interrupted" not in err
