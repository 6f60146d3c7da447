"""Everything that can be seen of one folder with one change: statically first, then by running it in the sandbox."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field

from graphwright.checks import results
from graphwright.checks.data_files import data_findings
from graphwright.checks.scripts import SCRIPT_SUFFIXES, checkable, script_findings
from graphwright.checks.tree import Tree, ending
from graphwright.concurrency import gather, in_thread
from graphwright.events import CheckEvent, Event
from graphwright.files import Draft
from graphwright.files.paths import is_within, join
from graphwright.judge import guard
from graphwright.judge.bench import Bench
from graphwright.judge.running import PartRun, command_suite, in_folder
from graphwright.judge.suites import Suite, as_check, unrun_findings
from graphwright.judge.terms import Terms
from graphwright.sandbox import why_no_sandbox
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Part, Role, TestRequest
from graphwright.toolchains.registry import role_of

_SECONDS_PER_GENERATED_TEST = 10


@dataclass
class Examination:
    """After `run`, `suite` holds the parts' own test runs, and `checks` all else."""

    bench: Bench | None  # None where no sandbox works
    terms: Terms
    files: Tree
    users_files: Tree
    parts: Sequence[Part]
    paths: Collection[str]  # the files to check statically
    report: Callable[[Event], None]
    checks: list[Check] = field(default_factory=list)
    suite: Suite = field(default_factory=Suite)
    users_suite: Suite = field(default_factory=Suite)  # the same, but with altered tests as the user wrote them
    runs: list[PartRun] = field(default_factory=list)
    locks: dict[str, str] = field(default_factory=dict)

    async def run(self, draft: Draft, *, is_change: bool) -> None:
        """`draft` holds the change. A change that is unfit to run is not run."""
        if not is_change:
            await gather([self._run_code(), self._check_statically(draft)])
        elif await self._check_statically(draft):
            await self._run_code()
        for name, is_due in (
            (results.USER_TESTS, self.terms.user_tests and not self.terms.command),
            (results.COMMAND, self.terms.command),
        ):
            if is_due and all(check["name"] != name for check in self.checks):
                self.note(results.skipped(name, "it could not be run", "doubt"))

    def note(self, check: Check | None, folder: str = "") -> None:
        if check:
            self.checks.append(in_folder(check, folder))
            self.announce(check)

    def announce(self, check: Check) -> None:
        self.report(CheckEvent(type="check", name=check["name"], outcome=check["outcome"], summary=check["summary"]))

    def _begin(self, name: str) -> None:
        self.report(CheckEvent(type="check", name=name, outcome="running", summary=""))

    async def _check_statically(self, draft: Draft) -> bool:
        """Whether the code is fit to run."""
        if findings := await in_thread(data_findings, self.files, self.paths):
            self.note(results.result(results.DATA, findings))
        for part in self.parts:
            for check in await part.toolchain.static_checks(part, draft.root / part.folder, _own(part, self.paths)):
                self.note(check, part.folder)
        if cheats := await in_thread(self._cheats):
            self.note(results.result(results.FAIR_PLAY, cheats))
        return not any(
            check["findings"] for check in self.checks if check["name"] in (results.SYNTAX, results.FAIR_PLAY)
        )

    def _cheats(self) -> list[Finding]:
        """Only tests that the model did not write are worth cheating."""
        terms = self.terms
        if not (
            terms.user_tests
            or terms.examples
            or terms.command
            or any(p.toolchain.test_files(p.users_files) for p in self.parts)
        ):
            return []
        paths = [path for path in self.paths if not self.files.agrees_with(self.users_files, path)]
        # Such tests cannot be run as the user wrote them without undoing the change around them.
        inline = [] if terms.may_change_tests else guard.altered_inline_tests(self.users_files, self.files, paths)
        altered = [Finding(path=path, message="the change alters the tests that this file held") for path in inline]
        return altered + guard.cheats(self.users_files, self.files, paths, terms.requirement)

    async def _run_code(self) -> None:
        unclaimed = [
            path
            for path in ending(self.paths, *SCRIPT_SUFFIXES)
            if not any(part.toolchain.role(path, None) and _own(part, [path]) for part in self.parts)
        ]
        scripts = await in_thread(checkable, self.files, unclaimed)
        if self.bench is None:
            if self.parts or self.terms.command:
                self.note(results.skipped(results.SMOKE, f"nothing was run: {why_no_sandbox()}", "machine"))
            return
        for part in self.parts:
            self._begin(results.DEPENDENCIES)
            run = PartRun(self.bench, part)
            installed = await run.install()
            self.note(installed.check, part.folder)
            self.locks |= {join(part.folder, path): text for path, text in installed.locks.items()}
            self.runs += [run] if installed.environment else []
        jobs = [job for run in self.runs for job in self._jobs(run)]
        if self.terms.command and len(self.runs) == len(self.parts):
            jobs.append(self._run_command(self.bench, self.terms.command))
        await gather([*jobs, *([self._check_scripts(self.bench, scripts)] if scripts else [])])

    def _jobs(self, run: PartRun) -> list[Awaitable[None]]:
        part, terms = run.part, self.terms
        modules = part.toolchain.test_files(part.files) if terms.runs_tests else []
        given = {results.USER_TESTS: _own(part, terms.user_tests), results.EXAMPLES: _own(part, terms.examples)}
        given = {name: [path for path in paths if path in modules] for name, paths in given.items()}
        apart = [path for paths in given.values() for path in paths]
        jobs: list[Awaitable[None]] = []
        if terms.runs_tests and part.recipe.test and (not apart or len(apart) < len(modules)):
            jobs.append(self._run_suite(run, apart))
        jobs += [self._run_given(run, name, paths) for name, paths in given.items() if paths]
        return [*jobs, self._start(run), *([self._build(run)] if part.toolchain.has_build else [])]

    async def _run_suite(self, run: PartRun, without: Sequence[str]) -> None:
        part = run.part
        has_users_tests = bool(part.toolchain.test_files(part.users_files))
        self._begin(results.OWN_TESTS if has_users_tests else results.MODEL_TESTS)
        request = TestRequest(
            without=without, seconds_per_test=None if has_users_tests else _SECONDS_PER_GENERATED_TEST
        )
        suite = await run.test(request)
        self.suite = self.suite.merged(suite)
        changed = [part.own_path(c.path) for c in run.changes if is_within(c.path, part.folder)]
        altered = [path for path in guard.altered_tests(part.users_files, part.files, changed) if path not in without]
        if altered and not self.terms.may_change_tests:
            suite = await run.test(request, {path: part.users_files.content(path) for path in altered})
        self.users_suite = self.users_suite.merged(suite)

    async def _run_given(self, run: PartRun, name: str, targets: Sequence[str]) -> None:
        """The model's fixtures, hooks and settings have no say over these."""
        self._begin(name)
        part, given = run.part, _own(run.part, self.terms.user_tests)
        written = _own(part, {*(change.path for change in run.changes), *self.terms.disowned})
        hooks = [path for path in written if _is_hook(path) and path not in given and not part.is_users(path)]
        then = {
            path: part.users_files.content(path) if path in part.users_files or "__init__" in path else None
            for path in hooks
        }
        seconds = None if name == results.USER_TESTS else _SECONDS_PER_GENERATED_TEST
        suite = await run.test(TestRequest(targets, is_guarded=True, seconds_per_test=seconds), then)
        self.note(as_check(name, suite, further=unrun_findings(suite.report)))

    async def _start(self, run: PartRun) -> None:
        self.note(await run.start(), run.part.folder)

    async def _build(self, run: PartRun) -> None:
        self.note(await run.on_site(run.part.toolchain.build), run.part.folder)

    async def _check_scripts(self, bench: Bench, paths: list[str]) -> None:
        sandbox = bench.setup.sandbox
        if findings := await bench.on_draft(lambda draft: script_findings(sandbox, draft.root, self.files, paths)):
            self.note(results.result(results.SYNTAX, findings))

    async def _run_command(self, bench: Bench, command: str) -> None:
        self._begin(results.COMMAND)
        report = await command_suite(bench, self.runs, command, self.files, self.terms.requirement)
        (test,) = report.results.values()
        if test.outcome == "passed":
            self.note(results.result(results.COMMAND, [], f"`{command}` passed", passed=1))
            return
        named = next((path for path in self.paths if path in test.detail and role_of(path) is Role.SOURCE), "")
        finding = Finding(path=named, message=f"{test.message}\n\n{test.detail}")
        self.note(results.result(results.COMMAND, [finding], test.message))


def _own(part: Part, paths: Collection[str]) -> list[str]:
    """Those of these paths that are the part's, from its folder."""
    inside = (part.own_path(path) for path in paths if is_within(path, part.folder))
    return [path for path in inside if path in part.files]


def _is_hook(path: str) -> bool:
    """Whether a test runner would obey or run a file that no test asks for."""
    role = role_of(path)
    return role is Role.TEST_SETTINGS or (role is Role.TEST and path.endswith("__init__.py"))
