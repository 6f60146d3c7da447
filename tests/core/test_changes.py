"""`new --overwrite` on a project that exists."""

import pytest

from graphwright.editing.outlines import outline
from graphwright.editing.repo_map import repo_map
from graphwright.testing import ScriptedModel
from tests.core.projects import GOOD, RIGHT, TEST, generate, on_disk, planner, script

README = "# Calc\n\nMy own words.\n\nAnd more of them.\n"
NEGATE = "\n\ndef negate(a):\n    return -a\n"
NEW_TEST = "import calc\n\n\ndef test_negate():\n    assert calc.negate(1) == -1\n"


def edit(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def put(ws, files):
    for path, content in files.items():
        (ws / path).parent.mkdir(parents=True, exist_ok=True)
        (ws / path).write_text(content)


def changing(bodies, *repairs):
    def respond(messages):
        path = next((path for path in bodies if f"Write {path}\n" in messages[-1].text), None)
        return bodies[path] if path else next(later)

    later = iter(repairs)
    return ScriptedModel(replies=[{"files": list(bodies), "new_behaviour": "it negates"}], respond=respond)


def test_the_planner_sees_the_code_that_matters_and_may_look_at_more(ws):
    filler = {f"lib/part{number}.py": f"def part{number}():\n" + "    pass\n" * 40 for number in range(200)}
    put(ws, filler | {"tasks/commands.py": "def remove_task(): ...\n", ".env": "TASK_COMMAND=secret\n"})
    model = planner({"tasks/move.py": "x = 1\n"})
    model.replies = ["LOOK symbol part177\nLOOK file .env"]
    generate(ws, model, "Add a command that moves a task", overwrite=True, verify=False)
    first, second = (request[-1].text for request in model.requests[:2])
    assert "def remove_task" in first and len(first) < 25_000
    assert ("def part177" in first, "def part177" in second, "secret" in second) == (False, True, False)


def test_a_large_file_is_shown_in_part_and_edited(ws):
    large = "".join(f"def f{number}():\n    return {number}\n\n\n" for number in range(4000)) + RIGHT
    put(ws, {"calc.py": large})
    model = changing({"calc.py": edit("calc.py", "    return a + b\n", f"    return a + b\n{NEGATE}")})
    generate(ws, model, "Put negate after add", overwrite=True, verify=False)
    assert on_disk(ws) == {"calc.py": large + NEGATE}
    assert RIGHT in model.requests[1][-1].text and len(model.requests[1][-1].text) < len(large) / 5


def test_the_users_readme_tests_and_ignored_names_survive_a_rewrite(ws):
    users = GOOD | {"README.md": README, ".gitignore": "private/\n"}
    put(ws, users)
    rewritten = {"README.md": "# New\n", "tests/test_calc.py": NEW_TEST, ".gitignore": "*.pyc\n"}
    result = generate(ws, planner(rewritten), "Add negate", overwrite=True, verify=False)
    assert on_disk(ws) == users | {".gitignore": "private/\n*.pyc\n"}
    assert sorted(note.split()[0] for note in result["errors"]) == ["README.md", "tests/test_calc.py"]


@pytest.mark.parametrize(
    ("repair", "status"), [("UNCHANGED", "unverified"), (edit("tests/test_more.py", "", NEW_TEST), "verified")]
)
def test_a_test_that_passes_without_the_change_proves_nothing(ws, repair, status):
    put(ws, GOOD)
    model = changing({"calc.py": RIGHT + NEGATE, "tests/test_negate.py": TEST}, repair)
    assert generate(ws, model, "Add negate", overwrite=True)["status"] == status
    assert "also pass without the change" in model.requests[3][-1].text


def test_a_repair_may_edit_a_file_of_the_users_that_the_plan_missed(ws):
    put(ws, GOOD)
    model = script({"tests/test_negate.py": NEW_TEST}, edit("calc.py", RIGHT, RIGHT + NEGATE))
    assert generate(ws, model, "Add negate", overwrite=True)["status"] == "verified"
    assert on_disk(ws)["calc.py"] == RIGHT + NEGATE


def test_a_second_change_keeps_the_examples_of_the_first(ws):
    generate(ws, script({"calc.py": RIGHT}), "add(2, 3) returns 5.", verify=False)
    generate(ws, script({"calc.py": RIGHT + NEGATE}), "negate(1) returns -1.", overwrite=True, verify=False)
    files = on_disk(ws)
    assert "add(2" in files["tests/test_stated_examples.py"] and "negate(1" in files["tests/test_stated_examples_2.py"]


@pytest.mark.parametrize(
    ("path", "code", "line"),
    [
        ("a.py", "@command('move')\ndef move(a):\n    pass\n", "def move(a)"),
        ("a.js", "export const move = (a) => {\n  go(a);\n};\n", "export const move = (a) =>"),
        ("a.ts", "export function move(a: number): void {\n  go(a);\n}\n", "export function move(a: number): void"),
        ("a.tsx", "interface Move {\n  a: number;\n}\n", "interface Move"),
        ("a.go", "package a\n\nfunc (b Box) Move() {\n\tgo1()\n}\n", "func (b Box) Move()"),
        ("a.rs", "pub fn shift() {\n    go();\n}\n", "pub fn shift()"),
        ("A.java", "class A {\n  int x = go();\n}\n", "class A"),
    ],
)
def test_an_outline_lists_definitions_and_no_calls(path, code, line):
    assert outline(path, code) == [line]


def test_a_map_shows_no_binary_and_no_lock():
    assert repo_map({"a.py": "x = 1\n", "a.bin": "\0", "uv.lock": "x"}, "x").code == {"a.py": "x = 1\n"}


def test_the_planner_is_told_that_it_may_move_a_file_and_may_edit_that(ws):
    put(ws, {"calc.py": RIGHT})
    plan = '{"files": ["sums.py"], "move": [["calc.py", "sums.py"]]}\n'
    model = ScriptedModel(replies=[plan + edit("sums.py", "END OF FILE\n", NEGATE)])
    generate(ws, model, "Call it sums, and add negate", overwrite=True, verify=False)
    assert on_disk(ws) == {"sums.py": RIGHT + NEGATE}
    assert '"move"' in model.requests[0][0].text
