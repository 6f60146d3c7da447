"""A template's files, which start a run's draft. They wait beside the run's records, so that the state stays small."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from graphwright.errors import GraphwrightError, UsageError
from graphwright.files import Change, Draft, Folder, Workspace, digest
from graphwright.files.disk_errors import as_disk_error
from graphwright.files.records import RUNS
from graphwright.judge.bench import TakeDraft
from graphwright.state import RunState
from graphwright.templates import Rendered

_VERSION = 1


def store(workspace: Workspace, state: RunState, rendered: Rendered) -> str:
    """Returns the digest by which `rendered_of` knows them again."""
    content = json.dumps({"version": _VERSION, "rendered": rendered.to_json()}).encode()
    with as_disk_error(f"keep the template's files in {workspace.history_folder}"):
        Folder(workspace.root).write(_path(state), content, 0o600)
    return digest(content)


def rendered_of(workspace: Workspace, state: RunState) -> Rendered:
    """Empty for a run with no template."""
    if carried := state.get("rendered"):
        return Rendered.from_json(carried)
    if not state.get("rendered_digest"):
        return Rendered()
    with suppress(OSError, GraphwrightError), Folder(workspace.root).open(_path(state)) as file:
        if digest(content := file.read()) == state["rendered_digest"]:
            return Rendered.from_json(json.loads(content)["rendered"])
    raise UsageError(f"this run's template files are gone from {workspace.history_folder}, so start it again")


def forget(workspace: Workspace, state: RunState) -> None:
    if state.get("rendered_digest"):
        with suppress(OSError, GraphwrightError):
            Folder(workspace.root).remove(_path(state))


def _path(state: RunState) -> str:
    return f"{RUNS}/{state['run_id']}/rendered.json"


@contextmanager
def drafts_with(workspace: Workspace, project: str | None, changes: Sequence[Change]) -> Iterator[TakeDraft]:
    """Drafts of the folder as if it held these changes already. The judge then takes them for the user's work."""
    if not changes:
        yield partial(workspace.draft, project, borrow=True)
        return
    with workspace.draft(project) as ground:
        ground.apply(changes)
        yield partial(Draft.take, ground.root, borrow=True)
