"""A checkpointed node that a crash cut short runs again. Its finished replies are kept, so none is paid twice."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from langchain_core.runnables import ensure_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from graphwright.files import Workspace, digest
from graphwright.state import RunState

_FOLDER = "thread-replies"
_ABANDONED_SECONDS = 7 * 24 * 3600


def thread_id() -> object:
    """None unless the run is checkpointed, by this graph or by a host's."""
    configurable = ensure_config().get("configurable", {})
    return configurable.get("thread_id") if configurable.get(CONFIG_KEY_CHECKPOINTER) else None


def journal_folder(workspace: Workspace, job: RunState) -> str:
    if thread_id() is None:
        return job.get("journal", "")
    identity = repr((thread_id(), job.get("requirement"), job.get("project")))
    return str(workspace.history_folder / _FOLDER / digest(identity.encode())[:32])


def forget_replies(workspace: Workspace, state: RunState) -> None:
    """Drop this run's replies, and those of runs that nobody resumed."""
    own = Path(state.get("journal") or "")
    if own.parent != workspace.history_folder / _FOLDER or own.parent.is_symlink():
        return
    with suppress(FileNotFoundError):
        for folder in own.parent.iterdir():
            if folder == own or time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
