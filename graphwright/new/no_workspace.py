"""For `workspace=None`: a folder that never exists, and runs of which no record is kept."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from graphwright.files import Change, Run, Workspace


class NoWorkspace(Workspace):
    """Its drafts begin empty, and go when they are closed, so concurrent runs share nothing."""

    def __init__(self) -> None:
        super().__init__(Path(tempfile.gettempdir(), f"graphwright-none-{os.urandom(16).hex()}", "project"))

    def begin(self, command: str, summary: str, project: str | None = None, group: str = "") -> Run:
        return self.run("", project)

    def run(self, run_id: str, project: str | None = None) -> Run:
        return _UnrecordedRun(self._disk, "", self._prefix(project))


class _UnrecordedRun(Run):
    def log(self, event: str, path: str = "", outcome: str = "ok", detail: str = "") -> None:
        pass

    def keep(self, changes: Sequence[Change], reason: str) -> None:
        pass

    def keep_screenshot(self, jpeg: bytes) -> None:
        pass

    def finish(self, status: str, detail: str = "") -> None:
        pass
