"""A small model's tests, outlined for it. The outlines use the code's names, and never its results."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from graphwright.chains.small.slips import sentences
from graphwright.checks.entry import Entry
from graphwright.checks.roles import is_source
from graphwright.checks.source import Definition, Files, module_name, parse
from graphwright.checks.wording import stated_signatures

_RUN = '''import shlex
import subprocess
import sys


def run(*arguments, stdin=""):
    """The script's exit code, its output and its errors."""
    command = [sys.executable, {start}, *shlex.split(" ".join(map(str, arguments)))]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout, done.stderr
'''
_RUNNING = "code, output, errors = run"
_MOST_NAMES, _MOST_CLAIMS = 4, 3
_IS_EXAMPLE = re.compile(r"(?i)example|e\.g\.|例如|比如")


@dataclass(frozen=True)
class Outline:
    """One test: how each of its lines begins. The model ends them, so it can neither ramble nor be cut off."""

    lines: tuple[str, ...]
    parameters: str = ""
    claim: str = ""  # the sentence of the requirement that it is about


def outline_tests(requirement: str, files: Files, entry: Entry) -> tuple[str, list[Outline]]:
    """A test file's heading and its tests: the plain uses first, then those that later sentences call for.

    Asked about any sentence, the model mostly gets state and bad requests wrong, and a wrong test picks wrong code.
    """
    stated = stated_signatures(requirement)
    public = {
        node.name: (module_name(path), node)
        for path, content in files.items()
        for node in (parse(content).body if is_source(path) else ())
        if isinstance(node, Definition) and (node.name in stated or (not stated and entry.kind == "library"))
    }
    claims = [claim for claim in sentences(requirement)[1:] if not _IS_EXAMPLE.search(claim)]
    if entry.app:
        return _client(entry), list(_requests(requirement, files[entry.path], entry))[:_MOST_NAMES]
    if entry.kind == "script" and not public:
        heading = _RUN.format(start=f'"-m", "{entry.module}"' if "/" in entry.path else f'"{entry.path}"')
        refusal = (f'{_RUNNING}("', "assert code ==", 'assert errors.strip() == "')
        refusals = [Outline(refusal, claim=claim) for claim in claims if "stderr" in claim]
        return heading, [_command(requirement), *refusals[:_MOST_CLAIMS]]
    heading = "".join(f"from {module} import {name}\n" for name, (module, _) in public.items())
    nodes = [node for _, node in public.values() if not getattr(node, "bases", None)][:_MOST_NAMES]
    uses = [use for node in nodes for use in _uses(node)]
    about = [outline for claim in claims for outline in _about(claim, nodes)]
    return f"import pytest\n\n{heading}", [*uses, *about[:_MOST_CLAIMS]]


def _client(entry: Entry) -> str:
    imports = f"from {entry.module} import {entry.app.removesuffix('()')}\n"
    if entry.kind == "flask":
        return f"{imports}\nclient = {entry.app}.test_client()\n"
    return f"from fastapi.testclient import TestClient\n\n{imports}\nclient = TestClient({entry.app})\n"


def _requests(requirement: str, code: str, entry: Entry) -> Iterator[Outline]:
    """One for each route. Left to choose, the model makes routes up."""
    body = "assert response.json() ==" if entry.kind == "fastapi" else "assert response.json =="
    for method, route, rest in re.findall(r"""@\w+\.(get|post|route)\(["'](/[^"']*)["'](.*)""", code):
        is_post = method == "post" or "POST" in rest
        fixed, *variable = re.split("[{<]", route)
        ending = "" if variable or (not is_post and "query" in requirement) else '"' if is_post else '")'
        request = f'response = client.{"post" if is_post else "get"}("{fixed}{ending}'
        yield Outline((request, "assert response.status_code ==", body))


def _command(requirement: str) -> Outline:
    if re.search(r"\bFILE\b", requirement):
        sample = 'file = tmp_path / "input"\n    file.write_text("'
        return Outline((sample, _RUNNING, 'assert output == "'), "tmp_path")
    first = '(stdin="' if re.search("stdin|standard input", requirement) else '("'
    return Outline((_RUNNING + first, 'assert output == "'))


def _uses(node: Definition) -> list[Outline]:
    if isinstance(node, ast.ClassDef):
        subject = node.name.lower()
        return [Outline((f"{subject} = {node.name}", f"{subject}.", "assert"))]
    return [Outline((f"assert {node.name}",))] * 2


def _about(claim: str, nodes: list[Definition]) -> Iterator[Outline]:
    classes = [f"{node.name.lower()} = {node.name}" for node in nodes if isinstance(node, ast.ClassDef)]
    if error := re.search(r"(?a)\b[A-Z]\w+Error\b", claim):
        yield Outline((*classes[:1], f"with pytest.raises({error[0]}):\n       "), claim=claim)
    elif nodes and not classes:
        yield Outline(("assert",), claim=claim)
