"""The first node: a requirement, a template or both become a list of artifacts."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing

from graphwright.checks.tree import Files
from graphwright.concurrency import held, in_thread
from graphwright.editing.replies import UnusableReply
from graphwright.errors import ConflictError, LimitError, ModelError, RefusedError, UsageError
from graphwright.files import Draft, decode_text, safe_path
from graphwright.models import SharedBudgetError
from graphwright.new import scaffold
from graphwright.new.bounds import admitted, completed, without_locked
from graphwright.new.examples.test_file import untested_examples
from graphwright.new.generation import as_artifacts, as_files, as_planned, checked_requirement
from graphwright.new.plans import Plan
from graphwright.new.resuming import journal_folder, thread_id
from graphwright.new.services import Services
from graphwright.new.spec import Spec
from graphwright.new.staging import stage
from graphwright.new.user_tests import load_tests, placed_tests
from graphwright.new.writer import Writer
from graphwright.phrases import name_some, shortened
from graphwright.sandbox import why_no_sandbox
from graphwright.state import RunState, no_usage
from graphwright.templates import Rendered
from graphwright.toolchains.registry import TOOLCHAINS, find_parts

_DERIVABLE = ("requirements.txt", "README.md", "test_stated_examples.py", ".lock", "lock.json", "lock.yaml", "go.sum")


async def generate_files(services: Services, job: RunState) -> RunState:
    template = await _render(services, job)
    state = await in_thread(_begin, services, job, template)
    async with services.keeping_work(state), services.draft(state) as draft:
        await in_thread(_survey, state, draft)
        try:
            if template:
                await in_thread(_lay_template, services, state, draft, template)
            await in_thread(_place_tests, services, state)
            if state["requirement"]:
                await _plan_and_write(services, state, draft)
            else:
                state["files_to_write"] = state["user_tests"]
                _watch(state, draft, as_files(state["user_tests"]))
        except SharedBudgetError:
            raise
        except (UnusableReply, ModelError, ConflictError, RefusedError, LimitError) as error:
            reason = f"no usable reply: {error}" if isinstance(error, UnusableReply) else str(error)
            state.update(RunState(status="aborted", errors=[reason, *state["errors"]], stop_reason=reason))
    if state["stop_reason"] and state["files_to_write"]:
        state["kept"] = await services.keep_draft(state, "incomplete: " + state["stop_reason"])
    return state


async def _render(services: Services, job: RunState) -> Rendered | None:
    if services.open_template:  # else `data` may be a host graph's own key
        data = job.get("data") or {}
        if not isinstance(data, Mapping) or not all(isinstance(question, str) for question in data):
            raise UsageError("data must map the template's questions to their answers")
        async with held(services.open_template) as template:
            return await template.arender(data, services.target(job).resolve().name)
    carried = job.get("rendered")
    return services.rendered or (await in_thread(Rendered.from_json, carried) if carried else None)


def _begin(services: Services, job: RunState, template: Rendered | None) -> RunState:
    """Refuse bad input, then set every key: a reused thread still holds the last run's."""
    requirement, project = checked_requirement(job.get("requirement"), may_be_empty=bool(template)), job.get("project")
    if requirement and services.gateway is None:
        raise UsageError(services.why_no_model)
    target = services.workspace.target(project)
    user_tests = load_tests(job.get("tests"), target=target, strings_from=services.tests_from)
    if (user_tests or services.check) and services.verify and services.sandbox is None:
        raise UsageError(f"your tests cannot run: {why_no_sandbox()}")
    can_run = any(toolchain.test_files(as_files(user_tests)) for toolchain in TOOLCHAINS)
    if user_tests and services.verify and not (services.check or can_run):
        names = "test_*.py, *.test.js, *.test.ts, *_test.go or *.rs"
        raise UsageError(f"none of your tests is named {names}; for any other runner, give its command with --check")
    if services.approve and thread_id() is None:
        raise UsageError("approve=True needs a checkpointer and a thread_id, or the run could never be resumed")
    return RunState(
        requirement=requirement,
        project=project,
        replaces=job.get("replaces") or {},
        journal=journal_folder(services.workspace, job) if services.has_workspace else "",
        user_tests=user_tests,
        rendered=None if services.open_template or services.rendered else job.get("rendered"),
        rendered_digest="",
        template_files=[],
        deleted_files=[],
        run_id=services.workspace.begin(services.command, requirement or "a template", project, services.group).id,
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
        before_template=None,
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
        other_parts=[],
        approved=False,
        kept=False,
    )


def _survey(state: RunState, draft: Draft) -> None:
    ours = {path for path, digest in state["replaces"].items() if draft.base(path) == digest}
    state["existing"] = [path for path in draft.paths() if path not in ours]


def _lay_template(services: Services, state: RunState, draft: Draft, template: Rendered) -> None:
    """Put its files in the draft, unless one may not replace a file of the user's."""
    if services.has_workspace and not state["rendered"]:
        state["rendered_digest"] = scaffold.store(services.workspace, state, template)
    else:
        state["rendered"] = state["rendered"] or template.to_json()
    state["errors"] = list(template.notes)
    _watch(state, draft, template.files)
    if services.has_workspace:
        changes, ours = stage(services.workspace, state, {})
        others = [change for change in changes if change.path not in ours]
        _refuse_replacing(services, services.workspace.check(others, state.get("project"), overwrite=True))
    draft.apply(template.changes())
    with Draft.take(draft.root) as seen:  # less what the template's own .gitignore hides
        state["existing"] = sorted({*state["existing"], *template.files.keys() & seen.paths()})
    state["template_files"] = sorted(template.files)


def _place_tests(services: Services, state: RunState) -> None:
    spec = services.spec(state)
    state["user_tests"] = as_artifacts(placed_tests(spec.user_tests, spec.existing, {}))


def _watch(state: RunState, draft: Draft, paths: Iterable[str]) -> None:
    """Note what these files hold now, so that the write shows an edit that the user makes meanwhile."""
    state["baseline"] = state["baseline"] | {path: draft.base(path) for path in paths}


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
            await writer.write(plan.files, await in_thread(_texts, draft, spec, paths))
            _take_stock(state, writer)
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
        await in_thread(_watch, state, draft, [*files, *spec.removed, *spec.moves, *derivable])


def _notes_on_examples(files: Files, spec: Spec) -> list[str]:
    if not (rows := spec.declared.get("examples")):
        return []
    parts = find_parts(spec.with_files(files), spec.existing)
    projects = [part.files for part in parts if part.toolchain.name == "python"]
    untested = [shortened(" ".join(given.split()), 80) for given in untested_examples(spec.requirement, projects, rows)]
    return [f"no test could be made of these examples: {name_some(untested, 5)}"] if untested else []


def _take_stock(state: RunState, writer: Writer) -> None:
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
    _refuse_replacing(services, sorted({path for path in known if not spec.may_change(path)}), spec.removed)


def _refuse_replacing(services: Services, taken: Sequence[str], removed: Sequence[str] = ()) -> None:
    if taken and not services.may_replace:
        remedy = "choose another folder with `project` (-w), or allow it with `overwrite` (--overwrite)"
        fate = "replaced" if set(taken).isdisjoint(removed) else "replaced or deleted"
        raise ConflictError(f"{name_some(taken)} would be {fate}: {remedy}", taken)


def _texts(draft: Draft, spec: Spec, paths: Sequence[str]) -> dict[str, str]:
    origins = {path: path for path in paths if path in spec.existing and path not in spec.removed} | spec.moves
    return {path: decode_text(path, draft.read(origins[path])) for path in paths if path in origins}
