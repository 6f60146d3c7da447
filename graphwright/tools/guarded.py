"""The eleven file tools. Subclasses decide how a change reaches the disk."""

import re
import stat
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pathspec import GitIgnoreSpec

from graphwright import limits
from graphwright.errors import GraphwrightError, LimitError, RefusedError
from graphwright.files import Folder, check_path, decode_text, encode_text, is_protected
from graphwright.files.audit import outcome_of
from graphwright.files.disk_errors import DiskError, is_disk_failure
from graphwright.files.folder import Entry
from graphwright.files.hidden import HiddenFileError
from graphwright.files.ignoring import CACHES, is_project_content
from graphwright.files.paths import folded, join, parents, real_path
from graphwright.files.text import encode_exactly, line_end
from graphwright.tools.reading import Search, check_pattern, matches_glob, read_lines

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


class GuardedTools(ABC):
    """File operations under one root. Whatever is refused raises `RefusedError` and changes nothing."""

    def __init__(self, folder: Folder, scope: Sequence[str]) -> None:
        self.root = folder.root
        self.scope = [scope] if isinstance(scope, str) else list(scope)
        self._folder = folder
        self._scope = GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in self.scope)
        self._lock = threading.RLock()  # an agent may run a turn's calls in parallel: two edits must both land

    def read_file(self, path: str, start_line: int | None = None, end_line: int | None = None) -> str:
        with self._call("read_file", path):
            path = self._resolve(path)
            self._check_in_sight(path)
            with self._folder.open(path) as file:
                return decode_text(path, read_lines(file, path, 1 if start_line is None else start_line, end_line))

    def write_file(self, path: str, content: str) -> str:
        with self._call("write_file", path):
            path = self._resolve(path)
            old = self._old(path)
            return self._save(path, encode_text(path, _text(content), old), old)

    def append_file(self, path: str, content: str) -> str:
        with self._call("append_file", path):
            path = self._resolve(path)
            old = self._old(path)
            text = decode_text(path, old or b"")
            return self._save(path, encode_exactly(path, text + _like(text, _text(content)), old), old)

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the one place where `old` occurs. Line ends need not match."""
        with self._call("edit_file", path):
            path = self._resolve(path)
            before = self._old(path)
            if before is None:
                raise FileNotFoundError
            text = decode_text(path, before)
            start, end = _find_once(path, text, _text(old))
            after = text[:start] + _like(text, _text(new)) + text[end:]
            return self._save(path, encode_exactly(path, after, before), before)

    def list_files(self, path: str = ".") -> list[str]:
        """Every file in and below a folder, by its path from the root."""
        with self._call("list_files", path):
            return sorted(self._files(path))

    def file_exists(self, path: str) -> bool:
        with self._call("file_exists", path):
            path = self._resolve_place(path)
            return self._folder.status(path) is not None and not self._why_hidden(path, self._folder.is_folder(path))

    def create_directory(self, path: str) -> str:
        with self._call("create_directory", path):
            path = self._resolve(path, folder=True)
            if self._folder.is_folder(path):
                return f"{path} already exists"
            self._check_free(path)
            self._make_folder(path)
            return f"Created {path}/"

    def move_file(self, path: str, destination: str) -> str:
        """Move a file or a folder to a path that is free."""
        with self._call("move_file", path, f"to {destination}"):
            entries = self._tree(path)
            path = entries[0].path
            destination = self._resolve(destination, folder=None if entries[0].is_folder else False)
            if destination.startswith(f"{path}/"):
                raise RefusedError(f"{path} cannot move into itself")
            for entry in entries:
                if not entry.is_folder or len(entries) == 1:
                    self._resolve(destination + entry.path.removeprefix(path), entry.is_folder)
            self._check_free(destination, leaving=path)
            self._move(entries, destination)
            return f"Moved {path} to {destination}"

    def delete_file(self, path: str, recursive: bool = False) -> str:
        with self._call("delete_file", path):
            entries = self._tree(path)
            if len(entries) > 1 and not recursive:
                raise RefusedError(f"{path} is a folder with content; pass recursive to delete all of it")
            self._delete(entries)
            return f"Deleted {entries[0].path}"

    def glob(self, pattern: str) -> list[str]:
        with self._call("glob", ".", pattern):
            pattern = check_pattern(pattern).removeprefix("./")
            if pattern.startswith("/") or ".." in pattern.split("/"):
                raise RefusedError(f"{pattern!r} leads outside; give a pattern relative to the project")
            return sorted(path for path in self._files(".") if matches_glob(pattern, path))

    def grep(self, pattern: str, path: str = ".") -> str:
        """Matching lines as `path:line:text`; empty if there are none. Binary files are passed over."""
        with self._call("grep", path, pattern):
            search = Search(pattern)
            for found in self._files(path):
                with suppress(RefusedError, PermissionError, FileNotFoundError), self._folder.open(found) as file:
                    if b"\0" not in file.read(8192):
                        file.seek(0)
                        search.scan(file, found)
                if search.stopped:
                    break
            return "\n".join(search.lines)

    def as_langchain_tools(self) -> "list[BaseTool]":
        """The same tools for a model. Refusals come back as text that it can act on."""
        from graphwright.tools.langchain_tools import langchain_tools

        return langchain_tools(self)

    @abstractmethod
    def _log(self, tool: str, path: str, outcome: str, detail: str) -> None: ...

    @abstractmethod
    def _write(self, path: str, content: bytes, old: bytes | None) -> None: ...

    @abstractmethod
    def _make_folder(self, path: str) -> None: ...

    @abstractmethod
    def _move(self, entries: list[Entry], destination: str) -> None: ...

    @abstractmethod
    def _delete(self, entries: list[Entry]) -> None: ...

    def _why_hidden(self, path: str, is_folder: bool) -> str:
        """Empty if it is not. A draft was given no hidden file, so only a real folder has to look."""
        return ""

    def _check_in_sight(self, path: str) -> None:
        if self._folder.status(path) and (reason := self._why_hidden(path, self._folder.is_folder(path))):
            raise RefusedError(f"{reason}, so it is hidden from the tools")

    def _check_replaceable(self, path: str) -> None:
        if reason := self._why_hidden(path, is_folder=False):
            raise HiddenFileError({path: reason})

    @contextmanager
    def _call(self, tool: str, path: str, detail: str = "") -> Iterator[None]:
        try:
            with self._lock, _as_refusals(self.root, path):
                yield
        except GraphwrightError as error:
            self._log(tool, str(path), outcome_of(error), str(error))
            raise
        self._log(tool, path, "ok", detail)

    def _resolve(self, path: str, folder: bool | None = False) -> str:
        """The real path, if it is in scope as a file or a folder. With None, the caller tests the scope."""
        real = real_path(self.root, path)
        if folder is not None:
            self._check_scope(real, folder, shown=path)
        return real

    def _resolve_place(self, path: str) -> str:
        """A file in scope, or any folder: what is in a folder is tested one by one."""
        if path in (".", "./", ""):
            return ""
        real = self._resolve(path, folder=None)
        return real if self._folder.is_folder(real) else self._resolve(path)

    def _in_scope(self, path: str) -> bool:
        return not self.scope or self._scope.match_file(path.encode(errors="replace").decode())

    def _check_scope(self, path: str, is_folder: bool, shown: str) -> None:
        if not self._in_scope(f"{path}/" if is_folder else path):
            raise RefusedError(f"{shown} is outside the allowed scope ({', '.join(self.scope)})")

    def _files(self, path: str) -> Iterator[str]:
        def is_shown(entry: Entry) -> bool:
            return is_project_content(entry) and not self._why_hidden(entry.path, entry.is_folder)

        path = self._resolve_place(path)
        self._check_in_sight(path)
        if path and not self._folder.is_folder(path):
            self._folder.open(path).close()
            yield path
        elif self.root.exists():
            for entry in self._folder.walk(path, is_shown):
                if entry.is_file and self._in_scope(entry.path):
                    yield entry.path

    def _tree(self, path: str) -> list[Entry]:
        """A path and all below it, if all of that may be touched."""
        folder, _, name = check_path(path).rpartition("/")
        path = join(real_path(self.root, folder) if folder else "", name)
        status = self._folder.status(path)
        if status is None:
            raise FileNotFoundError
        if stat.S_ISLNK(status.st_mode):
            raise RefusedError(f"{path} is a link, and links are neither moved nor deleted")
        entries = [Entry(path, name, -1, status)]
        if stat.S_ISDIR(status.st_mode):
            entries += self._folder.walk(path)
        for entry in entries:
            if is_protected(entry.path):
                raise RefusedError(f"{path} holds {entry.path}, which is protected")
            if entry.is_file and CACHES.isdisjoint(entry.path.split("/")):
                self._check_replaceable(entry.path)
            if not entry.is_folder or len(entries) == 1:
                self._check_scope(entry.path, entry.is_folder, shown=entry.path)
        return entries

    def _old(self, path: str) -> bytes | None:
        if self._folder.status(path) is None:
            return None
        if not self._folder.is_folder(path):
            self._check_replaceable(path)
        return self._folder.read(path)

    def _check_free(self, path: str, leaving: str = "") -> None:
        """Refuse a new path that is taken, here or on a file system that ignores case."""
        for step in [*parents(path), path]:
            if self._folder.status(step) is None:
                folder, _, name = step.rpartition("/")
                for other in self._folder.names(folder):
                    if folded(other) == folded(name) and join(folder, other) != leaving:
                        raise RefusedError(f"{step} differs only in letter case from {join(folder, other)}")
                return
            if step != path and not self._folder.is_folder(step):
                raise RefusedError(f"{step} is a file, where {path} needs a folder")
        raise RefusedError(f"{path} already exists")

    def _save(self, path: str, content: bytes, old: bytes | None) -> str:
        if len(content) > limits.TEXT_FILE_BYTES:
            raise RefusedError(f"{path} would be larger than the limit of {limits.TEXT_FILE_BYTES:,} bytes a text file")
        if content == old:
            return f"{path} already has this content"
        if old is None:
            self._check_free(path)
        self._write(path, content, old)
        return f"{'Created' if old is None else 'Changed'} {path}"


@contextmanager
def _as_refusals(root: Path, path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise RefusedError(f"{path} does not exist") from None
    except OSError as error:
        if is_disk_failure(error):
            raise DiskError(f"could not use {path} in {root}: {error.strerror}") from error
        raise RefusedError(f"{path}: {error.strerror}") from error
    except LimitError as error:
        raise RefusedError(str(error)) from None


def _text(content: object) -> str:
    if not isinstance(content, str):
        raise RefusedError(f"content must be text, not {type(content).__name__}")
    if len(content) > limits.TEXT_FILE_BYTES:
        raise RefusedError(f"the content is larger than the limit of {limits.TEXT_FILE_BYTES:,} bytes a text file")
    return content


def _like(text: str, addition: str) -> str:
    return addition.replace("\r\n", "\n").replace("\n", line_end(text)) if "\n" in text else addition


def _find_once(path: str, text: str, old: str) -> tuple[int, int]:
    plain, old = text.replace("\r\n", "\n"), old.replace("\r\n", "\n")
    if not old:
        raise RefusedError("the text to replace is empty; use write_file or append_file")
    start = plain.find(old)
    if start < 0:
        raise RefusedError(f"the text to replace is not in {path}; read the file and copy it exactly, spaces included")
    if plain.find(old, start + 1) >= 0:
        raise RefusedError(f"the text to replace occurs more than once in {path}; include the lines around it")
    # Where each dropped \r would stand in the plain text.
    dropped = [found.start() - count for count, found in enumerate(re.finditer("\r\n", text))]
    end = start + len(old)
    return start + sum(at < start for at in dropped), end + sum(at < end for at in dropped)
