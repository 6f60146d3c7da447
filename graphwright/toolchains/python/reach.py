"""Which of a folder's Python files are read to learn its packages and entry points. Among very many, not all."""

import ast
import functools
import heapq
import operator
import posixpath
from collections.abc import Iterator

from graphwright.checks.tree import Files, changed_in, ending, named, once_for_a_tree
from graphwright.files.paths import join, parents
from graphwright.toolchains.base import Role
from graphwright.toolchains.python import roles
from graphwright.toolchains.python.source import parse

ALL_READ = 2000
_NEAREST = 200
_depth = operator.methodcaller("count", "/")
USUAL_ENTRY_POINTS = tuple(
    f"{name}.py"
    for name in ("main", "__main__", "app", "cli", "run", "server", "wsgi", "asgi", "application", "streamlit_app")
)


@once_for_a_tree
def in_reach(files: Files) -> list[str]:
    """Past `ALL_READ`: the tests, the changed files, those nearest the top, and all that these import."""
    code = ending(files, ".py")
    if len(code) <= ALL_READ:
        return code
    pending = [
        *heapq.nsmallest(_NEAREST, named(files, "manage.py", *USUAL_ENTRY_POINTS), key=_depth),
        *heapq.nsmallest(_NEAREST, code, key=_depth),
        *roles.by_name(files, Role.TEST),
        *roles.by_name(files, Role.TEST_SETTINGS),
        *ending(changed_in(files), ".py"),
    ]
    reached: set[str] = set()
    while pending:
        if (path := pending.pop()) not in reached and path in files:
            reached.add(path)
            pending += _maybe_imported(path, files[path])
    return [path for path in code if path in reached]


@once_for_a_tree
def sources_in_reach(files: Files) -> list[str]:
    return list(filter(set(in_reach(files)).__contains__, roles.sources(files)))


@functools.lru_cache(maxsize=4 * ALL_READ)
def _maybe_imported(path: str, content: str) -> tuple[str, ...]:
    """Each path that one of its imports could mean, from the top, from `src` or from a folder that it lies in."""
    modules = {posixpath.normpath(each) for each in _imported_places(path, content)}
    steps = {step for module in modules for step in [*parents(module), module]}
    return tuple(f"{step}{end}" for step in steps for end in (".py", "/__init__.py"))


def _imported_places(path: str, content: str) -> Iterator[str]:
    roots = ["", "src", *parents(path)]
    for node in ast.walk(parse(content)):
        if isinstance(node, ast.Import):
            yield from (join(root, alias.name.replace(".", "/")) for root in roots for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = (node.module or "").replace(".", "/")
            starts = [path + "/.." * node.level] if node.level else roots
            yield from (join(join(start, module), alias.name) for start in starts for alias in node.names)
