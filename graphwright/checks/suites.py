"""Test runs, each turned into a check. A test counts only if it was seen to pass."""

import re
from collections.abc import Sequence
from pathlib import Path

from graphwright.checks import verdict
from graphwright.checks.command import run_check_command
from graphwright.checks.pytest_run import TestResult, run_pytest
from graphwright.checks.roles import is_source, is_test_config, is_test_file
from graphwright.checks.source import Files, module_name
from graphwright.checks.user_tests import is_test_module
from graphwright.sandbox import Environment, Sandbox, clip
from graphwright.state import Check, Finding

_SECONDS_PER_TEST = 10  # for generated tests; the user's have the whole run's time
_COMMAND_CHARACTERS = 20_000  # many runners print every pass too, so a failure may be far from either end
_PLUGINS = {"mark.asyncio": "pytest_asyncio.plugin", "mark.anyio": "anyio.pytest_plugin", "mocker": "pytest_mock"}


async def run_suite(
    name: str, sandbox: Sandbox, environment: Environment, root: Path, files: Files, targets: Sequence[str]
) -> Check:
    code = "\n".join(files[path] for path in targets)
    plugins = [f"-p{plugin}" for sign, plugin in _PLUGINS.items() if re.search(rf"{sign}\b", code)]
    report = await run_pytest(
        sandbox,
        environment,
        root,
        targets,
        arguments=plugins,
        import_paths=[root / "src"] if (root / "src").is_dir() else [],
        seconds_per_test=None if name == verdict.USER_TESTS else _SECONDS_PER_TEST,
    )
    findings = [_finding(failure) for failure in report.failures]
    if report.problem:  # none of these files can be trusted to run
        findings += [Finding(path="", test=target, message=report.problem) for target in targets]
    passed = 0 if report.problem else sum(result.outcome == "passed" for result in report.results.values())
    if name == verdict.MODEL_TESTS:
        if not findings and (doubt := _why_no_proof(files, code) if passed else "none ran"):
            return verdict.skipped(name, doubt)
    else:
        unrun = [*report.deselected, *(test for test, result in report.results.items() if result.outcome == "skipped")]
        findings += [Finding(path="", test=test, message="the test did not run") for test in unrun]
        if not findings and not passed:
            findings.append(Finding(path="", message="no test ran"))
    return verdict.result(
        name, findings, f"{passed} passed" + (f", {len(findings)} failed" if findings else ""), passed
    )


def _why_no_proof(files: Files, test_code: str) -> str:
    if not re.search(r"\bassert|\braises\(", test_code):
        return "none asserts anything"
    helpers = [
        text
        for path, text in files.items()
        if is_test_config(path) or (is_test_file(path) and not is_test_module(path))
    ]
    words = set(re.findall(r"[\w-]+", "\n".join([test_code, *helpers])))
    product = [path for path in files if not is_test_file(path) and not is_test_config(path) and "." in path[1:]]
    names = {part for path in product if path != "README.md" for part in module_name(path).split(".")}
    return "none uses the project" if names and words.isdisjoint(names) else ""


def _finding(failure: TestResult) -> Finding:
    at_fault = next((frame.path for frame in reversed(failure.frames) if is_source(frame.path)), "")
    return Finding(path=at_fault, test=failure.node_id, message=f"{failure.message}\n\n{clip(failure.detail, 1500)}")


async def run_command(
    sandbox: Sandbox, environment: Environment | None, root: Path, files: Files, command: str, origin: Path | None
) -> Check:
    outcome = await run_check_command(sandbox, command, root, environment, origin=origin)
    if outcome.exit_code == 0 and not outcome.stopped:
        return verdict.result(verdict.COMMAND, [], f"`{command}` passed", passed=1)
    summary = f"`{command}` " + (
        f"was {outcome.stopped}" if outcome.stopped else f"exited with code {outcome.exit_code}"
    )
    output = clip((outcome.stdout + outcome.stderr).replace(f"{root}/", ""), _COMMAND_CHARACTERS)
    named = next((path for path in files if path in output and not is_test_file(path)), "")
    return verdict.result(verdict.COMMAND, [Finding(path=named, message=f"{summary}\n\n{output}")], summary)
