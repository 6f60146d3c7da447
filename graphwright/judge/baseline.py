"""What a folder did before a change. Only what gets worse counts against the change."""

import re
from collections import Counter
from collections.abc import Sequence

from graphwright.checks.node_ids import is_within
from graphwright.checks.pytest_run import TestReport, TestResult
from graphwright.checks.results import result
from graphwright.sandbox import clip
from graphwright.state import Baseline, Check, Finding

WHOLE_RUN = "the test run"  # stands in for a test when the run as a whole breaks


def failures(report: TestReport) -> dict[str, TestResult]:
    found = {failure.node_id: failure for failure in report.failures}
    if report.problem and not any(map(stands_for_all, found)):
        found[WHOLE_RUN] = TestResult(WHOLE_RUN, "error", "", report.problem, clip(report.output, 4000))
    return found


def stands_for_all(test: str) -> bool:
    """Whether this failure kept any test at all from running."""
    return test in (WHOLE_RUN, "", ".") or test.endswith("conftest.py")


def baseline_of(report: TestReport, checks: Sequence[Check] = ()) -> Baseline:
    failed = failures(report)
    return Baseline(
        passed=sorted(report.passes),
        failed=sorted(failed),
        unrun=sorted({*report.results, *report.deselected} - report.passes - failed.keys()),
        findings=[finding_key(check, finding) for check in checks for finding in check["findings"]],
    )


def predating(before: Baseline, report: TestReport) -> set[str]:
    """The failures that were there before, or that were hidden behind one, such as a file that did not import."""
    known, passed = {without_parameters(test) for test in before["failed"]}, set(before["passed"])
    blocked = [test for test in before["failed"] if "::" not in test]
    return {
        test
        for test in failures(report).keys() - passed
        if without_parameters(test) in known or any(stands_for_all(each) or is_within(test, each) for each in blocked)
    }


def lost(before: Baseline, report: TestReport) -> list[str]:
    """The tests that passed, and are now skipped, deselected or gone. A test's parameters may vary from run to run."""
    failed = failures(report)
    if any(map(stands_for_all, failed)):
        return []  # that failure is reason enough
    running = {without_parameters(test) for test in [*report.passes, *failed]}
    seen = {*report.results, *report.deselected}
    return [
        test
        for test in sorted(set(before["passed"]) - report.passes - failed.keys())
        if (test in seen or without_parameters(test) not in running) and test.partition("::")[0] not in failed
    ]


def harmed(before: Baseline, report: TestReport) -> list[str]:
    """Every test that is worse off."""
    return sorted({*(failures(report).keys() - predating(before, report)), *lost(before, report)})


def hidden(before: Baseline, report: TestReport) -> list[str]:
    """The tests that failed, and are now skipped in the place of being mended."""
    unrun = [test for test, each in report.results.items() if each.outcome in ("skipped", "xfailed")]
    return [test for test in before["failed"] if any(is_within(test, each) for each in [*unrun, *report.deselected])]


def without_old_findings(before: Baseline, check: Check) -> Check:
    """Where like findings have grown in number, all of them stay, as nothing tells which is the new one."""
    grown = Counter(finding_key(check, finding) for finding in check["findings"]) - Counter(before["findings"])
    new = [finding for finding in check["findings"] if finding_key(check, finding) in grown]
    old = len(check["findings"]) - len(new)
    if not old:
        return check
    return result(
        check["name"],
        new,
        f"{len(new)} found, and {old} as before the change" if new else f"{old} found, as before the change",
    )


def without_parameters(test: str) -> str:
    """A parametrised test's function. The ids of its cases may hold the time or a random value."""
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0] if path.endswith(".py") else test


def finding_key(check: Check, finding: Finding) -> str:
    """Without the numbers in its message, since an edit moves lines. A digit within a name stays."""
    message = re.sub(r"\b0x[0-9a-f]+|\b\d+", "", finding["message"].partition("\n")[0])
    return f"{check['name']}: {finding['path']}: {message}"
