"""What a patch may add among the tests: a data file, a helper or a fixture that a failure says is missing."""

import re
import sys
from pathlib import PurePosixPath

from graphwright.fix.project import Patch, Project
from graphwright.toolchains.python import tampering
from graphwright.toolchains.python.derived_manifest import package_for
from graphwright.toolchains.python.roles import is_source, is_test_module
from graphwright.toolchains.registry import TOOLCHAINS, is_test_file, is_test_settings

_MISSING_NAME = re.compile(
    r"fixture '(\w+)' not found|cannot import name '(\w+)'|module '[\w.]+' has no attribute '(\w+)'"
)
_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")


def could_be_support(path: str, content: str | None) -> bool:
    """A `conftest.py`, or a file among the tests that is not their settings."""
    return PurePosixPath(path).name == "conftest.py" or (is_test_file(path, content) and not is_test_settings(path))


def objection(project: Project, current: Patch, path: str, new: str, output: str) -> str | None:
    """`output` is that of the failing tests. What the patch so far added, it may go on changing."""
    old = project.original(path)
    if path.endswith(".py"):
        reason = _python_objection(project, current, path, new, output)
    elif old is not None:
        reason = "only a missing file may be added"
    elif path not in current and not _is_named(path, output):
        reason = "no failure says that it is missing"
    else:
        reason = next(filter(None, (toolchain.objection(path, "", new) for toolchain in TOOLCHAINS)), None)
    return reason and f"{path} belongs to the tests, which are read-only: {reason}"


def missing_names(output: str) -> set[str]:
    return {match[match.lastindex or 0] for match in _MISSING_NAME.finditer(output)}


def _is_named(path: str, output: str) -> bool:
    """An import in JavaScript may leave the suffix out."""
    file = PurePosixPath(path)
    return bool(re.search(rf"""(?<![\w.-]){re.escape(file.name)}(?![\w-])|/{re.escape(file.stem)}["']""", output))


def _python_objection(project: Project, current: Patch, path: str, new: str, output: str) -> str | None:
    old, file = project.original(path), PurePosixPath(path)
    if is_test_module(path, new) or (old and is_test_module(path, old)):
        return "a missing fixture goes into conftest.py"
    if reason := tampering.objection_to_support(old or "", new):
        return reason
    if old is None and file.name != "conftest.py":
        return None if path in current else _why_not_a_new_module(project, file, output)
    added = tampering.top_level_names(new) - tampering.top_level_names(project.text(current, path))
    missing = missing_names(output)
    if path not in current and added.isdisjoint(missing):
        return "no failure says that what it adds is missing"
    if file.name == "conftest.py":  # a new fixture would replace another of that name
        fixtures = (added - missing) & tampering.defined_functions(new)
        texts = (project.text({}, each) for each in project.paths if each.endswith(".py") and not is_source(each))
        if taken := fixtures.intersection(word for text in texts for word in re.findall(r"\w+", text)):
            return f"the tests already use the name {min(taken)}"
    return None


def _why_not_a_new_module(project: Project, file: PurePosixPath, output: str) -> str | None:
    """A test's folder comes first for imports, so a module there could stand in for the project's own."""
    lacking = {name for module in _MISSING_MODULE.findall(output) for name in module.split(".")} | missing_names(output)
    name = file.parent.name if file.stem == "__init__" else file.stem
    if lacking.isdisjoint([name, file.parent.name]):
        return "no failure says that it is missing"
    modules = {part for path in project.paths if is_source(path) for part in path.removesuffix(".py").split("/")}
    is_within_a_package = re.search(rf"No module named '\w[\w.]*\.{re.escape(name)}'", output)
    if not is_within_a_package and (name in modules or name in sys.stdlib_module_names or package_for(name)):
        return f"it would stand in for the module {name}"
    return None
