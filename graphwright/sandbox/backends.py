"""The backends, and the choice between them."""

import functools
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from graphwright.errors import UsageError
from graphwright.sandbox.base import Loopback, Sandbox
from graphwright.sandbox.nono import Nono
from graphwright.sandbox.process import Launch, trial_error
from graphwright.sandbox.visible import follow, system_paths

_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")


class Bubblewrap(Sandbox):
    """New namespaces, in which nothing exists but what is mounted."""

    name = "bubblewrap"
    loopback = Loopback.PRIVATE
    fixed_place = Path("/graphwright-draft")

    def __init__(self) -> None:
        super().__init__()
        self._program = shutil.which("bwrap")

    def obstacle(self) -> str:
        return _try_bubblewrap(self._program) if self._program else "bwrap is not installed"

    def launch(
        self, command: Sequence[str], cwd: Path, scratch: Path, readable: Sequence[Path], writable: Sequence[Path]
    ) -> Launch:
        arguments = [str(self._program), *_ISOLATION]
        for name, inside in (("shared-tmp", "/tmp"), ("shm", "/dev/shm")):
            (scratch / name).mkdir()
            arguments += ["--bind", str(scratch / name), inside]
        arguments += _mounts(readable, [*writable, scratch / "home", scratch / "tmp"])
        arguments += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(cwd), "--", *command]
        return Launch(arguments, bubblewrap_filter=_keyring_filter())

    def pin(self, launch: Launch, folder: Path) -> Launch:
        program, *arguments = launch.command
        return replace(launch, command=[program, "--bind", str(folder), str(self.fixed_place), *arguments])


class Unconfined(Sandbox):
    """The limits and the empty environment, with no isolation. Never chosen unasked."""

    name = "none"
    loopback = Loopback.SHARED
    mounts_overlays = False  # in a user namespace, the code would not have the user's rights

    def launch(
        self, command: Sequence[str], cwd: Path, scratch: Path, readable: Sequence[Path], writable: Sequence[Path]
    ) -> Launch:
        return Launch(command)


def choose_sandbox(choice: str = "auto") -> Sandbox | None:
    """The named backend, or for "auto" the first that works here, and None if neither does."""
    if choice == Unconfined.name:
        return Unconfined()
    if choice == "auto":
        return next((backend for backend in (Bubblewrap(), Nono()) if not _obstacle_by_default(backend)), None)
    for backend in (Bubblewrap(), Nono()):
        if backend.name == choice:
            if obstacle := backend.obstacle():
                raise UsageError(f"The {choice} sandbox does not work here: {obstacle}.")
            return backend
    raise UsageError(f"Unknown sandbox {choice!r}. The choices are auto, bubblewrap, nono and none.")


def why_no_sandbox() -> str:
    """One line with no full stop, for a caller to whom `choose_sandbox()` gave none."""
    obstacles = (
        f"{backend.name}: {why}" for backend in (Bubblewrap(), Nono()) if (why := _obstacle_by_default(backend))
    )
    return f"no sandbox works here ({'; '.join(obstacles)})"


def _obstacle_by_default(backend: Bubblewrap | Nono) -> str:
    obstacle = backend.obstacle()
    if not obstacle and sys.platform == "darwin":
        return "it is untested on macOS, so it runs only with --sandbox nono"
    return obstacle


@functools.cache
def _keyring_filter() -> bytes:
    """Empty on a processor whose call numbers are unknown."""
    from graphwright.sandbox.confinement import kernel, seccomp  # loads libc, which Windows lacks

    return seccomp.keyring_filter() if kernel.MACHINE in kernel.AUDIT_ARCHITECTURES else b""


@functools.cache
def _try_bubblewrap(program: str) -> str:
    """Containers and AppArmor often forbid its namespaces, and only trying tells."""
    return trial_error([program, *_ISOLATION, *_mounts([], []), "/bin/sh", "-c", ":"])


@functools.cache
def _system_places() -> list[tuple[str, dict[str, str]]]:
    return list(map(follow, system_paths()))


def _mounts(readable: Iterable[Path], writable: Iterable[Path]) -> list[str]:
    """Mount each path where it really is, and recreate the links that lead to it."""
    links: dict[str, str] = {}
    options: dict[str, str] = {}
    followed = {"--ro-bind": [*_system_places(), *map(follow, readable)], "--bind": list(map(follow, writable))}
    for option, places in followed.items():
        for real, passed in places:
            if os.path.exists(real):  # noqa: PTH110
                links |= passed
                options[real] = option
    arguments: list[str] = []
    mounted: tuple[str, ...] = ()
    for real, option in sorted(options.items()):
        if option == "--bind" or not real.startswith(mounted):
            arguments += [option, real, real]
            mounted += (f"{real}/",)
    for link, target in links.items():
        if not link.startswith(mounted):
            arguments += ["--symlink", target, link]
    return arguments
