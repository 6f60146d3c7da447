"""A change that deletes and moves files."""

import pytest

from graphwright.files import Workspace
from graphwright.testing import ScriptedModel
from tests.core.projects import GOOD, RIGHT, array, generate, on_disk

BEFORE = {**GOOD, "old/legacy.py": "def one():\n    return 1\n", "tool.sh": "echo one\n"}
EDIT = "bin/tool.sh\n<<<<<<< SEARCH\necho one\n=======\necho two\n>>>>>>> REPLACE\n"


@pytest.fixture
def project(ws):
    for path, text in BEFORE.items():
        (ws / path).parent.mkdir(exist_ok=True)
        (ws / path).write_text(text)
    (ws / "tool.sh").chmod(0o755)
    return ws


def test_a_plan_deletes_moves_and_edits_and_undo_takes_it_back(project):
    plan = {"files": [["bin/tool.sh", "say two"]], "delete": ["old/legacy.py"], "move": [["tool.sh", "bin/tool.sh"]]}
    result = generate(project, ScriptedModel(replies=[plan, EDIT]), "Tidy up.", overwrite=True)
    assert (result["status"], result["deleted_files"]) == ("verified", ["old/legacy.py", "tool.sh"])
    assert result["final_answer"].endswith(f"Wrote 1 file to {project}, and removed 2.")
    assert on_disk(project) == {**GOOD, "bin/tool.sh": "echo two\n"}
    assert (project / "bin/tool.sh").stat().st_mode & 0o100 and not (project / "old").exists()
    Workspace(project).undo()
    assert on_disk(project) == BEFORE


def test_a_deletion_needs_consent_and_can_be_applied_later(project):
    plan = {"files": [], "delete": ["old/legacy.py"]}
    refused = generate(project, ScriptedModel(replies=[plan]), "Tidy up.", verify=False)
    assert refused["errors"][0].startswith("old/legacy.py would be replaced or deleted")
    kept = generate(project, ScriptedModel(replies=[plan]), "Tidy up.", verify=False, dry_run=True)
    assert on_disk(project) == BEFORE
    Workspace(project).apply(kept["run_id"], overwrite=True)
    assert not (project / "old").exists()


@pytest.mark.parametrize(
    ("removal", "said"),
    [
        ({"delete": ["tests/test_calc.py"]}, "user's tests"),
        ({"move": [["tests/test_calc.py", "attic.txt"]]}, "user's tests"),
        ({"move": [["tool.sh", "calc.py"]]}, "calc.py is taken"),
        ({"move": [["tool.sh", "../tool.sh"]]}, r"\.\."),
        ({"move": [["tool.sh"]]}, "not valid"),
        ({"delete": ["old"]}, "no file old"),
        ({"delete": ["tool.sh"], "files": [["tool.sh"]]}, "both written and deleted"),
    ],
    ids=str,
)
def test_a_removal_that_is_out_of_bounds_is_asked_for_again_and_then_refused(project, removal, said):
    model = ScriptedModel(respond=lambda _: {"files": [], **removal})
    result = generate(project, model, "Tidy up.", overwrite=True)
    assert (result["status"], len(model.requests), on_disk(project)) == ("aborted", 3, BEFORE)
    assert said.replace("\\", "") in result["errors"][0]


def test_deleting_what_the_tests_need_replaces_nothing_until_a_repair_brings_it_back(project):
    plan = {"files": [], "delete": ["calc.py", "tool.sh"]}
    failing = generate(project, ScriptedModel(replies=[plan], respond=lambda _: "UNCHANGED"), "Tidy.", overwrite=True)
    assert (failing["status"], on_disk(project)) == ("failing", BEFORE)
    mended = generate(project, ScriptedModel(replies=[plan, array({"calc.py": RIGHT})]), "Tidy.", overwrite=True)
    assert (mended["status"], mended["deleted_files"]) == ("verified", ["tool.sh"])


def test_an_untested_module_that_imports_a_deleted_one_is_found(project):
    (project / "report.py").write_text("from old.legacy import one\n\n\ndef two():\n    return 2 * one()\n")
    model = ScriptedModel(replies=[{"files": [], "delete": ["old/legacy.py"]}], respond=lambda _: "UNCHANGED")
    result = generate(project, model, "Tidy up.", overwrite=True)
    assert result["status"] == "failing" and (project / "old/legacy.py").exists()
    assert any("report.py" in error for error in result["errors"])
