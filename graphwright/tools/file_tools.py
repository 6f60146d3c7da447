"""The tools on a draft."""

from collections.abc import Sequence
from pathlib import Path

from graphwright.errors import RefusedError
from graphwright.files import Folder, Run
from graphwright.files.folder import Entry
from graphwright.files.ignoring import is_left_out
from graphwright.tools.guarded import GuardedTools


class FileTools(GuardedTools):
    """Changes go straight to the draft at `root`. Each call and each refusal is logged to `run`."""

    def __init__(self, root: Path, scope: Sequence[str] = (), run: Run | None = None) -> None:
        super().__init__(Folder(Path(root)), scope)
        self.run = run

    def _log(self, tool: str, path: str, outcome: str, detail: str) -> None:
        if self.run:
            self.run.log(tool, path, outcome, detail)

    def _write(self, path: str, content: bytes, old: bytes | None) -> None:
        self._folder.write(path, content, self._folder.mode(path))

    def _make_folder(self, path: str) -> None:
        self._folder.make_folder(path)

    def _move(self, entries: list[Entry], destination: str) -> None:
        if any(map(is_left_out, destination.split("/"))):
            raise RefusedError(f"{entries[0].path} would be lost: caches and installed packages do not leave a draft")
        self._folder.rename(entries[0].path, destination)

    def _delete(self, entries: list[Entry]) -> None:
        self._folder.remove(entries[0].path)
