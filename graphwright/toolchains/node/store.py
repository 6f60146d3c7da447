"""Installed packages, kept for every project that declares the same. No project's code can write here."""

import hashlib
import json
import platform
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from graphwright.concurrency import in_thread
from graphwright.errors import MachineError
from graphwright.files import Folder
from graphwright.files.logins import without_logins
from graphwright.sandbox import Outcome, Sandbox, clip
from graphwright.settings import cache_folder
from graphwright.toolchains.cache import Cache
from graphwright.toolchains.node.manifest import MANIFEST, read_manifest
from graphwright.toolchains.node.order import NO_VARIABLES, NPM_LOCK, Order, PlaceError, bare_lock
from graphwright.toolchains.node.programs import INSTALL_SECONDS, Node, run_manager, users_registry, users_variables

_VERSION = 1
_KEPT_LOCKS, _KEPT_INSTALLATIONS, _KEPT_BYTES = 500, 30, 8 * 1024**3
_PROJECT, _UNBUILT = "project", "unbuilt"
_INSTALL = {
    "npm": ("ci",),  # with --prefer-offline, a release that is newer than its cache would not exist
    "pnpm": ("install", "--frozen-lockfile", "--ignore-pnpmfile", "--package-import-method=clone-or-copy"),
    "yarn": ("install", "--pure-lockfile", "--non-interactive", "--ignore-engines"),
}
# Any other failure is the machine's, or its registry's.
_PROJECTS_FAULT = re.compile(
    r"\b(?:E404|ETARGET|ERESOLVE|EINVALID\w+|EOVERRIDE|EUNSUPPORTEDPROTOCOL|EBADPLATFORM|EDUPLICATEWORKSPACE"
    r"|ENOVERSIONS|ERR_PNPM_(?:OUTDATED_LOCKFILE|LOCKFILE_\w+|NO_MATCHING_VERSION))\b|Couldn't find any versions"
)


class ResolutionError(Exception):
    """The packages cannot be installed as they are declared."""


@dataclass(frozen=True)
class Stored:
    folder: Path  # it holds `node_modules`
    lock: str  # npm's; empty from another manager
    unbuilt: list[str]  # the packages whose install script failed


async def stored_packages(order: Order, node: Node, sandbox: Sandbox) -> Stored:
    files = dict(order.files)
    if order.manager == "npm":
        files[NPM_LOCK] = await resolved_lock(order, node)
        files.pop("yarn.lock", None)

    async def fill(entry: Path) -> None:
        folder = entry / _PROJECT
        await in_thread(_write, folder, files)
        if order.manager == "yarn":
            await _point_at_registry(folder, files["yarn.lock"])
        await _manage(order, folder, *_INSTALL[order.manager])
        await in_thread((folder / ".npmrc").unlink, missing_ok=True)  # it may hold a token
        unbuilt = await _run_install_scripts(folder, node, sandbox)
        await in_thread((entry / _UNBUILT).write_text, "\n".join(unbuilt))

    cache = Cache(cache_folder() / "node" / "packages", _KEPT_INSTALLATIONS, _KEPT_BYTES, proof=_UNBUILT)
    entry = await cache.entry(await in_thread(_key, order, files, node, sandbox.name), fill)
    unbuilt = await in_thread((entry / _UNBUILT).read_text)
    return Stored(entry / _PROJECT, files.get(NPM_LOCK, ""), unbuilt.split())


async def resolved_lock(order: Order, node: Node) -> str:
    async def fill(entry: Path) -> None:
        await in_thread(_write, entry, order.files)
        try:
            await _manage(order, entry, "install", "--package-lock-only", "--lockfile-version=3")
        except PlaceError:  # when it only locks, npm takes a release with bundled packages for a URL
            await _manage(order, entry, "install", "--lockfile-version=3")
            await in_thread(shutil.rmtree, entry / "node_modules", ignore_errors=True)
        await in_thread((entry / ".npmrc").unlink, missing_ok=True)

    cache = Cache(cache_folder() / "node" / "locks", _KEPT_LOCKS, _KEPT_BYTES, proof=NPM_LOCK)
    entry = await cache.entry(await in_thread(_key, order, order.files, node), fill)
    return await in_thread(lambda: bare_lock((entry / NPM_LOCK).read_text(encoding="utf-8"), order.folders))


