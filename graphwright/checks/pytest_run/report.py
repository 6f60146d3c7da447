"""What a test run showed, put together from the plugin's records."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from graphwright.sandbox import Outcome, clip

_RANK = {"passed": 0, "skipped": 1, "xfailed": 1, "error": 2, "failed": 2}
_RAN_TO_ITS_END = (0, 1, 5)  # pytest's exit codes for: passed, failed, nothing collected


class Trouble(Enum):
    """Why a run as a whole cannot be trusted."""

    NOT_STARTED = auto()
    STOPPED_EARLY = auto()
    TIMED_OUT = auto()
    BROKEN = auto()


class Frame(NamedTuple):
    path: str
    line: int
    function: str


class Call(NamedTuple):
    path: str
    function: str
    line: int
    """The function's first line, which is that of its first decorator if it has one."""


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    node_id: str
    outcome: Literal["passed", "failed", "error", "skipped", "xfailed"]
    exception: str = ""
    message: str = ""
    """The short reason, with the actual and expected values."""
    detail: str = ""
    """The clipped traceback and captured output."""
    frames: tuple[Frame, ...] = ()
    """Those inside the draft, outermost first."""
    covered: tuple[Call, ...] = ()
    has_hung: bool = False

    @property
    def path(self) -> str:
        return self.node_id.partition("::")[0]

    def under(self, folder: str) -> "TestResult":
        return replace(
            self,
            node_id=f"{folder}/{self.node_id}",
            frames=tuple(frame._replace(path=f"{folder}/{frame.path}") for frame in self.frames),
            covered=tuple(call._replace(path=f"{folder}/{call.path}") for call in self.covered),
        )


@dataclass(frozen=True)
class TestReport:
    __test__ = False

    results: dict[str, TestResult] = field(default_factory=dict)
    collection_errors: list[TestResult] = field(default_factory=list)
    deselected: list[str] = field(default_factory=list)
    problem: str = ""
    """Empty only if pytest ran to its end, untampered as far as can be seen, and every collected test has a result."""
    output: str = ""
    trouble: Trouble | None = None
    """The kind of `problem`."""
    exit_code: int = 0
    refused_tcp: bool = False
    passed_on_repeat: dict[str, bool] = field(default_factory=dict)
    """For each failed test that was repeated in the same process, whether it ever passed."""

    def under(self, folder: str) -> "TestReport":
        """The report of a run in a subfolder, with paths from the folder above."""
        if not folder:
            return self
        return replace(
            self,
            results={f"{folder}/{test}": result.under(folder) for test, result in self.results.items()},
            collection_errors=[error.under(folder) for error in self.collection_errors],
            deselected=[f"{folder}/{test}" for test in self.deselected],
            passed_on_repeat={f"{folder}/{test}": passed for test, passed in self.passed_on_repeat.items()},
        )

    def merged(self, other: "TestReport") -> "TestReport":
        return TestReport(
            {**other.results, **self.results},
            [*self.collection_errors, *other.collection_errors],
            [*self.deselected, *other.deselected],
            self.problem or other.problem,
            other.output if other.problem and not self.problem else self.output or other.output,
            self.trouble or other.trouble,
            self.exit_code or other.exit_code,
            self.refused_tcp or other.refused_tcp,
            {**other.passed_on_repeat, **self.passed_on_repeat},
        )

    @property
    def passes(self) -> set[str]:
        """A test that is skipped, deselected or gone does not pass."""
        return {test for test, result in self.results.items() if result.outcome == "passed"}

    @property
    def failures(self) -> list[TestResult]:
        failed = [result for result in self.results.values() if result.outcome in ("failed", "error")]
        return self.collection_errors + failed

    @property
    def passed(self) -> bool:
        """Nothing went wrong, and at least one test really ran."""
        return bool(self.passes) and not self.problem and not self.failures


