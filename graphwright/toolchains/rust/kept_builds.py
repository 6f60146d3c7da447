"""Runs Cargo on its earlier build of the very same files, which was kept before any test ran and never changes."""

import hashlib
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from graphwright.concurrency import in_thread
from graphwright.errors import MachineError
from graphwright.sandbox import Outcome
from graphwright.toolchains.base import Site
from graphwright.toolchains.compiled import BUILD_SECONDS, cache_of, key_of, run_logged
from graphwright.toolchains.rust.manifests import LOCK, MANIFEST

_TARGET = '"$CARGO_TARGET_DIR"'
_COPYING_SECONDS = 60  # a kept build is needed no longer than that, and Cargo builds whatever is missing
# The lock is written into each draft, and Cargo reruns a build script when any file of its package is new.
_CARGO = f"touch -cr {MANIFEST} {LOCK}; CARGO_TERM_QUIET=false cargo"


async def run_cargo(site: Site, arguments: Sequence[str], seconds: float = BUILD_SECONDS) -> tuple[Outcome, str]:
    command = f"{_CARGO} {shlex.join(arguments)}"
    if not await in_thread(_is_worth_keeping, site):
        return await run_logged(site, command, seconds)
    only_build = ["test", "--no-run", *arguments[1:]] if arguments[0] == "test" else arguments

    async def fill(entry: Path) -> None:
        await run_logged(site, f"{_CARGO} {shlex.join(only_build)}")
        if await in_thread(_identity, site) == identity:  # else a build script wrote among the sources
            await run_logged(site, _copying(_TARGET, shlex.quote(str(entry / "target"))), writable=[entry])

    identity = await in_thread(_identity, site)
    key = key_of(identity, arguments)
    kept = []
    with suppress(MachineError):  # a read-only cache
        kept = [await replace(cache_of("rust-projects-v1"), in_use_seconds=_COPYING_SECONDS).entry(key, fill)]
    restoring = "".join(_copying(shlex.quote(str(entry / "target")), _TARGET) for entry in kept)
    return await run_logged(site, restoring + command, seconds, readable=kept)


def _copying(source: str, target: str) -> str:
    return f"[ -d {target} ] || cp -RPp {source} {target} 2>/dev/null || rm -rf {target}; "


def _is_worth_keeping(site: Site) -> bool:
    """Cargo goes by paths and times, and a changed file has a new time in each draft."""
    part = site.part
    sources = (path for path in part.files if path.endswith((".rs", MANIFEST)))
    return site.setup.sandbox.fixed_place is not None and all(map(part.is_users, sources))


def _identity(site: Site) -> list[object]:
    """All that a build can depend on. It may read any file of the draft."""
    draft = site.draft
    digests = {path: stamp.decode() for path in draft.paths() if (stamp := draft.stamp(path))}  # the borrowed files
    for folder, inner, names in os.walk(site.draft.root):
        inner[:] = [name for name in inner if Path(folder, name) != site.cwd / "target"]
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):
                relative = str(path.relative_to(draft.root))
                if path.is_symlink():
                    digests[relative] = f"-> {path.readlink()}"
                elif path.is_file():
                    with path.open("rb") as file:
                        digests[relative] = hashlib.file_digest(file, "sha256").hexdigest()
    environment = site.environment
    toolchain_and_crates = [path for path in environment.readable if path != environment.program.parent]
    return [site.setup.origin.absolute(), site.part.folder, digests, site.variables, toolchain_and_crates]
