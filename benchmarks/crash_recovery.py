"""Kill a transaction at random moments, fail it at every step, and see that the workspace is wholly old or new.

python -m benchmarks.crash_recovery [--kills 500] [--files 200] [--seed 0]
"""

import argparse
import errno
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

from graphwright.errors import WriteError
from graphwright.files import Change, Workspace, digest

CHANGING_CALLS = ("rename", "link", "unlink", "mkdir", "rmdir", "fsync")
ALL_CALLS = (*CHANGING_CALLS, "open", "write", "fchmod", "fchown", "lstat", "listdir")

Snapshot = dict[str, tuple[bytes | None, int]]


def snapshot(root: Path) -> Snapshot:
    """Every file and folder outside the history, with its content and mode."""
    found: Snapshot = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".graphwright"]
        for name in folders + files:
            path = Path(folder, name)
            found[str(path.relative_to(root))] = path.read_bytes() if name in files else None, path.lstat().st_mode
    return found


@contextmanager
def without_waiting() -> Iterator[None]:
    """Never wait for the disk. It makes no difference to a killed process, and most kills would land in the wait."""
    with patch.object(os, "fsync", lambda _: None), patch.object(os, "posix_fadvise", lambda *_: None, create=True):
        yield


class Trial:
    """A workspace and a transaction on it. Of ten files, eight are replaced, one is deleted and one is new."""

    def __init__(self, root: Path, files: int) -> None:
        self.root, self.files = root, files
        self._build()
        self.old = snapshot(root)
        started = time.perf_counter()
        with without_waiting():
            self.commit()
        self.seconds = time.perf_counter() - started
        self.new = snapshot(root)
        self._build()

    def _build(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        self.changes = [Change("gone", None, None, folder=True)]
        for number in range(self.files):
            old, new = (f"{age} {number}\n".encode() * 100 for age in ("old", "new"))
            if number % 10 == 1:
                self.changes.append(Change(f"added/{number % 3}/{number}.txt", new, None))
                continue
            path = f"gone/{number}.txt" if number % 10 == 2 else f"package{number % 7}/{number}.txt"
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(old)
            (self.root / path).chmod(0o755 if number % 3 else 0o600)
            self.changes.append(Change(path, None if number % 10 == 2 else new, digest(old)))
        self.run = Workspace(self.root).begin("trial", "")

    def commit(self) -> None:
        self.run.commit(self.changes, overwrite=True)

    def state(self) -> str:
        now = snapshot(self.root)
        return "old" if now == self.old else "new" if now == self.new else "mixed"

    def recover(self) -> str:
        """Do what the next command would, judge the result, and get ready for another round."""
        workspace = Workspace(self.root)
        workspace.prepare()
        state = self.state()
        if state == "new":  # then the history must be whole, too
            with without_waiting():
                workspace.undo()
            state = "new" if self.state() == "old" else "mixed"
        if state != "old":
            self._build()
        return state


def in_child(action: Callable[[], object], kill_after: float | None = None) -> bool:
    """Run an action in a forked process, and say whether that died of SIGKILL."""
    child = os.fork()
    if child == 0:
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code not in (0, -signal.SIGKILL):
        raise RuntimeError(f"the child failed by itself, with code {code}")
    return code != 0


@contextmanager
def intercepted(calls: Sequence[str], before: Callable[[int], None]) -> Iterator[None]:
    """Call `before` with a running number ahead of each of these system calls."""
    numbers = count()

    def wrap(name: str) -> Callable[..., Any]:
        real = getattr(os, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            before(next(numbers))
            return real(*args, **kwargs)

        return call

    with without_waiting(), ExitStack() as stack:
        for name in calls:
            stack.enter_context(patch.object(os, name, wrap(name)))
        yield


def killed_at(step: int, action: Callable[[], object], calls: Sequence[str] = CHANGING_CALLS) -> bool:
    """Run an action in a process that is killed just before its call number `step`, if it gets that far."""

    def doomed() -> None:
        with intercepted(calls, lambda number: os.kill(os.getpid(), signal.SIGKILL) if number == step else None):
            action()

    return in_child(doomed)


def random_kills(trial: Trial, kills: int, seed: int) -> Counter[str]:
    """Only kills that hit a live process count. Half of the torn workspaces have their recovery killed too."""
    chance = random.Random(seed)
    counts: Counter[str] = Counter(mixed=0)
    span = trial.seconds
    while counts["kills"] < kills:
        with without_waiting():
            killed = in_child(trial.commit, kill_after=chance.uniform(0, span))
        span *= 1.03 if killed else 0.75  # follows the machine's load, so that kills reach the transaction's end
        if killed and trial.state() == "mixed":
            counts["torn before recovery"] += 1
            if chance.random() < 0.5:
                counts["recoveries killed"] += killed_at(chance.randrange(trial.files), Workspace(trial.root).prepare)
        state = trial.recover()
        counts["kills"] += killed
        counts[state] += killed or state == "mixed"
    return counts


def kills_at_every_step(trial: Trial) -> Counter[str]:
    counts: Counter[str] = Counter(mixed=0)
    while killed_at(counts["kills"], trial.commit):
        counts["kills"] += 1
        counts[trial.recover()] += 1
    trial.recover()
    return counts


def errors_at_every_step(trial: Trial, calls: Sequence[str], lasting: bool) -> Counter[str]:
    """A lasting error also fails every later call, the roll-back's included."""
    counts: Counter[str] = Counter({"mixed": 0, "misreported": 0})
    for step in count():
        failed = []

        def fail(number: int, step: int = step, failed: list[int] = failed) -> None:
            if number == step or (lasting and number > step):
                failed.append(number)
                code = errno.ENOSPC if step % 2 else errno.EIO
                raise OSError(code, os.strerror(code))

        try:
            with intercepted(calls, fail):
                trial.commit()
            reported = "new"
        except WriteError:
            reported = "old"
        at_once = reported if lasting else trial.state()
        state = trial.recover()
        if not failed:
            break
        counts.update({"errors": 1, state: 1, "misreported": not reported == at_once == state})
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        large, small = Trial(Path(folder, "large"), options.files), Trial(Path(folder, "small"), 10)
        size = f"{options.files} files"
        results = {
            f"{size}, kill -9 at random": random_kills(large, options.kills, options.seed),
            f"{size}, one error at each changing call": errors_at_every_step(large, CHANGING_CALLS, lasting=False),
            "10 files, kill -9 at each changing call": kills_at_every_step(small),
            "10 files, one error at each call": errors_at_every_step(small, ALL_CALLS, lasting=False),
            "10 files, lasting errors from each call": errors_at_every_step(small, ALL_CALLS, lasting=True),
        }
    print(json.dumps(results, indent=2))
    sys.exit(any(counts["mixed"] or counts["misreported"] for counts in results.values()))


if __name__ == "__main__":
    main()
