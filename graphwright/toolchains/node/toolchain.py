"""Node and TypeScript as a `Toolchain`. The work is in this folder's other modules."""

from collections.abc import Collection, Sequence
from pathlib import Path

from graphwright.checks.pytest_run import TestReport
from graphwright.checks.tree import Files, Tree
from graphwright.concurrency import in_thread
from graphwright.files import Draft
from graphwright.state import Check
from graphwright.toolchains.authoring import Authoring
from graphwright.toolchains.base import Installed, Part, Role, Setup, Site, TestRequest
from graphwright.toolchains.node import building, conventions, installing, layout, roles, running_tests, starting
from graphwright.toolchains.node.authoring import NodeAuthoring
from graphwright.toolchains.node.manifest import read_manifest
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.web import links


class Node:
    name = "node"
    authoring: Authoring = NodeAuthoring()
    has_build = True

    def detect(self, files: Tree) -> list[str]:
        return layout.project_folders(files)

    def role(self, path: str, content: str | None) -> Role | None:
        return roles.role(path, content)

    def objection(self, path: str, old: str, new: str) -> str | None:
        return roles.workaround(old, new) if path.endswith(roles.CODE) and ".config." not in path else None

    def cheat(self, path: str, old: str, new: str, requirement: str) -> str | None:
        return self.objection(path, old, new)

    def only_adds_tests(self, path: str, old: str, new: str) -> bool:
        return path.endswith(roles.CODE) and roles.only_adds_tests(old, new)

    def test_files(self, files: Files) -> list[str]:
        return roles.test_files(files)

    def place_for_test(self, path: str, files: Tree, given: Collection[str]) -> str:
        return layout.place_for_test(path, files, given)

    def proves(self, files: Files, test: str) -> bool:
        return running_tests.proves(files, test)

    def recipe(self, files: Tree, declared: Recipe, requirement: str) -> Recipe:
        return conventions.recipe_for(files, declared)

    async def static_checks(self, part: Part, root: Path, paths: Sequence[str]) -> list[Check]:
        def check() -> list[Check]:
            manifest = read_manifest(part.files)
            page = conventions.plain_page(part.files, manifest, part.recipe.start)
            is_as_written = page and "build" not in manifest.scripts
            return [links.check_links(part.files, page.rpartition("/")[0])] if page and is_as_written else []

        return await in_thread(check)

    async def install(self, part: Part, setup: Setup, draft: Draft, scratch: Path, wanted: Sequence[str]) -> Installed:
        return await installing.install(part, setup, draft, scratch)

    def could_supply(self, part: Part, output: str) -> list[str]:
        return []  # every group is installed

    async def build(self, site: Site) -> Check | None:
        return await building.build(site)

    async def test(self, site: Site, request: TestRequest) -> TestReport:
        return await running_tests.run_tests(site, request)

    async def start(self, site: Site) -> Check | None:
        return await starting.start(site)


TOOLCHAIN = Node()
