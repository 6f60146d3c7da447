"""Whole runs, with real tests in a real sandbox."""

import asyncio
import os
import sys
import venv

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from graphwright.errors import MachineError, ModelAccessError
from graphwright.files import Draft, Workspace, lending
from graphwright.fix import build_fix_graph, first_run
from graphwright.models import open_gateway
from graphwright.testing import ScriptedModel
from graphwright.toolchains.python import running_tests
from tests.fix.support import BUGGY, CALC, FIXED, TESTS, contents, edit, fix, make, whole
from tests.mock_server import LLAMA_CPP, MockServer

MEND = edit("a - b", "a + b")


def test_three_failed_attempts_change_nothing_and_are_told(ws):
    skipping = TESTS.replace("def test_double():", "@pytest.mark.skipif(not double(1), reason='')\ndef test_double():")
    make(ws, {**CALC, "tests/test_calc.py": f"import pytest\n{skipping}"})
    before = contents(ws)
    cut = AIMessage(MEND, response_metadata={"finish_reason": "length"})
    result, prompts = fix(
        ws, [whole(FIXED.replace("* 2", "* 0")), whole("", "tests/test_calc.py"), cut, MEND], apply=True
    )
    assert (result["status"], result["patch"], len(prompts)) == ("failing", "", 3)
    reasons = [attempt["reason"] for attempt in result["attempts"]]
    assert reasons[0] == "it breaks tests/test_calc.py::test_double: it is skipped"
    assert reasons[2] == "the reply was cut off"
    assert reasons[0] in prompts[1]
    assert contents(ws) == before


def test_a_syntax_error_then_the_bug_behind_it_and_no_litter_in_the_patch(ws):
    littering = f"{TESTS}    open('litter.txt', 'w').close()\n    open('calc.py', 'a').write('# litter')\n"
    make(ws, {"calc.py": BUGGY.replace("(a):", "(a)"), "tests/test_calc.py": littering})
    model = ScriptedModel(replies=[edit("def double(a)", "def double(a):"), MEND])
    result = asyncio.run(build_fix_graph(model, ws, apply=True, python=sys.executable).ainvoke({}))
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["progress", "fixed"]
    assert result["files_to_write"] == whole(FIXED)
    assert (ws / "calc.py").read_text() == FIXED
    assert not (ws / "litter.txt").exists()


def test_a_chosen_hanging_test_in_a_src_layout_with_a_generated_file(ws):
    tests = (
        "from pkg import count\n\ndef test_count():\n    assert count(3) == 0\n\ndef test_other():\n    assert False\n"
    )
    source = "from pkg._version import V\n\n\ndef count(n):\n    while n:\n        n += V\n    return n\n"
    files = {"src/pkg/__init__.py": source, "src/pkg/_version.py": "V = 1\n", ".gitignore": "_version.py\n"}
    make(ws, {**files, "tests/test_a.py": tests})
    job = {"tests": ["./tests/test_a.py::test_count"]}
    result, prompts = fix(ws, [edit("n += V", "n -= V", "src/pkg/__init__.py")], job, timeout=12)
    assert "Timeout" in prompts[0]
    assert (result["status"], result["still_failing"]) == ("verified", ["tests/test_a.py::test_other"])


def test_a_flaky_test_is_not_fixed_and_a_leak_of_state_is(ws, monkeypatch):
    monkeypatch.setattr(first_run, "RERUNS", 1)
    tests = (
        "import sys\nfrom bag import put\n\ndef test_one():\n    assert put(1) == [1]\n\n"
        "def test_two():\n    assert put(2) == [2]\n\n"
        "def test_luck():\n    assert sys.gettrace()\n\n"  # only the second run is traced
        "def test_first_call(seen=[]):\n    seen += [1]\n    assert len(seen) > 1 or put(3) == [4]\n"
    )
    make(ws, {"bag.py": "def put(x, bag=[]):\n    bag += [x]\n    return bag\n", "test_bag.py": tests})
    result, _ = fix(ws, [whole("def put(x):\n    return [x + (x == 3)]\n", "bag.py")])
    assert result["status"] == "verified"
    assert result["targets"] == ["test_bag.py::test_two", "test_bag.py::test_first_call"]
    assert result["flaky"] == ["test_bag.py::test_luck"]


def test_a_right_first_patch_costs_two_runs_of_the_suite_and_one_of_the_failing_test(ws, monkeypatch):
    monkeypatch.setattr(first_run, "RERUNS", 5)
    runs, run_tests = [], running_tests.run_tests

    async def noting(site, request):
        report = await run_tests(site, request)
        runs.append((len(report.results), request.trace_calls, report.passed_on_repeat))
        return report

    monkeypatch.setattr(running_tests, "run_tests", noting)
    make(ws, {**CALC, "tests/test_far.py": "def test_far():\n    pass\n"})
    assert fix(ws, [MEND])[0]["status"] == "verified"
    assert runs == [(3, False, {}), (2, True, {"tests/test_calc.py::test_add": False}), (3, False, {})]


