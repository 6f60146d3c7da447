"""`graphwright memory`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from graphwright.cli.options import DebugOption, JsonOption, UnusedModel, WorkspaceOption
from graphwright.cli.terminal import say, show, show_diff
from graphwright.errors import UsageError
from graphwright.phrases import counted


def memory(
    action: Annotated[Literal["list", "clear"], typer.Argument(metavar="ACTION")] = "list",
    workspace: WorkspaceOption = None,
    search: Annotated[
        str | None, typer.Option("--search", metavar="WORDS", help="List only fixes whose symptom has such words.")
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show each fix's patch too.")] = False,
    as_json: JsonOption = False,
    model: UnusedModel = None,
    debug: DebugOption = False,
) -> None:
    """List or clear the verified fixes that `fix` remembers. Works in the current folder."""
    from graphwright.files import Workspace
    from graphwright.fix.memory import VERSION, Memory

    place = Workspace(workspace or Path())
    if not place.root.is_dir():
        raise UsageError(f"there is no folder {place.root}")
    place.has_history()  # refuses a history folder that is a link
    store = Memory(place)
    if action == "clear":
        if search is not None:
            raise UsageError("`clear` forgets every fix, so it takes no --search")
        store.clear()
        say(f"No fix is remembered in {place.root} now.")
        return
    fixes = store.fixes() if search is None else store.search(search)
    if as_json:
        show(json.dumps({"version": VERSION, "fixes": [asdict(fix) for fix in fixes]}))
        return
    say(f"{counted(len(fixes), 'remembered fix', 'es')} in {place.root}")
    for fix in fixes:
        show(f"{fix.id}  {fix.time}  {' '.join(fix.symptom.split())[:120]}")
        if diff:
            show_diff(fix.diff)
