"""What stays out of a draft."""

import os
import re
from contextlib import suppress

from graphwright.errors import GraphwrightError, UsageError
from graphwright.files.folder import Entry, Folder
from graphwright.files.paths import is_protected, join, parents
from graphwright.files.scratch import PREFIX

CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"})
_INSTALLED = frozenset({"node_modules", ".tox", ".nox"})
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def is_left_out(name: str) -> bool:
    """Whether a name alone keeps a file or folder from going into a draft, and from coming back."""
    return name in CACHES or name in _INSTALLED or name.startswith(PREFIX) or is_protected(name)


def is_project_content(entry: Entry) -> bool:
    """False for protected paths, caches and installed environments."""
    if is_left_out(entry.name):
        return False
    return not entry.is_folder or not any(
        os.access(f"{entry.name}/{mark}", os.F_OK, dir_fd=entry.parent) for mark in _ENVIRONMENT_MARKS
    )


class IgnoreRules:
    """The `.gitignore` files in and below a folder. Those above it do not count."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._files: dict[str, _IgnoreFile | None] = {}

    def ignores(self, entry: Entry) -> bool:
        for folder in reversed(["", *parents(entry.path)]):  # the nearest file with an opinion decides
            if folder not in self._files:
                self._files[folder] = self._load(join(folder, ".gitignore"))
            if file := self._files[folder]:
                verdict = file.verdict(entry.path.removeprefix(f"{folder}/") + "/" * entry.is_folder)
                if verdict is not None:
                    return verdict
        return False

    def _load(self, path: str) -> "_IgnoreFile | None":
        try:
            text = self._folder.read(path).decode("utf-8-sig", errors="replace")
        except (OSError, GraphwrightError):
            return None
        return _IgnoreFile(path, text)


class _IgnoreFile:
    """pathspec translates the rules; RE2 tries them all in one pass, which no rule can make hang."""

    def __init__(self, path: str, text: str) -> None:
        import re2  # type: ignore[import-untyped]
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        options = re2.Options()
        options.log_errors = False
        self._rules = re2.Set.SearchSet(options)
        self._verdicts: list[bool | None] = []
        for line in text.splitlines():
            with suppress(ValueError, re.error, re2.error):  # git, too, passes over a malformed line
                # As in git, a rule speaks of the path that it names and not of those below: `!a` frees nothing in
                # `a`, and `a/**` leaves `a` itself alone. What lies in an ignored folder is never reached.
                regex, verdict = GitIgnoreSpecPattern.pattern_to_regex(re.sub(r"/\*\*(/?)$", r"/**/*\1", line))
                if regex:
                    self._rules.Add(str(regex).replace("(?P<ps_d>/)", "/$"))
                    self._verdicts.append(verdict)
        try:
            self._rules.Compile()
        except re2.error:
            raise UsageError(f"{path} has more rules than can be matched") from None

    def verdict(self, path: str) -> bool | None:
        matches = self._rules.Match(os.fsencode(path))
        return self._verdicts[max(matches)] if matches else None
