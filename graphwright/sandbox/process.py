"""Runs one command under the supervisor, and collects its output."""

import asyncio
import contextlib
import errno
import marshal
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from graphwright import limits
from graphwright.concurrency import held
from graphwright.errors import SandboxError
from graphwright.loans import Overlay
from graphwright.sandbox.output import Capture

PROCESSES = 512
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    """128 plus the signal's number, if one ended it."""
    stdout: str
    stderr: str
    timed_out: bool
    seconds: float
    stopped: str = ""
    """The limit that ended the run, in words. It is also the last line of `stderr`."""
    refused_tcp: bool = False
    """The run asked for a TCP socket where loopback is `REFUSED`. It may have hidden the error, as asyncio does."""


@dataclass(frozen=True)
class Launch:
    """What the supervisor executes, and for the nono backend the arguments of `Confinement`."""

    command: Sequence[str]
    nono: dict[str, object] | None = None
    bubblewrap_filter: bytes = b""
    """A seccomp program for the `bwrap` that `command` starts with."""


class NoOverlayError(SandboxError):
    """This machine cannot mount it. Nothing has run."""


def bare_python(code: str, *arguments: str) -> list[str]:
    """A command that starts quickly, and can import this folder's modules but not graphwright."""
    # The folder is appended, so that it hides no standard module.
    start = f"import sys; sys.path.append(sys.argv[1]); {code}"
    return [sys.executable, "-I", "-S", "-c", start, str(Path(__file__).parent), *arguments]


def trial_error(command: Sequence[str]) -> str:
    """Why a short command of ours fails, in one line. Empty if it succeeds."""
    try:
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if not trial.returncode:
        return ""
    return trial.stderr.strip().rpartition("\n")[2] or f"exit code {trial.returncode}"


@contextlib.contextmanager
def starting() -> Iterator[None]:
    """Around the steps that prepare a run, whose failure is the machine's and not the code's."""
    try:
        yield
    except OSError as error:
        # tempfile reports a disk with no room as "No usable temporary directory".
        no_room = error.errno in (errno.ENOSPC, errno.EDQUOT) or tempfile.tempdir is None
        advice = ". Free some space for temporary files, or set TMPDIR to another folder." if no_room else ""
        raise SandboxError(f"The command did not start: {error}{advice}") from error


def scratch_folder() -> contextlib.AbstractAsyncContextManager[Path]:
    return held(_scratch_folder)


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    with starting():
        folder = Path(tempfile.mkdtemp(prefix="graphwright-run-")).resolve()
    try:
        yield folder
    finally:
        _remove(folder)


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # the run left folders that are read-only, or nested too deep for Python
        subprocess.run(["/bin/sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', folder], capture_output=True, check=False)


async def supervise(
    launch: Launch,
    *,
    cwd: Path,
    scratch: Path,
    variables: Mapping[str, str],
    seconds: float,
    stdin: str = "",
    descriptors: Sequence[int] = (),
    overlay: Overlay | None = None,
) -> Outcome:
    if os.name != "posix":
        raise SandboxError("Running code needs Linux or macOS. On Windows, use WSL.")
    started = time.monotonic()
    job = {
        "command": list(launch.command),
        "nono": launch.nono,
        "bubblewrap_filter": launch.bubblewrap_filter,
        "overlay": overlay and [str(path) for path in astuple(overlay)],
        "cwd": str(cwd),
        "scratch": str(scratch),
        "variables": dict(variables),
        "seconds": seconds,
        "memory_bytes": limits.TEST_RUN_BYTES,
        "processes": PROCESSES,
        "parent": os.getpid(),
    }
    async with held(lambda: _supervisor(job, scratch, stdin, descriptors)) as (process, verdict_pipe):
        stdout, stderr, verdict = await _collect(process, verdict_pipe, seconds + _GRACE_SECONDS)
    if verdict == "no overlay":
        raise NoOverlayError("The draft's overlay could not be mounted.")
    if verdict.startswith("failed: "):
        raise SandboxError(f"The command did not start: {verdict.removeprefix('failed: ')}")
    verdict, refused_tcp, _ = verdict.partition("+tcp")
    stopped = {
        "time": f"stopped at the time limit of {seconds:g} s",
        "memory": f"stopped at the memory limit of {limits.TEST_RUN_BYTES // 1024**2:,} MB",
        "processes": f"stopped at the limit of {PROCESSES} processes",
    }.get(verdict, "")
    if stopped:
        stderr += f"\n[{stopped}]\n"
    elapsed = time.monotonic() - started
    return Outcome(process.returncode, stdout, stderr, verdict == "time", elapsed, stopped, bool(refused_tcp))


@contextlib.contextmanager
def _supervisor(
    job: Mapping[str, object], scratch: Path, stdin: str, descriptors: Sequence[int]
) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """The started process and the pipe that brings its verdict. On exit the process has ended."""
    with starting():
        verdict_in, verdict_out = os.pipe()
        try:
            (scratch / "job").write_bytes(marshal.dumps({**job, "verdict": verdict_out}))
            (scratch / "stdin").write_bytes(stdin.encode(errors="replace"))
            with (scratch / "stdin").open("rb") as given:
                process = subprocess.Popen(
                    bare_python("import supervisor; supervisor.main(sys.argv[2])", str(scratch / "job")),
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[verdict_out, *descriptors],
                    start_new_session=True,
                )
        except OSError:
            os.close(verdict_in)
            raise
        finally:
            os.close(verdict_out)
    with os.fdopen(verdict_in, "rb", buffering=0), process:
        try:
            yield process, verdict_in
        finally:
            process.terminate()  # for a caller that was cancelled before it began to collect


async def _collect(process: subprocess.Popen[bytes], verdict_pipe: int, seconds: float) -> tuple[str, str, str]:
    """Standard output, standard error and the verdict. However this ends, the run has ended too."""
    assert process.stdout and process.stderr
    loop = asyncio.get_running_loop()
    captures = {pipe: Capture() for pipe in (process.stdout.fileno(), process.stderr.fileno(), verdict_pipe)}
    ended = asyncio.Event()

    def read(pipe: int) -> None:
        with contextlib.suppress(BlockingIOError):
            chunk = os.read(pipe, 1024**2)
            captures[pipe].add(chunk)
            if not chunk:
                loop.remove_reader(pipe)
                if pipe == verdict_pipe:  # only the supervisor holds it, so no stray child can keep us waiting
                    ended.set()

    try:
        for pipe in captures:
            os.set_blocking(pipe, False)
            loop.add_reader(pipe, read, pipe)
        try:
            async with asyncio.timeout(seconds):
                await ended.wait()
        except TimeoutError:
            process.kill()
            captures[verdict_pipe].add(b"time")
        for pipe in captures:
            read(pipe)
    finally:
        for pipe in captures:
            loop.remove_reader(pipe)
        if not ended.is_set():
            process.terminate()
        process.stdout.close()
        process.stderr.close()
        process.wait()  # brief, and blocking so that a second cancellation cannot skip it
    stdout, stderr, verdict = (capture.text() for capture in captures.values())
    return stdout, stderr, verdict
