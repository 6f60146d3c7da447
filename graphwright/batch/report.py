"""The two files that a batch leaves beside its projects: `results.json` and `report.html`. Both are streamed."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

import jinja2

from graphwright.batch.results import MEANINGS, REPORT_NAME, RESULTS_NAME, BatchResult, JobResult, duration
from graphwright.errors import MachineError, UsageError
from graphwright.models.budget import money
from graphwright.state import FileArtifact, tokens

VERSION = 2  # it adds `template` and `other_parts`; a batch with neither still writes version 1

_MARK = "graphwright-batch"
_EMBEDDED_CHARACTERS = 10_000_000


def refuse_foreign_files(folder: Path) -> None:
    """A results file or report is replaced only if a batch wrote it, in a format that we know."""
    for path in (folder / RESULTS_NAME, folder / REPORT_NAME):
        if not path.exists():
            continue
        head = _head(path)
        if f'"{_MARK}"' not in head:
            raise UsageError(f"{path} was not written by a batch and would be replaced; move it, or use another folder")
        if (version := re.search(r'"version": (\d+)', head)) and int(version[1]) > VERSION:
            raise UsageError(f"{path} has version {version[1]}; this graphwright reads up to {VERSION}")


def publish(
    summary: BatchResult,
    results: Callable[[], Iterable[JobResult]],
    drafts: Iterable[list[FileArtifact]],
    staging: Path,
) -> None:
    """Replace each file in one step, so that a reader never sees half of it."""
    texts = {
        summary.results_file: results_text(summary, results),
        summary.report_file: _report_text(summary, zip(results(), drafts, strict=True)),
    }
    refuse_foreign_files(summary.folder)
    for path, text in texts.items():
        staged = staging / path.name
        try:
            with staged.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as stream:
                stream.writelines(text)
            staged.replace(path)
        except OSError as error:
            staged.unlink(missing_ok=True)
            raise MachineError(f"could not write {path}: {error.strerror}") from error


def results_text(summary: BatchResult, jobs: Callable[[], Iterable[JobResult]]) -> Iterator[str]:
    """One JSON object, with a line for each job."""
    head = {"format": _MARK, "version": VERSION, **asdict(summary), "folder": str(summary.folder)}
    if not summary.template:
        head["version"] = VERSION if any("other_parts" in job for job in jobs()) else 1
        del head["template"]
    yield json.dumps(head).removesuffix("}") + ', "jobs": ['
    for index, job in enumerate(jobs()):
        yield f"{',' if index else ''}\n{json.dumps(job)}"
    yield "\n]}\n"


def _report_text(summary: BatchResult, jobs: Iterable[tuple[JobResult, list[FileArtifact]]]) -> Iterator[str]:
    script = (files(__package__) / "page" / "report.js").read_text("utf-8")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    share = _EMBEDDED_CHARACTERS // summary.total
    return pages.get_template("report.html.j2").generate(
        mark=_MARK,
        summary=summary,
        figures=_figures(summary),
        meanings=MEANINGS,
        jobs=({**job, "contents": _contents(artifacts, share)} for job, artifacts in jobs),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _head(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(200)


def _contents(artifacts: list[FileArtifact], room: int) -> list[tuple[str, str]]:
    """The files that fit in one job's share of the page. The others are listed by name."""
    contents = []
    for artifact in artifacts:
        if len(artifact["content"]) <= room:
            room -= len(artifact["content"])
            contents.append((artifact["path"], artifact["content"]))
    return contents


def _figures(summary: BatchResult) -> list[tuple[str, str, str]]:
    counts, usage = summary.counts, summary.usage
    troubled = counts["failing"] + counts["aborted"]
    figures = [
        ("Verified", f"{counts['verified']:,}", f"of {summary.total:,} in all"),
        ("Need attention", f"{troubled:,}", "failing or aborted"),
        (
            "Time",
            duration(summary.seconds),
            f"this run; {summary.resumed:,} done earlier" if summary.resumed else "from start to end",
        ),
        ("Tokens", f"{tokens(usage):,}", f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out"),
        ("Model calls", f"{usage['calls']:,}", f"{summary.spent['calls']:,} in this run"),
    ]
    if summary.cost is not None and summary.spent_cost is not None:
        figures.append(("Cost", money(summary.cost), f"{money(summary.spent_cost)} in this run"))
    return figures
