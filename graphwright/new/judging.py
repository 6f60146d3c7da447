"""One attempt goes before the judge, and then before the host's own checks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from graphwright.checks import results
from graphwright.checks.pytest_run import TestReport
from graphwright.checks.tree import Files
from graphwright.concurrency import held, in_thread
from graphwright.events import CheckEvent
from graphwright.files import Change, encode_text
from graphwright.judge import baseline, verdict
from graphwright.judge.judge import Judge
from graphwright.judge.terms import Terms
from graphwright.new.bounds import completed, why_locked
from graphwright.new.derived import Completed, examples_in
from graphwright.new.generation import as_artifacts
from graphwright.new.host_checks import HostCheckError, run_host_checks
from graphwright.new.new_behaviour import new_behaviour_check
from graphwright.new.scaffold import drafts_with
from graphwright.new.services import Services
from graphwright.new.spec import Spec
from graphwright.new.staging import stage
from graphwright.new.writer import Writer
from graphwright.nodes import emit
from graphwright.state import Baseline, Check, Finding, RunState
from graphwright.toolchains.base import Setup, Site
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.registry import TOOLCHAINS


async def judge_attempt(
    services: Services, state: RunState, writer: Writer, files: Files
) -> tuple[Completed, list[Check]]:
    """The model's files are judged as a change to the folder, with the template's files in it."""
    spec, template = writer.spec, writer.spec.template
    project = await in_thread(completed, files, spec)
    spec = replace(spec, user_tests=project.user_tests)  # a repair may have moved the package that they test
    changes, disowned = await in_thread(_models_changes, services, state | project.as_state(), spec, project.files)
    needs_coverage = writer.is_doubted and not (spec.user_tests or spec.command)
    old = await _faults_before_template(services, state, spec) if template.files else None
    terms = Terms(
        requirement=spec.requirement,
        planned=spec.recipe,
        user_tests=list(spec.user_tests),
        examples=examples_in(project.files, spec),
        command=spec.command,
        disowned=disowned,
        # The judge's own baseline holds the template, and would excuse what that leaves open or breaks.
        is_job=lambda test: old is not None and test not in old["failed"],
        is_scaffold=old is not None and not old["findings"],
        further=_untested_lines if needs_coverage else await in_thread(new_behaviour_check, project.files, spec),
    )
    tools = [name for toolchain in TOOLCHAINS for name in toolchain.authoring.coverage_packages]
    setup = _setup(services, state, spec, tools if needs_coverage else [])
    async with held(partial(drafts_with, services.workspace, state.get("project"), template.changes())) as take_draft:
        judge = Judge(take_draft, setup, terms, emit, state["before"])
        judgement = await judge.examine(changes)
    state["before"] = judge.before
    # A model's own lock was not judged, so these take its place.
    locks = {path: text for path, text in judgement.locks.items() if not why_locked(path, spec)}
    project = replace(project, files=project.files | locks, derived=[*project.derived, *locks])
    checks = [*judgement.checks, *_outdated_locks(judgement.locks, spec), *planned_files(state, files)]
    checks += await in_thread(_dangling_imports, project.files, spec, checks)
    checks += await in_thread(writer.own_checks, project.files)
    checks += await _host_checks(services, state, spec, project.files, checks)
    return project.with_addresses(checks), verdict.in_order(checks)


async def judge_template(services: Services, state: RunState) -> tuple[Completed, list[Check]]:
    """With no requirement, the template's files are judged as `check` would judge them, and nothing is added."""
    spec = await in_thread(services.spec, state)
    tests = [Change(path, encode_text(path, text), None) for path, text in spec.user_tests.items()]
    tests += [Change(path, content, None) for path, content in spec.test_data.items()]
    changes = [*spec.template.changes(), *tests]
    terms = Terms(user_tests=list(spec.user_tests), command=spec.command)
    async with held(partial(drafts_with, services.workspace, state.get("project"), changes)) as take_draft:
        judgement = await Judge(take_draft, _setup(services, state, spec), terms, emit).examine()
    old = await _faults_before_template(services, state, spec)
    checks = [_less_old_faults(check, old) for check in judgement.checks]
    checks += await _host_checks(services, state, spec, spec.user_tests, judgement.checks)
    first, *others = [recipe for recipe in judgement.recipes if recipe.start] or [Recipe()]
    return Completed(dict(spec.user_tests), [], first, others), checks


