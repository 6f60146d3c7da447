"""Which packages a project needs, and which of them may be installed.

Models invent package names and strangers register them. So a name is installed only if the user gave it or it stands
in `packages.toml`. Any other is reported, and never looked up.
"""

import ast
import functools
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from graphwright.checks.source import Files, parse, python_files

REQUIREMENTS = "requirements.txt"
_NOT_INSTALLED = "# not installed, as it is not a known package:"
_NOT_PROVIDED = "# imported, but not installed, as it is not a known package:"
_NEGATION = re.compile(
    r"(?i)(?:\b(?:not|never|without|avoid|no|instead of)\s+(?:\w+\s+)?|n't\s+|[不别调][要得能]?使?)$"
)
_NAME = r"[A-Za-z][A-Za-z0-9_.-]*[A-Za-z0-9]"
_CUE = (
    r"(?:\b(?:us(?:e|es|ing)|install|depends on|requires|dependenc(?:y|ies):?|built on|usando|utilisant)\s"
    r"|基于|用|依赖[:：]?)"
)
_GIVEN = re.compile(
    rf"(?i){_CUE}\s*(?:the\s+)?(?:(?:packages?|librar(?:y|ies))\s+)?"
    rf"((?:`?{_NAME}`?(?:\s*(?:,\s*and\b|,|、|和|\band\b)\s*)?){{1,12}})"
    rf"|(?<![A-Za-z0-9_.-])({_NAME})`?(?:\s*(?:==|>=|~=)\s*\d|\s+(?:library\b|from PyPI)|\s*库)"
)


@dataclass(frozen=True)
class _Table:
    by_import: dict[str, str]
    names: frozenset[str]
    companions: dict[str, str]


@functools.cache
def _table() -> _Table:
    data = tomllib.loads(resources.files(__package__).joinpath("packages.toml").read_text(encoding="utf-8"))
    by_import = {name.replace("-", "_"): name for name in data["same_name"].split()} | data["imported_as"]
    return _Table(by_import, frozenset(map(_name, by_import.values())), data["companions"])


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


@functools.lru_cache(maxsize=64)
def _given_names(user_text: str) -> frozenset[str]:
    """Names that the text gives as packages to use. A word that merely occurs in it is not one."""
    given = [
        m for m in _GIVEN.finditer(user_text) if not _NEGATION.search(user_text[max(0, m.start() - 30) : m.start()])
    ]
    names = {name for match in given for name in re.findall(_NAME, match[1] or match[2])}
    own = re.findall(r"(?a)\b(\w+)(?:\.py\b|/\w+\.py\b)|-m (\w+)", user_text)
    return frozenset(map(canonicalize_name, names - {name for pair in own for name in pair}))


def is_allowed(name: str, user_text: str) -> bool:
    """Whether a package may be installed."""
    if name in sys.stdlib_module_names:
        return False
    return canonicalize_name(name) in _table().names or canonicalize_name(name) in _given_names(user_text)


def imported_modules(content: str) -> set[str]:
    """The top-level names that a module cannot run without. An import whose failure is caught is optional."""
    return set(_imports(parse(content)))


def _imports(tree: ast.AST) -> Iterator[str]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.Try) and any(_catches_import_error(handler) for handler in node.handlers):
            pending += [*node.handlers, *node.orelse, *node.finalbody]
        else:
            pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    """Whether the program goes on without the import. One that only explains and stops still needs it."""
    if handler.type is None or not re.search("ImportError|ModuleNotFoundError", ast.unparse(handler.type)):
        return False
    return not re.match(r"raise\b|(sys\.)?exit\(", ast.unparse(handler.body[-1]))


@dataclass(frozen=True)
class Dependencies:
    install: list[str]  # requirement lines
    unknown: list[str]  # names that may not be installed, whether imported or only listed
    unmet: list[tuple[str, str]]  # each file and the module it imports that nothing provides
    requirements_txt: str  # the project's own, corrected and completed


