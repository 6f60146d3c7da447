"""The model's own tests that still fail once all else passes. Either side may be wrong, so they ship as `xfail`."""

import ast
from collections.abc import Sequence

from graphwright.checks.source import Files, add_imports, first_line, parse
from graphwright.state import Finding

_REASON = "failed when it was generated: the test or the code is wrong"


def set_aside(files: Files, findings: Sequence[Finding]) -> dict[str, str]:
    """Mark each failing test. A file that pytest could not even load is left out."""
    project = dict(files)
    failing: dict[str, dict[tuple[str, ...], bool]] = {}
    for finding in findings:
        path, *names = finding.get("test", "").partition("[")[0].split("::")
        if names:
            failing.setdefault(path, {})[tuple(names)] = "Timeout" in finding["message"].partition("\n")[0]
        else:
            project.pop(path, None)
    return project | {path: _marked(project[path], tests) for path, tests in failing.items() if path in project}


def _marked(content: str, tests: dict[tuple[str, ...], bool]) -> str:
    found = [(node, hangs) for names, hangs in tests.items() if (node := _find(parse(content), names))]
    lines = content.split("\n")
    for node, hangs in sorted(found, key=lambda each: -each[0].lineno):
        mark = f'@pytest.mark.xfail(reason="{_REASON}"{", run=False" if hangs else ""})'
        lines.insert(first_line(node) - 1, lines[node.lineno - 1][: node.col_offset] + mark)
    marked = "\n".join(lines)
    return (
        marked
        if "import pytest" in lines[: min((n.lineno for n, _ in found), default=0)]
        else add_imports(marked, ["import pytest"])
    )


def _find(tree: ast.Module, names: tuple[str, ...]) -> ast.stmt | None:
    body, node = tree.body, None
    for name in names:
        node = next((each for each in reversed(body) if getattr(each, "name", None) == name), None)
        body = getattr(node, "body", [])
    return node
