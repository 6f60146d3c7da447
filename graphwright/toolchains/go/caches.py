"""Downloaded modules and compiled packages. No project's code runs while they are made, and its runs only read them."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from graphwright.concurrency import in_thread
from graphwright.errors import MachineError
from graphwright.sandbox import Environment, Sandbox
from graphwright.sandbox.interpreters import python_paths
from graphwright.sandbox.process import scratch_folder
from graphwright.toolchains.base import Setup
from graphwright.toolchains.compiled import (
    BUILD_SECONDS,
    NotInstalled,
    cache_of,
    complaint,
    key_of,
    run_outside,
    version_of,
)
from graphwright.toolchains.go.needs import GO_MOD, GO_SUM, Needs, provider
from graphwright.toolchains.go.program import FIXED, HOW_TO_GET, Go

_PROBE = Path(__file__).with_name("cache_probe.py")
OWN_CACHE = "GRAPHWRIGHT_GOCACHE"  # the variable that names the cache of `own_packages`
_HAS_CACHE_PROGRAMS = (1, 24)
_FOR_TESTS = ("os", "reflect", "testing", "testing/internal/testdeps")
_PROJECTS_FAULT = re.compile(
    r"404 Not Found|410 Gone|unknown revision|no matching versions|checksum mismatch|errors parsing go\.mod"
    r"|declares its path as|malformed |no such file or directory|invalid version|should be v\d"
)
# Compiling and vetting run none of the code. `go vet` keeps what it learns of each import.
_COMPILE = """
date +%s >"$GOCACHE/trim.txt"
go list -e -export -deps "$@" >/dev/null
usable='{{if not (or .Error .DepsErrors (eq .Name "main"))}}import _ "{{.ImportPath}}"{{end}}'
{ echo 'package imports'; go list -e -f "$usable" "$@" | grep -v internal/; } >imports.go
go vet -json . >/dev/null
"""


def reading(go: Go, layers: Sequence[Path]) -> tuple[str, list[Path]]:
    """Shell code that gives a run a GOCACHE of its own above these, and the paths that it must be able to read."""
    own = 'export GOCACHE="${GOCACHE:-$HOME/go-build}"'
    if version_of(go.version) < _HAS_CACHE_PROGRAMS:  # thousands of links are slower, and work with any Go
        return f'{own}\n[ -d "$GOCACHE" ] || {{ {_links_to(layers)}; }}', list(layers)
    program = shlex.join([sys.executable, "-I", "-S", str(_PROBE), *map(str, layers)])
    return f"{own} GOCACHEPROG={shlex.quote(program)}", [*layers, _PROBE, *python_paths(Path(sys.executable))]


def _links_to(layers: Sequence[Path]) -> str:
    """Shell code that fills a new GOCACHE with links to read-only ones. `trim.txt` keeps Go from clearing them out."""
    links = "".join(f'cp -Rsn {shlex.quote(f"{layer}/.")} "$GOCACHE" 2>/dev/null; ' for layer in layers)
    return f'mkdir -p "$GOCACHE"; {links}rm -f "$GOCACHE/trim.txt"; date +%s >"$GOCACHE/trim.txt"'


def offline(go: Go, modules: Path | None, flags: str = "-mod=mod") -> dict[str, str]:
    variables = {**FIXED, "GOROOT": str(go.root), "GOPROXY": "off", "GOSUMDB": "off"}
    return variables | {"GOFLAGS": f"{flags} -buildvcs=false"} | ({"GOMODCACHE": str(modules)} if modules else {})


def parts_of_go(go: Go) -> tuple[Path, ...]:
    return tuple(go.root / name for name in ("bin", "pkg", "src", "lib", "go.env", "VERSION"))


async def own_packages(go: Go, setup: Setup, folder: str) -> Path | None:
    """A GOCACHE for one project's own packages. None where a later draft could not use it."""

    async def make(entry: Path) -> None:
        await in_thread((entry / "compiled").mkdir)

    if setup.sandbox.fixed_place is None or version_of(go.version) < _HAS_CACHE_PROGRAMS:
        return None
    key = key_of(go.root, go.version, setup.origin.absolute(), folder)
    try:
        entry = await cache_of("go-projects-v1").entry(key, make)
    except MachineError:  # a read-only cache
        return None
    return entry / "compiled" if os.access(entry, os.W_OK) else None


async def standard_library(go: Go, sandbox: Sandbox, packages: Sequence[str]) -> Path:
    """A GOCACHE that holds these packages. It grows as projects ask for more, since the whole takes minutes."""

    async def make(entry: Path) -> None:
        await in_thread((entry / "compiled").mkdir)
        await in_thread((entry / "done").mkdir)

    def note_done() -> None:
        for name in names:
            (entry / "done" / key_of(name)).touch()

    def lacking() -> list[str]:
        real = (name for name in {*packages, *_FOR_TESTS} if (go.root / "src" / name).is_dir())
        return sorted(name for name in real if not (entry / "done" / key_of(name)).exists())

    entry = await cache_of("go-standard-v1").entry(key_of(go.root, go.version), make)
    if names := await in_thread(lacking):
        async with scratch_folder() as folder:
            await in_thread((folder / GO_MOD).write_text, "module imports\n\ngo 1.21\n")
            await _compile(go, sandbox, folder, names, entry / "compiled")
        await in_thread(note_done)
    return entry / "compiled"


