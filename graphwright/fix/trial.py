"""Decides whether a change counts: the target tests pass, and none that passed now fails."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

from graphwright.checks.node_ids import is_within
from graphwright.checks.pytest_run import TestReport, TestResult
from graphwright.checks.results import describe
from graphwright.concurrency import in_thread
from graphwright.editing.minimal import apply_hunks, find_hunks, minimal
from graphwright.files import Draft
from graphwright.fix.guard import Guard
from graphwright.fix.manifests import is_manifest
from graphwright.fix.packages import Packages
from graphwright.fix.project import Patch
from graphwright.fix.runner import Runner, name_tests
from graphwright.fix.state import FixState
from graphwright.judge.baseline import baseline_of, failures, harmed, stands_for_all, without_parameters
from graphwright.judge.judge import Judge
from graphwright.judge.terms import Terms
from graphwright.sandbox import clip
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.python.source import syntax_error


class Reach(IntEnum):
    """How far a change got."""

    NOTHING = 0
    REFUSED = 1
    TESTED = 2
    HARMFUL = 3
    KEPT = 4


@dataclass(frozen=True)
class Verdict:
    reach: Reach
    reason: str
    diff: str = ""


class Trial:
    """The patch so far, the tests that it has yet to fix, and the last run of the whole suite with it."""

    def __init__(self, runner: Runner, guard: Guard, packages: Packages, report: TestReport, state: FixState) -> None:
        self._packages = packages
        self._runner = runner
        self._guard = guard
        self._flaky = set(state["flaky"])
        self._chosen = state["chosen"]
        self._tried: dict[str, Verdict] = {}
        self.project = runner.project
        self.report = report
        self.targets = list(state["open_targets"])
        self.patch = dict(state["patched"])

    @property
    def failing(self) -> list[TestResult]:
        found = failures(self.report)
        by_function = {without_parameters(test): failure for test, failure in found.items()}
        return [
            found.get(test)
            or by_function.get(without_parameters(test))
            or TestResult(test, "error", message="It did not run.")
            for test in self.targets
        ]

    async def judge(self, proposed: Patch, first: Sequence[str]) -> Verdict:
        """Keep a change that fixes a target and harms nothing. The tests `first` spare a hopeless one the suite."""
        changed = await in_thread(self._reduced, proposed)
        if not changed:
            return Verdict(Reach.NOTHING, "the reply changed nothing")
        diff = self.project.diff(changed, self.patch)
        if diff not in self._tried or any(map(is_manifest, changed)):  # the user may yet vouch for its package
            self._tried[diff] = Verdict(*await self._try(changed, first), diff)
        verdict = self._tried[diff]
        if verdict.reach is Reach.KEPT:
            self._tried.clear()
        elif any(map(is_manifest, changed)):
            await self._packages.admit(self.patch)
        return verdict

    def has_proof(self, fixed: Sequence[str]) -> bool:
        """Whether a test passes among these. A file that only imports again proves nothing."""
        return any(is_within(test, without_parameters(target)) for test in self.report.passes for target in fixed)

    def _reduced(self, proposed: Patch) -> Patch:
        changed = {}
        for path, new in proposed.items():
            old = self.project.read(self.patch, path)
            text = new if old is None else minimal(path, old, new)
            if old is not None and text == old and self._runner.command:  # the command may judge form or comments
                text = apply_hunks(old, find_hunks(old, new))
            if text != old:
                changed[path] = text
        return changed

    async def _try(self, changed: Patch, first: Sequence[str]) -> tuple[Reach, str]:
        if objection := await in_thread(self._guard.objection, changed, self.patch, self.failing):
            return Reach.REFUSED, objection
        patch = {**self.patch, **changed}
        if fault := await self._syntax_fault(changed, patch):
            return Reach.REFUSED, fault
        if findings := await self._guard.new_findings(patch, self.patch):
            return Reach.REFUSED, f"it brings new lint findings: {'; '.join(map(str, findings[:3]))}"
        if any(map(is_manifest, changed)):
            admission = await self._packages.admit(patch)
            if admission.objection:
                return Reach.REFUSED, admission.objection
            patch |= {path: text for path, text in admission.locks.items() if self._belongs_in_patch(path)}
        report = await self._test(patch, first)
        resolved = self._resolved(report)
        if not resolved:
            return Reach.TESTED, f"{first[0]} still fails: {_why(report, first[0])}"
        if broken := self._broken(report):
            return Reach.HARMFUL, f"it breaks {name_tests(broken)}: {_why(report, broken[0])}"
        if report.problem:
            return Reach.HARMFUL, f"the suite does not finish: {report.problem}"
        if await self._only_tests_support(changed, patch, resolved):
            return Reach.HARMFUL, f"{name_tests(resolved)} then passes without running any of the project's code"
        targets = [*(test for test in self.targets if test not in resolved), *self._uncovered(report, resolved)]
        if not targets and (faults := await self.other_harm(patch)):
            return Reach.HARMFUL, f"it passes the tests, and breaks something else: {'; '.join(faults[:3])}"
        self.patch, self.report, self.targets = patch, report, targets
        return Reach.KEPT, f"it fixes {name_tests(resolved)}"

    def _belongs_in_patch(self, lock: str) -> bool:
        """A project that keeps no lock is given none. Go cannot build without its own."""
        return (lock in self.project.paths or lock.endswith("go.sum")) and self._guard.in_scope(lock)

    async def _only_tests_support(self, changed: Patch, patch: Patch, resolved: Sequence[str]) -> bool:
        """Whether a new fixture or helper may have taken the place of the code under test."""
        if not (self._runner.can_trace and any(p.endswith(".py") and self._guard.is_support(p) for p in changed)):
            return False
        results = (await self._runner.run(patch, resolved, trace=True)).results.values()
        return not any(is_source(call.path) for each in results for call in each.covered)

    async def _syntax_fault(self, changed: Patch, patch: Patch) -> str | None:
        for path in (path for path in changed if path.endswith(".py")):
            error = not syntax_error(self.project.text(self.patch, path)) and syntax_error(changed[path])
            if error and not await self._runner.compiles(patch, path):
                return f"{path} is not valid Python: {error}"
        return None

    async def _test(self, patch: Patch, first: Sequence[str]) -> TestReport:
        """A first try is often right, so it goes straight to the whole suite."""
        if self._tried:
            report = await self._runner.run(patch, first)
            if self._runner.command or not self._resolved(report):
                return report
        report = await self._runner.run(patch)
        if not self._resolved(report):
            return report
        broken = self._broken(report)
        if broken and (await self._runner.run(patch, broken)).passes.issuperset(broken):
            return await self._runner.run(patch)  # perhaps bad luck; still, only a clean run of everything counts
        return report

    async def other_harm(self, patch: Patch) -> list[str]:
        """All that the judge asks besides the tests: that the project still parses, installs and starts."""
        judge = Judge(
            partial(Draft.take, self.project.target, borrow=True), self._runner.setup, Terms(runs_tests=False)
        )
        return describe((await judge.examine(self.project.changes(patch))).checks)

    def _broken(self, report: TestReport) -> list[str]:
        fewer = _cases(self.report) - _cases(report)
        gone = (test for test in self.report.passes - report.results.keys() if test != without_parameters(test))
        dropped = [test for test in gone if without_parameters(test) in fewer]
        return sorted({*harmed(baseline_of(self.report), report), *dropped} - self._flaky)

    def _resolved(self, report: TestReport) -> list[str]:
        """A test is resolved when it passes; a file that did not import, when its tests really run."""
        failed, passed = failures(report), report.passes
        before, after = _cases(self.report), _cases(report)
        ran = [test for test, result in report.results.items() if result.outcome in ("passed", "failed")]

        def runs_now(target: str) -> bool:
            return target not in failed and not report.problem and any(self._belongs(test, target) for test in ran)

        def passes_under_new_ids(target: str) -> bool:
            """For ids that vary from run to run: its function has no fewer cases, and the new ones pass."""
            function = without_parameters(target)
            if function == target or target in report.results or after[function] < before[function]:
                return False
            new = [test for test in report.results.keys() - self.report.results.keys() if is_within(test, function)]
            return bool(new) and passed.issuperset(new)

        return [
            test
            for test in self.targets
            if test in passed or passes_under_new_ids(test) or (test not in self.report.results and runs_now(test))
        ]

    def _uncovered(self, report: TestReport, resolved: Sequence[str]) -> list[str]:
        """The targets that come to light once a file imports: its failing tests, or just the chosen ones."""
        failing = [t for t in failures(report) if not self._chosen or any(is_within(t, one) for one in self._chosen)]
        ran = [*report.passes, *failing]
        unproven = [one for one in self._chosen if not any(is_within(test, one) for test in ran)]
        return [test for test in [*failing, *unproven] if any(self._belongs(test, target) for target in resolved)]

    def _belongs(self, test: str, target: str) -> bool:
        return test not in self.report.results if stands_for_all(target) else is_within(test, target)


def _cases(report: TestReport) -> Counter[str]:
    return Counter(map(without_parameters, report.results))


def _why(report: TestReport, test: str) -> str:
    if failure := failures(report).get(test):
        is_bare = not (failure.exception or failure.frames)  # a command's exit code says little without its output
        return clip(f"{failure.message}\n{failure.detail}".strip() if is_bare else failure.message, 600)
    if result := report.results.get(test):
        return f"it is {result.outcome}"
    return next((clip(failure.message, 600) for failure in failures(report).values()), "it no longer runs")
