"""From the checks' results to a status, and to a ranking of attempts."""

from collections.abc import Sequence

from graphwright.checks import results as names
from graphwright.state import Check, Status

# Evidence, strongest first. No gain at one rank makes up for a loss at a rank above it.
_RANKS = (
    (names.USER_TESTS, names.COMMAND, names.OWN_TESTS),
    (names.EXAMPLES,),
    (names.PLANNED, names.SYNTAX, names.FAIR_PLAY),
    (names.DEPENDENCIES,),
    (names.BUILD,),
    (names.NAMES, names.IMPORTS, names.DATA, names.SMOKE),
    (names.HOST,),
    (names.WORDING,),
    (names.MODEL_TESTS, names.NEW_BEHAVIOUR),
)
_OFTEN_WRONG = (names.WORDING, names.MODEL_TESTS)
_SHOWN_ORDER = (
    names.PLANNED,
    *(names.SYNTAX, names.DATA, names.FAIR_PLAY, names.NAMES, names.IMPORTS, names.WORDING, names.DEPENDENCIES),
    names.BUILD,
    *(names.SMOKE, names.USER_TESTS, names.OWN_TESTS, names.EXAMPLES, names.MODEL_TESTS, names.COMMAND, names.COVERAGE),
    names.NEW_BEHAVIOUR,
    names.HOST,
)


def status_of(checks: Sequence[Check]) -> Status:
    failed = {check["name"] for check in checks if check["outcome"] == "failed"}
    if failed - names.ONLY_WITHHOLD_PROOF:
        return "failing"
    is_whole = not failed and not any("gap" in check for check in checks)
    return "verified" if is_whole and any(check["passed"] for check in checks) else "unverified"


def why_it_replaces_nothing(status: Status, checks: Sequence[Check]) -> str:
    """Empty if such work may replace the user's files."""
    if status == "failing":
        return "failing work replaces nothing"
    if lack := could_not_run(checks):
        return f"code that could not be run ({lack}) replaces nothing"
    return "work in doubt replaces nothing" if any(check.get("gap") == "doubt" for check in checks) else ""


def could_not_run(checks: Sequence[Check]) -> str:
    """What the machine lacked to run the code, if it lacked anything."""
    return next((check["summary"] for check in checks if check.get("gap") == "machine"), "")


def evidence(checks: Sequence[Check]) -> str:
    """Why the status is what it is, in one line."""
    passes = [_line(check) for check in checks if check["passed"] and check["outcome"] == "passed"]
    if status_of(checks) == "verified":
        return "; ".join(passes)
    open_points = [_line(check) for check in checks if check["outcome"] != "passed"]
    if any(check["findings"] for check in checks):
        return "; ".join(open_points)
    return "; ".join([*passes, *open_points]) or "there is no test to run"


def in_order(checks: Sequence[Check]) -> list[Check]:
    """They end in any order, as they run at once."""
    return sorted(checks, key=lambda check: _SHOWN_ORDER.index(check["name"]))


def score(checks: Sequence[Check]) -> list[int]:
    """Greater is better."""
    ranks = [[check for check in checks if check["name"] in rank] for rank in _RANKS]
    gains = [sum(check["passed"] + (check["outcome"] == "passed") for check in rank) for rank in ranks]
    faults = [-sum(len(check["findings"]) for check in rank) for rank in ranks]
    figures = gains[:2]  # among tests only passes count, as one error at import stands for any number of failures
    for gain, fault in zip(gains[2:-1], faults[2:-1], strict=True):
        figures += [bool(gain), fault]
    return [*figures, gains[-1]]


def to_repair(checks: Sequence[Check]) -> list[Check]:
    """The failed checks that the next attempt should answer: weak evidence only once the rest is in order."""
    failed = [check for check in checks if check["outcome"] == "failed"]
    return [check for check in failed if check["name"] not in _OFTEN_WRONG] or failed


def _line(check: Check) -> str:
    return f"{check['name']}: {check['summary']}"
