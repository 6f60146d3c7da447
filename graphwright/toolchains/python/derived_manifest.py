"""The packages that code needs, by its imports. This serves only where no manifest declares them."""

import ast
import functools
import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from importlib import resources

from graphwright.checks.conventions import is_aside
from graphwright.checks.tree import Files, ending
from graphwright.toolchains.packages import Trust, normal_name, well_known
from graphwright.toolchains.python import reach
from graphwright.toolchains.python.source import parse

NOT_PROVIDED = "# imported, but not installed, as it is not a known package:"

# Anybody may register `utils` or `config`. A name of these families can only mean the package.
_FAMILIES = ("flask_", "pytest_", "django_", "fastapi_", "langchain_", "sqlalchemy_", "streamlit_", "dash_")


@dataclass(frozen=True)
class _Table:
    by_import: dict[str, str]
    companions: dict[str, str]


@functools.cache
def _table() -> _Table:
    data = tomllib.loads(resources.files(__package__).joinpath("imports.toml").read_text(encoding="utf-8"))
    by_import = {name.replace("-", "_"): name for name in data["same_name"].split()} | data["imported_as"]
    return _Table(by_import, data["companions"])


@dataclass(frozen=True)
class Imported:
    packages: list[str]  # requirement lines
    unmet: list[tuple[str, str]]  # each file, and the module it imports that no known package provides


def imported_packages(files: Files, paths: Iterable[str], trust: Trust) -> Imported:
    """What these files of a project import from outside it, and what that brings with it."""
    code = ending(files, ".py")
    own = functools.cache(lambda: {part.removesuffix(".py") for path in code for part in path.split("/")})
    is_importable = functools.cache(lambda top: _is_importable(top, files, code))
    paths = ending(paths, ".py")
    if len(paths) > reach.ALL_READ:
        paths = list(filter(set(reach.in_reach(files)).__contains__, paths))
    packages: dict[str, None] = {}
    unmet = []
    for path in (path for path in paths if not is_aside(path)):
        packages |= dict.fromkeys(companions(files[path]))
        for module in sorted(imported_modules(files[path])):
            top = module.partition(".")[0]
            if top in sys.stdlib_module_names or is_importable(top):
                continue
            if package := package_for(module, trust.given("python")):
                packages[package + _stated_version(package, trust.text)] = None
            elif top not in own() and (path, top) not in unmet:
                unmet.append((path, top))
    return Imported(sorted(packages), unmet)


def _is_importable(top: str, files: Files, code: list[str]) -> bool:
    """Whether the project answers to a top-level name. Alembic's folder of scripts has the package's, and does not."""
    if any(f"{root}{top}{end}" in files for root in ("", "src/") for end in (".py", "/__init__.py")):
        return True
    folders = (f"{top}/", f"src/{top}/")
    return top not in _table().by_import and any(path.startswith(folders) for path in code)


@functools.lru_cache(maxsize=2 * reach.ALL_READ)
def companions(content: str) -> tuple[str, ...]:
    """What code or settings need without importing it."""
    return tuple(package for pattern, package in _table().companions.items() if re.search(pattern, content))


def provided_by(names: Collection[str]) -> set[str]:
    """These packages, and the companions that they make needless."""
    return {*names, "httpx2"} if "httpx" in names else set(names)  # Starlette's test client takes either


def package_for(module: str, candidates: Collection[str] = ()) -> str | None:
    """The package behind an import: one of `candidates` whose name fits, else that of the table."""
    parts = module.split(".")
    names = [".".join(parts[:count]) for count in range(len(parts), 0, -1)]
    listed = next((_table().by_import[name] for name in names if name in _table().by_import), None)
    if listed and normal_name(listed.partition("[")[0]) in candidates:
        return listed
    for name in map(normal_name, names):
        for spelling in (name, f"py{name}", f"python-{name}", f"{name}-python", f"django-{name}", f"{name}-py"):
            if spelling in candidates and not (listed and spelling == name):
                return spelling
    if module.startswith(_FAMILIES) and normal_name(parts[0]) in well_known("python"):
        return listed or normal_name(parts[0])
    if module.startswith("google.cloud.") and (name := normal_name(names[-3].removesuffix("_v1"))) in well_known(
        "python"
    ):
        return name
    return listed


def _stated_version(package: str, text: str) -> str:
    stated = re.search(rf"(?i)\b{re.escape(package)}((?:\[[\w,-]+\])?(?:,?(?:[=><~!]=|<|>)\d+(?:\.\d+)*)*)", text)
    return stated[1] if stated else ""


@functools.lru_cache(maxsize=2 * reach.ALL_READ)
def imported_modules(content: str) -> frozenset[str]:
    """The modules that a file cannot run without. An import whose failure is caught is optional."""
    return frozenset(_imports(parse(content)))


def _imports(tree: ast.AST) -> Iterator[str]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Try) and any(_catches_import_error(handler) for handler in node.handlers):
            pending += [*node.handlers, *node.orelse, *node.finalbody]
        elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            pending += node.orelse
        else:
            pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    """Whether the program goes on without the import. One that only explains and stops still needs it."""
    if handler.type is not None and not re.search(
        r"ImportError|ModuleNotFoundError|\bException\b", ast.unparse(handler.type)
    ):
        return False
    return not re.match(r"raise\b|(sys\.)?exit\(", ast.unparse(handler.body[-1]))
