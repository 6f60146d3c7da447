"""What stays out of a draft."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from graphwright.errors import GraphwrightError
from graphwright.files.folder import Entry, Folder
from graphwright.files.paths import is_protected, join, parents
from graphwright.files.scratch import PREFIX

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"})
_INSTALLED = frozenset({"node_modules", ".tox", ".nox"})
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def is_project_content(entry: Entry) -> bool:
    """False for protected paths, caches and installed environments."""
    if entry.name in CACHES or entry.name in _INSTALLED or entry.name.startswith(PREFIX) or is_protected(entry.name):
        return False
    return not entry.is_folder or not any(
        os.access(f"{entry.name}/{mark}", os.F_OK, dir_fd=entry.parent) for mark in _ENVIRONMENT_MARKS
    )


class IgnoreRules:
    """The `.gitignore` files in and below a folder. Those above it do not count."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._rules: dict[str, GitIgnoreSpec | None] = {}

    def ignores(self, entry: Entry) -> bool:
        for folder in reversed(["", *parents(entry.path)]):  # the nearest file with an opinion decides
            if folder not in self._rules:
                self._rules[folder] = self._load(folder)
            if rules := self._rules[folder]:
                inner = entry.path.removeprefix(f"{folder}/").encode(errors="replace").decode()
                verdict = rules.check_file(inner + "/" * entry.is_folder).include
                if verdict is not None:
                    return verdict
        return False

    def _load(self, folder: str) -> "GitIgnoreSpec | None":
        try:
            text = self._folder.read(join(folder, ".gitignore")).decode("utf-8-sig", errors="replace")
        except (OSError, GraphwrightError):
            return None
        from pathspec import GitIgnoreSpec
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        patterns = []
        for line in text.splitlines():
            with suppress(ValueError):  # git, too, passes over a malformed line
                # To git, `a/**` matches what is in `a` but not `a` itself, so that `!a/keep` works.
                patterns.append(GitIgnoreSpecPattern(f"{line}/*" if line.endswith("/**") else line))
        return GitIgnoreSpec(patterns)