async def _faults_before_template(services: Services, state: RunState, spec: Spec) -> Baseline:
    """Those of a project of the user's in the folder. They are not this run's to mend."""
    if known := state["before_template"]:
        return known
    checks: list[Check] = []
    if not spec.is_scaffold:
        judge = Judge(partial(services.workspace.draft, state.get("project")), _setup(services, state, spec))
        checks = (await judge.examine()).checks
    old = baseline.baseline_of(TestReport(), [check for check in checks if check["name"] != results.OWN_TESTS])
    old["failed"] = [each["test"] for check in checks for each in check["findings"] if "test" in each]
    state["before_template"] = old
    return old


def _less_old_faults(check: Check, old: Baseline) -> Check:
    new = [
        each for each in baseline.without_old_findings(old, check)["findings"] if each.get("test") not in old["failed"]
    ]
    if check["findings"] and not new:
        return results.skipped(check["name"], "it fails as it did before the template", "proof")
    return check


def planned_files(state: RunState, files: Files) -> list[Check]:
    findings = [
        Finding(path=path, message=f"the plan has this file, and no reply for it was usable: {reason}")
        for path, reason in state["unwritten"].items()
        if path not in files
    ]
    return [results.result(results.PLANNED, findings)] if state["unwritten"] else []


def _setup(services: Services, state: RunState, spec: Spec, extra_packages: Sequence[str] = ()) -> Setup | None:
    sandbox = services.sandbox
    return Setup(sandbox, services.target(state), spec.trust, extra_packages=extra_packages) if sandbox else None


def _models_changes(services: Services, state: RunState, spec: Spec, files: Files) -> tuple[list[Change], list[str]]:
    """What the attempt does beyond the template, and the files in the folder that are not the user's work."""
    staged, ours = stage(services.workspace, state, files)
    template, removed = spec.template.files, [path for path in spec.removed if path not in files]
    changes = [change for change in staged if change.path in files or change.path not in template]
    changes += [Change(path, None, None) for path in removed if path in template]
    # A file that the folder already holds just so is this run's work all the same, and is judged as such.
    same = [path for path in files.keys() - {change.path for change in changes} if path not in spec.user_tests]
    changes += [Change(path, encode_text(path, files[path]), None) for path in same]
    still_users = {path for path in same for each in TOOLCHAINS if each.authoring.keeps_users_lines(path)}
    return changes, [path for path in [*ours, *set(same) - still_users] if path not in template]


async def _untested_lines(site: Site) -> Check:
    return await site.part.toolchain.authoring.untested_lines(site)


def _dangling_imports(files: Files, spec: Spec, others: Sequence[Check]) -> list[Check]:
    """No test need reach a module that imports one that is gone."""
    removed = [path for path in spec.removed if path not in files]
    if not removed:
        return []
    tree = spec.with_files(files)
    named = {each["path"] for check in others if check["name"] == results.IMPORTS for each in check["findings"]}
    found = (each for toolchain in TOOLCHAINS for each in toolchain.authoring.dangling_imports(tree, removed))
    findings = [each for each in found if each["path"] not in named]
    return [results.result(results.IMPORTS, findings)] if findings else []


def _outdated_locks(locks: Files, spec: Spec) -> list[Check]:
    findings = [
        Finding(path="", message=f"{reason}, so the packages must stay as they are")
        for path, text in locks.items()
        if (reason := why_locked(path, spec)) and spec.existing.get(path, text) != text
    ]
    return [results.result(results.DEPENDENCIES, findings)] if findings else []


async def _host_checks(
    services: Services, state: RunState, spec: Spec, files: Files, others: Sequence[Check]
) -> list[Check]:
    if not services.host_checks:
        return []
    emit(CheckEvent(type="check", name=results.HOST, outcome="running", summary=""))
    try:
        check = await run_host_checks(services.host_checks, spec.with_files(files), others)
    except HostCheckError as error:
        error.files_to_write = state["files_to_write"] = as_artifacts(files)
        raise
    emit(CheckEvent(type="check", name=results.HOST, outcome=check["outcome"], summary=check["summary"]))
    return [check]
