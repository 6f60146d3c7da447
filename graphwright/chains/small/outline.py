"""A source file's steps. What the requirement states of the interface is written by rule, and not left to chance."""

import ast
import re
from collections.abc import Iterator, Sequence

from graphwright.chains.small import library, script, web
from graphwright.chains.small.brief import Brief, Function
from graphwright.chains.small.steps import FENCE, Step, block_end, body
from graphwright.checks.source import Definition, Files, first_line, module_name, parse, unbound_names

_AFTERTHOUGHTS = ("\n# Example", "\n# Test", "\n# Usage")
_DEMONSTRATION = ("\nif __name__", "\nprint(", "\ndef main(", "\ndef test", "\nassert ")
_IS_BEYOND_RULES = re.compile(
    r"class \w+\([A-Z]|__init__\(|(?i:\b(?:async|dataclass|subclass|inherit|enum\b|decorator|click\b|typer\b|docopt"
    r"|interactive|at a time|client for))"
)
ONE_PIECE = Step(stop=(FENCE,), tokens=550)


def outlined(brief: Brief, earlier: Files) -> list[Step]:
    """The whole file. Where the requirement states nothing to go by, it is one free step."""
    kind = web if brief.framework else script if brief.is_program else library
    steps = [] if _IS_BEYOND_RULES.search(brief.requirement) else list(kind.code(brief))
    return [Step("".join(_imports(earlier))), *(steps or [free(brief)])]


def free(brief: Brief, current: str = "") -> Step:
    """The whole file in one piece. A library ends where a demonstration would begin."""
    if current or not brief.path.endswith(".py"):  # a file that exists may hold anything
        return ONE_PIECE._replace(tokens=ONE_PIECE.tokens + len(current) // 2)
    may_act = brief.is_entry and not brief.framework and (brief.is_program or not brief.signatures)
    lead = f"from {brief.framework.lower()} import {brief.framework}" if brief.framework else ""
    return ONE_PIECE._replace(lead=lead, stop=_AFTERTHOUGHTS + (() if may_act else _DEMONSTRATION))


def one_function(brief: Brief, content: str, function: Function, notes: Sequence[str]) -> list[Step]:
    """The file as it is, but for one function's work."""
    above, below = _around(content, first_line(function) - 1, function.end_lineno)
    if route := brief.route_of(function):
        return [web.view(brief, route, f"{above}\n", notes), below]
    start = script.first_free_statement(function)
    above = re.sub(r"(\n[ \t]*(#.*)?)++$", "", _around(content, first_line(start) - 1, None)[0])
    return [body(above, notes, start.col_offset), below]


def with_result(content: str, function: Function) -> list[Step]:
    """The file with one more line, for a function that should return something."""
    above, below = _around(content, function.end_lineno, function.end_lineno)
    return [Step(f"{above}\n", lead=" " * function.body[0].col_offset + "return", stop=("\n",), tokens=60), below]


def with_helper(content: str) -> list[Step]:
    """The file with a function or method that it calls and lacks, if any. The model meant to write it later."""
    unbound = unbound_names(content)
    for function in functions_in(content):
        for name in re.findall(r"(?<![\w.])(?:self\.)?([a-z_]\w*)\(", ast.unparse(function)):
            is_method = f"self.{name}(" in content and not re.search(rf"def {name}\(|\.{name} =|class \w+\(", content)
            if is_method or name in unbound:
                owner = next(node for node in parse(content).body if (node.end_lineno or 0) >= function.lineno)
                above, below = _around(content, owner.end_lineno, owner.end_lineno)
                lead, indent = (f"    def {name}", 8) if is_method else (f"\ndef {name}", 4)
                return [Step(f"{above}\n\n", lead=lead, stop=block_end(indent)), below]
    return []


def functions_in(content: str) -> list[Function]:
    """The functions and methods whose body has lines of its own."""
    members = [node.body if isinstance(node, ast.ClassDef) else [node] for node in parse(content).body]
    return [
        node for nodes in members for node in nodes if isinstance(node, Function) and node.body[0].lineno > node.lineno
    ]


def _around(content: str, lines_above: int | None, lines_not_below: int | None) -> tuple[str, Step]:
    lines = content.split("\n")
    return "\n".join(lines[:lines_above]), Step("\n" + "\n".join(lines[lines_not_below:]))


def _imports(earlier: Files) -> Iterator[str]:
    """All that the earlier files offer. What stays unused is taken out again."""
    for path, content in earlier.items():
        if module_name(path) and (names := [node.name for node in parse(content).body if isinstance(node, Definition)]):
            yield f"from {module_name(path)} import {', '.join(names)}\n"
