"""The model's own tests that still fail once all else passes. Either side may be wrong, so they ship as `xfail`."""

import ast
from collections.abc import Collection, Sequence

from graphwright.checks.example_tests import EXAMPLES_PATH
from graphwright.checks.source import Files, add_imports, first_line, parse
from graphwright.checks.user_tests import is_test_module
from graphwright.state import Finding

_REASON = "failed when it was generated: the test or the code is wrong"


def set_aside(files: Files, findings: Sequence[Finding], user_tests: Collection[str]) -> dict[str, str]:
    """Mark each failing test. A file that cannot run, or whose test cannot be marked, is left out."""
    project = dict(files)
    failing: dict[str, dict[tuple[str, ...], bool]] = {}
    for finding in findings:
        path, *names = finding.get("test", "").partition("[")[0].split("::")
        if _find(parse(files.get(path, "")), tuple(names)):
            failing.setdefault(path, {})[tuple(names)] = "Timeout" in finding["message"].partition("\n")[0]
        else:
            project.pop(path, None)
    project |= {path: _marked(project[path], tests) for path, tests in failing.items() if path in project}
    if any(is_test_module(path) and path not in {*user_tests, EXAMPLES_PATH} for path in project):
        return project
    # The model's fixtures go with the last of its tests. They may be what broke them.
    return {path: text for path, text in project.items() if path in user_tests or not path.endswith("conftest.py")}


def _marked(content: str, tests: dict[tuple[str, ...], bool]) -> str:
    found = [(node, hangs) for names, hangs in tests.items() if (node := _find(parse(content), names))]
    lines = content.split("\n")
    for node, hangs in sorted(found, key=lambda each: -each[0].lineno):
        mark = f'@pytest.mark.xfail(reason="{_REASON}"{", run=False" if hangs else ""})'
        lines.insert(first_line(node) - 1, lines[node.lineno - 1][: node.col_offset] + mark)
    marked = "\n".join(lines)
    has_import = "import pytest" in lines[: min(node.lineno for node, _ in found)]
    return marked if has_import else add_imports(marked, ["import pytest"])


def _find(tree: ast.Module, names: tuple[str, ...]) -> ast.stmt | None:
    body, node = tree.body, None
    for name in names:
        node = next((each for each in reversed(body) if getattr(each, "name", None) == name), None)
        body = getattr(node, "body", [])
    return node
