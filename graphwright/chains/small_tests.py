"""A small model's tests, begun for it one at a time. The openings use the code's names, and never its results."""

import ast
import re
from collections.abc import Iterator

from graphwright.chains.small_openings import Opening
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
_ONE_LINE, _ONE_TEST = ("```", "\n"), ("```", "\n\n\n", "\ndef ", "\n#", "\nif ", "\n@")
_TOKENS = 130
_MOST_CLAIMS = 3


def openings_for_tests(requirement: str, files: Files, entry: Entry) -> tuple[str, list[Opening]]:
    """A test file's heading, and the start of each test: the plain uses first, then one for each later sentence."""
    stated = stated_signatures(requirement)
    public = {
        node.name: (module_name(path), node)
        for path, content in files.items()
        for node in (parse(content).body if is_source(path) else ())
        if isinstance(node, Definition) and (node.name in stated or (not stated and entry.kind == "library"))
    }
    if entry.app:
        heading, uses = _client(entry), [("()", "response = client.", _ONE_TEST)]
    elif entry.kind == "script" and not public:
        heading = _RUN.format(start=f'"-m", "{entry.module}"' if "/" in entry.path else f'"{entry.path}"')
        uses = [_script_use(requirement)]
    else:
        heading = "".join(f"from {module} import {name}\n" for name, (module, _) in public.items())
        heading = f"import pytest\n\n{heading}"
        uses = [use for _, node in list(public.values())[:4] for use in _library_uses(node)]
    tests = [("", *use) for use in uses]
    for claim in sentences(requirement)[1:][:_MOST_CLAIMS] if uses else ():
        if not re.search(r"(?i)example|e\.g\.|例如|比如", claim):  # those are tested without the model
            tests.append((f"# {claim}\n    ", *_use_for(claim, uses[0])))
    return heading, [
        Opening(f"def test_{number}{parameters}:\n    {comment}{words}", stop, tokens=_TOKENS)
        for number, (comment, parameters, words, stop) in enumerate(tests, 1)
    ]


Use = tuple[str, str, tuple[str, ...]]  # a test's parameters, its first words, and what ends it


def _client(entry: Entry) -> str:
    imports = f"from {entry.module} import {entry.app.removesuffix('()')}\n"
    if entry.kind == "flask":
        return f"{imports}\nclient = {entry.app}.test_client()\n"
    return f"from fastapi.testclient import TestClient\n\n{imports}\nclient = TestClient({entry.app})\n"


def _script_use(requirement: str) -> Use:
    running = "code, output, errors = run("
    if re.search(r"\bFILE\b", requirement):
        return "(tmp_path)", 'file = tmp_path / "input"\n    file.write_text("', _ONE_TEST
    return "()", running + ('stdin="' if re.search("stdin|standard input", requirement) else '"'), _ONE_TEST


def _library_uses(node: Definition) -> Iterator[Use]:
    if not isinstance(node, ast.ClassDef):
        yield from [("()", f"assert {node.name}", _ONE_LINE)] * 2
    elif not node.bases:
        yield "()", f"{node.name.lower()} = {node.name}", _ONE_TEST


def _use_for(claim: str, usual: Use) -> Use:
    if usual[2] != _ONE_LINE:
        return usual
    if error := re.search(r"(?a)\b[A-Z]\w+Error\b", claim):
        return "()", f"with pytest.raises({error[0]}):\n       ", _ONE_LINE
    return "()", "assert", _ONE_LINE