def test_a_description_is_first_reproduced(ws):
    make(
        ws,
        {
            "calc.py": BUGGY,
            "tests/test_old.py": "def test_unrelated():\n    import calc\n    assert not calc.double(1)\n",
        },
    )
    useless, good = (
        "def test_x():\n    assert False\n",
        "from calc import add\n\n\ndef test_sum():\n    assert add(1, 1) == 2\n",
    )
    result, prompts = fix(ws, [useless, good, MEND], {"description": "add(1, 1) gives 0"})
    assert "for a reason of its own" in prompts[1]
    assert result["files_to_write"] == [*whole(FIXED), *whole(good, "tests/test_add_regression.py")]
    assert result["still_failing"] == ["tests/test_old.py::test_unrelated"]


def test_a_bug_that_cannot_be_reproduced_is_not_patched(ws):
    make(ws, {"calc.py": FIXED})
    result, _ = fix(ws, ["def test_(:", "", TESTS], {"log": "add is wrong"})
    assert (result["status"], result["patch"]) == ("failing", "")
    assert "could not reproduce" in result["final_answer"]
    assert "passes on the present code" in result["final_answer"]


def test_a_small_model_gets_one_function_even_from_a_subprocess(ws):
    tests = (
        "import subprocess, sys\n\ndef test_cli():\n"
        "    assert subprocess.check_output([sys.executable, 'calc.py'], text=True) == '5\\n'\n"
    )
    source = "def double(a):\n    return a * 2\n\n\ndef add(a, b):\n    return a - b\n\n\nprint(add(2, 3))\n"
    make(ws, {"calc.py": source, "test_cli.py": tests})
    with MockServer(["\n    return a - b\n", "return a + b"], pages=LLAMA_CPP) as server:
        result = build_fix_graph(open_gateway(settings=server.settings), ws, python=sys.executable).invoke({})
    *_, prompt, begun = (message["content"] for message in server.requests[0]["messages"])
    assert "'-1\\n' == '5\\n'" in prompt
    assert "double" not in prompt
    assert begun == "```python\ndef add(a, b):"
    assert result["files_to_write"] == whole(source.replace("a - b", "a + b"))
    assert (len(result["attempts"]), result["usage"]["calls"]) == (1, 2)


def test_an_edit_made_during_the_run_is_neither_lost_nor_in_the_patch(ws):
    make(ws, {"value.txt": "1\n"})

    def respond(_):
        (ws / "value.txt").write_text("mine\n")
        return whole("2\n", "value.txt")

    graph = build_fix_graph(ScriptedModel(respond=respond), ws, True, check="grep 2 value.txt", only=["value.txt"])
    result = graph.invoke({})
    assert (result["status"], (ws / "value.txt").read_text()) == ("aborted", "mine\n")
    assert result["patch"].endswith("-1\n+2\n")


def test_an_interpreter_without_pytest_is_named(ws):
    make(ws, CALC)
    venv.create(ws / ".venv", symlinks=True)
    with pytest.raises(MachineError, match=r"pytest is not installed for .*\.venv.*--python"):
        fix(ws, [], python=None)


def test_a_chosen_test_must_really_run_once_its_file_imports(ws):
    tests = f"import pytest\n{TESTS}".replace(
        "def test_double", "@pytest.mark.skipif(not double(1), reason='')\ndef test_double"
    )
    make(ws, {"calc.py": "def add(:\n", "tests/test_calc.py": tests})
    replies = [whole(FIXED.replace("* 2", "* 0")), whole(FIXED)]
    result, _ = fix(ws, replies, {"tests": ["tests/test_calc.py::test_double"]})
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["progress", "fixed"]


def test_a_reused_thread_forgets_the_last_description(ws):
    make(ws, CALC)
    graph = build_fix_graph(ScriptedModel(), ws, checkpointer=InMemorySaver(), check="true")
    thread = {"configurable": {"thread_id": "1"}}
    assert "the model failed" in graph.invoke({"description": "add is wrong"}, thread)["final_answer"]
    assert graph.invoke({}, thread)["status"] == "passing"


