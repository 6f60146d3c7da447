"""Installs a Go project: its modules under the package policy, and a `go` that works offline on the caches."""

import json
import posixpath
import re
from dataclasses import replace
from pathlib import Path

from graphwright.checks.results import DEPENDENCIES, result
from graphwright.concurrency import in_thread
from graphwright.files import Draft
from graphwright.sandbox import Environment
from graphwright.toolchains.base import Installed, Part, Setup
from graphwright.toolchains.compiled import NotInstalled, packages_summary, write_launcher
from graphwright.toolchains.go import caches
from graphwright.toolchains.go.needs import GO_MOD, GO_SUM, Needs, go_mod_of, provider, read_needs, users_modules
from graphwright.toolchains.go.program import Go, find_go
from graphwright.toolchains.packages import Trust, normal_name, well_known

_MAJOR = re.compile(r"/v\d+$")


async def install(part: Part, setup: Setup, draft: Draft, scratch: Path) -> Installed:
    try:
        go = await in_thread(find_go)
        needs = await in_thread(read_needs, go, part, draft)
        entry = None
        if (needs.requires or needs.external) and not _is_vendored(part):
            entry = await _dependencies(go, part, setup, needs)
    except NotInstalled as error:
        return Installed(error.check)
    theirs = json.loads(await in_thread((entry / "standard.json").read_text)) if entry else []
    standard = await caches.standard_library(go, setup.sandbox, [*needs.standard, *theirs])
    own = await caches.own_packages(go, setup, part.folder)
    return await in_thread(_installed, go, part, needs, standard, entry, own, draft, scratch)


def _is_vendored(part: Part) -> bool:
    return "vendor/modules.txt" in part.files


def _is_given(name: str, trust: Trust) -> bool:
    return normal_name(name) in trust.given("go") and name in " ".join([trust.text, *trust.allowed]).lower()


async def _dependencies(go: Go, part: Part, setup: Setup, needs: Needs) -> Path:
    users = await in_thread(users_modules, go, part)

    def is_vouched_for(module: str) -> bool:
        """By its exact spelling, since `go-uber.org` is not `go.uber.org`."""
        names = (module.lower(), _MAJOR.sub("", module).lower())
        return module in users or any(name in well_known("go") or _is_given(name, setup.trust) for name in names)

    unknown = {}
    for package in needs.external:
        if provider(package, dict(needs.requires)):
            continue
        steps = package.split("/")
        module = provider(package, filter(is_vouched_for, ("/".join(steps[: n + 1]) for n in range(len(steps)))))
        if part.is_users(GO_MOD):
            if not part.is_users(needs.imports[package]):  # else the build tells, if this system builds that file
                raise NotInstalled.fault(GO_MOD, f"it requires no module that provides {package}")
        elif module:
            needs.requires.append((module, "latest"))
        else:
            unknown["/".join(steps[:3])] = needs.imports[package]
    substitutes = (release.partition(" ")[0] for release in needs.replaced.values())
    if unknown := unknown | {name: GO_MOD for name in substitutes if not is_vouched_for(name)}:
        raise NotInstalled.unvouched(unknown)
    sums = part.users_files.get(GO_SUM, "")  # a model's sums are invented
    if doubtful := [name for name, _ in needs.requires if not is_vouched_for(name)]:
        brought = set()
        if known := [each for each in needs.requires if each[0] not in doubtful]:
            imports = {path: file for path, file in needs.imports.items() if not provider(path, doubtful)}
            entry = await caches.dependencies(go, setup.sandbox, replace(needs, requires=known, imports=imports), sums)
            brought = set((await in_thread((entry / GO_SUM).read_text)).split())
        if unknown := {name: GO_MOD for name in doubtful if name not in brought}:
            raise NotInstalled.unvouched(unknown)
    return await caches.dependencies(go, setup.sandbox, needs, sums)


def _installed(
    go: Go, part: Part, needs: Needs, standard: Path, entry: Path | None, own: Path | None, draft: Draft, scratch: Path
) -> Installed:
    go_mod = go_mod_of(go, part.files)
    locks = {} if GO_MOD in part.files else {GO_MOD: go_mod}
    built, layers, modules = {}, [standard], None
    if entry:
        built[GO_SUM], modules = entry / GO_SUM, entry / "modules"
        layers.append(entry / "compiled")
        sums = built[GO_SUM].read_text(encoding="utf-8")
        if (
            sums
            and not (part.is_users(GO_MOD) and part.is_users(GO_SUM))
            and not _holds(part.files.get(GO_SUM, ""), sums)
        ):
            locks[GO_SUM] = sums
        resolved = json.loads((entry / "requires.json").read_text())
        go_mod += "".join(
            f"\nrequire {name} {version}\n" for name, version in resolved.items() if not _names(go_mod, name)
        )
    if not _is_vendored(part):
        built[GO_MOD] = scratch / GO_MOD
        built[GO_MOD].write_text(go_mod + _workspace_lines(part, needs, go_mod), encoding="utf-8")
    first, for_the_cache = caches.reading(go, [*layers, own] if own else layers)
    launcher = write_launcher(scratch / "bin" / "go", first, go.program)
    variables = caches.offline(go, modules, "-mod=vendor" if _is_vendored(part) else "-mod=mod")
    variables |= {caches.OWN_CACHE: str(own)} if own else {}
    readable = (launcher.parent, *caches.parts_of_go(go), *for_the_cache, *filter(None, [modules]))
    used = filter(None, (provider(package, dict(needs.requires)) for package in needs.external))
    check = result(DEPENDENCIES, [], packages_summary((_MAJOR.sub("", name) for name in used), "go"))
    environment = Environment(launcher, readable, tuple(variables.items()), pinned=draft.root)
    return Installed(check, environment, built=built, locks=locks)


def _holds(offered: str, sums: str) -> bool:
    """Whether a go.sum has all these lines, and no second one for any release."""
    lines = set(offered.splitlines())
    return lines >= set(sums.splitlines()) and len({line.rpartition(" ")[0] for line in lines}) == len(lines)


def _names(go_mod: str, module: str, after: str = r"v\d") -> bool:
    return bool(re.search(rf'(?m)^\s*(?:require |replace )?"?{re.escape(module)}"?\s+{after}', go_mod))


def _workspace_lines(part: Part, needs: Needs, go_mod: str) -> str:
    """What a go.work would do, for one module alone."""
    return "".join(
        f"\nreplace {name} => {json.dumps('./' + posixpath.relpath(f'/{folder}', f'/{part.folder}'))}\n"
        for name, folder in needs.local.items()
        if folder != part.folder and not _names(go_mod, name, r"(?:\S+\s+)?=>")
    )
