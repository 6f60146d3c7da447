"""What every backend shares: the empty environment, the private folders and the limits."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from graphwright import limits
from graphwright.concurrency import Slots, in_thread
from graphwright.errors import SandboxError
from graphwright.loans import Loan, LoanError, Overlay, loan_at
from graphwright.sandbox.interpreters import Environment
from graphwright.sandbox.process import Launch, NoOverlayError, Outcome, scratch_folder, starting, supervise

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_BYTECODE = "__pycache__"
_FOLDER_NOT_RENAMED = re.compile(r"(?i)cross-device link")  # all that an overlay refuses and a copy allows


class Loopback(Enum):
    """What becomes of a server that a run starts on 127.0.0.1."""

    PRIVATE = auto()  # only that run can reach it, and every port is free
    SHARED = auto()  # it is on the machine's own loopback
    REFUSED = auto()  # it cannot listen


class Sandbox(ABC):
    name: str
    loopback: Loopback
    fixed_place: Path | None = None  # the same path in every run, for compilers whose caches depend on paths
    mounts_overlays = True

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.slots = Slots(cores or 1)

    @abstractmethod
    def launch(
        self, command: Sequence[str], cwd: Path, scratch: Path, readable: Sequence[Path], writable: Sequence[Path]
    ) -> Launch:
        """How to start `command` so that it writes only to `writable` and `scratch`."""

    def pin(self, launch: Launch, folder: Path) -> Launch:
        """`launch`, with `folder` at `fixed_place` too."""
        return launch

    async def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        environment: Environment | None = None,
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        variables: Mapping[str, str] | None = None,
        stdin: str = "",
        seconds: float = limits.TEST_RUN_SECONDS,
        descriptors: Sequence[int] = (),
        bytecode: Callable[[], None] | None = None,
    ) -> Outcome:
        """Run `command` in `cwd`, a draft. Paths inside are the same as outside; `descriptors` stay open in it.

        The draft's bytecode is removed first. Then `bytecode` is called, to put back what is known to be current.
        """
        cwd = cwd.absolute()
        if loan := loan_at(cwd):
            await in_thread(loan.fetch, [cwd])
        if not cwd.is_dir():
            raise SandboxError(f"Cannot run in {cwd}: it is not a folder.")
        # Through a shell, a missing program is exit code 127 and one line on every backend.
        command = ["/bin/sh", "-c", 'exec "$@"', "sh", *map(os.fspath, command)]
        readable = [*(environment.readable if environment else ()), *readable]

        def prepare(scratch: Path) -> Launch:
            with starting():
                (scratch / "home").mkdir()
                (scratch / "tmp").mkdir()
                _remove_bytecode(cwd)
                if bytecode:
                    bytecode()
                launch = self.launch(command, cwd, scratch, readable, [cwd, *writable])
                pinned = environment.pinned if environment else None
                return self.pin(launch, pinned) if pinned and pinned in (cwd, *writable) else launch

        async def attempt(overlay: Overlay | None) -> Outcome:
            async with scratch_folder() as scratch:
                return await supervise(
                    await in_thread(prepare, scratch),
                    cwd=cwd,
                    scratch=scratch,
                    variables=_variables(scratch, environment, variables or {}),
                    seconds=seconds,
                    stdin=stdin,
                    descriptors=descriptors,
                    overlay=overlay,
                )

        async with self.slots:
            return await (self._on_loan(loan, attempt) if loan else attempt(None))

    async def _on_loan(self, loan: Loan, attempt: Callable[[Overlay | None], Awaitable[Outcome]]) -> Outcome:
        """With the draft's borrowed files mounted, or else copied."""
        with starting():
            overlay = await in_thread(loan.overlay) if self.mounts_overlays else None
        if overlay:
            with suppress(NoOverlayError):
                outcome = await attempt(overlay)
                await in_thread(loan.confirm, overlay)
                if _FOLDER_NOT_RENAMED.search(outcome.stdout + outcome.stderr):
                    raise LoanError("a borrowed folder cannot be renamed")
                return outcome
        with starting():
            await in_thread(loan.call_in)
        return await attempt(None)


def _variables(scratch: Path, environment: Environment | None, given: Mapping[str, str]) -> dict[str, str]:
    variables = {
        "PATH": SYSTEM_PATH,
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        **(dict(environment.variables) if environment else {}),
        **given,
    }
    if environment:
        variables["PATH"] = f"{environment.program.parent}{os.pathsep}{variables['PATH']}"
    return variables


def _remove_bytecode(root: Path) -> None:
    """Python would run stale bytecode after an edit that keeps a file's size and falls in the same second."""
    for folder, folders, _ in os.walk(root):
        if _BYTECODE in folders:
            shutil.rmtree(Path(folder, _BYTECODE), ignore_errors=True)
        folders[:] = set(folders) - {_BYTECODE, "node_modules", ".git", ".venv"}
