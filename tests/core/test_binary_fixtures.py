"""Data that is not text, in a folder of the user's tests."""

import base64

from graphwright import run_batch
from graphwright.templates import Rendered
from tests.core.projects import REQUIREMENT, RIGHT, SANDBOX, generate, planner, script

PICTURE = b"\x89PNG\0\xff"


def acceptance(tmp_path, picture=PICTURE):
    folder = tmp_path / "mine"
    folder.mkdir(exist_ok=True)
    (folder / "shot.png").write_bytes(picture)
    (folder / "test_it.py").write_text(
        "import calc\ndef test_it():\n    assert calc.add(*open('tests/shot.png', 'rb').read()[:2]) == 217\n"
    )
    return folder


def test_the_tests_can_read_it_and_the_model_cannot_replace_it(ws, tmp_path):
    result = generate(ws, script({"calc.py": RIGHT, "tests/shot.png": "mine"}), tests=acceptance(tmp_path))
    assert result["status"] == "verified" and (ws / "tests/shot.png").read_bytes() == PICTURE


def test_it_comes_with_a_template_alone(ws, tmp_path):
    template = Rendered({"calc.py": RIGHT.encode()}, {"calc.py": 0o644})
    result = generate(ws, script(), "", acceptance(tmp_path), template=template)
    assert result["status"] == "verified" and (ws / "tests/shot.png").read_bytes() == PICTURE


def test_with_no_workspace_it_is_in_the_result(tmp_path):
    result = generate(None, planner({"calc.py": RIGHT}), tests=acceptance(tmp_path), verify=False)
    (file,) = [file for file in result["files_to_write"] if file.get("encoding")]
    assert (file["path"], base64.b64decode(file["content"])) == ("tests/shot.png", PICTURE)


def test_it_moves_with_its_test(ws):
    given = [
        {"path": "tests/calc_test.go", "content": "package calc\nfunc TestA(t *testing.T) {}\n"},
        {"path": "tests/testdata/shot.png", "content": base64.b64encode(PICTURE).decode(), "encoding": "base64"},
    ]
    project = {"go.mod": "module calc\n", "calc.go": "package calc\n"}
    generate(ws, script(project), tests=given, verify=False)
    assert (ws / "calc_test.go").exists() and (ws / "testdata/shot.png").read_bytes() == PICTURE


def test_a_batch_takes_a_new_version_of_it(ws, tmp_path):
    for picture in (PICTURE, PICTURE + b"2"):
        rows = [{"name": "calc", "requirement": REQUIREMENT, "tests": acceptance(tmp_path, picture)}]
        run_batch(rows, ws, model=planner({"calc.py": RIGHT}), sandbox=SANDBOX)
        assert (ws / "calc/tests/shot.png").read_bytes() == picture
