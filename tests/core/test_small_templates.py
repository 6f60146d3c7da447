"""Which of a template's files a small model is asked for."""

import pytest

from graphwright.checks.tree import Tree
from graphwright.new.small.layout import planned_paths
from graphwright.new.spec import Spec
from graphwright.templates import Rendered

HOUSE = {"src/app/__init__.py": "", "src/app/log.py": "def log(text): ...\n"}


@pytest.mark.parametrize(
    ("requirement", "more", "expected"),
    [
        ("Make log.py quiet", {}, "src/app/log.py"),
        ("log(text) prints its text", {}, "src/app/log.py"),
        ("Add two numbers", {"src/app/core.py": "def add(a, b):\n    raise NotImplementedError\n"}, "src/app/core.py"),
        ("Add two numbers", {"tests/test_sum.py": "from adding import add\n"}, "adding.py"),
    ],
)
def test_the_logic_goes_where_the_template_wants_it(requirement, more, expected):
    files = HOUSE | more
    template = Rendered({path: text.encode() for path, text in files.items()})
    assert planned_paths(Spec(requirement, existing=Tree.of(files), template=template))[0] == expected
