"""A manifest in two parts: its packages, which a patch may change, and the rest, which can steer the tests."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from graphwright.checks.conventions import folders_of, in_test_folder
from graphwright.editing.units import plain
from graphwright.toolchains.node.manifest import GROUPS
from graphwright.toolchains.python.manifest import ini_of, read_manifest
from graphwright.toolchains.python.requirement_lines import Declared, declared, logical_lines, read_listing

_LIST = re.compile(r"(?:.*/)?(?:(?:[\w-]+[-_.])?(?:requirements|constraints)[\w.-]*|requirements/[\w.-]+)\.txt")
_LIST_FOR_TESTS = re.compile(r"tests?/requirements\.txt")
_NAMES_PACKAGES = re.compile(r"(?i)(?!python_|setup_).*(requi|extras|deps|dependencies).*")
_PYPROJECT_TABLES = (
    "project/dependencies",
    "project/optional-dependencies/*",
    "dependency-groups/*",
    "tool/*/dev-dependencies",
    "tool/poetry/dependencies",
    "tool/poetry/group/*/dependencies",
)
_CARGO_TABLES = ("dependencies", "dev-dependencies", "workspace/dependencies", "target/*/*dependencies")
_SETUP_CFG_KEYS = ("options/install_requires", "options/tests_require", "options.extras_require/*")
_UNREADABLE = (ValueError, SyntaxError, RecursionError, configparser.Error)


def is_manifest(path: str) -> bool:
    """Not one that is a test's data."""
    is_data = (in_test_folder(path) or "fixtures" in folders_of(path)) and not _LIST_FOR_TESTS.fullmatch(path)
    return not is_data and _reader_of_the_rest(path) is not None


def objection(path: str, old: str, new: str) -> str | None:
    """Why a change to a manifest is more than one of its packages."""
    rest = _reader_of_the_rest(path)
    assert rest
    try:
        python_packages(path, new)
        is_same = rest(plain(old)) == rest(plain(new))
    except _UNREADABLE as error:
        return f"{path} cannot be read: {error}"
    return None if is_same else f"{path} is read-only, but for its lists of packages"


def python_packages(path: str, text: str) -> list[Declared]:
    """All that this one file declares. `ValueError` or `SyntaxError` if it cannot be read."""
    name, text = PurePosixPath(path).name, plain(text)
    if _LIST.fullmatch(path):
        lines = (line for line in logical_lines(text) if not line.startswith("-"))
        return read_listing({path: "\n".join(lines)}, path).packages
    if name == "setup.py":
        lists = _package_lists(ast.parse(text))
        return [declared(line, path) for node in lists for line in map(_string, node.elts) if line]
    return read_manifest({name: text}).everything()


def _reader_of_the_rest(path: str) -> Callable[[str], object] | None:
    if _LIST.fullmatch(path):
        return lambda text: [line for line in logical_lines(text) if line.startswith("-")]
    readers: dict[str, Callable[[str], object]] = {
        "pyproject.toml": lambda text: _without(tomllib.loads(text), _PYPROJECT_TABLES),
        "Pipfile": lambda text: _without(tomllib.loads(text), ("packages", "dev-packages")),
        "Cargo.toml": lambda text: _without(tomllib.loads(text), _CARGO_TABLES),
        "package.json": lambda text: _without(json.loads(text), GROUPS),
        "setup.cfg": lambda text: _without({k: dict(v) for k, v in ini_of(text).items()}, _SETUP_CFG_KEYS),
        "setup.py": _rest_of_setup_py,
        "go.mod": lambda text: re.sub(r"(?m)^require *(\([^)]*\)|.*)", "", text).split(),
    }
    return readers.get(path.rpartition("/")[2])


def _without(value: Any, patterns: tuple[str, ...], place: str = "") -> object:
    """Nested tables, less the places that match. A table that held nothing else goes too."""
    if not isinstance(value, dict) or not value:
        return value
    kept = {}
    for key, inner in value.items():
        if not any(fnmatchcase(place + key, pattern) for pattern in patterns):
            rest = _without(inner, patterns, f"{place}{key}/")
            if rest != {} or inner == {}:
                kept[key] = rest
    return kept


def _rest_of_setup_py(text: str) -> str:
    tree = ast.parse(text)
    for node in list(_package_lists(tree)):
        node.elts = [each for each in node.elts if not _string(each)]
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        call.keywords = [each for each in call.keywords if ast.unparse(each) != "install_requires=[]"]
    return ast.dump(tree)


def _package_lists(tree: ast.Module) -> Iterator[ast.List | ast.Tuple]:
    """The literal lists in a keyword or a variable such as `install_requires`, also as a dictionary's values."""
    for node in ast.walk(tree):
        match node:
            case ast.keyword(str(name), value) | ast.Assign([ast.Name(name)], value) if _NAMES_PACKAGES.fullmatch(name):
                values = value.values if isinstance(value, ast.Dict) else [value]
                yield from (each for each in values if isinstance(each, ast.List | ast.Tuple))


def _string(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
