import sys
from contextlib import contextmanager

from benchmarks.task_sets import write_files
from graphwright.files import Draft
from graphwright.fix import build_fix_graph
from graphwright.fix.project import Project
from graphwright.testing import ScriptedModel

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FIXED = BUGGY.replace("a - b", "a + b")
TESTS = """from calc import add, double


def test_add():
    assert add(2, 3) == 5


def test_double():
    assert double(4) == 8
"""
CALC = {"calc.py": BUGGY, "tests/test_calc.py": TESTS}
NO_PLUGINS = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}  # those of this environment are slow


def make(folder, files):
    write_files(folder, {**NO_PLUGINS, **files})


def whole(content, path="calc.py"):
    return [{"path": path, "content": content}]


def edit(old, new, path="calc.py"):
    return f"{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def fix(folder, replies, job=None, **options):
    """The result, and the text of each prompt."""
    model = ScriptedModel(replies=replies)
    result = build_fix_graph(model, folder, **{"python": sys.executable, **options}).invoke(job or {})
    return result, [request[-1].text for request in model.requests]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".graphwright" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def project_of(folder, files):
    write_files(folder, files)
    with Draft.take(folder) as draft:
        yield Project(folder, draft)
