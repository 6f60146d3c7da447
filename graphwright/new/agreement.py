"""For a model too weak to referee: whether independent samples of its code outvote its tests.

Such a model cannot count, sort or hash in its head, so one test in six expects a wrong value. Its code does compute.
"""

from collections.abc import Sequence

from graphwright.checks import results
from graphwright.checks.tree import Files
from graphwright.state import Check
from graphwright.toolchains.python.roles import is_source

ENOUGH = 2  # samples besides the one that is kept
OUTVOTED = f"{ENOUGH + 1} independent samples of the code agree on another result"


def crashes(checks: Sequence[Check]) -> int:
    """Failures raised in the project's own code, which say more than a wrong expected value does."""
    findings = (each for check in checks if check["name"] == results.MODEL_TESTS for each in check["findings"])
    return sum(bool(each["path"]) or "Traceback" in each["message"].partition("\n")[0] for each in findings)


def is_disputed(checks: Sequence[Check]) -> bool:
    """Whether all that is wrong is that the code and the model's own tests differ."""
    failed = {check["name"] for check in checks if check["outcome"] == "failed"}
    return failed == {results.MODEL_TESTS} and not crashes(checks)


def agrees(files: Files, checks: Sequence[Check], best_files: Files, best: Sequence[Check]) -> bool:
    """Whether an attempt that shares no source file with the best one fails the same tests with the same values.

    Where no test passes, the samples more likely share a mistake.
    """
    sources = [path for path in files if is_source(path, files[path]) and not path.endswith("__init__.py")]
    is_independent = all(files[path] != best_files.get(path) for path in sources)
    is_open = is_disputed(best) and any(check["passed"] for check in best)
    return is_independent and is_open and results.describe(checks) == results.describe(best)


def outvotes(agreeing: int, checks: Sequence[Check]) -> bool:
    """Samples of one model also share mistakes, so most of the tests must be on their side."""
    return agreeing >= ENOUGH and sum(check["passed"] - len(check["findings"]) for check in checks) > 0
