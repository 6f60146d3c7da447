"""Which workspaces were used from which folder, so that `undo` finds the run just made without being told where."""

import fcntl
import json
import os
from contextlib import suppress
from pathlib import Path

from graphwright.errors import GraphwrightError
from graphwright.files.folder import Folder
from graphwright.settings import cache_folder

VERSION = 1
_FILE, _LOCK = "workspaces.json", "workspaces.lock"
_KEPT = 200


def remember(workspace: Path) -> None:
    with suppress(OSError, GraphwrightError):  # only a hint: a run does not depend on it
        use = [str(Path.cwd()), str(workspace.resolve())]
        if use in _listed():
            return
        cache = Folder(cache_folder())
        cache.root.mkdir(parents=True, exist_ok=True)
        with cache.open(_LOCK, os.O_WRONLY | os.O_CREAT) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                listed = [*_listed(), use][-_KEPT:]
                cache.write(_FILE, json.dumps({"version": VERSION, "uses": listed}).encode(), 0o600)
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)


def uses() -> list[tuple[Path, Path]]:
    """The current folder and the workspace of recent runs."""
    return [(Path(current), Path(workspace)) for current, workspace in _listed()]


def _listed() -> list[list[str]]:
    with suppress(OSError, GraphwrightError, ValueError, TypeError, KeyError):
        record = json.loads(Folder(cache_folder()).read(_FILE))
        if record["version"] == VERSION:
            return [[os.fspath(current), os.fspath(workspace)] for current, workspace in record["uses"]]
    return []
