"""The user's folder, which changes in one way only: a run commits a transaction."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from graphwright.errors import ConflictError, GraphwrightError, RefusedError, UsageError, WriteError
from graphwright.files import audit, history, planning, pruning, records
from graphwright.files.change import FOLDER, Change, checked
from graphwright.files.diff import FileDiff, patch, shown_content
from graphwright.files.draft import Draft
from graphwright.files.folder import Folder
from graphwright.files.history import RunRecord, StoredRun
from graphwright.files.ignoring import CACHES
from graphwright.files.paths import HISTORY, check_path, is_within, join, real_path
from graphwright.files.records import RUN_ID, RUNS, Plan, Step
from graphwright.files.transaction import PENDING, locked, transact

Overwrite = bool | Collection[str]


class Workspace:
    """A folder and its history. Constructing one touches nothing."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()
        self.history_folder = self.root / HISTORY
        self._disk = Folder(self.root, hard_links=True)

    def prepare(self) -> None:
        """Make the root and the history folder, and recover from a crash."""
        try:
            if not self.has_history() or self._disk.status(f"{HISTORY}/.gitignore") is None:
                self.root.mkdir(parents=True, exist_ok=True)
                self._disk.make_folder(HISTORY, 0o700)  # it holds copies of files that may be private
                self._disk.write(f"{HISTORY}/.gitignore", b"*\n")
        except OSError as error:
            raise self._unusable(error) from error
        self.recover()

    def has_history(self) -> bool:
        if self._disk.status(HISTORY) and not self._disk.is_folder(HISTORY):
            raise UsageError(f"{self.history_folder} is a link or a file, not graphwright's history; move it away")
        return self._disk.is_folder(HISTORY)

    def recover(self) -> list[str]:
        """Roll back a transaction that a crash cut short, and say what was done."""
        if not self.has_history() or self._disk.status(PENDING) is None:
            return []
        with self._locked() as notes:
            return notes

    def target(self, project: str | None) -> Path:
        return self.root / self._prefix(project)

    def draft(self, project: str | None = None, only: Iterable[str] | None = None) -> Draft:
        self.recover()
        return Draft.take(self.target(project), only)

    def begin(self, command: str, summary: str, project: str | None = None) -> "Run":
        run = Run(self, f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}", self._prefix(project))
        self.prepare()
        start = {"started": audit.now(), "command": command, "summary": audit.field(summary), "project": run.project}
        try:
            records.save(self._disk, f"{RUNS}/{run.id}/{history.START}", start)
        except OSError as error:
            raise self._unusable(error) from error
        run.log("begin", detail=f"{command}: {summary}")
        if pruning.note_growth(self._disk):
            with self._locked():
                pruning.prune(self._disk)
        return run

    def run(self, run_id: str, project: str | None = None) -> "Run":
        """A handle on a run that has begun."""
        if not RUN_ID.fullmatch(run_id):
            raise UsageError(f"{run_id[:80]!r} is not the id of a run")
        return Run(self, run_id, self._prefix(project))

    def check(self, changes: Sequence[Change], project: str | None = None, overwrite: Overwrite = False) -> list[str]:
        """Raise what a commit would raise now, or name the existing files that it would replace or delete."""
        prefix = self._prefix(project)
        steps = planning.plan(self._disk, checked(changes, prefix), prefix, overwrite)
        return _paths([step for step in steps if step.old], prefix)

    def diff(self, changes: Sequence[Change], project: str | None = None) -> str:
        """A patch from the project as it is now."""
        prefix = self._prefix(project)
        return patch(self._against_disk(change, prefix) for change in changes if not change.folder)

    def runs(self, project: str | None = None) -> list[RunRecord]:
        """The runs in the history, newest first; all, or those in one folder."""
        self.recover()
        prefix = self._prefix(project)
        return [record for record in history.records(self._disk) if is_within(record.project, prefix)]

    def has_project(self, folder: str) -> bool:
        """Whether any run had this folder, or one in it, as its project."""
        return any(is_within(record.project, folder) for record in history.records(self._disk))

    def matching(self, run_id: str) -> list[str]:
        return [name for name in history.run_ids(self._disk) if name.startswith(run_id) or name.endswith(run_id)]

    def record(self, run_id: str) -> RunRecord:
        """The run with this id, or the only one whose id starts or ends so."""
        self.recover()
        ids = self.matching(run_id)
        if not run_id or len(ids) != 1:
            raise UsageError(
                f"{len(ids) or 'no'} runs match {run_id[:80]!r} in {self.root}; `graphwright log` lists them"
            )
        return StoredRun(self._disk, ids[0]).record()

    def next_to_apply(self, project: str | None = None) -> RunRecord:
        if kept := [record for record in self.runs(project) if record.kept and not record.undone]:
            return max(kept, key=lambda record: record.kept_at)
        raise UsageError(f"no kept draft to apply in {self.target(project)}")

    def next_to_undo(self, project: str | None = None) -> RunRecord:
        if written := [record for record in self.runs(project) if record.written]:
            return max(written, key=lambda record: record.written_at)
        raise UsageError(f"nothing to undo in {self.target(project)}")

    def kept_changes(self, run_id: str) -> list[Change]:
        """A run's kept draft, with paths from the workspace's root."""
        return StoredRun(self._disk, self.record(run_id).id).kept_changes()

    def run_diff(self, run_id: str) -> str:
        """What a run wrote, then what its kept draft would change. Paths are from the workspace's root."""
        stored = StoredRun(self._disk, self.record(run_id).id)
        kept = stored.kept_changes()
        return (patch(stored.written_files()) if stored.writes or not kept else "") + self.diff(kept)

    def apply(self, run_id: str | None = None, overwrite: Overwrite = False) -> list[str]:
        """Write a kept draft, by default the latest. Returns the paths changed."""
        run = self.run((self.next_to_apply() if run_id is None else self.record(run_id)).id)
        with run.transaction("apply") as stored:
            if stored.kept is None:
                raise UsageError(f"run {run.id} has no kept draft to apply")
            return run.perform(stored, "apply", checked(stored.kept_changes()), overwrite)

    def undo(self, run_id: str | None = None) -> list[str]:
        """Take back what a run wrote, by default the latest: all of it, or nothing if a later edit would be lost."""
        run = self.run((self.next_to_undo() if run_id is None else self.record(run_id)).id)
        with run.transaction("undo") as stored:
            if not stored.writes:
                raise UsageError(f"run {run.id} {'is already undone' if stored.undone else 'wrote nothing'}")
            try:
                return run.perform(stored, "undo", stored.reversal(), overwrite=True)
            except ConflictError as error:
                raise history.later_edits(run.id, error.paths) from None

    def _prefix(self, project: str | None) -> str:
        return "" if project in (None, "", ".") else real_path(self.root, str(project))

    def _unusable(self, error: OSError) -> UsageError:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        return UsageError(f"cannot write to the workspace {self.root}: {reason}")

    @contextmanager
    def _locked(self) -> Iterator[list[str]]:
        try:
            with locked(self._disk) as notes:
                yield notes
        except OSError as error:
            raise WriteError(f"could not write to {self.root}: {error.strerror}") from error

    def _against_disk(self, change: Change, prefix: str) -> FileDiff:
        path = check_path(change.path)
        status = self._disk.status(join(prefix, path))
        if status is None or self._disk.is_folder(join(prefix, path)):
            return FileDiff(path, None, change.content, None, change.mode)
        return FileDiff(
            path, shown_content(self._disk, join(prefix, path)), change.content, status.st_mode, change.mode
        )


