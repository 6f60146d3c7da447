"""How a small model's reply is begun and ended for it. It continues code far better than it follows instructions."""

import ast
import re
from dataclasses import dataclass
from itertools import starmap

from graphwright.chains.small.brief import Brief
from graphwright.checks.roles import is_source
from graphwright.checks.source import Definition, Files, first_line, module_name, parse, split_lines, syntax_error

_AFTERTHOUGHTS = ("```", "\n# Example", "\n# Test", "\n# Usage")
_DEMONSTRATION = ("\nif __name__", "\nprint(", "\ndef main(", "\ndef test", "\nassert ")
_PARSER = "import argparse\nimport sys\n{imports}\n\ndef main():\n    parser = argparse.ArgumentParser()\n    "
_STARTS = {
    "fastapi": "{imports}from fastapi import FastAPI",
    # Unprompted, it takes a body's fields as query parameters.
    "fastapi_body": "from fastapi import FastAPI, HTTPException\nfrom pydantic import BaseModel\n{imports}\n"
    "app = FastAPI()\n\n\nclass",
    "flask": "{imports}from flask import Flask",
    "filter": "import sys\n{imports}\n\ndef main():\n    lines = sys.stdin.read().splitlines()",
    "script": f"{_PARSER}parser.add_argument",
    "subcommands": _PARSER.removesuffix(" "),
}
_FUNCTION_TOKENS = 300


@dataclass(frozen=True)
class Opening:
    text: str = ""
    stop: tuple[str, ...] = _AFTERTHOUGHTS
    closing: str = ""  # what follows the model's part
    tokens: int = 550  # a small model loops, so every reply has a tight cap


def for_source(brief: Brief, earlier: Files) -> Opening:
    """The lines that a file of its kind begins with. A library ends where a demonstration would begin."""
    if not brief.path.endswith(".py"):
        return Opening(stop=("```",))
    # Started by its path, a script in a folder cannot import from the project's root.
    is_started_by_path = "/" in brief.path and re.search(f"python3? {re.escape(brief.path)}", brief.text)
    imports = "" if is_started_by_path else "".join(starmap(_import_line, earlier.items()))
    start = _STARTS.get(brief.kind, "")
    is_program = not brief.kind or "def main" in start
    text = start.format(imports=imports) if start else imports
    return Opening(text, _AFTERTHOUGHTS if is_program else (*_AFTERTHOUGHTS, *_DEMONSTRATION))


def _import_line(path: str, content: str) -> str:
    """Without it, the model writes the file's definitions again."""
    names = [node.name for node in parse(content).body if isinstance(node, Definition) and node.name[0] != "_"]
    line = f"from {module_name(path)} import {', '.join(names)}\n"
    return line if is_source(path) and not syntax_error(line) else ""


def for_function(content: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Opening:
    """The file up to one function's body, so that only that body is written again."""
    lines = split_lines(content)
    head = "".join(lines[: first_line(function.body[0]) - 1])
    head = re.sub(r"(\n[ \t]*(#.*)?)+$", "", head)
    margins = sorted({"", " " * function.col_offset})  # in one order, as a resumed run finds its reply by the request
    next_one = tuple(f"\n{margin}{word}" for margin in margins for word in ("def ", "async def ", "@", "class "))
    stop = ("```", "\n#", "\nif ", *_DEMONSTRATION, *next_one)
    # One space short: a token carries the space before it, and a bare line end invites the model to stop.
    return Opening(
        f"{head}\n{' ' * (function.body[0].col_offset - 1)}",
        stop,
        "".join(lines[function.end_lineno :]),
        _FUNCTION_TOKENS,
    )
