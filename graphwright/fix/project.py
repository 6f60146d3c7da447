"""The draft of a repository, and the patches that are tried on it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from graphwright.checks.tree import Tree
from graphwright.errors import RefusedError
from graphwright.files import Change, Draft, decode_text
from graphwright.files.diff import FileDiff, patch
from graphwright.files.paths import is_within
from graphwright.files.text import encode_exactly
from graphwright.judge.bench import changed_tree, tree_of

Patch = Mapping[str, str]  # the whole new text of each changed file


class Project:
    """Texts are read from the draft as it was taken, so nothing that a test leaves behind can reach a patch."""

    def __init__(self, target: Path, draft: Draft) -> None:
        self.target = target
        self.draft = draft
        self.root = draft.root
        self.files = tree_of(draft)
        self.paths = set(self.files)

    def original(self, path: str) -> str | None:
        """A file's exact text, with any byte order mark. `RefusedError` if it is not text."""
        if path not in self.paths:
            return None
        content = self.draft.original(path)
        if content is None:
            raise RefusedError(f"{path} is too large to patch")
        decode_text(path, content)
        return content.decode()

    def read(self, patched: Patch, path: str) -> str | None:
        return patched[path] if path in patched else self.original(path)

    def text(self, patched: Patch, path: str) -> str:
        """Like `read`, for searching: a file that is missing or not text is empty."""
        with suppress(RefusedError):
            return self.read(patched, path) or ""
        return ""

    def tree(self, patched: Patch) -> Tree:
        return changed_tree(self.files, self.changes(patched))

    def changes(self, patched: Patch) -> list[Change]:
        return [Change(path, text.encode(), None) for path, text in patched.items()]

    def stage(self, patched: Patch) -> None:
        """Make the draft the original plus this patch, and nothing else."""
        self.draft.reset()
        self.draft.apply(self.changes(patched))

    def diff(self, patched: Patch, since: Patch | None = None, prefix: str = "") -> str:
        def file_diff(path: str) -> FileDiff:
            old = self.read(since or {}, path)
            return FileDiff(prefix + path, None if old is None else old.encode(), encode_exactly(path, patched[path]))

        return patch(map(file_diff, sorted(patched)))

    @cached_property
    def absent_submodules(self) -> list[str]:
        """The folders of those that are not checked out."""
        folders = re.findall(r"(?m)^\s*path *= *(.*\S)", self.text({}, ".gitmodules"))
        return [folder for folder in folders if not any(is_within(path, folder) for path in self.paths)]

    def git_prefix(self) -> str:
        """The way from the repository's top to the target. Without it, `git apply` skips a patch in silence."""
        top = next((folder for folder in (self.target, *self.target.parents) if (folder / ".git").exists()), None)
        return "".join(f"{part}/" for part in self.target.relative_to(top or self.target).parts)
