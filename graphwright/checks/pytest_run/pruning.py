"""Keeps from pytest the files that it could not collect. In a large folder, looking at them is most of a run.

It runs in the user's interpreter: Python 3.8+. Where pytest lacks the function that this wraps, nothing is pruned.
"""

# ruff: noqa: PTH100 - strings, as this runs for every file
from __future__ import annotations

import fnmatch
import functools
import os
import re
import sys
from typing import Any

_USERS_OF_SCANDIR = ("_pytest.main", "_pytest.python", "_pytest.pathlib")
_COLLECTING_HOOKS = ("pytest_collect_file", "pytest_collect_directory")


class Pruner:
    def pytest_sessionstart(self, session: Any) -> None:
        self._config = config = session.config
        patterns = [*config.getini("python_files"), "conftest.py"]
        patterns += config.getoption("doctestglob", None) or ["test*.txt"]
        patterns += ["*.py"] if config.getoption("doctestmodules", False) else []
        if config.getoption("pyargs") or any("/" in pattern for pattern in patterns):
            return
        self._is_collected = _any_of(patterns).match
        self._is_passed_over = _any_of(config.getini("norecursedirs")).match
        self._named = [os.path.abspath(each.partition("::")[0]) + "/" for each in config.args]
        self._holds_tests = functools.lru_cache(maxsize=None)(self._search)
        for module in filter(None, map(sys.modules.get, _USERS_OF_SCANDIR)):
            if hasattr(module, "scandir"):
                module.scandir = functools.partial(self._scandir, module.scandir)  # type: ignore[attr-defined]

    def _scandir(self, scandir: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        entries = scandir(path, *arguments, **options)
        if self._has_other_collectors():
            return entries
        above = os.path.abspath(path).rstrip("/") + "/"
        named = {each[len(above) :].partition("/")[0] for each in self._named if each.startswith(above)}
        return [each for each in entries if each.name in named or each.name == "__init__.py" or self._counts(each)]

    def _has_other_collectors(self) -> bool:
        """A plugin or a `conftest.py` may take any file for a test."""
        relay = self._config.pluginmanager.hook  # in older pytests, `config.hook` wraps these hooks
        hooks = filter(None, (getattr(relay, name, None) for name in _COLLECTING_HOOKS))
        return any(not each.function.__module__.startswith("_pytest.") for h in hooks for each in h.get_hookimpls())

    def _counts(self, entry: os.DirEntry[str]) -> bool:
        if entry.is_file(follow_symlinks=False):
            return bool(self._is_collected(entry.name))
        return entry.is_symlink() or bool(self._is_passed_over(entry.name)) or self._holds_tests(entry.path)

    def _search(self, folder: str) -> bool:
        try:
            with os.scandir(folder) as entries:
                return any(map(self._counts, entries))
        except (OSError, RecursionError):  # that is for pytest to judge
            return True


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "$^")
