"""The files that a package manager is given: what a project declares of its packages, and none of its code."""

import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphwright.errors import MachineError
from graphwright.toolchains.base import Part
from graphwright.toolchains.node.conventions import manager_of
from graphwright.toolchains.node.manifest import (
    GROUPS,
    LOCKS,
    MANIFEST,
    PNPM_WORKSPACE,
    Manifest,
    all_manifests,
    lock_of,
    pnpm_workspace,
    workspace_folders,
)
from graphwright.toolchains.node.programs import MissingProgramError

NPM_LOCK = "package-lock.json"
NO_VARIABLES = "a variable in the project's .npmrc is not filled in: move that line to your own ~/.npmrc"

_TARBALL = r"https?://\S+/-/\S+\.tgz"  # how every registry names a release
_KEPT_SETTINGS = re.compile(r"(?:(?:@[\w.-]+:)?registry|//\S+:\w+|legacy-peer-deps|auto-install-peers)\s*=.*")
_MAY_NAME_A_VARIABLE = re.compile(r"\$\{|\\")  # in quotes, an escape can spell `${`
_PLACE_IN_LOCK = {
    "pnpm-lock.yaml": r"(?:tarball|repo): ([^\s,}]+)",
    "yarn.lock": rf'(?m)^\s+resolved "?(?!{_TARBALL})([^\s"]+)',
}


class PlaceError(Exception):
    """A lock names a URL, a git repository or a path outside the project."""


@dataclass(frozen=True)
class Order:
    manager: str
    files: dict[str, str]
    folders: list[str]  # that may get a `node_modules`
    is_foreign: bool = False  # npm stands in for the manager that made the project's lock
    lacks_login: bool = False  # the project's `.npmrc` takes one from a variable


def order_for(part: Part, origin: Path) -> Order:
    """A model's lock and registry settings are left out.

    So is any setting that takes a variable: a cloned project could send the user's secrets to a host of its choice.
    """
    if MANIFEST not in part.users_files:
        return _order_of_packages(part)
    settings = _registry_settings(origin / part.folder / ".npmrc")
    withheld = list(filter(_MAY_NAME_A_VARIABLE.search, settings))
    if not all(line.startswith("//") for line in withheld):  # without its registry, npm would ask the public one
        raise MachineError(NO_VARIABLES)
    order = _order_of_packages(part)
    npmrc = "\n".join(line for line in settings if line not in withheld)
    return replace(order, files=order.files | {".npmrc": npmrc}, lacks_login=bool(withheld))


def _locked_by_yarn(lock: str) -> set[str]:
    """Each `name@range` that heads an entry."""
    headings = re.findall(r"(?m)^(\S.*):\r?$", lock)
    return {each.strip('"') for heading in headings for each in heading.split(", ")}


def _order_of_packages(part: Part) -> Order:
    manifests = _bare_manifests(part)
    files = {posixpath.join(folder, MANIFEST): json.dumps(data, sort_keys=True) for folder, data in manifests.items()}
    lock = lock_of(part.users_files)
    if lock is None:
        return Order("npm", files, list(manifests))
    text = part.users_files[lock]
    if LOCKS[lock] == "npm":
        return Order("npm", files | {NPM_LOCK: bare_lock(text, list(manifests))}, list(manifests))
    if place := re.search(_PLACE_IN_LOCK[lock], text):
        raise PlaceError(f"{lock} names {place[1]}")
    users, now = all_manifests(part.users_files), all_manifests(part.files)
    is_lock_current = [each.packages for each in users.values()] == [each.packages for each in now.values()]
    if lock == "yarn.lock":  # Yarn would resolve what its lock lacks, and follow any URL that it met on the way
        is_lock_current &= {f"{name}@{spec}" for name, spec in _from_registry(now)} <= _locked_by_yarn(text)
    if is_lock_current and (manager := manager_of(part.users_files)) != "npm":
        workspace = pnpm_workspace(part.users_files)
        if workspace:
            kept = {key: workspace[key] for key in ("catalog", "catalogs", "overrides") if key in workspace}
            files[PNPM_WORKSPACE] = json.dumps(kept | {"packages": workspace_folders(part.files)})
        return Order(manager, files | {lock: text}, list(manifests))
    if any(spec.startswith(("workspace:", "catalog:")) for each in now.values() for spec in each.packages.values()):
        raise MissingProgramError(f"only {LOCKS[lock]} can install it from {lock}: `npm install -g {LOCKS[lock]}`")
    if lock == "yarn.lock" and "\n__metadata:" not in text:  # npm takes its versions from that
        files[lock] = re.sub(r"(?m)^\s+(?:resolved|integrity) .*\n", "", text)
    return Order("npm", files, list(manifests), is_foreign=True)


def _from_registry(manifests: dict[str, Manifest]) -> list[tuple[str, str]]:
    local = {each.data.get("name") for each in manifests.values() if isinstance(each.data.get("name"), str)}
    tables = (each.table(group) for each in manifests.values() for group in GROUPS if group != "peerDependencies")
    return [(name, spec) for table in tables for name, spec in table.items() if name not in local]


def _bare_manifests(part: Part) -> dict[str, dict[str, Any]]:
    """Without the project's name, so that projects with the same dependencies share an installation."""
    bare: dict[str, dict[str, Any]] = {}
    for folder, manifest in all_manifests(part.files).items():
        keys = ("peerDependenciesMeta", *(("name", "version", "bin") if folder else ("overrides", "resolutions")))
        bare[folder] = {group: manifest.table(group) for group in GROUPS if manifest.table(group)}
        bare[folder] |= {key: manifest.data[key] for key in keys if key in manifest.data}
        if not folder and isinstance(pnpm := manifest.data.get("pnpm"), dict) and "overrides" in pnpm:
            bare[folder]["pnpm"] = {"overrides": pnpm["overrides"]}
    if workspaces := workspace_folders(part.files):
        bare[""] |= {"workspaces": workspaces, "private": True}
    return bare


def _registry_settings(npmrc: Path) -> list[str]:
    with suppress(OSError):
        lines = map(str.strip, npmrc.read_text(errors="replace").splitlines())
        return list(filter(_KEPT_SETTINGS.fullmatch, lines))
    return []


def bare_lock(text: str, folders: list[str]) -> str:
    """npm's lock, with no address and no name of the project. Its checksums still hold each package."""

    def without_address(entry: dict[str, Any]) -> dict[str, Any]:
        for key in ("resolved", "version"):
            place = entry.get(key)
            if not isinstance(place, str) or (key == "version" and not re.search("[:/]", place)):
                continue
            if key == "resolved" and re.fullmatch(_TARBALL, place):
                del entry[key]
            elif place.removeprefix("file:") not in folders and not place.startswith("npm:"):
                raise PlaceError(f"the lock names {place}")
        return entry

    try:
        lock = json.loads(text, object_hook=lambda entry: without_address(entry) if _is_package(entry) else entry)
        root = lock.get("packages", {}).get("", {})
        for key in set(root) - {*GROUPS, "workspaces", "peerDependenciesMeta"}:
            del root[key]
        return json.dumps({key: value for key, value in lock.items() if key not in ("name", "version")})
    except (ValueError, AttributeError, TypeError, RecursionError):  # the check of data files reports it
        return "{}"


def _is_package(entry: dict[str, Any]) -> bool:
    """As against a table of dependencies, which may hold a package called `version`."""
    return "resolved" in entry or "integrity" in entry or {"from", "version"} <= entry.keys()
