"""How a run begins: its input is checked, and its draft gets the user's files and the template's."""

import time
from collections.abc import Iterable, Mapping, Sequence

from graphwright.concurrency import held, in_thread
from graphwright.errors import ConflictError, UsageError
from graphwright.files import Draft
from graphwright.new import scaffold
from graphwright.new.artifacts import artifacts_of
from graphwright.new.generation import as_files, checked_requirement
from graphwright.new.resuming import journal_folder, thread_id
from graphwright.new.services import Services
from graphwright.new.staging import stage
from graphwright.new.user_tests import load_tests, with_placed_tests
from graphwright.phrases import name_some
from graphwright.sandbox import why_no_sandbox
from graphwright.state import RunState, no_usage
from graphwright.templates import Rendered
from graphwright.toolchains.registry import TOOLCHAINS


async def render(services: Services, job: RunState) -> Rendered | None:
    if services.open_template:
        data = job.get("data") or {}
        if not isinstance(data, Mapping) or not all(isinstance(question, str) for question in data):
            raise UsageError("data must map the template's questions to their answers")
        async with held(services.open_template) as template:
            return await template.arender(data, services.target(job).resolve().name)
    carried = job.get("rendered")
    return services.rendered or (await in_thread(Rendered.from_json, carried) if carried else None)


def begin(services: Services, job: RunState, template: Rendered | None) -> RunState:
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
        agreeing=0,
        stop_reason="",
        set_up=[],
        run_command="",
        other_parts=[],
        approved=False,
        kept=False,
    )


def survey(state: RunState, draft: Draft) -> None:
    ours = {path for path, digest in state["replaces"].items() if draft.base(path) == digest}
    state["existing"] = [path for path in draft.paths() if path not in ours]


def lay_template(services: Services, state: RunState, draft: Draft, template: Rendered) -> None:
    """Put its files in the draft, unless one may not replace a file of the user's."""
    if services.has_workspace and not state["rendered"]:
        state["rendered_digest"] = scaffold.store(services.workspace, state, template)
    else:
        state["rendered"] = state["rendered"] or template.to_json()
    state["errors"] = list(template.notes)
    watch(state, draft, template.files)
    if services.has_workspace:
        changes, ours = stage(services.workspace, state, {})
        others = [change for change in changes if change.path not in ours]
        refuse_replacing(services, services.workspace.check(others, state.get("project"), overwrite=True))
    draft.apply(template.changes())
    with Draft.take(draft.root) as seen:  # less what the template's own .gitignore hides
        state["existing"] = sorted({*state["existing"], *template.files.keys() & seen.paths()})
    state["template_files"] = sorted(template.files)


def place_tests(services: Services, state: RunState) -> None:
    spec = services.spec(state)
    spec = with_placed_tests(spec, {})
    state["user_tests"] = artifacts_of(spec.user_tests, spec.test_data)


def watch(state: RunState, draft: Draft, paths: Iterable[str]) -> None:
    """Note what these files hold now, so that the write shows an edit that the user makes meanwhile."""
    state["baseline"] = state["baseline"] | {path: draft.base(path) for path in paths}


def refuse_replacing(services: Services, taken: Sequence[str], removed: Sequence[str] = ()) -> None:
    if taken and not services.may_replace:
        remedy = "choose another folder with `project` (-w), or allow it with `overwrite` (--overwrite)"
        fate = "replaced" if set(taken).isdisjoint(removed) else "replaced or deleted"
        raise ConflictError(f"{name_some(taken)} would be {fate}: {remedy}", taken)
