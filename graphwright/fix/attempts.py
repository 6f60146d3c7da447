"""The nodes that ask the model: for a test that shows the bug, and for one attempt at a patch."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import takewhile
from typing import Literal

from graphwright.concurrency import in_thread
from graphwright.errors import ModelError, RefusedError
from graphwright.events import CheckEvent
from graphwright.fix.proposals import Case, Proposer
from graphwright.fix.reproduce import NotReproduced, Reproducer
from graphwright.fix.runner import name_tests
from graphwright.fix.search import Search, searching
from graphwright.fix.services import FixServices
from graphwright.fix.state import Attempt, FixState, ended
from graphwright.fix.trial import Reach, Trial, Verdict
from graphwright.fix.unrun import as_clause, fails_outside_the_project
from graphwright.judge.baseline import failures
from graphwright.models import ContextError
from graphwright.nodes import emit, notice
from graphwright.state import FileArtifact

FAILED_ATTEMPTS = 3
MOST_ATTEMPTS = 12  # one that fixes some of the tests is no failure


async def reproduce(services: FixServices, state: FixState) -> FixState:
    update = FixState(next_step="find_patch")
    async with _step(services, state, update) as (search, proposer):
        notice("writing a test that reproduces the bug")
        case = await in_thread(search.new_case, {}, [])
        try:
            found = await Reproducer(case, proposer, search.runner, search.guard, search.traced).reproduce()
        except NotReproduced as error:
            update |= ended("failing", f"could not reproduce the bug with a test, so nothing was patched: {error}")
        else:
            notice(f"reproduced by {name_tests(found.targets)}")
            search.traced = found.report
            update |= FixState(patched=dict(found.patch), new_tests=list(found.patch), uncollected=search.runner.chosen)
            update |= FixState(targets=found.targets, open_targets=found.targets)
    return update


async def find_patch(services: FixServices, state: FixState) -> FixState:
    """One attempt. The graph comes back here until no target is left, or the attempts are spent."""
    update = FixState()
    async with _step(services, state, update) as (search, proposer):
        trial = search.trial = search.trial or Trial(search.runner, search.guard, search.packages, search.traced, state)
        if not state["attempts"]:
            update["symptom"] = search.symptom(trial.failing)
        setbacks = list(takewhile(lambda each: each["outcome"] == "failed", reversed(state["attempts"])))
        if setbacks or proposer.profile.small:
            await search.trace_suite(trial.patch)
        case = await in_thread(search.new_case, trial.patch, trial.failing)
        name = f"attempt {len(state['attempts']) + 1}"
        emit(CheckEvent(type="check", name=name, outcome="running", summary=""))
        try:
            attempt = await _attempt(trial, proposer, replace(case, failed=setbacks[::-1]))
        except ModelError:
            if not (settled := await _settled(search, trial, state)):
                raise
            update |= settled
            return update
        outcome: Literal["failed", "passed"] = "failed" if attempt["outcome"] == "failed" else "passed"
        emit(CheckEvent(type="check", name=name, outcome=outcome, summary=attempt["reason"]))
        run = await in_thread(services.workspace.run, state["run_id"])
        await in_thread(run.log, "attempt", outcome=attempt["outcome"], detail=attempt["reason"])
        # A file's base is its digest when it was first patched, also if the run has been resumed since.
        bases = {path: await in_thread(search.project.draft.base, path) for path in trial.patch} | state["bases"]
        update |= FixState(attempts=[*state["attempts"], attempt], patched=trial.patch, bases=bases)
        update |= FixState(open_targets=trial.targets)
        update |= await _outcome(search, trial, state | update)
    return update


@asynccontextmanager
async def _step(services: FixServices, state: FixState, update: FixState) -> AsyncIterator[tuple[Search, Proposer]]:
    """Put what the step cost in `update`. A model that fails for good ends the search."""
    try:
        async with searching(services, state) as search:
            proposer = await search.proposer(state)
            try:
                yield search, proposer
            except ModelError as error:
                update |= ended("failing", f"no patch, as the model failed: {error}")
            update |= FixState(usage=proposer.session.usage, test_seconds=round(search.runner.seconds, 2))
    except BaseException as error:
        run = await in_thread(services.workspace.run, state["run_id"])
        await in_thread(run.finish, "aborted", str(error) or "interrupted")
        raise


async def _attempt(trial: Trial, proposer: Proposer, case: Case) -> Attempt:
    """Try each proposal of one attempt, and report on the one that got furthest."""
    verdicts, shown = [], list[str]()
    try:
        async for proposal in proposer.propose(case):
            shown = list(proposal.shown)
            try:
                if proposal.unusable:
                    verdicts.append(Verdict(Reach.NOTHING, proposal.unusable))
                else:
                    verdicts.append(await trial.judge(proposal.files, proposal.first))
            except (RefusedError, NotADirectoryError) as error:
                verdicts.append(Verdict(Reach.REFUSED, str(error)))
            if verdicts[-1].reach is Reach.KEPT:
                break
    except ContextError as error:
        proposer.room //= 3
        verdicts.append(Verdict(Reach.NOTHING, str(error)))
    best = max(verdicts, key=lambda verdict: verdict.reach)
    attempt = Attempt(outcome="failed", reason=best.reason, shown=shown, diff=best.diff)
    if best.reach is Reach.KEPT:
        attempt["outcome"] = "progress" if trial.targets else "fixed"
    return attempt


async def _outcome(search: Search, trial: Trial, state: FixState) -> FixState:
    if not trial.targets:
        return await in_thread(_verified, search, trial, state, "failing as before")
    attempts, insisted_on = state["attempts"], search.packages.insisted_on
    setbacks = sum(each["outcome"] == "failed" for each in attempts)
    is_over = bool(insisted_on) or setbacks >= FAILED_ATTEMPTS or len(attempts) >= MOST_ATTEMPTS
    has_given_up = not attempts[-1]["diff"]
    if (is_over or has_given_up) and (settled := await _settled(search, trial, state)):
        return settled
    if not is_over:
        return FixState(next_step="find_patch")
    stop = f"no verified patch after {len(attempts)} attempts"
    if insisted_on:
        flags = " ".join(f"--allow-package {name}" for name in insisted_on)
        stop += f"; the model cannot do without a package that is not well known, which {flags} would trust"
    if fixed := [test for test in state["targets"] if test not in trial.targets and test in trial.report.passes]:
        stop += f"; {name_tests(fixed)} could be fixed, so --test can ask for just that"
    return ended("failing", f"{stop}; still failing: {name_tests(trial.targets)}")


async def _settled(search: Search, trial: Trial, state: FixState) -> FixState | None:
    """The patch so far, if the targets that are left were never its job. The model's word is no evidence of that."""
    fixed = [test for test in state["targets"] if test not in trial.targets]
    if not fixed or state["chosen"] or state["new_tests"]:
        return None
    first_failed, project = set(state["targets"]), search.project
    left = [
        each
        for each in trial.failing
        if not (each.node_id in first_failed and search.packages.could_mend(each))
        and not fails_outside_the_project(each, project)
    ]
    commit = await search.history.predating(left, fixed) if left else None
    if (left and not commit) or not trial.has_proof(fixed) or await trial.other_harm(trial.patch):
        return None
    excuse = f"still failing, as at {commit}" if commit else "still failing, because of a library"
    narrowed = FixState(targets=fixed)
    return narrowed | await in_thread(_verified, search, trial, state | narrowed, excuse)


def _verified(search: Search, trial: Trial, state: FixState, of_the_others: str) -> FixState:
    project = search.project
    left_out = [path for path in state["new_tests"] if not search.guard.in_scope(path)]
    if left_out:
        notice(f"{left_out[0]} proved the patch, and is left out of it by --only")
    patch = {p: text for p, text in sorted(trial.patch.items()) if p not in left_out and text != project.original(p)}
    others = sorted(set(failures(trial.report)) - set(state["flaky"]))
    evidence = f"fixed {name_tests(state['targets'])}"
    if state["new_tests"]:
        evidence += ", a test that the model wrote from the description"
    if not search.services.check:
        evidence += f"; {len(trial.report.passes)} pass, and none that passed now fails"
    if others:
        evidence += f"; {of_the_others}: {name_tests(others)}"
    if support := [path for path in patch if search.guard.is_support(path)]:
        evidence += f"; the tests rely on what the model wrote in {name_tests(support)}, so review that"
    evidence += search.packages.advice(patch)
    return ended("verified", evidence + as_clause(state["unrun"])) | FixState(
        patch=project.diff(patch, prefix=project.git_prefix()),
        files_to_write=[FileArtifact(path=path, content=text) for path, text in patch.items()],
        still_failing=others,
    )
