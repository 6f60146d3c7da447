"""How a run of `new` ends: the files, the evidence, the cost and the next command."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import typer

from graphwright.cli.progress import MARKS
from graphwright.cli.terminal import printable, show
from graphwright.state import ToolState, usage_line

_COLOURS = {"verified": "green", "unverified": "yellow", "failing": "red", "aborted": "red"}
_MOST_ERRORS = 12
Tree = dict[str, "Tree"]


def show_outcome(result: ToolState, workspace_option: str) -> None:
    folder = Path(result["folder"])
    shown_folder = os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder)
    paths = [file["path"] for file in result["files_to_write"]]
    if paths:
        show("\n".join([f"{shown_folder}/", *_draw(_tree(paths)), ""]))
    for check in result["checks"]:
        mark, colour = MARKS[check["outcome"]]
        line = ": ".join(filter(None, [check["name"], check["summary"]]))
        typer.echo(f"{typer.style(mark, colour)} {printable(line)}")
    if result["status"] != "aborted":
        for error in result["errors"][:_MOST_ERRORS]:
            show(f"  {error}")
    verdict, _, whereabouts = result["final_answer"].rpartition("\n")
    typer.secho(printable("\n" * bool(result["checks"]) + verdict), fg=_COLOURS[result["status"]], bold=True)
    run = result["run_id"] + workspace_option
    show(whereabouts.replace(str(folder), shown_folder).replace(result["run_id"], run))
    if "graphwright apply" in whereabouts:
        show(f"To read it first: graphwright log {run}")
    show(f"{usage_line(result['usage'])}, {result['seconds']:.1f} s")
    if result["run_command"] and result["written_files"]:
        install = ["pip install -r requirements.txt"] if "requirements.txt" in paths else []
        show("Run it: " + " && ".join([f"cd {shlex.quote(shown_folder)}", *install, result["run_command"]]))


def _tree(paths: list[str]) -> Tree:
    tree: Tree = {}
    for path in paths:
        branch = tree
        for part in path.split("/"):
            branch = branch.setdefault(part, {})
    return tree


def _draw(tree: Tree, indent: str = "") -> Iterator[str]:
    for number, name in enumerate(sorted(tree), 1):
        is_last = number == len(tree)
        yield f"{indent}{'└──' if is_last else '├──'} {name}{'/' * bool(tree[name])}"
        yield from _draw(tree[name], indent + ("    " if is_last else "│   "))