def test_the_model_may_look_and_add_a_missing_file(ws):
    table = "".join(f"OTHER_{n} = {n}\n" for n in range(900)) + "SIGNS = {'add': -1}\n"
    source = "import signs\n\n\ndef add(a, b):\n    return a + b * signs.lookup('add')\n"
    files = {"calc.py": f"{source}\n\ndef double(a):\n    return a * 2\n", "far/table.py": table}
    make(ws, {**CALC, **files})
    lookup = "from far.table import SIGNS\n\n\ndef lookup(name):\n    return SIGNS[name]"
    replies = ["LOOK symbol SIGNS", edit("{'add': -1}", "{'add': 1}", "far/table.py") + edit("", lookup, "signs.py")]
    result, prompts = fix(ws, replies)
    assert "SIGNS = {'add': -1}" in prompts[1].partition("# What you asked to see")[2]
    assert (result["status"], len(result["attempts"])) == ("verified", 1)
    assert [file["path"] for file in result["files_to_write"]] == ["far/table.py", "signs.py"]


def test_each_attempt_is_streamed_and_a_fresh_graph_goes_on_after_a_crash(ws):
    make(ws, {**CALC, "calc.py": BUGGY.replace("* 2", "* 3")})
    saver, thread, updates = InMemorySaver(), {"configurable": {"thread_id": "1"}}, []

    def graph(*replies):
        model = ScriptedModel(replies=list(replies))
        return model, build_fix_graph(model, ws, True, saver, python=sys.executable)

    _, crashing = graph(whole("def add(:"), MEND, ModelAccessError("the key was revoked"))
    with pytest.raises(ModelAccessError):
        updates.extend(crashing.stream({}, thread, stream_mode="updates"))
    attempts = [update["find_patch"]["attempts"][-1] for update in updates[1:]]
    assert [attempt["outcome"] for attempt in attempts] == ["failed", "progress"]
    assert "not valid Python" in attempts[0]["reason"]

    model, fresh = graph(edit("* 3", "* 2"))
    result = fresh.invoke(None, thread)
    assert (result["status"], len(model.requests), result["usage"]["calls"]) == ("verified", 1, 3)
    assert (ws / "calc.py").read_text() == FIXED
    assert [run.status for run in Workspace(ws).runs()] == ["verified"]


def test_a_cancelled_run_leaves_no_draft_and_is_recorded(ws, monkeypatch):
    make(ws, CALC)
    drafts, take = [], Draft.take
    monkeypatch.setattr(Draft, "take", lambda *args, **options: drafts.append(take(*args, **options)) or drafts[-1])

    async def cancel_while_asking():
        async def respond(_):
            job.cancel()
            await asyncio.Event().wait()

        job = asyncio.ensure_future(build_fix_graph(ScriptedModel(respond=respond), ws, check="false").ainvoke({}))
        await asyncio.wait([job])

    asyncio.run(cancel_while_asking())
    assert not drafts[0].root.exists()
    assert [run.status for run in Workspace(ws).runs()] == ["aborted"]


def test_the_prompt_holds_an_inherited_test_and_imports_but_no_licence_or_documentation(ws):
    filler = "".join(f"\n\ndef other_{n}():\n    return {n}\n" for n in range(300))
    tests = "import calc\nclass Sums:\n    def test_add(self):\n        two = 2\n        assert calc.add(two, 3) == 5\n"
    files = {
        "calc.py": "# Licensed under these terms.\n" * 50 + f"import operator\n{filler}\n\n{BUGGY}",
        "docs/theme.css": ".add { calc: two; sums: 5 }\n",
        "test_calc.py": f"{tests}\nclass TestSums(Sums):\n    pass\n",
    }
    make(ws, files)
    _, (prompt,) = fix(ws, [MEND])
    assert "two = 2" in prompt and "import operator" in prompt
    assert "Licensed" not in prompt and "theme.css" not in prompt


@pytest.mark.parametrize("is_large", [False, True])
def test_bytecode_is_reused_for_the_users_files_and_never_for_a_patched_one(ws, monkeypatch, is_large):
    monkeypatch.setattr(lending, "WORTH_LENDING", 0 if is_large else 1000)
    monkeypatch.setattr(lending, "ALWAYS_COPIED", 0)
    # Only the first run writes bytecode, so this passes in the patched run only if that was put back.
    cached = "import os, lib.same\n\n\ndef test_cached():\n    assert os.path.exists(lib.same.__cached__)\n"
    make(ws, {**CALC, "lib/same.py": "", "tests/test_cached.py": cached})
    os.utime(ws / "calc.py", (1e9, 1e9))
    # A patch keeps the file's size, and this its time, which is all that Python looks at.
    (ws / "conftest.py").write_text("import os\n\nos.utime('calc.py', (1e9, 1e9))\n")
    result, _ = fix(ws, [MEND])
    assert (result["status"], result["targets"]) == ("verified", ["tests/test_calc.py::test_add"])
    assert not list(ws.rglob("*.pyc"))
