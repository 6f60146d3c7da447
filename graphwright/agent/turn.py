"""A turn's draft, which lives between the graph's steps and so outside its state.

A turn that is broken off keeps its changes in the history: for `graphwright apply`, and to go on from a checkpoint.
"""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from langchain_core.tools import BaseTool

from graphwright.concurrency import in_thread
from graphwright.errors import GraphwrightError
from graphwright.files import Change, Workspace, digest
from graphwright.tools import FileTools

_IDLE_SECONDS = 600
_between_steps: dict[str, "Turn"] = {}  # by run id


class DraftLostError(GraphwrightError):
    def __init__(self) -> None:
        super().__init__("the draft that belongs to this checkpoint is gone; give the task again")


def fingerprint(changes: Sequence[Change]) -> str:
    return digest(repr(sorted((c.path, c.result() or "") for c in changes)).encode()) if changes else ""


class Turn:
    def __init__(self, workspace: Workspace, run_id: str, expected: str) -> None:
        """Take a draft, and bring it to the changes whose fingerprint is `expected`."""
        self.run = workspace.run(run_id)
        self.changes = workspace.kept_changes(run_id) if expected else []
        if fingerprint(self.changes) != expected:
            raise DraftLostError
        self.fingerprint = expected
        self.draft = workspace.draft(borrow=True)
        self.file_tools: list[BaseTool] = FileTools(self.draft.root, run=self.run).as_langchain_tools()
        self._bases = {change.path: change.base for change in self.changes if not change.folder}
        self.used = time.monotonic()
        self.draft.apply(self.changes)

    def paths(self) -> list[str]:
        """The files that the draft has now."""
        files = [change for change in self.changes if not change.folder]
        deleted = {change.path for change in files if change.content is None}
        return sorted({*self.draft.paths(), *(change.path for change in files)} - deleted)

    def note_changes(self) -> None:
        """Compare the draft with the workspace as the turn first saw it."""
        self.changes = [replace(c, base=self._bases.get(c.path, c.base)) for c in self.draft.changes()]
        self.fingerprint = fingerprint(self.changes)

    def break_off(self) -> None:
        with self.draft, suppress(GraphwrightError):  # the error that broke the turn off matters more
            self.run.keep(self.changes, "the turn was interrupted")
            self.run.finish("aborted", "interrupted")


@asynccontextmanager
async def holding(workspace: Workspace, run_id: str, expected: str, *, last: bool = False) -> AsyncIterator[Turn]:
    """Hold a turn for one step. Any exception breaks the turn off, LangGraph's `interrupt` among them."""
    turn = _between_steps.pop(run_id, None) or await in_thread(Turn, workspace, run_id, expected)
    try:
        if turn.fingerprint != expected:
            raise DraftLostError
        yield turn
    except BaseException:
        await in_thread(turn.break_off)
        raise
    if last:
        await in_thread(turn.draft.close)
    else:
        turn.used = time.monotonic()
        _between_steps[run_id] = turn


def break_off(run_id: str) -> None:
    """End a turn whose caller stopped between two steps."""
    if turn := _between_steps.pop(run_id, None):
        turn.break_off()


def break_off_idle() -> None:
    for run_id, turn in _between_steps.copy().items():
        if time.monotonic() - turn.used > _IDLE_SECONDS:
            break_off(run_id)
