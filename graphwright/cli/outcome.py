"""How a run of `new` ends: the files, the evidence, the cost and the next command."""

import io
import shlex
from pathlib import Path

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from graphwright.cli.checks_view import show_checks, show_verdict
from graphwright.cli.terminal import printable, short_path, show
from graphwright.models.budget import money
from graphwright.phrases import counted, name_some
from graphwright.state import ToolState, usage_line

_NEVER_WRAPS = 10_000


def show_outcome(result: ToolState, workspace_option: str, *, is_kept: bool = False) -> None:
    folder = Path(result["folder"])
    shown_folder = short_path(folder)
    paths, deleted = [file["path"] for file in result["files_to_write"]], result["deleted_files"]
    if paths:
        show(_drawn(shown_folder, paths))
    if (given := set(result["template_files"]) - set(paths)) and result["status"] != "aborted":
        show(f"From the template, {counted(len(given), 'file')}: {name_some(sorted(given))}")
    if deleted:
        show(f"Deleted or moved: {name_some(deleted)}")
    show_checks(result["checks"], [] if result["status"] == "aborted" else result["errors"])
    verdict, _, whereabouts = result["final_answer"].rpartition("\n")
    show_verdict(result["status"], verdict, after_checks=bool(result["checks"]))
    run = result["run_id"] + workspace_option
    show(whereabouts.replace(str(folder), shown_folder).replace(result["run_id"], run))
    if is_kept:
        show(f"To read it first: graphwright log {run}")
    cost = "" if (amount := result.get("cost")) is None else f", cost {money(amount)}"
    show(f"{usage_line(result['usage'])}{cost}, {result['seconds']:.1f} s")
    if result["run_command"] and result["written_files"]:
        show(f"Run it: {_one_line(shown_folder, [*result['set_up'], result['run_command']])}")
        for steps in result.get("other_parts", ()):
            show(f"And in another terminal: {_one_line(shown_folder, steps)}")


def _one_line(folder: str, steps: list[str]) -> str:
    # Without braces, a step's own `||` or `;` would run after an earlier step had failed.
    braced = (f"{{ {step}; }}" if "||" in step or ";" in step else step for step in steps)
    return " && ".join([f"cd {shlex.quote(folder)}", *braced])


def _drawn(folder: str, paths: list[str]) -> str:
    branches = {"": Tree(Text(f"{printable(folder)}/"))}
    for parts in sorted(path.split("/") for path in paths):
        for depth, name in enumerate(parts):
            parent, key = "/".join(parts[:depth]), "/".join(parts[: depth + 1])
            if key not in branches:
                ending = "/" if depth + 1 < len(parts) else ""
                branches[key] = branches[parent].add(Text(printable(name) + ending))
    page = io.StringIO()
    Console(file=page, width=_NEVER_WRAPS, color_system=None).print(branches[""])
    return page.getvalue()
