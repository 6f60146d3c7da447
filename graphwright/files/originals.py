"""What a target held when its draft was taken."""

import os
from contextlib import suppress
from dataclasses import dataclass

from graphwright.errors import RefusedError
from graphwright.files.change import digest
from graphwright.files.folder import Folder

SAVED = "originals"  # the files of text size, end to end
_LOST = "changed before it was read"  # a base that no file matches


def signature(status: os.stat_result | None) -> tuple[int, ...]:
    """It differs after any change to a file."""
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode) if status else ()


@dataclass
class Original:
    """A file of the target at the time of taking."""

    status: os.stat_result
    copy: os.stat_result | None = None  # the status of its untouched copy
    offset: int | None = None  # of its bytes among the saved originals; large files are not saved
    digest: str | None = None

    @property
    def mode(self) -> int:
        return self.status.st_mode & 0o777

    def note_changed_since_listed(self) -> None:
        """For a copy that was made late. A model may have been shown the earlier version."""
        self.digest = _LOST


class Originals:
    """The files, folders and links that went into a draft."""

    def __init__(self, target: Folder, store: Folder) -> None:
        self.target = target
        self.store = store  # out of the sandbox's reach
        self.files: dict[str, Original] = {}
        self.folders: dict[str, int] = {}  # with their modes
        self.links: dict[str, str] = {}

    def content(self, path: str) -> bytes | None:
        original = self.files.get(path)
        if original is None or original.offset is None:
            return None
        with self.store.open(SAVED) as saved:
            saved.seek(original.offset)
            return saved.read(original.status.st_size)

    def digest(self, path: str) -> str | None:
        original = self.files.get(path)
        if original and original.digest is None:
            content = self.content(path)
            original.digest = self.digest_in_target(path, original.status) if content is None else digest(content)
        return original.digest if original else None

    def is_unchanged_in_target(self, path: str, status: os.stat_result) -> bool:
        return signature(self.target.status(path)) == signature(status)

    def digest_in_target(self, path: str, status: os.stat_result) -> str:
        """That of a file which still has this status."""
        with suppress(OSError, RefusedError):
            found = self.target.digest(path)
            if self.is_unchanged_in_target(path, status):
                return found
        return _LOST
