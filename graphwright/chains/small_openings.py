"""How a small model's reply is begun and ended for it. It continues code far better than it follows instructions."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from graphwright.checks.entry import Entry
from graphwright.checks.source import Definition, Files, first_line, module_name, parse
from graphwright.checks.tampering import is_source
from graphwright.checks.wording import stated_signatures

_AFTERTHOUGHTS = ("```", "\n# Example", "\n# Test", "\n# Usage")
_DEMONSTRATION = ("\nif __name__", "\nprint(", "\ndef main(", "\ndef test", "\nassert ")
_IS_PROGRAM = re.compile(
    r"(?i)python3? [\w-]|argparse|command.line|\bcli\b|script|std(in|out|err)|standard in|print|命令行|脚本|打印"
)
_FRAMEWORKS = {"fastapi": "from fastapi import FastAPI", "flask": "from flask import Flask"}
_RUN = """import subprocess
import sys


def run(*arguments, stdin=""):
    command = [sys.executable, {start}, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)
"""
_FUNCTION_TOKENS, _TEST_TOKENS = 300, 130
_CALLS_EACH, _SCENARIOS = 3, 2


@dataclass(frozen=True)
class Opening:
    text: str = ""
    stop: tuple[str, ...] = _AFTERTHOUGHTS
    closing: str = ""  # what follows the model's part
    tokens: int = 700  # a small model loops, so every reply has a tight cap


def for_source(requirement: str, path: str, is_entry: bool) -> Opening:
    """The imports that the requirement implies. A library ends where a demonstration would begin."""
    if not path.endswith(".py"):
        return Opening(stop=("```",))
    text = requirement.lower()
    if is_entry and (framework := next((line for name, line in _FRAMEWORKS.items() if name in text), None)):
        return Opening(framework, (*_AFTERTHOUGHTS, *_DEMONSTRATION))
    if not (is_entry and _IS_PROGRAM.search(requirement)):
        return Opening(stop=(*_AFTERTHOUGHTS, *_DEMONSTRATION) if stated_signatures(requirement) else _AFTERTHOUGHTS)
    if re.search("stdin|standard input|标准输入", text):
        return Opening("import sys\n\n\ndef main():\n    lines = sys.stdin.read().splitlines()\n")
    if re.search(r"argparse|\.py [A-Z\[-]|-m \w+ [A-Z\[-]", requirement):
        return Opening("import argparse\nimport sys\n\n\ndef main():\n    parser = argparse.ArgumentParser()\n")
    return Opening()


def for_function(content: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Opening:
    """The file up to one function's body, so that only that body is written again."""
    lines = content.splitlines(keepends=True)
    head = function.body[0]
    start = head.end_lineno if ast.get_docstring(function) else first_line(head) - 1
    indent = " " * function.col_offset
    next_one = tuple(f"\n{margin}{word}" for margin in {"", indent} for word in ("def ", "async def ", "@", "class "))
    stop = ("```", "\n#", *_DEMONSTRATION, *next_one)
    return Opening("".join(lines[:start]), stop, "".join(lines[function.end_lineno :]), _FUNCTION_TOKENS)


def for_tests(requirement: str, files: Files, entry: Entry) -> tuple[str, list[Opening]]:
    """A test file's heading, and the start of each test. They come from the code's names, never from its results."""
    stated = stated_signatures(requirement)
    public = [
        (module_name(path), node)
        for path, content in files.items()
        for node in (parse(content).body if is_source(path) else ())
        if isinstance(node, Definition) and (node.name in stated or (not stated and entry.kind == "library"))
    ]
    if entry.app:
        client = f"{entry.app}.test_client()" if entry.kind == "flask" else f"TestClient({entry.app})"
        heading = "from fastapi.testclient import TestClient\n\n" if entry.kind == "fastapi" else ""
        heading += f"from {entry.module} import {entry.app.removesuffix('()')}\n\nclient = {client}\n"
        return heading, list(_scenarios("()", "response = client."))
    if entry.kind == "script" and not public:
        start = f'"-m", "{entry.module}"' if "/" in entry.path else f'"{entry.path}"'
        if re.search(r"\bFILE\b", requirement):
            return _RUN.format(start=start), list(
                _scenarios("(tmp_path)", 'file = tmp_path / "input"\n    file.write_text("')
            )
        arguments = "stdin=" if "stdin" in files[entry.path] else ""
        return _RUN.format(start=start), list(_scenarios("()", f"result = run({arguments}"))
    heading = "import pytest\n\n" + "".join(f"from {module} import {node.name}\n" for module, node in public)
    return heading, [opening for _, node in public[:4] for opening in _uses(node)]


def _scenarios(parameters: str, first_words: str, name: str = "case") -> Iterator[Opening]:
    for number in range(1, _SCENARIOS + 1):
        yield Opening(
            f"def test_{name}_{number}{parameters}:\n    {first_words}",
            ("```", "\n\n\n", "\ndef ", "\n#", "\nif "),
            tokens=_TEST_TOKENS,
        )


def _uses(node: Definition) -> Iterator[Opening]:
    if not isinstance(node, ast.ClassDef):
        for number in range(1, _CALLS_EACH + 1):
            yield Opening(
                f"def test_{node.name}_{number}():\n    assert {node.name}", ("```", "\n"), tokens=_TEST_TOKENS
            )
    elif not node.bases:
        yield from _scenarios("()", f"{node.name.lower()} = {node.name}", node.name.lower())
