"""Pages that need no Node as a `Toolchain`. Those of a Node project are loaded by that toolchain, in the same way."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from graphwright.checks.conventions import is_named_like_a_test
from graphwright.checks.pytest_run import TestReport
from graphwright.checks.results import DEPENDENCIES, result
from graphwright.checks.tree import Files, Tree
from graphwright.concurrency import in_thread
from graphwright.files import Draft
from graphwright.files.paths import is_within
from graphwright.sandbox import Environment
from graphwright.state import Check
from graphwright.toolchains.authoring import Authoring
from graphwright.toolchains.base import Installed, Part, Role, Setup, Site, TestRequest
from graphwright.toolchains.node import layout
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.web import browser, links


class Web:
    name = "web"
    authoring: Authoring = Authoring()
    has_build = False

    def detect(self, files: Tree) -> list[str]:
        """Beside a server's code, pages are that server's templates and static files."""
        if layout.other_code(files) or not (pages := links.pages_in(files)) or layout.project_folders(files):
            return []
        homes = {posixpath.dirname(page) for page in pages if "/" not in page or page.endswith("/index.html")}
        return sorted(home for home in homes if not any(is_within(home, other) for other in homes - {home}))

    def role(self, path: str, content: str | None) -> Role | None:
        is_source = path.endswith((".html", ".css", ".js", ".mjs")) and not is_named_like_a_test(path)
        return Role.SOURCE if is_source else None

    def objection(self, path: str, old: str, new: str) -> str | None:
        return None

    def cheat(self, path: str, old: str, new: str, requirement: str) -> str | None:
        return None

    def only_adds_tests(self, path: str, old: str, new: str) -> bool:
        return False

    def test_files(self, files: Files) -> list[str]:
        return []  # tests make it a Node project

    def place_for_test(self, path: str, files: Tree, given: Collection[str]) -> str:
        return path

    def proves(self, files: Files, test: str) -> bool:
        return False

    def recipe(self, files: Tree, declared: Recipe, requirement: str) -> Recipe:
        return replace(declared, install=(), test="", start=declared.start or browser.SERVE_FILES)

    async def static_checks(self, part: Part, root: Path, paths: Sequence[str]) -> list[Check]:
        return [await in_thread(links.check_links, part.files)]

    async def install(self, part: Part, setup: Setup, draft: Draft, scratch: Path, wanted: Sequence[str]) -> Installed:
        return Installed(result(DEPENDENCIES, [], "none"), Environment(Path("/bin/sh"), ()))

    def could_supply(self, part: Part, output: str) -> list[str]:
        return []

    async def build(self, site: Site) -> Check | None:
        return None

    async def test(self, site: Site, request: TestRequest) -> TestReport:
        return TestReport()

    async def start(self, site: Site) -> Check | None:
        return await browser.load_files(site, "")


TOOLCHAIN = Web()
