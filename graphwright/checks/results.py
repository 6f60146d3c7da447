"""The checks' names, and how a check's result is put together."""

from collections.abc import Sequence

from graphwright.state import Check, Finding, Gap

SYNTAX, DATA, NAMES, IMPORTS, FAIR_PLAY = "syntax", "data files", "names", "imports", "fair play"
DEPENDENCIES, BUILD, SMOKE = "dependencies", "build", "smoke run"
USER_TESTS, COMMAND, OWN_TESTS = "your tests", "your check", "the project's tests"
EXAMPLES, MODEL_TESTS = "stated examples", "model's tests"
WORDING, COVERAGE = "stated details", "coverage"
PLANNED, NEW_BEHAVIOUR = "planned files", "new behaviour"
HOST = "host's checks"
ONLY_WITHHOLD_PROOF = {WORDING, NEW_BEHAVIOUR}  # the code may be right though they fail

_DETAILED_FINDINGS = 20


def result(name: str, findings: Sequence[Finding], summary: str = "", passed: int = 0) -> Check:
    """A check that ran. It failed if it found anything."""
    kept = [finding.copy() for finding in findings]
    for finding in kept[_DETAILED_FINDINGS:]:  # the rest are still named, in one line each
        finding["message"] = finding["message"].partition("\n")[0]
    if findings:
        summary = summary or f"{len(findings)} found"
    return Check(name=name, outcome="failed" if findings else "passed", summary=summary, passed=passed, findings=kept)


def with_addresses(check: Check, addresses: dict[str, str]) -> Check:
    return check | {"addresses": addresses} if addresses else check


def skipped(name: str, reason: str, gap: Gap | None = None) -> Check:
    check = Check(name=name, outcome="skipped", summary=reason, passed=0, findings=[])
    if gap:
        check["gap"] = gap
    return check


def describe(checks: Sequence[Check]) -> list[str]:
    """One line for each finding."""
    return [
        ": ".join(filter(None, [check["name"], each.get("test") or each["path"], each["message"].partition("\n")[0]]))
        for check in checks
        for each in check["findings"]
    ]
