"""What a run of the tests says nothing about, and why."""

import re
from pathlib import PurePosixPath

from graphwright.checks.conventions import in_test_folder
from graphwright.checks.pytest_run import TestReport, TestResult
from graphwright.files import is_protected
from graphwright.files.ignoring import CACHES
from graphwright.fix.project import Project
from graphwright.fix.runner import Runner, name_tests
from graphwright.phrases import shortened
from graphwright.toolchains.base import Role
from graphwright.toolchains.python.derived_manifest import package_for
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.registry import role_of

_LACKS_A_NAME = re.compile(
    r"^(?:ImportError: cannot import name '\w+' from '([\w.]+)'|AttributeError: module '([\w.]+)' has no attribute)"
)
_LACKS_AN_ATTRIBUTE = re.compile(r"AttributeError: '(?!NoneType)([A-Z]\w+)' object has no attribute")


def what_did_not_run(runner: Runner, report: TestReport) -> list[str]:
    """Parts that could not be set up, skipped tests, and tests' data that git ignores."""
    skipped = [each for each in report.results.values() if each.outcome == "skipped"]
    return [
        *runner.not_set_up,
        *(f"{each.node_id} ({shortened(_reason(each), 120)})" for each in skipped),
        *(f"any test of {path}, which git ignores" for path in _ignored_test_data(runner.project)),
    ]


def as_clause(unrun: list[str]) -> str:
    return f"; did not run: {name_tests(unrun)}" if unrun else ""


def missing_module(failure: TestResult) -> str:
    module = re.search(r"No module named '([\w.]+)'", failure.message)
    return module[1] if module else ""


def missing_package(failure: TestResult, project: Project) -> str | None:
    """The known package whose module a failure lacks."""
    module = missing_module(failure)
    return package_for(module) if module and not _is_own(module, project) else None


def lack_in_set_up(failure: TestResult, project: Project) -> str | None:
    """A package that is not installed, a module that git ignores, or a submodule that is not checked out."""
    if folder := next((each for each in project.absent_submodules if each in failure.message), None):
        return f"the submodule {folder}, which is not checked out"
    remedy = "(--python names another environment)"
    if module := missing_module(failure):
        names = [f"{base}{module.replace('.', '/')}{suffix}" for base in ("", "src/") for suffix in ("", ".py")]
        if left_out := next(filter(project.draft.leaves_out, names), None):
            return f"{left_out}, which stays out of the draft because git ignores it"
        package = missing_package(failure, project)
        return package and f"the package {package}, which is not installed {remedy}"
    named = re.search(r"No package metadata was found for (\S+)", failure.message)
    return f"{named[1]} to be installed {remedy}" if named else None


def fails_outside_the_project(failure: TestResult, project: Project) -> bool:
    """Whether a test's own code trips over a library or over Python, as when one of those has changed."""
    if not failure.frames or any(role_of(frame.path) is Role.SOURCE for frame in failure.frames):
        return False
    if lacks := _LACKS_A_NAME.search(failure.message):
        return not _is_own(lacks[1] or lacks[2], project)
    is_traced_or_import = failure.covered or "::" not in failure.node_id
    if not is_traced_or_import or any(role_of(call.path) is Role.SOURCE for call in failure.covered):
        return False
    if owner := _LACKS_AN_ATTRIBUTE.match(failure.message):
        return not any(owner[1] in project.text({}, path) for path in project.paths if is_source(path))
    places = re.findall(r'(?m)^(\S+):\d+: in |^ *File "(.+)", line \d+', failure.detail)
    could_be_mended = failure.exception in ("AssertionError", "Failed", "FileNotFoundError") or missing_module(failure)
    return bool(places) and "/site-packages/" in "".join(places[-1]) and not could_be_mended


def _is_own(module: str, project: Project) -> bool:
    return any(f"/{module.partition('.')[0]}/" in f"/{path.removesuffix('.py')}/" for path in project.paths)


def _reason(skipped: TestResult) -> str:
    return " ".join(skipped.message.removeprefix("Skipped: ").split()) or "skipped"


def _ignored_test_data(project: Project) -> list[str]:
    """A test that is parametrised over a folder's files has fewer cases in the draft, and nothing shows that."""
    folders = {folder for path in project.paths if in_test_folder(path) for folder in PurePosixPath(path).parents}
    return sorted(
        path
        for folder in folders
        if in_test_folder(f"{folder}/_")
        for entry in (project.target / folder).glob("[!.]*")
        if (path := f"{folder}/{entry.name}") not in project.paths and project.draft.leaves_out(path)
        if not (entry.name in CACHES or entry.suffix in (".pyc", ".log") or is_protected(path))
    )
