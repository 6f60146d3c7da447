"""Rust as a `Toolchain`. The work is in this folder's other modules."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from graphwright.checks.conventions import in_test_folder, is_aside
from graphwright.checks.pytest_run import TestReport
from graphwright.checks.tree import Files, Tree, named
from graphwright.files import Draft
from graphwright.files.paths import is_within, join, name_of, parents
from graphwright.state import Check
from graphwright.toolchains.authoring import Authoring
from graphwright.toolchains.base import Installed, Part, Role, Setup, Site, TestRequest
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.rust import building, installing, running_tests, source
from graphwright.toolchains.rust.authoring import RustAuthoring
from graphwright.toolchains.rust.manifests import LOCK, MANIFEST, parsed, table, test_settings
from graphwright.toolchains.settings import settings_steps

_BUILDS_AN_EXTENSION = re.compile(r"\bmaturin\b|setuptools[-_]rust")
_BINDS_TO_PYTHON = re.compile(r"\b(?:pyo3|cpython|cdylib)\b")


class Rust:
    name = "rust"
    authoring: Authoring = RustAuthoring()
    has_build = True

    def detect(self, files: Tree) -> list[str]:
        """A crate within another's folder belongs to that one."""
        manifests = named(files, MANIFEST)
        folders = [path.rpartition("/")[0] for path in manifests if not (is_aside(path) or in_test_folder(path))]
        outer = (each for each in folders if not any(other != each and is_within(each, other) for other in folders))
        return sorted(folder for folder in outer if not _is_extension(files, folder))

    def role(self, path: str, content: str | None) -> Role | None:
        if f"/{path}".endswith(("/.cargo/config.toml", "/.cargo/config")):  # it can name a program to run tests with
            return Role.TEST_SETTINGS
        if path.endswith(".rs"):
            return Role.TEST if source.is_among_tests(path, content) else Role.SOURCE
        return Role.SOURCE if name_of(path) in (MANIFEST, LOCK) and not in_test_folder(path) else None

    def objection(self, path: str, old: str, new: str) -> str | None:
        if name_of(path) == MANIFEST and parsed(old):
            is_same = test_settings(parsed(old)) == test_settings(parsed(new))
            return None if is_same else "it changes which tests run, or how"
        if not path.endswith(".rs"):
            return None
        return source.cheat_in(old, new) if source.keeps_tests(path, old, new) else "it alters the tests in that file"

    def cheat(self, path: str, old: str, new: str, requirement: str) -> str | None:
        return source.cheat_in(old, new) if path.endswith(".rs") else None

    def only_adds_tests(self, path: str, old: str, new: str) -> bool:
        return path.endswith(".rs") and source.keeps_tests(path, old, new)

    def test_files(self, files: Files) -> list[str]:
        return source.test_files(files)

    def place_for_test(self, path: str, files: Tree, given: Collection[str]) -> str:
        """In the `tests` folder of a package: of several, the one that it names."""
        manifests = (each for each in files if PurePosixPath(each).name == MANIFEST and not is_aside(each))
        packages = {each.removesuffix(MANIFEST): table(parsed(files[each]), "package") for each in manifests}
        names = {folder: str(each["name"]).replace("-", "_") for folder, each in packages.items() if "name" in each}
        above, tests, below = path.rpartition("tests/")
        if not (names and tests) or above[-1:] not in ("", "/"):
            return path
        used = re.findall(r"(?:CARGO_BIN_EXE_|\b)(\w+)", files[path].replace("-", "_"))
        return max(names, key=lambda folder: (folder == above, names[folder] in used, -len(folder))) + tests + below

    def proves(self, files: Files, test: str) -> bool:
        path, _, name = test.partition("::")
        return bool(name) and path in files and source.can_fail(files[path], name)

    def recipe(self, files: Tree, declared: Recipe, requirement: str) -> Recipe:
        names = building.binaries(files)
        start = ["cargo", "run", *(["--bin", names[0]] if len(names) > 1 or (names and building.scope(files)) else [])]
        test = ["cargo", "test", *building.scope(files)]
        return replace(
            declared,
            install=declared.install or ("cargo build",),
            prepare=declared.prepare or tuple(settings_steps(files)),
            test=declared.test or (shlex.join(test) if source.test_files(files) else ""),
            start=declared.start or (shlex.join(start) if names else ""),
        )

    async def static_checks(self, part: Part, root: Path, paths: Sequence[str]) -> list[Check]:
        return []  # `cargo check` runs build scripts and macros, so it belongs in `build`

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


def _is_extension(files: Tree, folder: str) -> bool:
    """Whether a Python package's build compiles it, so that it is no project by itself."""
    builds = (join(above, name) for above in ["", *parents(folder), folder] for name in ("setup.py", "pyproject.toml"))
    is_built_by_python = any(_BUILDS_AN_EXTENSION.search(files.get(path, "")) for path in builds)
    return is_built_by_python and bool(_BINDS_TO_PYTHON.search(files[join(folder, MANIFEST)]))


TOOLCHAIN = Rust()
