"""A batch as the terminal shows it: progress on stderr, then the summary on stdout."""

import json
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import typer
from rich import progress as bars
from rich.console import Console

from graphwright.batch import Batch, ListedJob
from graphwright.batch.results import MEANINGS, BatchResult, BatchStoppedError, JobResult, Progress, duration
from graphwright.cli.terminal import printable, say, short_path, show
from graphwright.errors import GraphwrightError
from graphwright.models.budget import money
from graphwright.phrases import counted, name_some
from graphwright.state import Usage, usage_line

_TROUBLED_SHOWN = 10


class Display:
    """A bar at a terminal; elsewhere a line for each job."""

    def __init__(self) -> None:
        self.bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        self._began, self._done_before, self._failures = 0.0, 0, 0

    def update(self, progress: Progress) -> None:
        result, at_terminal = progress.result, self.bar.console.is_interactive
        if result is None:
            self._start(progress)
            return
        failed = result["status"] in {"failing", "aborted"}
        self._failures += failed
        left = (time.monotonic() - self._began) / (progress.done - self._done_before) * (progress.total - progress.done)
        if failed or not at_terminal:
            eta = f" (ETA {duration(left)})" if left and not at_terminal else ""
            self.say(f"[{progress.done}/{progress.total}] {_line(result)}{eta}")
        if at_terminal:
            note = f"ETA {duration(left)}" + (f", [red]{self._failures} failing or aborted" if self._failures else "")
            self.bar.update(self.bar.task_ids[0], completed=progress.done, description=note)

    def say(self, text: str) -> None:
        if self.bar.live.is_started:
            self.bar.console.out(printable(text), highlight=False)  # above the bar
        else:
            say(text)

    def _start(self, progress: Progress) -> None:
        self._began, self._done_before = time.monotonic(), progress.done
        if progress.done:
            say(f"Resuming: {progress.done:,} of {progress.total:,} already finished.")
        if self.bar.console.is_interactive:
            self.bar.add_task("ETA unknown", total=progress.total, completed=progress.done)
            self.bar.start()


@contextmanager
def progress_display() -> Iterator[Display]:
    display = Display()
    try:
        yield display
    finally:
        if display.bar.live.is_started:
            display.bar.stop()


@contextmanager
def errors_shown(as_json: bool, debug: bool) -> Iterator[None]:
    """Unlike other commands' errors, these keep a line for each bad row. `--json` still prints one object."""
    try:
        yield
    except (GraphwrightError, OSError) as error:
        if debug or isinstance(error, BrokenPipeError):  # `--list | head` is no error to show
            raise
        results = error.results_json if isinstance(error, BatchStoppedError) else ""
        if as_json:
            typer.echo(results.rstrip() or json.dumps({"error": str(error)}))
        message = f"{' '.join(str(error).splitlines())} (run it again to go on)" if results else error
        say(f"error: {message}")
        raise typer.Exit(error.exit_code if isinstance(error, GraphwrightError) else 2) from None


def show_listing(batch: Batch, jobs: Sequence[ListedJob], as_json: bool) -> None:
    for note in batch.notes:
        say(note)
    if as_json:
        version = 1 if batch.questions is None else 2  # it adds the answers
        head = {"format": "graphwright-batch-list", "version": version, "source": batch.source, "notes": batch.notes}
        listed = [{key: value for key, value in asdict(job).items() if key != "answers" or version > 1} for job in jobs]
        typer.echo(json.dumps(head | {"jobs": listed}))
        return
    for job in jobs:
        folder = short_path(Path(job.folder))
        show(f"row {job.row}: {job.name} -> {folder}/")
        show(textwrap.indent(job.requirement or "(the template alone)", "    "))
        if job.answers:
            show(f"  answers: {json.dumps(job.answers, ensure_ascii=False)}")
        if job.tests:
            show(f"  tests: {name_some(job.tests)}")
        if job.conflict:
            show(f"  conflict: {job.conflict}")
    show(f"\n{counted(len(jobs), 'job')}. Nothing was run.")


def show_results_file(result: BatchResult) -> None:
    with result.results_file.open(encoding="ascii") as lines:
        for line in lines:
            typer.echo(line, nl=False)


def show_summary(result: BatchResult) -> None:
    show(f"{'Status':<10} {'Jobs':>7}")
    for status, count in result.counts.items():
        if count:
            show(f"{status:<10} {count:>7,}  {MEANINGS[status]}")
    show("")
    if result.template:
        _show_template(result)
    troubled = (job for job in result.jobs() if job["status"] in {"failing", "aborted"})
    for index, job in enumerate(troubled):
        if index == _TROUBLED_SHOWN:
            show(f"and {result.counts['failing'] + result.counts['aborted'] - index:,} more in the report")
            break
        show(f"row {job['row']}: {_line(job)}")
    if result.counts["aborted"]:
        show("Run it again to retry the aborted jobs.")
    if result.counts["failing"]:
        show("Run it again with --retry-failed to generate the failing jobs anew.")
    if result.counts["failing"] or result.counts["aborted"]:
        show("")
    if result.stopped:
        show(f"Stopped: {result.stopped}. Run it again to go on.\n")
    show(f"This run   {duration(result.seconds)}, {_spending(result.spent, result.spent_cost)}")
    if result.resumed:
        show(f"All jobs   {_spending(result.usage, result.cost)}")
    show(f"Results    {short_path(result.results_file)}")
    show(f"Report     {short_path(result.report_file)}")


def _show_template(result: BatchResult) -> None:
    effects: Counter[str] = Counter()
    notes: dict[str, list[str]] = {}
    for job in result.jobs():
        if about := job.get("template"):
            effects[about["effect"]] += 1
            for note in about["notes"]:
                notes.setdefault(note, []).append(job["name"])
    show(f"Template   {result.template}: {', '.join(f'{count:,} {effect}' for effect, count in effects.items())}")
    for note, names in islice(notes.items(), _TROUBLED_SHOWN):
        show(f"{name_some(names, 3)}: {note}")
    if len(notes) > _TROUBLED_SHOWN:
        show(f"and {len(notes) - _TROUBLED_SHOWN:,} more notes in the report")
    show("")


def _line(result: JobResult) -> str:
    line = f"{result['status']} {result['name']}"
    if result["status"] in {"failing", "aborted"} and result["errors"]:
        reason = " ".join(result["errors"][0].split())
        line += f": {reason[:200]}" + ("..." if len(reason) > 200 else "")
    if (about := result.get("template")) and about["effect"] in {"conflict", "held back"} and result["errors"][1:]:
        line += f". {result['errors'][-1]}"  # how to write it all the same
    return line


def _spending(usage: Usage, cost: float | None) -> str:
    return usage_line(usage) + ("" if cost is None else f", cost {money(cost)}")
