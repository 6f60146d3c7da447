"""The planner of a change makes the edits for which it sees enough."""

import json

import pytest

from graphwright.new.bodies import shown_part
from graphwright.new.spec import Spec
from graphwright.testing import ScriptedModel
from tests.core.projects import GOOD, RIGHT, TEST, generate, on_disk
from tests.core.test_changes import NEGATE, NEW_TEST, edit, put

APPENDED = edit("calc.py", "END OF FILE\n", NEGATE)


def plan(*paths):
    return json.dumps({"files": list(paths), "new_behaviour": "it negates"}) + "\n\n"


def test_a_change_may_take_one_call(ws):
    put(ws, GOOD)
    reply = plan("calc.py", "tests/test_more.py") + APPENDED + edit("tests/test_more.py", "", NEW_TEST)
    model = ScriptedModel(replies=[reply])
    assert generate(ws, model, "Add negate", overwrite=True)["status"] == "verified"
    assert on_disk(ws) == GOOD | {"calc.py": RIGHT + NEGATE, "tests/test_more.py": NEW_TEST}
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "unusable", ["", edit("tests/test_calc.py", "nowhere\n", ""), edit("tests/test_calc.py", "== 5\n", "!= 0\n")]
)
def test_only_the_file_with_no_usable_edit_is_asked_for(ws, unusable):
    put(ws, GOOD)
    added = "\n\ndef test_more():\n    assert add(1, 1) == 2\n"
    replies = [plan(*GOOD) + APPENDED + unusable, edit("tests/test_calc.py", "END OF FILE\n", added)]
    generate(ws, ScriptedModel(replies=replies), "Add negate", overwrite=True, verify=False)
    assert on_disk(ws) == {"calc.py": RIGHT + NEGATE, "tests/test_calc.py": TEST + added}


@pytest.mark.parametrize(
    ("path", "said"), [("more.py", "lacks more.py"), ("../more.py", "../more.py"), (".env", ".env")]
)
def test_an_edit_outside_the_plan_is_not_lost_in_silence(ws, path, said):
    put(ws, GOOD)
    model = ScriptedModel(replies=[plan("calc.py") + edit(path, "", "x = 1\n"), plan("calc.py") + APPENDED])
    generate(ws, model, "Add negate", overwrite=True, verify=False)
    assert said in model.requests[1][-1].text.partition("could not be used")[2] and on_disk(ws) == GOOD | {
        "calc.py": RIGHT + NEGATE
    }


def test_an_edit_to_a_lock_is_never_made(ws):
    put(ws, GOOD)
    reply = plan("calc.py", "uv.lock") + APPENDED + edit("uv.lock", "", "x\n")
    generate(ws, ScriptedModel(replies=[reply]), "Add negate", overwrite=True, verify=False)
    assert on_disk(ws) == GOOD | {"calc.py": RIGHT + NEGATE}


@pytest.mark.parametrize(
    ("path", "requirement", "is_whole"),
    [
        ("docs/config.md", "Add a config", False),
        ("docs/config.md", "Redo config.md", True),
        ("README.md", "Redo the readme", True),
    ],
)
def test_a_document_is_shown_in_part_unless_it_is_the_subject(path, requirement, is_whole):
    text, row = "A line of the manual.\n\n" * 400, {"path": path, "purpose": "", "signatures": []}
    assert (shown_part(row, text, Spec(requirement)) == text) == is_whole


def test_the_users_line_ends_stay(ws):
    (ws / "calc.py").write_bytes(RIGHT.replace("\n", "\r\n").encode())
    generate(ws, ScriptedModel(replies=[plan("calc.py") + APPENDED]), "Add negate", overwrite=True, verify=False)
    assert (ws / "calc.py").read_bytes() == (RIGHT + NEGATE).replace("\n", "\r\n").encode()
