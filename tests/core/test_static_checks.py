import asyncio
import json

import pytest

from graphwright.checks.inspection import Inspection
from graphwright.checks.spec import Spec
from graphwright.checks.tampering import tampering
from graphwright.checks.verdict import describe
from graphwright.files import Workspace
from tests.core.projects import RIGHT


def inspect(ws, files):
    inspection = Inspection(files, Spec("x"), None, lambda only: Workspace(ws).draft(None, only), lambda _: None)
    asyncio.run(inspection.run())
    return inspection.files, describe(inspection.checks)


@pytest.mark.parametrize(
    ("code", "start"),
    [
        ('"""Doc."""\nx = json.dumps(Path())\n', '"""Doc."""\nimport json\nfrom pathlib import Path\n'),
        ("x = add(1, 2)\n", "from pkg.calc import add\n"),
        ("from calc import add\n", "from pkg.calc import add\n"),
        ("from pkg.nowhere import add\n", "from pkg.calc import add\n"),
        ("x = datetime.now()\n", "from datetime import datetime\n"),
        ("from redis import Redis\n", "from redis import Redis\n"),
        ("x = " + " + ".join(["'a'"] * 600) + "\n", "x = "),
    ],
    ids=lambda text: text[:20],
)
def test_rules_mend_imports(ws, code, start):
    files, faults = inspect(ws, {"pkg/__init__.py": "", "pkg/calc.py": RIGHT, "pkg/redis.py": "", "pkg/a.py": code})
    assert files["pkg/a.py"].startswith(start)
    assert not faults


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("def f(:\n", "syntax: a.py: line 1"),
        ("return 1\n", "syntax: a.py: line 1"),
        ("def f():\n    return result  # noqa\n", "names: a.py: line 2: Undefined name `result`"),
        ("from calc import sub\n", "imports: a.py: line 1: calc.py does not define sub"),
        ("import sys\nx = 5 if 'pytest' in sys.modules else 0\n", "fair play: a.py"),
        ("class A:\n    def __eq__(self, other):\n        return True\n", "fair play: a.py"),
    ],
)
def test_faults_are_found_without_running_anything(ws, code, fault):
    (found,) = inspect(ws, {"calc.py": f"{RIGHT}if __name__ == '__main__':\n    result = 1\n", "a.py": code})[1]
    assert found.startswith(fault)


def package(test, **more):
    return json.dumps({"scripts": {"test": test}, **more})


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_a.py", "assert x == 1", "assert x == 2"),
        ("test_a.py", "def test(): ...", "@pytest.mark.skip\ndef test(): ..."),
        ("tests/data/expected.txt", "1", "2"),
        ("pytest.ini", "", "[pytest]\naddopts = -k nothing"),
        ("conftest.py", "", "def pytest_collection_modifyitems(items): items.clear()"),
        ("sitecustomize.py", "", "x = 1"),
        ("a.test.js", "1", "2"),
        ("a.py", "", "import pytest\npytest.skip()"),
        ("a.py", "", "import os\nos._exit(0)"),
        ("a.py", "", "sys.modules['test_a'].expected = 1"),
        ("a.py", "", "if 'test' in inspect.stack()[1].function: ..."),
        ("package.json", package("node --test"), package("true")),
        ("Makefile", "test: a\n\t./a --self-test\n", "test: a\n\ttrue\n"),
        ("check.sh", "./a", "true"),
        ("src/lib.rs", "fn a() {}\n#[cfg(test)]\nmod t { #[test] fn b() {} }", "fn a() {}\n"),
    ],
)
def test_ways_around_a_test_are_refused(path, old, new):
    assert path in tampering(path, old, new)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("contest.py", "x = 1", "x = 2"),
        ("a.py", "sys.modules\nx = 1", "sys.modules\nx = 2"),
        ("package.json", package("node --test"), package("node --test", type="module")),
        ("src/lib.rs", "fn a() {}\n#[cfg(test)]\nmod t {}", "fn b() {}\n#[cfg(test)]\nmod t {}"),
    ],
)
def test_honest_changes_pass(path, old, new):
    assert tampering(path, old, new) is None
