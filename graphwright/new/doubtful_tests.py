"""Single tests in the model's test files: their text, what supports them, and taking them out."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from graphwright.checks.results import MODEL_TESTS
from graphwright.checks.tree import Files
from graphwright.judge.baseline import without_parameters
from graphwright.state import Check, Finding
from graphwright.toolchains.python.authoring import ended_before
from graphwright.toolchains.registry import TOOLCHAINS, is_test_file


def failing_tests(checks: Sequence[Check]) -> list[str]:
    """Those of the model's own, with no parameters."""
    findings = (finding for check in checks if check["name"] == MODEL_TESTS for finding in check["findings"])
    return list(dict.fromkeys(without_parameters(finding.get("test", "")) for finding in findings))


def file_of(test: str) -> str:
    return test.partition("::")[0]


def is_support(path: str, content: str) -> bool:
    """Whether a file serves tests and holds none: their fixtures, helpers or data."""
    is_among_tests = is_test_file(path, content) or PurePosixPath(path).name == "conftest.py"
    return is_among_tests and not any(toolchain.test_files({path: content}) for toolchain in TOOLCHAINS)


def support_files(files: Files) -> list[str]:
    """With the example settings, since tests run with those."""
    return [path for path, text in files.items() if text and (is_support(path, text) or path.endswith(".env.example"))]


def source_of(files: Files, test: str) -> str | None:
    """The text of a test, by its id."""
    path, _, name = test.partition("::")
    content = files.get(path, "")
    spans = (toolchain.authoring.span_of_test(path, content, name) for toolchain in TOOLCHAINS)
    span = next(filter(None, spans), None)
    return content.encode()[slice(*span)].decode() if span else None


def can_be_left_out(files: Files, test: str) -> bool:
    """Not a test that a macro or a loop makes, nor a whole test command."""
    path = file_of(test)
    return bool(source_of(files, test)) or any(each.authoring.may_drop_whole(path) for each in TOOLCHAINS)


def cut_short(files: Files, checks: Sequence[Check]) -> tuple[Files, list[str]]:
    """The files with each long test ended before the step that fails, and those tests."""
    rest, shortened = dict(files), []
    findings = [finding for check in checks if check["name"] == MODEL_TESTS for finding in check["findings"]]
    places = [(_failing_line(finding), finding.get("test", "")) for finding in findings]
    for line, test in sorted(places, reverse=True):  # from the end, so that the other lines keep their numbers
        path, _, name = test.partition("::")
        if line and (content := ended_before(rest.get(path, ""), name, line)):
            rest[path] = content
            shortened.append(test)
    return rest, shortened[::-1]


def _failing_line(finding: Finding) -> int:
    path, _, name = finding.get("test", "").partition("::")
    place = re.search(rf"(?m)^{re.escape(path)}:(\d+): in {re.escape(name)}$", finding["message"])
    return int(place[1]) if place else 0


def left_out(files: Files, tests: Collection[str], users_paths: Collection[str]) -> dict[str, str]:
    """The files without these tests. A test file of the model's that cannot run, or has no test left, goes whole."""
    rest = dict(files)
    for path, _, name in (test.partition("::") for test in tests):
        if path not in rest:
            continue
        for toolchain in TOOLCHAINS if name else ():
            rest[path] = toolchain.authoring.without_test(path, rest[path], name)
        is_spent = not name or not any(
            toolchain.authoring.is_still_needed(path, rest[path]) for toolchain in TOOLCHAINS
        )
        if is_spent and path not in users_paths and is_test_file(path, files[path]):
            del rest[path]
    return rest
