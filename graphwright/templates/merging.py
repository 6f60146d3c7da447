"""A three-way merge: what changed from one render to the next, carried into a project that others have edited."""

import re
import stat
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from graphwright.files import Change, Folder, digest
from graphwright.files.change import RUN_BYTES
from graphwright.files.folder import Entry
from graphwright.files.ignoring import is_project_content
from graphwright.files.paths import is_within, name_of, parents
from graphwright.phrases import name_some
from graphwright.templates.merging_lines import merge_lines
from graphwright.templates.rendered import Rendered

_ALIKE = 0.5  # the share of their words that two versions of one file have in common


@dataclass
class Merge:
    changes: list[Change] = field(default_factory=list)  # with git's marks in a text that has a conflict
    conflicts: dict[str, str] = field(default_factory=dict)  # by path: why
    notes: list[str] = field(default_factory=list)
    sources: dict[str, tuple[str, str]] = field(default_factory=dict)  # the path and digest that each file comes from


def merge(old: Rendered, new: Rendered, project: Path, *, template_wins: bool = False) -> Merge:
    """It reads the project, and writes nothing."""
    merger = _Merger(old, new, Folder(project, hard_links=True), template_wins)
    renames = _renames(old.files, new.files)
    for path in old.files:
        merger.carry(path, renames.get(path, path))
    for path in sorted(new.files.keys() - old.files.keys() - set(renames.values())):
        merger.carry(path, path)
    for source, target in _emptied_into(renames, old.files, new.files).items():
        if _is_renamed(source, target, renames, old.files, new.files):
            merger.move_the_rest(source, target)
        else:
            merger.leave_the_rest(source, target)
    merger.make_and_remove_folders()
    return merger.result


