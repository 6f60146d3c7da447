"""What a turn's work is worth, judged from what happened and not from what the model says."""

from collections.abc import Sequence

from graphwright.agent.state import AgentState, TestRun
from graphwright.checks.roles import is_test_config, is_test_file
from graphwright.files import Change
from graphwright.phrases import name_some
from graphwright.state import Status


def combined(earlier: TestRun | None, latest: TestRun) -> TestRun:
    """All that is known of one draft: a passing part of the suite does not take back a failure elsewhere in it."""
    if not earlier or earlier["fingerprint"] != latest["fingerprint"] or latest["proves"]:
        return latest
    mended = {*latest["passed"], *map(_file, latest["passed"])}  # a file that did not import fails under its own name
    failed = {*earlier["failed"]} - mended | {*latest["failed"]}
    return TestRun(
        fingerprint=latest["fingerprint"],
        passed=sorted({*earlier["passed"], *latest["passed"]} - failed),
        failed=sorted(failed),
        proves=earlier["proves"] and not failed,
    )


def verdict(state: AgentState, changes: Sequence[Change]) -> tuple[Status, str]:
    """The status if the changes get written, and a sentence on the evidence."""
    if state["stop_reason"] != "done":
        return "aborted" if state["stop_reason"] == "error" else "failing", f"Stopped: {state['errors'][0]}."
    tests = state["test_run"]
    if not tests or not changes:
        return "unverified", ""
    new = {change.path for change in changes if change.base is None}
    if tests["fingerprint"] != state["fingerprint"]:
        return "unverified", "The files were changed after the last test run."
    failed = set(map(_file, tests["failed"]))
    if failed - new:
        return "failing", f"Your tests fail in {name_some(sorted(failed - new))}."
    if failed:
        return "unverified", f"The model's own tests fail in {name_some(sorted(failed))}."
    if not tests["proves"]:
        return "unverified", "The whole test suite did not run."
    touched = [c.path for c in changes if is_test_config(c.path) or (is_test_file(c.path) and c.base)]
    if touched:
        return "unverified", f"The tests pass, but the turn changed {name_some(touched)}."
    written = sum(_file(test) in new for test in tests["passed"])
    return "verified", f"Tests passed: {len(tests['passed']) - written} of yours, {written} of the model's."


def _file(node_id: str) -> str:
    return node_id.partition("::")[0]
