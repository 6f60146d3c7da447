"""For a model too weak to referee: whether independent samples of its code outvote its tests.

Such a model cannot count, sort or hash in its head, so one test in six expects a wrong value. Its code does compute.
"""

import re
from collections.abc import Sequence

from graphwright.checks import results
from graphwright.checks.tree import Files
from graphwright.state import Check, Finding
from graphwright.toolchains.python.roles import is_source

ENOUGH = 2  # samples besides the one that is kept
OUTVOTED = f"{ENOUGH + 1} independent samples of the code agree on another result"
_REFUSAL = re.compile(r"(?:Type|Value)Error\b")  # how Python turns down an argument that a test should not have given


def crashes(checks: Sequence[Check]) -> list[Finding]:
    """Failures in the project's own code, or of a check that we worded. They say more than a wrong guess does."""
    findings = (each for check in checks if check["name"] == results.MODEL_TESTS for each in check["findings"])
    return [each for each in findings if each["path"] or each["message"].startswith("AssertionError")]


def is_disputed(checks: Sequence[Check]) -> bool:
    """Whether all that is wrong is that the code and the model's own tests differ."""
    failed = {check["name"] for check in checks if check["outcome"] == "failed"}
    return failed == {results.MODEL_TESTS} and all(_REFUSAL.match(each["message"]) for each in crashes(checks))


def is_put_to_vote(files: Files, checks: Sequence[Check]) -> bool:
    """A sample is of one file, so it is a second opinion only where that is all the code."""
    sources = [path for path in files if is_source(path, files[path]) and not path.endswith("__init__.py")]
    return len(sources) == 1 and is_disputed(checks)


def agrees(checks: Sequence[Check], best: Sequence[Check]) -> bool:
    """Whether a sample fails the same tests as the best one, with the same values."""
    theirs, its = (
        [(each.get("test"), _outcome(each)) for c in run for each in c["findings"]] for run in (best, checks)
    )
    return theirs == its


def _outcome(finding: Finding) -> str:
    """Each sample words a refusal in its own way."""
    refusal = _REFUSAL.match(finding["message"])
    return refusal[0] if refusal else finding["message"].partition("\n")[0]


def outvotes(agreeing: int, passed: int, failed: int) -> bool:
    """Samples of one model also share mistakes, so most of the tests must be on their side."""
    return agreeing >= ENOUGH and passed > failed
