"""The first node: a requirement, a template or both become a list of artifacts."""

from collections.abc import Sequence
from contextlib import aclosing

from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.editing.replies import UnusableReply
from graphwright.errors import ConflictError, LimitError, ModelError, RefusedError
from graphwright.files import Draft, decode_text, safe_path
from graphwright.models import SharedBudgetError
from graphwright.new import beginning
from graphwright.new.bounds import admitted, completed, without_locked
from graphwright.new.examples.test_file import untested_examples
from graphwright.new.generation import as_artifacts, as_files, as_planned
from graphwright.new.plans import Plan
from graphwright.new.services import Services
from graphwright.new.spec import Spec
from graphwright.new.writer import Writer
from graphwright.phrases import name_some, shortened
from graphwright.state import RunState
from graphwright.toolchains.python.warming import warming
from graphwright.toolchains.registry import find_parts

_DERIVABLE = ("requirements.txt", "README.md", "test_stated_examples.py", ".lock", "lock.json", "lock.yaml", "go.sum")


async def generate_files(services: Services, job: RunState) -> RunState:
    template = await beginning.render(services, job)
    state = await in_thread(beginning.begin, services, job, template)
    async with services.keeping_work(state), services.draft(state) as draft:
        await in_thread(beginning.survey, state, draft)
        try:
            if template:
                await in_thread(beginning.lay_template, services, state, draft, template)
            await in_thread(beginning.place_tests, services, state)
            if state["requirement"]:
                await _plan_and_write(services, state, draft)
            else:
                state["files_to_write"] = as_artifacts(as_files(state["user_tests"]))
                beginning.watch(state, draft, [file["path"] for file in state["user_tests"]])
        except SharedBudgetError:
            raise
        except (UnusableReply, ModelError, ConflictError, RefusedError, LimitError) as error:
            reason = f"no usable reply: {error}" if isinstance(error, UnusableReply) else str(error)
            state.update(RunState(status="aborted", errors=[reason, *state["errors"]], stop_reason=reason))
    if state["stop_reason"] and state["files_to_write"]:
        state["kept"] = await services.keep_draft(state, "incomplete: " + state["stop_reason"])
    return state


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
    plan = without_locked(plan, writer.spec)
    spec = writer.spec = as_planned(writer.spec, plan)
    writer.planned_edits = plan.edits
    state.update(RunState(plan=plan.files, declared=plan.declared, errors=[*state["errors"], *plan.notes]))
    paths = [*plan.finished, *writer.to_ask(plan.files)]
    await in_thread(_refuse_unwritable, services, state, draft, spec, [] if plan.finished else paths, paths)
    for path in paths:
        writer.announce(path, "generated" if plan.finished else "planned")
    files = plan.finished or writer.written
    try:
        if not plan.finished:
            # A manifest of the user's may name other packages, and another index.
            may_install = services.verify and services.sandbox and not spec.existing
            async with warming(plan.declared.get("packages", ()) if may_install else (), spec.trust):
                await writer.write(plan.files, await in_thread(_texts, draft, spec, paths))
            _record_unwritten(state, writer)
        in_order = {path: files[path] for path in [*paths, *files] if path in files}
        files, notes = await in_thread(admitted, in_order, spec)
        state["errors"] = [*state["errors"], *writer.notes, *notes]
        if not (files or spec.removed):
            raise UnusableReply("; ".join(["it changes no file", *plan.notes, *writer.notes, *notes]))
        project = await in_thread(completed, files, spec)
        files = project.files
        state["errors"] += await in_thread(_notes_on_examples, files, spec)
        state.update(project.as_state() | RunState(deleted_files=spec.removed))
    except BaseException:
        files = admitted(files, spec)[0]  # what is kept of a run that was cut short obeys the template too
        raise
    finally:
        state["files_to_write"] = as_artifacts(files)
        # A repair may bring in a derived file later, and an edit made meanwhile must still show.
        derivable = (path for path in state["existing"] if path.endswith(_DERIVABLE))
        tests = (file["path"] for file in state["user_tests"])
        await in_thread(beginning.watch, state, draft, [*files, *tests, *spec.removed, *spec.moves, *derivable])


def _notes_on_examples(files: Files, spec: Spec) -> list[str]:
    if not (rows := spec.declared.get("examples")):
        return []
    parts = find_parts(spec.with_files(files), spec.existing)
    projects = [part.files for part in parts if part.toolchain.name == "python"]
    untested = [shortened(" ".join(given.split()), 80) for given in untested_examples(spec.requirement, projects, rows)]
    return [f"no test could be made of these examples: {name_some(untested, 5)}"] if untested else []


def _record_unwritten(state: RunState, writer: Writer) -> None:
    """If no file at all could be had, the run ends."""
    if writer.unwritten and not any(writer.written.values()):
        writer.written.clear()
        raise UnusableReply("; ".join(dict.fromkeys(writer.unwritten.values())))
    state["unwritten"] = writer.unwritten


def _refuse_unwritable(
    services: Services, state: RunState, draft: Draft, spec: Spec, unwritten: Sequence[str], paths: Sequence[str]
) -> None:
    """Before any body is paid for. Files that are in hand may equal those on disk, so only the write can tell."""
    for path in [*paths, *spec.moves]:
        safe_path(services.target(state), path)
    known = [*unwritten, *spec.moves, *spec.removed]
    if hidden := [path for path in known if draft.why_hidden(path) and path not in state["replaces"]]:
        raise ConflictError(
            f"{name_some(hidden)} exists, and is ignored by git or holds a secret, so it is never replaced", hidden
        )
    beginning.refuse_replacing(services, sorted({path for path in known if not spec.may_change(path)}), spec.removed)


def _texts(draft: Draft, spec: Spec, paths: Sequence[str]) -> dict[str, str]:
    origins = {path: path for path in paths if path in spec.existing and path not in spec.removed} | spec.moves
    return {path: decode_text(path, draft.read(origins[path])) for path in paths if path in origins}
