"""The first node: a requirement becomes a list of artifacts."""

import time
from collections.abc import Sequence
from contextlib import aclosing

from graphwright.concurrency import in_thread
from graphwright.editing.replies import UnusableReply
from graphwright.errors import ConflictError, LimitError, ModelError, RefusedError, UsageError
from graphwright.files import Draft, decode_text, safe_path
from graphwright.models import SharedBudgetError
from graphwright.new.derived import complete
from graphwright.new.generation import as_artifacts, as_files, as_planned, checked_requirement
from graphwright.new.plans import Plan
from graphwright.new.resuming import journal_folder, thread_id
from graphwright.new.services import Services
from graphwright.new.user_tests import load_tests
from graphwright.new.writer import Writer
from graphwright.phrases import name_some
from graphwright.sandbox import why_no_sandbox
from graphwright.state import RunState, no_usage
from graphwright.toolchains.registry import TOOLCHAINS

_DERIVABLE = ("requirements.txt", "README.md", "test_stated_examples.py", ".lock", "lock.json", "lock.yaml", "go.sum")


async def generate_files(services: Services, job: RunState) -> RunState:
    state = await in_thread(_begin, services, job)
    async with services.keeping_work(state), services.draft(state) as draft:
        await in_thread(_survey, state, draft)
        try:
            await _plan_and_write(services, state, draft)
        except SharedBudgetError:
            raise
        except (UnusableReply, ModelError, ConflictError, RefusedError, LimitError) as error:
            reason = f"no usable reply: {error}" if isinstance(error, UnusableReply) else str(error)
            state.update(RunState(status="aborted", errors=[reason], stop_reason=reason))
    if state["stop_reason"] and state["files_to_write"]:
        state["kept"] = await services.keep_draft(state, "incomplete: " + state["stop_reason"])
    return state


def _begin(services: Services, job: RunState) -> RunState:
    """Refuse bad input, then set every key: a reused thread still holds the last run's."""
    requirement, project = checked_requirement(job.get("requirement")), job.get("project")
    target = services.workspace.target(project)
    user_tests = load_tests(job.get("tests"), target=target, strings_from=services.tests_from)
    if (user_tests or services.check) and services.verify and services.sandbox is None:
        raise UsageError(f"your tests cannot run: {why_no_sandbox()}")
    can_run = any(toolchain.test_files(as_files(user_tests)) for toolchain in TOOLCHAINS)
    if user_tests and services.verify and not (services.check or can_run):
        raise UsageError("none of your tests is named test_*.py; for any other runner, give its command with --check")
    if services.approve and thread_id() is None:
        raise UsageError("approve=True needs a checkpointer and a thread_id, or the run could never be resumed")
    return RunState(
        requirement=requirement,
        project=project,
        replaces=job.get("replaces") or {},
        journal=journal_folder(services.workspace, job) if services.has_workspace else "",
        user_tests=user_tests,
        run_id=services.workspace.begin(services.command, requirement, project, services.group).id,
        folder=str(target) if services.has_workspace else "",
        started=time.time(),
        status="unverified",
        usage=no_usage(),
        planner_usage=no_usage(),
        cost=0.0 if services.tariff else None,
        plan=[],
        declared={},
        derived=[],
        before=None,
        next_step="done",
        asked_to_drop=[],
        allowed=[],
        ruling=None,
        files_to_write=[],
        candidate=[],
        candidate_notes=[],
        unwritten={},
        written_files=[],
        errors=[],
        checks=[],
        baseline={},
        attempts=0,
        setback="",
        stop_reason="",
        set_up=[],
        run_command="",
        approved=False,
        kept=False,
    )


def _survey(state: RunState, draft: Draft) -> None:
    ours = {path for path, digest in state["replaces"].items() if draft.base(path) == digest}
    state["existing"] = [path for path in draft.paths() if path not in ours]


async def _plan_and_write(services: Services, state: RunState, draft: Draft) -> None:
    plan = await _planners_plan(services, state)
    writer = await services.writer(state)
    try:
        async with aclosing(writer):
            await _generate(services, state, draft, writer, plan or await writer.plan())
    finally:
        state.update(services.spending(state, writer.session.usage))


async def _planners_plan(services: Services, state: RunState) -> Plan | None:
    if services.planner is None:
        return None
    await services.writer(state)  # a model that cannot be reached shows before the plan is paid for
    planner = await services.planning_writer(services.planner, state)
    try:
        return await planner.plan()
    finally:
        state["planner_usage"] = planner.session.usage
        state.update(services.spending(state, planner.session.usage))


async def _generate(services: Services, state: RunState, draft: Draft, writer: Writer, plan: Plan) -> None:
    state["plan"] = plan.files
    state["declared"] = plan.declared
    writer.spec = as_planned(writer.spec, plan)
    paths = [*plan.finished, *writer.to_ask(plan.files)]
    await in_thread(_refuse_unwritable, services, state, draft, [] if plan.finished else paths, paths)
    for path in paths:
        writer.announce(path, "generated" if plan.finished else "planned")
    files = plan.finished or writer.written
    try:
        if not plan.finished:
            await writer.write(plan.files, await in_thread(_texts, draft, paths, state))
            _take_stock(state, writer)
        state["errors"] = [*plan.notes, *writer.notes]
        project = await in_thread(
            complete, {path: files[path] for path in [*paths, *files] if path in files}, writer.spec
        )
        files = project.files
        state.update(project.as_state())
    finally:
        state["files_to_write"] = as_artifacts(files)
        # A repair may bring in a derived file later, and an edit made meanwhile must still show.
        watched = [*files, *(path for path in state["existing"] if path.endswith(_DERIVABLE))]
        state["baseline"] = await in_thread(lambda: {path: draft.base(path) for path in watched})


def _take_stock(state: RunState, writer: Writer) -> None:
    if writer.unwritten and not any(writer.written.values()):
        writer.written.clear()
        raise UnusableReply("; ".join(dict.fromkeys(writer.unwritten.values())))
    if not writer.written:
        raise UnusableReply("; ".join(["it changes no file", *writer.notes]))
    state["unwritten"] = writer.unwritten


def _refuse_unwritable(
    services: Services, state: RunState, draft: Draft, unwritten: Sequence[str], paths: Sequence[str]
) -> None:
    """Before any body is paid for. Files that are in hand may equal those on disk, so only the write can tell."""
    for path in paths:
        safe_path(services.target(state), path)
    if hidden := [path for path in unwritten if draft.why_hidden(path) and path not in state["replaces"]]:
        raise ConflictError(
            f"{name_some(hidden)} exists, and is ignored by git or holds a secret, so it is never replaced", hidden
        )
    taken = sorted(set(unwritten).intersection(state["existing"]))
    if taken and not (services.overwrite or services.approve or services.dry_run):
        remedy = "choose another folder with `project` (-w), or allow it with `overwrite` (--overwrite)"
        raise ConflictError(f"{name_some(taken)} would be replaced: {remedy}", taken)


def _texts(draft: Draft, paths: Sequence[str], state: RunState) -> dict[str, str]:
    existing = set(state["existing"])
    return {path: decode_text(path, draft.read(path)) for path in paths if path in existing}
