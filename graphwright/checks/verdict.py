"""From the checks' results to a ranking of attempts, and to a status."""

from collections.abc import Sequence
from typing import Literal

from graphwright.state import Check, Finding, Status

SYNTAX, NAMES, IMPORTS, DEPENDENCIES, SMOKE = "syntax", "names", "imports", "dependencies", "smoke run"
USER_TESTS, COMMAND, EXAMPLES, MODEL_TESTS = "your tests", "your check", "stated examples", "model's tests"
WORDING, COVERAGE, FAIR_PLAY = "stated details", "coverage", "fair play"

# Evidence, strongest first. No gain at one rank makes up for a loss at a rank above it.
_RANKS = (
    (USER_TESTS, COMMAND),
    (EXAMPLES,),
    (SYNTAX, FAIR_PLAY),
    (DEPENDENCIES,),
    (NAMES, IMPORTS, SMOKE),
    (WORDING,),
    (MODEL_TESTS,),
)
_OFTEN_WRONG = (WORDING, MODEL_TESTS)
_DETAILED_FINDINGS = 20


def result(name: str, findings: Sequence[Finding], summary: str = "", passed: int = 0) -> Check:
    """A check that ran. It failed if it found anything."""
    summary = summary or (f"{len(findings)} found" if findings else "")
    outcome: Literal["failed", "passed"] = "failed" if findings else "passed"
    kept = [finding.copy() for finding in findings]
    for finding in kept[_DETAILED_FINDINGS:]:  # every failing test must be known, to be named and marked
        finding["message"] = finding["message"].partition("\n")[0]
    return Check(name=name, outcome=outcome, summary=summary, passed=passed, findings=kept)


def skipped(name: str, reason: str) -> Check:
    return Check(name=name, outcome="skipped", summary=reason, passed=0, findings=[])


def score(checks: Sequence[Check]) -> list[int]:
    """Greater is better."""
    ranks = [[check for check in checks if check["name"] in names] for names in _RANKS]
    gains = [sum(check["passed"] + (check["outcome"] == "passed") for check in rank) for rank in ranks]
    faults = [-sum(len(check["findings"]) for check in rank) for rank in ranks]
    # Among tests only passes count, as one error at import stands for any number of failures.
    return [*gains[:2], *(figure for pair in zip(gains[2:-1], faults[2:-1], strict=True) for figure in pair), gains[-1]]


def to_repair(checks: Sequence[Check]) -> list[Check]:
    """The failed checks that the next attempt should answer: weak evidence only once the rest is in order."""
    failed = [check for check in checks if check["outcome"] == "failed"]
    return [check for check in failed if check["name"] not in _OFTEN_WRONG] or failed


def status_of(checks: Sequence[Check]) -> Status:
    for check in checks:
        if check["outcome"] == "failed" and check["name"] not in _OFTEN_WRONG:
            return "failing"
        if check["outcome"] == "skipped" and check["name"] in (USER_TESTS, COMMAND):
            return "failing"
    has_gaps = any(check["name"] == COVERAGE and check["outcome"] == "skipped" for check in checks)
    is_clean = not has_gaps and all(check["outcome"] != "failed" for check in checks)
    return "verified" if is_clean and any(check["passed"] for check in checks) else "unverified"


def describe(checks: Sequence[Check]) -> list[str]:
    """One line for each finding."""
    return [
        ": ".join(filter(None, [check["name"], each.get("test") or each["path"], each["message"].partition("\n")[0]]))
        for check in checks
        for each in check["findings"]
    ]
