"""The signatures that a plan would list for a finished Python file."""

import ast
from collections.abc import Callable

# The planner is asked for types and the references have few. A missing one is paid for with a word of usual length.
STAND_IN_TYPE = "object"

Function = ast.FunctionDef | ast.AsyncFunctionDef


def public_signatures(source: str, typed: dict[str, str], is_listed: Callable[[str], bool]) -> list[str]:
    """A plan's line for each public function, class and constant that `is_listed` takes.

    `typed` holds the type that the plan last gave to each parameter's name, and is kept up to date.
    """
    named = ((_name(node), node) for node in ast.parse(source).body)
    return [_signature(node, typed) for name, node in named if _is_public(name) and is_listed(name)]


def _name(node: ast.stmt) -> str:
    """Empty where the statement defines nothing."""
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return name
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""


def _is_public(name: str) -> bool:
    return bool(name) and (not name.startswith("_") or name.endswith("__"))


def _signature(node: ast.stmt, typed: dict[str, str]) -> str:
    if isinstance(node, ast.ClassDef):
        return _class(node, typed)
    if isinstance(node, Function):
        return _function(node, typed)
    return ast.unparse(node) if isinstance(node, ast.AnnAssign) else f"{_name(node)}: {STAND_IN_TYPE}"


def _class(node: ast.ClassDef, typed: dict[str, str]) -> str:
    bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
    members = [_signature(member, typed) for member in node.body if _is_public(_name(member))]
    fields = [f"{name}: {STAND_IN_TYPE}" for name in _instance_fields(node)]
    return f"{_decorators(node)}class {node.name}{bases}: {'; '.join([*members, *fields])}".removesuffix(": ")


def _function(node: Function, typed: dict[str, str]) -> str:
    node.args.args = [argument for argument in node.args.args if argument.arg != "self"]
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg) and argument.arg != "cls":
            kind = ast.unparse(argument.annotation) if argument.annotation else STAND_IN_TYPE
            argument.annotation = None if typed.get(argument.arg) == kind else ast.Name(kind)
            typed[argument.arg] = kind
    returns = f" -> {ast.unparse(node.returns) if node.returns else STAND_IN_TYPE}" if _gives_a_value(node) else ""
    raised = [each.exc for each in ast.walk(node) if isinstance(each, ast.Raise) and each.exc]
    errors = dict.fromkeys(ast.unparse(error.func if isinstance(error, ast.Call) else error) for error in raised)
    note = f" raises {', '.join(errors)}" if errors else ""
    return f"{node.name}({ast.unparse(node.args)}){returns}{note}"


def _gives_a_value(node: Function) -> bool:
    if node.returns:
        return ast.unparse(node.returns) != "None"
    return any(isinstance(each, ast.Return | ast.Yield | ast.YieldFrom) and each.value for each in ast.walk(node))


def _decorators(node: ast.ClassDef) -> str:
    return "".join(f"@{ast.unparse(decorator)} " for decorator in node.decorator_list)


def _instance_fields(node: ast.ClassDef) -> list[str]:
    stored = [each for each in ast.walk(node) if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)]
    names = [each.attr for each in stored if ast.unparse(each.value) == "self"]
    return list(filter(_is_public, dict.fromkeys(names)))
