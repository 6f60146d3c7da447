"""A Node project's recipe, from its manifest."""

import posixpath
import re
import shlex
import shutil
from dataclasses import replace

from graphwright.checks.conventions import is_aside
from graphwright.checks.tree import Files
from graphwright.toolchains.base import Role
from graphwright.toolchains.node import roles, runners
from graphwright.toolchains.node.layout import SERVERS
from graphwright.toolchains.node.manifest import (
    LOCKS,
    PNPM_WORKSPACE,
    Manifest,
    all_manifests,
    lock_of,
    read_manifest,
    script_of,
    workspace_folders,
)
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.settings import settings_steps
from graphwright.toolchains.web.browser import SERVE_FILES

_PAGE_SERVER = r"\b(?:vite(?! build)|parcel(?! build)|react-scripts start|webpack[ -](?:serve|dev-server)|ng serve)\b"
_FILE_SERVER = r"\b(?:serve|http-server|live-server|lite-server|browser-sync|http\.server|open)\b"
_COMPILES = r"\b(?:tsc|tsup|rollup|esbuild|babel|webpack|unbuild|build|compile)\b"
_SERVER_SCRIPTS = ("start:prod", "start:dev", "serve", "server")  # for a server that has no `start` or `dev`
_RUNS_FILE = re.compile(r"\bnode (?:-\S+ )*([\w./-]+)")
_HOMES = ("index.html", "public/index.html", "src/index.html")


def recipe_for(files: Files, declared: Recipe) -> Recipe:
    manifest, manager = read_manifest(files), manager_of(files)
    start = declared.start or _start(files, manifest, manager)
    if not start and (page := plain_page(files, manifest, start)):
        start = f"{SERVE_FILES} --directory {posixpath.dirname(page)}".removesuffix(" --directory ")
    prepare = declared.prepare or tuple(settings_steps(files))
    build = build_command(files)
    if build and not any(is_build(step, files) for step in prepare) and _runs_built_files(files, manifest, start):
        prepare = (*prepare, build)
    has_packages = any(each.packages for each in all_manifests(files).values())
    return replace(
        declared,
        install=(f"{manager} install",) if has_packages else (),
        prepare=prepare,
        test=declared.test or _test(files, manifest, manager),
        start=start,
    )


def manager_of(files: Files) -> str:
    manager = LOCKS.get(lock_of(files) or "", "npm")
    is_yarn_2 = manager == "yarn" and "\n__metadata:" in files["yarn.lock"]
    return manager if shutil.which(manager) and not is_yarn_2 else "npm"


def build_command(files: Files) -> str:
    """The `build` script; else a `prepare` script that compiles, as an installation runs it; else the workspaces'."""
    manifest, manager = read_manifest(files), manager_of(files)
    if "build" in manifest.scripts:
        return f"{manager} run build"
    if manifest.runs("prepare", _COMPILES):
        return f"{manager} run prepare"
    has_members_to_build = any("build" in read_manifest(files, each).scripts for each in workspace_folders(files))
    return _in_each_workspace(files, "build") if has_members_to_build else ""


def _in_each_workspace(files: Files, script: str) -> str:
    if PNPM_WORKSPACE in files:
        return f"pnpm run --recursive --if-present {script}"
    return f"npm run {script} --workspaces --if-present"


def is_build(step: str, files: Files) -> bool:
    return script_of(step) == (script_of(build_command(files)) or "build")


def serves_page(manifest: Manifest, command: str) -> bool:
    """Whether a command starts a bundler's development server."""
    return bool(re.search(_PAGE_SERVER, command)) or manifest.runs(script_of(command), _PAGE_SERVER)


def is_server(files: Files, manifest: Manifest) -> bool:
    sources = (path for path in files if path.endswith(roles.CODE) and roles.role(path, None) is Role.SOURCE)
    has_framework = SERVERS & manifest.table("dependencies").keys()
    return bool(has_framework) or any(".listen(" in files[path] for path in sources if not is_aside(path))


def plain_page(files: Files, manifest: Manifest, start: str) -> str | None:
    """The page of a project that is no more than files for a browser."""
    script = script_of(start)
    only_serves_files = not start or re.search(_FILE_SERVER, manifest.scripts.get(script, start))
    if not only_serves_files or serves_page(manifest, start) or _is_library(manifest) or is_server(files, manifest):
        return None
    homes = _HOMES[:2] if "build" in manifest.scripts else _HOMES  # else `src` holds a bundler's template
    return next((home for home in homes if home in files), None)


def _is_library(manifest: Manifest) -> bool:
    return not manifest.data.get("private") and bool({"exports", "files", "types", "module"} & manifest.data.keys())


def _start(files: Files, manifest: Manifest, manager: str) -> str:
    if not _is_library(manifest):  # a library's `start` runs a demo, or a compiler that watches
        if "dev" in manifest.scripts and (manifest.runs("dev", _PAGE_SERVER) or "start" not in manifest.scripts):
            if manifest.runs("dev", _PAGE_SERVER) or is_server(files, manifest):
                return f"{manager} run dev"
        elif "start" in manifest.scripts:
            return f"{manager} start"
        script = next((name for name in _SERVER_SCRIPTS if name in manifest.scripts), None)
        if script and is_server(files, manifest):
            return f"{manager} run {script}"
    return shlex.join(["node", manifest.programs[0], "--help"]) if manifest.programs else ""


def _test(files: Files, manifest: Manifest, manager: str) -> str:
    if not (tests := roles.test_files(files)):
        return ""
    if "test" in manifest.scripts:
        return f"{manager} test"
    if any("test" in read_manifest(files, each).scripts for each in workspace_folders(files)):
        return _in_each_workspace(files, "test")
    runner = runners.runner_of(files, tests)
    return runners.plain_command(runner, manifest, tests) if runner else ""


def _runs_built_files(files: Files, manifest: Manifest, start: str) -> bool:
    commands = [start, *manifest.commands(script_of(start))]
    named = [*manifest.programs, *(path for command in commands for path in _RUNS_FILE.findall(command))]
    if any(not _exists(files, path) for path in named) or plain_page(files, manifest, start):
        return True
    if any(re.search(r"\b(?:next start|vite preview)\b", command) for command in commands):
        return True
    for folder, each in all_manifests(files).items():
        main = each.data.get("main")
        if (isinstance(main, str) and not _exists(files, posixpath.join(folder, main))) or _is_library(each):
            return True
    return False


def _exists(files: Files, path: str) -> bool:
    return any(posixpath.normpath(path + ending) in files for ending in ("", ".js", "/index.js"))
