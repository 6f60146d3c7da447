"""A Node project's `build` script and its types. Where nothing compiles the code, its syntax."""

import json
import re

from graphwright.checks.results import BUILD, SYNTAX, result, skipped
from graphwright.checks.scripts import checkable, script_findings
from graphwright.concurrency import in_thread
from graphwright.sandbox import Outcome
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Part, Site
from graphwright.toolchains.node import errors, roles
from graphwright.toolchains.node.conventions import build_command, is_build, manager_of
from graphwright.toolchains.node.manifest import MANIFEST, read_manifest, script_of, workspace_folders
from graphwright.toolchains.node.programs import HOOKS, lacking_manager

_TYPE_ERROR = re.compile(r"(?m)^(\S[^\n(:]*)[(:](\d+)[,:]\d+\)?(?::| -) error (TS\d+: .*(?:\n  .*)*)")
_CHECKS_TYPES = r"\b(?:tsc|tsgo|vue-tsc|svelte-check|next build)\b"
_MOST_BROKEN_FILES = 20


async def build(site: Site) -> Check | None:
    if await in_thread(is_left_to_start, site.part):
        return None
    commands = await in_thread(_type_check, site.part)
    if building := await in_thread(build_command, site.part.files):
        commands.insert(0, building)
    elif findings := await _syntax_findings(site):
        return result(SYNTAX, findings)
    for command in commands:
        if check := failed_build(command, await site.run(command), site):
            return check
    return result(BUILD, [], " and ".join(f"`{command}`" for command in commands)) if commands else None


def is_left_to_start(part: Part) -> bool:
    """Whether the start builds it anyway, and nothing more is to be checked."""
    return may_start(part) and any(is_build(step, part.files) for step in part.recipe.prepare) and not _type_check(part)


def may_start(part: Part) -> bool:
    return bool(part.recipe.start or read_manifest(part.files).programs or workspace_folders(part.files))


def failed_build(command: str, outcome: Outcome, site: Site) -> Check | None:
    if not (outcome.exit_code or outcome.stopped):
        return None
    if lack := lacking_manager(outcome):
        return skipped(BUILD, lack, "machine")
    output, files = errors.output_of(outcome, site), site.part.files
    if need := f"more than {site.setup.seconds:g} s" if outcome.timed_out else site.absent_need(output):
        return skipped(BUILD, f"`{command}` cannot run without {need}", "proof")
    type_errors = _TYPE_ERROR.findall(output)
    findings = [Finding(path=path, message=f"line {line}: {text}") for path, line, text in type_errors if path in files]
    if type_errors and not findings and not is_build(command, files):
        return None  # they all lie in packages, and it is our own call that found them
    return result(BUILD, findings or [errors.finding_in(f"`{command}` failed", output, files, MANIFEST)])


def _type_check(part: Part) -> list[str]:
    """Nothing if the build or the tests check the types already."""
    files, manifest = part.files, read_manifest(part.files)
    if manifest.runs(script_of(build_command(files)), _CHECKS_TYPES) or (
        part.recipe.test and manifest.runs("test", _CHECKS_TYPES)
    ):
        return []
    if script := next((name for name in ("typecheck", "type-check") if name in manifest.scripts), None):
        return [f"{manager_of(files)} run {script}"]
    has_sources = any(path.endswith(roles.TYPESCRIPT) and not re.search(r"[.-]d\.\w+$", path) for path in files)
    is_for_tsc = has_sources and not any(path.endswith(roles.COMPONENTS) for path in files)
    if not (is_for_tsc and "tsconfig.json" in files and "typescript" in manifest.packages):
        return []
    return [f"node_modules/.bin/tsc {'--build' if 'references' in files['tsconfig.json'] else '--noEmit'}"]


async def _syntax_findings(site: Site) -> list[Finding]:
    """One process sifts them all, as Node's own check takes a process for each file."""
    files, sandbox = site.part.files, site.setup.sandbox
    paths = await in_thread(lambda: [path for path in files if path.endswith("js") and checkable(files, [path])])
    if not paths:
        return []
    command = ["node", "--experimental-vm-modules", str(HOOKS / "syntax.cjs")]
    outcome = await sandbox.run(command, cwd=site.cwd, environment=site.environment, stdin=json.dumps(paths))
    broken = [path for path in outcome.stdout.splitlines() if path in paths][:_MOST_BROKEN_FILES]
    return await script_findings(sandbox, site.cwd, files, broken) if broken else []
