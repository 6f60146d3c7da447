"""Runs a repository's tests on the judge's bench: the project's own, or the user's command as one test."""

import re
import shlex
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from graphwright.checks.pytest_run import TestReport, Trouble
from graphwright.concurrency import in_thread
from graphwright.errors import MachineError, RefusedError, UsageError
from graphwright.files import Change
from graphwright.files.paths import is_within, join
from graphwright.fix.project import Patch, Project
from graphwright.judge.baseline import WHOLE_RUN, stands_for_all, without_parameters
from graphwright.judge.bench import Bench
from graphwright.judge.running import PartRun, command_suite
from graphwright.judge.suites import Suite
from graphwright.phrases import name_some
from graphwright.sandbox import Outcome
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Part, Role, Setup, Site, TestRequest
from graphwright.toolchains.command import COMMAND_TEST
from graphwright.toolchains.packages import normal_name
from graphwright.toolchains.python.manifest import read_manifest
from graphwright.toolchains.registry import find_parts, part_of, role_of

_QUICK_SHARE = 1 / 12  # of a run's time, for one test at first
_PATIENT_SHARE = 1 / 3  # for a test that was past that
_MOST_NAMED = 200  # past this many node ids, a whole run is simpler than a long command line
_COMPILE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"
_LIST_PACKAGES = (
    "import importlib.metadata as m\nfor d in m.distributions(): print(d.metadata['Name'], d.version, sep='==')"
)


class Runner:
    def __init__(self, project: Project, setup: Setup, command: str | None) -> None:
        self.project = project
        self.command = command
        self.chosen: list[str] = []  # node ids that the suite alone would not collect
        self.absent: dict[str, str] = {}  # what each test that cannot run here needs
        self.not_set_up: list[str] = []  # the parts that could not be installed, each with its cause
        self.seconds = 0.0  # spent in test runs so far
        self._bench = Bench(lambda: project.draft, setup, (), reused=project.draft)
        self._runs: list[PartRun] = []
        self._extra_packages = setup.extra_packages
        self._slow: set[str] = set()
        self._hanging: set[str] = set()
        self._compiled: dict[str, bytes] = {}

    @property
    def own_command(self) -> str | None:
        """What runs the tests, unless that is pytest."""
        commands = [run.part.recipe.test for run in self._runs]
        return self.command or (
            None if any("pytest" in each for each in commands) else next(filter(None, commands), None)
        )

    @property
    def setup(self) -> Setup:
        return self._bench.setup

    @property
    def can_trace(self) -> bool:
        return not self.command and any(run.part.toolchain.name == "python" for run in self._runs)

    @property
    def has_python_manifest(self) -> bool:
        with suppress(ValueError):  # beside the user's own environment, a broken one is no obstacle
            return any(read_manifest(run.part.users_files).paths for run in self._runs)
        return False

    async def installed_versions(self) -> dict[str, str]:
        """Of the Python packages that the project has without any patch."""
        self._stage([])
        self.add_packages([])
        versions: dict[str, str] = {}
        for run in (run for run in self._runs if run.part.toolchain.name == "python"):
            found = await run.on_site(lambda site: _python(site, _LIST_PACKAGES))
            lines = (line.partition("==") for line in (found.stdout if found else "").splitlines())
            versions |= {normal_name(name): version for name, _, version in lines}
        return versions

    def trust(self, names: Iterable[str]) -> None:
        trust = self.setup.trust
        self._bench.setup = replace(self.setup, trust=replace(trust, allowed=[*trust.allowed, *names]))

    def add_packages(self, lines: Sequence[str]) -> None:
        """From now on, put just these on top of the environment."""
        self._bench.setup = replace(self.setup, extra_packages=[*self._extra_packages, *lines])

    async def install(self) -> None:
        """Set the project up as it is. What goes wrong here, no patch can mend."""
        parts = await in_thread(find_parts, self.project.files, self.project.files)
        if self.command and not (self.setup.python or re.search(r"\b(python3?|pytest)\b", self.command)):
            parts = [part for part in parts if part.recipe.install and part.recipe.test]
        for part in [part for part in parts if part.recipe.test] or parts[:1]:
            run = PartRun(self._bench, part)
            installed = await run.install()
            if installed.environment:
                self._runs.append(run)
            else:
                self.not_set_up.append(_why_not_set_up(part, installed.check))
        if self.not_set_up and (self.command or not self._runs):
            raise MachineError(self.not_set_up[0])

    async def reinstall(self, patch: Patch) -> tuple[list[Finding], Patch]:
        """Install the project as a patch declares it. Returns what went wrong, and the locks that this rewrote."""
        self._stage(self.project.changes(patch))
        findings: list[Finding] = []
        locks: dict[str, str] = {}
        for run in self._runs:
            installed = await run.install()
            if not installed.environment:
                findings += installed.check["findings"] or [Finding(path="", message=installed.check["summary"])]
            locks |= {join(run.part.folder, path): text for path, text in installed.locks.items()}
        return findings, locks

    async def run(self, patch: Patch, tests: Sequence[str] = (), trace: bool = False, repeats: int = 0) -> TestReport:
        """Run some tests, or the whole suite, on the project with this patch."""
        return await self._run(self.project.changes(patch), tests, TestRequest(trace_calls=trace, repeats=repeats))

    async def run_earlier(self, changes: Sequence[Change]) -> TestReport:
        """The whole suite on an earlier state of the project, which may not even install."""
        with suppress(UsageError, RefusedError, OSError):
            return await self._run(changes, (), TestRequest())
        return TestReport()

    async def _run(self, changes: Sequence[Change], tests: Sequence[str], request: TestRequest) -> TestReport:
        began = time.monotonic()
        self._stage(changes)
        try:
            if self.command:
                return await command_suite(self._bench, self._runs, self.command, self.project.paths)
            if tests and len(set(map(without_parameters, tests))) <= _MOST_NAMED and all(map(_can_run_alone, tests)):
                report = await self._test(tests, request)
            else:
                report = await self._test((), request)
                report = report.merged(await self._test(self.chosen, request)) if self.chosen else report
            return await self._with_slow_tests(report)
        finally:
            self.seconds += time.monotonic() - began

    async def compiles(self, patch: Patch, path: str) -> bool:
        """Whether the project's own interpreter, which may be newer than ours, takes a file."""
        runs = [run for run in self._runs if run.part.toolchain.name == "python"]
        self._stage(self.project.changes(patch))
        owner = part_of([run.part for run in runs], path)
        run = next((run for run in runs if run.part is owner), None)
        outcome = await run.on_site(lambda site: _python(site, _COMPILE, site.draft.root / path)) if run else None
        return outcome is not None and outcome.exit_code == 0

    def _stage(self, changes: Sequence[Change]) -> None:
        """A toolchain must see the patch too: a new test file, or a package added to a manifest."""
        self._bench.changes = changes
        for run in self._runs:
            part = run.part
            own = {part.own_path(each.path): each.content for each in changes if is_within(each.path, part.folder)}
            run.part = replace(part, files=part.users_files.with_changes(own))

    async def _with_slow_tests(self, report: TestReport) -> TestReport:
        """A test that ran out of time may only be slow, or slowed by tracing. It is run again with more."""
        late = [test for test, each in report.results.items() if each.has_hung and test not in self._hanging]
        if not late or report.problem:
            return report
        again = (await self._test(late, TestRequest(), is_patient=True)).results
        ended = {test: again[test] for test in late if test in again and not again[test].has_hung}
        self._slow |= ended.keys()
        self._hanging |= set(late) - self._slow
        ended = {test: replace(each, covered=report.results[test].covered) for test, each in ended.items()}
        return replace(report, results=report.results | ended)

    async def _test(self, tests: Sequence[str], request: TestRequest, is_patient: bool = False) -> TestReport:
        share = _PATIENT_SHARE if is_patient or (self._slow and not self._hanging) else _QUICK_SHARE
        request = replace(request, seconds_per_test=self.setup.seconds * share)
        request = replace(request, compiled=self._compiled, is_unchanged=not self._bench.changes)
        parts = [run.part for run in self._runs]
        tests = list(dict.fromkeys(map(without_parameters, tests)))
        suite = Suite()
        for run in self._runs:
            own = [run.part.own_path(test) for test in tests if part_of(parts, test) is run.part]
            if own or not tests:
                suite = suite.merged(await run.test(replace(request, targets=own)))
        self.absent |= suite.absent
        return suite.report


