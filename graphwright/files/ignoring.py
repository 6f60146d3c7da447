"""What stays out of a draft."""

import errno
import os
import re
from contextlib import suppress

from graphwright.errors import RefusedError
from graphwright.files.folder import NO_SURPRISES, Entry, Folder
from graphwright.files.paths import is_protected
from graphwright.files.scratch import PREFIX

CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"})
_INSTALLED = frozenset({"node_modules", ".tox", ".nox"})
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# `target` is also an everyday name for a folder of source.
_CARGO_MARKS = ("CACHEDIR.TAG", ".rustc_info.json", "debug/.fingerprint", "release/.fingerprint")
_KEY_FILE_SUFFIXES = frozenset({"", "json", "txt", "asc", "priv", "private", "secret"})
_KEY_FILE_BYTES = 20_000
_PRIVATE_KEY = re.compile(rb'(\A|"private_key":)\s*"?-----BEGIN [A-Z ]*PRIVATE KEY')
_UNREADABLE = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.ELOOP, errno.EISDIR)  # then no draft gets it either
_MOST_REMEMBERED = 200_000
_without_key: set[tuple[int, ...]] = set()


def is_left_out(name: str) -> bool:
    """Whether a name alone keeps a file or folder from going into a draft, and from coming back."""
    return name in CACHES or name in _INSTALLED or name.startswith(PREFIX) or is_protected(name)


def is_project_content(entry: Entry) -> bool:
    """False for protected paths, caches and installed environments."""
    return not is_protected(entry.path) and not is_made_by_tools(entry)


def is_made_by_tools(entry: Entry) -> bool:
    """Whether it is a cache, an installed environment or Cargo's build folder."""
    if entry.name in CACHES or entry.name in _INSTALLED or entry.name.startswith(PREFIX):
        return True
    if not entry.is_folder:
        return False
    marks = (*_ENVIRONMENT_MARKS, *(_CARGO_MARKS if entry.name == "target" else ()))
    return any(os.access(f"{entry.name}/{mark}", os.F_OK, dir_fd=entry.parent) for mark in marks)


def is_private_key(folder: Folder, path: str) -> bool:
    """Keys for SSH and for a cloud's service accounts are saved under any name, so their content has to tell."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError, RefusedError), folder.parent(path) as place:
        parent, name = place
        return holds_private_key(Entry(path, name, parent, os.lstat(name, dir_fd=parent)))
    return False


def holds_private_key(entry: Entry) -> bool:
    """`is_private_key`, for what a walk has found. A run lists its folder often, and reads each file once."""
    status, (stem, _, suffix) = entry.status, entry.name.rpartition(".")
    if (stem and suffix not in _KEY_FILE_SUFFIXES) or not entry.is_file or status.st_size > _KEY_FILE_BYTES:
        return False
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    if identity in _without_key:
        return False
    try:
        descriptor = os.open(entry.name, os.O_RDONLY | NO_SURPRISES, dir_fd=entry.parent)
        try:
            content = os.read(descriptor, _KEY_FILE_BYTES)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno in _UNREADABLE:
            return False
        raise
    if b"PRIVATE KEY" in content and _PRIVATE_KEY.search(content):
        return True
    if len(_without_key) >= _MOST_REMEMBERED:
        _without_key.clear()
    _without_key.add(identity)
    return False
