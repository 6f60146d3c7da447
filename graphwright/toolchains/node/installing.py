"""Gives a draft the packages that its project declares."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

from graphwright.checks.results import DEPENDENCIES, result, skipped
from graphwright.concurrency import in_thread
from graphwright.files import Draft, Folder
from graphwright.files.paths import join
from graphwright.phrases import counted, name_some
from graphwright.sandbox import clip
from graphwright.state import Finding
from graphwright.toolchains.base import Installed, Part, Setup, Site
from graphwright.toolchains.node import offered_lock, policy
from graphwright.toolchains.node.manifest import MANIFEST, all_manifests, lock_of, read_manifest
from graphwright.toolchains.node.order import NPM_LOCK, Order, PlaceError, order_for
from graphwright.toolchains.node.programs import MissingProgramError, Node, find_node
from graphwright.toolchains.node.store import ResolutionError, Stored, stored_packages

MODULES = "node_modules"
# These write into other packages, or refuse a link that leaves the project, so they get a copy.
_NEED_A_COPY = frozenset({"next", "patch-package", "prisma"})


async def install(part: Part, setup: Setup, draft: Draft, scratch: Path) -> Installed:
    needs = await in_thread(policy.needs_of, part.files)
    if findings := await in_thread(lambda: policy.refusals(needs, policy.needs_of(part.users_files), setup.trust)):
        return Installed(result(DEPENDENCIES, findings))
    try:
        if placed := next((need for need in needs if need.place), None):
            raise PlaceError(f"{placed.name} comes from {placed.place}")
        return await _install(part, setup, draft, scratch, [need.name for need in needs])
    except MissingProgramError as error:
        return Installed(skipped(DEPENDENCIES, str(error), "machine"))
    except PlaceError as error:
        return Installed(skipped(DEPENDENCIES, f"{error}, and only a registry's packages are fetched", "doubt"))
    except ResolutionError as error:
        return Installed(result(DEPENDENCIES, [Finding(path=MANIFEST, message=str(error))]))


async def _install(part: Part, setup: Setup, draft: Draft, scratch: Path, names: list[str]) -> Installed:
    manifest = await in_thread(read_manifest, part.files)
    node = await in_thread(find_node)
    node.require(manifest.table("engines").get("node", ""), "it")
    environment_with = partial(node.environment, scratch=scratch, builds_addons="binding.gyp" in part.files)
    if not any(each.packages for each in all_manifests(part.files).values()):
        return Installed(result(DEPENDENCIES, [], "none"), await in_thread(environment_with))
    order = await in_thread(order_for, part, setup.origin)
    offered = await offered_lock.installed_by_offered_lock(part, order, node, setup.sandbox)
    stored = offered or await stored_packages(order, node, setup.sandbox)
    await in_thread(_require_engines, node, stored, list(manifest.table("dependencies")))
    await in_thread(_furnish, draft, part, order, stored)
    environment = await in_thread(environment_with, stored.folder)
    notes = _notes(part, order, stored, names)
    for script in manifest.install_scripts:
        outcome = await Site(part, setup, draft, environment).run(f"npm run --ignore-scripts {script}")
        if outcome.exit_code and not part.is_users(MANIFEST):
            message = f"the {script} script failed\n\n{clip(outcome.stdout + outcome.stderr, 1500)}"
            return Installed(result(DEPENDENCIES, [Finding(path=MANIFEST, message=message)]))
        if outcome.exit_code:
            notes.append(f"its {script} script failed offline")
    locks = await in_thread(_locks, part, stored)
    if offered and not await offered_lock.has_foreign_address(part.files[NPM_LOCK]):
        locks = {}
    elif locks and offered_lock.is_offered(part):
        notes.append(f"{NPM_LOCK} {'loses its addresses' if offered else 'is made anew, as it could not be confirmed'}")
    return Installed(result(DEPENDENCIES, [], "; ".join(notes)), environment, locks=locks)


def _require_engines(node: Node, stored: Stored, names: list[str]) -> None:
    for name in names:
        if (path := stored.folder / MODULES / name / MANIFEST).is_file():
            manifest = read_manifest({MANIFEST: path.read_text(errors="replace")})
            node.require(manifest.table("engines").get("node", ""), f"{name} {manifest.data.get('version')}")


def _notes(part: Part, order: Order, stored: Stored, names: list[str]) -> list[str]:
    notes = [f"{counted(len(set(names)), 'package')}, by {order.manager}"]
    if order.is_foreign:
        notes.append(f"versions may differ from those in {lock_of(part.users_files)}")
    if unknown := sorted({name for name in names if not policy.is_well_known(name)}):
        notes.append(f"not well known: {name_some(unknown)}")
    if stored.unbuilt:
        notes.append(f"the install script of {name_some(stored.unbuilt)} failed offline")
    return notes


def _locks(part: Part, stored: Stored) -> dict[str, str]:
    """npm's lock, for a project that has none of the user's, or whose packages have changed."""
    manifest, users_lock = read_manifest(part.files), lock_of(part.users_files)
    is_unchanged = MANIFEST in part.users_files and manifest.packages == read_manifest(part.users_files).packages
    if (is_unchanged and not offered_lock.is_offered(part)) or users_lock not in (None, NPM_LOCK):
        return {}
    lock = json.loads(stored.lock)
    own = {key: manifest.data[key] for key in ("name", "version") if key in manifest.data}
    lock["packages"][""] = own | lock["packages"].get("", {})
    return {NPM_LOCK: json.dumps(own | lock, indent=2) + "\n"}


def _furnish(draft: Draft, part: Part, order: Order, stored: Stored) -> None:
    """A real folder of links, because tools keep their caches in `node_modules`, and the store is read-only."""
    root = Folder(draft.root)
    needs_copy = _NEED_A_COPY & read_manifest(part.files).packages.keys()
    for folder in order.folders:
        source, path = stored.folder / folder / MODULES, join(part.folder, join(folder, MODULES))
        if source.is_dir() and not source.is_symlink():
            if root.status(path):
                root.remove(path)
            root.make_folder(path)
            if needs_copy:
                shutil.copytree(source, draft.root / path, symlinks=True, dirs_exist_ok=True)
            else:
                _link_all(source, draft.root / path)


def _link_all(source: Path, target: Path) -> None:
    for entry in os.scandir(source):
        link = target / entry.name
        if entry.is_symlink():  # relative, so that one to a workspace leads into the draft
            link.symlink_to(Path(entry.path).readlink())
        elif entry.is_dir() and entry.name.startswith(("@", ".bin")):
            link.mkdir()
            _link_all(Path(entry.path), link)
        elif entry.name != ".cache":
            link.symlink_to(entry.path)