async def _python(site: Site, code: str, *arguments: Path) -> Outcome:
    return await site.run(shlex.join(map(str, [site.environment.program, "-I", "-c", code, *arguments])))


def name_tests(tests: Iterable[str]) -> str:
    return name_some((WHOLE_RUN if test in ("", ".") else test for test in tests), 3)


def check_started(report: TestReport, paths: Collection[str]) -> None:
    """Refuse a first run whose trouble lies in the set-up, where no patch can help."""
    has_not_begun = report.trouble in (Trouble.NOT_STARTED, Trouble.STOPPED_EARLY) and not report.results
    if has_not_begun and not report.failures and not _crashed_in_source(report, paths):
        raise UsageError(report.problem)
    if report.trouble is Trouble.TIMED_OUT and report.passes and not any(each.has_hung for each in report.failures):
        raise UsageError(f"{report.problem} --timeout allows the suite more time")


def _crashed_in_source(report: TestReport, paths: Collection[str]) -> bool:
    """Django imports the project before any test, so a bug there stops the runner itself."""
    frames = set(re.findall(r'File "([^"/\n][^"\n]*)", line', report.output))
    own = [frame for frame in frames if any(f"/{path}".endswith(f"/{frame.removeprefix('./')}") for path in paths)]
    return any(role_of(frame) is Role.SOURCE and not frame.endswith("manage.py") for frame in own)


def _can_run_alone(test: str) -> bool:
    return not (stands_for_all(test) or test.endswith(COMMAND_TEST))


def _why_not_set_up(part: Part, check: Check) -> str:
    cause = check["findings"][0]["message"].partition("\n")[0] if check["findings"] else check["summary"]
    place = f" in {part.folder}" if part.folder else ""
    remedy = " (--python names an environment)" if part.toolchain.name == "python" else ""
    return f"the {part.toolchain.name} project{place} cannot be set up{remedy}: {cause}"