class Records:
    """The records of one run. They come from the process under test, so they may be cut off or malformed."""

    def __init__(self, lines: Iterable[bytes], root: str, runner: str) -> None:
        self._root = root
        self._runner = runner
        self._report = TestReport()
        self._unfinished: dict[str, TestResult] = {}
        self._last: dict[str, dict[str, Any]] = {}
        try:
            for line in lines:
                self._take(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self._last["garbled"] = {}

    def _take(self, record: dict[str, Any]) -> None:
        self._last[record["kind"]] = record
        if record["kind"] == "collection_error":
            self._report.collection_errors.append(self._result({**record, "outcome": "error"}))
        elif record["kind"] == "deselected":
            self._report.deselected.extend(record["node_ids"])
        elif record["kind"] == "repeated":
            self._report.passed_on_repeat.update(record["passed"])
        elif record["kind"] == "phase":  # set-up, call, subtests and teardown: the first of the worst stands
            result = self._result(record)
            earlier = self._unfinished.get(result.node_id, result)
            self._unfinished[result.node_id] = max(earlier, result, key=lambda each: _RANK[each.outcome])
        elif record["kind"] in ("finished", "collected"):
            self._last.pop("running", None)
            if done := self._unfinished.pop(record.get("node_id", ""), None):
                self._report.results[done.node_id] = replace(done, covered=tuple(map(Call._make, record["covered"])))

    def _result(self, record: dict[str, Any]) -> TestResult:
        return TestResult(
            record["node_id"],
            record["outcome"],
            record.get("exception", ""),
            self._tidy(record.get("message", ""), 1000),
            self._tidy(record.get("detail", ""), 6000),
            tuple(map(Frame._make, record.get("frames", ()))),
            has_hung=bool(record.get("has_hung")),
        )

    def _tidy(self, text: str, characters: int) -> str:
        return clip(text.replace(f"{self._root}/", "").encode(errors="replace").decode().strip(), characters)

    def report(self, outcome: Outcome) -> TestReport:
        trouble, problem = self._problem(outcome) or (None, "")
        if problem and (hiding := self._last.get("start", {}).get("hiding")):
            problem += f" The project's {', '.join(hiding)} hides an installed or standard module of that name."
        return replace(
            self._report,
            deselected=list(dict.fromkeys(self._report.deselected)),
            problem=problem,
            trouble=trouble,
            exit_code=outcome.exit_code,
            refused_tcp=outcome.refused_tcp,
            output=self._tidy(outcome.stdout + outcome.stderr, 20_000),
        )

    def _problem(self, outcome: Outcome) -> tuple[Trouble, str] | None:
        last, runner, where = self._last, self._runner, ""
        if running := last.get("running"):
            where = f" while {'importing' if running.get('importing') else 'running'} {running.get('node_id')}"
        if outcome.timed_out:
            return Trouble.TIMED_OUT, f"{runner} timed out and was {outcome.stopped}{where}."
        if outcome.stopped:
            return Trouble.BROKEN, f"{runner} was {outcome.stopped}{where}."
        if "start" not in last:
            return Trouble.NOT_STARTED, f"{runner} did not start: {self._last_words(outcome)}"
        if "garbled" in last:
            return Trouble.BROKEN, f"The code under test wrote into {runner}'s report."
        if "end" not in last:
            ending = f"The process exited with code {outcome.exit_code}{where}"
            return Trouble.BROKEN, f"{ending}, before {runner} had finished."
        if "rigged" in last:
            return Trouble.BROKEN, f"{runner} was tampered with: a test that must fail was reported as passed."
        if (taken := last["start"].get("taken")) and (self._report.failures or not self._report.results):
            reason = "Python or pytest owns that name, so no test can import it"
            return Trouble.BROKEN, f"Rename the module {', '.join(taken)}: {reason}."
        if last["end"].get("code") not in _RAN_TO_ITS_END or "collected" not in last:
            return Trouble.STOPPED_EARLY, f"{runner} stopped early{where}: {self._last_words(outcome)}"
        if missing := [name for name in last["collected"].get("node_ids", ()) if name not in self._report.results]:
            return Trouble.BROKEN, f"{len(missing)} of the collected tests did not run, such as {missing[0]}."
        return None

    def _last_words(self, outcome: Outcome) -> str:
        lines = (outcome.stderr.strip() or outcome.stdout.strip()).splitlines()
        errors = [line for line in lines if line.startswith(("ERROR:", "E  ", "!!")) or ": error: " in line]
        return self._tidy(" ".join(errors[-2:] or lines[-2:]), 400).replace("\n", " ") or "no output"
