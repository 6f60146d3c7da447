"""A baseline is compared with a change in a like environment."""

from tests.core.projects import GOOD, check, generate, script
from tests.sandbox.helpers import write

MANIFEST = "[project]\nname = 'calc'\nversion = '1'\n[tool.setuptools]\npy-modules = []\n"
SKIPS = """\
from importlib.util import find_spec

import pytest


@pytest.mark.skipif(bool(find_spec("tabulate")), reason="it tests the fallback")
def test_plain():
    assert True
"""
TWICE = {
    "twice.py": "def twice(n):\n    return 2 * n\n",
    "tests/test_twice.py": "import tabulate, twice\n\n\ndef test_it():\n    assert tabulate and twice.twice(2) == 4\n",
}


def test_a_test_that_skips_beside_a_new_tests_package_is_not_harmed(ws):
    write(ws, GOOD | {"pyproject.toml": MANIFEST, "tests/test_plain.py": SKIPS})
    result = generate(ws, script(TWICE), overwrite=True)
    assert (result["status"], check(result, "the project's tests")["summary"]) == ("verified", "1 passed, 1 skipped")
