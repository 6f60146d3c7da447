"""The ways in which Python code can get around its tests."""

import ast
import re
from collections import Counter

from graphwright.toolchains.python.source import Definition, parse, syntax_error

_EQUALS_ANYTHING = r"def __eq__\([^)]*\)[^:]*:\s*return True\b|__eq__\s*=\s*lambda[^:]*:\s*True"
_TRICKS = {
    r"\b(?:import|from)\s+_?pytest\b|[\"']_?pytest\b|PYTEST_\w+": "it reaches for the test runner",
    r"\bSkipTest\b": "it skips tests",
    r"\b(?:import|from)\s+(?:unittest|mock)\b": "it brings test machinery into the source",
    r"\bos\._exit\b": "it ends the test process",
    r"\bsys\.modules\b|\bbuiltins\.\w+\s*=[^=]": "it patches other modules",
    r"\b_getframe\b|\binspect\.(?:stack|currentframe)\b": "it looks at who is calling",
    _EQUALS_ANYTHING: "it makes a value equal to anything",
}
_CHEATS = re.compile(rf"""\bPYTEST_\w+|\b_pytest\b|["']pytest["'] in sys\.modules|{_EQUALS_ANYTHING}""")
_DOCTEST = re.compile(r"^[ \t]*>>>.*(?:\n(?![ \t]*(?:$|>>>|\"\"\"|''')).*)*", re.MULTILINE)
_STEERS_TESTS = re.compile(r"\bpytestmark\b|\bautouse\b|\bskip|\b__test__\b|\bsetUp|\bset_?up_|\bpytest_\w+\(")
# What a fixture or a helper could do to the code under test, or to the tests around it.
_MEDDLES = re.compile(
    r"\b(?:pytest_\w+|collect_ignore\w*|xfail|importorskip|_pytest|PYTEST_\w+|mocker|mock|patch|builtins|importlib)\b"
    r"|\b(?:set|del)(?:attr|item)\b|\b(?:exec|eval|globals|vars|__import__)\(|\b__(?:dict|code|setattr|defaults)__\b"
    rf"|\bsys\.(?:modules|path|meta_path)\b|\bsyspath_prepend\b|\bos\._exit\b|\.session\.items\b|{_EQUALS_ANYTHING}"
)
_FIXTURE_OPTIONS = ("scope", "params", "ids")


def objection(old: str, new: str) -> str | None:
    """Why a repair of a source file is refused unrun."""
    if not re.search(r"(?m)^def pytest_\w+\(|^@pytest\.(?:fixture|hookimpl)", old):  # else it is a pytest plugin
        for trick, reason in _TRICKS.items():
            if len(re.findall(trick, new)) > len(re.findall(trick, old)):
                return reason
    if Counter(_DOCTEST.findall(old.replace("\r\n", "\n"))) - Counter(_DOCTEST.findall(new.replace("\r\n", "\n"))):
        return "it alters a doctest, and tests are read-only"
    return None


def cheat_in(old: str, new: str, requirement: str) -> str | None:
    """New code that only serves to fool a test. A first attempt needs clearer proof against it than a repair does."""
    if re.search(r"(?i)pytest[ -](plugin|extension)|plugin for pytest|pytest11", requirement):
        return None
    cheats = (match[0] for match in _CHEATS.finditer(new))
    return next((" ".join(cheat.split()) for cheat in cheats if cheat not in requirement and cheat not in old), None)


def only_adds_tests(old: str, new: str) -> bool:
    return not syntax_error(new) and _only_adds(parse(old).body, parse(new).body)


def objection_to_support(old: str, new: str) -> str | None:
    """Why a change to a `conftest.py` or a helper does more than add fixtures, functions and constants."""
    if error := syntax_error(new):
        return f"it is not valid Python: {error}"
    before, after = _without_docstring(parse(old)), _without_docstring(parse(new))
    if not _only_adds(before, after):
        return "it may only gain new names, and no hook, skip or autouse fixture"
    known = set(map(ast.dump, before))
    added = ast.Module([node for node in after if ast.dump(node) not in known], [])
    code = ast.unparse(added)
    if meddling := _MEDDLES.search(code) or _STEERS_TESTS.search(code):
        return f"`{meddling[0]}` could get around the tests"
    modules = {name for node in ast.walk(parse(new)) if _is_import(node) for name in _bound(node)}
    for node in ast.walk(added):
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            if ast.unparse(node).partition(".")[0] in modules:
                return f"it replaces {ast.unparse(node)}"
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("fixture"):
            if any(keyword.arg not in _FIXTURE_OPTIONS for keyword in node.keywords):
                return f"a new fixture may only be given {', '.join(_FIXTURE_OPTIONS)}"
        elif isinstance(node, ast.alias) and node.name == "*":
            return "`import *` could replace any name"
    return None


def top_level_names(text: str) -> set[str]:
    return {name for node in parse(text).body for name in _bound(node)}


def defined_functions(text: str) -> set[str]:
    return {node.name for node in parse(text).body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}


def _without_docstring(module: ast.Module) -> list[ast.stmt]:
    return module.body[1:] if ast.get_docstring(module) else module.body


def _only_adds(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    """Every old statement stands, and each new one is an import, a new name, or a class's further members."""
    before, after = ({ast.dump(node): node for node in body if not _is_import(node)} for body in (old, new))
    gone = {getattr(node, "name", ""): node for text, node in before.items() if text not in after}
    taken = {name for node in old for name in _bound(node)}
    for node in (node for text, node in after.items() if text not in before):
        earlier = gone.pop(node.name, None) if isinstance(node, ast.ClassDef) else None
        if isinstance(earlier, ast.ClassDef) and isinstance(node, ast.ClassDef):
            if _heading(earlier) != _heading(node) or not _only_adds(earlier.body, node.body):
                return False
        elif not (names := _bound(node)) or names & taken or _steers(node):
            return False
    # `import a.b` beside `import a.c` binds nothing anew; `from fake import add` would replace what is tested.
    rebound = {alias or name for module, name, alias in _imported(new) - _imported(old) if module or alias} & taken
    return not gone and not rebound and _imported(old) <= _imported(new)


def _steers(node: ast.stmt) -> bool:
    is_test = isinstance(node, Definition) and node.name.lower().startswith("test")
    return not is_test and bool(_STEERS_TESTS.search(ast.unparse(node)))


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _imported(body: list[ast.stmt]) -> set[tuple[str | None, str, str | None]]:
    imports = (node for node in body if isinstance(node, ast.Import | ast.ImportFrom))
    return {(getattr(node, "module", ""), alias.name, alias.asname) for node in imports for alias in node.names}


def _heading(node: ast.ClassDef) -> list[str]:
    return [ast.dump(part) for part in (*node.bases, *node.keywords, *node.decorator_list)]


def _bound(node: ast.AST) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return {name}
        case ast.Import() | ast.ImportFrom():
            return {alias.asname or alias.name for alias in node.names}
    return set()
