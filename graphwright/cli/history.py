"""`log`, `apply` and `undo`."""

import json
import os
import shlex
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

    _History = tuple[Workspace, str | None]  # and the project in it, if only that is meant

RunArgument = Annotated[str | None, typer.Argument(metavar="RUN", help="An id from `log`, or its start or end.")]


def log(
    context: typer.Context,
    run: RunArgument = None,
    workspace: WorkspaceOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", min=0, help="Runs to list; 0 for all.")] = 20,
    as_json: JsonOption = False,
    model: UnusedModel = None,
    debug: DebugOption = False,
) -> None:
    """List the runs, batches and undos, newest first. Given one, show its diff, or a batch's jobs."""
    place, project = _find_history(workspace, home(context), run)
    if run is not None:
        _show_run(place, place.record(run), as_json)
        return
    records = place.log(project)
    if limit and not as_json:  # a batch is one line, so that it does not crowd out the rest
        batches = {record.id for record in records if record.kind == "batch"}
        records = [record for record in records if record.group not in batches]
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
    """Take back a run, a batch or an undo; by default the run just made. Later edits are never lost."""
    place, project = _find_history(workspace, home(context), run)
    if run is None and workspace is None:
        _refuse_if_used_later_below(place)
    record = _just_made(place, project) if run is None else place.record(run)
    _report("Undid", place, record, place.undo(record.id))
    if record.kind != "undo":
        undone = next(entry for entry in place.log() if entry.kind == "undo")
        option = f" -w {shlex.quote(str(workspace))}" if workspace else ""
        say(f"`graphwright undo {undone.id}{option}` brings it back.")


def _find_history(given: Path | None, home_folder: Path, run: str | None) -> "_History":
    """The workspace that is meant, recovered from any crash, and the project within it."""
    from graphwright.files import Workspace, recent

    def rank(candidate: "_History") -> tuple[bool, int]:
        place = candidate[0]
        return run is not None and len(found) > 1 and bool(place.matching(run)), _last_used(place.root)

    folders = [given] if given else [home_folder / "workspace", Path()]
    found = [candidate for candidate in map(_history_of, folders) if candidate]
    if not given:
        used_from_here = [root for current, root in recent.uses() if current == Path.cwd()]
        found += [(Workspace(root), None) for root in used_from_here if _last_used(root)]
    if found:
        place, project = max(found, key=rank)
    elif given and not given.is_dir():
        raise UsageError(f"{given} is not a folder")
    else:
        place, project = Workspace(folders[0]), None
    for note in place.recover():
        say(note)
    return place, project


def _last_used(root: Path) -> int:
    """0 if the folder has no history."""
    from graphwright.files.audit import LOG

    try:
        return (root / LOG).lstat().st_mtime_ns
    except OSError:
        return 0


def _refuse_if_used_later_below(place: "Workspace") -> None:
    """A run in a folder below this one, started from elsewhere, may or may not be the one that is meant."""
    from graphwright.files import recent

    here = Path.cwd()
    below = [root for current, root in recent.uses() if current.is_relative_to(here) or root.is_relative_to(here)]
    latest = max([place.root, *below, *here.glob("*/")], key=_last_used)
    if _last_used(latest) > _last_used(place.root):
        option = f"-w {shlex.quote(os.path.relpath(latest))}"
        raise UsageError(f"the latest run is in another folder; say which is meant, as in `graphwright undo {option}`")


def _just_made(place: "Workspace", project: str | None) -> "RunRecord":
    """The latest write, unless a run that wrote nothing came after it: the user may mean that one."""
    record = place.next_to_undo(project)
    entries = place.log(project)
    latest, last_change = entries[0], max(entry.written_at for entry in entries)
    if latest.started > last_change:
        raise UsageError(
            f"the latest {latest.kind}, {latest.id}, wrote nothing; to take back the one before it "
            f"({_subject(record)}), give its id: `graphwright undo {record.id}`"
        )
    return record


def _history_of(folder: Path) -> "_History | None":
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
    parts = ["undone"] if record.undone else []
    if record.written:
        parts.append(f"{len(record.written)} {'restored' if record.kind == 'undo' else 'written'}")
    if record.kept:
        parts.append(f"{len(record.kept)} kept")
    return ", ".join(parts) or "no change"


def _subject(record: "RunRecord") -> str:
    about = counted(len(record.runs), "job") if record.kind == "batch" else record.project
    return shortened(" ".join(": ".join(filter(None, [about, record.summary])).split()), 70)


def _line(record: "RunRecord") -> str:
    return f"{record.id}  {record.command:<5}  {record.status:<10}  {_files(record):<14}  {_subject(record)}"


def _show_run(place: "Workspace", record: "RunRecord", as_json: bool) -> None:
    if record.kind == "batch" and not as_json:
        say(_line(record))
        for job in place.runs():
            if job.group == record.id:
                show(_line(job))
        return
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
    say(f"{verb} {record.kind} {record.id}: {counted(len(paths), 'path')} changed in {place.root}")
