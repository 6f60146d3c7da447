"""Installs a Rust project: its crates under the package policy, and a `cargo` that works offline on the caches."""

import re
import shlex
from pathlib import Path

from graphwright.checks.results import DEPENDENCIES, result
from graphwright.concurrency import in_thread
from graphwright.errors import MachineError
from graphwright.files import Draft
from graphwright.files.paths import join
from graphwright.sandbox import Environment
from graphwright.toolchains.base import Installed, Part, Setup
from graphwright.toolchains.compiled import NotInstalled, packages_summary, write_launcher
from graphwright.toolchains.packages import normal_name
from graphwright.toolchains.rust import caches
from graphwright.toolchains.rust.manifests import (
    LOCK,
    MANIFEST,
    Dependency,
    Table,
    dependencies_in,
    outline,
    parsed,
    read_manifests,
    table,
    without,
)
from graphwright.toolchains.rust.program import Rust, find_rust


async def install(part: Part, setup: Setup, draft: Draft, scratch: Path) -> Installed:
    try:
        rust = await in_thread(find_rust, part.files)
        manifests = await in_thread(read_manifests, part.files)
        for manifest in manifests.values():
            for package in (table(manifest, "package"), table(manifest, "workspace", "package")):
                rust.require(version if isinstance(version := package.get("rust-version"), str) else "")
        wanted = await in_thread(_from_registries, part, manifests)
        crates = target = None
        if wanted:
            crates = await _downloaded(rust, part, setup, manifests, wanted)
            crates = await _by_offered_lock(rust, part, manifests, crates) or crates
            target = await caches.compiled(rust, setup.sandbox, outline(manifests), crates)
        place = setup.sandbox.fixed_place or draft.root
        environment = await in_thread(_environment, rust, draft.root, place / part.folder, crates, target, scratch)
        lock = await caches.lock_for(rust, outline(manifests, is_named=True), crates, part.users_files.get(LOCK, ""))
    except NotInstalled as error:
        return Installed(error.check)
    await in_thread((scratch / LOCK).write_text, lock, encoding="utf-8")
    check = result(DEPENDENCIES, [], packages_summary((each.name for each in wanted), "rust"))
    is_users_choice = LOCK not in part.users_files and MANIFEST in part.users_files  # a library often has no lock
    is_needless = parsed(lock) == parsed(part.files[LOCK]) if LOCK in part.files else is_users_choice
    locks = {} if is_needless else {LOCK: lock}
    return Installed(check, environment, built={LOCK: scratch / LOCK}, locks=locks)


def _users_dependencies(part: Part) -> list[Dependency]:
    paths = (path for path in part.users_files if path.rpartition("/")[2] == MANIFEST)
    return [each for path in paths for each in dependencies_in(path, parsed(part.users_files[path]))]


def _from_registries(part: Part, manifests: dict[str, Table]) -> list[Dependency]:
    """All others must lie in the project's own folder."""
    every = [each for path, manifest in manifests.items() for each in dependencies_in(path, manifest)]
    for each in every:
        if each.is_from_a_url or (each.folder is not None and join(each.folder, MANIFEST) not in manifests):
            raise NotInstalled.from_elsewhere(each.name, each.manifest, is_users=each in _users_dependencies(part))
    return [each for each in every if each.folder is None]


async def _downloaded(
    rust: Rust, part: Part, setup: Setup, manifests: dict[str, Table], wanted: list[Dependency]
) -> Path:
    """A name that nobody vouched for may still be one that a known crate depends on."""
    users = {(each.name, each.spec.get("registry")) for each in _users_dependencies(part)}
    lock = part.users_files.get(LOCK, "")  # a model's may be invented
    doubtful = []
    for each in wanted:
        if (each.name, each.spec.get("registry")) in users:
            continue
        if "registry" in each.spec and each.spec["registry"] not in {registry for _, registry in users}:
            raise NotInstalled.fault(each.manifest, f"{each.name} names a registry that you have not used here")
        # The registry takes `a-b` and `a_b` for one name, and `a--b` for another.
        if not setup.trust.allows(each.name, "rust") or re.search(r"[-_]{2}", each.name):
            doubtful.append(each)
    if doubtful:
        brought = set()
        if len(doubtful) < len(wanted):
            known = await caches.downloaded(rust, without(outline(manifests), {d.name for d in doubtful}), lock)
            brought = {
                normal_name(c["name"]) for c in caches.from_registries(await in_thread((known / LOCK).read_text))
            }
        if unknown := {each.name: each.manifest for each in doubtful if normal_name(each.name) not in brought}:
            raise NotInstalled.unvouched(unknown)
    return await caches.downloaded(rust, outline(manifests), lock)


async def _by_offered_lock(rust: Rust, part: Part, manifests: dict[str, Table], chosen: Path) -> Path | None:
    """The crates of a model's lock, if Cargo confirms each. A lock only picks among versions, and adds no look-up."""
    if LOCK not in part.files or part.is_users(LOCK):
        return None
    offered = caches.from_registries(part.files[LOCK])
    own = caches.from_registries(await in_thread((chosen / LOCK).read_text))
    sources = [each["source"] for each in own]
    if not offered or offered == own or not all("checksum" in each and each["source"] in sources for each in offered):
        return None
    try:
        crates = await caches.downloaded(rust, outline(manifests), part.files[LOCK])
    except (NotInstalled, MachineError):
        return None
    return crates if caches.from_registries(await in_thread((crates / LOCK).read_text)) == offered else None


def _environment(
    rust: Rust, root: Path, folder: Path, crates: Path | None, target: Path | None, scratch: Path
) -> Environment:
    """Each run has a CARGO_HOME of its own, and each draft its own copy of `target`."""
    first = ['export CARGO_HOME="$HOME/.cargo"; mkdir -p "$CARGO_HOME"']
    if crates and target:
        first += [
            f'ln -sf {shlex.quote(str(crates / "config.toml"))} "$CARGO_HOME"',
            f'[ -d "$CARGO_TARGET_DIR" ] || cp -RPp {shlex.quote(str(target / "target"))} "$CARGO_TARGET_DIR"',
        ]
    launcher = write_launcher(scratch / "bin" / "cargo", "\n".join(first), rust.program("cargo"))
    variables = caches.offline(rust) | {"CARGO_TARGET_DIR": str(folder / "target")}
    readable = (launcher.parent, *rust.readable, *filter(None, [crates, target]))
    return Environment(launcher, readable, tuple(variables.items()), pinned=root)
