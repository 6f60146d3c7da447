"""Runs a repository's tests in the draft: pytest, or the user's own command as one test."""

import json
import os
import shlex
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path

from graphwright.checks.command import run_check_command
from graphwright.checks.pytest_run import Call, TestReport, TestResult, run_pytest
from graphwright.errors import GraphwrightError, UsageError
from graphwright.fix.project import Project
from graphwright.phrases import name_some
from graphwright.sandbox import Environment, Sandbox, clip

WHOLE_RUN = "the test run"  # stands in for a test when the run as a whole breaks
CHECK = "the check command"

_TESTS_A_RUN = 12  # so many tests can hang before the run itself is out of time
_MOST_NAMED = 200  # past this many node ids, a whole run is simpler than a long command line
_PROBE = ".graphwright-probe"
_CANNOT_EXECUTE = (126, 127)


@dataclass
class Runner:
    project: Project
    sandbox: Sandbox
    environment: Environment | None
    import_paths: list[Path]
    command: str | None
    timeout: float
    chosen: list[str] = field(default_factory=list)  # node ids that the suite alone would not collect
    seconds: float = 0  # spent in test runs so far

    async def run(self, tests: Sequence[str] = (), trace: bool = False) -> TestReport:
        """Run the draft as it stands: some tests, or the whole suite."""
        began = time.monotonic()
        try:
            if self.command:
                return await self._check(self.command)
            if tests and len(tests) <= _MOST_NAMED and not any(map(stands_for_all, tests)):
                return await self._pytest(tests, trace)
            report = await self._pytest((), trace)
            return merged(report, await self._pytest(self.chosen, trace)) if self.chosen else report
        finally:
            self.seconds += time.monotonic() - began

    async def _pytest(self, tests: Sequence[str], trace: bool) -> TestReport:
        assert self.environment
        if trace:
            probe = resources.files("graphwright.fix").joinpath("subprocess_probe.py").read_bytes()
            self.project.folder.write(f"{_PROBE}/sitecustomize.py", probe)
        report = await run_pytest(
            self.sandbox,
            self.environment,
            self.project.root,
            tests,
            project_config=True,
            import_paths=[*self.import_paths, *([Path(_PROBE)] if trace else [])],
            seconds=self.timeout,
            seconds_per_test=self.timeout / _TESTS_A_RUN,
            trace_calls=trace,
        )
        return self._with_subprocess_calls(report) if trace else report

    def _with_subprocess_calls(self, report: TestReport) -> TestReport:
        results = dict(report.results)
        with suppress(OSError, GraphwrightError, ValueError, TypeError):  # the code under test can write here too
            for test, calls in map(json.loads, self.project.folder.read(f"{_PROBE}/calls", 2**27).splitlines()):
                if test in results:
                    ran = (Call(str(path), str(name), int(line)) for path, name, line in calls)
                    results[test] = replace(results[test], covered=(*results[test].covered, *ran))
        self.project.folder.remove(_PROBE)
        return replace(report, results=results)

    async def _check(self, command: str) -> TestReport:
        root = self.project.root
        first = os.pathsep.join(str(root / folder) for folder in (*self.import_paths, Path()))
        outcome = await run_check_command(
            self.sandbox,
            f"export PYTHONPATH={shlex.quote(first)}; {command}",
            root,
            self.environment,
            self.timeout,
            origin=self.project.target,
        )
        if not (outcome.exit_code or outcome.stopped):
            return TestReport({CHECK: TestResult(CHECK, "passed")})
        output = clip((outcome.stdout + outcome.stderr).replace(f"{root}/", "").strip(), 6000)
        reason = f"`{command}` " + (f"was {outcome.stopped}" if outcome.stopped else f"exited with {outcome.exit_code}")
        exception = "CommandNotFound" if outcome.exit_code in _CANNOT_EXECUTE else ""
        return TestReport({CHECK: TestResult(CHECK, "failed", exception, reason, output)})


def stands_for_all(test: str) -> bool:
    """Whether this failure kept any test at all from running."""
    return test in (WHOLE_RUN, "", ".") or test.endswith("conftest.py")


def failures(report: TestReport) -> dict[str, TestResult]:
    found = {failure.node_id: failure for failure in report.failures}
    if report.problem and not any(map(stands_for_all, found)):
        found[WHOLE_RUN] = TestResult(WHOLE_RUN, "error", "", report.problem, clip(report.output, 4000))
    return found


def passes(report: TestReport) -> set[str]:
    """A test that is skipped, deselected or gone does not pass."""
    return {test for test, result in report.results.items() if result.outcome == "passed"}


def name_tests(tests: Iterable[str]) -> str:
    return name_some(tests, 3)


def has_hung(failure: TestResult) -> bool:
    return failure.message.startswith("Timeout:")


def is_within(test: str, target: str) -> bool:
    """Whether a node id is the target, or lies in the folder, file, class or parametrised test that it names."""
    return test == target or test.startswith((f"{target}::", f"{target}[", f"{target}/"))


def merged(first: TestReport, second: TestReport) -> TestReport:
    return replace(
        first,
        results={**second.results, **first.results},
        collection_errors=[*first.collection_errors, *second.collection_errors],
        problem=first.problem or second.problem,
    )


def check_started(report: TestReport) -> None:
    """Refuse a first run whose trouble lies in the set-up, where no patch can help."""
    if (check := report.results.get(CHECK)) and check.exception:
        raise UsageError(f"the check command could not start: {' '.join(check.detail.split())[-200:]}")
    if report.problem.startswith("pytest did not start"):
        raise UsageError(f"{report.problem}; install it there, or name another interpreter with --python")
    if report.problem.startswith("pytest stopped early") and not (report.results or report.collection_errors):
        raise UsageError(report.problem)
    if report.problem.startswith("pytest timed out") and passes(report) and not any(map(has_hung, report.failures)):
        raise UsageError(f"{report.problem} --timeout allows the suite more time")
