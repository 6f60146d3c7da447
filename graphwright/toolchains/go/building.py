"""`go build`, `go vet`, and starting each `main` package."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.results import BUILD, SMOKE, result, skipped
from graphwright.checks.tree import Files
from graphwright.files.scratch import PREFIX
from graphwright.phrases import counted
from graphwright.sandbox import Outcome, clip
from graphwright.state import Check, Finding
from graphwright.toolchains.base import Site
from graphwright.toolchains.compiled import (
    MOST_BINARIES,
    Diagnostic,
    arguments_after,
    key_of,
    run_logged,
    start_binaries,
)
from graphwright.toolchains.go import source
from graphwright.toolchains.go.caches import OWN_CACHE

_ERROR = re.compile(r"(?m)^(?:vet: )?(?:\./)?([^\s:][^:\n]*\.go):(\d+)(?::\d+)?: (.*(?:\n\t.*)*)")
_LACKS_C = re.compile(r'C compiler ".*" not found|"pkg-config": executable|pkg-config search path|\.h: No such file')
# Those that `go test` runs. The others also remark on code that is right, so they hold only new code.
_SURE_ANALYZERS = (
    *("atomic", "bools", "buildtag", "directive", "errorsas"),
    *("ifaceassert", "nilfunc", "printf", "stringintconv", "tests"),
)
_NO_DEBUG_DATA = "-ldflags=-w"  # as with `go run`. It takes half the time of linking
_FOR_BUILDS = {"CGO_ENABLED", "GOEXPERIMENT"}
_BINARIES = f"{PREFIX}programs"  # a name that never enters a change


def compiler_errors(output: str, files: Files) -> list[Diagnostic]:
    """Never empty: output that names no line of the project is one error."""
    found = [Diagnostic(path, int(line), message) for path, line, message in _ERROR.findall(output) if path in files]
    return list(dict.fromkeys(found)) or [Diagnostic("", 0, clip(output.strip().removeprefix("# "), 1500))]


def own_cache(site: Site) -> str | None:
    return dict(site.environment.variables).get(OWN_CACHE)


async def run_compiler(site: Site, command: str) -> tuple[Outcome, str]:
    """Only for a command that runs none of the project's code, as it may write to the project's cache."""
    if cache := own_cache(site):
        # Other settings, such as GOFLAGS or CC, can name a program.
        site = replace(site, variables={name: site.variables[name] for name in _FOR_BUILDS & site.variables.keys()})
        return await run_logged(site, f"export GOCACHE={shlex.quote(cache)}; {command}", writable=[Path(cache)])
    return await run_logged(site, command)


def _linking(site: Site, package: str, binary: str) -> str:
    """Shell code that builds a program. Go links nothing if it finds that program there already."""
    command = shlex.join(["go", "build", _NO_DEBUG_DATA, "-o", binary, package])
    if not own_cache(site):
        return command
    kept, binary = f'"$GOCACHE/{key_of(package)}"', shlex.quote(binary)
    fetch = f'mkdir -p "$(dirname {binary})"; cp {kept} {binary} 2>/dev/null'
    keep = (
        f'cmp -s {binary} {kept} || {{ copy=$(mktemp -p "$GOCACHE") && cp -p {binary} "$copy" && mv "$copy" {kept}; }}'
    )
    return f"{fetch}; {command} && {{ {keep}; true; }}"


async def build(site: Site) -> Check:
    files = site.part.files
    # With no `-o`, a lone main package leaves a binary, which may clash with a folder's name.
    command = f"go build {_NO_DEBUG_DATA} -o /dev/null ./..."
    if not any(map(source.folder_of, filter(source.is_built, files))) and source.main_folders(files):
        command = _linking(site, ".", f"{_BINARIES}/main")
    outcome, log = await run_compiler(site, f"{command} && go vet -json ./...")
    if outcome.exit_code and (lack := _LACKS_C.search(log)):
        return skipped(BUILD, f"it needs a C compiler or library that this machine lacks ({lack[0]})", "machine")
    if outcome.exit_code:
        return result(BUILD, [error.finding() for error in compiler_errors(log, files)])
    remarks = list(dict.fromkeys(_vet_remarks(log)))
    faults = [each for name, each in remarks if name in _SURE_ANALYZERS or not site.part.is_users(each.path)]
    if faults:
        return result(BUILD, [each.finding() for each in faults])
    return result(BUILD, [], f"`go vet` has {counted(len(remarks), 'remark')}" if remarks else "")


def _vet_remarks(log: str) -> Iterator[tuple[str, Diagnostic]]:
    for document in re.findall(r"(?ms)^\{$.*?^\}$", log):
        for analyzers in json.loads(document).values():
            for name, remarks in analyzers.items():
                for remark in remarks if isinstance(remarks, list) else ():
                    if place := re.match(r"(.*?):(\d+)", remark["posn"]):
                        yield name, Diagnostic(place[1], int(place[2]), f"go vet: {remark['message']}")


def entry_points(files: Files) -> list[str]:
    """As `go run` takes them."""
    folders = (each for each in source.main_folders(files) if not (is_aside(f"{each}/") or in_test_folder(f"{each}/")))
    return [
        f"./{folder}" if folder else "." for folder in folders if not re.match(r"(?:internal|tools|hack)\b", folder)
    ]


async def start(site: Site) -> Check | None:
    stated, commands = site.part.recipe.start, {}
    runs: dict[str, list[str]] = {package: [] for package in entry_points(site.part.files)[:MOST_BINARIES]}
    words = arguments_after(stated, "go run")
    if words and not words[0].startswith("-"):
        package = posixpath.normpath(posixpath.dirname(words[0]) if words[0].endswith(".go") else words[0])
        runs[package if package == "." else f"./{package}"] = [word for word in words[1:] if not word.endswith(".go")]
    elif stated:
        commands[stated] = stated
    for number, (package, arguments) in enumerate(runs.items()):
        binary = f"{_BINARIES}/{number}/{posixpath.basename(package).strip('.') or 'main'}"
        outcome, log = await run_compiler(site, _linking(site, package, binary))
        shown = shlex.join(["go", "run", package, *arguments])
        if outcome.exit_code and package in entry_points(site.part.files):
            return skipped(SMOKE, "it does not compile", "proof")
        if outcome.exit_code:
            return result(SMOKE, [Finding(path="", message=f"`{shown}` fails: {clip(log.strip(), 1500)}")])
        commands[shown] = shlex.join([binary, *arguments])
    return await start_binaries(site, commands) if commands else None
