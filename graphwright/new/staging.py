"""Artifacts become changes to the user's folder here, by way of the guarded tools."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from graphwright.checks.tree import Files
from graphwright.delivery import Offer, keep
from graphwright.errors import GraphwrightError, MachineError
from graphwright.files import Change, Workspace
from graphwright.files.paths import parents
from graphwright.new.artifacts import binaries_in
from graphwright.new.generation import as_files
from graphwright.new.scaffold import rendered_of
from graphwright.new.spec import removed_by
from graphwright.state import Declarations, RunState
from graphwright.tools import FileTools

_SHEBANG = re.compile(r"#! ?/")  # Rust begins a file with `#![`


def stage(
    workspace: Workspace, state: RunState, files: Files, *, logged: bool = False
) -> tuple[list[Change], list[str]]:
    """The changes that the template, the plan and these files make, and which files are our own unedited output."""
    earlier, template = state.get("replaces") or {}, rendered_of(workspace, state)
    declared = state.get("declared", {})
    removed = removed_by(declared)
    test_data = binaries_in(state.get("user_tests", ()))
    laid = [change for change in template.changes() if change.path not in test_data]
    laid += [Change(path, content, None) for path, content in test_data.items()]
    touched = {*files, *removed, *(new for _, new in declared.get("move", ()))}
    run = workspace.run(state["run_id"], state.get("project"))
    with workspace.draft(run.project, only=[*touched, *earlier, *template.files, *test_data]) as draft:
        ours = [path for path, digest in earlier.items() if draft.base(path) == digest]
        tools = FileTools(draft.root, run=run if logged else None)
        for path in ours:
            if path not in files and path not in template.files and path not in test_data:
                tools.delete_file(path)
        given = [replace(c, base=draft.base(c.path)) for c in laid if c.result() != draft.base(c.path)]
        draft.apply([change for change in given if change.path in touched])
        _reshape(tools, declared, files)
        for path, content in files.items():
            is_new = not (draft.root / path).exists()
            tools.write_file(path, content)
            if is_new and _SHEBANG.match(content):
                mode = (draft.root / path).stat().st_mode
                (draft.root / path).chmod(mode | (mode & 0o444) >> 2)  # whoever may read it may run it
        changes = [*(change for change in given if change.path not in touched), *draft.changes()]
    # This draft is new. An edit that the user made while the model worked shows against the run's first one.
    changes = [c if c.path in ours or c.folder else replace(c, base=state["baseline"].get(c.path)) for c in changes]
    return _without_emptied_folders(changes, removed), ours


def _reshape(tools: FileTools, declared: Declarations, files: Files) -> None:
    """A repair may have brought a deleted file back, and the user may have been first to delete one."""
    for old, new in declared.get("move", ()):
        tools.move_file(old, new)
    for path in declared.get("delete", ()):
        if path not in files and tools.file_exists(path):
            tools.delete_file(path)


def _without_emptied_folders(changes: Sequence[Change], removed: Collection[str]) -> list[Change]:
    """Python would still import a package's empty folder."""
    filled = {folder for c in changes if c.content is not None and not c.folder for folder in parents(c.path)}
    emptied = {folder for path in removed for folder in parents(path)} - filled
    rest = [change for change in changes if not (change.folder and change.path in emptied)]
    return [*rest, *(Change(folder, None, None, folder=True) for folder in sorted(emptied))]


def offer_of(workspace: Workspace, state: RunState, *, logged: bool = False) -> Offer:
    """The best attempt. If it cannot even be staged, the offer says why."""
    run = workspace.run(state["run_id"], state.get("project"))
    try:
        changes, ours = stage(workspace, state, as_files(state["files_to_write"]), logged=logged)
    except MachineError:
        raise
    except GraphwrightError as error:
        return Offer(run, [], state["status"], obstacle=str(error))
    return Offer(run, changes, state["status"], state["checks"], ours)


def keep_draft(workspace: Workspace, state: RunState, reason: str) -> bool:
    return bool(state["files_to_write"]) and keep(offer_of(workspace, state), reason)
