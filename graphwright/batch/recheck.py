"""Checking a project with a template's change in it. The template is the user's, so all is judged as theirs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphwright.batch.drafting import Recipe
from graphwright.batch.jobs import BatchJob
from graphwright.checks import results
from graphwright.concurrency import held, in_thread
from graphwright.files import Change, Workspace
from graphwright.judge import verdict
from graphwright.judge.baseline import finding_key
from graphwright.judge.bench import tree_of
from graphwright.judge.judge import Judge, Judgement
from graphwright.judge.terms import Terms
from graphwright.new.host_checks import run_host_checks
from graphwright.new.scaffold import drafts_with
from graphwright.sandbox import Sandbox
from graphwright.state import Check
from graphwright.toolchains.base import Setup
from graphwright.toolchains.packages import Trust


@dataclass(frozen=True)
class Recheck:
    recipe: Recipe
    sandbox: Sandbox
    workspace: Workspace

    async def judge(self, job: BatchJob, changes: Sequence[Change]) -> Judgement:
        """Failures that the project had before a change are reported, and not counted."""
        if not self.recipe.verify:
            return Judgement([], [], {})
        after = await self._examine(job, changes)
        if not changes or not self.workspace.target(job.name).exists() or verdict.status_of(after.checks) != "failing":
            return after
        before = await self._examine(job, ())
        known = Counter(each for check in before.checks for each in _identities(check))
        return replace(after, checks=[_unless_known(check, known) for check in after.checks])

    async def _examine(self, job: BatchJob, changes: Sequence[Change]) -> Judgement:
        trust = Trust(f"{job.requirement}\n{self.recipe.guidance}", self.recipe.allow_packages)
        setup = Setup(self.sandbox, self.workspace.target(job.name), trust)
        terms = Terms(job.requirement, user_tests=[file["path"] for file in job.tests], command=self.recipe.check)
        async with held(partial(drafts_with, self.workspace, job.name, changes)) as take_draft:
            judgement = await Judge(take_draft, setup, terms).examine()
            if not self.recipe.host_checks:
                return judgement
            async with held(take_draft) as draft:
                files = await in_thread(tree_of, draft)
                hosts = await run_host_checks(self.recipe.host_checks, files, judgement.checks)
        return replace(judgement, checks=verdict.in_order([*judgement.checks, hosts]))


def _unless_known(check: Check, known: Counter[str]) -> Check:
    if not check["findings"] or Counter(_identities(check)) - known:
        return check
    cause = results.describe([check])[0].removeprefix(f"{check['name']}: ")
    return results.skipped(check["name"], f"it fails as it did before the change: {cause}", "proof")


def _identities(check: Check) -> list[str]:
    return [finding.get("test") or finding_key(check, finding) for finding in check["findings"]]
