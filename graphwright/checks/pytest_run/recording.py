"""What the pytest and unittest reporters share. It runs in the user's interpreter: Python 3.8 or later."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import threading
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType
    from typing import Any

_OUTPUT_BYTES = 16 * 1024**2
_SHOWN_CHARACTERS = 4000  # at each end
_FRAMES = 40


def _cut_flood() -> bool:
    """pytest captures output in files, and would read all of an endless one into memory."""
    flooded = False
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            if status.st_size > _OUTPUT_BYTES and not status.st_nlink:  # a file with a name is the test's own
                os.ftruncate(descriptor, os.lseek(descriptor, _SHOWN_CHARACTERS, os.SEEK_SET))
                flooded = True
    return flooded


class Recording:
    """Writes a run's records as JSON lines on a descriptor."""

    def __init__(self, job: dict[str, Any], failure: type[BaseException]) -> None:
        """`failure` is the exception by which the test runner fails a test."""
        self.job = job
        self._failure = failure
        self._root = job["root"] + os.sep
        self._pid = os.getpid()
        self._ran: dict[int, CodeType] = {}
        self._has_hung = False
        os.set_inheritable(job["descriptor"], False)

    @staticmethod
    def ends(text: str) -> str:
        if len(text) <= 2 * _SHOWN_CHARACTERS:
            return text
        return f"{text[:_SHOWN_CHARACTERS]}\n[...]\n{text[-_SHOWN_CHARACTERS:]}"

    def send(self, kind: str, **fields: object) -> None:
        if os.getpid() == self._pid:  # not a fork that strayed back into the runner
            os.write(self.job["descriptor"], json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def begin_test(self, node_id: str) -> None:
        sys.dont_write_bytecode = True  # a test must do the same in every run
        self.send("running", node_id=node_id, importing=False)
        self._ran, self._has_hung = {}, False

    def end_test(self, node_id: str) -> None:
        ran = {(self.inside(code.co_filename), code.co_name, code.co_firstlineno) for code in list(self._ran.values())}
        self.send("finished", node_id=node_id, covered=sorted(call for call in ran if call[0]))

    def inside(self, filename: str) -> str:
        return filename[len(self._root) :] if filename.startswith(self._root) else ""

    def describe(self, error: BaseException) -> dict[str, Any]:
        places = [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno or 1, "<module>"))
        frames = list(dict.fromkeys((self.inside(path), *rest) for path, *rest in places if self.inside(path)))
        name = type(error).__name__
        try:
            message = str(error)
        except Exception:
            message = ""
        if not (message.startswith("assert ") or isinstance(error, self._failure)):
            message = f"{name}: {message}" if message else name
        return {
            "exception": name,
            "message": self.ends(message),
            "frames": frames[-_FRAMES:],
            "has_hung": self._has_hung,
        }

    @contextlib.contextmanager
    def limited(self, seconds: float | None) -> Iterator[None]:
        """Fail the code inside where it stands, once it takes too long or prints too much."""

        def out_of_time(*_: object) -> None:
            __tracebackhide__ = True
            _cut_flood()
            self._has_hung = True
            raise self._failure(f"Timeout: still running after {seconds:g} s")

        def check_output(*_: object) -> None:
            __tracebackhide__ = True
            if _cut_flood():
                raise self._failure(f"Printed more than {_OUTPUT_BYTES // 1024**2} MB")

        # The first counts processor time, so it wakes no sleeping test. Both repeat, as code may swallow a failure.
        timers: list[tuple[int, int, Callable[..., None], float]] = []
        timers.append((signal.SIGVTALRM, signal.ITIMER_VIRTUAL, check_output, 0.1))
        if seconds:
            timers.append((signal.SIGALRM, signal.ITIMER_REAL, out_of_time, seconds))
        for number, timer, handler, interval in timers:
            signal.signal(number, handler)
            signal.setitimer(timer, interval, interval)
        try:
            yield
        finally:
            for _, timer, _, _ in timers:
                signal.setitimer(timer, 0)

    @contextlib.contextmanager
    def watching_test(self) -> Iterator[None]:
        """Hold a test to its limits, and note the functions that it runs if that was asked for."""
        tracer = sys.gettrace()
        if self.job["trace_calls"]:
            threading.settrace(self._note_call)
            sys.settrace(self._note_call)
        with self.limited(self.job["seconds_per_test"]):
            yield
        if self.job["trace_calls"]:
            sys.settrace(tracer)

    def _note_call(self, frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        self._ran[id(code)] = code  # by id, since equal functions of different files are equal code objects
