"""A `package-lock.json` that a model wrote. Most are invented, but one that installs as it stands is kept."""

import json
from dataclasses import replace
from typing import Any

from graphwright.concurrency import in_thread
from graphwright.errors import MachineError
from graphwright.sandbox import Sandbox
from graphwright.toolchains.base import Part
from graphwright.toolchains.node.manifest import Manifest
from graphwright.toolchains.node.order import NPM_LOCK, Order, PlaceError, bare_lock
from graphwright.toolchains.node.policy import is_well_known, needs_in_lock
from graphwright.toolchains.node.programs import Node, users_registry
from graphwright.toolchains.node.store import ResolutionError, Stored, resolved_lock, stored_packages


def is_offered(part: Part) -> bool:
    return NPM_LOCK in part.files and not part.is_users(NPM_LOCK)


async def installed_by_offered_lock(part: Part, order: Order, node: Node, sandbox: Sandbox) -> Stored | None:
    """None unless it is whole, has true checksums, and names only packages that are known or that npm chose too."""
    if not is_offered(part) or order.manager != "npm":
        return None
    brought = {need.name for need in needs_in_lock(_releases(await resolved_lock(order, node)))}
    try:
        lock = await in_thread(bare_lock, part.files[NPM_LOCK], order.folders)
        releases = _releases(lock)
        if not releases or not all("integrity" in each.data or each.data.get("inBundle") for each in releases.values()):
            return None
        if any(
            need.place or not (need.name in brought or is_well_known(need.name)) for need in needs_in_lock(releases)
        ):
            return None
        order = replace(order, files=order.files | {NPM_LOCK: lock})
        if _versions(await resolved_lock(order, node)) != _versions(lock):
            return None
        return await stored_packages(order, node, sandbox)
    except (PlaceError, ResolutionError, MachineError):  # if the machine is at fault, npm's own lock shows that next
        return None


async def has_foreign_address(lock: str) -> bool:
    """Whether it would send the user's npm anywhere but to their own registry."""
    addresses = [str(each.data["resolved"]) for each in _releases(lock).values() if "resolved" in each.data]
    registry = f"{await users_registry()}/" if addresses else ""
    return not all(address.startswith(registry) for address in addresses)


def _releases(lock: str) -> dict[str, Manifest]:
    """By their place in `node_modules`."""
    packages: Any = json.loads(lock).get("packages")
    entries = packages.items() if isinstance(packages, dict) else ()
    installed = {path: entry for path, entry in entries if "node_modules/" in path and isinstance(entry, dict)}
    return {path: Manifest(entry) for path, entry in installed.items() if not entry.get("link")}


def _versions(lock: str) -> dict[str, object]:
    return {path: each.data.get("version") for path, each in _releases(lock).items()}
