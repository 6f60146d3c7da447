"""Imports between a project's own files: which are broken, and what they were meant to be."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from graphwright.checks.tree import Files, ending
from graphwright.toolchains.python import roles
from graphwright.toolchains.python.source import Definition, defined_names, module_name, parse, syntax_error, top_level

_DYNAMIC = re.compile(r"sys\.modules|__path__|\bglobals\(\)|\blocals\(\)|\bexec\(|meta_path|\bsetattr\(")


@dataclass(frozen=True)
class BrokenImport:
    path: str
    statement: ast.Import | ast.ImportFrom
    problem: str
    mended: str | None  # the statement that was meant, where only one can have been


class Modules:
    """The modules of a project. Files are parsed only as they are needed."""

    def __init__(self, files: Files) -> None:
        self.files = files

    @cached_property
    def paths(self) -> dict[str, str]:
        return {module_name(path): path for path in ending(self.files, ".py")}

    @cached_property
    def names(self) -> set[str]:
        """With those of the packages above."""
        packages = {name.rpartition(".")[0] for name in self.paths} - {""}
        return {*self.paths, *(".".join(p.split(".")[: n + 1]) for p in packages for n in range(p.count(".") + 1))}

    @cached_property
    def _homes(self) -> dict[str, list[str]]:
        homes: dict[str, list[str]] = {}
        for path in roles.sources(self.files):
            for node in parse(self.files[path]).body:
                targets = node.targets if isinstance(node, ast.Assign) else []
                names = (
                    [node.name] if isinstance(node, Definition) else [t.id for t in targets if isinstance(t, ast.Name)]
                )
                for name in names:
                    homes.setdefault(name, []).append(module_name(path))
        return homes

    def home_of(self, name: str, importer: str) -> str | None:
        """The one other module that defines a name as a function, a class or a plain variable."""
        homes = {home for home in self._homes.get(name, []) if home != module_name(importer)}
        return homes.pop() if len(homes) == 1 else None

    def broken_imports(self, paths: Iterable[str]) -> Iterator[BrokenImport]:
        """Those that must fail. One in a `try`, or behind a condition, may be meant to."""
        for path in paths:
            for node in _unconditional(parse(self.files[path]).body):
                if isinstance(node, ast.Import | ast.ImportFrom) and self._has_other_root(path, node):
                    continue
                if isinstance(node, ast.ImportFrom):
                    yield from self._check_from(path, node)
                elif isinstance(node, ast.Import):
                    for alias in node.names:
                        if self._is_missing(alias.name):
                            yield BrokenImport(path, node, f"there is no module {alias.name}", None)

    def _has_other_root(self, path: str, node: ast.Import | ast.ImportFrom) -> bool:
        """Whether another folder, were it on the path, would offer a module of that name."""
        module = node.names[0].name if isinstance(node, ast.Import) else "" if node.level else node.module
        top = (module or "").partition(".")[0]
        is_within_top = module_name(path).partition(".")[0] == top
        return top in self.names and not is_within_top and any(name.endswith(f".{top}") for name in self.names)

    def _is_missing(self, module: str) -> bool:
        """From a package of the project's own. A bare folder may share its name with an installed package."""
        parent = module.rpartition(".")[0]
        while parent and parent not in self.names:
            parent = parent.rpartition(".")[0]
        return (
            bool(parent)
            and module not in self.names
            and self._is_plain_package(parent)
            and not self._may_be_built(module)
        )

    def _is_plain_package(self, package: str) -> bool:
        path = self.paths.get(package, "")
        return path.endswith("__init__.py") and not _DYNAMIC.search(self.files[path])

    def _may_be_built(self, module: str) -> bool:
        name = module.rpartition(".")[2]
        has_other_source = any(
            path.rpartition("/")[2].partition(".")[0] == name for path in self.files if not path.endswith(".py")
        )
        return has_other_source or bool(re.fullmatch(r"_\w+|version|\w+_pb2\w*|local\w*|\w+_local", name))

    def _check_from(self, path: str, node: ast.ImportFrom) -> Iterator[BrokenImport]:
        package = path.removeprefix("src/").split("/")[: -node.level] if node.level else []
        module = ".".join([*package, *([node.module] if node.module else [])])
        names = [alias.name for alias in node.names]
        if node.level and not package:
            if "__init__.py" in self.files or "src/__init__.py" in self.files:
                return
            problem = "a relative import outside any package"
        elif module in self.paths and (node.level or module.partition(".")[0] not in sys.stdlib_module_names):
            missing = [name for name in names if not self._provides(module, name)]
            if not missing or (not node.level and self.paths[module] == path):
                return
            problem = f"{self.paths[module]} does not define {', '.join(missing)}"
        elif self._is_missing(module) or (not node.level and self._is_sibling_in_package(path, module, names)):
            problem = f"there is no module {module}"
        else:
            return
        homes = [self.home_of(name, path) for name in names]
        mended = None
        if all(homes):
            lines = (f"from {home} import {ast.unparse(alias)}" for home, alias in zip(homes, node.names, strict=True))
            mended = f"\n{' ' * node.col_offset}".join(lines)
        yield BrokenImport(path, node, problem, mended)

    def _is_sibling_in_package(self, path: str, module: str, names: list[str]) -> bool:
        """`from storage import x` for `from todo.storage import x`, where the names show that no library was meant."""
        package = module_name(path).rpartition(".")[0]
        if (
            package not in self.paths
            or not self._is_imported_as_package(package)
            or f"{package}.{module}" == module_name(path)
        ):
            return False
        sibling = self.files.get(self.paths.get(f"{package}.{module}", ""), "")
        return module not in sys.stdlib_module_names and defined_names(sibling).issuperset(names)

    def _is_imported_as_package(self, package: str) -> bool:
        """Else its files may be run as scripts, which find their siblings by bare name."""
        using = re.compile(rf"(?m)^\s*(?:from|import) {re.escape(package)}\b")
        return f"{package}.__main__" in self.paths or any(
            using.search(self.files[path]) for path in self.paths.values()
        )

    def _provides(self, module: str, name: str) -> bool:
        path = self.paths.get(module)
        if name == "*" or name.startswith("__") or f"{module}.{name}" in self.names:
            return True
        if path is None or (path.endswith("__init__.py") and self._may_be_built(name)):
            return True
        content = self.files.get(path)
        if content is None or syntax_error(content) or _DYNAMIC.search(content):
            return True
        bound = defined_names(content) | {
            (node.asname or node.name).partition(".")[0]
            for node in top_level(parse(content))
            if isinstance(node, ast.alias)
        }
        return not bound.isdisjoint({name, "*", "__getattr__"}) or bool(re.search(rf"\bglobal .*\b{name}\b", content))


def _unconditional(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if isinstance(node, Definition):
            yield from _unconditional(node.body)
