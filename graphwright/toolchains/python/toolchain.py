"""Python as a `Toolchain`. The work is in this folder's other modules."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from graphwright.checks.pytest_run import TestReport
from graphwright.checks.tree import Files, Tree
from graphwright.files import Draft
from graphwright.state import Check
from graphwright.toolchains.authoring import Authoring
from graphwright.toolchains.base import Installed, Part, Role, Setup, Site, TestRequest
from graphwright.toolchains.python import installing, layout, needs, roles, running_tests, starting, static, tampering
from graphwright.toolchains.python.authoring import PythonAuthoring
from graphwright.toolchains.python.conventions import recipe_for
from graphwright.toolchains.python.derived_manifest import package_for
from graphwright.toolchains.python.manifest import read_manifest
from graphwright.toolchains.recipe import Recipe

_LACKS = re.compile(
    r"""(?:No module named |fixture |requires the |unrecognized arguments: --|pip install )['"`]?([A-Za-z][\w.-]*\w)"""
    r"|Unknown config option: (asyncio)|(async) def functions are not natively|Requested setting \w+, but (settings)"
    r"|: ([\w-]+): not found"
)
_PROVIDERS = {
    "mocker": "pytest-mock",
    "async": "pytest-asyncio",
    "settings": "pytest-django",
    "db": "pytest-django",
    "pkg_resources": "setuptools",
}


class Python:
    name = "python"
    authoring: Authoring = PythonAuthoring()
    has_build = False

    def detect(self, files: Tree) -> list[str]:
        return layout.project_folders(files)

    def role(self, path: str, content: str | None) -> Role | None:
        return roles.role(path, content)

    def objection(self, path: str, old: str, new: str) -> str | None:
        return tampering.objection(old, new) if path.endswith(".py") else None

    def cheat(self, path: str, old: str, new: str, requirement: str) -> str | None:
        return tampering.cheat_in(old, new, requirement) if path.endswith(".py") else None

    def only_adds_tests(self, path: str, old: str, new: str) -> bool:
        return path.endswith(".py") and tampering.only_adds_tests(old, new)

    def test_files(self, files: Files) -> list[str]:
        return roles.test_modules(files)

    def place_for_test(self, path: str, files: Tree, given: Collection[str]) -> str:
        return path

    def proves(self, files: Files, test: str) -> bool:
        return running_tests.proves(files, test)

    def recipe(self, files: Tree, declared: Recipe, requirement: str) -> Recipe:
        return recipe_for(files, declared, requirement)

    async def static_checks(self, part: Part, root: Path, paths: Sequence[str]) -> list[Check]:
        return await static.static_checks(part.files, root, paths)

    async def install(self, part: Part, setup: Setup, draft: Draft, scratch: Path, wanted: Sequence[str]) -> Installed:
        return await installing.install(part, setup, draft, scratch, wanted)

    def could_supply(self, part: Part, output: str) -> list[str]:
        lacking = {match[match.lastindex or 0] for match in _LACKS.finditer(output)}
        if not lacking:
            return []
        spare = {each.name for each in needs.spare(read_manifest(part.files), part.files)}
        found = {package_for(name, spare) or "" for name in lacking}
        found |= {_PROVIDERS.get(name, f"pytest-{name.replace('_', '-')}") for name in lacking}
        return sorted(spare & {name.partition("[")[0] for name in found})

    async def build(self, site: Site) -> Check | None:
        return None

    async def test(self, site: Site, request: TestRequest) -> TestReport:
        return await running_tests.run_tests(site, request)

    async def start(self, site: Site) -> Check | None:
        return await starting.start(site)


TOOLCHAIN = Python()