class Run:
    """One use of a workspace. The paths given to it and returned by it are relative to its project."""

    def __init__(self, workspace: Workspace, run_id: str, project: str) -> None:
        self.workspace = workspace
        self.id = run_id
        self.project = project
        self._disk = workspace._disk

    def log(self, event: str, path: str = "", outcome: str = "ok", detail: str = "") -> None:
        audit.append(self._disk.root, self.id, event, join(self.project, path), outcome, detail)

    def commit(self, changes: Sequence[Change], overwrite: Overwrite = False) -> list[str]:
        """Make all the changes or none, and return the paths changed.

        `overwrite` allows existing files, all or those named, to be replaced or deleted. A file that differs from a
        change's base is a conflict whatever it says.
        """
        with self.transaction("write") as stored:
            return self.perform(stored, "write", checked(changes, self.project), overwrite)

    def keep(self, changes: Sequence[Change], reason: str) -> None:
        """Store changes for `graphwright apply`."""
        with self.transaction("keep") as stored:
            plain = checked(changes, self.project)
            steps = [
                Step(c.path, c.base, c.result(), None, c.mode and c.mode & 0o777, len(c.content or b""))
                for c in (replace(c, base=FOLDER) if c.folder and c.content is None else c for c in plain)
            ]
            if steps:
                plan = Plan(self.id, audit.now(), steps, audit.field(reason))
                transact(self._disk, plan, plain, stored.next_entry("keep"), perform=False)
                self.log("keep", detail=reason)
                self._grew(sum(step.size for step in steps))

    def finish(self, status: str, detail: str = "") -> None:
        with suppress(OSError, RefusedError):  # the run's work stands, also if the disk is full now
            records.save(
                self._disk, f"{RUNS}/{self.id}/{history.END}", {"status": status, "detail": audit.field(detail)}
            )
        self.log("finish", outcome=status, detail=detail)

    @contextmanager
    def transaction(self, event: str) -> Iterator[StoredRun]:
        """Hold the workspace's lock, and log whatever goes wrong."""
        try:
            if self._disk.status(f"{RUNS}/{self.id}/{history.START}") is None:  # pruned or deleted while it waited
                self.workspace.prepare()
                start = {"started": audit.now(), "command": "resumed", "summary": "", "project": self.project}
                records.save(self._disk, f"{RUNS}/{self.id}/{history.START}", start)
            with self.workspace._locked():
                yield StoredRun(self._disk, self.id)
        except GraphwrightError as error:
            self.log(event, outcome=outcome_of(error), detail=str(error))
            raise

    def perform(self, stored: StoredRun, kind: str, changes: Sequence[Change], overwrite: Overwrite) -> list[str]:
        """Within `transaction`: carry out checked changes."""
        steps = planning.plan(self._disk, changes, self.project, overwrite)
        if not steps and kind == "write":
            return []
        sizes = [status.st_size for step in steps if step.old and (status := self._disk.status(step.path))]
        transact(self._disk, Plan(self.id, audit.now(), steps), changes, stored.next_entry(kind))
        for step in steps:
            verb = "replaced" if step.old and step.new else "created" if step.new else "deleted"
            audit.append(self._disk.root, self.id, kind, step.path, detail=verb)
        self._clear_caches([change.path for change in changes if change.folder and change.content is None])
        self._grew(sum(sizes) + sum(step.size for step in steps))
        named = {change.path for change in changes if change.folder}
        return _paths(steps, self.project) or _paths(steps, self.project, named)

    def _clear_caches(self, folders: list[str]) -> None:
        """A folder that was to go should not stay for the sake of a `__pycache__`."""
        for folder in sorted(folders, reverse=True):
            with suppress(OSError, RefusedError):
                if self._disk.is_folder(folder) and CACHES.issuperset(self._disk.names(folder)):
                    for name in CACHES:
                        self._disk.remove(f"{folder}/{name}")
                    self._disk.remove_if_empty(folder)

    def _grew(self, size: int) -> None:
        if size and pruning.note_growth(self._disk, size):
            pruning.prune(self._disk)


def outcome_of(error: Exception) -> str:
    """The audit log's word for an error."""
    return "conflict" if isinstance(error, ConflictError) else "refused" if isinstance(error, ValueError) else "failed"


def _paths(steps: Sequence[Step], prefix: str, folders: Collection[str] = ()) -> list[str]:
    return [step.path.removeprefix(f"{prefix}/") for step in steps if not step.is_folder or step.path in folders]
