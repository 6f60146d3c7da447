"""The packages that a patch declares. A name that the model added is installed only if somebody vouches for it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from packaging.requirements import Requirement

from graphwright.checks.pytest_run import TestResult
from graphwright.concurrency import in_thread
from graphwright.fix.manifests import is_manifest, python_packages
from graphwright.fix.project import Patch, Project
from graphwright.fix.runner import Runner
from graphwright.fix.unrun import missing_package
from graphwright.toolchains.packages import is_asked_by_a_model, normal_name, not_vouched_for
from graphwright.toolchains.python.requirement_lines import Declared

Vouch = Callable[[list[str]], bool]

_LOCKS_LEFT_ALONE = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")


@dataclass(frozen=True)
class Admission:
    objection: str = ""
    unvouched: Sequence[str] = ()
    locks: Patch = field(default_factory=dict)  # as the package manager rewrote them


class Packages:
    def __init__(self, runner: Runner, vouch: Vouch | None) -> None:
        self._runner = runner
        self._project = runner.project
        self._vouch = vouch
        self._refused: set[str] = set()
        self.insisted_on: Sequence[str] = ()  # refused, and then proposed again

    @cached_property
    def _declared(self) -> list[Declared]:
        project = self._project
        return [each for path in project.paths if is_manifest(path) for each in _declared_in(project, {}, path)]

    def could_mend(self, failure: TestResult) -> bool:
        """Whether it lacks a package that the manifest omits. One that is declared lacks for another reason."""
        package = missing_package(failure, self._project)
        if not (package and self._runner.has_python_manifest):
            return False
        return all(each.name != normal_name(package.partition("[")[0]) for each in self._declared)

    def added(self, patch: Patch) -> list[Declared]:
        """The Python requirements that are new, or changed."""
        found: list[Declared] = []
        for path in filter(is_manifest, patch):
            before = {each.line for each in _declared_in(self._project, {}, path)}
            found += [each for each in _declared_in(self._project, patch, path) if each.line not in before]
        return found

    async def admit(self, patch: Patch) -> Admission:
        """Install what a patch declares. The model is told once of an unknown name; then the user is asked."""
        admission = await self._install(patch)
        names = list(admission.unvouched)
        if names and self._refused.issuperset(names):
            is_trusted = await in_thread(self._vouch, names) if self._vouch else False
            if is_trusted:
                self._runner.trust(names)
                return await self._install(patch)
            self.insisted_on = names
        self._refused.update(names)
        return admission

    def advice(self, patch: Patch) -> str:
        """What is left for the user to do about the patch's packages."""
        if not (added := self.added(patch)):
            return ""
        advice = f"; the patch declares {', '.join(dict.fromkeys(each.line for each in added))}"
        locks = sorted(path for path in self._project.paths if PurePosixPath(path).name in _LOCKS_LEFT_ALONE)
        steps = [*(["your environment"] if self._runner.setup.python else []), *locks]
        return f"{advice}, so update {' and '.join(steps)}" if steps else advice

    async def _install(self, patch: Patch) -> Admission:
        runner, added = self._runner, await in_thread(self.added, patch)
        runner.add_packages([])
        if not any(map(is_manifest, patch)):
            return Admission()
        if placed := next((each for each in added if each.place), None):
            return Admission(f"{placed.line} comes from a URL or a path, which is never followed: name a package")
        installed = await runner.installed_versions() if added else {}
        users = [] if is_asked_by_a_model() else self._declared
        known = {*installed, *(each.name for each in users)}
        # Also in groups that are not installed here, since somebody will install those.
        unknown = sorted({each.name for each in added if not runner.setup.trust.allows(each.name, "python")} - known)
        if unknown:
            return Admission("; ".join(map(not_vouched_for, unknown)), unknown)
        if runner.setup.python:
            if unmet := [e.line for e in added if e.name in installed and not _allows(e.line, installed[e.name])]:
                return Admission(f"{unmet[0]} cannot be tested, as the project's own environment holds another version")
            runner.add_packages([each.line for each in added if each.name not in installed])
        findings, locks = await runner.reinstall(patch)
        unvouched = [finding["package"] for finding in findings if "package" in finding]
        return Admission("; ".join(finding["message"] for finding in findings[:3]), unvouched, locks)


def _allows(line: str, version: str) -> bool:
    return Requirement(line).specifier.contains(version, prereleases=True)


def _declared_in(project: Project, patch: Patch, path: str) -> list[Declared]:
    with suppress(ValueError, SyntaxError):  # the guard refuses a change to a manifest that cannot be read
        return python_packages(path, project.text(patch, path))
    return []