async def dependencies(go: Go, sandbox: Sandbox, needs: Needs, sums: str) -> Path:
    """A folder with `modules`, `compiled`, go.sum and requires.json. Every name in `needs` is looked up."""

    async def fill(entry: Path) -> None:
        async with scratch_folder() as folder:
            packages, standard = await _download(go, needs, sums, folder, entry)
            below = await standard_library(go, sandbox, standard)
            await in_thread((entry / "compiled").mkdir)
            await _compile(go, sandbox, folder, packages, entry / "compiled", below, entry / "modules")
            await in_thread((entry / "standard.json").write_text, json.dumps(standard))

    identity = (go.root, go.version, go.proxy, _go_mod(needs), needs.requires, needs.external, sums)
    return await cache_of("go-modules-v1").entry(key_of(*identity), fill)


def _go_mod(needs: Needs) -> str:
    """With nothing of the project's own go.mod but the releases that it asks for."""
    lines = [
        "module imports",
        f"go {needs.language}",
        *(f"require {name} {version}" for name, version in needs.requires if version != "latest"),
        *(f"replace {old} => {new}" for old, new in needs.replaced.items()),
        *(f"exclude {release}" for release in needs.excluded),
    ]
    return "\n".join([*lines, ""])


async def _download(go: Go, needs: Needs, sums: str, folder: Path, entry: Path) -> tuple[list[str], list[str]]:
    """The imported packages that exist, and the standard ones that they import."""

    async def run(*arguments: str, **variables: str) -> str:
        settings = go.download_variables(entry / "modules") | variables
        outcome = await run_outside([str(go.program), *arguments], folder, settings)
        if not outcome.exit_code:
            return outcome.stdout
        said = complaint(outcome)
        if "requires go >=" in said:
            raise NotInstalled.lack(f"{said}: {HOW_TO_GET}")
        if _PROJECTS_FAULT.search(said):
            raise NotInstalled.fault(GO_MOD, re.sub(r"reading \w+://\S+ ", "", said))
        raise MachineError(f"Go modules cannot be downloaded: {said}")

    await in_thread((folder / GO_MOD).write_text, _go_mod(needs), encoding="utf-8")
    await in_thread((folder / GO_SUM).write_text, sums, encoding="utf-8")
    for name in (name for name, version in needs.requires if version == "latest"):
        version = await run("list", "-m", "-f", "{{.Version}}", f"{name}@latest")
        await run("mod", "edit", f"-require={name}@{version.strip()}")
    await run("mod", "graph")
    packages = []
    if providers := sorted({provider(package, dict(needs.requires)) for package in needs.external} - {""}):
        await run("mod", "download", *providers)
        # Offline, or Go would look for a module under the name of each package that does not exist.
        found = "{{if .Dir}}{{.ImportPath}}{{end}}"
        listed = await run("list", "-e", "-find", "-f", found, *needs.external, GOPROXY="off", GONOPROXY="none")
        packages = listed.split()
    imports = "".join(f'import _ "{package}"\n' for package in packages)
    await in_thread((folder / "imports.go").write_text, f"package imports\n{imports}")
    if not sums:
        await run("mod", "tidy")
    listed = await run("list", "-e", "-deps", "-f", "{{if .Standard}}{{.ImportPath}}{{end}}", ".")
    # `-e` passes over packages for other systems, and so also over a download that failed.
    if (await run("list", "-e", "-deps", "-f", "{{if not .Dir}}{{.ImportPath}}{{end}}", ".")).strip():
        await run("mod", "download")
    resolved = json.loads(await run("mod", "edit", "-json")).get("Require") or []
    await in_thread((entry / "requires.json").write_text, json.dumps({r["Path"]: r["Version"] for r in resolved}))
    await in_thread(lambda: (entry / GO_SUM).write_bytes((folder / GO_SUM).read_bytes()))
    return packages, listed.split()


async def _compile(
    go: Go,
    sandbox: Sandbox,
    folder: Path,
    packages: Sequence[str],
    cache: Path,
    below: Path | None = None,
    modules: Path | None = None,
) -> None:
    """What does not compile is left out, and the project's own build then says why."""
    if not packages:
        return
    script = f'{_links_to([below])}\n{_COMPILE}\nfind "$GOCACHE" -type l -delete' if below else _COMPILE
    await sandbox.run(
        ["/bin/sh", "-c", script, "sh", *packages],
        cwd=folder,
        environment=Environment(go.program, (*parts_of_go(go), *filter(None, [below, modules]))),
        writable=[cache],
        variables=offline(go, modules) | {"GOCACHE": str(cache)},
        seconds=BUILD_SECONDS,
    )
