"""Copies listed files into a draft, and puts them back after a run has changed them."""

import os
import shutil
import stat
import time
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import BinaryIO

from graphwright import limits
from graphwright.errors import ConflictError, RefusedError
from graphwright.files.folder import CLOCK_TICK_NS, NEW_FILE, Entry, Folder, unlock
from graphwright.files.listing import Listing
from graphwright.files.originals import SAVED, Original, Originals, signature
from graphwright.files.paths import join

# What has become unreadable, or was replaced or removed after it was listed, is left out.
_GONE = (PermissionError, FileNotFoundError, NotADirectoryError, RefusedError)


class Copier:
    """`copy` is the draft's folder, and `originals` records what went into it."""

    def __init__(self, listing: Listing, copy: Folder, originals: Originals) -> None:
        self._listing = listing
        self._copy = copy
        self._originals = originals

    def take(self, folder: str, names: Iterable[str]) -> None:
        """A listed folder, with these of its files. Nothing that the draft holds by now is replaced."""
        self._take_folder(folder)
        names = [name for name in names if not self.has_taken(join(folder, name))]
        if not names:
            return
        with (
            self._originals.store.open(SAVED, os.O_WRONLY | os.O_CREAT) as saved,
            self._copy.opened(folder) as destination,
            suppress(*_GONE),
            self._listing.target.opened(folder) as source,
        ):
            saved.seek(0, os.SEEK_END)
            for name in names:
                with suppress(FileExistsError, *_GONE):
                    self._take_file(join(folder, name), source, destination, saved)

    def has_taken(self, path: str) -> bool:
        return path in self._originals.files

    def take_link(self, path: str) -> None:
        if target := self._listing.link_target(path):
            self._take_folder(path.rpartition("/")[0])
            self._originals.links[path] = target
            self._link(path)

    def make_folder(self, path: str, mode: int) -> None:
        self._copy.make_folder(path)
        self._copy.set_folder_mode(path, mode | stat.S_IRWXU)

    def reset(self, remade: Container[str]) -> None:
        """Leave only what was copied, as it was. The folders `remade` are made anew, even if they look the same."""
        originals = self._originals

        def keep_or_remove(entry: Entry) -> bool:
            if entry.is_folder and entry.path in originals.folders and entry.path not in remade:
                mode = originals.folders[entry.path] | stat.S_IRWXU
                if stat.S_IMODE(entry.status.st_mode) != mode:
                    unlock(entry.parent, entry.name)
                    self._copy.set_folder_mode(entry.path, mode)
                return True
            original = originals.files.get(entry.path)
            if original and signature(entry.status) == signature(original.copy):
                return True
            self._copy.remove(entry.path)
            return False

        intact = {entry.path for entry in self._copy.walk(wanted=keep_or_remove)}
        for path in sorted(originals.folders.keys() - intact):
            self.make_folder(path, originals.folders[path])
        for path in originals.links.keys() - intact:
            self._link(path)
        for path in originals.files.keys() - intact:
            self._restore(path, originals.files[path])

    def _take_folder(self, path: str) -> None:
        if path and path not in self._originals.folders:
            self._take_folder(path.rpartition("/")[0])
            self._originals.folders[path] = self._listing.folders[path].status.st_mode & 0o777
            self.make_folder(path, self._originals.folders[path])

    def _take_file(self, path: str, folder: int, destination: int, saved: BinaryIO) -> None:
        name = path.rpartition("/")[2]
        with self._listing.target.open_in(folder, name, path) as source:
            original = Original(os.fstat(source.fileno()))
            if signature(original.status) != signature(self._listing.status(path)):
                if self._listing.is_new_secret(path):
                    return
                original.note_changed_since_listed()
            with self._copy.open_in(destination, name, path, NEW_FILE) as copy:
                if original.status.st_size <= limits.TEXT_FILE_BYTES:
                    content = source.read(original.status.st_size)
                    if len(content) == original.status.st_size:
                        original.offset = saved.tell()
                        saved.write(content)
                    copy.write(content)
                else:
                    shutil.copyfileobj(source, copy, 2**20)
                _seal(copy, original)
        self._originals.files[path] = original

    def _link(self, path: str) -> None:
        with self._copy.parent(path) as (parent, name):
            os.symlink(self._originals.links[path], name, dir_fd=parent)

    def _restore(self, path: str, original: Original) -> None:
        content = self._originals.content(path)
        if content is None and not self._originals.is_unchanged_in_target(path, original.status):
            raise ConflictError(f"{path} was changed since the draft was taken", [path])
        with self._copy.create(path) as copy:
            if content is None:
                with self._listing.target.open(path) as source:
                    shutil.copyfileobj(source, copy, 2**20)
            else:
                copy.write(content)
            _seal(copy, original)


def _seal(copy: BinaryIO, original: Original) -> None:
    """Finish a copy. Its time lies in the past, so that even an edit in the same clock tick shows in its status."""
    copy.flush()
    os.fchmod(copy.fileno(), original.mode | stat.S_IRUSR)
    modified = min(original.status.st_mtime_ns, time.time_ns() - CLOCK_TICK_NS)
    os.utime(copy.fileno(), ns=(modified, modified))
    original.copy = os.fstat(copy.fileno())
