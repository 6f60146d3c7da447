"""A plan is followed as it stands, but for the files that no model may write."""

import json
import os
import re

import pytest

from graphwright.models import ContextError
from graphwright.new.placing import Placing
from graphwright.testing import ScriptedModel
from tests.core.projects import GOOD, RIGHT, TEST, generate, on_disk, planner, script


def test_no_name_in_the_prose_moves_or_adds_a_file(ws):
    files = {"src/index.js": "run();\n", "pkg/cli.py": "x = 1\n", "README.md": "# Mine\n"}
    requirement = "src/\n  index.js\nA `cli.py` using Day.js, ported from backup.sh. `linecount hello.c` prints 3."
    generate(ws, planner(files), requirement, verify=False)
    assert on_disk(ws) == files


@pytest.mark.parametrize("model", [planner, script])
def test_a_secret_becomes_its_example_and_a_binary_is_left_out(ws, model):
    files = {".env": "KEY=x\n", "config/secrets.yml": "key: x\n", "logo.png": "iVBORw0K\n", ".nojekyll": ""}
    asked = {".env.example": files[".env"], "config/secrets.yml.example": files["config/secrets.yml"], ".nojekyll": ""}
    scripted = script(files) if model is script else planner(asked)
    if model is planner:
        scripted.replies = [{"files": list(files)}]
    result = generate(ws, scripted, "A site", verify=False)
    assert (result["status"], on_disk(ws)) == ("unverified", asked)
    assert [note.split()[0] for note in result["errors"]] == [".env", "config/secrets.yml", "logo.png"]


def test_a_planned_lock_is_not_asked_for(ws):
    result = generate(ws, planner({"a.rb": "1\n", "Cargo.lock": "made up\n"}), "x", verify=False)
    assert (result["written_files"], result["errors"][0].split()[0]) == (["a.rb"], "Cargo.lock")


def test_only_a_script_with_a_shebang_is_executable(ws):
    generate(ws, script({"run.sh": "#!/bin/sh\necho hi\n", "lib.rs": "#![deny(warnings)]\n"}), verify=False)
    assert [os.access(ws / name, os.X_OK) for name in ("run.sh", "lib.rs")] == [True, False]


def test_a_draft_before_an_inline_end_of_reasoning_is_not_the_plan(ws):
    model = planner(GOOD)
    model.replies = [f'{json.dumps({"files": [f"draft{n}.py" for n in range(9)]})} No.</think>{{"files": ["calc.py"]}}']
    assert "calc.py" in generate(ws, model, verify=False)["written_files"]


def without(bad, repair):
    answer = planner(GOOD | {"notes.txt": "x\n"}, repair).respond

    def respond(messages):
        lines = messages[-1].text.splitlines()
        return "```\ncut" if any(line.removeprefix("Write ") in bad for line in lines) else answer(messages)

    return ScriptedModel(respond=respond)


def test_one_bad_file_is_asked_for_again_by_a_repair(ws):
    result = generate(ws, without(["calc.py"], lambda _: f"```\n{RIGHT}```"))
    assert (result["status"], result["errors"], on_disk(ws)["calc.py"]) == ("verified", [], RIGHT)
    assert result["usage"]["calls"] == 1 + 2 + 3 + 1


def test_a_project_that_lacks_a_planned_file_is_failing_and_one_with_none_is_aborted(ws):
    result = generate(ws, without(["notes.txt"], None), verify=False)
    assert (result["status"], on_disk(ws)["tests/test_calc.py"]) == ("failing", TEST)
    assert result["errors"][0].startswith("planned files: notes.txt")
    result = generate(ws / "b", without([*GOOD, "notes.txt"], None), verify=False)
    assert (result["status"], on_disk(ws / "b")) == ("aborted", {})


def test_each_body_gets_its_own_sections_of_a_requirement_past_the_context(ws):
    filler = "".join(f"## Topic {number}\n\n{'Some words. ' * 100}\n\n" for number in range(300))
    requirement = f"A shop.\n\n{filler}## Invoices\n\nAn invoice rounds half up.\n\n{filler}"
    answer = planner({"invoices.rb": "1\n"}).respond

    def respond(messages):
        return ContextError("too long") if sum(len(each.text) for each in messages) > 60_000 else answer(messages)

    model = ScriptedModel(respond=respond)
    result = generate(ws, model, requirement, verify=False)
    assert result["written_files"] == ["invoices.rb"] and "rests on parts" in result["errors"][0]
    assert all(words in model.requests[-1][0].text for words in ("A shop.", "rounds half up", "are not shown"))


@pytest.mark.parametrize("name", ["clip.m4a", "data.tgz", "A.class", "Gemfile.lock", "web/bun.lockb"])
def test_other_binaries_and_locks_are_left_out_too(name):
    assert Placing()([name]) == [None]


def test_a_body_gets_its_part_of_a_long_requirement_and_may_ask_for_more(ws):
    filler = "".join(f"## Topic {number}\n\n{'Some other matter. ' * 50}\n\n" for number in range(200))
    requirement = f"A shop.\n\n{filler}## Invoices\n\nIt rounds half up.\n\n{filler}Pay in doubloons.\n\n{filler}"
    plan = {"files": [["invoices.rb", "invoices"], *([f"{number}.txt", "empty"] for number in range(60))]}
    model = ScriptedModel(replies=[plan, "LOOK search Pay in", "```\nputs 1\n```"])
    assert "invoices.rb" in generate(ws, model, requirement, verify=False)["written_files"]
    first, second = ("".join(message.text for message in request) for request in model.requests[1:])
    assert "rounds half up" in first and len(first) < len(requirement) / 10
    assert "doubloons" not in first and "doubloons" in second


def test_an_example_that_gives_no_test_is_named(ws):
    rows = [["calc.py", "add(2, 3)", "5"], ["", "curl localhost", "7"], ["calc.py", "add(1, 1)", "2"]]
    model = planner(GOOD)
    model.replies = [{"files": list(GOOD), "examples": rows}]
    result = generate(ws, model, "add(2, 3) is 5, and `curl localhost` prints 7.", verify=False)
    assert result["errors"] == ["no test could be made of these examples: curl localhost, add(1, 1)"]


def test_a_body_gets_the_sections_that_the_plan_cites_however_many(ws):
    requirement = "".join(f"## Topic {number}\n\n{'Some matter. ' * 200}\n\n" for number in range(1, 101))
    plan = {"conventions": ["see §2"], "files": [["big.rb", "most of it §10-80, 90"], ["small.rb", "§5 §7–§8"]]}
    model = ScriptedModel(replies=[plan], respond=lambda _: "```\nputs 1\n```")
    generate(ws, model, requirement, verify=False)
    assert "[§7]\n## Topic 7\n" in model.requests[0][-1].text
    seen = sorted([int(n) for n in re.findall(r"## Topic (\d+)", each[0].text)] for each in model.requests[1:])
    assert seen == [[1, 2, 5, 7, 8], [1, 2, *range(10, 81), 90]]
