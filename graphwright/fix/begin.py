"""The first node: run the tests, and find out what the job is."""

import os
import time

from graphwright import limits
from graphwright.concurrency import in_thread
from graphwright.errors import LimitError, MachineError, UsageError
from graphwright.events import CheckEvent
from graphwright.files import redact
from graphwright.fix.first_run import FirstRun, take_first_run
from graphwright.fix.history import newest_first
from graphwright.fix.reproduce import is_about
from graphwright.fix.runner import name_tests
from graphwright.fix.search import Search, searching
from graphwright.fix.services import FixServices
from graphwright.fix.state import FixState, ended
from graphwright.fix.unrun import as_clause, fails_outside_the_project, lack_in_set_up, what_did_not_run
from graphwright.judge.baseline import failures
from graphwright.nodes import emit, notice
from graphwright.sandbox import clip
from graphwright.state import no_usage

LOG_CHARACTERS = 20_000


async def run_tests(services: FixServices, job: FixState) -> FixState:
    tests = job.get("tests") or []
    tests = [tests] if isinstance(tests, str) else tests
    if tests and services.check:
        raise UsageError("--test names tests of the suite, so it does not go with --check")
    if not await in_thread(services.workspace.root.is_dir):
        raise UsageError(f"there is no folder {services.workspace.root}")
    state = _blank(_story(job)) | FixState(description=job.get("description") or "")
    async with searching(services, state) as search:
        if python := search.runner.setup.python:
            notice(f"using {python}")
        emit(CheckEvent(type="check", name="tests", outcome="running", summary=""))
        first = await take_first_run(search.runner, tests)
        search.note_first_run(first.report)
        state.update(await _job_from(search, first))
        state.update(FixState(uncollected=search.runner.chosen, test_seconds=round(search.runner.seconds, 2)))
    return state


def _blank(story: str) -> FixState:
    """Every key is set, since a reused thread still holds the last run's."""
    return FixState(
        search_id=os.urandom(8).hex(),
        story=story,
        started=time.time(),
        run_id="",
        usage=no_usage(),
        test_seconds=0,
        patch="",
        patched={},
        bases={},
        new_tests=[],
        files_to_write=[],
        targets=[],
        open_targets=[],
        still_failing=[],
        unrun=[],
        attempts=[],
        errors=[],
    )


def _story(job: FixState) -> str:
    description, log = job.get("description") or "", job.get("log") or ""
    if not (isinstance(description, str) and isinstance(log, str)):
        raise UsageError("the description and the log must be text")
    if len(description) > limits.REQUIREMENT_CHARACTERS:
        raise LimitError(f"the description is past the limit of {limits.REQUIREMENT_CHARACTERS:,} characters")
    story = f"{description.strip()}\n\n{redact(clip(log, LOG_CHARACTERS))}".strip()
    return story.encode(errors="replace").decode()


async def _job_from(search: Search, first: FirstRun) -> FixState:
    report, failed, story = first.report, failures(first.report), search.story
    summary = f"{len(report.passes)} pass, {len(failed)} fail"
    emit(CheckEvent(type="check", name="tests", outcome="failed" if failed else "passed", summary=summary))
    if first.flaky:
        notice(f"flaky, and left alone: {name_tests(first.flaky)}")
    if hung := [test for test in first.failing if failed[test].has_hung]:
        notice(f"taken to hang: {name_tests(hung)}; --timeout allows a slow test more time")
    unrun = await in_thread(what_did_not_run, search.runner, report)
    state = FixState(flaky=first.flaky, chosen=first.chosen, unrun=unrun)
    targets = await in_thread(_fixable, search, first)
    is_described = bool(story and not first.chosen)
    if not (targets or is_described):
        return state | _without_work(search, first, summary, unrun)
    state["next_step"] = "find_patch"
    if is_described:
        case = await in_thread(search.new_case, {}, [])
        if about := [test for test in targets if is_about(story, case, [failed[test]])]:
            if others := [test for test in targets if test not in about]:
                notice(f"left alone, as they run none of the code that was named: {name_tests(others)}")
            targets = about
        else:
            state["next_step"] = "reproduce"
    state |= FixState(targets=targets, open_targets=targets)
    # Begun only when there is work, so that a green suite leaves no trace.
    run = await in_thread(search.services.workspace.begin, "fix", story or name_tests(targets))
    return state | FixState(run_id=run.id)


def _without_work(search: Search, first: FirstRun, summary: str, unrun: list[str]) -> FixState:
    if first.flaky:
        return ended("flaky", f"{name_tests(first.flaky)} failed, then passed on the same code{as_clause(unrun)}")
    if first.chosen:
        return ended("passing", "nothing to do: the chosen tests pass")
    if search.runner.not_set_up:
        raise MachineError(search.runner.not_set_up[0])
    if not first.report.passes:
        remedy = "describe the bug, or name a runner with --check"
        raise UsageError(f"no test ran in {search.project.target}{as_clause(unrun)}; {remedy}")
    return ended("passing", f"{'nothing that ran fails' if unrun else 'nothing to do'}: {summary}{as_clause(unrun)}")


def _fixable(search: Search, first: FirstRun) -> list[str]:
    failed = failures(first.report)
    undeclared = [test for test in first.failing if search.packages.could_mend(failed[test])]
    needs = {
        test: search.runner.absent.get(test) or lack_in_set_up(failed[test], search.project)
        for test in first.failing
        if test not in undeclared
    }
    lacking = {test: need for test, need in needs.items() if need}
    for need in dict.fromkeys(lacking.values()):
        message = f"{name_tests([test for test in lacking if lacking[test] == need])} needs {need}"
        if len(lacking) == len(first.failing) and not (search.story and first.report.passes):
            raise UsageError(message)
        notice(f"left alone: {message}")
    ordered = newest_first(search.project, [failed[test] for test in first.failing if test not in lacking])
    targets = sorted((each.node_id for each in ordered), key=lambda test: test in undeclared)
    outside = [test for test in targets if fails_outside_the_project(failed[test], search.project)]
    if first.chosen or len(outside) in (0, len(targets)):
        return targets
    notice(f"left alone, as they trip over a library before the project's code has a say: {name_tests(outside)}")
    return [test for test in targets if test not in outside]
