"""Starts a Node project: its `bin` entries, then its server or its page."""

import json
import posixpath
import re
import shlex
from dataclasses import replace

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.results import BUILD, SMOKE, result, skipped, with_addresses
from graphwright.checks.starting import SERVER_SECONDS, Started, start_program
from graphwright.concurrency import gather, in_thread
from graphwright.files.paths import join
from graphwright.phrases import name_some
from graphwright.sandbox import Loopback
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Role, Site
from graphwright.toolchains.node import conventions, errors, roles
from graphwright.toolchains.node.building import failed_build, is_left_to_start, may_start
from graphwright.toolchains.node.manifest import MANIFEST, read_manifest, workspace_folders
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.settings import is_setting, variables_of
from graphwright.toolchains.web import browser

_MOST_PROGRAMS = 8
_ROUTE = re.compile(r"""\.get\(\s*['"`](/[\w/.-]*)['"`]\s*,""")
_MOUNT = re.compile(r"""\.use\(\s*['"`](/[\w/-]*\w)['"`]\s*,""")
# Node ends an uncaught error with its version. A program that only wants arguments exits without one.
_CRASH = re.compile(r"(?m)^Node\.js v\d|: not found$|Missing script:|^\s+at .*:\d+:\d+\)?$")


async def start(site: Site) -> Check | None:
    part = site.part
    steps = [step for step in part.recipe.prepare if not is_setting(step)]
    if all(conventions.is_build(step, part.files) for step in steps) and not await in_thread(may_start, part):
        return None
    for step in steps:
        if check := failed_build(step, await site.run(step), site):
            return check
    check = await _start_built(site)
    if not part.recipe.start:
        check = await _start_workspaces(site) or check
    if check is None and await in_thread(is_left_to_start, part):
        return result(BUILD, [], f"`{conventions.build_command(part.files)}`")
    return check


async def _start_workspaces(site: Site) -> Check | None:
    """Each app among them, alone."""
    checks: list[Check] = []
    for folder in await in_thread(workspace_folders, site.part.files):
        files = site.part.files.under(folder)
        recipe = await in_thread(conventions.recipe_for, files, Recipe("node", join(site.part.folder, folder)))
        if not recipe.start or is_aside(f"{folder}/") or in_test_folder(f"{folder}/") or len(checks) == _MOST_PROGRAMS:
            continue
        part = replace(site.part, recipe=recipe, files=files, users_files=site.part.users_files.under(folder))
        member = replace(site, part=part, variables=variables_of(recipe.prepare, files) | site.variables)
        if check := await _start_built(member):
            findings = [each | {"path": each["path"] and join(folder, each["path"])} for each in check["findings"]]
            addresses = {f"cd {shlex.quote(folder)} && {how}": url for how, url in check.get("addresses", {}).items()}
            check = check | {"findings": findings, "summary": f"{folder}: {check['summary']}"}
            checks.append(with_addresses(check, addresses))
    if not checks:
        return None
    # One that failed, else one that leaves a gap, stands for them all.
    worst = max(checks, key=lambda check: (check["outcome"] == "failed", "gap" in check, check["outcome"] != "passed"))
    addresses = {command: url for check in checks for command, url in check.get("addresses", {}).items()}
    return with_addresses(worst | {"summary": "; ".join(check["summary"] for check in checks)}, addresses)


async def _start_built(site: Site) -> Check | None:
    files, recipe = site.part.files, site.part.recipe
    manifest = read_manifest(files)
    programs = [shlex.join(["node", path, "--help"]) for path in manifest.programs[:_MOST_PROGRAMS]]
    checks = await gather(_run(site, command, is_server=False) for command in programs)
    if trouble := next((check for check in checks if check["outcome"] != "passed"), None):
        return trouble
    if conventions.serves_page(manifest, recipe.start):
        return await browser.load_served(site, recipe.start)
    if page := await in_thread(conventions.plain_page, files, manifest, recipe.start):
        return await browser.load_files(site, posixpath.dirname(page))
    if recipe.start and recipe.start not in programs:
        return await _run(site, recipe.start, is_server=await in_thread(conventions.is_server, files, manifest))
    return checks[0] if checks else None


async def _run(site: Site, command: str, *, is_server: bool) -> Check:
    started = await start_program(
        site.setup.sandbox,
        site.environment,
        command,
        site.cwd,
        site.draft.root,
        variables=site.variables,
        is_server=is_server,
        list_pages=["echo", json.dumps(await in_thread(_routes, site))] if is_server else (),
    )
    troubles = _troubles(command, started, is_server, site)
    needs = [site.absent_need(text, started.refused_tcp) for text in troubles.values()]
    if needs and all(needs):
        return skipped(SMOKE, f"`{command}` cannot run without {needs[0]}")
    if findings := [_finding(what, text, site) for what, text in troubles.items()]:
        return result(SMOKE, findings)
    if started.pages:
        summary = f"`{command}` answers on {name_some(started.found_pages, 3) or 'its port'}"
        return with_addresses(result(SMOKE, [], summary), started.addresses(command))
    if is_server and started.exit_code is None:
        is_unseen = site.setup.sandbox.loopback is not Loopback.PRIVATE
        why = "only bubblewrap lets its pages be asked for" if is_unseen else f"it opened no port in {SERVER_SECONDS} s"
        return skipped(SMOKE, f"`{command}` runs, but {why}")
    return result(SMOKE, [], f"`{command}` starts")


def _troubles(command: str, started: Started, is_server: bool, site: Site) -> dict[str, str]:
    """What went wrong, with the output for each."""
    troubles = {f"GET {page} gives 500": text for page, text in started.errors.items()}
    has_crashed = _CRASH.search(started.output)
    if started.exit_code and (has_crashed or (is_server and not read_manifest(site.part.files).programs)):
        troubles[f"`{command}` exited with code {started.exit_code}"] = started.output
    elif is_server and has_crashed and not any(started.pages.values()):  # a watcher outlives what it runs
        troubles[f"`{command}` crashed"] = started.output
    return troubles


def _finding(what: str, output: str, site: Site) -> Finding:
    # The probe gives paths from the top of the draft.
    folder = f"{site.part.folder}/" if site.part.folder else ""
    text = re.sub(rf"(?m)(?:^|(?<=[\s(']))(?:file://)?{re.escape(folder)}", "", output)
    return errors.finding_in(what, errors.tidy(text, site), site.part.files, "" if "GET" in what else MANIFEST)


def _routes(site: Site) -> list[str]:
    """Paths that may be pages. One that is not gives 404, which is no fault."""
    files = site.part.files
    code = [files[path] for path in files if path.endswith(roles.CODE) and roles.role(path, None) is Role.SOURCE]
    return [path for pattern in (_ROUTE, _MOUNT) for text in code for path in pattern.findall(text)][:100]
