"""How a small model's reply is begun and ended for it. It continues code far better than it follows instructions."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphwright.checks.tree import Files
from graphwright.new.small.blame import Function
from graphwright.new.small.wording import stated_arguments, stated_signatures
from graphwright.toolchains.python.roles import is_source
from graphwright.toolchains.python.source import Definition, first_line, module_name, parse, split_lines

_AFTERTHOUGHTS = ("```", "\n# Example", "\n# Test", "\n# Usage")
_DEMONSTRATION = ("\nif __name__", "\nprint(", "\ndef main(", "\ndef test", "\nassert ")
_IS_PROGRAM = re.compile(
    r"(?i)python3? [\w-]|argparse|command.line|\bcli\b|\bscript|std(in|out|err)|standard in|print|命令行|脚本|打印"
)
_FRAMEWORKS = {"fastapi": "from fastapi import FastAPI", "flask": "from flask import Flask"}
_FUNCTION_TOKENS = 300
_COMMAND = re.compile(r"""parser\.add_argument\(["'](?:command|cmd|subcommand|action)["']""")
_POSITIONAL = re.compile(r"""add_argument\(\s*["']\w""")
_SUBCOMMANDS = 'commands = parser.add_subparsers(dest="command", required=True)\n\n    command = commands.add_parser'


@dataclass(frozen=True)
class Opening:
    text: str = ""
    stop: tuple[str, ...] = _AFTERTHOUGHTS
    closing: str = ""  # what follows the model's part
    tokens: int = 550  # a small model loops, so every reply has a tight cap
    imports: str = ""  # of the project's other files; they come before `text`
    pause: str = ""  # where to stop once, and look at a command's arguments


def for_source(requirement: str, path: str, is_entry: bool) -> Opening:
    """The imports that the requirement implies. A library ends where a demonstration would begin."""
    if not path.endswith(".py"):
        return Opening(stop=("```",))
    text = requirement.lower()
    if is_entry and (framework := next((line for name, line in _FRAMEWORKS.items() if name in text), None)):
        if "fastapi" in framework and re.search(r"(?s)\b(post|put)\b.*\b(body|json)\b", text):
            # Unprompted, it takes a body's fields as query parameters.
            framework += ", HTTPException\nfrom pydantic import BaseModel\n\napp = FastAPI()\n\n\nclass"
        return Opening(framework, (*_AFTERTHOUGHTS, *_DEMONSTRATION))
    if not (is_entry and _IS_PROGRAM.search(requirement)):
        if not is_entry:
            return Opening(stop=(*_AFTERTHOUGHTS, *_DEMONSTRATION, "\napp = "))
        return Opening(stop=(*_AFTERTHOUGHTS, *_DEMONSTRATION) if stated_signatures(requirement) else _AFTERTHOUGHTS)
    if re.search(r"stdin|standard input|标准输入|\| python", text):
        return Opening("import sys\n\n\ndef main():\n    lines = sys.stdin.read().splitlines()\n")
    if re.search(r"argparse|\.py [A-Z\[-]|-m \w+ [A-Z\[-]", requirement):
        parser = "parser = argparse.ArgumentParser()\n    parser.add_argument"
        return Opening(f"import argparse\nimport sys\n\n\ndef main():\n    {parser}", pause="\n    args =")
    return Opening()


def after_arguments(opening: Opening, arguments: str, requirement: str) -> Opening:
    """The opening with the model's arguments, and any of the stated usage's that it forgot.

    It takes a subcommand for one more argument, and then cannot give each its own.
    """
    text = opening.text + arguments
    if command := _COMMAND.search(text):
        text = text[: command.start()] + _SUBCOMMANDS
    elif "parse_args(" not in text:
        forgotten = stated_arguments(requirement)[len(_POSITIONAL.findall(text)) :] if "subparsers" not in text else []
        text += "".join(f'\n    parser.add_argument("{name.lower()}")' for name in forgotten) + opening.pause
    return replace(opening, text=text, pause="")


def first_definition(requirement: str, path: str, paths: Sequence[str]) -> str:
    """How the first function or class that the requirement gives for this file begins, if it gives one."""
    part = requirement
    if others := [other for other in paths if other != path]:  # then what it says between this file and the next
        part = re.split("|".join(map(re.escape, others)), requirement.partition(path)[2])[0]
    if not (signatures := stated_signatures(part)):
        return ""
    name, parameters = next(iter(signatures.items()))
    if name[0].isupper():
        return f"class {name}:\n    def __init__({', '.join(filter(None, ['self', parameters]))}):{_next_line(8)}"
    may_be_a_method = re.search(r"(?i)\bclass\b|\bmethod|类", part) or f".{name}(" in requirement
    return "" if may_be_a_method else f"def {name}({parameters}):{_next_line(4)}"


def _next_line(indent: int) -> str:
    """An opening ends where a token does. A line's end is part of the token before it, and a space of the next."""
    return "\n" + " " * (indent - 1)


def imports_from(earlier: Files) -> str:
    """All that the earlier files offer. Left to itself, the model defines it again, or imports what is not there."""
    offers = {module_name(path): _definitions(text) for path, text in earlier.items() if is_source(path, text)}
    return "".join(f"from {module} import {', '.join(names)}\n" for module, names in offers.items() if names)


def imports_of(content: str) -> str:
    """A sample's imports, with the gap below them."""
    lines = [ast.unparse(node) for node in parse(content).body if isinstance(node, ast.Import | ast.ImportFrom)]
    return "\n".join([*lines, "\n\n"]) if lines else ""


def finished(content: str, opening: Opening) -> str:
    """Our half of the file, made to fit the model's: `main` is called, and only what is used is imported."""
    is_uncalled = re.search(r"(?m)^def main\(\)", content) and len(re.findall(r"\bmain\(", content)) == 1
    if "def main():" in opening.text and is_uncalled:
        content = f'{content.rstrip()}\n\n\nif __name__ == "__main__":\n    main()\n'
    if not (opening.imports and content.startswith(opening.imports)):
        return content
    rest, kept = content.removeprefix(opening.imports), ""
    for source, _, names in (line.partition(" import ") for line in opening.imports.splitlines()):
        if used := [name for name in names.split(", ") if re.search(rf"\b{name}\b", rest)]:
            kept += f"{source} import {', '.join(used)}\n"
    return (kept + rest).lstrip("\n")


def _definitions(content: str) -> list[str]:
    return [node.name for node in parse(content).body if isinstance(node, Definition) and node.name != "main"]


def for_function(content: str, function: Function) -> Opening:
    """The file up to one function's body, so that only that body is written again."""
    lines = split_lines(content)
    head = "".join(lines[: first_line(function.body[0]) - 1])
    head = re.sub(r"(\n[ \t]*(#.*)?)+$", "", head)
    margins = sorted({"", " " * function.col_offset})  # in one order, as a resumed run finds its reply by the request
    next_one = tuple(f"\n{margin}{word}" for margin in margins for word in ("def ", "async def ", "@", "class "))
    stop = ("```", "\n#", "\nif ", *_DEMONSTRATION, *next_one)
    text = head + _next_line(function.body[0].col_offset)
    return Opening(text, stop, "".join(lines[function.end_lineno :]), _FUNCTION_TOKENS)
