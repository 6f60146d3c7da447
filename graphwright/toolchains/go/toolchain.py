"""Go as a `Toolchain`. The work is in this folder's other modules."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.pytest_run import TestReport
from graphwright.checks.tree import Files, Tree, named
from graphwright.files import Draft
from graphwright.files.paths import join, name_of, parents
from graphwright.state import Check
from graphwright.toolchains.authoring import Authoring
from graphwright.toolchains.base import Installed, Part, Role, Setup, Site, TestRequest
from graphwright.toolchains.go import building, installing, running_tests, source
from graphwright.toolchains.go.authoring import GoAuthoring
from graphwright.toolchains.go.placing import place_for_test
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.settings import settings_steps

_BUILDS_AN_EXTENSION = re.compile(r"setuptools[-_]golang|\bgopy\b|buildmode[= ]c-(?:shared|archive)")


class Go:
    name = "go"
    authoring: Authoring = GoAuthoring()
    has_build = True

    def detect(self, files: Tree) -> list[str]:
        manifests = named(files, "go.mod")
        if not manifests:
            return [""] if "main.go" in files else []
        own = (path for path in manifests if source.is_built(f"{path}.go") and not is_aside(path))
        folders = (source.folder_of(path) for path in own if not in_test_folder(path))
        return sorted(folder for folder in folders if _has_code(files, folder) and not _is_extension(files, folder))

    def role(self, path: str, content: str | None) -> Role | None:
        if path.endswith(".go"):
            return Role.TEST if path.endswith("_test.go") or in_test_folder(path) else Role.SOURCE
        is_manifest = name_of(path) in ("go.mod", "go.sum", "go.work")
        return Role.SOURCE if is_manifest and not in_test_folder(path) else None

    def objection(self, path: str, old: str, new: str) -> str | None:
        return source.cheat_in(old, new) if path.endswith(".go") else None

    def cheat(self, path: str, old: str, new: str, requirement: str) -> str | None:
        return None if "go test" in requirement and "PASS" in requirement else self.objection(path, old, new)

    def only_adds_tests(self, path: str, old: str, new: str) -> bool:
        return path.endswith("_test.go") and source.only_adds_tests(old, new)

    def test_files(self, files: Files) -> list[str]:
        return source.test_files(files)

    def place_for_test(self, path: str, files: Tree, given: Collection[str]) -> str:
        return place_for_test(path, files, self.detect(files))

    def proves(self, files: Files, test: str) -> bool:
        path, _, name = test.partition("::")
        return path.endswith("_test.go") and source.can_fail(files.get(path, ""), name)

    def recipe(self, files: Tree, declared: Recipe, requirement: str) -> Recipe:
        mains = building.entry_points(files)
        return replace(
            declared,
            install=declared.install or (() if "vendor/modules.txt" in files else ("go mod tidy",)),
            prepare=declared.prepare or tuple(settings_steps(files)),
            test=declared.test or ("go test ./..." if source.test_files(files) else ""),
            start=declared.start or (shlex.join(["go", "run", mains[0]]) if mains else ""),
        )

    async def static_checks(self, part: Part, root: Path, paths: Sequence[str]) -> list[Check]:
        return []  # the compiler is the judge of syntax, and it runs in `build`

    async def install(self, part: Part, setup: Setup, draft: Draft, scratch: Path, wanted: Sequence[str]) -> Installed:
        return await installing.install(part, setup, draft, scratch)

    def could_supply(self, part: Part, output: str) -> list[str]:
        return []

    async def build(self, site: Site) -> Check | None:
        return await building.build(site)

    async def test(self, site: Site, request: TestRequest) -> TestReport:
        return await running_tests.run_tests(site, request)

    async def start(self, site: Site) -> Check | None:
        return await building.start(site)


def _has_code(files: Tree, folder: str) -> bool:
    """A module may only pin tools, or serve a Hugo site."""
    own = files.under(folder)
    return any(source.is_built(path) and not re.search(r"(?m)^//go:build tools", own[path]) for path in own)


def _is_extension(files: Tree, folder: str) -> bool:
    """Whether a Python package's build compiles it, so that it is no project by itself."""
    builds = (join(above, name) for above in ["", *parents(folder), folder] for name in ("setup.py", "pyproject.toml"))
    return any(_BUILDS_AN_EXTENSION.search(files.get(path, "")) for path in builds)


TOOLCHAIN = Go()