class _Merger:
    def __init__(self, old: Rendered, new: Rendered, project: Folder, template_wins: bool) -> None:
        self._old, self._new = old, new
        self._project = project
        self._template_wins = template_wins
        self._kept = GitIgnoreSpec.from_lines(new.keep_patterns)
        self.result = Merge()

    def carry(self, source: str, target: str) -> None:
        """One file of the template, which was at `source` and is now at `target`."""
        base, theirs = self._old.files.get(source), self._new.files.get(target)
        mode = self._new.modes.get(target, 0)
        flips_mode = bool((self._old.modes.get(source, mode) ^ mode) & stat.S_IXUSR)
        if (base, source) == (theirs, target) and not flips_mode:
            return
        if source != target and self._status(target) and not self._status(source):  # moved by hand already
            source = target
        status = self._status(source)
        if status is None:
            self._carry_to_absent(source, target, base, theirs)
        elif not stat.S_ISREG(status):
            self.result.conflicts[source] = "the template changed it, and here it is a link or a folder"
        elif theirs is None:
            self._drop(source, base)
        else:
            ours = self._project.read(source, RUN_BYTES)
            merged = ours if self._kept.match_file(target) else self._merged(target, base, ours, theirs)
            self._put(source, target, ours, merged, _with_right_to_run(status, mode) if flips_mode else status)

    def move_the_rest(self, source: str, target: str) -> None:
        """The project's own files follow a folder that the template renamed."""
        for entry in self._own_files(source):
            content = self._project.read(entry.path, RUN_BYTES)
            self._put(entry.path, target + entry.path.removeprefix(source), content, content, entry.status.st_mode)

    def leave_the_rest(self, source: str, target: str) -> None:
        if own := name_some(entry.path for entry in self._own_files(source)):
            self.result.notes.append(f"The template dropped {source}/, perhaps for {target}/. Left in place: {own}")

    def _own_files(self, folder: str) -> list[Entry]:
        if not self._status(folder):
            return []
        others = {*self._old.files, *(change.path for change in self.result.changes)}
        entries = self._project.walk(folder, is_project_content)
        return [entry for entry in entries if entry.is_file and entry.path not in others]

    def make_and_remove_folders(self) -> None:
        changes = self.result.changes
        new = [path for path in self._new.folders if path not in self._old.folders and not self._status(path)]
        emptied = {folder for change in changes if change.content is None for folder in parents(change.path)}
        gone = (emptied | set(self._old.folders)) - _folders([*self._new.files, *self._new.folders])
        changes += [Change(path, b"", None, folder=True) for path in new]
        changes += [Change(path, None, None, folder=True) for path in sorted(gone - set(self._new.folders))]

    def _status(self, path: str) -> int | None:
        status = self._project.status(path)
        return status.st_mode if status else None

    def _carry_to_absent(self, source: str, target: str, base: bytes | None, theirs: bytes | None) -> None:
        if theirs is None:
            return
        if base is None or self._kept.match_file(target):
            self.result.changes.append(Change(target, theirs, None, self._new.modes[target]))
        else:
            self.result.notes.append(f"The template changed {source}, which was deleted here and stays so.")

    def _drop(self, path: str, base: bytes | None) -> None:
        ours = self._project.read(path, RUN_BYTES)
        if ours == base or self._template_wins:
            self.result.changes.append(Change(path, None, digest(ours)))
        else:
            self.result.conflicts[path] = "the template dropped it, and it was edited here"

    def _merged(self, path: str, base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
        if ours in (base, theirs):
            return theirs
        if base == theirs:
            return ours
        merged, is_clean = merge_lines(base or b"", ours, theirs, self._template_wins)
        if not is_clean and not self._template_wins:
            both = "changed it" if merged is None else "changed the same lines"
            self.result.conflicts[path] = f"the template and the project both {'added it' if base is None else both}"
        return merged if merged is not None else theirs if self._template_wins else ours

    def _put(self, source: str, target: str, ours: bytes, merged: bytes, mode: int) -> None:
        changes = self.result.changes
        if source == target:
            if merged != ours or mode != self._status(source):
                changes.append(Change(target, merged, digest(ours), mode & 0o777))
        elif self._status(target) or any(change.path == target for change in changes):
            self.result.conflicts[source] = f"the template moves it to {target}, which is taken"
        else:
            changes += [Change(source, None, digest(ours)), Change(target, merged, None, mode & 0o777)]
        self.result.sources[target] = source, digest(ours)


def _with_right_to_run(mode: int, like: int) -> int:
    return mode | (mode & 0o444) >> 2 if like & stat.S_IXUSR else mode & ~0o111


def _renames(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, str]:
    """Answers often name files. A dropped file became an added one that has its name, or half of its words."""
    dropped = {path: Counter(old[path].split()) for path in old if path not in new}
    added = {path: Counter(new[path].split()) for path in new if path not in old}
    ranked = []
    for source, before in dropped.items():
        for target, after in added.items():
            shared = _shared(before, after)
            ends = _shared_ending(source, target)
            if ends or shared >= _ALIKE:
                ranked.append((ends, shared, source, target))
    renames: dict[str, str] = {}
    for *_, source, target in sorted(ranked, reverse=True):
        if source not in renames and target not in renames.values():
            renames[source] = target
    return renames


def _shared(before: Counter[bytes], after: Counter[bytes]) -> float:
    return (before & after).total() / max(before.total(), after.total(), 1)


def _shared_ending(source: str, target: str) -> int:
    """How many of their last names two paths have in common."""
    pairs = list(zip(reversed(source.split("/")), reversed(target.split("/")), strict=False))
    return next((index for index, (one, other) in enumerate(pairs) if one != other), len(pairs))


def _emptied_into(renames: Mapping[str, str], old: Collection[str], new: Collection[str]) -> dict[str, str]:
    """The outermost folders that are gone from the template, all of whose files went to one other folder."""
    moved: dict[str, str] = {}
    for folder in sorted(_folders(old) - _folders(new)):
        inside = [path for path in old if is_within(path, folder)]
        depths = {path: path.count("/") - folder.count("/") for path in inside}
        targets = {"/".join(PurePosixPath(renames.get(path, "")).parts[: -depths[path]]) for path in inside}
        if len(targets) == 1 and "" not in targets and not any(is_within(folder, outer) for outer in moved):
            moved[folder] = targets.pop()
    return moved


def _is_renamed(
    source: str, target: str, renames: Mapping[str, str], old: Mapping[str, bytes], new: Mapping[str, bytes]
) -> bool:
    """Unrelated folders share names such as `__init__.py`. So it takes two like files, or one and a renamed mention."""
    old_name, new_name = (name_of(folder).encode() for folder in (source, target))

    def is_alike(before: bytes, after: bytes) -> bool:
        before, after = (text.replace(new_name, old_name) for text in (before, after))
        return before == after or _shared(Counter(before.split()), Counter(after.split())) >= _ALIKE

    def gained(name: bytes, path: str) -> int:
        word = re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(name))
        return len(word.findall(new.get(renames.get(path, path), old[path]))) - len(word.findall(old[path]))

    alike = sum(is_alike(old[path], new[renames[path]]) for path in old if is_within(path, source))
    return alike > 1 or (alike == 1 and any(gained(old_name, path) < 0 < gained(new_name, path) for path in old))


def _folders(paths: Collection[str]) -> set[str]:
    return {folder for path in paths for folder in parents(path)}
