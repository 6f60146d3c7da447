"""A stand-in for a capable model, which answers graphwright and the baseline from a task's reference project.

Both are given the same project. The baseline gets all of it as one JSON array. graphwright gets a plan, then each
file that it asks for. Neither reply is indented or has any chatter.
"""

import ast
import functools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import PurePosixPath

from benchmarks.loopback import Json
from benchmarks.one_shot import ROLE
from benchmarks.signatures import public_signatures
from benchmarks.task_sets import Task
from graphwright.toolchains.python.entry import find_entry
from graphwright.toolchains.python.source import module_name

DERIVED = ("README.md", "requirements.txt")  # the planner is told to leave these out, and empty files
PURPOSE_WORDS = 3  # the most that the planner may give a file with signatures


class UnknownRequest(ValueError):
    """The reference holds no answer: a repair was asked for, or the prompts have changed."""


def prompt_text(body: Json) -> str:
    return "\n".join(str(message.get("content") or message.get("tool_calls") or "") for message in body["messages"])


@dataclass(frozen=True)
class Replay:
    tasks: Sequence[Task]
    shared_only: bool = False  # list just the names that another file uses, rather than every public one

    def __call__(self, body: Json) -> str:
        prompt, question = prompt_text(body), body["messages"][-1]["content"]
        files = next((task.reference for task in self.tasks if task.requirement in prompt), None)
        if files is None:
            raise UnknownRequest("the request holds the requirement of no task")
        if ROLE in prompt:
            return json.dumps([{"path": path, "content": text} for path, text in files.items()], ensure_ascii=False)
        if '"run"' in json.dumps(body.get("response_format")):
            return json.dumps(self.plan(files), ensure_ascii=False)
        if (wanted := re.search(r"^Write (\S+)", question, re.MULTILINE)) and wanted[1] in files:
            return f"```python\n{files[wanted[1]]}```"
        raise UnknownRequest(f"no reply to replay for: {question[:600]!r}")

    def plan(self, files: Mapping[str, str]) -> Json:
        """Every key that the schema requires, as the prompt describes it. No example or convention is given."""
        entry = find_entry(files)
        run = entry.command if entry and entry.kind != "library" else ""
        return {
            "conventions": [],
            "packages": files.get("requirements.txt", "").split(),
            "files": self._rows(files, run),
            "prepare": [],
            "run": run,
            "test": "",
            "examples": [],
        }

    def _rows(self, files: Mapping[str, str], run: str) -> list[list[str]]:
        """In the reference's order, which follows its imports. No file's length is looked at."""
        used = {name for path in files for name in _names_used(path, files[path])} | _names_started(run)
        typed: dict[str, str] = {}
        first, last = [], []
        for path, source in files.items():
            if not source or path in DERIVED:
                continue
            module = module_name(path)
            is_listed = functools.partial(self._is_listed, module, used)
            signatures = [] if path.startswith("tests/") else public_signatures(source, typed, is_listed)
            words = _purpose(path, source).split()
            if signatures:
                first.append([path, " ".join(words[:PURPOSE_WORDS]), *signatures])
            else:
                (first if module in used else last).append([path, " ".join(words)])
        return first + last

    def _is_listed(self, module: str, used: set[str], name: str) -> bool:
        return f"{module}.{name}" in used or not self.shared_only


def _names_started(run: str) -> set[str]:
    """The full names of what a command starts: `python -m shop` a `main`, and `uvicorn shop.web:app` that `app`."""
    if module := re.match(r"python -m (\S+)", run):
        return {f"{module[1]}.main", f"{module[1]}.__main__.main"}
    if script := re.match(r"python (\S+\.py)", run):
        return {f"{module_name(script[1])}.main"}
    return {word.replace(":", ".") for word in run.split() if ":" in word}


@functools.cache
def _names_used(path: str, source: str) -> frozenset[str]:
    """The full names of what a file imports, and of any attribute that it may take from those."""
    nodes = list(ast.walk(ast.parse(source))) if path.endswith(".py") else []
    package = path.rpartition("/")[0].replace("/", ".")
    imported: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imported |= {f"{module}.{alias.name}" for alias in node.names}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return frozenset({*imported, *(f"{name}.{attribute}" for name in imported for attribute in attributes)})


def _purpose(path: str, source: str) -> str:
    subject = PurePosixPath(path).stem.replace("_", " ").strip()
    return (ast.get_docstring(ast.parse(source)) or subject).splitlines()[0]
