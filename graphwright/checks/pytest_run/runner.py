"""Starts pytest or unittest in the sandbox, in the user's interpreter: Python 3.8+, and no import of graphwright.

The real pytest loads before the draft is importable, so no file of the draft can stand in for it.
"""

from __future__ import annotations

import builtins
import contextlib
import gc
import importlib
import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

# Python or pytest has loaded these before any project file, and cannot do without them.
_TAKEN = {*sys.builtin_module_names, "abc", "codecs", "encodings", "io", "os", "site", "stat", "pytest", "_pytest"}
_LOADED_LATE_BY_PYTEST = (
    *("pdb", "difflib", "unittest", "getpass", "faulthandler", "tomllib", "tomli", "packaging.version"),
    *("pygments.lexers.python", "pygments.lexers.diff", "pygments.formatters.terminal"),
)


class DraftFinder:
    """Finds the draft's modules ahead of an editable install's hook, which would lead to the original checkout."""

    def __init__(self, names: set[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._names:
            return None
        return PathFinder.find_spec(name, path)


def _module_names(folders: list[str]) -> set[str]:
    entries = [entry for folder in folders if Path(folder).is_dir() for entry in os.scandir(folder)]
    names = {entry.name[:-3] for entry in entries if entry.name.endswith(".py")}
    names |= {entry.name for entry in entries if entry.is_dir() and os.path.isfile(f"{entry.path}/__init__.py")}  # noqa: PTH113
    return names - {"__main__", "__init__", "sitecustomize", "usercustomize"}


def _set_aside_for_pytest(names: set[str]) -> None:
    """pytest keeps the real modules of these names, while the tests get the project's."""
    plugins = [f"_pytest.{name}" for name in sys.modules["_pytest.config"].default_plugins]
    for name in (*plugins, *_LOADED_LATE_BY_PYTEST):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    real = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in names}
    usual = builtins.__import__

    def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        __tracebackhide__ = True
        if name in real and not level and (globals or {}).get("__name__", "").startswith("_pytest."):
            return real[name if fromlist else name.partition(".")[0]]
        return usual(name, globals, locals, fromlist, level)

    if real:
        builtins.__import__ = import_


def _make_importable(folders: list[str]) -> tuple[list[str], list[str]]:
    """Put the draft first. Returns its modules that now hide another, and those that cannot be imported."""
    names = _module_names(folders)
    free = names - _TAKEN
    hiding = {name for name in free if name in sys.modules or getattr(PathFinder.find_spec(name), "origin", None)}
    if hiding and "pytest" in sys.modules:
        _set_aside_for_pytest(hiding)
    sys.path[:0] = folders
    sys.meta_path.insert(0, DraftFinder(free))
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)  # for the tests' own subprocesses
    return sorted(hiding), sorted(names & _TAKEN)


def _require_pytest() -> Any:
    try:
        import pytest
    except ImportError as error:
        sys.exit(f"pytest is not installed for {sys.executable} ({error})")
    if int(pytest.__version__.split(".")[0]) < 6:
        sys.exit(f"pytest 6 or later is needed, and {sys.executable} has {pytest.__version__}")
    return pytest


def main(load: Callable[[str], Any]) -> None:
    job = json.load(sys.stdin)
    pytest = _require_pytest() if job["runner"] == "pytest" else None
    reporter = load("plugin" if pytest else "unittest_plugin").Reporter(job, load("recording").Recording)
    hiding, taken = _make_importable(job["import_paths"])
    reporter.recording.send("start", hiding=hiding, taken=taken)
    os.environ["COVERAGE_FILE"] = str(Path.home() / "coverage")
    sys.dont_write_bytecode = not job["writes_bytecode"]
    gc.freeze()
    gc.enable()
    if pytest:
        sys.argv = ["pytest"]
        cache = ["-o", f"cache_dir={Path.home() / 'pytest'}"] if job["project_config"] else []
        plugins = [reporter, load("pruning").Pruner()] if job["is_large"] else [reporter]
        code = int(pytest.main([*cache, *job["arguments"]], plugins=plugins))
    else:
        code = reporter.run(job["arguments"])
    reporter.recording.send("end", code=code)
    os._exit(code)  # a thread that a test left running would hold up a normal exit
