"""What a template gives for one set of answers."""

import base64
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from graphwright.errors import RefusedError, UnsafePathError, UsageError
from graphwright.files import Change, Folder, check_path, is_protected
from graphwright.files.change import RUN_BYTES, check_size, checked
from graphwright.files.folder import Entry
from graphwright.files.ignoring import CACHES, is_made_by_tools, is_private_key
from graphwright.files.paths import parents
from graphwright.phrases import name_some


@dataclass(frozen=True)
class Rendered:
    """Paths are relative to the project's root."""

    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    modes: dict[str, int] = field(default_factory=dict, repr=False)
    folders: list[str] = field(default_factory=list)  # the empty ones
    lock_patterns: list[str] = field(default_factory=list)  # as in .gitignore
    keep_patterns: list[str] = field(default_factory=list)  # Copier's `_skip_if_exists`: a roll-out leaves these alone
    notes: list[str] = field(default_factory=list)
    answers_file: str = ""  # Copier's

    @property
    def locked(self) -> list[str]:
        """The files that the model may not touch."""
        return [path for path in self.files if self.is_locked(path)]

    def is_locked(self, path: str) -> bool:
        """Whether the model may neither change nor make this file."""
        return self._locks.match_file(path)

    @cached_property
    def _locks(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self.lock_patterns)

    def changes(self) -> list[Change]:
        """Everything, as new files and folders."""
        files = [Change(path, content, None, self.modes[path]) for path, content in self.files.items()]
        return [*files, *(Change(path, b"", None, folder=True) for path in self.folders)]

    def to_json(self) -> dict[str, Any]:
        return {
            "files": {path: base64.b64encode(content).decode() for path, content in self.files.items()},
            "modes": self.modes,
            "folders": self.folders,
            "lock_patterns": self.lock_patterns,
            "keep_patterns": self.keep_patterns,
            "notes": self.notes,
            "answers_file": self.answers_file,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Rendered":
        files = {path: base64.b64decode(content) for path, content in stored["files"].items()}
        return cls(**{**stored, "files": files})


def collect(root: Path, outline: Rendered) -> Rendered:
    """Add what a render left in `root`. The template's code wrote it, so no link is trusted."""
    reader = _Reader(root)
    try:
        reader.read()
        filled = {parent for path in [*reader.files, *reader.folders] for parent in parents(path)}
        empty = [path for path in reader.folders if path not in filled]
        notes = [*outline.notes, *(f"{what}: {name_some(paths, 50)}" for what, paths in reader.remarks.items())]
        rendered = replace(outline, files=reader.files, modes=reader.modes, folders=empty, notes=notes)
        checked(rendered.changes())
    except (RefusedError, PermissionError) as error:
        raise UsageError(f"the template's files cannot be written: {error}") from error
    if not rendered.files:
        raise UsageError("the template gives no files")
    return rendered


class _Reader:
    def __init__(self, root: Path) -> None:
        self._folder = Folder(root, hard_links=True)
        self._size = 0
        self.files: dict[str, bytes] = {}
        self.modes: dict[str, int] = {}
        self.folders: list[str] = []
        self.remarks: dict[str, list[str]] = {}

    def read(self) -> None:
        for entry in self._folder.walk(wanted=self._is_wanted):
            if entry.is_folder:
                self.folders.append(entry.path)
            elif entry.is_file:
                self._take(entry.path, entry.path)
            elif stat.S_ISLNK(entry.status.st_mode) and (target := self._linked_file(entry.path)):
                self._remark("The template's links are written as copies", entry.path)
                self._take(entry.path, target)
            else:
                self._remark("Left out of the template, as neither a file nor a link to one of its files", entry.path)

    def _is_wanted(self, entry: Entry) -> bool:
        if is_protected(entry.path) or (entry.is_file and is_private_key(self._folder, entry.path)):
            self._remark("Left out of the template, as protected", entry.path)
            return False
        if is_made_by_tools(entry):
            if entry.name not in CACHES:
                self._remark("Left out of the template, as installed packages", entry.path)
            return False
        if check_path(entry.path) != entry.path:
            raise UnsafePathError(f"{entry.path!r} has a backslash in a name")
        return True

    def _linked_file(self, path: str) -> str | None:
        root = self._folder.root
        real = Path(os.path.realpath(root / path))
        if not real.is_relative_to(root) or not real.is_file():
            return None
        target = real.relative_to(root).as_posix()
        return None if is_protected(target) else target

    def _take(self, path: str, source: str) -> None:
        self.files[path] = self._folder.read(source, RUN_BYTES)
        self.modes[path] = self._folder.mode(source) or 0o644
        self._size += len(self.files[path])
        check_size(len(self.files), self._size)

    def _remark(self, what: str, path: str) -> None:
        self.remarks.setdefault(what, []).append(path)
