"""Settle the model's own tests that still fail when repair has ended. Either they or the code are wrong."""

from collections.abc import Sequence

from graphwright.checks.results import MODEL_TESTS
from graphwright.checks.tree import Files
from graphwright.editing.replies import UnusableReply
from graphwright.errors import ModelError
from graphwright.models import SharedBudgetError
from graphwright.new import agreement
from graphwright.new.doubtful_tests import can_be_left_out, cut_short, failing_tests, left_out
from graphwright.new.generation import as_artifacts, authored
from graphwright.new.services import Services
from graphwright.new.writer import Writer
from graphwright.state import RunState


async def ruling_on(writer: Writer, files: Files, failing: Sequence[str], some_pass: bool) -> dict[str, str]:
    """The wrong tests, each with the reason. With no usable answer all of them stand."""
    try:
        return await writer.wrong_tests(files, failing, some_pass)
    except SharedBudgetError:
        raise
    except (UnusableReply, ModelError):
        return {}


async def referee(services: Services, state: RunState) -> RunState:
    checks = [check for check in state["checks"] if check["name"] == MODEL_TESTS]
    files = authored(state)
    failing = [test for test in failing_tests(checks) if can_be_left_out(files, test)]
    passed = sum(check["passed"] for check in checks)
    shortened, ended_early = cut_short(files, checks) if state["agreeing"] >= agreement.ENOUGH else (files, [])
    failing = [test for test in failing if test not in ended_early]
    is_outvoted = agreement.outvotes(state["agreeing"], passed + len(ended_early), len(failing))
    async with services.keeping_work(state):
        writer = await services.writer(state)
        wrong = await ruling_on(writer, files, failing, bool(passed or ended_early))
    if is_outvoted:
        wrong = dict.fromkeys(wrong, agreement.OUTVOTED)
    rest = left_out(shortened, wrong, writer.spec.existing)
    ruling = [f"{test} is left out: {reason}" for test, reason in wrong.items()] if rest != files else []
    ruling += [f"{test} ends before the step that fails: {agreement.OUTVOTED}" for test in ended_early]
    update = RunState(ruling=ruling, candidate=as_artifacts(rest) if ruling else [])
    update["in_doubt"] = writer.is_doubted and not is_outvoted
    return update | services.spending(state, writer.session.usage)
