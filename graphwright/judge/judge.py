"""The judge: one folder, with or without a change, held to its recipe and to its baseline."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from graphwright.checks.tree import Tree
from graphwright.concurrency import held, in_thread
from graphwright.events import Event
from graphwright.files import Change, Draft
from graphwright.files.paths import join
from graphwright.judge import baseline, verdict
from graphwright.judge.bench import Bench, TakeDraft, changed_tree, tree_of
from graphwright.judge.examination import Examination
from graphwright.judge.terms import Terms
from graphwright.judge.weighing import Weighing
from graphwright.state import Baseline, Check
from graphwright.toolchains.base import Part, Role, Setup
from graphwright.toolchains.packages import well_known
from graphwright.toolchains.python.needs import named_in
from graphwright.toolchains.recipe import README, Recipe
from graphwright.toolchains.registry import find_parts, part_of, role_of

_NO_BASELINE = Baseline(passed=[], failed=[], unrun=[], findings=[])


@dataclass(frozen=True)
class Judgement:
    checks: list[Check]
    recipes: list[Recipe]
    locks: dict[str, str]  # files that a toolchain's tool made, which belong with the project


@dataclass
class Judge:
    take_draft: TakeDraft
    setup: Setup | None  # None where no sandbox works
    terms: Terms = Terms()  # noqa: RUF009  # frozen
    report: Callable[[Event], None] = lambda _: None
    before: Baseline | None = None  # taken when it is first needed. A caller may keep it for the next attempt

    async def examine(self, changes: Sequence[Change] | None = None) -> Judgement:
        """Judge a change against the folder as it was. With None, judge the folder: then every failure counts."""
        async with held(self.take_draft) as draft:
            await in_thread(draft.apply, changes or ())
            taken = tree_of(draft)
            files, users = changed_tree(taken, changes or ()), taken.with_changes(dict.fromkeys(self.terms.disowned))
            changed = None if changes is None else await in_thread(_differing, changes, users)
            parts = await in_thread(self._parts, files, users, changed)
            bench = self._bench(changes or (), draft)
            # Any file may have used one that is deleted.
            paths = list(changed if changed is not None and all(path in files for path in changed) else files)
            seen = Examination(bench, self.terms, files, users, parts, paths, self.report)
            await seen.run(draft, is_change=changes is not None)
            if changed and self.before is None and await in_thread(_needs_baseline, seen, changed):
                self.before = await self._take_baseline(seen)
            weighing = Weighing(seen, await self._comparable_baseline(seen), changed)
            seen.checks = weighing.other_checks()
            for check in await in_thread(weighing.test_checks):
                seen.note(check)
            if self.terms.further and seen.runs and verdict.status_of(seen.checks) == "verified":
                seen.note(await seen.runs[0].on_site(self.terms.further))
        return Judgement(verdict.in_order(seen.checks), [part.recipe for part in parts], seen.locks)

    def _bench(self, changes: Sequence[Change], draft: Draft) -> Bench | None:
        setup = self.setup
        if setup and not setup.python and "pytest" in (self.terms.command or ""):  # though the project may not use it
            setup = replace(setup, extra_packages=[*setup.extra_packages, "pytest"])
        return Bench(draft.twin, setup, changes, draft) if setup else None

    def _parts(self, files: Tree, users: Tree, changed: Collection[str] | None) -> list[Part]:
        """All of them, or those that the change or the user's tests touch."""
        parts = find_parts(files, users, self.terms.requirement, self.terms.planned)
        if changed is None:
            return parts
        owners = [(part_of(parts, path), path) for path in (*changed, *self.terms.user_tests)]
        return [part for part in parts if any(owner is part and _bears_on(part, path) for owner, path in owners)]

    async def _comparable_baseline(self, after: Examination) -> Baseline:
        """A package that we install for a new test may make old tests skip, with or without the change."""
        before = self.before or _NO_BASELINE
        lost = set(baseline.lost(before, after.suite.report))
        if not lost or not self.setup or not (added := await in_thread(_added_tools, after)):
            return before
        alike = replace(self, setup=replace(self.setup, extra_packages=[*self.setup.extra_packages, *added]))
        skipped = lost.intersection((await alike._take_baseline(after))["unrun"])
        passed = [test for test in before["passed"] if test not in skipped]
        return before | {"passed": passed, "unrun": sorted({*before["unrun"], *skipped})}

    async def _take_baseline(self, after: Examination) -> Baseline:
        users, judged = after.users_files, {(part.toolchain, part.folder) for part in after.parts}
        parts = [part for part in await in_thread(find_parts, users, users) if (part.toolchain, part.folder) in judged]
        removed = [Change(path, None, None) for path in self.terms.disowned]
        async with held(self.take_draft) as draft:
            await in_thread(draft.apply, removed)
            bench = self._bench(removed, draft)
            paths = [path for path in after.paths if path in users]
            seen = Examination(
                bench, Terms(runs_tests=self.terms.runs_tests), users, users, parts, paths, lambda _: None
            )
            await seen.run(draft, is_change=False)
        return baseline.baseline_of(seen.suite.report, seen.checks)


def _added_tools(after: Examination) -> list[str]:
    """The well-known packages that the recipes name with the change, and did not without it."""

    def named(parts: Sequence[Part]) -> set[str]:
        return {each.name for part in parts for each in named_in("\n".join(part.recipe.install), "")}

    before = find_parts(after.users_files, after.users_files)
    return sorted((named(after.parts) - named(before)) & well_known("python"))


def _differing(changes: Sequence[Change], users: Tree) -> list[str]:
    files = (change for change in changes if not change.folder)
    return [c.path for c in files if c.content != (users.content(c.path) if c.path in users else None)]


def _needs_baseline(seen: Examination, changed: Collection[str]) -> bool:
    """It is a second run of the suite: needless if all is well, and the change cannot have dropped a test."""
    users, report = seen.users_files, seen.suite.report
    had_code = any(part.toolchain.detect(part.users_files) for part in seen.parts)
    if not had_code and not any(path in users for path in changed):
        return False
    if any(check["findings"] for check in seen.checks) or report.problem or report.failures or report.deselected:
        return True
    steers_tests = (
        path == README
        or role_of(path) is Role.TEST_SETTINGS
        or (role_of(path) is Role.TEST and (path in users or "__init__" in path))
        for path in changed
    )
    only_adds = not any(path in users for path in changed)
    ran = {each.path for each in report.results.values()}
    # Where code decides which tests exist, as Rust's `mod` lines do, any change may drop a file of them.
    compiled = (part for part in seen.parts if part.toolchain.has_build and seen.terms.runs_tests)
    if any(join(p.folder, path) not in ran for p in compiled for path in p.toolchain.test_files(p.users_files)):
        return True
    return (
        len(report.passes) < len(report.results)
        or any(steers_tests)
        or bool(seen.terms.planned)
        or (only_adds and bool(report.passes))
    )


def _bears_on(part: Part, path: str) -> bool:
    """Code does; and where there are tests, so does any file that they might read."""
    if part.toolchain.role(path, None) or "requirements" in path:
        return True
    return bool(part.recipe.test) and not path.endswith((".md", ".rst"))
