"""What of a target belongs in a draft. One walk finds it, and serves any number of drafts."""

import copy
import os
import stat
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from graphwright.files.folder import CLOCK_TICK_NS, WALK_LEVELS, Entry, Folder, open_folder
from graphwright.files.gitignore import IgnoreRules
from graphwright.files.ignoring import holds_private_key, is_made_by_tools, is_private_key
from graphwright.files.originals import signature
from graphwright.files.paths import is_control, is_protected, is_within, parents, protected_names


@dataclass
class ListedFolder:
    status: os.stat_result  # taken before its names were read
    names: list[str] = field(default_factory=list)  # all, also those that stay out of a draft
    files: dict[str, os.stat_result] = field(default_factory=dict)
    watched: dict[str, int] = field(default_factory=dict)  # change times, of files that no name rules out


class Listing:
    """`only` and `with_secrets` are those of `Draft.take`. Folders come before their content; the root is ""."""

    def __init__(self, target: Folder, only: Collection[str] | None = None, with_secrets: bool = False) -> None:
        self.target = target
        self._began_ns = time.time_ns()
        self.with_secrets = with_secrets
        self.rules = IgnoreRules(target.root)
        self.folders: dict[str, ListedFolder] = {}
        self.links: list[str] = []
        self._only = only
        self._named = {step for path in only or () for step in [*parents(path), path]}
        if target.root.exists():
            with target.opened() as descriptor:
                self._list("", descriptor)

    @cached_property
    def paths(self) -> list[str]:
        """Those of the files, in order."""
        prefixes = ((f"{path}/" if path else "", folder) for path, folder in self.folders.items())
        return sorted(prefix + name for prefix, folder in prefixes for name in folder.files)

    def status(self, path: str) -> os.stat_result | None:
        """That of a file."""
        folder, _, name = path.rpartition("/")
        return self.folders[folder].files.get(name) if folder in self.folders else None

    def is_current(self) -> bool:
        """Whether a new walk would find just the same. That is several times the work."""
        return (
            self.is_unchanged({path: each.watched for path, each in self.folders.items()}) and self.rules.is_current()
        )

    def is_unchanged(self, names: Mapping[str, Iterable[str]]) -> bool:
        """Whether no name has come or gone in these folders, and nothing has happened to these of their names."""
        try:
            return all(self._is_as_listed(folder, each) for folder, each in names.items())
        except OSError:
            return False

    def with_names_now(self, folders: Iterable[str]) -> "Listing":
        """The same files, but with all the names that these folders hold by now. Those that are new stay out."""
        listing = copy.copy(self)
        listing.folders, listing._began_ns = dict(self.folders), time.time_ns()
        for path in folders:
            with self.target.opened(path) as folder:
                status = os.fstat(folder)
                listing.folders[path] = replace(self.folders[path], status=status, names=os.listdir(folder))  # noqa: PTH208
        return listing

    def _is_as_listed(self, path: str, names: Iterable[str]) -> bool:
        listed = self.folders[path]
        # Through a link that was swapped in, this finds a folder with another signature.
        folder = os.open(f"{self.target.root}/{path}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            if signature(os.fstat(folder)) != signature(listed.status):
                return False
            # A second change within one tick of the clock leaves the times as they are.
            is_recent = listed.status.st_ctime_ns > self._began_ns - CLOCK_TICK_NS
            if is_recent and os.listdir(folder) != listed.names:  # noqa: PTH208
                return False
            return all(os.lstat(name, dir_fd=folder).st_ctime_ns == listed.watched[name] for name in names)
        finally:
            os.close(folder)

    def is_new_secret(self, path: str) -> bool:
        """For a listed file that has changed since."""
        return not self.with_secrets and path not in self._named and is_private_key(self.target, path)

    def _list(self, path: str, descriptor: int) -> None:
        folder = self.folders[path] = ListedFolder(os.fstat(descriptor))
        folder.names = os.listdir(descriptor)
        prefix = f"{path}/" if path else ""
        names = folder.names
        if self._only is not None and not any(is_within(path, each) for each in self._only):
            names = [name for name in names if prefix + name in self._named]
        protected, is_ignored = protected_names(path, names), self.rules.within(path)
        for name in names:
            try:
                entry = Entry(prefix + name, name, descriptor, os.lstat(name, dir_fd=descriptor))
            except (FileNotFoundError, PermissionError):
                continue
            is_folder = entry.is_folder
            is_named = entry.path in self._named
            if not is_named and (is_ignored(name, is_folder) or self._is_withheld(entry, name in protected)):
                continue
            if not is_folder:
                folder.watched[name] = entry.status.st_ctime_ns
            if not is_named and (is_made_by_tools(entry) or (not self.with_secrets and holds_private_key(entry))):
                continue
            if is_folder:
                self._enter(entry)
            elif entry.is_file:
                folder.files[name] = entry.status
            elif stat.S_ISLNK(entry.status.st_mode):
                self.links.append(entry.path)

    def _is_withheld(self, entry: Entry, has_protected_name: bool) -> bool:
        if not self.with_secrets:
            return has_protected_name
        is_untracked_env = entry.name == ".env" and not self.rules.tracks(entry.path)
        return has_protected_name and (is_control(entry.name) or is_untracked_env)

    def _enter(self, entry: Entry) -> None:
        self.folders[entry.path] = ListedFolder(entry.status)
        if entry.path.count("/") >= WALK_LEVELS:
            return
        with suppress(FileNotFoundError, PermissionError):
            descriptor = open_folder(entry.parent, entry.name, entry.path)
            try:
                self._list(entry.path, descriptor)
            finally:
                os.close(descriptor)

    def link_target(self, path: str) -> str | None:
        """A link within the target leads to the same place within a draft. Any other is left out."""
        root = self.target.root
        real = os.path.realpath(root / path)
        inside = os.path.relpath(real, root)
        if is_within(inside, "..") or (not self.with_secrets and inside != "." and is_protected(inside)):
            return None
        return os.path.relpath(real, (root / path).parent)
