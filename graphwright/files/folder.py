"""Disk access that no link can lead astray.

Each folder on the way is opened from the one before with O_NOFOLLOW, so a link swapped in after a check is an error.
"""
# ruff: noqa: PTH123, PTH208 - pathlib takes no descriptors

import errno
import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from graphwright import limits
from graphwright.errors import LimitError, RefusedError, UnsafePathError
from graphwright.files.paths import join

_NO_HARD_LINKS = {errno.EPERM, errno.ENOTSUP, errno.ENOSYS}
NO_SURPRISES = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY  # without O_NONBLOCK, opening a FIFO would wait for ever
NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
CLOCK_TICK_NS = 2 * 10**9  # of the coarsest file systems
WALK_LEVELS = 4 * limits.PATH_LEVELS


@dataclass(slots=True)
class Entry:
    """One thing found by `Folder.walk`. `parent` is an open descriptor, valid until the walk moves on."""

    path: str
    name: str
    parent: int
    status: os.stat_result

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)


@dataclass(frozen=True)
class Folder:
    """The files under a root, by plain relative path. Never follows a link, and opens only regular files."""

    root: Path
    hard_links: bool = False  # in a draft, a file with a second name was planted, and may be one from outside

    @contextmanager
    def opened(self, path: str = "", create: bool = False) -> Iterator[int]:
        descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in path.split("/") if path else ():
                outer, descriptor = descriptor, open_folder(descriptor, name, path, create)
                os.close(outer)
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def parent(self, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
        """The open folder that holds a path, and the path's last name."""
        folder, _, name = path.rpartition("/")
        if name == ".." or path.startswith("/"):
            raise UnsafePathError(f"{path!r} is not a plain relative path")
        with self.opened(folder, create) as descriptor:
            yield descriptor, name or "."

    def status(self, path: str) -> os.stat_result | None:
        try:
            with self.parent(path) as (parent, name):
                return os.lstat(name, dir_fd=parent)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def mode(self, path: str) -> int | None:
        """The permissions that a rewrite of a file should keep; None if there is no such file."""
        status = self.status(path)
        return status.st_mode & 0o777 if status else None

    def is_folder(self, path: str) -> bool:
        status = self.status(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def names(self, path: str = "") -> list[str]:
        """What a folder holds; nothing if there is no such folder."""
        try:
            with self.opened(path) as descriptor:
                return os.listdir(descriptor)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def open(self, path: str, flags: int = os.O_RDONLY) -> BinaryIO:
        with self.parent(path) as (parent, name):
            return self.open_in(parent, name, path, flags)

    def open_in(self, parent: int, name: str, path: str, flags: int = os.O_RDONLY) -> BinaryIO:
        try:
            descriptor = os.open(name, flags | NO_SURPRISES, 0o666, dir_fd=parent)
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise UnsafePathError(f"{path!r} is a link") from None
            raise
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            raise RefusedError(f"{path} is {'a folder' if stat.S_ISDIR(status.st_mode) else 'not a regular file'}")
        if status.st_nlink > 1 and not self.hard_links:
            os.close(descriptor)
            raise UnsafePathError(f"{path!r} is a hard link")
        return open(descriptor, "wb") if flags & os.O_WRONLY else open(descriptor, "rb")

    def create(self, path: str) -> BinaryIO:
        return self.open(path, NEW_FILE)

    def read(self, path: str, limit: int = limits.TEXT_FILE_BYTES) -> bytes:
        with self.open(path) as file:
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise LimitError(f"{path} is larger than the limit of {limit:,} bytes")
            return file.read(size)

    def digest(self, path: str) -> str:
        with self.open(path) as file:
            return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()

    def write(self, path: str, content: bytes, mode: int | None = None, durable: bool = False) -> None:
        """Put a whole file in place at once, making its folders. Replaces a link; never writes through one."""
        with self.parent(path, create=True) as (parent, name):
            scratch = f".{os.urandom(8).hex()}.tmp"
            try:
                with self.open_in(parent, scratch, path, NEW_FILE) as file:
                    file.write(content)
                    if mode is not None:
                        os.fchmod(file.fileno(), mode)
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())
                os.rename(scratch, name, src_dir_fd=parent, dst_dir_fd=parent)
            except BaseException:
                with suppress(OSError):
                    os.unlink(scratch, dir_fd=parent)
                raise
            if durable:
                os.fsync(parent)

    def make_folder(self, path: str, mode: int = 0o777) -> None:
        with self.parent(path, create=True) as (parent, name):
            with suppress(FileExistsError):
                os.mkdir(name, mode, dir_fd=parent)
            os.close(open_folder(parent, name, path))

    def set_folder_mode(self, path: str, mode: int) -> None:
        with self.opened(path) as descriptor:
            os.fchmod(descriptor, os.fstat(descriptor).st_mode & 0o7000 | mode)

    def rename(self, path: str, destination: str) -> None:
        with self.parent(path) as (source, old), self.parent(destination, create=True) as (target, new):
            os.rename(old, new, src_dir_fd=source, dst_dir_fd=target)

    def place(self, path: str, destination: str) -> None:
        """Move a file to where nothing is; `FileExistsError` if something has appeared there."""
        with self.parent(path) as (source, old), self.parent(destination, create=True) as (target, new):
            try:
                os.link(old, new, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                if self.status(destination):
                    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), destination) from None
                os.rename(old, new, src_dir_fd=source, dst_dir_fd=target)
            else:
                os.unlink(old, dir_fd=source)

    def unlink(self, path: str) -> None:
        with self.parent(path) as (parent, name):
            os.unlink(name, dir_fd=parent)

    def remove_if_empty(self, path: str) -> None:
        if self.is_folder(path) and not self.names(path):
            with self.parent(path) as (parent, name):
                os.rmdir(name, dir_fd=parent)

    def remove(self, path: str) -> None:
        """Remove whatever is at a path, however deep or locked."""
        if not self.is_folder(path):
            with suppress(FileNotFoundError, NotADirectoryError):
                self.unlink(path)
            return
        with self.parent(path) as (parent, name):
            unlock(parent, name)
            with self.opened(path) as top:
                while names := os.listdir(top):
                    for inner in names:
                        _dissolve(top, inner)
            os.rmdir(name, dir_fd=parent)

    def walk(self, path: str = "", wanted: Callable[[Entry], bool] = lambda _: True) -> Iterator[Entry]:
        """Everything wanted below a folder, in order of name, each folder before its content."""
        with self.opened(path) as descriptor:
            yield from _walk(descriptor, path, wanted)


