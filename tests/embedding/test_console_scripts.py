"""An example for a console script is run as its user would run it, from a real installation."""

import pytest

from tests.core.projects import SANDBOX, array, check, generate, planner

MANIFEST = '[project]\nname = "shout"\nversion = "1"\n\n[project.scripts]\nshout-it = "shout:main"\n'
QUIET = "import sys\n\n\ndef main():\n    print(*sys.argv[1:])\n"
LOUD = QUIET.replace("*sys.argv[1:]", "*map(str.upper, sys.argv[1:])")


@pytest.mark.skipif(SANDBOX == "none", reason="a build needs a sandbox")
def test_it_binds_and_drives_a_repair(ws):
    files = {"pyproject.toml": MANIFEST, "shout.py": QUIET}
    model = planner(files, then=lambda _: array({"shout.py": LOUD}))
    model.replies = [{"files": list(files), "examples": [["", "shout-it 'a b' c", "A B C"]]}]
    result = generate(ws, model, "A packaged tool. `shout-it 'a b' c` prints A B C.")
    assert (result["status"], check(result, "stated examples")["passed"]) == ("verified", 1)
    assert (ws / "shout.py").read_text() == LOUD
