"""A small model's tests, outlined for it. The outlines use the code's names, and never its results."""

import ast
import re
from dataclasses import dataclass

from graphwright.chains.small_slips import sentences
from graphwright.checks.entry import Entry
from graphwright.checks.source import Definition, Files, module_name, parse
from graphwright.checks.tampering import is_source
from graphwright.checks.wording import stated_signatures

_RUN = '''import subprocess
import sys


def run(*arguments, stdin=""):
    """The script's exit code, and the lines of its output and of its errors."""
    command = [sys.executable, {start}, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout.splitlines(), done.stderr.splitlines()
'''
_MOST_NAMES, _MOST_CLAIMS = 4, 3
_IS_EXAMPLE = re.compile(r"(?i)example|e\.g\.|例如|比如")


@dataclass(frozen=True)
class Outline:
    """One test: how each of its lines begins. The model ends them, so it can neither ramble nor be cut off."""

    lines: tuple[str, ...]
    parameters: str = ""
    claim: str = ""  # the sentence of the requirement that it is about


def outline_tests(requirement: str, files: Files, entry: Entry) -> tuple[str, list[Outline]]:
    """A test file's heading and its tests: the plain uses first, then one for each later sentence."""
    stated = stated_signatures(requirement)
    public = {
        node.name: (module_name(path), node)
        for path, content in files.items()
        for node in (parse(content).body if is_source(path) else ())
        if isinstance(node, Definition) and (node.name in stated or (not stated and entry.kind == "library"))
    }
    claims = [claim for claim in sentences(requirement)[1:] if not _IS_EXAMPLE.search(claim)][:_MOST_CLAIMS]
    if entry.app:
        return _client(entry), [_request(entry, claim) for claim in ["", *claims]]
    if entry.kind == "script" and not public:
        heading = _RUN.format(start=f'"-m", "{entry.module}"' if "/" in entry.path else f'"{entry.path}"')
        return heading, [_command(requirement, claim) for claim in ["", *claims]]
    heading = "".join(f"from {module} import {name}\n" for name, (module, _) in public.items())
    nodes = [node for _, node in public.values() if not getattr(node, "bases", None)][:_MOST_NAMES]
    plain = [_call(node, "") for node in nodes for _ in range(2)]
    about = [(next((node for node in nodes if node.name in claim), nodes[0]), claim) for claim in claims if nodes]
    return f"import pytest\n\n{heading}", [*plain, *(_call(node, claim) for node, claim in about)]


def _client(entry: Entry) -> str:
    imports = f"from {entry.module} import {entry.app.removesuffix('()')}\n"
    if entry.kind == "flask":
        return f"{imports}\nclient = {entry.app}.test_client()\n"
    return f"from fastapi.testclient import TestClient\n\n{imports}\nclient = TestClient({entry.app})\n"


def _request(entry: Entry, claim: str) -> Outline:
    lines = ("response = client.", "assert response.status_code ==")
    body = "assert response.json() ==" if entry.kind == "fastapi" else "assert response.json =="
    return Outline(lines if re.search(r"\b4\d\d\b", claim) else (*lines, body), claim=claim)


def _command(requirement: str, claim: str) -> Outline:
    running = "code, output, errors = run("
    if re.search("stderr|exit|退出", claim):
        return Outline((f'{running}"', "assert code ==", "assert errors =="), claim=claim)
    if re.search(r"\bFILE\b", requirement):
        sample = 'file = tmp_path / "input"\n    file.write_text("'
        return Outline((sample, running.removesuffix("("), "assert output =="), "tmp_path", claim)
    first = 'stdin="' if re.search("stdin|standard input", requirement) else '"'
    return Outline((running + first, "assert output =="), claim=claim)


def _call(node: Definition, claim: str) -> Outline:
    error = re.search(r"(?a)\b[A-Z]\w+Error\b", claim)
    raising = f"with pytest.raises({error[0]}):\n       " if error else ""
    if not isinstance(node, ast.ClassDef):
        return Outline((raising or ("assert" if claim else f"assert {node.name}"),), claim=claim)
    subject = node.name.lower()
    steps = (raising,) if raising else (f"{subject}.", "assert")
    return Outline((f"{subject} = {node.name}", *steps), claim=claim)
