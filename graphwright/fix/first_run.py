"""What the tests do before any patch: which pass, which fail, and which fail only sometimes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from graphwright.checks.node_ids import is_within
from graphwright.checks.pytest_run import TestReport
from graphwright.errors import UsageError
from graphwright.fix.project import Patch
from graphwright.fix.runner import Runner, check_started
from graphwright.judge.baseline import failures, stands_for_all, without_parameters

RERUNS = 5
_RERUNS_UNPROMPTED = 2  # where the runner cannot repeat a test, and nothing hints at luck
_NEIGHBOURS = 24
_RERUN_SECONDS = 8  # after this long, slow or hanging tests are not run yet again


@dataclass(frozen=True)
class FirstRun:
    report: TestReport
    failing: list[str]  # every time, and among the chosen tests if any were
    flaky: list[str]
    chosen: list[str]  # as pytest spells them


async def take_first_run(runner: Runner, chosen: Sequence[str]) -> FirstRun:
    report = await runner.run({})
    check_started(report, runner.project.paths)
    chosen = [_node_id(test, runner.project.target) for test in chosen]
    unseen = [test for test in chosen if not _matching([*report.results, *failures(report)], [test])]
    blocking = list(filter(stands_for_all, failures(report))) if unseen else []
    if unseen and not blocking:
        extra = await runner.run({}, unseen)
        if unknown := [test for test in unseen if not _matching([*extra.results, *failures(extra)], [test])]:
            raise UsageError(f"no test matches {', '.join(unknown)}")
        runner.chosen = unseen
        report = report.merged(extra)
    failing = [*blocking, *_matching(list(failures(report)), chosen)] if chosen else list(failures(report))
    if chosen and not failing and not _matching(list(report.passes), chosen):
        raise UsageError(f"{', '.join(chosen)} is skipped or expected to fail, so it can prove no patch")
    failed = failures(report)
    ended = [test for test in failing if not failed[test].has_hung]  # a test that hangs has been run twice by now
    if not ended:
        return FirstRun(report, failing, [], chosen)
    # The neighbours go first, so that code which runs once in a process does not look like the failures' own.
    again = await runner.run({}, [*_neighbours(report, ended), *ended], trace=True, repeats=RERUNS)
    flaky = await find_flaky(runner, {}, ended, again)
    return FirstRun(_with_calls(report, again), [test for test in failing if test not in flaky], flaky, chosen)


def _neighbours(report: TestReport, failing: Sequence[str]) -> list[str]:
    """Passing tests next to the failing ones. What both kinds run is less suspect, and tracing all is slow."""
    tests = list(report.results)
    places = [at for at, test in enumerate(tests) if test in failing[:3]]
    files = {report.results[tests[at]].path for at in places}
    near = [
        (min(abs(at - place) for place in places), test)
        for at, (test, each) in enumerate(report.results.items())
        if each.outcome == "passed" and each.path in files and each.path.endswith(".py")
    ]
    cases, chosen, room = Counter(map(without_parameters, tests)), [], _NEIGHBOURS
    for function in dict.fromkeys(without_parameters(test) for _, test in sorted(near)):
        if cases[function] <= room:
            chosen.append(function)
            room -= cases[function]
    return chosen


def _with_calls(report: TestReport, traced: TestReport) -> TestReport:
    results = {
        test: replace(each, covered=traced.results.get(test, each).covered) for test, each in report.results.items()
    }
    return replace(report, results=results)


async def find_flaky(runner: Runner, patch: Patch, failing: Sequence[str], again: TestReport) -> list[str]:
    """The tests that pass when run again. One that passes alone but never in the suite shows a leak of state.

    `again` is a run of them with repeats. A pass on repeat is only a hint, as the first try may have left state.
    """
    passed, repeated = again.passes, again.passed_on_repeat
    watched = [test for test in failing if test in again.results and repeated.get(test, True)]
    has_hint = any(test in passed or test in repeated for test in watched)
    count = RERUNS if has_hint else min(RERUNS, _RERUNS_UNPROMPTED)
    alone = [passed, *await _rerun(runner, patch, watched, watched, count)]
    unsteady = {test for test in failing if any(test in passed for passed in alone)}
    leaking = {test for test in unsteady if all(test in passed for passed in alone)}
    in_suite = await _rerun(runner, patch, sorted(leaking), (), RERUNS)
    return sorted(unsteady - leaking.difference(*in_suite))


async def _rerun(
    runner: Runner, patch: Patch, watched: Sequence[str], tests: Sequence[str], count: int
) -> list[set[str]]:
    """Which of the watched tests did not fail, in each of a few runs."""
    deadline = runner.seconds + _RERUN_SECONDS
    runs: list[set[str]] = []
    while watched and len(runs) < count and runner.seconds < deadline:
        report = await runner.run(patch, tests)
        runs.append(set(watched) & report.passes)
    return runs


def _matching(tests: Sequence[str], chosen: Sequence[str]) -> list[str]:
    """A file that does not import stands for the chosen test in it."""
    return [test for test in tests if any(is_within(test, one) or is_within(one, test) for one in chosen)]


def _node_id(test: str, target: Path) -> str:
    path, separator, rest = test.partition("::")
    file = (target / path).resolve()
    if not file.is_relative_to(target) or file == target:
        raise UsageError(f"the test {test!r} does not name a file or folder inside {target}")
    return file.relative_to(target).as_posix() + separator + rest
