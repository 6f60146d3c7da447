"""The tools on a draft."""

from collections.abc import Sequence
from pathlib import Path

from graphwright.errors import RefusedError
from graphwright.files import Draft, Folder, Run
from graphwright.files.comparison import Intent
from graphwright.files.folder import Entry
from graphwright.files.hidden import HiddenFileError
from graphwright.files.ignoring import is_left_out
from graphwright.tools.guarded import GuardedTools


class FileTools(GuardedTools):
    """Changes go straight to the draft at `root`. Each call and each refusal is logged to `run`."""

    def __init__(self, root: Path, scope: Sequence[str] = (), run: Run | None = None) -> None:
        self._draft = Draft.at(Path(root))
        super().__init__(self._draft.folder if self._draft else Folder(Path(root)), scope)
        self.run = run

    @property
    def _intent(self) -> Intent:
        return self._draft.intent if self._draft else Intent()

    def _log(self, tool: str, path: str, outcome: str, detail: str) -> None:
        if self.run:
            self.run.log(tool, path, outcome, detail)

    def _write(self, path: str, content: bytes, old: bytes | None) -> None:
        self._refuse_hidden([path])
        self._folder.write(path, content, self._folder.mode(path))
        self._intent.note_made(path)

    def _make_folder(self, path: str) -> None:
        self._folder.make_folder(path)
        self._intent.note_made(path)

    def _move(self, entries: list[Entry], destination: str) -> None:
        if any(map(is_left_out, destination.split("/"))):
            raise RefusedError(f"{entries[0].path} would be lost: caches and installed packages do not leave a draft")
        source = entries[0].path
        # What commands left in a folder moves with it, and is still not part of the change.
        wanted = {source, *self._intent.made, *(self._draft.paths() if self._draft else ())}
        moved = [destination + entry.path.removeprefix(source) for entry in entries if entry.path in wanted]
        self._refuse_hidden(moved)
        self._folder.rename(source, destination)
        for path in moved:
            self._intent.note_made(path)

    def _delete(self, entries: list[Entry]) -> None:
        self._folder.remove(entries[0].path)
        self._intent.note_deleted(entry.path for entry in entries)

    def _refuse_hidden(self, paths: list[str]) -> None:
        """Said now, when the model can still choose another name, and not when the whole change is written."""
        if hidden := {path: reason for path in paths if self._draft and (reason := self._draft.why_hidden(path))}:
            raise HiddenFileError(hidden)
