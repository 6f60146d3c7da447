"""The user's folder, which changes in one way only: a run commits a transaction."""

import fcntl
import itertools
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from graphwright.errors import UsageError
from graphwright.files import audit, history, planning, recent, timeline, undoing
from graphwright.files.change import Change, checked
from graphwright.files.diff import FileDiff, patch, shown_content
from graphwright.files.disk_errors import DiskError, is_disk_failure
from graphwright.files.draft import Draft
from graphwright.files.folder import Folder
from graphwright.files.hidden import Sight
from graphwright.files.history import RunRecord, StoredRun
from graphwright.files.paths import HISTORY, check_path, is_within, join, real_path
from graphwright.files.records import GROUPS, RUN_ID, RUNS, Plan, save
from graphwright.files.run import Overwrite, Run, changed_paths
from graphwright.files.transaction import PENDING, locked

_NAMES = f"{HISTORY}/names"


def _new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"


class Workspace:
    """A folder and its history. Constructing one touches nothing."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()
        self.history_folder = self.root / HISTORY
        self._disk = Folder(self.root, hard_links=True)

    def prepare(self) -> None:
        """Make the root and the history folder, and recover from a crash."""
        with self._writing():
            self.has_history()
            history.make(self._disk)
        if not os.access(self.root, os.W_OK):
            raise UsageError(f"cannot write to the workspace {self.root}: it is read-only")
        self.recover()

    def has_history(self) -> bool:
        if self._disk.status(HISTORY) and not self._disk.is_folder(HISTORY):
            raise UsageError(f"{self.history_folder} is a link or a file, not graphwright's history; move it away")
        return self._disk.is_folder(HISTORY)

    def recover(self) -> list[str]:
        """Roll back a transaction that a crash cut short, and say what was done."""
        with self._writing():
            if not self.has_history() or self._disk.status(PENDING) is None:
                return []
        with locked(self._disk) as notes:
            return notes

    def target(self, project: str | None) -> Path:
        return self.root / self._prefix(project)

    def draft(self, project: str | None = None, only: Iterable[str] | None = None, *, borrow: bool = False) -> Draft:
        self.recover()
        return Draft.take(self.target(project), only, borrow=borrow)

    def begin(self, command: str, summary: str, project: str | None = None, group: str = "") -> Run:
        """Start a run. Runs with one `group`, an id from `begin_group`, are one batch."""
        run = Run(self._disk, _new_id(), self._prefix(project))
        if group and not RUN_ID.fullmatch(group):
            raise UsageError(f"{group[:80]!r} is not the id of a group")
        self.prepare()
        with self._writing():
            run.start(command, summary, group)
        recent.remember(self.root)
        return run

    def begin_group(self, command: str, summary: str) -> str:
        """Start a batch, which `log` shows as one line and `undo` takes back as a whole. Returns its id."""
        group, fields = _new_id(), {"started": audit.now(), "command": command, "summary": audit.field(summary)}
        self.prepare()
        with self._writing():
            save(self._disk, f"{GROUPS}/{group}.json", fields)
        return group

    @contextmanager
    def fresh_project(self, name: str) -> Iterator[str]:
        """Hold a name that no folder, kept draft or other process has: `name`, else `name-2`, and so on."""
        self.prepare()
        with ExitStack() as held:
            with self._writing():
                self._disk.make_folder(_NAMES)
                names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
                free = next(each for each in names if self._claim(each, held))
            yield free

    def run(self, run_id: str, project: str | None = None) -> Run:
        """A handle on a run that has begun."""
        if not RUN_ID.fullmatch(run_id):
            raise UsageError(f"{run_id[:80]!r} is not the id of a run")
        return Run(self._disk, run_id, self._prefix(project))

    def check(self, changes: Sequence[Change], project: str | None = None, overwrite: Overwrite = False) -> list[str]:
        """Raise what a commit would raise now, or name the existing files that it would replace or delete."""
        prefix = self._prefix(project)
        steps = planning.plan(self._disk, checked(changes, prefix), prefix, overwrite)
        return changed_paths([step for step in steps if step.old], prefix)

    def diff(self, changes: Sequence[Change], project: str | None = None) -> str:
        """A patch from the project as it is now."""
        prefix = self._prefix(project)
        return patch(self._against_disk(changes, prefix, Sight(self._disk, prefix)))

    def runs(self, project: str | None = None) -> list[RunRecord]:
        """The runs in the history, newest first; all, or those in one folder."""
        self.recover()
        prefix = self._prefix(project)
        return [record for record in history.records(self._disk) if is_within(record.project, prefix)]

    def has_project(self, folder: str) -> bool:
        """Whether any run had this folder, or one in it, as its project."""
        return any(is_within(record.project, folder) for record in history.records(self._disk))

    def log(self, project: str | None = None) -> list[RunRecord]:
        """The runs, their undos and, for the whole workspace, its batches: each before its jobs. Newest first."""
        return timeline.entries(self._disk, self.runs(project), with_batches=not self._prefix(project))

    def matching(self, run_id: str) -> list[RunRecord]:
        """The run, batch or undo with this id, or all whose ids start or end so."""
        self.recover()
        if RUN_ID.fullmatch(run_id) and self._disk.is_folder(f"{RUNS}/{run_id}"):
            return [StoredRun(self._disk, run_id).record()]
        found = [record for record in self.log() if record.id.startswith(run_id) or record.id.endswith(run_id)]
        return [record for record in found if record.id == run_id] or found

    def record(self, run_id: str) -> RunRecord:
        found = self.matching(run_id) if run_id else []
        if len(found) != 1:
            raise UsageError(
                f"{len(found) or 'no'} runs match {run_id[:80]!r} in {self.root}; `graphwright log` lists them"
            )
        return found[0]

    def next_to_apply(self, project: str | None = None) -> RunRecord:
        if kept := [record for record in self.runs(project) if record.kept and not record.undone]:
            return max(kept, key=lambda record: record.kept_at)
        raise UsageError(f"no kept draft to apply in {self.target(project)}")

    def next_to_undo(self, project: str | None = None) -> RunRecord:
        """The latest write that is in force. Without a project, that of a batch's job stands for the batch."""
        runs = self.runs(project)
        if not (written := [record for record in runs if record.written]):
            raise UsageError(f"nothing to undo in {self.target(project)}")
        latest = max(written, key=lambda record: record.written_at)
        if not latest.group or self._prefix(project):
            return latest
        # Not if this job alone was applied or brought back afterwards.
        is_first_write = StoredRun(self._disk, latest.id).performed[-1].endswith(".write")
        if is_first_write or sum(record.written_at == latest.written_at for record in written) > 1:
            return timeline.batch(self._disk, latest.group, [run for run in runs if run.group == latest.group])
        return latest

    def kept_changes(self, run_id: str) -> list[Change]:
        """A run's kept draft, with paths from the workspace's root."""
        return StoredRun(self._disk, self.record(run_id).id).kept_changes()

    def run_diff(self, run_id: str, *, for_model: bool = False) -> str:
        """What a run or an undo wrote, then what a kept draft would change. Paths are from the workspace's root.

        `for_model` leaves out the files that are protected or ignored by now.
        """
        record = self.record(run_id)
        runs = [StoredRun(self._disk, name) for name in record.runs or [record.id]]
        return "".join(self._stored_diff(run, record, for_model) for run in runs)

    def apply(self, run_id: str | None = None, overwrite: Overwrite = False) -> list[str]:
        """Write a kept draft, by default the latest. Returns the paths changed."""
        record = self.next_to_apply() if run_id is None else self.record(run_id)
        if record.kind != "run":
            raise UsageError(f"{record.kind} {record.id} has no kept draft of its own; name a run")
        run = self.run(record.id)
        with run.transaction("apply") as stored:
            if stored.kept is None:
                raise UsageError(f"run {run.id} has no kept draft to apply")
            changes = checked(stored.kept_changes(), stored=True)
            steps = planning.plan(self._disk, changes, "", overwrite, seen_from=self._prefix(record.project))
            recent.remember(self.root)
            return run.perform(stored, "apply", changes, steps, audit.now())

    def undo(self, run_id: str | None = None) -> list[str]:
        """Take back a run, a batch or an undo; by default the latest write. Nothing if a later edit would be lost."""
        return undoing.undo(self._disk, self.next_to_undo() if run_id is None else self.record(run_id))

    def _prefix(self, project: str | None) -> str:
        return "" if project in (None, "", ".") else real_path(self.root, str(project))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = "not a folder" if isinstance(error, FileExistsError) else error.strerror
            kind = DiskError if is_disk_failure(error) else UsageError
            raise kind(f"cannot write to the workspace {self.root}: {reason}") from error

    def _claim(self, name: str, held: ExitStack) -> bool:
        """The system drops the lock when its process dies, so no name stays taken for nothing."""
        if self._disk.status(check_path(name)):
            return False
        lock = held.enter_context(self._disk.open(f"{_NAMES}/{name}", os.O_WRONLY | os.O_CREAT))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        # Looked at again: the last holder may have just written its project.
        return self._disk.status(name) is None and not history.has_kept_draft(self._disk, name)

    def _stored_diff(self, run: StoredRun, record: RunRecord, for_model: bool) -> str:
        sight = Sight(self._disk, run.record().project)
        if record.kind == "undo":
            undos = [entry for entry in run.undos if timeline.undo_id(Plan.load(self._disk, entry)) == record.id]
            written = [file for entry in undos for file in run.files_of(run.undos[entry])]
            files = [FileDiff(file.path, file.new, file.old, file.new_mode, file.old_mode) for file in written[::-1]]
        else:
            kept = run.kept_changes()
            files = list(run.written_files()) if run.writes or not kept else []
            files += self._against_disk(kept, "", sight)
        return patch(file for file in files if not (for_model and sight.hides(file.path)))

    def _against_disk(self, changes: Sequence[Change], prefix: str, sight: Sight) -> Iterator[FileDiff]:
        for change in changes:
            if change.folder:
                continue
            path = check_path(change.path, stored=True)
            on_disk = join(prefix, path)
            status = self._disk.status(on_disk)
            # A diff must not show a file that the draft was not allowed to see.
            is_unseen = status and change.base is None and sight.hides(on_disk)
            if status is None or self._disk.is_folder(on_disk) or is_unseen:
                yield FileDiff(path, None, change.content, None, change.mode)
            else:
                yield FileDiff(path, shown_content(self._disk, on_disk), change.content, status.st_mode, change.mode)
