"""Python source, read without running it."""

import ast
import functools
import io
import posixpath
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_warning_filters = threading.Lock()  # they are global, and two threads that swap them would leave the wrong ones


@contextmanager
def without_warnings() -> Iterator[None]:
    """For parsing: an odd escape in another's code is not ours to print."""
    with _warning_filters, warnings.catch_warnings(action="ignore"):
        yield


@functools.lru_cache(maxsize=1024)
def _compiled(content: str) -> ast.Module | str:
    try:
        with without_warnings():
            tree = ast.parse(content.removeprefix("\ufeff"))
            compile(tree, "<draft>", "exec", dont_inherit=True)  # finds what parsing misses, such as a stray `return`
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}: {(error.text or '').strip()[:120]}".rstrip(": ")
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "nested too deeply"
    return tree


def syntax_error(content: str) -> str | None:
    """Why the text is not Python, if it is not."""
    result = _compiled(content)
    return result if isinstance(result, str) else None


def parse(content: str) -> ast.Module:
    """The syntax tree, which is shared and must not be changed. It is empty where the text is not Python."""
    result = _compiled(content)
    return ast.Module([], []) if isinstance(result, str) else result


def module_name(path: str) -> str:
    """The name that imports a file, with the project's root and `src/` on the path."""
    parts = posixpath.splitext(path.removeprefix("src/"))[0].split("/")
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def top_level(node: ast.AST) -> Iterator[ast.AST]:
    """Every node that runs on import: all but the insides of functions and classes."""
    pending = list(ast.iter_child_nodes(node))
    while pending:
        yield (child := pending.pop())
        if not isinstance(child, Definition | ast.Lambda):
            pending += ast.iter_child_nodes(child)


def without_main_guard(content: str) -> ast.Module:
    """What runs when the module is imported."""
    return ast.Module([node for node in parse(content).body if not is_main_guard(node)], [])


def defined_names(content: str) -> set[str]:
    """The functions, classes and variables that a module makes itself, and that others can import."""
    nodes = list(top_level(without_main_guard(content)))
    return {node.name for node in nodes if isinstance(node, Definition)} | {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def is_main_guard(node: ast.AST) -> bool:
    match node:
        case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), orelse=[]):
            return True
    return False


def add_imports(content: str, statements: list[str]) -> str:
    """Put import statements before the module's own, after its docstring and `__future__` imports."""
    tree = parse(content)
    body = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
    first = next((node for node in body if getattr(node, "module", None) != "__future__"), None)
    lines = content.split("\n")
    at = first_line(first) - 1 if first else len(lines)
    gap = [] if isinstance(first, ast.Import | ast.ImportFrom) else [""]
    return "\n".join([*lines[:at], *statements, *gap, *lines[at:]])


def split_lines(content: str) -> list[str]:
    """The lines as Python numbers them. `str.splitlines` also breaks at a form feed."""
    return io.StringIO(content, newline="").readlines()


def first_line(node: ast.stmt) -> int:
    """Where a statement starts, decorators included."""
    decorators = node.decorator_list if isinstance(node, Definition) else []
    return min([node.lineno, *(decorator.lineno for decorator in decorators)])
