"""Runs one part: its installation, its tests and its entry points."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from graphwright.checks.absent import browser_need
from graphwright.checks.pytest_run import TestReport, Trouble
from graphwright.errors import MachineError
from graphwright.files import Change, Draft
from graphwright.files.paths import join
from graphwright.judge.baseline import failures
from graphwright.judge.bench import Bench, Preparation
from graphwright.judge.suites import Suite
from graphwright.state import Check
from graphwright.toolchains.base import Installed, Part, Site, TestRequest
from graphwright.toolchains.command import as_report, require_program, run_command
from graphwright.toolchains.settings import is_setting, variables_of

T = TypeVar("T")

_SUPPLY_ROUNDS = 4


class PartRun:
    """A recipe that nobody declared is only our reading, so others are tried before a failure counts."""

    def __init__(self, bench: Bench, part: Part) -> None:
        self.part = part
        self._bench = bench
        self._wanted: list[str] = []
        self._preparation: Preparation | None = Preparation.ALL if part.recipe.is_declared else None

    @property
    def changes(self) -> Sequence[Change]:
        return self._bench.changes

    async def install(self) -> Installed:
        """This fills the caches, so that each later draft is installed at once."""
        return await self._bench.warm_up(self.part)

    async def test(self, request: TestRequest, then: Mapping[str, bytes | None] | None = None) -> Suite:
        async def attempt(preparation: Preparation) -> Suite | None:
            return await self.on_site(lambda site: suite_on(site, request), preparation, then)

        if self._preparation:
            return await attempt(self._preparation) or Suite()
        steps, best = self.part.recipe.prepare, Preparation.SETTINGS
        suite = await self._supplied(lambda: attempt(best), _said_by_tests) or Suite()
        others = [Preparation.NONE] if any(map(is_setting, steps)) else []
        others += [] if all(map(is_setting, steps)) else [Preparation.ALL]
        others += [Preparation.SUGGESTED] if self.part.recipe.suggested else []
        for preparation in others:
            # Settings may point to an absent server, but no further step can bring one.
            excused = set() if preparation is Preparation.NONE else suite.absent.keys()
            mendable = failures(suite.report).keys() - excused
            other = await attempt(preparation) if mendable else None
            if other and self._is_truer(other, suite, preparation):
                suite, best = other, preparation
        if not request.targets:
            self._preparation = best  # the whole suite has shown which reading is right
        return suite

    def _is_truer(self, other: Suite, suite: Suite, preparation: Preparation) -> bool:
        """It passes more. Or as many, and a build has changed how they fail: before it they only lacked built files."""
        gain = len(other.report.passes) - len(suite.report.passes)
        is_built = preparation is Preparation.ALL and self.part.toolchain.has_build
        before, after = ({each.message for each in failures(run.report).values()} for run in (suite, other))
        return gain > 0 or (gain == 0 and is_built and before != after)

    async def start(self) -> Check | None:
        start = self.part.toolchain.start
        check = await self._supplied(lambda: self.on_site(start), _said_by_check)
        recipe = self.part.recipe
        if not (check and check["findings"]) or recipe.is_declared or not any(map(is_setting, recipe.prepare)):
            return check
        # An example file's values may be placeholders. Then it starts without them, or says that it needs real ones.
        bare = await self.on_site(start, Preparation.NONE)
        settings = variables_of(recipe.prepare, self.part.files)
        first_line = check["findings"][0]["message"].partition("\n")[0].lower()
        blames_one = any(len(word) > 3 and word.lower() in first_line for pair in settings.items() for word in pair)
        blames_one |= "validation error" in first_line or "url" in first_line.partition(" raises ")[2]
        return (
            bare if bare and (bare["outcome"] == "passed" or (bare["outcome"] == "skipped" and blames_one)) else check
        )

    async def on_site(
        self,
        run: Callable[[Site], Awaitable[T]],
        preparation: Preparation = Preparation.SETTINGS,
        then: Mapping[str, bytes | None] | None = None,
    ) -> T | None:
        async def attempt() -> T | None:
            async with self._bench.site(self.part, preparation, list(self._wanted), then) as (_, site):
                return await run(site) if site else None

        return await self._bench.retried(attempt)

    async def _supplied(self, attempt: Callable[[], Awaitable[T | None]], said: Callable[[T], str]) -> T | None:
        """Run again with each package that a failure lacked, if the project declares it for some other use."""
        tried = set(self._wanted)
        outcome = await attempt()
        for _ in range(0 if self.part.recipe.is_declared or self._bench.setup.python else _SUPPLY_ROUNDS):
            lacking = set(self.part.toolchain.could_supply(self.part, said(outcome)) if outcome else ()) - tried
            if not lacking:
                break
            tried |= lacking
            before, self._wanted = self._wanted, sorted({*self._wanted, *lacking})
            if (again := await attempt()) is None:  # they cannot be installed together
                self._wanted = before
                break
            outcome = again
        return outcome


async def suite_on(site: Site, request: TestRequest) -> Suite:
    report = await site.part.toolchain.test(site, request)
    if report.trouble is Trouble.NOT_STARTED and site.setup.python:
        raise MachineError(f"{report.problem}; install it there, or name another interpreter with --python")
    if report.exit_code == 1 and report.passed and not (request.targets or request.without):
        report = replace(report, problem=f"Every test passed, yet the run failed: {_complaint(report)}")
    report = report.under(site.part.folder)
    needs = {
        test: site.absent_need(f"{each.message}\n{each.detail}", report.refused_tcp)
        or browser_need(site.part.files.get(site.part.own_path(each.path), ""), each.message)
        for test, each in failures(report).items()
    }
    if report.trouble is Trouble.TIMED_OUT and report.passes and not report.failures and not request.seconds_per_test:
        needs = dict.fromkeys(needs, f"more than {site.setup.seconds:g} s")
    return Suite(report, {test: need for test, need in needs.items() if need})


async def command_suite(
    bench: Bench, runs: Sequence[PartRun], command: str, paths: Iterable[str], requirement: str = ""
) -> TestReport:
    """The user's command as one test, in the first part's environment."""

    async def run(draft: Draft, site: Site | None = None) -> TestReport:
        setup = bench.setup
        environment, variables = (site.environment, site.variables) if site else (None, {})
        outcome = await run_command(
            setup.sandbox, command, draft.root, environment, setup.seconds, origin=setup.origin, variables=variables
        )
        require_program(command, outcome, paths, requirement)
        return as_report(command, outcome, draft.root)

    if runs and (report := await runs[0].on_site(lambda site: run(site.draft, site))):
        return report
    return await bench.on_draft(run)


def in_folder(check: Check, folder: str) -> Check:
    """A part's check, with paths from the top."""
    check = check.copy()
    check["findings"] = [each | {"path": each["path"] and join(folder, each["path"])} for each in check["findings"]]
    return check


def _complaint(report: TestReport) -> str:
    lines = report.output.strip().splitlines() or ["no output"]
    return next((line for line in reversed(lines) if line.startswith(("FAIL", "ERROR"))), lines[-1])


def _said_by_tests(suite: Suite) -> str:
    return "\n".join(f"{each.message}\n{each.detail}" for each in list(failures(suite.report).values())[:200])


def _said_by_check(check: Check) -> str:
    return "\n".join(finding["message"] for finding in check["findings"])
