"""Imports between a project's own files: which are broken, and what they were meant to be."""

import ast
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from graphwright.checks.roles import is_source
from graphwright.checks.source import Files, defined_names, module_name, parse, python_files, syntax_error, top_level


@dataclass(frozen=True)
class BrokenImport:
    path: str
    statement: ast.Import | ast.ImportFrom
    problem: str
    mended: str | None  # the statement that was meant, where only one can have been


class Modules:
    """The modules of a project. Those in `others` exist, but what they define is not known."""

    def __init__(self, files: Files, others: Collection[str] = ()) -> None:
        self.files = python_files(files)
        self.paths = {module_name(path): path for path in [*others, *self.files] if path.endswith(".py")}
        self.names = {".".join(name.split(".")[: n + 1]) for name in self.paths for n in range(name.count(".") + 1)}
        self.homes: dict[str, list[str]] = {}
        for path, content in self.files.items():
            for name in defined_names(content) if is_source(path) else ():
                self.homes.setdefault(name, []).append(module_name(path))

    def home_of(self, name: str, importer: str) -> str | None:
        """The one other module that defines a name."""
        homes = [home for home in self.homes.get(name, []) if home != module_name(importer)]
        return homes[0] if len(homes) == 1 else None

    def broken_imports(self) -> Iterator[BrokenImport]:
        for path, content in self.files.items():
            for node in ast.walk(parse(content)):
                if isinstance(node, ast.ImportFrom):
                    yield from self._check_from(path, node)
                elif isinstance(node, ast.Import):
                    for alias in node.names:
                        if alias.name.partition(".")[0] in self.names and alias.name not in self.names:
                            yield BrokenImport(path, node, f"there is no module {alias.name}", None)

    def _check_from(self, path: str, node: ast.ImportFrom) -> Iterator[BrokenImport]:
        package = path.removeprefix("src/").split("/")[: -node.level] if node.level else []
        module = ".".join([*package, *([node.module] if node.module else [])])
        names = [alias.name for alias in node.names]
        if node.level and not package:
            problem = "a relative import outside any package"
        elif module in self.names:
            missing = [name for name in names if not self._provides(module, name, path)]
            if not missing:
                return
            problem = f"{self.paths.get(module, module)} does not define {', '.join(missing)}"
        elif module.partition(".")[0] in self.names or self._is_sibling_in_package(path, module, names):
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
        if not is_source(path) or package not in self.paths or f"{package}.{module}" == module_name(path):
            return False
        sibling = self.files.get(self.paths.get(f"{package}.{module}", ""), "")
        return module not in sys.stdlib_module_names and defined_names(sibling).issuperset(names)

    def _provides(self, module: str, name: str, importer: str) -> bool:
        path = self.paths.get(module)
        if name == "*" or f"{module}.{name}" in self.names:
            return True
        if path is None or path == importer:
            return False
        content = self.files.get(path)
        if content is None or syntax_error(content):
            return True
        bound = defined_names(content) | {
            (node.asname or node.name).partition(".")[0]
            for node in top_level(parse(content))
            if isinstance(node, ast.alias)
        }
        return not bound.isdisjoint({name, "*", "__getattr__"}) or f"global {name}" in content
