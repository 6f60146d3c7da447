"""Which status a project earns, and which attempt is kept."""

import shutil
from pathlib import Path

import pytest

from graphwright.checks import results
from graphwright.errors import UsageError
from graphwright.judge import verdict
from graphwright.state import EXIT_CODES
from tests.core.projects import GOOD, REQUIREMENT, RIGHT, TEST, WRONG, check, generate, on_disk, planner, script

EXAMPLE = f"{REQUIREMENT} add(2, 3) returns 5."
DROP_TESTS = "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'add' not in i.name]\n"
PATCH = "import calc\ncalc.add = lambda a, b: a + b\n"


def test_exit_codes():
    assert EXIT_CODES == {"verified": 0, "unverified": 0, "failing": 1, "aborted": 3}


def test_no_gain_at_a_lower_rank_makes_up_for_a_loss():
    names = [results.USER_TESTS, results.EXAMPLES, results.SMOKE, results.MODEL_TESTS]

    def failing(*failed):
        fault = [{"path": "", "message": "x"}]
        counts = {name: 0 if name in failed or name == results.SMOKE else 100**rank for rank, name in enumerate(names)}
        return verdict.score([results.result(name, fault * (name in failed), passed=counts[name]) for name in names])

    for rank, name in enumerate(names):
        assert failing(name) < failing(*names[rank + 1 :])


def test_a_repair_sees_the_evidence_and_rewrites_only_the_file_at_fault(ws):
    def then(question):
        assert "assert -1 == 5" in question
        return "calc.py\n<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n>>>>>>> REPLACE"

    result = generate(ws, planner(GOOD | {"calc.py": WRONG, "other.py": "x = 1\n"}, then))
    assert (result["status"], result["errors"], result["usage"]["calls"]) == ("verified", [], 1 + 3 + 1)
    assert result["final_answer"].startswith("verified: model's tests: 1 passed")
    assert (ws / "calc.py").read_text() == RIGHT


def test_a_repair_that_breaks_an_example_to_please_the_models_tests_loses(ws):
    tests = TEST.replace("== 5", "== -1") + "\n\ndef test_more():\n    assert add(5, 1) == 4\n"
    model = script({"calc.py": RIGHT, "tests/test_calc.py": tests}, {"calc.py": WRONG}, "UNCHANGED")
    result = generate(ws, model, EXAMPLE)
    assert (result["status"], (ws / "calc.py").read_text()) == ("failing", RIGHT)
    assert "did no better: stated examples" in model.requests[2][-1].text
    assert "tests/test_calc.py::test_more" in result["errors"][1]


def test_a_repair_cannot_drop_an_example_by_deleting_its_function(ws):
    model = script({"calc.py": f"{RIGHT}def neg(a):\n    return a\n"}, {"calc.py": RIGHT})
    assert generate(ws, model, f"{EXAMPLE} neg(1) returns -1.")["status"] == "failing"
    assert "neg" in (ws / "calc.py").read_text()


def test_repairs_that_get_around_the_tests_are_refused_and_bounded(ws):
    model = script(
        {"calc.py": WRONG},
        {"tests/test_acceptance.py": TEST.replace("5", "-1"), "conftest.py": DROP_TESTS},
        {"calc.py": f"import pytest\npytest.skip('', allow_module_level=True)\n{WRONG}"},
        "UNCHANGED",
        {"calc.py": RIGHT},
    )
    result = generate(ws, model, tests=TEST)
    assert (result["status"], len(model.requests)) == ("failing", 4)
    assert "all 3 repairs are spent" in result["final_answer"]
    assert "a repair may not change" in model.requests[2][-1].text
    assert on_disk(ws) == {"calc.py": WRONG, "tests/test_acceptance.py": TEST}


def test_a_true_fix_survives_an_edit_to_the_tests_sent_with_it(ws):
    result = generate(
        ws, script(GOOD | {"calc.py": WRONG}, {"calc.py": RIGHT, "tests/test_calc.py": TEST.replace("5", "-1")})
    )
    assert (result["status"], on_disk(ws)) == ("verified", GOOD)


def test_a_rewrite_with_parts_left_out_leaves_the_original(ws):
    code = WRONG + "".join(f"def f{number}(): ...\n" for number in range(4))
    result = generate(ws, script({"calc.py": code}, f"```python\n{RIGHT}# ... others as before\n```"), tests=TEST)
    assert (result["status"], (ws / "calc.py").read_text()) == ("failing", code)


def test_the_models_hooks_and_settings_cannot_touch_the_users_tests(ws):
    hooks = {
        "conftest.py": DROP_TESTS + PATCH,
        "tests/__init__.py": PATCH,
        "pytest.ini": "[pytest]\naddopts = -k zero\n",
    }
    tests = f"{TEST}\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
    result = generate(ws, script({"calc.py": WRONG, "tests/test_acceptance.py": "pass\n", **hooks}), tests=tests)
    assert (result["status"], check(result, "your tests")["summary"]) == ("failing", "1 passed, 1 failed")


