"""Python's part in writing a project."""

import ast
from collections.abc import Collection, Iterator, Sequence

from graphwright.checks.tree import Files
from graphwright.state import Check, Finding
from graphwright.toolchains.authoring import Authoring, Span, cut
from graphwright.toolchains.base import Site
from graphwright.toolchains.python import requirements_txt, untested
from graphwright.toolchains.python.imports import Modules
from graphwright.toolchains.python.manifest import REQUIREMENTS
from graphwright.toolchains.python.running_tests import find_test
from graphwright.toolchains.python.source import Definition, first_line, module_name, parse, split_lines


class PythonAuthoring(Authoring):
    coverage_packages = (untested.PACKAGE,)

    def span_of_test(self, path: str, content: str, name: str) -> Span | None:
        node = find_test(parse(content), name.split("::")) if path.endswith(".py") else None
        return _span(content, node) if node else None

    def without_test(self, path: str, content: str, name: str) -> str:
        if (span := self.span_of_test(path, content, name)) is None:
            return content
        owner = find_test(parse(content), name.split("::")[:-1])
        is_last = isinstance(owner, ast.ClassDef) and sum(isinstance(each, Definition) for each in owner.body) == 1
        return cut(content, _span(content, owner) if owner and is_last else span)

    def is_still_needed(self, path: str, content: str) -> bool:
        return path.endswith(".py") and "def test" in content

    def may_drop_whole(self, path: str) -> bool:
        return path.endswith(".py")

    def without_packages(self, files: Files, names: Collection[str]) -> dict[str, str]:
        manifests = {path: files[path] for path in files if not path.endswith(".py") or path.endswith("setup.py")}
        return requirements_txt.without_packages(manifests, names)

    def install_without(self, steps: Sequence[str], names: Collection[str]) -> Sequence[str]:
        return tuple(requirements_txt.install_without(steps, names))

    def keeps_users_lines(self, path: str) -> bool:
        return path.endswith(REQUIREMENTS)

    def dangling_imports(self, files: Files, removed: Collection[str]) -> list[Finding]:
        gone = Modules(dict.fromkeys(removed, "")).names - Modules(files).names
        last_names = {name.rpartition(".")[2] for name in gone}
        return [
            Finding(path=path, message=f"line {line}: it imports {module}, which is deleted or moved")
            for path in files
            if path.endswith(".py") and any(name in files[path] for name in last_names)
            for line, module in _imports_of(gone, path, files[path])
        ]

    async def untested_lines(self, site: Site) -> Check:
        return await untested.untested_lines(site)


def ended_before(content: str, name: str, line: int) -> str | None:
    """The file with a test ended at its last check above `line`. One check alone is often just of a status."""
    test = find_test(parse(content), [name])
    above = [step for step in (test.body if test else ()) if (step.end_lineno or 0) < line]
    checks = [step for step in above if isinstance(step, ast.Assert) or ".raises(" in ast.unparse(step)]
    if test is None or len(checks) < 2:
        return None
    lines = split_lines(content)
    return "".join([*lines[: checks[-1].end_lineno], *lines[test.end_lineno :]])


def _span(content: str, node: Definition) -> Span:
    lines = split_lines(content)
    above, through = "".join(lines[: first_line(node) - 1]), "".join(lines[: node.end_lineno]).rstrip("\r\n")
    return len(above.encode()), len(through.encode())


def _imports_of(modules: Collection[str], path: str, content: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(parse(content)):
        if isinstance(node, ast.Import):
            named = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            own = module_name(path).split(".") + ["__init__"] * path.endswith("__init__.py")
            source = ".".join([*(own[: -node.level] if node.level else ()), *filter(None, [node.module])])
            named = [source, *(f"{source}.{alias.name}" for alias in node.names)]
        else:
            continue
        if module := next((name for name in named if name in modules), None):
            yield node.lineno, module
