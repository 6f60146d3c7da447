"""The end of a turn. Its changes are kept in the history first, so a pause, a refusal or a crash loses nothing."""

import re
from functools import partial
from itertools import takewhile

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from graphwright.agent.context import pending_calls
from graphwright.agent.permissions import RUNNING, WRITING
from graphwright.agent.services import AgentServices
from graphwright.agent.skills import SKILL_FOLDERS
from graphwright.agent.state import AgentState
from graphwright.agent.toolbox import failure, trust_in
from graphwright.agent.turn import Turn
from graphwright.agent.unseen import why_unseen
from graphwright.checks.results import describe
from graphwright.concurrency import in_thread
from graphwright.delivery import Offer
from graphwright.errors import GraphwrightError, MachineError
from graphwright.judge import verdict
from graphwright.judge.baseline import without_parameters
from graphwright.judge.judge import Judge
from graphwright.judge.terms import Terms
from graphwright.phrases import name_some
from graphwright.state import Check

_ABOUT_FAILING_TESTS = re.compile(
    r"(?is)\b(fix|mend|repair)\b.{0,40}\b(tests?|suite|ci)\b|\b(tests?|suite|ci)\b.{0,40}\b(fail\w*|pass|green|red|broken)\b"
    r"|\b(failing|broken|red)\b.{0,20}\b(tests?|suite)\b|测试"
)


async def review(services: AgentServices, state: AgentState, turn: Turn) -> AgentState:
    """Keep the draft's changes, and judge them by what happens, not by what the model says."""
    update: AgentState = {}
    try:
        await in_thread(_keep, services, turn, update)
    except MachineError:
        raise
    except GraphwrightError as error:
        return update | _not_written(state, str(error))
    if state["stop_reason"] != "done":
        stopped = f"Stopped: {state['errors'][0]}."
        return update | {"status": "aborted" if state["stop_reason"] == "error" else "failing", "report": stopped}
    # A user who took the tools that run code away does not want it run.
    if not turn.changes or (services.sandbox and set(RUNNING).isdisjoint(services.allowed)):
        return update | {"status": "unverified"}
    task = next(message.text for message in reversed(state["messages"]) if isinstance(message, HumanMessage))
    terms = Terms(task, may_change_tests=True, is_job=lambda test: _asks_to_mend(task, test))
    setup = await in_thread(services.setup, trust_in(services, state["messages"]))
    checks = (await Judge(partial(services.workspace.draft, borrow=True), setup, terms).examine(turn.changes)).checks
    status = verdict.status_of(checks)
    has_news = any(check["passed"] or check["outcome"] != "passed" for check in checks)
    report = _judgement(status, checks) if has_news else ""
    return update | {"status": status, "report": report, "checks": checks}


def _judgement(heading: str, checks: list[Check]) -> str:
    return "\n".join([f"{heading}: {verdict.evidence(checks)}", *describe(checks)[:5]])


def _keep(services: AgentServices, turn: Turn, update: AgentState) -> None:
    turn.note_changes()
    update["left_out"] = list(turn.draft.leavings())
    update["deleted"] = [change.path for change in turn.changes if change.content is None]
    turn.run.keep(turn.changes, "the changes of an agent's turn")
    update["kept_files"] = services.workspace.record(turn.run.id).kept if turn.changes else []


def _asks_to_mend(task: str, test: str) -> bool:
    path, *names = without_parameters(test).split("::")
    return bool(_ABOUT_FAILING_TESTS.search(task)) or any(name in task for name in (path.rpartition("/")[2], *names))


def _offer(services: AgentServices, state: AgentState) -> Offer:
    # A skill speaks with the user's voice, and may name packages to install: a new one needs their consent too.
    folders = tuple(f"{folder}/" for folder in SKILL_FOLDERS)
    skills = [path for path in state["kept_files"] if path.casefold().startswith(folders)]
    changes = services.workspace.kept_changes(state["run_id"])  # none, if they were applied by hand during a pause
    run = services.workspace.run(state["run_id"])
    return Offer(run, changes, state["status"], state["checks"], sensitive=skills if changes else (), is_kept=True)


async def approve(services: AgentServices, state: AgentState) -> AgentState:
    if state["status"] == "aborted" or not state["kept_files"]:
        return {"approved": False}
    offer = await in_thread(_offer, services, state)
    return {"approved": await services.delivery.consent(offer, run_id=state["run_id"], report=state["report"])}


async def write_files(services: AgentServices, state: AgentState) -> AgentState:
    """The turn's one transaction."""
    if state["status"] == "aborted" or not state["kept_files"]:
        return {}
    delivered = await services.delivery.write(await in_thread(_offer, services, state), state["approved"])
    if delivered.refusal:
        return {"status": delivered.status, "errors": [*state["errors"], delivered.refusal]}
    return {"written_files": (await in_thread(services.workspace.record, state["run_id"])).written, "kept_files": []}


async def final(services: AgentServices, state: AgentState) -> AgentState:
    """Report what happened, to the caller and, through the conversation, to the model."""
    report = _report(state)
    last = state["messages"][-1]
    answered = state["stop_reason"] == "done"
    final_answer = "\n\n".join(filter(None, [last.text.strip() if answered else "", report])) or "Nothing was changed."
    messages: list[AnyMessage] = []
    if not answered:
        messages = [*(failure(call, "Not run.") for call in pending_calls(state["messages"])), AIMessage(final_answer)]
    elif state["errors"] or not last.text.strip():
        messages = [last.model_copy(update={"content": final_answer})]
    run = services.workspace.run(state["run_id"])
    await in_thread(run.finish, state["status"], " ".join(report.split("\n")))
    return {"messages": messages, "final_answer": final_answer, "report": report, "seconds": round(state["seconds"], 2)}


def _not_written(state: AgentState, reason: str) -> AgentState:
    return {"status": "aborted", "errors": [*state["errors"], reason]}


def _report(state: AgentState) -> str:
    stopped = state["stop_reason"] != "done"
    evidence = state["report"] or (f"Stopped: {state['errors'][0]}." if stopped else "")
    if state["status"] == "aborted" and state["checks"] and evidence:  # a second status would contradict the turn's
        evidence = _judgement("The draft's checks", state["checks"])
    obstacles = "; ".join(state["errors"][stopped:])
    lines = [evidence, why_unseen(state["unseen"])]
    if stopped:
        lines.append(f"Steps taken: {state['steps']}; tool calls run: {len(state['calls'])}.")
    if state["written_files"]:
        for verb, is_gone in (("Written", False), ("Deleted", True)):
            if paths := [path for path in state["written_files"] if (path in state["deleted"]) == is_gone]:
                lines.append(f"{verb}{', though unfinished' * stopped}: {name_some(paths)}")
    elif state["errors"]:
        lines.append(f"Nothing was written: {obstacles}." if obstacles else "Nothing was written.")
    elif _tried_to_write(state["messages"]):
        lines.append("No file was changed.")
    if state["left_out"]:
        lines.append(f"Made by a command and not written, as ignored or protected: {name_some(state['left_out'])}")
    if state["kept_files"]:
        lines.append(f"The draft of {name_some(state['kept_files'])} is kept: graphwright apply {state['run_id']}")
    return "\n".join(filter(None, lines))


def _tried_to_write(messages: list[AnyMessage]) -> bool:
    this_turn = takewhile(lambda message: not isinstance(message, HumanMessage), reversed(messages))
    return any(message.name in WRITING for message in this_turn)