def resolve_dependencies(files: Files, user_text: str, own_requirements: str = "") -> Dependencies:
    """Work out a project's dependencies from its imports. All of `own_requirements`, the user's file, is trusted."""
    trusted = {line.strip() for line in own_requirements.splitlines()}
    listed: dict[str, str] = {}
    unknown: list[str] = []
    lines: list[str] = []
    for line in files.get(REQUIREMENTS, own_requirements).splitlines():
        if line.startswith(_NOT_PROVIDED):  # worked out afresh below
            continue
        if line.startswith(_NOT_INSTALLED):
            unknown.append(line.removeprefix(_NOT_INSTALLED).strip())
        entry = line.partition("#")[0].strip()
        name = _plain_name(entry)
        if name and (line.strip() in trusted or is_allowed(name, user_text)):
            listed[canonicalize_name(name)] = entry
        elif entry and line.strip() not in trusted:
            if name not in sys.stdlib_module_names:
                unknown.append(name or entry)
            continue
        lines.append(line)

    needed, unmet = _needed(files, user_text, listed)
    for package in sorted(needed):
        if _name(package) not in listed and package != "pytest":
            pin = re.search(rf"(?i)\b{re.escape(package)}((?:,?(?:[=><~!]=|<|>)\d+(?:\.\d+)*)+)", user_text)
            listed[_name(package)] = package + (pin[1] if pin else "")
            lines.append(listed[_name(package)])
    lines += [note for name in dict.fromkeys(unknown) if (note := f"{_NOT_INSTALLED} {name}") not in lines]
    imported = [module for module in dict.fromkeys(module for _, module in unmet) if module not in unknown]
    lines += [f"{_NOT_PROVIDED} {module}" for module in imported]
    unknown = [*dict.fromkeys(unknown), *imported]
    return Dependencies(list(listed.values()), unknown, unmet, "".join(f"{line}\n" for line in lines))


def _plain_name(entry: str) -> str | None:
    """The package of a requirement line; None for an option, a URL or a path."""
    try:
        requirement = Requirement(entry)
    except InvalidRequirement:
        return None
    return None if requirement.url else requirement.name


def _needed(files: Files, user_text: str, listed: dict[str, str]) -> tuple[set[str], list[tuple[str, str]]]:
    table = _table()
    code = python_files(files)
    roots = {PurePosixPath(path.removeprefix("src/")).parts[0].removesuffix(".py") for path in code}
    anywhere = {part.removesuffix(".py") for path in code for part in PurePosixPath(path).parts}
    # A package that the user listed may provide an import under any name: only running the code can tell.
    open_ended = not table.names.issuperset(listed)
    needed, unmet = set(), []
    for path, content in code.items():
        needed |= {package for pattern, package in table.companions.items() if re.search(pattern, content)}
        for module in sorted(imported_modules(content) - roots - sys.stdlib_module_names):
            if module in table.by_import:
                needed.add(table.by_import[module])
            elif module in anywhere:
                continue
            elif package := _given_package(module, user_text):
                needed.add(package)
            elif not open_ended:
                unmet.append((path, module))
    return needed, unmet


def _given_package(module: str, user_text: str) -> str | None:
    """The package that the user gave for a module: `magic` comes from python-magic, `ruamel` from ruamel.yaml."""
    name, given = canonicalize_name(module), _given_names(user_text)
    if name in given:
        return module
    likely = (package for package in sorted(given) if package in (f"py{name}", f"python-{name}", f"{name}-python"))
    return next(likely, None) or next((package for package in sorted(given) if package.startswith(f"{name}-")), None)


def without_versions(requirements_txt: str, user_text: str) -> str:
    """Drop the version bounds that the user did not give: a model's are often old or invented."""
    lines = []
    for line in requirements_txt.splitlines():
        entry = line.partition("#")[0].strip()
        invented = _plain_name(entry) and entry.lower() not in user_text.lower()
        lines.append(re.split(r"[=<>~!;]", entry)[0].strip() if invented else line)
    return "".join(f"{line}\n" for line in lines)
