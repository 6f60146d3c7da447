"""The files that code can derive, so that no tokens are spent on them and they cannot be wrong."""

import re
import shlex
from pathlib import PurePosixPath

from graphwright.checks.dependencies import REQUIREMENTS, Dependencies, resolve_dependencies
from graphwright.checks.entry import find_entry
from graphwright.checks.example_tests import EXAMPLES_HEADING, EXAMPLES_PATH, example_tests, starts_project
from graphwright.checks.examples import CommandExample, stated_examples
from graphwright.checks.roles import is_source
from graphwright.checks.source import Files
from graphwright.checks.spec import Spec
from graphwright.checks.user_tests import is_test_module
from graphwright.phrases import fenced

README = "README.md"
README_MARK = "## Requirement\n\n> "
_NO_PACKAGES = "# The standard library is all that this project needs.\n"
_QUOTED_CHARACTERS = 2000


def complete(files: Files, spec: Spec) -> dict[str, str]:
    """The project with the user's tests and all that follows from its code. Doing it twice changes nothing."""
    project = {**files, **spec.user_tests}
    if not any(map(is_source, project)):
        return project
    if EXAMPLES_PATH not in spec.user_tests and (tests := example_tests(spec.requirement, project)):
        earlier = project.get(EXAMPLES_PATH, "")
        # An example stays even if its function goes, or a repair could pass by deleting that.
        if not earlier.startswith(EXAMPLES_HEADING) or tests.count("\ndef test_") >= earlier.count("\ndef test_"):
            project[EXAMPLES_PATH] = tests
    listed = dependencies(project, spec).requirements_txt
    is_asked_for = REQUIREMENTS in project or (REQUIREMENTS in spec.requirement and REQUIREMENTS not in spec.existing)
    if is_asked_for or listed.splitlines() != spec.own_requirements.splitlines():
        project[REQUIREMENTS] = listed.removeprefix(_NO_PACKAGES) or _NO_PACKAGES
    if spec.scaffold:
        taken = {path.casefold() for path in (*project, *spec.existing)}
        project |= {path: "" for path in _package_markers(project, spec) if path.casefold() not in taken}
        if README.casefold() not in taken or README_MARK in project.get(README, ""):
            project[README] = _readme(project, spec)
    return project


def dependencies(files: Files, spec: Spec) -> Dependencies:
    own_modules = {path: "" for path in spec.existing if path.endswith(".py")}
    return resolve_dependencies(own_modules | dict(files), spec.user_text, spec.own_requirements)


def _package_markers(files: Files, spec: Spec) -> list[str]:
    # With `tests/__init__.py`, a bare `pytest` finds the project. The user's tests keep the layout they came in.
    members = [path for path in files if is_source(path) or (is_test_module(path) and not spec.user_tests)]
    folders = {str(folder) for path in members for folder in PurePosixPath(path).parents} - {".", "src"}
    return [f"{folder}/__init__.py" for folder in sorted(folders)]


def run_command(files: Files, requirement: str) -> str:
    """The command that runs a Python project: a stated example if there is one."""
    entry = find_entry(files)
    if entry is None:
        return ""
    if entry.kind != "script":
        return entry.command
    for example in stated_examples(requirement):
        if isinstance(example, CommandExample) and not example.stdin and starts_project(example, files):
            return _import_path(files) + shlex.join(["python", *example.arguments])
    usage = re.search(rf"`({re.escape(entry.command)} [\w \[\].-]+)`", requirement)
    return usage[1] if usage else entry.command


def _readme(files: Files, spec: Spec) -> str:
    entry = find_entry(files)
    title = entry.module.partition(".")[0] if entry else "Project"
    install = [f"pip install -r {REQUIREMENTS}"] if dependencies(files, spec).install else []
    text = spec.requirement.strip()
    text = text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
    quoted = "\n".join(f"> {line}".rstrip() for line in fenced(text).splitlines())
    sections = [f"# {title}", *(["## Run", _shell(*install, run_command(files, spec.requirement))] if entry else [])]
    if any(map(is_test_module, files)):
        sections += ["## Test", _shell("pip install pytest", f"{_import_path(files)}python -m pytest")]
    return "\n\n".join([*sections, "## Requirement", quoted]) + "\n"


def _import_path(files: Files) -> str:
    return "PYTHONPATH=src " if any(path.startswith("src/") for path in files) else ""


def _shell(*commands: str) -> str:
    return "\n".join(["```sh", *commands, "```"])
