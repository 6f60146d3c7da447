"""Why a turn ends before the model says that it is done."""

from collections.abc import Sequence

from graphwright.agent.services import Budgets
from graphwright.agent.state import AgentState, Stop

REPEATS = 3


def stop(reason: Stop, message: str) -> AgentState:
    return {"stop_reason": reason, "errors": [message]}


def out_of_time(budgets: Budgets) -> AgentState:
    return stop("time", f"the budget of {budgets.seconds:g} seconds is spent")


def is_repeating(calls: Sequence[Sequence[str]]) -> bool:
    """Whether the last call gave its result for the third time: in a row, or on a draft in the same state.

    A check that passes after each of three different edits is progress, not repetition.
    """
    in_a_row = [call for call, _ in calls[-REPEATS:]] == [calls[-1][0]] * REPEATS
    return in_a_row or calls.count(calls[-1]) >= REPEATS
