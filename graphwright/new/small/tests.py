"""A small model's tests, outlined for it. The outlines use the code's names, and never its results."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from graphwright.checks.tree import Files
from graphwright.new.small.wording import (
    sentences,
    stated_arguments,
    stated_options,
    stated_signatures,
    stated_statuses,
)
from graphwright.toolchains.python.entry import Entry
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.python.source import Definition, module_name, parse

_RUN = """import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
{imports}
PROJECT = Path(__file__).resolve().parents[{depth}]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(PROJECT{root}), prepend=os.pathsep)


def run(command, stdin=""):
    arguments = shlex.split(command.removeprefix("{command}"))
    done = subprocess.run([sys.executable, {start}, *arguments], input=stdin, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done
"""
_RUN_IN_SHORT = 'from pathlib import Path\n\nfrom helpers import run  # run(command, stdin="")\n{imports}'
_WRITING = 'Path("input.txt").write_text("'
_PRINTED = 'assert result.stdout.splitlines() == ["'  # the model is unsure of the last line's end
_STATUS = "assert response.status_code =="
_SUCCEEDS = r"status_code == 20[01]"
_STEPS = 3  # of a program with subcommands, whose results depend on the ones before
_ROUTE = re.compile(
    r"@\w+\.(?P<method>get|post|put|patch|delete|route)\('(?P<path>/[^']*)'(?:.*methods=\['(?P<listed>\w+))?"
)
_MOST_NAMES, _MOST_USES, _MOST_CLAIMS, _MOST_METHODS = 4, 4, 3, 6
_IS_EXAMPLE = re.compile(r"(?i)example|e\.g\.|例如|比如")


class Line(NamedTuple):
    start: str  # it ends where a token does: after `stack.` the model cannot write `.peek`, and makes up `peak`
    stop: tuple[str, ...] = ("```", "\n", "  #")
    end: str = ""
    tokens: int = 60  # with none, the line is ours alone
    after: str = ""  # it is left out unless the lines above match this


@dataclass(frozen=True)
class Outline:
    """One test: how each of its lines begins. The model ends them, so it can neither ramble nor be cut off."""

    lines: tuple[Line | str, ...]
    claim: str = ""  # the sentence of the requirement that it is about
    parameters: str = ""
    name: str = ""  # before its number; it steers the model more than a comment does
    unless: str = ""  # it is needless where an earlier test matches this


@dataclass(frozen=True)
class Outlines:
    heading: str
    tests: list[Outline]
    shown: str = ""  # a shorter heading, for the model


def outline_tests(requirement: str, files: Files, entry: Entry, path: str) -> Outlines:
    """The plain uses first, then those that later sentences call for.

    Asked about any sentence, the model mostly gets state and bad requests wrong, and a wrong test picks wrong code.
    """
    stated = stated_signatures(requirement)
    public = {
        node.name: (module_name(path), node)
        for path, content in files.items()
        for node in (parse(content).body if is_source(path) else ())
        if isinstance(node, Definition)
        and (node.name in stated or f"class {node.name}" in requirement or (not stated and entry.kind == "library"))
    }
    first, *later = sentences(requirement) or [""]
    claims = [claim for claim in [*([first] if "Error" in first else []), *later] if not _IS_EXAMPLE.search(claim)]
    if entry.app:
        requests = list(_requests(requirement, files[entry.path], entry))[:_MOST_NAMES]
        return Outlines(_client(entry), [*requests, *list(_bad_requests(claims))[:_MOST_CLAIMS]])
    imports = "".join(f"from {module} import {name}\n" for name, (module, _) in public.items())
    nodes = [node for _, node in public.values() if not getattr(node, "bases", None)][:_MOST_NAMES]
    uses = [use for node in nodes for use in _uses(node)]
    if entry.kind == "script" and not any(module == entry.module for module, _ in public.values()):
        command = f"python -m {entry.module}" if "/" in entry.path else f"python {entry.path}"
        heading = _RUN.format(
            imports=imports and f"\n{imports}",
            depth=path.count("/"),
            root=' / "src"' if entry.path.startswith("src/") else "",
            command=command,
            start=f'"-m", "{entry.module}"' if "/" in entry.path else f'PROJECT / "{entry.path}"',
        )
        commands = _commands(requirement, claims, command, files[entry.path])
        return Outlines(heading, [*dict.fromkeys(uses), *commands], _RUN_IN_SHORT.format(imports=imports))
    about = [outline for claim in claims for outline in _about(claim, nodes)]
    heading = f"import pytest\n\n{imports}"
    calls = "".join(f"# {name}({stated[name]})\n" for name in public if name in stated)  # or it takes one for a module
    methods = [outline for node in nodes for outline in _each_method(node)]
    return Outlines(heading, [*uses, *about[:_MOST_CLAIMS], *methods], heading + calls)


def _client(entry: Entry) -> str:
    imports = f"from {entry.module} import {entry.app.removesuffix('()')}\n"
    if entry.kind == "flask":
        return f"{imports}\nclient = {entry.app}.test_client()\n"
    return f"from fastapi.testclient import TestClient\n\n{imports}\nclient = TestClient({entry.app})\n"


def _requests(requirement: str, code: str, entry: Entry) -> Iterator[Outline]:
    """One for each route. Left to choose, the model makes routes up."""
    answer = "assert response.json() ==" if entry.kind == "fastapi" else "assert response.json =="
    # Where the requirement leaves the answer open, as it does most errors', the test could only guess at the wording.
    is_stated = bool(re.search(r"(?i)json|\{\s*[\"']", requirement))
    outcome = (_STATUS, Line(answer, after=_SUCCEEDS)) if is_stated else (_STATUS,)
    readable = set()
    for view in ast.walk(parse(code)):
        if isinstance(view, ast.FunctionDef | ast.AsyncFunctionDef) and (route := _ROUTE.match(ast.unparse(view))):
            method = (route["listed"] or route["method"]).lower().replace("route", "get")
            fixed, *variable = re.split("[{<]", route["path"])
            takes_input = bool(view.args.args) or "request." in route.string
            ending = "" if variable else '")' if not takes_input else "?" if method == "get" else '", json={"'
            lines = (f'response = client.{method}("{fixed}{ending}', *outcome)
            if route["path"] in readable and (method != "post" or "201" in stated_statuses(requirement)):
                reading = f'client.get("{fixed}").text'
                is_kept = Line(f'assert {reading} != before, "the change was not kept"', tokens=0, after=_SUCCEEDS)
                lines = (Line(f"before = {reading}", tokens=0), *lines, is_kept)
            if method == "get" and ending == '")':
                readable.add(fixed)
            yield Outline(lines)


def _bad_requests(claims: list[str]) -> Iterator[Outline]:
    for claim in claims:
        if len(statuses := [status for status in stated_statuses(claim) if status[0] == "4"]) == 1:
            check = f"{_STATUS} {statuses[0]}"
            yield Outline(("response = client", Line(check, tokens=0)), claim, unless=check, name="a_bad_request_")


def _commands(requirement: str, claims: list[str], command: str, code: str) -> Iterator[Outline]:
    running = Line(f'result = run("{command}', ("```", "\n", '"'), '")')  # or it makes up parameters for `run`
    if re.search(r"stdin|standard input|标准输入|\| python", requirement):
        running = Line(f'{running.start}", stdin="')
    given: tuple[Line | str, ...] = (_WRITING,) if re.search(r"\bFILE\b", requirement) else ()
    if len(arguments := stated_arguments(requirement)) > 1:  # or it leaves one out
        given += (Line(f"# {command} {' '.join(arguments)}", tokens=0),)
    yield Outline((*given, *(running, _PRINTED) * (_STEPS if "add_parser(" in code else 1)))
    if options := stated_options(requirement):
        yield Outline((*given, running, _PRINTED), f"With {' and '.join(options)}")
    for claim in [claim for claim in claims if "stderr" in claim][:_MOST_CLAIMS]:
        needed = () if re.search(r"(?i)\bfile\b", claim) else given
        yield Outline((*needed, running, "assert result.returncode ==", "assert result.stderr.strip() =="), claim)


def _uses(node: Definition) -> list[Outline]:
    if isinstance(node, ast.ClassDef):
        methods = _methods(node)
        return [Outline((_using(node),), f"Uses {', '.join(methods)}" if methods else "")]
    if node.args.args and re.fullmatch(r"(file_?)?path|file(_?name)?", node.args.args[0].arg):
        return [
            Outline(('file = tmp_path / "input"\n    file.write_text("', f"assert {node.name}(file"), "", "tmp_path")
        ]
    results = sum(isinstance(each, ast.Return) for each in ast.walk(node))
    return [Outline((f"assert {node.name}",))] * min(max(2, results), _MOST_USES)


def _methods(node: ast.ClassDef) -> list[str]:
    return [each.name for each in node.body if isinstance(each, ast.FunctionDef) and each.name[0] != "_"]


def _each_method(node: Definition) -> list[Outline]:
    """Asked to use all the methods, the model often stops after one."""
    if not isinstance(node, ast.ClassDef):
        return []
    names = _methods(node)[:_MOST_METHODS]
    return [Outline((_using(node),), f"Calls {name}", unless=rf"\.{name}\b") for name in names]


def _using(node: ast.ClassDef) -> Line:
    """An object needs some steps before there is anything to check, so the model goes on to the end of the test."""
    return Line(f"{node.name.lower()} = {node.name}", ("```", "\n\n", "\ndef"), tokens=140)


def _about(claim: str, nodes: list[Definition]) -> Iterator[Outline]:
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    if error := re.search(r"(?a)\b[A-Z]\w+Error\b", claim):
        # An error that names no method is the constructor's.
        owners = [node for node in classes if any(_is_method_in(claim, member) for member in node.body)]
        if owners:
            yield Outline((_using(owners[0]),), claim)
        else:
            yield Outline((f"with pytest.raises({error[0]}):\n       ",), claim)
    elif nodes and not classes:
        yield Outline(("assert",), claim)


def _is_method_in(claim: str, member: ast.stmt) -> bool:
    return isinstance(member, ast.FunctionDef) and bool(re.search(rf"(?a)\b{member.name}\b", claim))
