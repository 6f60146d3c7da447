"""Judge the latest attempt, keep it if it is the best so far, and decide what comes next."""

import time

from graphwright import limits
from graphwright.checks import results
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.errors import LimitError, RefusedError
from graphwright.events import FileEvent
from graphwright.judge import verdict
from graphwright.new import agreement
from graphwright.new.generation import as_artifacts, as_files, authored
from graphwright.new.judging import judge_attempt, judge_template, planned_files
from graphwright.new.services import Services
from graphwright.new.vouch import unvouched, without_unvouched
from graphwright.new.writer import Writer
from graphwright.nodes import emit
from graphwright.state import NextStep, RunState


async def verify(services: Services, state: RunState) -> RunState:
    if state["status"] == "aborted" or not services.verify:
        return _unchecked(state)
    if not state["requirement"]:
        return await _verify_template(services, state.copy())
    state = state.copy()
    async with services.keeping_work(state):
        writer = await services.writer(state)
        try:
            if not state["checks"]:
                await _try(services, state, writer, authored(state))
            elif state["candidate"]:
                await _try(services, state, writer, as_files(state["candidate"]))
        except (RefusedError, LimitError) as error:
            if not state["checks"]:
                return RunState(status="aborted", errors=[str(error)], stop_reason=str(error), next_step="done")
            state["setback"] = str(error)
    state.update(
        RunState(candidate=[], candidate_notes=[], stop_reason=state["stop_reason"] or _reason_to_stop(state, writer))
    )
    state["next_step"] = _next_step(services, state)
    if state["next_step"] == "done":
        await in_thread(_conclude, state, writer)
    return state


def _unchecked(state: RunState) -> RunState:
    """Even with no verification, a project that lacks a planned file is failing."""
    update = RunState(stop_reason=state["stop_reason"] or "verification is off", next_step="done")
    if state["status"] != "aborted" and (checks := planned_files(state, {})):
        update.update(RunState(status="failing", checks=checks, errors=[*state["errors"], *results.describe(checks)]))
    return update


async def _verify_template(services: Services, state: RunState) -> RunState:
    async with services.keeping_work(state):
        project, checks = await judge_template(services, state)
    return project.as_state() | RunState(
        status=verdict.status_of(checks),
        checks=checks,
        errors=[*state["errors"], *results.describe(checks)],
        stop_reason="with no requirement, no model is asked",
        next_step="done",
    )


async def _try(services: Services, state: RunState, writer: Writer, files: Files) -> None:
    """A rule's mend is only one more candidate, for code that is known to be wrong."""
    project, checks = await judge_attempt(services, state, writer, files)
    # A broken import is our reading of how the project is laid out, until running the code bears it out.
    is_wrong = any(check["name"] != results.IMPORTS for check in checks if check["findings"])
    if is_wrong and (mends := await writer.mends(files)):
        mended, mended_checks = await judge_attempt(services, state, writer, {**files, **mends})
        if verdict.score(mended_checks) > verdict.score(checks):
            project, checks = mended, mended_checks
            for path in mends:
                emit(FileEvent(type="file", path=path, stage="mended"))
    is_ruling = state["next_step"] in ("referee", "vouch")
    if state["checks"] and not is_ruling and not writer.prefers(checks, state["checks"]):
        if writer.is_vote(authored(state), state["checks"]) and agreement.agrees(checks, state["checks"]):
            state["agreeing"] += 1
        state["setback"] = "it did no better: " + "; ".join(results.describe(checks)[:3])
        return
    state.update(RunState(files_to_write=as_artifacts(project.files), checks=checks, setback="", agreeing=0))
    state.update(project.as_state())
    state["errors"] = [*state["errors"], *state["candidate_notes"]]


def _reason_to_stop(state: RunState, writer: Writer) -> str:
    if not verdict.to_repair(state["checks"]):
        return "nothing to repair"
    if time.time() - state["started"] > limits.REPAIR_SECONDS:
        return f"the {limits.REPAIR_SECONDS} s for repairs are spent"
    if set(unvouched(state["checks"])) & set(state["asked_to_drop"]) and not writer.is_doubted:
        return "the model cannot do without a package that nobody vouched for"
    if state["agreeing"] >= agreement.ENOUGH:
        return "other samples give the same results"
    return writer.reason_to_stop(state["attempts"], state["checks"])


def _next_step(services: Services, state: RunState) -> NextStep:
    if not state["stop_reason"]:
        state["asked_to_drop"] = unvouched(state["checks"])
        return "repair"
    if services.vouch and unvouched(state["checks"]) and state["next_step"] != "vouch":
        return "vouch"
    failed = {check["name"] for check in state["checks"] if check["outcome"] == "failed"}
    return "referee" if failed - {results.WORDING} == {results.MODEL_TESTS} and state["ruling"] is None else "done"


def _conclude(state: RunState, writer: Writer) -> None:
    checks = state["checks"]
    if state["ruling"] and state["in_doubt"]:
        reason = "those that failed are left out, as this model cannot tell whether they or the code are wrong"
        state["checks"] = checks = [*checks, results.skipped(results.MODEL_TESTS, reason, "doubt")]
    state["status"] = verdict.status_of(checks)
    files = as_files(state["files_to_write"])
    state["deleted_files"] = [path for path in writer.spec.removed if path not in files]  # a repair may restore one
    if unvouched(checks):
        state["files_to_write"] = as_artifacts(without_unvouched(files, checks))
    gaps = [check for check in checks if "gap" in check] if state["status"] == "failing" else []
    unrun = [f"{check['name']}: {check['summary']}" for check in gaps]
    state["errors"] = [*state["errors"], *(state["ruling"] or ()), *results.describe(checks), *unrun]
