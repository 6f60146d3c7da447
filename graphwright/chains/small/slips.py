"""Slips that small models make again and again, and that a rule can take out of a fresh sample."""

import ast
import builtins
import copy
import io
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile, zip_longest
from typing import TypeGuard

from graphwright.chains.small.statements import mention, routes_in, sentences
from graphwright.chains.small.usage import refusals
from graphwright.checks.source import Definition, first_line, parse, syntax_error

_ABOUT_ERRORS = re.compile(
    r"(?i)rais|error|exception|throw|invalid|valid|reject|refus|fail|must|\bnot\b|n.t\b|\bonly\b|\bnever\b"
    r"|lan[zç]a|wirft|lève|异常|抛出|错误"
)
_REWRITES = {
    r"\n{4,}(?=def |class |@|if __name__)": "\n\n\n",
    r"""(\bprint\((["'])[^"'\n]*\S) \2,(?![^\n]*\b(?:end|sep)=)""": r"\1\2,",  # print adds the space
    r"\breturn (?=HTTPException\()": "raise ",
    r"(?m)(^#.*\n+)++(?=@app)": "",  # it was about the route that the model meant to write next
}


def without_slips(content: str, requirement: str) -> str:
    tree = parse(content)
    lines = io.StringIO(content, newline="").readlines()  # as Python counts them
    starts = Counter(node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt))
    dropped = [
        *_shadowed(tree),
        *_invented_guards(tree, requirement),
        *_empty_as_missing(tree, requirement),
        *_invented_notices(tree, requirement),
    ]
    for node, text in [*_as_stated(tree, requirement), *_used_imports(tree), *((node, "") for node in dropped)]:
        if starts[node.lineno] > 1:  # it shares its line
            continue
        new = textwrap.indent(text, " " * node.col_offset)
        lines[first_line(node) - 1 : node.end_lineno] = [new, *[""] * ((node.end_lineno or 0) - first_line(node))]
    for function, names in _unshared(tree):
        lines[function.body[0].lineno - 2] += f"{' ' * function.body[0].col_offset}global {', '.join(names)}\n"
    mended = "".join(lines).lstrip("\n")
    for pattern, replacement in _REWRITES.items():
        mended = re.sub(pattern, replacement, mended)
    if re.search(r"(?m)^def main\(\)", mended) and len(re.findall(r"\bmain\(", mended)) == 1:
        mended += '\n\nif __name__ == "__main__":\n    main()\n'
    return content if syntax_error(mended) else mended


def _used_imports(tree: ast.Module) -> Iterator[tuple[ast.stmt, str]]:
    """Each import, less the names that nothing uses and the built-in ones, such as ValueError."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - set(dir(builtins)) | {"*", "readline"}
    is_a_front = "__all__" in used or not any(isinstance(node, Definition) for node in tree.body)  # for others to use
    for node in () if is_a_front else tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and getattr(node, "module", "") != "__future__":
            kept = copy.copy(node)
            kept.names = [each for each in node.names if (each.asname or each.name).partition(".")[0] in used]
            if kept.names != node.names:
                yield node, f"{ast.unparse(kept)}\n" if kept.names else ""


def _as_stated(tree: ast.Module, requirement: str) -> Iterator[tuple[ast.stmt, str]]:
    """A stated refusal that is printed, sent to stderr and followed by its exit code."""
    stated = {_bare(refusal.message): refusal for refusal in refusals(requirement)}
    for block in (getattr(node, field, None) for node in ast.walk(tree) for field in ("body", "orelse")):
        for node, after in zip_longest(block, block[1:]) if isinstance(block, list) else ():
            if refusal := stated.get(_bare(_printed(node))):
                yield node, refusal.code
                if after and re.match(r"return\b|(sys\.)?exit\(", ast.unparse(after)):
                    yield after, ""


def _printed(node: ast.AST) -> str:
    match node:
        case ast.Expr(ast.Call(ast.Name("print"), [ast.Constant(str(text))])):
            return text
    return ""


def _bare(message: str) -> str:
    return message.lower().removeprefix("error: ").strip(" .!")


def _unshared(tree: ast.Module) -> Iterator[tuple[ast.FunctionDef, list[str]]]:
    """Each route that is meant to change the module's variables, and sets them as if they were its own."""
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        names = _assigned(nodes) & _assigned(tree.body) - {node.arg for node in nodes if isinstance(node, ast.arg)}
        is_writing = any(route.method != "GET" for route in routes_in(ast.unparse(function)))
        if names and is_writing and not any(isinstance(node, ast.Global) for node in nodes):
            yield function, sorted(names)


def _assigned(nodes: Sequence[ast.AST]) -> set[str]:
    targets = [target for node in nodes if isinstance(node, ast.Assign) for target in node.targets]
    targets += [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _empty_as_missing(tree: ast.Module, requirement: str) -> Iterator[ast.stmt]:
    """FastAPI itself answers 422 for a missing field, so a guard for that only refuses "" and 0."""
    for node in () if re.search("(?i)empty|blank|空", requirement) else ast.walk(tree):
        if _is_guard(node) and re.match(
            r"if not [\w.]+( or not [\w.]+)*:\s+raise HTTPException.*422", ast.unparse(node)
        ):
            yield node


def _shadowed(tree: ast.Module) -> Iterator[ast.stmt]:
    """A definition that the model then wrote again."""
    plain = [node for node in tree.body if isinstance(node, Definition) and not node.decorator_list]
    last = {node.name: node for node in plain}
    return (node for node in plain if last[node.name] is not node)


def _invented_guards(tree: ast.Module, requirement: str) -> Iterator[ast.stmt]:
    """Limits on a function's input where the requirement sets none. They are what most often refuses good input."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef) and not node.decorator_list]
    mentions = re.compile("|".join(rf"(?<![A-Za-z_]){function.name}\b" for function in functions) or "$^")
    on_errors = [mentions.findall(sentence) for sentence in sentences(requirement) if _ABOUT_ERRORS.search(sentence)]
    if not all(on_errors):  # a sentence about errors that names no function may mean any of them
        return
    for function in functions:
        if mention(function.name).search(requirement) and not any(function.name in names for names in on_errors):
            yield from takewhile(_is_guard, function.body[bool(ast.get_docstring(function)) : -1])


def _invented_notices(tree: ast.Module, requirement: str) -> Iterator[ast.stmt]:
    """A line such as "No items", where the requirement asks for no output."""
    for node in ast.walk(tree) if re.search(r"(?i)\bnothing\b|no output|不输出", requirement) else ():
        match node:
            case ast.If(body=[notice, ast.Return(None)]) if _bare(_printed(notice)) not in requirement.lower():
                yield notice


def _is_guard(node: ast.AST) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and not node.orelse and isinstance(node.body[0], ast.Raise)
