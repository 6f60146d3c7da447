"""The signatures that a plan would list for a finished Python file."""

import ast
from collections.abc import Iterator

# The planner is asked for types and the references have few. A missing one is paid for with a word of usual length.
STAND_IN_TYPE = "object"


def public_signatures(source: str) -> dict[str, str]:
    """For each public function, class and constant: its line in a plan."""
    listed = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef):
            bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
            members = [line for member in node.body for _, line in _declared(member)]
            fields = [f"{name}: {STAND_IN_TYPE}" for name in _instance_fields(node)]
            head = f"{_decorators(node)}class {node.name}{bases}"
            listed[node.name] = f"{head}: {'; '.join([*members, *fields])}".removesuffix(": ")
        else:
            listed |= dict(_declared(node))
    return {name: line for name, line in listed.items() if _is_public(name)}


def _is_public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("__")


def _declared(node: ast.stmt) -> Iterator[tuple[str, str]]:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) if _is_public(name):
            yield name, _function(node)
        case ast.AnnAssign(target=ast.Name(id=name)) if _is_public(name):
            yield name, ast.unparse(node)
        case ast.Assign(targets=[ast.Name(id=name)]) if _is_public(name):
            yield name, f"{name}: {STAND_IN_TYPE}"


def _function(node: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    node.args.args = [argument for argument in node.args.args if argument.arg != "self"]
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg) and argument.arg != "cls":
            argument.annotation = argument.annotation or ast.Name(STAND_IN_TYPE)
    returns = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns) if node.returns else STAND_IN_TYPE}"
    raised = [each.exc for each in ast.walk(node) if isinstance(each, ast.Raise) and each.exc]
    errors = dict.fromkeys(ast.unparse(error.func if isinstance(error, ast.Call) else error) for error in raised)
    note = f" raises {', '.join(errors)}" if errors else ""
    return f"{node.name}({ast.unparse(node.args)}){returns}{note}"


def _decorators(node: ast.ClassDef) -> str:
    return "".join(f"@{ast.unparse(decorator)} " for decorator in node.decorator_list)


def _instance_fields(node: ast.ClassDef) -> list[str]:
    stored = [each for each in ast.walk(node) if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)]
    names = [each.attr for each in stored if ast.unparse(each.value) == "self"]
    return list(filter(_is_public, dict.fromkeys(names)))
