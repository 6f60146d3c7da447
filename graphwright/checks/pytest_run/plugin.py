"""Reports a pytest run as JSON lines on a descriptor. It runs in the user's interpreter: Python 3.8+, pytest 7+."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.runner import runtestprotocol

if TYPE_CHECKING:
    from graphwright.checks.pytest_run.recording import Recording

_SHORT_VALUE = 200
_REPEAT_SECONDS = 1  # after this long, no further round of repeats begins
_wrapper = pytest.hookimpl(hookwrapper=True, tryfirst=True)


class Reporter:
    def __init__(self, job: dict[str, Any], recording: type[Recording]) -> None:
        self.recording = recording(job, pytest.fail.Exception)
        self.send = self.recording.send
        self._job = job
        self._found: list[str] = []
        self._import_errors: dict[str, BaseException] = {}
        self._failed: set[str] = set()

    def _send_report(self, kind: str, report: Any, **fields: object) -> None:
        if report.failed:
            output = [f"--- {title} ---\n{self.recording.ends(text)}" for title, text in report.sections]
            fields["detail"] = "\n".join([self.recording.ends(report.longreprtext), *output])
            fields.setdefault("message", self.recording.ends(report.longreprtext))
        elif report.skipped:
            skip_reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            fields["message"] = self.recording.ends(getattr(report, "wasxfail", skip_reason))
        self.send(kind, node_id=report.nodeid, **fields)

    @_wrapper
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        if hasattr(config.option, "numprocesses"):  # xdist's workers would run without this plugin
            config.option.numprocesses, config.option.dist = 0, "no"
        if "pytest_rerunfailures" in sys.modules:  # beside xdist it opens a TCP server, for workers that never start
            sys.modules["pytest_rerunfailures"].HAS_PYTEST_HANDLECRASHITEM = False  # type: ignore[attr-defined]
        yield

    @_wrapper
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        with self.recording.limited(self._job["seconds_per_import"]):
            raised = (yield).excinfo
        if raised and hasattr(raised[1], "path"):  # a conftest.py did not import
            error = raised[1].__cause__ or raised[1]
            fields = self.recording.describe(error)
            detail = "".join(f"{path}:{line}: in {function}\n" for path, line, function in fields["frames"])
            node_id = self.recording.inside(str(raised[1].path))
            self.send("collection_error", node_id=node_id, detail=detail + fields["message"], **fields)

    @_wrapper
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        if not isinstance(collector, pytest.Module):
            yield
            return
        collect = collector.collect

        def collect_and_note_errors() -> list[Any]:
            try:
                with self.recording.limited(self._job["seconds_per_import"]):
                    return list(collect())
            except SystemExit as error:  # pytest would end the whole run
                self._import_errors[collector.nodeid] = error
                places = "".join(f"{path}:{line}\n" for path, line, _ in self.recording.describe(error)["frames"])
                raise collector.CollectError(f"{places}SystemExit({error.code!r}) on import") from error
            except BaseException as error:
                wrapped = isinstance(error, collector.CollectError)
                self._import_errors[collector.nodeid] = (wrapped and error.__cause__) or error
                raise

        self.send("running", node_id=collector.nodeid, importing=True)
        collector.collect = collect_and_note_errors  # type: ignore[method-assign]
        yield
        del collector.collect

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        error = self._import_errors.pop(report.nodeid, None)
        if report.failed:
            self._send_report("collection_error", report, **(self.recording.describe(error) if error else {}))
        elif report.skipped:
            self._send_report("phase", report, outcome="skipped")
            self.send("finished", node_id=report.nodeid, covered=[])

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.send("deselected", node_ids=[item.nodeid for item in items])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._found.append(item.nodeid)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        kept = [item.nodeid for item in session.items]
        self.send("collected", node_ids=kept)
        self.send("deselected", node_ids=sorted(set(self._found) - set(kept)))  # a hook may drop tests silently

    @pytest.hookimpl(tryfirst=True)
    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> list[str] | None:
        """Show short values whole. pytest would cut them to a few characters."""
        with contextlib.suppress(Exception):
            values = [repr(left), repr(right)]
            if op == "==" and max(map(len, values)) <= _SHORT_VALUE:
                return [" == ".join(values)]
        return None

    @_wrapper
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self.recording.begin_test(item.nodeid)
        yield
        self.recording.end_test(item.nodeid)

    def _phase(self) -> Iterator[None]:
        with self.recording.watching_test():
            yield

    # Innermost, so that a limit strikes in the test and not in another plugin's bookkeeping.
    pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = pytest.hookimpl(
        hookwrapper=True, trylast=True
    )(_phase)

    @_wrapper
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.excinfo and report.failed:
            report.graphwright_failure = self.recording.describe(call.excinfo.value)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.add(report.nodeid)
            outcome = "failed" if report.when == "call" else "error"
            self._send_report("phase", report, outcome=outcome, **getattr(report, "graphwright_failure", {}))
        elif report.skipped:
            self._send_report("phase", report, outcome="xfailed" if hasattr(report, "wasxfail") else "skipped")
        elif report.passed and report.when == "call":
            self._send_report("phase", report, outcome="passed")

    @_wrapper
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        """After the tests, run one that must fail. If it passes, something has rigged pytest."""
        raised = (yield).excinfo
        module = session.items[-1].getparent(pytest.Module) if session.items else None
        if raised or module is None or session.config.option.collectonly:
            return
        if self._job["repeats"]:
            session.config.option.tbstyle = "native"  # no repeat's traceback is read, and other styles parse each file
            self._repeat([item for item in session.items if item.nodeid in self._failed])
        scope: dict[str, Any] = {}
        exec("def test(): assert False", scope)
        canary = pytest.Function.from_parent(module, name="test_last", callobj=scope["test"])
        canary.fixturenames = []
        canary.repr_failure = lambda *_, **__: ""  # type: ignore[method-assign]  # a traceback would cost 10 ms
        if any(report.when == "call" and report.passed for report in runtestprotocol(canary, log=False)):
            self.send("rigged")

    def _repeat(self, failed: list[pytest.Item]) -> None:
        """Show which failures are bad luck, for far less than a new start of pytest costs."""
        passed = {item.nodeid: False for item in failed}
        deadline = time.monotonic() + _REPEAT_SECONDS
        for _ in range(self._job["repeats"]):
            for item, following in zip(failed, [*failed[1:], None]):  # noqa: B905 - for Python 3.8
                if all(report.passed for report in runtestprotocol(item, log=False, nextitem=following)):
                    passed[item.nodeid] = True
            if time.monotonic() > deadline:
                break
        self.send("repeated", passed=passed)
