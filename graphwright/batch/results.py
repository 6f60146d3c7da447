"""What a batch comes to: a result for each job, and their summary."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from graphwright.errors import MachineError
from graphwright.state import EXIT_CODES, Check, Status, Usage

RESULTS_NAME = "results.json"
REPORT_NAME = "report.html"

JobStatus = Status | Literal["pending"]

MEANINGS: dict[JobStatus, str] = {
    "verified": "tests ran and passed",
    "unverified": "written, with no proof",
    "failing": "a check or a test fails",
    "aborted": "nothing was written",
    "pending": "the batch stopped first",
}

Effect = Literal["made", "updated", "unchanged", "conflict", "held back"]


class TemplateResult(TypedDict):
    """What the template did to one project in this run."""

    version: str  # as `git describe` gives it; empty for a plain folder
    effect: Effect
    changed: list[str]  # by a roll-out
    conflicts: list[str]
    notes: list[str]


class JobResult(TypedDict):
    """How one job ended. Its folder is the batch's folder and then its name."""

    name: str
    row: int
    requirement: str
    status: JobStatus
    resumed: bool  # an earlier run paid for it
    files: list[str]
    checks: list[Check]
    errors: list[str]
    usage: Usage
    cost: float | None
    seconds: float
    run_id: str
    run_command: str
    other_parts: NotRequired[list[list[str]]]  # of a mixed project: the commands of each further part
    template: NotRequired[TemplateResult]
    planner_usage: NotRequired[Usage]  # in the ledger only, for a later run's prices


def is_written(result: JobResult) -> bool:
    return result["status"] in ("verified", "unverified") or bool(result["files"])


@dataclass(frozen=True)
class Progress:
    """Sent once when the work starts, with no result, and then as each job ends."""

    done: int
    total: int
    result: JobResult | None = None


@dataclass(frozen=True)
class BatchResult:
    """The summary. The jobs' results stay on disk until `jobs` is called, so its size is fixed."""

    source: str
    folder: Path
    counts: dict[JobStatus, int]
    resumed: int  # jobs that an earlier run paid for
    usage: Usage  # behind the results, whichever run paid
    cost: float | None
    spent: Usage  # by this run
    spent_cost: float | None
    seconds: float
    ended: str
    stopped: str  # why jobs are left pending
    template: str = ""  # its address

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def exit_code(self) -> int:
        """1 if any job is failing, else 3 if any is aborted or pending, else 0."""
        if self.counts["failing"]:
            return EXIT_CODES["failing"]
        return EXIT_CODES["aborted"] if self.counts["aborted"] or self.counts["pending"] else 0

    @property
    def results_file(self) -> Path:
        return self.folder / RESULTS_NAME

    @property
    def report_file(self) -> Path:
        return self.folder / REPORT_NAME

    def jobs(self) -> Iterator[JobResult]:
        """Every job's result, in the order of the input, as the results file now holds them."""
        with self.results_file.open(encoding="ascii") as lines:
            for line in islice(lines, 1, self.total + 1):
                yield json.loads(line.rstrip(",\n"))


class BatchStoppedError(MachineError):
    """The machine stopped a batch. The jobs that it did not finish are `pending`."""

    def __init__(self, message: str, results_json: str = "") -> None:
        super().__init__(message)
        self.results_json = results_json  # the text of `results.json`, which a full disk may have had no room for


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