def unlock(parent: int, name: str) -> None:
    """Give a folder's owner back the rights that sandboxed code may have taken away."""
    mode = os.lstat(name, dir_fd=parent).st_mode
    if stat.S_ISDIR(mode) and ~mode & stat.S_IRWXU:
        os.chmod(name, stat.S_IMODE(mode) | stat.S_IRWXU, dir_fd=parent)


def open_folder(parent: int, name: str, path: str, create: bool = False) -> int:
    if name in ("", ".."):
        raise UnsafePathError(f"{path!r} is not a plain relative path")
    try:
        return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except FileNotFoundError:
        if not create:
            raise
    except OSError:
        if stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode):
            raise UnsafePathError(f"{path!r} passes through the link {name!r}") from None
        raise
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    return open_folder(parent, name, path)


def _walk(parent: int, path: str, wanted: Callable[[Entry], bool]) -> Iterator[Entry]:
    for name in sorted(os.listdir(parent)):
        try:
            entry = Entry(join(path, name), name, parent, os.lstat(name, dir_fd=parent))
        except (FileNotFoundError, PermissionError):
            continue
        if not wanted(entry):
            continue
        yield entry
        if entry.is_folder and entry.path.count("/") < WALK_LEVELS:
            try:
                inner = open_folder(parent, name, entry.path)
            except (FileNotFoundError, PermissionError):
                continue
            try:
                yield from _walk(inner, entry.path, wanted)
            finally:
                os.close(inner)


def _dissolve(top: int, name: str) -> None:
    """Remove one entry of `top`. A folder's own folders move up into `top`, so that depth costs no stack."""
    if not stat.S_ISDIR(os.lstat(name, dir_fd=top).st_mode):
        os.unlink(name, dir_fd=top)
        return
    unlock(top, name)
    inner = open_folder(top, name, name)
    try:
        for entry in list(os.scandir(inner)):
            if entry.is_dir(follow_symlinks=False):
                unlock(inner, entry.name)
                os.rename(entry.name, os.urandom(8).hex(), src_dir_fd=inner, dst_dir_fd=top)
            else:
                os.unlink(entry.name, dir_fd=inner)
    finally:
        os.close(inner)
    os.rmdir(name, dir_fd=top)
