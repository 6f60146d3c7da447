"""The tools that run code or check it. Their docstrings are what the model reads."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from graphwright.agent.packages import check_packages, packages_for
from graphwright.agent.services import AgentServices
from graphwright.agent.skills import Skill
from graphwright.agent.turn import Turn
from graphwright.checks.pytest_run import TestReport
from graphwright.checks.tree import Tree
from graphwright.concurrency import held, in_thread
from graphwright.editing.linting import lint_by_own_rules
from graphwright.errors import RefusedError, UsageError
from graphwright.files import check_path
from graphwright.files.scratch import Scratch
from graphwright.judge.bench import Bench, changed_tree, tree_of
from graphwright.judge.running import PartRun
from graphwright.judge.suites import Suite
from graphwright.phrases import name_some
from graphwright.sandbox import Environment
from graphwright.toolchains.base import Installed, Part, Setup, TestRequest
from graphwright.toolchains.command import run_command
from graphwright.toolchains.packages import Trust
from graphwright.toolchains.python.manifest import read_manifest
from graphwright.toolchains.python.toolchain import Python
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.registry import find_parts, part_of
from graphwright.tools import FileTools

_SHOWN_FAILURES = 5
_SECONDS_PER_TEST = 30
_TOOLCHAIN_OF = {"go": "go", "cargo": "rust", "node": "node", "npm": "node", "npx": "node"}
_NEEDS_PYTHON = re.compile(r"python|pytest|\.py\b")


@dataclass
class Runners:
    services: AgentServices
    turn: Turn
    trust: Trust
    skills: Sequence[Skill]

    async def run_command(self, command: str, packages: list[str] | None = None) -> str:
        """Run a shell command in the project, in a sandbox with no network. Files that it makes or changes are kept.

        pip does not work there. The project's packages, and well-known ones that Python files import, are installed
        for you; name any other PyPI package in `packages`.
        """
        setup, root = self._setup(packages or []), self.turn.draft.root
        await in_thread(self.turn.draft.fetch_all)  # what a command does on borrowed files could not be kept
        environment, notes = None, list[str]()
        needs_python = _NEEDS_PYTHON.search(command)
        async with held(lambda: closing(Scratch())) as scratch:
            if not (packages or needs_python) and (part := await in_thread(self._part_for, command)):
                environment = await self._install(part, setup, scratch.path)
            elif packages or self.skills or needs_python:
                environment, notes = await self._environment(command, setup, scratch.path)
            outcome = await run_command(setup.sandbox, command, root, environment, origin=setup.origin)
        parts = [f"exit code {outcome.exit_code}", outcome.stdout.rstrip(), outcome.stderr.rstrip()]
        parts += notes if outcome.exit_code else []
        return "\n".join(filter(None, parts)).replace(f"{root}/", "")

    async def run_tests(self, target: str = "", packages: list[str] | None = None) -> str:
        """Run the project's tests in the sandbox: all of them, or those of one file, folder or test id."""
        targets = [] if target in ("", ".") else [target]
        if targets:
            check_path(target.partition("::")[0])
        parts = await in_thread(self._parts)
        # In drafts of their own, so that nothing that the tests leave becomes part of the turn.
        bench = self._bench(self._setup(packages or []))
        suite = Suite()
        for part in parts:
            if not part.recipe.test or (targets and part_of(parts, target) is not part):
                continue
            run = PartRun(bench, part)
            if (installed := await run.install()).environment is None:
                return _why_not(installed)
            own = [path for each in targets if (path := part.own_path(each)) != part.folder]
            suite = suite.merged(await run.test(TestRequest(own, seconds_per_test=_SECONDS_PER_TEST)))
        return "\n\n".join(_described(suite.report))

    async def lint(self, path: str = ".") -> str:
        """Check Python files under the project's own ruff or flake8 settings. Changes nothing."""
        root = self.turn.draft.root
        await in_thread(self.turn.draft.fetch_all)  # ruff may take its settings from any file
        found = await in_thread(FileTools(root).list_files, path)
        paths = [name for name in found if name.endswith((".py", ".pyi"))]
        try:
            diagnostics = await lint_by_own_rules(root, self._trees()[0], paths, otherwise=["F"])
        except UsageError:  # ruff would quote the bad settings file, and `extend` can name any file on the machine
            raise RefusedError("ruff cannot read the project's settings") from None
        return "\n".join(map(str, diagnostics)) or "No findings."

    async def load_skill(self, name: str, path: str = "") -> str:
        """Get a skill's instructions; or, with `path`, one of the files that come with them."""
        skill = self.services.skills.get(name)
        if path:
            return await in_thread(skill.read, path)
        if not (files := await in_thread(skill.files)):
            return skill.body
        root = self.services.workspace.root.resolve()
        place = skill.folder.relative_to(root) if self._is_in_draft(skill) else skill.folder
        return f"{skill.body}\n\nFiles of this skill, which commands find in {place}: {name_some(files, 50)}"

    def _setup(self, packages: Sequence[str]) -> Setup:
        check_packages(packages, self.trust)
        setup = self.services.setup(self.trust)
        assert setup
        return replace(setup, extra_packages=packages)

    def _trees(self) -> tuple[Tree, Tree]:
        users = tree_of(self.turn.draft)
        return changed_tree(users, self.turn.changes), users

    def _parts(self) -> list[Part]:
        return find_parts(*self._trees(), self.trust.text)

    def _part_for(self, command: str) -> Part | None:
        """The project in another language whose tool a command runs. Of several, one whose folder it names."""
        programs = re.findall(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w-]+)", command)
        wanted = {_TOOLCHAIN_OF[program] for program in programs if program in _TOOLCHAIN_OF}
        parts = [part for part in self._parts() if part.toolchain.name in wanted] if wanted else []
        return max(parts, key=lambda part: len(part.folder) if part.folder in command else -1, default=None)

    async def _install(self, part: Part, setup: Setup, scratch: Path) -> Environment:
        installed = await part.toolchain.install(part, setup, self.turn.draft, scratch, ())
        if installed.environment is None:
            raise RefusedError(_why_not(installed))
        return installed.environment

    async def _environment(self, command: str, setup: Setup, scratch: Path) -> tuple[Environment, list[str]]:
        """The project's environment with what the command needs on top, and what to tell the model if it fails."""
        part, setup, notes = await in_thread(self._needs_of, command, setup)
        if not setup.python and part.files:  # a build is done in another draft first, and then comes from the cache
            await self._bench(setup).warm_up(part)
        environment = await self._install(part, setup, scratch)
        readable = (*environment.readable, *await in_thread(self._skill_files))
        variables = (("PYTHONPATH", str(self.turn.draft.root / "src")), *environment.variables)
        return replace(environment, readable=readable, variables=variables), notes

    def _needs_of(self, command: str, setup: Setup) -> tuple[Part, Setup, list[str]]:
        """Where nothing declares a project, a folder's scripts are unrelated: only what the command runs counts."""
        files, users = self._trees()
        parts = [part for part in self._parts() if part.toolchain.name == "python"]
        nothing = Tree.of({})
        part = next((part for part in parts if setup.python or read_manifest(part.files).paths), None)
        part = part or Part(Python(), Recipe(), nothing, nothing)
        if setup.python:
            return part, setup, ["[This ran in the project's own environment. Naming `packages` adds to it.]"]
        imported = packages_for(command, files, users if part.files else nothing, self.trust)
        unknown = name_some(dict.fromkeys(module for _, module in imported.unmet))
        notes = [f"[Not installed, as not known to be real packages: {unknown}]"] if unknown else []
        runner = ["pytest"] if "pytest" in command else []
        return part, replace(setup, extra_packages=[*setup.extra_packages, *imported.packages, *runner]), notes

    def _skill_files(self) -> list[Path]:
        """One by one, since a skill's folder may also hold protected files."""
        outside = [skill for skill in self.skills if not self._is_in_draft(skill)]
        return [skill.folder / path for skill in outside for path in skill.files()]

    def _bench(self, setup: Setup) -> Bench:
        return Bench(partial(self.services.workspace.draft, borrow=True), setup, self.turn.changes)

    def _is_in_draft(self, skill: Skill) -> bool:
        root = self.services.workspace.root.resolve()
        if not skill.folder.is_relative_to(root):
            return False
        place = skill.folder.relative_to(root)
        self.turn.draft.fetch([place.as_posix()])
        return (self.turn.draft.root / place).is_dir()


def _why_not(installed: Installed) -> str:
    causes = [finding["message"] for finding in installed.check["findings"]] or [installed.check["summary"]]
    return "The project cannot be installed: " + "\n".join(causes)


def _described(report: TestReport) -> list[str]:
    has_run = report.results or report.failures
    parts = [f"{len(report.passes)} passed, {len(report.failures)} failed" if has_run else "No test ran."]
    if unrun := [each for each in report.results.values() if each.outcome in ("skipped", "xfailed")]:
        parts.append(f"Not passed, and not counted: {name_some(f'{each.node_id} ({each.outcome})' for each in unrun)}")
    if report.problem:
        parts += [report.problem, report.output]
    return parts + [f"{each.node_id}: {each.message}\n{each.detail}" for each in report.failures[:_SHOWN_FAILURES]]
