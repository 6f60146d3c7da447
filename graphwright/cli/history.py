"""`log`, `apply` and `undo`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphwright.cli import terminal
from graphwright.cli.options import DebugOption, JsonOption, UnusedModel, WorkspaceOption, home
from graphwright.cli.terminal import say, show, show_patch
from graphwright.errors import ConflictError, UsageError
from graphwright.phrases import counted, name_some, shortened

if TYPE_CHECKING:
    from graphwright.files import RunRecord, Workspace

RunArgument = Annotated[str | None, typer.Argument(metavar="RUN", help="A run's id, or its start or end.")]


def log(
    context: typer.Context,
    run: RunArgument = None,
    workspace: WorkspaceOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", min=0, help="Runs to list; 0 for all.")] = 20,
    as_json: JsonOption = False,
    model: UnusedModel = None,
    debug: DebugOption = False,
) -> None:
    """List the runs, newest first, or show one run's diff."""
    place, project = _find_history(workspace, home(context), run)
    if run is not None:
        _show_run(place, place.record(run), as_json)
        return
    records = place.runs(project)
    listed = records[: limit or None]
    if as_json:
        show(json.dumps({"version": 1, "workspace": str(place.root), "runs": [asdict(record) for record in listed]}))
        return
    say(f"{len(listed)} of {counted(len(records), 'run')} in {place.target(project)}")
    for record in listed:
        show(_line(record))


def apply(
    context: typer.Context,
    run: RunArgument = None,
    workspace: WorkspaceOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace or delete files without asking.")] = False,
    model: UnusedModel = None,
    debug: DebugOption = False,
) -> None:
    """Write a kept draft; by default the latest."""
    from graphwright.files import ApprovalError

    place, project = _find_history(workspace, home(context), run)
    record = place.next_to_apply(project) if run is None else place.record(run)
    try:
        paths = place.apply(record.id, overwrite)
    except ApprovalError as error:
        if not (terminal.is_interactive() and terminal.approve(place.diff(place.kept_changes(record.id)))):
            reason = f"run {record.id} would replace or delete {name_some(error.paths)}"
            raise ConflictError(f"{reason}; its draft is still kept, and --overwrite allows it", error.paths) from None
        paths = place.apply(record.id, error.paths)
    _report("Applied", place, record, paths)


def undo(
    context: typer.Context,
    run: RunArgument = None,
    workspace: WorkspaceOption = None,
    model: UnusedModel = None,
    debug: DebugOption = False,
) -> None:
    """Take back what a run wrote; by default the latest. Later edits are never lost."""
    place, project = _find_history(workspace, home(context), run)
    record = place.next_to_undo(project) if run is None else place.record(run)
    _report("Undid", place, record, place.undo(record.id))


def _find_history(given: Path | None, home_folder: Path, run: str | None) -> "tuple[Workspace, str | None]":
    """The workspace that is meant, recovered from any crash, and the project within it."""
    from graphwright.files import Workspace
    from graphwright.files.audit import LOG

    def rank(candidate: "tuple[Workspace, str | None]") -> tuple[bool, int]:
        place = candidate[0]
        used = (place.root / LOG).lstat().st_mtime_ns if (place.root / LOG).exists() else 0
        return run is not None and bool(place.matching(run)), used

    folders = [given] if given else [home_folder / "workspace", Path()]
    found = [candidate for candidate in map(_history_of, folders) if candidate]
    if found:
        place, project = max(found, key=rank)
    elif given and not given.is_dir():
        raise UsageError(f"{given} is not a folder")
    else:
        place, project = Workspace(folders[0]), None
    for note in place.recover():
        say(note)
    return place, project


def _history_of(folder: Path) -> "tuple[Workspace, str | None] | None":
    """A folder's own history, or that of a workspace above it in which it is a project."""
    from graphwright.files import Workspace

    folder = folder.expanduser().resolve()
    if Workspace(folder).has_history():
        return Workspace(folder), None
    for place in map(Workspace, folder.parents):
        history = place.history_folder
        # Not somebody else's, such as one planted in /tmp.
        if history.is_dir() and not history.is_symlink() and history.stat().st_uid == os.getuid():
            project = folder.relative_to(place.root).as_posix()
            if place.has_project(project):
                return place, project
    return None


def _files(record: "RunRecord") -> str:
    parts = ["undone"] * record.undone
    parts += [f"{len(record.written)} written"] * bool(record.written)
    parts += [f"{len(record.kept)} kept"] * bool(record.kept)
    return ", ".join(parts) or "no change"


def _line(record: "RunRecord") -> str:
    summary = " ".join(f"{record.project}{': ' * bool(record.project)}{record.summary}".split())
    return f"{record.id}  {record.command:<5}  {record.status:<10}  {_files(record):<14}  {shortened(summary, 70)}"


def _show_run(place: "Workspace", record: "RunRecord", as_json: bool) -> None:
    diff = place.run_diff(record.id)
    if as_json:
        show(json.dumps({"version": 1, "workspace": str(place.root), **asdict(record), "diff": diff}))
        return
    say(_line(record))
    for note in filter(None, [record.detail, record.kept_reason and f"Kept: {record.kept_reason}"]):
        say(note)
    show_patch(diff)


def _report(verb: str, place: "Workspace", record: "RunRecord", paths: list[str]) -> None:
    for path in paths:
        show(path)
    say(f"{verb} run {record.id}: {counted(len(paths), 'path')} changed in {place.root}")
