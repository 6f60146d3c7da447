"""What the search for a patch holds between the graph's steps: a draft, and the last runs of the tests.

None of it is state. After a crash or in another process, it is made again from the state by one run of the tests.
"""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from graphwright import limits
from graphwright.checks.conventions import is_aside
from graphwright.checks.pytest_run import TestReport, TestResult
from graphwright.concurrency import in_thread
from graphwright.editing.locate import locate
from graphwright.errors import UsageError
from graphwright.files import redact
from graphwright.fix.guard import Guard
from graphwright.fix.history import History
from graphwright.fix.memory import Memory, RememberedFix
from graphwright.fix.packages import Packages
from graphwright.fix.project import Patch, Project
from graphwright.fix.proposals import Case, Proposer
from graphwright.fix.runner import Runner
from graphwright.fix.sampling import Sampler
from graphwright.fix.services import FixServices
from graphwright.fix.state import FixState
from graphwright.fix.trial import Trial
from graphwright.fix.unrun import missing_module
from graphwright.judge.baseline import failures
from graphwright.nodes import notice
from graphwright.sandbox import clip

_IDLE_SECONDS = 600
_between_steps: dict[str, "Search"] = {}


class Search:
    def __init__(self, services: FixServices, state: FixState) -> None:
        self.services = services
        self.story = state["story"]
        setup = services.setup(state.get("description") or "")
        self.project = Project(services.workspace.root.resolve(), services.workspace.draft(borrow=True))
        self.runner = Runner(self.project, setup, services.check)
        try:
            self.guard = Guard(self.project, services.only, services.check)
        except UsageError:
            self.project.draft.close()
            raise
        self.packages = Packages(self.runner, services.vouch)
        self.history = History(self.runner)
        self.traced = TestReport()  # a run of the suite, with the functions that some or all of its tests called
        self._wholly_traced: Patch | None = None
        self.trial: Trial | None = None
        self.used = time.monotonic()
        self._proposer: Proposer | None = None

    async def resume(self, state: FixState) -> None:
        self.runner.chosen, self.runner.seconds = list(state["uncollected"]), state["test_seconds"]
        self.runner.trust(each.name for each in self.packages.added(state["patched"]))  # they were admitted before
        await self.packages.admit(state["patched"])
        self.note_first_run(await self.runner.run(state["patched"], trace=True))
        self.guard.add_tests(state["new_tests"])
        self._wholly_traced = state["patched"]

    async def trace_suite(self, patch: Patch) -> None:
        """Rank suspects by every test. That costs a run, so it waits until the first ranking is in doubt."""
        if self.runner.can_trace and self._wholly_traced != patch:
            self.traced, self._wholly_traced = await self.runner.run(patch, trace=True), patch

    def is_at(self, state: FixState) -> bool:
        """False if the host has gone back to an earlier checkpoint."""
        return self.trial is None or self.trial.patch == state["patched"]

    def note_first_run(self, report: TestReport) -> None:
        self.traced = report
        self.guard.add_tests([*report.results, *failures(report)])

    async def proposer(self, state: FixState) -> Proposer:
        if self._proposer is None:
            gateway = self.services.gateway
            profile = await gateway.profile()
            session = gateway.session(state["usage"], limits.RUN_TOKENS)
            self._proposer = (Sampler if profile.small else Proposer)(session, profile)
        return self._proposer

    def new_case(self, patch: Patch, failing: Sequence[TestResult]) -> Case:
        """Only one run is traced, so later failures borrow its record of what they ran."""
        traced = self.traced.results
        failing = [replace(each, covered=traced.get(each.node_id, each).covered) for each in failing]
        passing = [traced[test] for test in sorted(self.traced.passes)]
        paths = {path for path in {*self.project.paths, *patch} if self.guard.may_change(path)}
        paths = _without_asides(paths, failing, self.story) or paths
        manifests = sorted(filter(self.guard.may_declare_in, self.project.paths))
        suspects = locate(paths or manifests, partial(self.project.text, patch), failing, passing, self.story)
        if not suspects:
            raise UsageError(
                "there is no source file that a patch may change; --only FILE frees one that --check names"
            )
        homes = self._homes(failing, manifests)
        return Case(self.project, patch, failing, suspects, self.story, self._examples(failing), [], homes)

    def _homes(self, failing: Sequence[TestResult], manifests: Sequence[str]) -> list[str]:
        """The files where a missing package or fixture would go."""
        homes = []
        for failure in failing:
            folders = PurePosixPath(failure.path).parents
            if missing_module(failure) or "Cannot find " in failure.message:
                homes += [path for path in manifests if PurePosixPath(path).parent in folders]
            if "fixture '" in failure.message:
                homes += [path for folder in folders if (path := str(folder / "conftest.py")) in self.project.paths]
        return list(dict.fromkeys(homes))

    def symptom(self, failing: Sequence[TestResult]) -> str:
        lines = [
            f"{each.node_id}: {clip(each.message if each.exception else each.detail, 300)}" for each in failing[:3]
        ]
        return redact("\n".join([clip(self.story, 600), *lines]).strip())

    def _examples(self, failing: Sequence[TestResult]) -> list[RememberedFix]:
        try:
            return Memory(self.services.workspace).similar(self.symptom(failing)) if failing else []
        except UsageError as error:
            notice(f"earlier fixes are not used: {error}")
            return []


def _without_asides(paths: set[str], failing: Sequence[TestResult], story: str) -> set[str]:
    """Documentation and examples are suspects only if a failure or the story leads to their folder."""
    ran = {call.path for each in failing for call in each.covered}
    leads = "\n".join([story, *ran, *(f"{each.node_id}\n{each.detail}" for each in failing)])
    return {path for path in paths if not is_aside(path) or f"{path.partition('/')[0]}/" in leads}


@asynccontextmanager
async def searching(services: FixServices, state: FixState) -> AsyncIterator[Search]:
    """Hold a run's search for one step. It is dropped if the step fails."""
    search = _between_steps.pop(state["search_id"], None)
    if search and not search.is_at(state):
        await in_thread(search.project.draft.close)
        search = None
    is_new = search is None
    search = search or await in_thread(Search, services, state)
    try:
        if is_new:
            await search.runner.install()
            if state["run_id"]:
                await search.resume(state)
        yield search
    except BaseException:
        await in_thread(search.project.draft.close)
        raise
    search.used = time.monotonic()
    _between_steps[state["search_id"]] = search


def end_search(search_id: str) -> None:
    """Drop this search, and those whose caller stopped between two steps."""
    for key, search in _between_steps.copy().items():
        if key == search_id or time.monotonic() - search.used > _IDLE_SECONDS:
            _between_steps.pop(key, None)
            search.project.draft.close()
