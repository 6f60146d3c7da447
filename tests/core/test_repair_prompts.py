"""What a capable model is shown when it must find a fault, and what its repair may change."""

import asyncio

import pytest

from graphwright.checks import results
from graphwright.checks.tree import Tree
from graphwright.models import open_gateway
from graphwright.new.fair_repairs import sort_changes
from graphwright.new.planning_writer import PlanningWriter
from graphwright.new.spec import Spec
from graphwright.new.writer import Failure
from graphwright.testing import ScriptedModel
from tests.core.projects import GOOD, RIGHT, TEST, array, generate, on_disk, planner, script


def repair(files, check, findings, *replies):
    """The changed files, and the last question."""
    model = ScriptedModel(replies=list(replies))

    async def run():
        with open_gateway(model) as gateway:
            writer = PlanningWriter(gateway.session(), await gateway.profile(), Spec("x"), lambda _: None)
            return await writer.repair(Failure([], files, [results.result(check, findings)], 1))

    return asyncio.run(run()), model.requests[-1][-1].text


def test_the_tests_that_a_commands_output_names_are_shown_and_others_can_be_asked_for():
    files = {"a.go": "a\n", "b.go": "b\n", "pkg/a_test.go": "failing\n", "pkg/b_test.go": "passing\n"}
    findings, answer = [{"path": "", "message": "a_test.go:3: got 1"}], array({"a.go": "mended\n"})
    _, question = repair(files, results.COMMAND, findings, answer)
    assert ("failing" in question, "passing" in question) == (True, False)
    assert """<failure check="the user's command">""" in question
    assert "must pass" in question
    assert "passing" in repair(files, results.COMMAND, findings, "LOOK file pkg/b_test.go", answer)[1]


def test_a_missing_template_can_be_added_and_every_failure_is_named():
    findings = [{"path": "", "test": f"tests/test_app.py::test_{n}", "message": "wrong\ndetail"} for n in range(8)]
    reply = "templates/index.html\n<<<<<<< SEARCH\n=======\n<p>Hi</p>\n>>>>>>> REPLACE"
    changed, question = repair({"app.py": "x = 1\n", "README.md": "prose\n"}, results.MODEL_TESTS, findings, reply)
    assert changed == {"templates/index.html": "<p>Hi</p>\n"}
    assert ("x = 1" in question, "prose" in question, "must pass" in question) == (True, False, False)
    assert "Also tests/test_app.py::test_6, tests/test_app.py::test_7: wrong\n" in question


FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef client():\n    return make('test-api-key')\n"
GUESS = "def test_it(client):\n    assert client.get('test-key') == 200\n"


@pytest.mark.parametrize(
    ("path", "content", "fate"),
    [
        ("tests/test_it.py", GUESS.replace("test-key", "test-api-key"), "fair"),
        ("tests/conftest.py", FIXTURE.replace("test-api-key", "test-key"), "fair"),
        ("tests/helpers.py", "def make(key): ...\n", "fair"),
        ("tests/data/sample.csv", "a,b\n", "fair"),
        ("pyproject.toml", "[project]\ndependencies = ['flask']\n", "fair"),
        ("tests/test_it.py", GUESS.replace("200", "401"), "disputed"),
        ("tests/test_it.py", f"import pytest\n@pytest.mark.skip\n{GUESS}", "refusals"),
        ("tests/conftest.py", f"{FIXTURE}collect_ignore = ['test_it.py']\n", "refusals"),
        ("tests/helpers.py", "import calc\ncalc.add = max\n", "refusals"),
        ("tests/test_calc.py", TEST.replace("5", "-1"), "refusals"),
        ("uv.lock", "version = 1\n", "refusals"),
    ],
)
def test_what_a_repair_may_change(path, content, fate):
    users = Tree.of({"tests/test_calc.py": TEST, "pyproject.toml": "[project]\n"})
    files = {"calc.py": RIGHT, "tests/conftest.py": FIXTURE, "tests/test_it.py": GUESS}
    check = results.result(results.MODEL_TESTS, [{"path": "", "test": "tests/test_it.py::test_it", "message": "401"}])
    changes = sort_changes(Failure([], files, [check], 1), {path: content}, Spec("x", existing=users, may_replace=True))
    assert [name for name, found in vars(changes).items() if found] == [fate]


@pytest.mark.parametrize("is_wrong", [True, False])
def test_the_model_corrects_its_own_test_only_if_a_blind_referee_agrees(ws, is_wrong):
    ruling = {"tests": [{"test": "tests/test_calc.py::test_add", "reason": "2 + 3 is 5", "is_wrong": is_wrong}]}
    model = script(GOOD | {"tests/test_calc.py": TEST.replace("5", "6")}, {"tests/test_calc.py": TEST})
    model.replies.append(ruling)
    result = generate(ws, model)
    assert "a + b" not in model.requests[2][-1].text and "== 5" not in model.requests[2][-1].text
    assert (result["status"], on_disk(ws) == GOOD) == ("verified" if is_wrong else "failing", is_wrong)
    assert ("is corrected: a referee" in result["errors"][0]) == is_wrong


def test_a_failure_among_many_passes_reaches_the_model(ws):
    passes = "seq -f 'ok %g - a test that passed' 200"
    model = planner({"a.js": "a\n"})
    generate(ws, model, "x", check=f"{passes}; echo not ok $((200 + 1)); {passes}; false")
    assert "not ok 201" in model.requests[-1][-1].text


def test_a_repair_may_rewrite_a_long_file_only_once_it_has_seen_all_of_it():
    table = "".join(f"RATE_{number} = {number}  # {'x' * 40}\n" for number in range(330))
    findings = [{"path": "rates.py", "message": "RATE_1 is wrong"}]
    short = [{"path": "rates.py", "content": "RATE_1 = 2\n"}]
    looks = "LOOK file rates.py:1-170\nLOOK file rates.py:171-330"
    changed, question = repair({"rates.py": table}, results.USER_TESTS, findings, short, looks, short)
    assert changed == {"rates.py": "RATE_1 = 2\n"} and "you saw only parts of rates.py" in question