def _key(order: Order, files: Mapping[str, str], node: Node, *more: str) -> str:
    settings = users_variables()
    with suppress(OSError):
        settings["~/.npmrc"] = (Path.home() / ".npmrc").read_text(errors="replace")
    given = {path: text for path, text in files.items() if text}
    facts = [_VERSION, order.manager, order.is_foreign, given, settings, node.version, platform.machine(), more]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _write(folder: Path, files: Mapping[str, str]) -> None:
    folder.mkdir(exist_ok=True)
    for path, text in files.items():
        Folder(folder).write(path, text.encode(), 0o600)


async def _point_at_registry(folder: Path, lock: str) -> None:
    """Yarn fetches each address in its lock as it stands, whatever registry the user has chosen."""
    registry = await users_registry(folder)
    pointed = re.sub(r'(?<=resolved ")\S*?(?=/(?:@[^/\s]+/)?[^/\s]+/-/)', lambda _: registry, lock)
    await in_thread(_write, folder, {"yarn.lock": pointed})


async def _manage(order: Order, folder: Path, *arguments: str) -> None:
    settings = {"force": "true"} if order.is_foreign else {}  # other managers let peers conflict
    place = ["--prefix", str(folder)] if order.manager == "npm" else []
    outcome = await run_manager([order.manager, *arguments, "--ignore-scripts", *place], folder, settings)
    if outcome.exit_code or outcome.stopped:
        said = _complaint(outcome)
        if re.search(r"\bEALLOW\w+", said):
            raise PlaceError(f"a package depends on a URL or a git repository ({said})")
        if order.lacks_login and re.search(r"(?<!\d)40[134]\b", said):
            raise MachineError(f"{order.manager} could not fetch the packages ({said}); {NO_VARIABLES}")
        if _PROJECTS_FAULT.search(said):
            raise ResolutionError(f"{order.manager} cannot install the packages: {said}")
        raise MachineError(f"{order.manager} could not fetch the packages: {said}")


def _complaint(outcome: Outcome) -> str:
    """On one line, with no password in it."""
    lines = (outcome.stderr + outcome.stdout).splitlines()
    errors = [line for line in lines if not re.match(r"npm (?:warn|notice)|warning |Progress:|.*/_logs/", line)]
    text = " ".join(re.sub(r"(?m)^npm (?:error|ERR!)", "", "\n".join(errors)).split())
    return clip(without_logins(text), 900).replace("\n", " ")


async def _run_install_scripts(folder: Path, node: Node, sandbox: Sandbox) -> list[str]:
    """In the sandbox, offline. Many only download an optional binary, so one that fails is named and stops nothing."""
    unbuilt = []
    environment = await in_thread(node.environment, builds_addons=True)
    for name in await in_thread(_with_install_scripts, folder):
        outcome = await sandbox.run(
            ["npm", "rebuild", "--no-bin-links", "--", name],
            cwd=folder,
            environment=environment,
            variables={"JOBS": "2"},  # for node-gyp, within the limit on memory
            seconds=INSTALL_SECONDS,
        )
        if outcome.exit_code or outcome.stopped:
            unbuilt.append(name)
    return unbuilt


def _with_install_scripts(folder: Path) -> list[str]:
    names = set()
    for modules in folder.rglob("node_modules"):
        for path in [*modules.glob(f"*/{MANIFEST}"), *modules.glob(f"@*/*/{MANIFEST}")]:
            manifest = read_manifest({MANIFEST: path.read_text(errors="replace")})
            if manifest.install_scripts or path.with_name("binding.gyp").exists():
                names.add(path.parent.relative_to(modules).as_posix())
    return sorted(names)