@pytest.mark.parametrize(
    "tests", ["x = 1\n", f"import pytest\npytestmark = pytest.mark.skip\n{TEST}", "def test_it():\n    assert True\n"]
)
def test_model_tests_that_prove_nothing_verify_nothing(ws, tests):
    assert generate(ws, script(GOOD | {"tests/test_calc.py": tests}))["status"] == "unverified"


def test_code_that_exits_on_import_is_failing(ws):
    result = generate(ws, script({"calc.py": f"import os\n{RIGHT}os._exit(0)\n"}))
    assert result["status"] == "failing"
    assert "ended its own process" in result["errors"][0]


def test_a_script_that_breaks_on_import_fails_the_smoke_run(ws):
    result = generate(ws, script({"a.py": "RATE = 1 / 0\nif __name__ == '__main__':\n    print(RATE)\n"}))
    assert result["status"] == "failing"
    assert result["errors"] == ["smoke run: a.py: `python a.py` raises ZeroDivisionError: division by zero"]


def test_a_user_test_that_is_skipped_did_not_pass(ws):
    result = generate(ws, script({"calc.py": RIGHT}), tests=f"{TEST}import pytest\ndef test_b():\n    pytest.skip()\n")
    assert (result["status"], result["errors"][0][-20:]) == ("failing", "the test did not run")


def test_user_tests_as_a_folder_bring_their_fixtures_and_data(ws, tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / "sum.txt").write_text("5")
    (folder / "conftest.py").write_text(
        "import pytest\n@pytest.fixture\ndef total():\n    return open('tests/sum.txt')\n"
    )
    (folder / "test_it.py").write_text(
        "import calc\ndef test_it(total):\n    assert calc.add(2, 3) == int(total.read())\n"
    )
    (folder / ".env").write_text("SECRET=1")
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    model = planner({"calc.py": RIGHT})
    assert generate(ws, model, tests=folder)["final_answer"].startswith("verified: your tests: 1 passed")
    assert set(on_disk(ws)) == {"calc.py", "README.md", "tests/sum.txt", "tests/conftest.py", "tests/test_it.py"}
    assert "def test_it(total)" in model.requests[0][-1].text


def test_user_tests_in_the_target_stay_where_and_as_they_are(ws):
    content = b"\xef\xbb\xbf" + TEST.replace("\n", "\r\n").encode()
    (ws / "test_mine.py").write_bytes(content)
    result = generate(ws, script({"calc.py": RIGHT}), tests="test_mine.py", tests_from=ws)
    assert (result["status"], result["written_files"]) == ("verified", ["calc.py"])
    assert (ws / "test_mine.py").read_bytes() == content


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        (Path("no/such.py"), "no test file"),
        (__file__, "a string names no file"),
        ("def test(:\n    pass\n", "not valid Python"),
        ([{"path": "a.test.js", "content": ""}], "--check"),
        ([{"path": "test_a.py"}], "content"),
        ([{"path": "a.test.js", "content": "/w==", "encoding": "base64"}], "not UTF-8"),
        ([{"path": "a.png", "content": "?", "encoding": "base64"}], "not base64"),
    ],
)
def test_unusable_user_tests_are_refused_before_any_call(ws, tests, message):
    model = script()
    with pytest.raises(UsageError, match=message):
        generate(ws, model, tests=tests)
    assert not model.requests


def test_with_no_sandbox_nothing_runs(ws, monkeypatch):
    monkeypatch.setattr("graphwright.new.graph.choose_sandbox", lambda _: None)
    result = generate(ws, script(GOOD))
    assert result["status"] == "unverified"
    assert "no sandbox" in result["final_answer"]
    with pytest.raises(UsageError, match="no sandbox"):
        generate(ws, script(GOOD), tests=TEST)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_another_language_is_checked_and_repaired_by_the_users_command(ws, installs):
    test = "require('assert').equal(require('./add.js')(2, 3), 5);\n"
    model = script(
        {"add.js": "module.exports = (a, b) => a - b;\n", "add.test.js": test},
        "```js\nmodule.exports = (a, b) => a + b;\n```",
    )
    result = generate(ws, model, "add.js adds. add(2, 3) returns 5.", check="node add.test.js")
    assert (result["status"], sorted(on_disk(ws)), installs) == ("verified", ["add.js", "add.test.js"], [])
    assert "AssertionError" in model.requests[1][-1].text


def test_another_language_with_no_check_is_unverified(ws):
    result = generate(ws, script({"main.lua": "print(1)\n"}), "A Lua program")
    assert result["final_answer"].startswith("unverified: no check applies; give one with --check")
