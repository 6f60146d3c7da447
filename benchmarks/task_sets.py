"""The task files in `tasks/`, and the options that select from them."""

import argparse
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent / "tasks"
PLAIN_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True)
class Task:
    """One line of a task file. A tool is given `requirement` and nothing else."""

    id: str
    tier: str
    requirement: str
    acceptance: str
    test_requires: list[str]
    reference: dict[str, str]

    def __post_init__(self) -> None:
        if not PLAIN_NAME.fullmatch(self.id):
            raise ValueError(f"the id {self.id!r} cannot name a folder")


def load(source: str = "core", tier: str | None = None, ids: Collection[str] = ()) -> list[Task]:
    """The chosen tasks of a set in `tasks/`, or of a `.jsonl` file."""
    path = Path(source) if source.endswith(".jsonl") else FOLDER / f"{source}.jsonl"
    with path.open(encoding="utf-8") as lines:
        tasks = [Task(**json.loads(line)) for line in lines if line.strip()]
    return [task for task in tasks if tier in (None, task.tier) and (not ids or task.id in ids)]


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tasks", action="append", metavar="SET", help="a set in tasks/ (default: core), or a .jsonl")
    parser.add_argument("--tier", choices=["small", "medium", "large"])
    parser.add_argument("--id", nargs="+", action="extend", default=[], help="only these tasks")


def selected(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Task]:
    """The tasks that the options name. A selection that misses is a usage error."""
    try:
        tasks = [task for source in options.tasks or ["core"] for task in load(source, options.tier, options.id)]
    except (OSError, ValueError, TypeError) as error:
        parser.error(f"cannot read the tasks: {error}")
    if unknown := set(options.id) - {task.id for task in tasks}:
        parser.error(f"not among the chosen tasks: {', '.join(sorted(unknown))}")
    if not tasks:
        parser.error("no task matches")
    return tasks
