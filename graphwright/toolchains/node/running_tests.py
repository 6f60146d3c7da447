"""Runs a Node project's tests by its own command, with hooks that make the runner report each."""

import json
import posixpath
import shlex
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from graphwright.checks.pytest_run import TestReport, TestResult, Trouble
from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.errors import GraphwrightError, MachineError
from graphwright.files import Folder
from graphwright.files.paths import is_within, join
from graphwright.sandbox import Outcome, clip
from graphwright.toolchains.base import Part, Site, TestRequest
from graphwright.toolchains.command import SCRIPT_TEST
from graphwright.toolchains.node import errors, reports, roles, runners
from graphwright.toolchains.node.manifest import MANIFEST, all_manifests, read_manifest, workspace_folders
from graphwright.toolchains.node.programs import HOOKS, lacking_manager

_WHOLE_SCRIPT = f"{MANIFEST}::{SCRIPT_TEST}"
_PROGRAMS = 'PATH="$PWD/node_modules/.bin:$PATH"'
_REPORTS = "node_modules/.test-reports"
_REPORT_BYTES = 200_000_000


def proves(files: Files, test: str) -> bool:
    names = [str(manifest.data.get("name", "")) for manifest in all_manifests(files).values()]
    path = test.partition("::")[0]
    if test == _WHOLE_SCRIPT:
        return _script_runs_tests(files) and any(
            roles.tests_the_project(files[p], names) for p in roles.test_files(files)
        )
    return path not in files or roles.tests_the_project(files[path], names)  # else it was compiled from a test


def _script_runs_tests(files: Files) -> bool:
    """As against one that only lints or prints."""
    runs_them = r"\b(?:ava|tap|tape|uvu|jasmine|karma|qunit|borp|lab|node|tsx|ts-node|playwright|cypress|test[:\w]*)\b"
    return read_manifest(files).runs("test", rf"^(?!echo\b).*{runs_them}")


async def run_tests(site: Site, request: TestRequest) -> TestReport:
    part, root = site.part, Folder(site.draft.root)
    command = await in_thread(_command, part, request)
    folder = join(part.folder, _REPORTS)
    await in_thread(root.make_folder, folder)
    hooks = {"GRAPHWRIGHT_REPORTS": str(site.draft.root / folder), "NODE_OPTIONS": _node_options(part, command)}
    outcome = await replace(site, variables=site.variables | hooks).run(command)
    if lack := lacking_manager(outcome):
        raise MachineError(lack)
    report = await in_thread(_report, site, command, outcome, folder)
    return await in_thread(_chosen, report, part, request)


def _command(part: Part, request: TestRequest) -> str:
    named = [target.partition("::")[0] for target in request.targets]
    tests = [path for path in roles.test_files(part.files) if any(is_within(path, each) for each in named)]
    # A workspace with a test script has its own runner and settings.
    homes = [each for each in workspace_folders(part.files) if "test" in read_manifest(part.files, each).scripts]
    by_home = defaultdict(list)
    for path in tests:
        home = max((each for each in homes if is_within(path, each)), key=len, default="")
        by_home[home].append(posixpath.relpath(path, home or "."))
    calls = []
    for home, paths in by_home.items():
        files, users_files = part.files.under(home), part.users_files.under(home)
        if (runner := runners.runner_of(files, paths)) is None:
            return part.recipe.test
        call = runners.command_for(runner, files, paths, users_files if request.is_guarded else None)
        calls.append(f"(cd {shlex.quote(home)} && {_PROGRAMS}; {call})" if home else call)
    if len(calls) > 1:
        calls = [*(f"{call} || failed=1" for call in calls), "exit $failed"]
    return "; ".join([_PROGRAMS, *calls]) if calls else part.recipe.test


def _node_options(part: Part, command: str) -> str:
    """`node --test` wants as many destinations as reporters, once it has two."""
    scripts = [each for manifest in all_manifests(part.files).values() for each in manifest.commands("test")]
    called = " ".join([command] if command != part.recipe.test else [command, *scripts])
    has_lone_reporter = "--test-reporter" in called and "--test-reporter-destination" not in called
    options = [
        f"--require={HOOKS / 'preload.cjs'}",
        f"--test-reporter={HOOKS / 'node_test.cjs'}",
        *["--test-reporter-destination=stdout"] * (2 if has_lone_reporter else 1),
    ]
    return " ".join(json.dumps(option, ensure_ascii=False) for option in options)


def _report(site: Site, command: str, outcome: Outcome, folder: str) -> TestReport:
    output, root = errors.output_of(outcome, site), Folder(site.draft.root)
    trouble, problem, names = None, "", []
    with suppress(OSError, GraphwrightError):  # a script may have cleared the folder
        names = sorted(root.names(folder))
    try:
        contents = {name: root.read(f"{folder}/{name}", _REPORT_BYTES) for name in names}
        report = reports.report_of([each for item in contents.items() for each in reports.records_in(*item)], site)
    except (OSError, GraphwrightError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        report, trouble, problem = TestReport(), Trouble.BROKEN, "The runner's report cannot be read."
    ending = f"`{command.rpartition('; ')[2]}` exited with code {outcome.exit_code}"
    if outcome.stopped:
        trouble, problem = (
            Trouble.TIMED_OUT if outcome.timed_out else Trouble.BROKEN,
            f"The tests were {outcome.stopped}.",
        )
    elif not (names or outcome.exit_code):
        if _is_hooked(site.part):
            trouble, problem = Trouble.STOPPED_EARLY, f"{ending} before the runner had reported any test."
        else:
            report.results[_WHOLE_SCRIPT] = TestResult(_WHOLE_SCRIPT, "passed")
    elif not names and not _is_hooked(site.part):
        failure = reports.failure(_WHOLE_SCRIPT, "error", output, site)
        report.results[_WHOLE_SCRIPT] = replace(failure, outcome="failed", message=f"{ending}: {failure.message}")
    elif outcome.exit_code and not (report.failures or problem):
        trouble, problem = Trouble.STOPPED_EARLY, f"{ending}: {errors.cause_in(output)}"
    return replace(
        report,
        problem=problem,
        trouble=trouble,
        output=clip(output, 20_000) or ending,
        exit_code=outcome.exit_code,
        refused_tcp=outcome.refused_tcp,
    )


def _is_hooked(part: Part) -> bool:
    return runners.is_scripted(read_manifest(part.files))


def _chosen(report: TestReport, part: Part, request: TestRequest) -> TestReport:
    """Whole files are run, so the tests that were not asked for are dropped here."""

    def is_wanted(test: str) -> bool:
        path = test.partition("::")[0]
        is_target = (
            is_within(test, target) or test.startswith((f"{target}::", f"{target}[")) or target.startswith(f"{test}::")
            for target in request.targets
        )
        return path not in request.without and (not request.targets or test == _WHOLE_SCRIPT or any(is_target))

    return replace(
        report,
        results={test: each for test, each in report.results.items() if is_wanted(test)},
        collection_errors=[each for each in report.collection_errors if is_wanted(each.node_id)],
        deselected=[] if request.targets else [path for path in _unrun(report, part) if is_wanted(path)],
    )


def _unrun(report: TestReport, part: Part) -> list[str]:
    """The user's test files that gave no result, after a change to a file that can choose among them."""
    choosers = [path for path in part.files if posixpath.basename(path).startswith((MANIFEST, "vite.config."))]
    if all(map(part.is_users, choosers)):
        return []
    ran = {each.path for each in (*report.results.values(), *report.collection_errors)}
    return [path for path in roles.test_files(part.users_files) if path not in ran]
