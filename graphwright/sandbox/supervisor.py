"""The parent of one run: starts it, holds it to its limits, and leaves none of its processes alive.

It is a process of its own, outside the sandbox, so that it still does so after a `kill -9` of graphwright.
It starts once a run, under `python -I -S`, so it imports only small standard modules.
"""

# ruff: noqa: PTH108, PTH123, PTH208
from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]  # `signal` would load `enum`
import ctypes
import marshal
import os
import resource
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from graphwright.sandbox.confinement.confine import Confinement

LINUX = sys.platform == "linux"
_TICK_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_WATCHED = {signal.SIGALRM, signal.SIGTERM}


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # the process has just ended
        return b""


def _status(pid: str) -> list[bytes]:
    """The fields of /proc/PID/stat that follow the name."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


class Family:
    """The processes below this one. As their subreaper it keeps those that call `setsid` or lose their parent."""

    def __init__(self) -> None:
        self._older: set[str] = set()  # processes that started before this one, and so cannot be below it

    def resident_bytes(self) -> dict[int, int]:
        if not LINUX:
            return {}
        born = int(_status("self")[19])
        pids = {name for name in os.listdir("/proc") if name.isdigit()}
        self._older &= pids
        children: dict[int, dict[int, int]] = {}
        for pid in pids - self._older:
            fields = _status(pid)
            if fields and int(fields[19]) < born:
                self._older.add(pid)
            elif fields:
                children.setdefault(int(fields[1]), {})[int(pid)] = int(fields[21]) * resource.getpagesize()
        found: dict[int, int] = {}
        parents = [os.getpid()]
        while parents:
            generation = children.pop(parents.pop(), {})
            found.update(generation)
            parents += generation
        return found

    def exceeded(self, memory_bytes: int, processes: int) -> str:
        resident = self.resident_bytes()
        if len(resident) > processes:
            return "processes"
        # Resident sizes count a shared page once for each process. The exact count is slow, so it is taken second.
        if (
            sum(resident.values()) > memory_bytes
            and sum(_fair_share(*each) for each in resident.items()) > memory_bytes
        ):
            return "memory"
        return ""

    def end(self) -> None:
        try:
            while True:
                if os.waitpid(-1, os.WNOHANG)[0] == 0:
                    self._older.clear()
                    for pid in self.resident_bytes():
                        _kill(pid)
                    time.sleep(0.001)
        except ChildProcessError:
            return


def _fair_share(pid: int, resident: int) -> int:
    fields = _read(f"/proc/{pid}/smaps_rollup").partition(b"\nPss:")[2].split()
    return int(fields[0]) * 1024 if fields else resident


def _kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return


def _pipe_holding(data: bytes) -> int:
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    os.set_inheritable(reading, True)
    return reading


def _fail(job: dict[str, Any], error: BaseException) -> NoReturn:
    os.write(job["verdict"], f"failed: {error}".encode(errors="replace"))
    os._exit(126)


def _become_command(job: dict[str, Any], confinement: Confinement | None) -> NoReturn:
    try:
        os.setsid()
        os.chdir(job["cwd"])
        if LINUX:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        file_bytes = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if not 0 <= file_bytes < job["memory_bytes"]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (job["memory_bytes"],) * 2)
        if confinement:
            confinement.enter()
        if job["bubblewrap_filter"]:
            job["command"][1:1] = ["--seccomp", str(_pipe_holding(job["bubblewrap_filter"]))]
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec would pass that on
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.execve(job["command"][0], job["command"], job["variables"])
    except BaseException as error:
        _fail(job, error)


def _mount_overlay(job: dict[str, Any]) -> None:
    try:
        __import__("confinement.overlay").overlay.mount(*job["overlay"])
    except OSError:
        os.write(job["verdict"], b"no overlay")
        os._exit(126)


def _start(job: dict[str, Any]) -> tuple[int, Confinement | None]:
    """The command's process id, and what confines it."""
    try:
        confinement = __import__("confinement.confine").confine.Confinement(**job["nono"]) if job["nono"] else None
        child = os.fork()
        if child == 0:
            _become_command(job, confinement)
        if confinement:
            confinement.serve()
    except Exception as error:
        _fail(job, error)
    return child, confinement


def _supervise(job: dict[str, Any]) -> int:
    family = Family()
    deadline = time.monotonic() + job["seconds"]
    verdict = ""

    def check(number: int, _frame: object) -> None:
        nonlocal verdict
        if number == signal.SIGTERM or os.getppid() != job["parent"]:
            verdict = verdict or "cancelled"
        elif time.monotonic() > deadline:
            verdict = verdict or "time"
        verdict = verdict or family.exceeded(job["memory_bytes"], job["processes"])
        if verdict:
            _kill(child)
        else:
            signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS)

    signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    child, confinement = _start(job)
    for number in _WATCHED:
        signal.signal(number, check)
    signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _WATCHED)
    pid = status = 0
    while pid != child:
        pid, status = os.wait()
    signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
    _kill(-child)
    family.end()
    if os.getppid() == job["parent"]:
        if confinement and confinement.refused_tcp:
            verdict += "+tcp"
        os.write(job["verdict"], verdict.encode())
    else:
        __import__("shutil").rmtree(job["scratch"], ignore_errors=True)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def main(job_file: str) -> NoReturn:
    job = marshal.loads(_read(job_file))
    os.unlink(job_file)
    os.set_inheritable(job["verdict"], False)
    if job["overlay"]:
        _mount_overlay(job)
    if LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os._exit(_supervise(job))
