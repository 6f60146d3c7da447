"""What a toolchain is, and what it works on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from graphwright import limits
from graphwright.checks.absent import absent_need
from graphwright.checks.pytest_run import TestReport
from graphwright.checks.tree import Files, Tree
from graphwright.files import Draft
from graphwright.sandbox import Environment, Outcome, Sandbox
from graphwright.state import Check
from graphwright.toolchains.authoring import Authoring
from graphwright.toolchains.command import run_command
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.recipe import Recipe


class Role(Enum):
    SOURCE = auto()
    TEST = auto()  # also a test's data or helper
    TEST_SETTINGS = auto()  # it can change which tests run, or how


@dataclass(frozen=True)
class Setup:
    """How code is installed and run, whatever the code."""

    sandbox: Sandbox
    origin: Path  # the user's folder
    trust: Trust = field(default_factory=Trust)
    python: Path | None = None  # an interpreter of the user's, in the place of an environment from the manifest
    extra_packages: Sequence[str] = ()  # on top of the project's own
    seconds: float = limits.TEST_RUN_SECONDS


@dataclass(frozen=True)
class Part:
    """One ecosystem's project within a folder. Its paths start at its own folder."""

    toolchain: "Toolchain"
    recipe: Recipe
    files: Tree
    users_files: Tree  # as the user had them, before any change
    inner: tuple[str, ...] = ()  # folders in it that are projects of their own

    @property
    def folder(self) -> str:
        return self.recipe.folder

    def own_path(self, path: str) -> str:
        """A path from the top, as one from this part's folder."""
        return path.removeprefix(f"{self.folder}/") if self.folder else path

    def is_users(self, path: str) -> bool:
        return self.files.agrees_with(self.users_files, path)


@dataclass(frozen=True)
class Installed:
    check: Check
    environment: Environment | None = None  # None: nothing can run
    built: Mapping[str, Path] = field(default_factory=dict)  # files that belong in the draft, and where they are kept
    locks: Mapping[str, str] = field(default_factory=dict)  # made by the ecosystem's tool, to be delivered
    is_shared: bool = False  # nothing of it lies in the draft or the scratch folder, so it serves any draft of the part


@dataclass
class Site:
    """A draft in which a part is installed."""

    part: Part
    setup: Setup
    draft: Draft
    environment: Environment
    variables: dict[str, str] = field(default_factory=dict)  # the recipe's settings

    @property
    def cwd(self) -> Path:
        return self.draft.root / self.part.folder

    async def run(self, command: str) -> Outcome:
        """A shell command in the part's folder."""
        setup = self.setup
        return await run_command(
            setup.sandbox,
            command,
            self.draft.root,
            self.environment,
            setup.seconds,
            folder=self.part.folder,
            variables=self.variables,
        )

    async def run_suggested(self) -> None:
        """A README mentions commands for many cases, so one that fails is no fault."""
        for step in self.part.recipe.suggested:
            if step.startswith("export "):
                name, _, value = step.removeprefix("export ").partition("=")
                self.variables[name] = value.strip("'\"")
            else:
                await self.run(step)

    def absent_need(self, output: str, refused_tcp: bool = False) -> str | None:
        """What a failure needed and the sandbox cannot give, if that is its cause."""
        folder = Path(self.part.folder)
        return absent_need(output, lambda path: self.draft.leaves_out(str(folder / path)), refused_tcp)


@dataclass(frozen=True)
class TestRequest:
    __test__ = False

    targets: Sequence[str] = ()  # files or tests' ids; with none, the recipe's own command
    without: Sequence[str] = ()  # test files to leave out
    is_guarded: bool = False  # the model's hooks and settings must have no say
    seconds_per_test: float | None = None
    trace_calls: bool = False
    repeats: int = 0  # of each test that fails, where the runner can do that without starting again
    compiled: dict[str, bytes] | None = None  # by path: what earlier runs on this draft compiled of the user's files
    is_unchanged: bool = False  # only the user's own code runs, so it may add to `compiled`


class Toolchain(Protocol):
    """All that one ecosystem does its own way. Paths start at the part's folder, except in `detect`."""

    name: str
    has_build: bool
    authoring: Authoring

    def detect(self, files: Tree) -> list[str]:
        """The folders that hold a project of this ecosystem."""

    def role(self, path: str, content: str | None) -> Role | None:
        """None for a file that is not this ecosystem's. Without `content`, by the name alone."""

    def objection(self, path: str, old: str, new: str) -> str | None:
        """Why this change to a source file would get around the tests, if it would."""

    def cheat(self, path: str, old: str, new: str, requirement: str) -> str | None:
        """New code that can only serve to fool a test."""

    def only_adds_tests(self, path: str, old: str, new: str) -> bool:
        """Whether a changed test file still holds every test that it held, as it was."""

    def test_files(self, files: Files) -> list[str]:
        """The files that hold tests."""

    def place_for_test(self, path: str, files: Tree, given: Collection[str]) -> str:
        """Where the user's test at `path` can run. Paths start at the top; `given` are all the files that they gave."""

    def proves(self, files: Files, test: str) -> bool:
        """Whether the test with this id asserts something about the project."""

    def recipe(self, files: Tree, declared: Recipe, requirement: str) -> Recipe:
        """`declared`, with what it leaves open filled in from the manifest and the ecosystem's conventions."""

    async def static_checks(self, part: Part, root: Path, paths: Sequence[str]) -> list[Check]:
        """Check these files without running them. `root` is the part's folder in a draft."""

    async def install(self, part: Part, setup: Setup, draft: Draft, scratch: Path, wanted: Sequence[str]) -> Installed:
        """`scratch` lasts as long as the draft. `wanted` comes from `could_supply`."""

    def could_supply(self, part: Part, output: str) -> list[str]:
        """Packages that the project declares for other uses, and that a failure with this output lacked."""

    async def build(self, site: Site) -> Check | None:
        """Compile it, if that needs its packages. The tests and the start run meanwhile, each in its own draft."""

    async def test(self, site: Site, request: TestRequest) -> TestReport:
        """A report of single tests, where the ecosystem can give one."""

    async def start(self, site: Site) -> Check | None:
        """Start the entry points. None if there is none."""
