"""From changes to steps: what a transaction would do to the disk as it is now, or why it must not."""

import functools
import stat
from collections.abc import Collection, Sequence

from graphwright.errors import ConflictError, UnsafePathError
from graphwright.files import modes
from graphwright.files.change import FOLDER, Change
from graphwright.files.folder import Folder
from graphwright.files.hidden import HiddenFileError, Sight
from graphwright.files.paths import folded, is_within, join, parents
from graphwright.files.records import Step
from graphwright.phrases import name_some


class ChangedError(ConflictError):
    """Files are not as the draft found them."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(f"changed since the draft was taken, so not overwritten: {name_some(paths)}", paths)


class ApprovalError(ConflictError):
    """Nothing stands in the way but consent to replace or delete these files."""

    def __init__(self, paths: Sequence[str]) -> None:
        remedy = "pass overwrite (--overwrite) to allow it, or choose another project folder"
        super().__init__(f"would replace or delete {name_some(paths)}; {remedy}", paths)


def state(disk: Folder, path: str) -> tuple[str | None, int | None]:
    """What is at a path, as a `Step` would put it, and its mode."""
    status = disk.status(path)
    if status is None:
        return None, None
    if stat.S_ISLNK(status.st_mode):
        raise UnsafePathError(f"{path!r} is a link")
    return FOLDER if stat.S_ISDIR(status.st_mode) else disk.digest(path), status.st_mode & 0o777


def plan(
    disk: Folder, changes: Sequence[Change], project: str, overwrite: bool | Collection[str], seen_from: str = ""
) -> list[Step]:
    """Steps in a workable order: files go, folders go, folders come, files come. Errors name paths in the project.

    Only a path that `overwrite` names may be an ignored file: the caller then knows it for its own output.
    Git's rules are those for the folder `seen_from`, by default the project.
    """
    planner = _Planner(disk, project, is_undo=False)
    steps = planner.plan(changes)
    sight = Sight(disk, seen_from or project)
    replaced = [step.path for step in steps if step.old and not step.is_folder]
    named = () if isinstance(overwrite, bool) else overwrite
    unnamed = [path for path in replaced if planner.shown(path) not in named]
    if hidden := {planner.shown(path): reason for path in unnamed if (reason := sight.why_hidden(path))}:
        raise HiddenFileError(hidden)
    stepped = {step.path for step in steps}
    bare = sight.laid_bare(change for change in changes if change.path in stepped)
    if bare := [planner.shown(path) for path in bare if path not in stepped]:
        reason = f"after this change to a .gitignore, git would no longer ignore {name_some(bare)}"
        raise ConflictError(f"{reason}; keep the rule, or take it out yourself", bare)
    if unnamed and overwrite is not True:
        raise ApprovalError([planner.shown(path) for path in unnamed])
    return steps


def plan_undo(disk: Folder, changes: Sequence[Change]) -> list[Step]:
    """Like `plan`, but what is put back may be ignored, or more open than what is there."""
    return _Planner(disk, "", is_undo=True).plan(changes)


class _Planner:
    def __init__(self, disk: Folder, project: str, is_undo: bool) -> None:
        self.disk = disk
        self.is_undo = is_undo
        self.project = project
        self.state = functools.cache(functools.partial(state, disk))
        self.spellings = functools.cache(self._spellings)
        self.steps: list[Step] = []
        self.removed: set[str] = set()
        self.made: set[str] = set()
        self.changed: list[str] = []
        self.blocked: dict[str, str] = {}

    def plan(self, changes: Sequence[Change]) -> list[Step]:
        removals = [change for change in changes if change.content is None]
        for change in removals:
            if not change.folder:
                self.remove_file(change)
        for path in sorted((change.path for change in removals if change.folder), reverse=True):
            self.remove_folder(path)
        made = [change for change in changes if change.content is not None]
        folder_modes = {change.path: change.mode for change in made if change.folder}
        for change in made:
            for path in [*parents(change.path), change.path] if change.folder else parents(change.path):
                self.make_folder(path, folder_modes.pop(path, None))
        for change in made:
            if not change.folder:
                self.write_file(change)
        if self.changed:
            raise ChangedError(self.changed)
        if self.blocked:
            raise ConflictError(name_some(self.blocked.values()), list(self.blocked))
        return self.steps

    def new_mode(self, wanted: int | None, old: int | None) -> int | None:
        """Held against the disk as it is now: the user may have closed a file since its draft was taken."""
        if wanted is None:
            return old
        return wanted & 0o777 if old is None or self.is_undo else modes.no_more_open(wanted, old)

    def shown(self, path: str) -> str:
        return path.removeprefix(f"{self.project}/")

    def current(self, path: str) -> tuple[str | None, int | None]:
        return (None, None) if path in self.removed else self.state(path)

    def remove_file(self, change: Change) -> None:
        old, mode = self.current(change.path)
        if old is not None and old != change.base:
            self.changed.append(self.shown(change.path))
        elif old is not None:
            self.steps.append(Step(change.path, old, None, mode))
            self.removed.add(change.path)

    def remove_folder(self, path: str) -> None:
        old, mode = self.current(path)
        if old == FOLDER and all(join(path, name) in self.removed for name in self.disk.names(path)):
            self.steps.append(Step(path, FOLDER, None, mode))
            self.removed.add(path)

    def make_folder(self, path: str, wanted_mode: int | None) -> None:
        old, old_mode = self.current(path)
        mode = self.new_mode(wanted_mode, old_mode)
        if old is None and path not in self.made:
            self.check_case(path)
            self.steps.append(Step(path, None, FOLDER, None, mode))
            self.made.add(path)
        elif old == FOLDER and mode != old_mode:
            self.steps.append(Step(path, FOLDER, FOLDER, old_mode, mode))
        elif old not in (None, FOLDER):
            self.blocked[self.shown(path)] = f"{self.shown(path)} is a file, where a folder is needed"

    def write_file(self, change: Change) -> None:
        (old, old_mode), new, shown = self.current(change.path), change.result(), self.shown(change.path)
        mode = self.new_mode(change.mode, old_mode)
        if (old, old_mode) == (new, mode):
            return
        if old == FOLDER:
            self.blocked[shown] = f"{shown} is a folder, where a file is needed"
        elif old != change.base and change.base is None:
            self.blocked[shown] = f"{shown} exists but was not in the draft, so it is not overwritten"
        elif old != change.base:
            self.changed.append(shown)
        elif old is None:
            self.check_case(change.path)
        self.steps.append(Step(change.path, old, new, old_mode, mode, len(change.content or b"")))

    def check_case(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        # Not above the project: a batch's workspace holds thousands of folders.
        if is_within(folder, self.project) and folder not in self.made:
            twin = self.spellings(folder).get(folded(name))
            if twin is not None:
                self.blocked[self.shown(path)] = f"{self.shown(path)} differs only in letter case from {twin}"

    def _spellings(self, folder: str) -> dict[str, str]:
        return {folded(name): name for name in self.disk.names(folder) if join(folder, name) not in self.removed}
